import time

import pytest

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.kafka import KafkaWriter, writer
from tests.kafka_cluster import MockCluster, free_ports


def test_each_record_arrives_once_and_in_order_for_its_key(cluster, client):
    topic = cluster.topic(3)
    with KafkaWriter(cluster.url(topic), client=client) as out:
        for start in range(0, 3000, 1000):
            numbers = range(start, start + 1000)
            out.send([b"%d" % i for i in numbers], [b"%d" % (i % 7) for i in numbers])
    messages = cluster.consume(topic)
    for key in range(7):
        values = [int(message.value()) for message in messages if int(message.key()) == key]
        assert values == list(range(key, 3000, 7))


def test_both_clients_put_a_key_in_the_same_partition(cluster):
    topic, keys = cluster.topic(4), [b"%d" % i for i in range(20)]
    for client in ("kafka-python", "confluent"):
        with KafkaWriter(cluster.url(topic), client=client) as out:
            out.send(keys, keys)
    assert len({(message.key(), message.partition()) for message in cluster.consume(topic)}) == 20


def test_records_that_join_an_open_batch_keep_their_order_and_their_time(cluster, client):
    topic, sent_at = cluster.topic(4), []
    with KafkaWriter(cluster.url(topic), client=client) as out:
        for call in range(50):
            before = time.time_ns() // 1_000_000
            out.send([b"%d" % (4 * call + i) for i in range(4)], [b"key", b"key", None, b"key"])
            sent_at.append(range(before, time.time_ns() // 1_000_000 + 1))
    messages = cluster.consume(topic)
    assert sorted(int(message.value()) for message in messages) == list(range(200))
    keyed = [int(message.value()) for message in messages if message.key()]
    assert keyed == [number for number in range(200) if number % 4 != 2]
    assert all(m.timestamp()[1] in sent_at[int(m.value()) // 4] for m in messages)


def test_nothing_counts_as_delivered_while_the_cluster_is_down(client, monkeypatch):
    monkeypatch.setattr(writer, "PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(writer, "MAX_UNDELIVERED_BYTES", 1)
    doomed = MockCluster()
    out = KafkaWriter(doomed.url(doomed.topic()), client=client)
    doomed.stop()
    out.send([b"lost"])
    assert out.full
    assert not out.flush(0.05)
    with pytest.raises(StreamregError, match="not delivered"):
        out.flush()
    with pytest.raises(StreamregError, match="not delivered"):
        out.send([b"one too many"])
    out.close()


def test_a_record_that_the_broker_refuses_fails_every_later_flush(broker, client):
    topic = broker.topic(config={"max.message.bytes": "1000"})
    out = KafkaWriter(broker.url(topic), client=client)
    out.send([b"x" * 2000])
    for _ in range(2):
        with pytest.raises(StreamregError, match=r"not delivered.*max\.message\.bytes"):
            out.flush()
    out.close()


def test_batches_and_the_largest_record_fit_a_topic_with_a_small_limit(broker, client):
    topic = broker.topic(config={"max.message.bytes": str(64 << 10)})
    with KafkaWriter(broker.url(topic), client=client) as out:
        assert 63 << 10 < out.max_record_bytes < 64 << 10
        values = [b"%0100d" % i for i in range(20_000)] + [b"x" * (out.max_record_bytes - 3)]
        out.send(values, [b"key"] * len(values))
    assert [message.value() for message in broker.consume(topic)] == values


def test_a_new_topic_is_created_where_the_broker_allows_it(cluster, client):
    with KafkaWriter(cluster.url(f"new-{client}"), client=client) as out:
        out.send([b"first"])
    assert [message.value() for message in cluster.consume(f"new-{client}")] == [b"first"]


def test_an_unreachable_broker_is_an_error(client, config_file):
    url = f"kafka://127.0.0.1:{free_ports(1)[0]}/out"
    quick = config_file("socket.connection.setup.timeout.ms=200")
    with pytest.raises(StreamregError, match="cannot reach Kafka"):
        KafkaWriter(url, client=client, config_file=quick)


def test_several_topics_are_refused(cluster):
    with pytest.raises(UsageError, match="expected one"):
        KafkaWriter(cluster.url("a", "b"))
