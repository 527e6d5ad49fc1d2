"""Elections, frozen brokers and truncated logs, on three nodes of Apache Kafka.

A fault takes seconds to stage, so each test runs both clients through it side by side.
"""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict
from itertools import islice

import pytest

from streamreg.sources.kafka import Gap, KafkaSource, KafkaWriter, in_order, iter_kafka
from streamreg.sources.source import Position
from tests.engine.running import NEVER, cli, engine_in_thread, settings_for
from tests.kafka_cluster import CLIENTS, wait_until
from tests.sources.kafka.reading import FIELDS, numbers, read_to_end, rows

RECOVERY_SECONDS = 20


class Run:
    """A source that is read on a thread, as a daemon reads it."""

    def __init__(self, url, client, **options):
        self.source = KafkaSource(url, FIELDS, client=client, **options)
        self.seen, self.error, self.always_healthy = [], None, True
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._read)
        self._thread.start()

    def _read(self):
        try:
            while not self._stop.is_set():
                self.seen += numbers(self.source.read(0.05))
                self.always_healthy &= self.source.healthy
                self.source.acknowledge(self.source.position())
        except Exception as error:
            self.error = error

    def close(self):
        self._stop.set()
        self._thread.join()
        self.source.close()


@pytest.fixture
def start_runs():
    """Starts a run with each client at once."""
    with ExitStack() as stack, ThreadPoolExecutor() as pool:

        def start(url, **options):
            started = [pool.submit(Run, url, client, **options) for client in CLIENTS]
            return [stack.enter_context(closing(run.result())) for run in started]

        yield start


def wait_for(runs, expected, seconds=RECOVERY_SECONDS):
    def done():
        return all(run.error or len(run.seen) >= len(expected) for run in runs)

    wait_until(done, f"{len(expected)} records", seconds)
    for run in runs:
        assert (run.error, sorted(run.seen)) == (None, list(expected)), run.source.client


def test_a_run_stays_healthy_while_its_leader_moves(three_brokers, start_runs):
    topic = three_brokers.topic_on([1, 2, 3])
    runs = start_runs(three_brokers.url(topic), group=f"of-{topic}")
    three_brokers.produce(topic, rows(0, 10))
    for turn, leader in enumerate([2, 3, 1], 1):
        three_brokers.move_leader(topic, 0, leader)
        three_brokers.produce(topic, rows(10 * turn, 10 * turn + 10))
        wait_for(runs, range(10 * turn + 10))
    saved = runs[0].source.position()
    three_brokers.move_leader(topic, 0, 2)
    # Longer than a silence must last to count as an outage.
    time.sleep(5)
    assert [run.always_healthy for run in runs] == [True, True]
    for client in CLIENTS:
        url = three_brokers.url(topic)
        with closing(
            KafkaSource(url, FIELDS, client=client, start=saved, until_end=True)
        ) as at_end:
            assert read_to_end(at_end) == []
    three_brokers.produce(topic, rows(40, 45))
    wait_for(start_runs(three_brokers.url(topic), start=saved), range(40, 45))


def test_runs_start_read_and_write_while_a_broker_is_frozen(three_brokers, start_runs):
    topic = three_brokers.topic_on([1, 2, 3], [2, 3, 1], [3, 1, 2])
    url = three_brokers.url(topic)
    before = start_runs(url, group=f"of-{topic}")

    def send(writers, start):
        for i, writer in enumerate(writers):
            values = [json.dumps(row).encode() for row in rows(start, start + 45)[i::2]]
            writer.send(values, values)

    with ExitStack() as stack:
        writers = [stack.enter_context(KafkaWriter(url, client=client)) for client in CLIENTS]
        send(writers, 0)
        wait_for(before, range(45))
        three_brokers.freeze(1)
        deadline = time.monotonic() + RECOVERY_SECONDS
        send(writers, 45)
        during = start_runs(url)
        # Kafka itself takes up to 10 of these seconds, if the node was its controller too.
        wait_for(before + during, range(90), deadline - time.monotonic())
    wait_until(lambda: all(run.source.healthy for run in before + during), "health")
    three_brokers.heal()
    three_brokers.produce(topic, rows(90, 99), partition=None)
    wait_for(before + during, range(99))


def test_a_partition_with_no_leader_waits_while_the_rest_are_read(
    three_brokers, start_runs, monkeypatch
):
    topic = three_brokers.topic_on([1], [2], [3])
    url = three_brokers.url(topic)
    for partition in range(3):
        three_brokers.produce(topic, rows(10 * partition, 10 * partition + 10), partition=partition)
    three_brokers.delete_records(topic, 5, partition=2)
    three_brokers.freeze(3)
    three_brokers.wait_for_partition(topic, 2, leader=-1)

    runs, finite = start_runs(url), start_runs(url, until_end=True)
    from_now = start_runs(url, start="latest")
    wait_for(runs + finite, range(20))
    wait_until(lambda: not any(run.source.healthy for run in runs), "the outage to show")
    positions = [run.source.position() for run in runs]
    monkeypatch.setattr(in_order, "LOST_SECONDS", 1)
    for client in CLIENTS:
        with iter_kafka(url, target="y", time="kafka.timestamp", client=client) as stream:
            assert sorted(x["x"] for x, _, _ in islice(stream, 20)) == list(range(20))

    three_brokers.thaw(3)
    everything = [*range(20), *range(25, 30)]
    wait_for(runs, everything)
    wait_until(lambda: all(isinstance(run.error, EOFError) for run in finite), "the end")
    assert [sorted(run.seen) for run in finite] == [everything] * 2
    wait_until(lambda: all(run.source.healthy for run in runs), "health", RECOVERY_SECONDS)
    three_brokers.heal()
    for client, position in zip(CLIENTS, positions, strict=True):
        with closing(KafkaSource(url, FIELDS, client=client, start=position, until_end=True)) as s:
            assert read_to_end(s) == list(range(25, 30))
    three_brokers.produce(topic, rows(30, 32), partition=2)
    wait_for(from_now, range(30, 32))


def test_a_truncated_log_is_refused_until_the_gap_is_accepted(three_brokers, start_runs, tmp_path):
    """Node 1 alone gets records 500 to 999, and node 2 is then elected without them."""
    topic = three_brokers.topic_on([1, 2], config={"unclean.leader.election.enable": "true"})
    url = three_brokers.url(topic)

    def run(client, *options, state="run"):
        job = "--target", "y", "--features", "x", "--until-end", "--json", "--client", client
        return cli("run", url, *job, "--state", tmp_path / f"{state}-{client}", *options)

    def resumed(client, start, **options):
        with iter_kafka(
            url, target="y", client=client, start=start, until_end=True, **options
        ) as s:
            return [x["x"] for x, _ in s], s.position

    def daemon_stops(client):
        """It takes no checkpoint of its own accord."""
        state = tmp_path / f"daemon-{client}"
        job = {"features": ("x",), "client": client, "state": state, "checkpoint_every": NEVER}
        with pytest.raises(Gap), engine_in_thread(settings_for(url, **job)) as engine:
            daemons.append(engine)
            wait_until(lambda: engine.snapshot.final, "the daemon to stop", 200)

    three_brokers.produce(topic, rows(0, 500))
    untouched = [resumed(client, None)[1] for client in CLIENTS]
    daemons, pool = [], ThreadPoolExecutor()
    endings = [pool.submit(daemon_stops, client) for client in CLIENTS]
    pool.shutdown(wait=False)
    wait_until(lambda: [engine.snapshot.rows for engine in daemons] == [500, 500], "the daemons")
    # Node 2's last fetch, which new records would answer, expires while Kafka gives up on it.
    three_brokers.wait_for_partition(topic, 0, leader=1, in_sync={1, 2})
    three_brokers.freeze(2)
    three_brokers.wait_for_partition(topic, 0, leader=1, in_sync={1})
    three_brokers.awake().produce(topic, rows(500, 1000))
    strict, lenient = start_runs(url), start_runs(url, accept_gap=True)
    wait_for(strict + lenient, range(1000))
    stopped = [resumed(client, None)[1] for client in CLIENTS]
    stopped += [asdict(run.source.position()) for run in start_runs(url, start="latest")]
    assert [run(client).final["rows"] for client in CLIENTS] == [1000, 1000]
    wait_until(lambda: [engine.snapshot.rows for engine in daemons] == [1000, 1000], "the daemons")

    three_brokers.freeze(1)
    three_brokers.thaw(2)
    three_brokers.wait_for_partition(topic, 0, leader=2)
    # The log grows back to the very offset that was saved.
    three_brokers.awake().produce(topic, rows(2000, 2500))
    kept = [json.loads(message.value()) for message in three_brokers.awake().consume(topic)]
    assert kept == rows(0, 500) + rows(2000, 2500), "the fault was not staged"
    wait_until(lambda: all(run.error for run in strict), "the runs to stop")
    assert [type(run.error) for run in strict] == [Gap, Gap]
    assert [run.seen for run in strict] == [list(range(1000))] * 2
    stopped += [asdict(run.source.position()) for run in strict]
    for ending in endings:
        ending.result()
    three_brokers.heal()
    three_brokers.produce(topic, rows(2500, 2600))
    new = list(range(2000, 2600))
    wait_for(lenient, [*range(1000), *new])

    for client in CLIENTS:
        for position in stopped:
            with pytest.raises(Gap, match=r"truncated.*--accept-gap.*from offset 500"):
                resumed(client, position)
        seen, position = resumed(client, stopped[0], accept_gap=True)
        (gap,) = position["identity"]["gaps"]
        assert (seen, gap["reason"], gap["from"], gap["to"]) == (new, "truncated", 1000, 500)
        assert resumed(client, position)[0] == []
        assert [resumed(client, position)[0] for position in untouched] == [new, new]
        without_epochs = asdict(Position({f"{topic}/0": 1050}))
        assert resumed(client, without_epochs)[0] == new[-50:]

        for state in "run", "run", "daemon":
            assert run(client, state=state).fails(1, "truncated", "--accept-gap")
        assert run(client, "--accept-gap").final["rows"] == 1600
        assert run(client).final["rows"] == 1600
