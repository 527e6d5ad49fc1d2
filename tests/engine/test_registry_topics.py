import pytest
from confluent_kafka import Producer

from tests.engine.running import assert_fits, rows, run
from tests.kafka_cluster import PATIENCE
from tests.sources.formats.confluent import IN_HEADER, message, serialized
from tests.sources.formats.registry import record
from tests.sources.formats.registry_topics import produce_in_two_contexts


def test_topics_in_two_contexts_with_guids_in_headers_give_the_batch_fit(cluster, registry, client):
    records = rows(60)
    url = produce_in_two_contexts(cluster, registry, records)
    final = run(url, "--registry", registry.url, "--client", client, "--until-end").final
    assert final["rows"] == 60
    assert_fits(final, records)


@pytest.mark.parametrize(
    "avro", [None, record(a="double", b="double", y=["null", "double"])], ids=["protobuf", "avro"]
)
def test_records_from_confluents_serializers_give_the_batch_fit_across_a_restart(
    cluster, registry, client, avro, tmp_path
):
    """The schema's id is in the value at first, and then its GUID is in a header."""
    topic, records = cluster.topic(), [*rows(59), {"a": 0.0, "b": 0.0, "y": 0.0}]
    options = "--registry", registry.url, "--client", client, "--state", tmp_path / "state"
    producer = Producer(cluster.config(enable_idempotence=False, linger_ms=1))
    for some, config in (records[:30], None), (records[30:], IN_HEADER):
        # An empty message has no bytes at all.
        some = [*some, {"a": 0.0, "b": 0.0, "y": None}]
        some = some if avro else [message("rides.Row", **row) for row in some]
        for value, headers in serialized(registry, some, topic, avro, config):
            producer.produce(topic, value, partition=0, headers=headers)
        assert producer.flush(PATIENCE) == 0
        final = run(cluster.url(topic), *options, "--until-end").final
    assert_fits(final, records)
    assert (final["unlabelled"], final["rejected"]) == (2, 0)
