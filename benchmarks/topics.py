"""`streamreg run` on Apache Kafka, with checkpoints on and /metrics scraped each second."""

import sys
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.files import frame_of
from benchmarks.processes import STREAMREG, measure, quickest
from benchmarks.timing import Race, feature_names
from tests.kafka_cluster import Broker, free_ports

RECORDS, PARTITIONS = 3_000_000, 6
PEERS = {
    "confluent": ("confluent-kafka, orjson and river SGD with rolling metrics", 5),
    "kafka-python": ("that client's bare poll loop", 0.85),
}


@contextmanager
def running_broker():
    with tempfile.TemporaryDirectory() as folder:
        broker = Broker(Path(folder))
        try:
            yield broker
        finally:
            broker.stop()


def json_records(count):
    return frame_of(count, 6).write_ndjson().encode().splitlines()


def daemon(broker, topic, client, state, port):
    return [
        *(*STREAMREG, "run", broker.url(topic), "--json", "--client", client),
        *("--target", "y", "--features", ",".join(feature_names(10))),
        *("--state", state, "--http", str(port)),
    ]


def consume(broker, topic, client, records):
    (port,), scrapes = free_ports(1), []

    def scrape():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/metrics") as page:
            scrapes.append(len(page.read()))

    with tempfile.TemporaryDirectory() as state:
        command = [*daemon(broker, topic, client, state, port), "--until-end"]
        finished = measure(command, each_second=scrape)
    assert finished.snapshot["rows"] == records
    assert len(scrapes) >= finished.seconds // 2
    return finished


def races():
    with running_broker() as broker:
        topic = broker.topic(PARTITIONS)
        broker.produce(topic, json_records(RECORDS), partition=None)
        for client, (peer, target) in PEERS.items():
            arguments = [client, broker.address, topic, str(PARTITIONS), str(RECORDS)]
            # The better of two, as a new broker's first reader waits for its compiler.
            theirs = quickest(
                [sys.executable, "-m", "benchmarks.topic_peers", *arguments], 2
            ).seconds
            ours = min(consume(broker, topic, client, RECORDS).seconds for _ in range(2))
            times = [seconds * 1e9 / RECORDS for seconds in (ours, theirs)]
            yield Race(f"`run` on a JSON topic, {client}", peer, *times, target)
