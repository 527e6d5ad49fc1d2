"""JSON topics of other widths than the speed table's, through `run` and `iter_kafka`."""

from collections import deque
from itertools import chain

import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

import streamreg as sr
from benchmarks.files import run
from benchmarks.processes import quickest
from benchmarks.sources import check_learned, shuffled_records, table
from benchmarks.timing import Race, feature_names, time_each
from benchmarks.topics import PARTITIONS, PEERS, peer, running_broker

# Width, records, and whether their keys come in any order.
TOPICS = [(1, 1_000_000, False), (10, 500_000, True), (100, 100_000, False), (1000, 10_000, False)]


def runs(broker, topic, width, count, about, peaks):
    theirs = {client: peer(broker, topic, client, count).seconds for client in PEERS}
    for client in PEERS:
        options = ["--features", ",".join(feature_names(width)), "--client", client, "--until-end"]
        ours = quickest([*run(broker.url(topic)), *options], 2)
        check_learned(ours, count)
        peaks.append(ours.megabytes)
        for other in dict.fromkeys(["confluent", client]):
            times = [seconds * 1e9 / count for seconds in (ours.seconds, theirs[other])]
            yield Race(f"`run` on a topic, {client}, {about}", PEERS[other], *times)


def iterators(broker, topic, count, about):
    def ours():
        rows = sr.iter_kafka(broker.url(topic), target="y", until_end=True, client="confluent")
        assert deque(enumerate(rows, start=1), 1)[0][0] == count

    def theirs():
        with Consumer(broker.config(group_id="peer", fetch_queue_backoff_ms=10)) as consumer:
            consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in range(PARTITIONS)])
            batches = (consumer.consume(min(count, 1000), 60) for _ in range(count // 1000))
            for message in chain.from_iterable(batches):
                orjson.loads(message.value()).pop("y")

    times = time_each(count, ours, theirs, repeats=2)
    return Race(f"`iter_kafka`, confluent, {about}", "confluent-kafka and orjson", *times)


def races():
    peaks = []
    with running_broker() as broker:
        for width, count, shuffled in TOPICS:
            frame, topic = table(width, count), broker.topic(PARTITIONS)
            lines = frame.write_ndjson().encode().splitlines()
            broker.produce(topic, shuffled_records(frame) if shuffled else lines, partition=None)
            about = f"D={width:,}" + ", keys in any order" * shuffled
            yield iterators(broker, topic, count, about)
            yield from runs(broker, topic, width, count, about, peaks)
    yield f"The most memory of a run on a topic: {max(peaks):.0f} MB"
