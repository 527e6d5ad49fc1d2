"""Liveness, readiness, and answers while Kafka is down."""

import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

from streamreg.engine.checkpoint.folder import read_checkpoint
from streamreg.engine.config.values import Address
from streamreg.runner import run_settings
from streamreg.sources.kafka.clients.protocol import KafkaFailure, Unavailable
from streamreg.web import monitor
from tests.engine.running import (
    assert_fits,
    batch_fit,
    daemon,
    rows,
    run,
    settings_for,
    snapshot_with,
    write_jsonl,
)
from tests.kafka_cluster import CLIENTS, free_ports, wait_until
from tests.web.serving import TOKEN, FedSource, Site, served
from tests.web.test_metrics import scrape

ROW = {"a": 1, "b": 2}


def probes(site):
    """The statuses of /livez, /readyz and /healthz, or None while nothing listens."""
    try:
        return [site.get(path).status for path in ("/livez", "/readyz", "/healthz")]
    except ConnectionError:
        return None


def predicts_as(site, records):
    return site.predict(ROW).json["prediction"] == pytest.approx(batch_fit(records) @ [1, 1, 2])


def test_ready_means_that_predict_can_answer_and_no_probe_needs_the_token():
    login = {"Authorization": f"Bearer {TOKEN}"}
    with served(http_token=TOKEN) as site:
        assert (probes(site), site.predict(ROW, headers=login).status) == ([200, 503, 200], 503)
        assert site.get("/readyz").json == {"ready": False}
        assert "no row" in site.get("/readyz", login).json["problem"]
        site.feed(rows(5))
        site.engine.feed.reader.source.healthy = False
        assert (probes(site), site.predict(ROW, headers=login).status) == ([200, 200, 503], 200)


def test_a_loop_that_stands_still_is_neither_live_nor_ready(monkeypatch):
    monkeypatch.setattr(monitor, "STALL_SECONDS", 0.1)
    with served(rows(5)) as site:
        with site.engine.trainer.lock:
            wait_until(lambda: probes(site) == [503] * 3, "the stall to show")
        wait_until(lambda: probes(site) == [200] * 3, "the loop to go on")


@pytest.fixture
def resumed(tmp_path):
    """Runs from a checkpoint of 30 rows, with a source that raises the first of `failures`."""
    state, (port,), stop = tmp_path / "state", free_ports(1), threading.Event()
    run(write_jsonl(tmp_path / "in.jsonl", rows(30)), "--state", state)

    def resume(failures, **more):
        def open_source(_, fields, *__):
            for failure in failures[:1]:
                raise failure
            return FedSource(fields)

        settings = settings_for("fed", state=state, **{"http": Address("127.0.0.1", port)} | more)
        return run_settings(settings, lambda *_: None, open_source, stop_when=stop.is_set)

    @contextmanager
    def in_thread(failures):
        (thread := threading.Thread(target=resume, args=[failures])).start()
        try:
            yield Site(port)
        finally:
            stop.set()
            thread.join()

    resume.in_thread = in_thread
    return resume


def test_a_restart_answers_from_its_checkpoint_until_kafka_is_back(resumed):
    failures = [Unavailable("no broker")]
    with resumed.in_thread(failures) as site:
        wait_until(lambda: probes(site) and "no broker" in site.get("/healthz").text, "the wait")
        assert (probes(site), scrape(site)["info", "y", "starting"]) == ([200, 200, 503], 1)
        assert predicts_as(site, rows(30))
        failures.clear()
        wait_until(lambda: probes(site) == [200] * 3, "the source to open")
        assert scrape(site)["info", "y", "leader"] == 1


def test_a_run_that_waits_for_kafka_can_be_stopped(resumed):
    with resumed.in_thread([Unavailable("no broker")]) as site:
        wait_until(lambda: probes(site), "the server")
    assert probes(site) is None


@pytest.mark.parametrize(
    ("failure", "options"),
    [(KafkaFailure, {}), (Unavailable, {"until_end": True}), (Unavailable, {"http": None})],
)
def test_a_refusal_a_finite_run_and_a_run_without_http_do_not_wait(resumed, failure, options):
    with pytest.raises(failure):
        resumed([failure("no")], **options)


def test_predict_stays_up_while_the_broker_is_stopped_also_across_a_restart(broker, tmp_path):
    """Both clients share one outage, as a broker is slow to start."""
    source, records, sites = broker.topic(2), rows(80), {}
    (config := tmp_path / "client.properties").write_text("socket.connection.setup.timeout.ms=1000")

    def start(client):
        site, sink = sites[client]
        options = "--client", client, "--state", tmp_path / client, "--http", site.port, "--json"
        options += "--predictions", broker.url(sink), "--kafka-config", config, "--every", "0.2s"
        return daemon("run", broker.url(source), "--target", "y", "--features", "a,b", *options)

    def all_answer(status):
        for site, _ in sites.values():
            wait_until(lambda s=site: probes(s) == [200, 200, status], f"/healthz to be {status}")
        return all(predicts_as(site, records[:40]) for site, _ in sites.values())

    for client, port in zip(CLIENTS, free_ports(2), strict=True):
        sites[client] = Site(port), broker.topic()
    broker.produce(source, records[:40], partition=None)
    with ExitStack() as stack:
        first = [stack.enter_context(start(client)) for client in CLIENTS]
        for client, process in zip(CLIENTS, first, strict=True):
            snapshot_with(process, 40)
            wait_until(lambda c=client: rows_saved(tmp_path / c) == 40, "a checkpoint")
        with broker.down():
            assert all_answer(503)
            for process in first:
                process.kill()
                process.wait()
            second = [stack.enter_context(start(client)) for client in CLIENTS]
            assert all_answer(503)
            time.sleep(3)  # Past the time after which it would have given up.
            assert all("cannot reach" in site.get("/healthz").text for site, _ in sites.values())
        assert all_answer(200)
        broker.produce(source, records[40:], partition=None)
        for process in second:
            assert_fits(snapshot_with(process, 80), records)
            process.terminate()
            assert process.wait() == 0
    assert [len(broker.consume(sink)) for _, sink in sites.values()] == [80, 80]


def rows_saved(state):
    return read_checkpoint(state)[1]["run"]["rows"]
