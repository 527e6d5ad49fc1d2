def test_the_cluster_returns_what_it_was_sent(cluster):
    topic = cluster.topic(2)
    cluster.produce(topic, [{"x": 1}, b"", None], partition=1)
    assert [message.value() for message in cluster.consume(topic)] == [b'{"x": 1}', b"", None]
