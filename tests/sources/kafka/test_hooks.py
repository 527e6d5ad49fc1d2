"""A client that lacks a private part which we rely on is refused before anything is read."""

import sys

import confluent_kafka
import pytest
from kafka.consumer.fetcher import Fetcher

from streamreg.errors import StreamregError
from streamreg.sources.kafka import clients
from streamreg.sources.kafka.clients.choice import choose_client
from streamreg.sources.kafka.clients.protocol import Connection
from streamreg.sources.kafka.properties import Properties

NOWHERE = Connection("127.0.0.1:1", Properties(), 0.1)


def forget(monkeypatch, *modules):
    for name in modules:
        monkeypatch.delitem(sys.modules, f"{clients.__name__}.{name}", raising=False)
        monkeypatch.delattr(clients, name, raising=False)


def test_a_missing_method_of_kafka_python_is_named(monkeypatch):
    monkeypatch.delattr(Fetcher, "_append")
    with pytest.raises(StreamregError, match=r"kafka-python lacks.*_append"):
        choose_client("kafka-python", NOWHERE)


def test_a_hook_that_kafka_python_would_no_longer_call_is_named(monkeypatch):
    monkeypatch.setattr(Fetcher, "_parse_fetched_data", lambda self, fetch: None)
    with pytest.raises(StreamregError, match="_parse_fetched_data has no PartitionRecords"):
        choose_client("kafka-python", NOWHERE)


def test_a_missing_module_of_kafka_python_is_named(monkeypatch):
    forget(monkeypatch, "kafka_python", "kafka_python_fixes")
    monkeypatch.setitem(sys.modules, "kafka.net.manager", None)
    with pytest.raises(StreamregError, match=r"kafka-python lacks.*kafka\.net\.manager"):
        choose_client("kafka-python", NOWHERE)


def test_a_missing_error_code_of_librdkafka_is_named(monkeypatch):
    forget(monkeypatch, "confluent", "confluent_handles")
    monkeypatch.setattr(confluent_kafka, "KafkaError", type("KafkaError", (), {}))
    with pytest.raises(StreamregError, match=r"confluent-kafka lacks.*_PARTITION_EOF"):
        choose_client("confluent", NOWHERE)
