"""What happens to topics and brokers in production, on Apache Kafka itself."""

import json
import shutil
import time
from contextlib import closing, suppress

import pytest
from confluent_kafka import Producer
from kafka.record import MemoryRecords

from streamreg.errors import StreamregError
from streamreg.sources.kafka import Gap, KafkaSource, KafkaWriter, iter_kafka
from streamreg.sources.kafka import fetcher as feed
from streamreg.sources.kafka.clients.choice import choose_client
from streamreg.sources.kafka.clients.protocol import LATEST, Connection, Mark
from streamreg.sources.kafka.properties import Properties
from streamreg.sources.source import Position
from tests.kafka_cluster import CLIENTS, PATIENCE, Broker, wait_until
from tests.sources.kafka.reading import FIELDS, read_some, read_to_end, read_until, rows


def transactional_producer(broker, name):
    producer = Producer(broker.config(transactional_id=name))
    producer.init_transactions(PATIENCE)
    return producer


def begin(producer, topic, records):
    producer.begin_transaction()
    for record in records:
        producer.produce(topic, json.dumps(record), key=b"key", partition=0)
    producer.flush(PATIENCE)


def wait_for_end(broker, open_source, topic, offset):
    """A transaction's marker is written a moment after the producer is told."""

    def there():
        source = open_source(broker.url(topic), start="latest")
        source.close()
        return source.position().offsets[f"{topic}/0"] == offset

    wait_until(there, "the transaction's marker")


def gaps(source):
    return [(gap["reason"], gap["from"], gap["to"]) for gap in source.position().identity["gaps"]]


def test_aborted_and_open_transactions_are_not_read_and_lag_reaches_zero(broker, open_source):
    topic = broker.topic()
    producer = transactional_producer(broker, topic)
    for records, commit in [(rows(0, 3), 1), (rows(3, 6), 0), (rows(6, 8), 1), (rows(8, 9), 0)]:
        begin(producer, topic, records)
        (producer.commit_transaction if commit else producer.abort_transaction)(PATIENCE)
    begin(producer, topic, rows(9, 11))
    wait_for_end(broker, open_source, topic, 13)

    finite = open_source(broker.url(topic), until_end=True)
    assert read_to_end(finite) == [0, 1, 2, 6, 7]
    assert (finite.lag(), finite.position().offsets) == (0, {f"{topic}/0": 13})

    endless = open_source(broker.url(topic))
    assert read_until(endless, lambda _: endless.lag() == 0) == [0, 1, 2, 6, 7]
    producer.commit_transaction(PATIENCE)
    assert read_until(endless, lambda _: endless.position().offsets[f"{topic}/0"] == 16) == [9, 10]


COMPACTED = {
    "cleanup.policy": "compact",
    "segment.ms": "100",
    "delete.retention.ms": "0",
    "min.cleanable.dirty.ratio": "0",
}


def test_a_topic_whose_tail_was_compacted_away_ends(broker, open_source):
    topic = broker.topic(config=COMPACTED)
    broker.produce(topic, [*rows(0, 4), None, None], keys=[b"a", b"b", b"c", b"d", b"c", b"d"])
    producer = transactional_producer(broker, topic)

    def compacted():
        # The broker compacts only closed segments. An aborted record closes one, and adds no row.
        time.sleep(0.15)
        begin(producer, topic, rows(4, 5))
        producer.abort_transaction(PATIENCE)
        return len(broker.consume(topic)) == 2

    wait_until(compacted, "compaction")
    source = open_source(broker.url(topic), until_end=True)
    end = source.lag()
    assert end > 6
    assert read_to_end(source) == [0, 1]
    assert (source.lag(), source.position().offsets) == (0, {f"{topic}/0": end})


def test_a_transaction_marker_that_compaction_has_emptied_is_passed(broker, open_source):
    topic = broker.topic(config=COMPACTED)
    begin(transactional_producer(broker, topic), topic, rows(0, 1))
    # A successor aborts that transaction. The cleaner keeps the marker's batch for its new epoch.
    transactional_producer(broker, topic)

    def emptied():
        time.sleep(0.15)
        broker.produce(topic, rows(1, 2), keys=[b"key"])
        with suppress(FileNotFoundError):
            segment = (broker.data / f"{topic}-0" / f"{0:020}.log").read_bytes()
            first = MemoryRecords(segment).next_batch()
            return first and first.is_control_batch and first.records_count == 0

    wait_until(emptied, "compaction", seconds=20)
    assert set(read_to_end(open_source(broker.url(topic), until_end=True))) == {1}


def test_interleaved_transactions_are_resumed_at_any_offset(broker, open_source):
    topic = broker.topic()
    producers = [transactional_producer(broker, f"{topic}-{i}") for i in range(2)]
    for turn in range(4):
        for i, producer in enumerate(producers):
            begin(producer, topic, rows(6 * turn + 3 * i, 6 * turn + 3 * i + 3))
        producers[turn % 2].abort_transaction(PATIENCE)
        producers[1 - turn % 2].commit_transaction(PATIENCE)
    wait_for_end(broker, open_source, topic, 32)
    committed = {m.offset(): json.loads(m.value())["x"] for m in broker.consume(topic)}
    assert list(committed.values()) == [3, 4, 5, 6, 7, 8, 15, 16, 17, 18, 19, 20]
    for start in range(0, 32, 3):
        position = Position({f"{topic}/0": start})
        seen = read_to_end(open_source(broker.url(topic), start=position, until_end=True))
        assert seen == [number for offset, number in committed.items() if offset >= start]


def test_a_corrupt_batch_stops_the_run_and_is_not_skipped(broker, open_source, config_file):
    topic = broker.topic()
    for i in range(3):
        broker.produce(topic, rows(i, i + 1))
    segment = broker.data / f"{topic}-0" / f"{0:020}.log"
    with segment.open("r+b") as file:
        file.seek(segment.read_bytes().index(b'"x": 1'))
        file.write(b'"x": 7')
    source = open_source(broker.url(topic), config_file=config_file("check.crcs=true"))
    for _ in range(2):
        with pytest.raises(StreamregError, match="CRC"):
            read_some(source, 2)
    assert source.position().offsets[f"{topic}/0"] <= 1


def test_an_added_partition_is_read_from_its_start(broker, open_source):
    topic = broker.topic()
    broker.produce(topic, rows(0, 2))
    running = open_source(broker.url(topic), start="latest")
    saved = running.position()
    broker.add_partitions(topic, 2)
    broker.produce(topic, rows(2, 5), partition=1)
    assert read_some(running, 3) == [2, 3, 4]
    assert running.position().offsets == {f"{topic}/0": 2, f"{topic}/1": 3}
    broker.produce(topic, rows(5, 6), partition=1)
    wait_until(lambda: running.lag() == 1, "the new partition to count in the lag")
    assert read_some(running, 1) == [5]
    assert read_to_end(open_source(broker.url(topic), start=saved, until_end=True)) == [2, 3, 4, 5]


def test_asking_about_a_partition_that_is_not_known_yet_leaves_it_out(broker, client):
    topic = broker.topic()
    connection = Connection(broker.address, Properties(), 1.0)
    with closing(choose_client(client, connection).inspector(None)) as inspector:
        for parts in [f"{topic}/0"], [f"{topic}/0", f"{topic}/1"]:
            assert inspector.offsets(parts, LATEST) == {f"{topic}/0": Mark(0, 0)}


def test_retention_past_a_saved_position_stops_the_run_or_is_recorded(broker, open_source):
    topic = broker.topic()
    broker.produce(topic, rows(0, 3))
    saved = open_source(broker.url(topic), start="latest").position()
    broker.produce(topic, rows(3, 10))
    broker.delete_records(topic, 8)
    with pytest.raises(Gap, match=f"deleted offsets 3 to 7 of {topic}/0.*--accept-gap"):
        open_source(broker.url(topic), start=saved)
    source = open_source(broker.url(topic), start=saved, accept_gap=True, until_end=True)
    assert read_to_end(source) == [8, 9]
    assert gaps(open_source(broker.url(topic), start=source.position())) == [("retention", 3, 8)]
    assert read_to_end(open_source(broker.url(topic), until_end=True)) == [8, 9]


def test_retention_that_overtakes_a_slow_run_stops_it_or_is_recorded(broker, open_source):
    topic = broker.topic()
    padded = [row | {"padding": "x" * 20_000} for row in rows(0, 1500)]
    broker.produce(topic, padded)
    strict = open_source(broker.url(topic))
    lenient = open_source(broker.url(topic), accept_gap=True, until_end=True)
    broker.delete_records(topic, 1498)
    for _ in range(2):
        with pytest.raises(Gap, match="retention has deleted"):
            read_some(strict, 1500)
    assert not strict.healthy
    seen = read_to_end(lenient)
    assert seen == [*range(len(seen) - 2), 1498, 1499]
    assert gaps(lenient) == [("retention", len(seen) - 2, 1498)]


@pytest.mark.parametrize("length", [2, 5, 9], ids=["shorter", "as long", "longer"])
def test_a_recreated_topic_stops_the_run_or_is_read_from_its_start(broker, open_source, length):
    topic = broker.topic()
    broker.produce(topic, rows(0, 5))
    strict, lenient = (open_source(broker.url(topic), accept_gap=flag) for flag in (False, True))
    assert read_some(strict, 5) == read_some(lenient, 5)
    saved = strict.position()
    broker.delete_topic(topic)
    broker.produce(broker.topic(name=topic), rows(100, 100 + length))
    new = list(range(100, 100 + length))

    with pytest.raises(Gap, match="deleted and created again"):
        read_some(strict, 1)
    assert strict.position() == saved
    with pytest.raises(Gap, match="deleted and created again"):
        open_source(broker.url(topic), start=saved)

    assert read_some(lenient, length) == new
    assert gaps(lenient) == [("re-created", 5, None)]
    resumed = open_source(broker.url(topic), start=saved, accept_gap=True, until_end=True)
    assert read_to_end(resumed) == new
    assert (
        read_to_end(open_source(broker.url(topic), start=lenient.position(), until_end=True)) == []
    )


@pytest.mark.broker
def test_a_run_that_saw_its_broker_restored_from_a_copy_refuses_again(tmp_path):
    """The copy takes the leader epochs back too, so only the position's own note can tell."""
    broker = Broker(tmp_path)
    try:
        topic = broker.topic()
        broker.produce(topic, rows(0, 5))
        with broker.down():
            shutil.copytree(broker.data, tmp_path / "copy")
        broker.produce(topic, rows(5, 10))
        url = broker.url(topic)
        sources = {client: KafkaSource(url, FIELDS, client=client) for client in CLIENTS}
        for source in sources.values():
            assert read_some(source, 10) == list(range(10))
        with broker.down():
            shutil.rmtree(broker.data)
            shutil.copytree(tmp_path / "copy", broker.data)
        for source in sources.values():
            with closing(source), pytest.raises(Gap, match="truncated"):
                read_some(source, 1)
        broker.produce(topic, rows(100, 110))
        for client, source in sources.items():
            again = {"target": "y", "client": client, "start": source.position(), "until_end": True}
            with pytest.raises(Gap, match="truncated"):
                iter_kafka(url, **again)
            resumed = iter_kafka(url, accept_gap=True, **again)
            assert [x["x"] for x, _ in resumed] == list(range(100, 110))
            assert list(iter_kafka(url, **again | {"start": resumed.position})) == []
    finally:
        broker.stop()


def test_a_deleted_topic_stops_the_run_and_stays_deleted(broker, open_source, monkeypatch):
    monkeypatch.setattr(feed, "DELETION_GRACE", 0.5)
    topic = broker.topic()
    source = open_source(broker.url(topic))
    broker.delete_topic(topic)
    with pytest.raises(Gap, match=f"topic {topic} was deleted"):
        read_some(source, 1)
    assert topic not in broker.admin.list_topics(timeout=PATIENCE).topics


def test_a_position_passes_from_one_client_to_the_other(broker):
    topic = broker.topic()
    positions = []
    for client in ("kafka-python", "confluent"):
        source = KafkaSource(broker.url(topic), FIELDS, client=client)
        source.close()
        positions.append(source.position())
    assert positions[0] == positions[1]
    assert len(positions[0].identity["topics"][topic]) == 22


def test_reading_and_writing_wait_for_a_broker_that_is_down(broker, open_source, client, caplog):
    topic = broker.topic(2)
    broker.produce(topic, rows(0, 4), partition=None)
    source = open_source(broker.url(topic), group=f"of-{topic}")
    ending = open_source(broker.url(topic), group=f"also-of-{topic}")
    seen = read_some(source, 4)
    with KafkaWriter(broker.url(topic), client=client) as out:
        with broker.down():
            out.send([json.dumps(row).encode() for row in rows(4, 8)])
            source.acknowledge(source.position())
            ending.acknowledge(ending.position())
            assert read_until(source, lambda _: "; waiting" in caplog.text) == []
            assert not source.healthy
            assert not out.flush(0.1)
            ending.close()
        out.flush()
    seen += read_until(source, lambda more: len(more) >= 4 and "Reading again" in caplog.text)
    assert sorted(seen) == list(range(8))
    assert source.healthy
    source.acknowledge(source.position())
    expected = source.position().offsets[f"{topic}/0"]
    wait_until(lambda: broker.committed(f"of-{topic}", topic) == expected, "a commit")
