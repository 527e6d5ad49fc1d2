import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

import streamreg as sr
from streamreg import runner
from streamreg.engine import standby
from streamreg.engine.checkpoint import lease
from streamreg.engine.checkpoint.bucket import Bucket
from streamreg.engine.checkpoint.folder import StateFolder
from streamreg.engine.checkpoint.store import open_store, read_newest
from streamreg.engine.config import values
from streamreg.engine.config.settings import Settings
from streamreg.engine.journal import Journal
from tests.engine.own_models import a_tree
from tests.engine.running import (
    Clock,
    assert_fits,
    batch_fit,
    cli,
    rows,
    run,
    write_csv,
    write_jsonl,
)
from tests.kafka_cluster import free_ports, wait_until
from tests.object_store import USE_SERVER, error
from tests.web.serving import Site

RECORDS = rows(300)
ORIGIN = {"a": 0, "b": 0}
USUAL = {"target": "y", "features": "a,b", "every": "20ms", "checkpoint_every": "20ms"}


@pytest.fixture(autouse=True)
def eager(quick_polls, monkeypatch):
    monkeypatch.setattr(standby, "_SHARE_OF_TIME", 100.0)


@contextmanager
def in_thread(work):
    """`work` takes a port and an event to stop at. Its result is the site's `result` in the end."""
    stop, (port,) = threading.Event(), free_ports(1)
    site = Site(port, None, None)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work, port, stop)

        def answers():
            assert not future.done(), future.result()
            try:
                return site.get("/snapshot").status == 200
            except ConnectionError:
                return False

        try:
            wait_until(answers, "the server")
            yield site
        finally:
            stop.set()
    site.result = future.result()


def replica(source, state, model=None, **options):
    options = USUAL | {"state": state, "standby": True} | options
    return in_thread(lambda port, stop: sr.run(model, source, http=port, stop=stop, **options))


def serving(place, **options):
    def work(port, stop):
        settings = Settings(http=values.Address("127.0.0.1", port), **options)
        runner.serve(values.place(str(place)), settings, stop.is_set)

    return in_thread(work)


def predicted(site, row=ORIGIN, query=""):
    return json.loads(site.predict(row, query).text)


def wait_for_fit(site, records):
    wait_until(lambda: predicted(site).get("rows_learned") == len(records), "the checkpoint")
    assert predicted(site)["prediction"] == pytest.approx(batch_fit(records)[0], rel=1e-9)


def test_a_standby_serves_the_leaders_checkpoints_and_then_takes_over(cluster, client, place):
    topic, out = cluster.topic(), cluster.topic()
    options = {"client": client, "predictions": cluster.url(out)}
    leader = replica(cluster.url(topic), place, **options)
    leader.__enter__()
    cluster.produce(topic, RECORDS[:100])
    wait_until(lambda: len(cluster.consume(out)) == 100, "the leader")
    with replica(cluster.url(topic), place, **options) as second:
        cluster.produce(topic, RECORDS[100:200])
        wait_for_fit(second, RECORDS[:200])
        assert second.get("/healthz").status == 200
        leader.__exit__(None, None, None)
        cluster.produce(topic, RECORDS[200:])
        wait_for_fit(second, RECORDS)
    assert second.result.rows == 300
    assert sorted(json.loads(m.value())["offset"] for m in cluster.consume(out)) == [*range(300)]
    assert Journal.of(read_newest(values.place(place))).events[-1].kind == "takeover"


def add_nothing(x):
    return x


def test_a_leader_that_loses_its_lease_stands_by_and_counts_no_row_twice(cluster, s3, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.0)
    topic, model = cluster.topic(), sr.features.Function(add_nothing) | sr.LinearRegression()
    cluster.produce(topic, RECORDS)
    # The model learns in place, and no checkpoint holds its rows when the lease goes.
    with replica(cluster.url(topic), s3.url, model, checkpoint_every="1d") as site:
        wait_for_fit(site, RECORDS)
        Bucket(values.place(s3.url)).delete(["lease"])
        first = json.loads(site.get("/snapshot").text)["run"]
        wait_until(lambda: json.loads(site.get("/snapshot").text)["run"] != first, "the loss")
        wait_for_fit(site, RECORDS)
    assert site.result.rows == sr.load(s3.url).n == 300


def test_a_standby_answers_through_an_outage_of_the_store(s3, tmp_path, caplog):
    caplog.set_level("INFO", "streamreg")
    run(source := write_csv(tmp_path / "in.csv", RECORDS), "--state", s3.url)
    with closing(open_store(values.place(s3.url))) as leader:
        assert leader.take_lease()
        with replica(source, s3.url) as site:
            wait_until(lambda: "Standing by" in caplog.text, "the standby")
            s3.fault = lambda request: error(403, "ExpiredToken")
            wait_until(lambda: "refused the login" in site.get("/healthz").text, "the problem")
            wait_for_fit(site, RECORDS)
            s3.fault = None
            wait_until(lambda: site.get("/healthz").status == 200, "the recovery")
    assert site.result.rows == 300


@pytest.mark.skipif(USE_SERVER, reason="its only secret is the name of the product")
def test_no_credential_reaches_a_page_a_log_or_the_store(cluster, s3, monkeypatch, caplog):
    for name in "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN":
        monkeypatch.setenv(f"AWS_{name}", "hush-hush")
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.0)
    cluster.produce(topic := cluster.topic(), RECORDS)
    written, refusing = [], threading.Event()

    def quote_the_request(request):
        written.append(request.body.decode("latin-1"))
        is_checkpoint = "/checkpoints/" in request.path
        return refusing.is_set() and is_checkpoint and error(403, "Denied", str(request.headers))

    s3.fault = quote_the_request
    with replica(cluster.url(topic), s3.url) as site:
        wait_for_fit(site, RECORDS)
        refusing.set()
        cluster.produce(topic, RECORDS)
        wait_until(lambda: "refused the login" in site.get("/healthz").text, "the problem")
        pages = [site.get(f"/{p}").text for p in ("healthz", "dashboard.json", "metrics")]
        refusing.clear()
        wait_for_fit(site, RECORDS * 2)
    assert site.result.rows == sr.load(s3.url).n == 600
    assert "refused the login" in caplog.text
    assert "hush" not in "".join([*pages, *written, caplog.text])


def test_a_standby_whose_settings_do_not_fit_is_refused_at_once(tmp_path):
    source, state = write_csv(tmp_path / "in.csv", RECORDS), tmp_path / "state"
    run(source, "--state", state)
    with closing(StateFolder(state)) as leader:
        assert leader.take_lease()
        result = run(source, "--state", state, "--standby", "--half-life", 9)
    assert result.fails(2, "--half-life is 9")
    assert run(source, "--standby").fails(2, "--standby needs --state")
    assert run("-", "--standby", "--state", state).fails(2, "standard input")


def test_serve_follows_new_checkpoints_and_a_rollback(place, tmp_path):
    run(write_csv(tmp_path / "in.csv", RECORDS[:100]), "--state", place)
    with serving(place) as site:
        wait_for_fit(site, RECORDS[:100])
        assert_fits(run(write_csv(tmp_path / "in.csv", RECORDS), "--state", place).final, RECORDS)
        wait_for_fit(site, RECORDS)
        for path in "/", "/dashboard.json", "/metrics", "/healthz":
            assert site.get(path).status == 200
        cli("rollback", place, "--to", cli("checkpoints", place).out.splitlines()[1].split()[0])
        wait_for_fit(site, RECORDS[:100])


def test_serve_keeps_its_model_while_the_file_is_unsound_and_takes_one_of_another_shape(tmp_path):
    path = tmp_path / "model"
    run(write_csv(tmp_path / "in.csv", RECORDS), "--save", path)
    keyed = sr.PerKey(sr.LinearRegression())
    for record in RECORDS:
        keyed.learn_one({"c": record["a"]}, record["y"], key="up" if record["b"] > 0 else "down")
    with serving(path) as site:
        path.write_bytes(path.read_bytes()[:-10])
        wait_until(lambda: "cut short" in site.get("/healthz").text, "the problem")
        wait_for_fit(site, RECORDS)
        sr.save(keyed, path)
        wait_until(lambda: site.get("/healthz").status == 200, "the new model")
        answer = predicted(site, {"c": 1}, "?key=up")
    assert answer["prediction"] == pytest.approx(keyed.predict_one({"c": 1}, key="up"))


@pytest.mark.parametrize(
    "options",
    [
        "--features a,b,zone",
        "--features a,spline(b),hour(ts) --target log(size) --time ts",
        "--features a,b --target y,size",
        "--features a,b --key zone",
        "--features a,b --absorb zone",
        "--features a,b --model adaptive",
        "--features a,b --id size --range a=-2:2",
    ],
)
def test_serve_predicts_as_the_predict_command_does(tmp_path, options):
    more = [{"zone": "ns"[i % 2], "size": 1 + i, "ts": 1.7e9 + 3600 * i} for i in range(100)]
    records = [record | extra for record, extra in zip(RECORDS, more, strict=False)]
    source, state = write_csv(tmp_path / "in.csv", records), tmp_path / "state"
    target = ["--target", "y"] * ("--target" not in options)
    assert cli("run", source, *options.split(), *target, "--state", state).code == 0
    expected = json.loads(cli("predict", state, source, "--json").out.splitlines()[-1])
    with serving(state) as site:
        found = predicted(site, records[-1])["prediction"]
        assert site.get("/dashboard.json").status == site.get("/metrics").status == 200
    if isinstance(found, dict):
        assert found == pytest.approx({name: expected[f"prediction_{name}"] for name in found})
    else:
        assert found == pytest.approx(expected["prediction"])


def test_serve_forecasts_as_the_saved_forecaster_does(tmp_path):
    hours = [{"ts": 1.7e9 + 3600 * i, "y": r["y"] + i % 24} for i, r in enumerate(RECORDS)]
    options = "--target y --time ts --model forecast --horizon 2 --state"
    cli("run", write_csv(tmp_path / "in.csv", hours), *options.split(), tmp_path / "state")
    with serving(tmp_path / "state") as site:
        found = predicted(site, {"ts": hours[-1]["ts"] + 3600})["prediction"]
    assert found == pytest.approx(sr.load(tmp_path / "state").forecast()[0])


def test_a_restart_serves_while_the_lease_of_its_dead_predecessor_lapses(s3, tmp_path, monkeypatch):
    run(source := write_csv(tmp_path / "in.csv", RECORDS), "--state", s3.url)
    with closing(open_store(values.place(s3.url), clock=Clock())) as dead:
        assert dead.take_lease()
        with replica(source, s3.url, standby=False) as site:
            wait_for_fit(site, RECORDS)
            monkeypatch.setattr(lease, "LAPSE_SECONDS", 0.0)
    assert site.result.final


def test_serve_needs_a_model_and_the_code_that_it_was_learned_with(tmp_path):
    model = sr.features.Function(add_nothing) | sr.LinearRegression()
    sr.run(model, write_csv(tmp_path / "in.csv", RECORDS), state=tmp_path / "state", **USUAL)
    assert cli("serve", tmp_path / "state", "--http", 0).fails(2, "holds none of your code")
    assert cli("serve", tmp_path, "--http", 0).fails(2, "holds no checkpoint")
    given = sr.features.Function(add_nothing) | sr.LinearRegression()
    with serving(tmp_path / "state", own_model=given) as site:
        wait_for_fit(site, RECORDS)


def test_a_river_model_is_served_and_stood_by_for(tmp_path):
    source, state, model = write_csv(tmp_path / "in.csv", RECORDS), tmp_path / "state", a_tree()
    sr.run(model, source, state=state, allow_pickle=True, **USUAL)
    with serving(state, own_model=a_tree(), allow_pickle=True) as site:
        assert predicted(site)["prediction"] == model.predict_one(ORIGIN)
    with closing(StateFolder(state)) as leader:
        assert leader.take_lease()
        with replica(source, state, a_tree(), allow_pickle=True) as site:
            wait_until(lambda: "prediction" in predicted(site), "the checkpoint")
            assert predicted(site)["prediction"] == model.predict_one(ORIGIN)


def test_a_forecaster_that_ran_with_missing_impute_answers_for_a_row_with_a_gap(tmp_path):
    hours = [row | {"ts": 1.7e9 + 3600 * i, "zone": "ns"[i % 2]} for i, row in enumerate(RECORDS)]
    options = "--target y --features a,zone --time ts --model forecast --horizon 2 --missing impute"
    source = write_csv(tmp_path / "in.csv", hours[:60])
    cli("run", source, *options.split(), "--state", tmp_path / "s")
    row = {"ts": hours[60]["ts"], "a": None, "zone": None}
    expected = sr.load(tmp_path / "s").forecast({"a": [None], "zone": [None]})[0]
    with serving(tmp_path / "s") as site:
        assert predicted(site, row)["prediction"] == pytest.approx(expected)
    asking = "predict", tmp_path / "s", write_jsonl(tmp_path / "ahead.jsonl", [row]), "--json"
    for option in (), ("--missing", "impute"):
        assert cli(*asking, *option).snapshots[0]["prediction"] == pytest.approx(expected)
    assert cli(*asking, "--missing", "skip").fails(1, "every record was rejected")
