import json
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from streamreg import load
from streamreg.errors import StreamregError, UsageError
from streamreg.sources.formats import FormatOptions
from streamreg.sources.kafka import Gap, KafkaSource, iter_kafka
from streamreg.sources.rows import BadRecord
from streamreg.sources.source import KEY, TIMESTAMP, Fields, Position
from tests.kafka_cluster import free_ports
from tests.sources.kafka.reading import (
    FIELDS,
    batches_to_end,
    numbers,
    read_some,
    read_to_end,
    read_until,
    rows,
)


def through_json(position):
    return Position(*json.loads(json.dumps([position.offsets, position.identity])))


def test_five_records_are_read_once_over_three_restarts(cluster, open_source):
    topic = cluster.topic()
    cluster.produce(topic, rows(0, 5))
    start, seen = "earliest", []
    for _ in range(4):
        source = open_source(cluster.url(topic), start=start, until_end=True)
        seen += read_to_end(source)
        start = through_json(source.position())
    assert seen == [0, 1, 2, 3, 4]
    assert start.offsets[f"{topic}/0"] == 5


def test_each_row_of_several_topics_keeps_its_partition_and_offset(cluster, open_source):
    topics = [cluster.topic(3), cluster.topic(2)]
    cluster.produce(topics[0], rows(0, 20_000), partition=None)
    cluster.produce(topics[1], rows(20_000, 20_010), partition=1)
    expected = {
        (f"{topic}/{message.partition()}", message.offset()): json.loads(message.value())["x"]
        for topic in topics
        for message in cluster.consume(topic)
    }
    source = open_source(cluster.url(*topics), until_end=True)
    assert (source.lag(), source.progress()) == (20_010, 0)
    found = [
        ((batch.parts.labels[code], offset), number)
        for batch in batches_to_end(source)
        for code, offset, number in zip(
            batch.parts.codes, batch.offsets.tolist(), numbers(batch), strict=True
        )
    ]
    assert sorted(found) == sorted(expected.items())
    assert (source.lag(), source.progress()) == (0, 1)


def test_a_lookalike_category_in_a_later_batch_is_pointed_out(cluster, open_source, caplog):
    topic = cluster.topic()
    cluster.produce(topic, [b'{"x": 0, "c": "Oslo", "y": 1}'])
    source = open_source(cluster.url(topic), Fields(("y",), ("x", "c"), categorical=("c",)))
    read_some(source, 1)
    assert "two categories" not in caplog.text
    cluster.produce(topic, [b'{"x": 1, "c": "oslo", "y": 1}'])
    read_some(source, 1)
    assert f"{topic}: in c, 'Oslo' and 'oslo' are two categories" in caplog.messages


def test_a_position_ignores_what_the_client_has_fetched_ahead(cluster, open_source):
    topic = cluster.topic(2)
    cluster.produce(topic, rows(0, 20_000), partition=None)
    first = open_source(cluster.url(topic))
    seen = read_some(first, 1)
    assert len(seen) < 20_000
    seen += read_to_end(open_source(cluster.url(topic), start=first.position(), until_end=True))
    assert sorted(seen) == list(range(20_000))


def test_bad_records_cost_no_other_record_across_a_restart(cluster, open_source):
    topic = cluster.topic()
    values = [*rows(0, 20), b"\xff\x00garbage", b"", None, *rows(20, 22), b"{"]
    cluster.produce(topic, values, keys=[b"\xff\xfe"] * len(values))
    source = open_source(cluster.url(topic), until_end=True)
    batches = list(batches_to_end(source))
    assert [number for batch in batches for number in numbers(batch)] == list(range(22))
    assert sum(len(batch.rejects) + sum(batch.ignored.values()) for batch in batches) == 4
    cluster.produce(topic, rows(22, 24))
    resumed = open_source(cluster.url(topic), start=source.position(), until_end=True)
    assert read_to_end(resumed) == [22, 23]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_records_are_read(cluster, open_source, codec):
    topic = cluster.topic()
    cluster.produce(topic, rows(0, 500), compression_type=codec)
    assert read_to_end(open_source(cluster.url(topic), until_end=True)) == list(range(500))


def test_latest_is_a_number_at_once_and_a_lone_record_is_not_kept_waiting(cluster, open_source):
    topic = cluster.topic()
    cluster.produce(topic, rows(0, 3))
    source = open_source(cluster.url(topic), start="latest")
    assert source.position().offsets[f"{topic}/0"] == 3
    assert source.read(0.05) is None
    for i in (3, 4):
        cluster.produce(topic, rows(i, i + 1))
        assert numbers(source.read(30)) == [i]
    assert source.healthy
    assert source.progress() is None


def test_until_end_leaves_later_records_for_the_next_run(cluster, open_source):
    topic = cluster.topic(2)
    cluster.produce(topic, rows(0, 3))
    start = open_source(cluster.url(topic)).position()
    source = open_source(cluster.url(topic), start=start, until_end=True)
    cluster.produce(topic, rows(3, 9), partition=None)
    assert read_to_end(source) == [0, 1, 2]
    resumed = open_source(cluster.url(topic), start=source.position(), until_end=True)
    assert sorted(read_to_end(resumed)) == list(range(3, 9))


def test_a_run_starts_at_a_time(broker, open_source):
    topic, now = broker.topic(2), int(time.time())
    broker.produce(topic, rows(0, 4), timestamps=[(now - age) * 1000 for age in (40, 30, 20, 10)])
    broker.produce(topic, rows(4, 5), partition=1, timestamps=[(now - 50) * 1000])
    start = datetime.fromtimestamp(now - 20, UTC).isoformat()
    source = open_source(broker.url(topic), start=start, until_end=True)
    assert source.position().offsets == {f"{topic}/0": 2, f"{topic}/1": 1}
    assert read_to_end(source) == [2, 3]


@pytest.mark.parametrize("start", ["newest", "1000", "20270102", float("nan")])
def test_a_start_that_is_no_time_is_refused(cluster, start):
    with pytest.raises(UsageError, match="expected earliest, latest or a time"):
        KafkaSource(cluster.url("any"), FIELDS, start=start)


def test_a_position_from_files_is_refused(cluster):
    with pytest.raises(UsageError, match="saved from files"):
        KafkaSource(cluster.url("any"), FIELDS, start=Position({"rides.csv": 7}))


def test_a_share_of_the_partitions_is_read(cluster, open_source):
    topic = cluster.topic(2)
    cluster.produce(topic, rows(0, 2), partition=0)
    cluster.produce(topic, rows(2, 4), partition=1)
    source = open_source(cluster.url(topic), partitions=[1], until_end=True)
    assert read_to_end(source) == [2, 3]
    assert source.position().offsets == {f"{topic}/1": 2}


def test_a_topic_that_is_dropped_and_taken_up_again_is_not_read_twice(cluster, open_source, caplog):
    old, new = cluster.topic(), cluster.topic()
    cluster.produce(old, rows(0, 2))
    cluster.produce(new, rows(2, 4))
    start, seen = "earliest", []
    for topics in ([old], [new], [old, new]):
        source = open_source(cluster.url(*topics), start=start, until_end=True)
        seen += read_to_end(source)
        start = source.position()
    assert seen == [0, 1, 2, 3]
    assert f"not read now: {old}" in caplog.text


def test_records_are_kept_while_their_schema_registry_is_down(cluster, open_source, caplog):
    topic = cluster.topic()
    cluster.produce(topic, [b"\0\0\0\0\1\2\4"])
    formats = FormatOptions(format="avro", registry=f"http://127.0.0.1:{free_ports(1)[0]}")
    source = open_source(cluster.url(topic), formats=formats, until_end=True)
    assert read_until(source, lambda _: not source.healthy) == []
    assert (source.position().offsets[f"{topic}/0"], source.lag()) == (0, 1)
    assert "registry" in caplog.text


def test_keys_and_timestamps_reach_the_rows(cluster, open_source):
    topic, now = cluster.topic(), int(time.time())
    cluster.produce(topic, rows(0, 2), keys=[b"a", b"b"], timestamps=[now * 1000] * 2)
    fields = Fields(("y",), ("x",), time=TIMESTAMP, tags=(KEY,))
    batches = list(batches_to_end(open_source(cluster.url(topic), fields, until_end=True)))
    assert [t for batch in batches for t in batch.t] == [now, now]
    assert [b.tags[KEY].labels[code] for b in batches for code in b.tags[KEY].codes] == ["a", "b"]


def test_only_acknowledged_offsets_are_committed_and_only_to_our_group(
    cluster, open_source, config_file
):
    topic = cluster.topic()
    cluster.produce(topic, rows(0, 5))
    theirs = config_file("group.id=billing", "enable.auto.commit=true", "max.poll.records=1")
    source = open_source(cluster.url(topic), group=f"of-{topic}", config_file=theirs)
    read_some(source, 5)
    source.acknowledge(source.position({f"{topic}/0": 3}))
    source.close()
    assert cluster.committed(f"of-{topic}", topic) == 3
    assert cluster.committed("billing", topic) < 0


def test_another_applications_file_works_and_its_unused_settings_are_logged(
    cluster, open_source, config_file, caplog
):
    caplog.set_level("INFO", "streamreg")
    topic = cluster.topic()
    cluster.produce(topic, [row | {"padding": "x" * 200_000} for row in rows(0, 2)])
    theirs = config_file(
        "key.deserializer=org.apache.kafka.common.serialization.StringDeserializer",
        "partition.assignment.strategy=org.apache.kafka.clients.consumer.RangeAssignor",
        "session.timeout.ms=45000",
        "message.max.bytes=5000000",
        "fetch.max.bytes=131072",
        "basic.auth.user.info=me:hunter2",
    )
    assert read_to_end(open_source(cluster.url(topic), config_file=theirs, until_end=True)) == [
        0,
        1,
    ]
    assert "key.deserializer" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_position_from_another_cluster_or_past_the_end_stops_the_run(cluster, open_source):
    topic = cluster.topic()
    cluster.produce(topic, rows(0, 5))
    with pytest.raises(Gap, match=r"now in cluster .*, not other"):
        open_source(cluster.url(topic), start=Position({f"{topic}/0": 2}, {"cluster": "other"}))
    with pytest.raises(Gap, match="truncated or replaced"):
        open_source(cluster.url(topic), start=Position({f"{topic}/0": 6}))


def test_a_missing_topic_is_named_and_not_created(cluster, open_source):
    topic = cluster.topic()
    for _ in range(2):
        with pytest.raises(UsageError, match=f"no topic '{topic}x'. Did you mean '{topic}'"):
            open_source(cluster.url(topic + "x"))


def test_an_unreachable_broker_is_an_error_with_its_cause(open_source, config_file):
    url = f"kafka://127.0.0.1:{free_ports(1)[0]}/rides"
    with pytest.raises(StreamregError, match=r"cannot reach Kafka at 127.*(?i:refused)"):
        open_source(url, config_file=config_file("socket.connection.setup.timeout.ms=300"))


def test_an_interrupt_during_a_fetch_loses_no_record(cluster, open_source, monkeypatch):
    topic = cluster.topic()
    cluster.produce(topic, rows(0, 5))
    source = open_source(cluster.url(topic), until_end=True)
    reader = source._fetcher._reader
    fetch = reader.fetch

    def interrupted(*arguments):
        if fetch(*arguments) is not None:
            raise KeyboardInterrupt

    monkeypatch.setattr(reader, "fetch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        read_to_end(source)
    assert read_to_end(source) == [0, 1, 2, 3, 4]


def test_closing_leaves_no_thread(cluster, open_source):
    before = set(threading.enumerate())
    open_source(cluster.url(cluster.topic())).close()
    assert set(threading.enumerate()) <= before


def test_a_loop_resumes_after_its_last_row_with_the_numeric_fields(cluster, client):
    topic = cluster.topic(2)
    cluster.produce(topic, [row | {"note": "text"} for row in rows(0, 40)], partition=None)
    options = {"target": "y", "client": client, "until_end": True}
    with iter_kafka(cluster.url(topic), **options) as stream:
        seen = [next(stream) for _ in range(7)]
        position = json.loads(json.dumps(stream.position))
    seen += iter_kafka(cluster.url(topic), start=position, **options)
    assert sorted(seen, key=lambda row: row[1]) == [({"x": i}, 2 * i) for i in range(40)]


def test_a_loop_raises_on_a_bad_record_unless_told_to_skip(cluster, client):
    topic = cluster.topic()
    cluster.produce(topic, [*rows(0, 1), b"oops", *rows(1, 2)])
    options = {"target": "y", "features": ["x"], "client": client, "until_end": True}
    with iter_kafka(cluster.url(topic), **options) as stream, pytest.raises(BadRecord, match="0:1"):
        list(stream)
    stream = iter_kafka(cluster.url(topic), on_bad="skip", **options)
    assert ([y for _, y in stream], stream.skipped) == ([0, 2], 1)


def test_without_confluent_auto_falls_back_and_naming_it_says_what_to_install(cluster, monkeypatch):
    monkeypatch.setattr("streamreg.sources.kafka.clients.choice.find_spec", lambda name: None)
    source = KafkaSource(cluster.url(cluster.topic()), FIELDS)
    source.close()
    assert source.client == "kafka-python"
    with pytest.raises(UsageError, match=r"streamreg\[fast\]"):
        KafkaSource(cluster.url("any"), FIELDS, client="confluent")


def test_importing_loads_no_client():
    code = (
        "import sys, streamreg.sources.kafka; print({'kafka', 'confluent_kafka'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_example_resumes_and_learns_each_record_once(cluster, tmp_path):
    topic = cluster.topic()
    example = Path(__file__).parents[3] / "examples" / "kafka_consumer.py"
    for stop in (10, 20):
        cluster.produce(topic, rows(stop - 10, stop))
        command = [sys.executable, example, cluster.url(topic), "y", "--until-end"]
        subprocess.run(command, cwd=tmp_path, check=True)
    model = load(tmp_path / "kafka_consumer.model")
    assert (model.n, model.weights) == (20, {"x": pytest.approx(2)})
