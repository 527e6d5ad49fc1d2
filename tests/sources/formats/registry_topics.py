"""Two topics whose records only a registry can explain, for each way of reading topics."""

import json
from uuid import uuid4

from confluent_kafka import Producer

from tests.kafka_cluster import PATIENCE
from tests.sources.formats.registry import avro_body, record


def produce_in_two_contexts(cluster, registry, records):
    """Both topics use id 1, for opposite orders of fields, and every other record has a header."""
    topics = cluster.topic(), cluster.topic()
    producer = Producer(cluster.config(enable_idempotence=False, linger_ms=1))
    for number, (topic, order) in enumerate(zip(topics, ("aby", "yba"), strict=True)):
        schema, guid = record(**dict.fromkeys(order, "double")), uuid4()
        for path in (f"/schemas/ids/1?subject={topic}-value", f"/schemas/guids/{guid}"):
            registry.answers[path] = {"schema": json.dumps(schema)}
        headers = [("trace", b"7"), ("__value_schema_id", b"\1" + guid.bytes)]
        for i, row in enumerate(records[number::2]):
            if i % 2:
                producer.produce(topic, b"\0\0\0\0\1" + avro_body(schema, row), partition=0)
            else:
                producer.produce(topic, avro_body(schema, row), partition=0, headers=headers)
    assert producer.flush(PATIENCE) == 0
    return cluster.url(*topics)
