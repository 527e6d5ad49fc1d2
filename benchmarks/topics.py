"""`streamreg run` on Apache Kafka, with checkpoints on and /metrics scraped each second."""

import sys
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from benchmarks.files import frame_of
from benchmarks.processes import STREAMREG, measure
from benchmarks.timing import Race, feature_names
from tests.kafka_cluster import Broker, free_ports

RECORDS, PARTITIONS = 3_000_000, 6
PEERS = {
    "confluent": "confluent-kafka, orjson and river SGD with rolling metrics",
    "kafka-python": "that client's bare poll loop",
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


def consume(broker, topic, client, records, *options):
    (port,), scrapes = free_ports(1), []

    def scrape():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/metrics") as page:
            scrapes.append(len(page.read()))

    with tempfile.TemporaryDirectory() as state:
        command = [*daemon(broker, topic, client, state, port), "--until-end", *options]
        finished = measure(command, each_second=scrape)
    assert finished.snapshot["rows"] == records
    assert len(scrapes) >= finished.seconds // 2
    return finished


def publish(broker, topic, client):
    out = broker.topic(PARTITIONS)
    finished = consume(broker, topic, client, RECORDS, "--predictions", broker.url(out))
    with Consumer(broker.config(group_id="benchmarks")) as consumer:
        ends = [consumer.get_watermark_offsets(TopicPartition(out, p)) for p in range(PARTITIONS)]
    assert sum(end for _, end in ends) == RECORDS
    broker.delete_topic(out)
    return finished


def peer(broker, topic, client, records):
    arguments = [client, broker.address, topic, str(PARTITIONS), str(records)]
    return measure([sys.executable, "-m", "benchmarks.topic_peers", *arguments])


def races(only_targets=False):
    def better_of_two(job, *arguments):
        """A new broker's first reader waits for its compiler."""
        return min(job(broker, topic, *arguments).seconds for _ in range(2)) * 1e9 / RECORDS

    with running_broker() as broker:
        topic = broker.topic(PARTITIONS)
        broker.produce(topic, json_records(RECORDS), partition=None)
        plain = better_of_two(consume, "kafka-python", RECORDS)
        theirs, loop = better_of_two(peer, "confluent", RECORDS), PEERS["confluent"]
        yield Race("`run` on a JSON topic, kafka-python", loop, plain, theirs, 5)
        ours, silent = better_of_two(publish, "kafka-python"), "the same, not publishing"
        yield Race("The same, publishing predictions", silent, ours, theirs, 2)
        ours = better_of_two(consume, "confluent", RECORDS)
        yield Race("`run` on a JSON topic, confluent", loop, ours, theirs, 10)
        if not only_targets:
            ours = better_of_two(publish, "confluent")
            yield Race("The same, publishing predictions", silent, ours, theirs)
            bare = better_of_two(peer, "kafka-python", RECORDS)
            yield Race(
                "`run` on a JSON topic, kafka-python", PEERS["kafka-python"], plain, bare, 0.85
            )
