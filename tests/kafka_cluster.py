"""A pytest plugin that gives the tests a Kafka cluster on loopback.

`cluster` is librdkafka's mock cluster, or Apache Kafka when STREAMREG_TEST_BROKER=1. `broker` is
always Apache Kafka, and its tests run only with that setting. `client` names each client in turn.
"""

import itertools
import json
import logging
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

LOCAL_KAFKA = Path(__file__).parent.parent / "scripts" / "local-kafka"
USE_BROKER = os.environ.get("STREAMREG_TEST_BROKER") == "1"
PATIENCE = 60.0
QUIET = {"log_level": 0, "logger": logging.getLogger("tests.kafka")}


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def wait_until(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds:g} s for {what}"
        time.sleep(0.02)


class Cluster:
    """What tests do to either kind of cluster."""

    address: str
    _numbers = itertools.count()

    def url(self, *topics):
        return f"kafka://{self.address}/{','.join(topics)}"

    def config(self, **more):
        """Settings for a confluent-kafka client. An underscore in a name stands for a dot."""
        more = {name.replace("_", "."): value for name, value in more.items()}
        return {"bootstrap.servers": self.address, **QUIET, **more}

    def produce(self, topic, values, *, partition=0, keys=None, timestamps=None, **config):
        """Send dicts as JSON, and bytes or None as they are. `partition=None` deals them out."""
        producer = Producer(self.config(enable_idempotence=False, linger_ms=1, **config))
        count = len(producer.list_topics(topic, PATIENCE).topics[topic].partitions)
        failures = []
        for i, value in enumerate(values):
            producer.produce(
                topic,
                json.dumps(value).encode() if isinstance(value, dict) else value,
                key=keys[i] if keys else None,
                partition=i % count if partition is None else partition,
                timestamp=timestamps[i] if timestamps else 0,
                on_delivery=lambda error, _: error and failures.append(error),
            )
            if len(producer) >= 50_000:
                producer.flush(PATIENCE)
        assert producer.flush(PATIENCE) == 0
        assert not failures

    def consume(self, topic):
        """Every committed message that is now in `topic`, as confluent-kafka returns it."""
        config = self.config(group_id="tests", enable_auto_commit=False, enable_partition_eof=True)
        messages = []
        with Consumer({**config, "fetch.wait.max.ms": 10}) as consumer:
            unread = set(consumer.list_topics(topic, PATIENCE).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in unread])
            deadline = time.monotonic() + PATIENCE
            while unread:
                assert time.monotonic() < deadline, f"could not read {topic} to its end"
                for message in consumer.consume(10_000, 0.02):
                    if message.error() is None:
                        messages.append(message)
                    else:
                        unread.discard(message.partition())
        return messages

    def committed(self, group, topic, partition=0):
        """The offset that lag tools would show, which is negative if there is none."""
        with Consumer(self.config(group_id=group, enable_auto_commit=False)) as consumer:
            return consumer.committed([TopicPartition(topic, partition)], PATIENCE)[0].offset


class MockCluster(Cluster):
    """It keeps 5 MiB a partition, gives every topic 4 partitions and delivers aborted records."""

    def __init__(self):
        self._owner = Producer({"test.mock.num.brokers": 1, **QUIET})
        (node,) = self._owner.list_topics(timeout=PATIENCE).brokers.values()
        self.address = f"{node.host}:{node.port}"

    def topic(self, partitions=1):
        """The name of a new topic with at least so many partitions."""
        name = f"topic-{next(self._numbers)}"
        assert len(self._owner.list_topics(name, PATIENCE).topics[name].partitions) >= partitions
        return name

    def stop(self):
        self._owner.close()


class Broker(Cluster):
    """Apache Kafka, run by scripts/local-kafka with `arguments`. Its data outlives a `stop`."""

    def __init__(self, folder, arguments=()):
        port, controller_port = free_ports(2)
        self.address = f"127.0.0.1:{port}"
        self.data = folder / "data"
        self._log = folder / "broker.log"
        self._command = [
            *(LOCAL_KAFKA, "--port", str(port), "--controller-port", str(controller_port)),
            *("--data", self.data, "--set", "log.cleaner.backoff.ms=200", *arguments),
        ]
        self._process = None
        self.start()

    def start(self):
        with self._log.open("w") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)
        try:
            wait_until(self._started, "Apache Kafka to start", seconds=300)
        except BaseException:
            self.stop()
            raise
        self.admin = AdminClient(self.config())

    def _started(self):
        exited = self._process.poll() is not None
        assert not exited, f"Apache Kafka did not start:\n{self._log.read_text()[-3000:]}"
        return "Kafka Server started" in self._log.read_text()

    def stop(self):
        self.admin = None
        self._process.terminate()
        self._process.wait(PATIENCE)

    @contextmanager
    def down(self):
        """The broker is stopped inside the block, and back after it."""
        self.stop()
        try:
            yield
        finally:
            self.start()

    def topic(self, partitions=1, *, name=None, config=None):
        """The name of a new topic."""
        name = name or f"topic-{next(self._numbers)}"
        self.admin.create_topics([NewTopic(name, partitions, 1, config=config or {})])[
            name
        ].result()
        self._wait_for_leaders(name, partitions)
        return name

    def add_partitions(self, topic, total):
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        self._wait_for_leaders(topic, total)

    def delete_topic(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in self.admin.list_topics(timeout=PATIENCE).topics, "deletion")

    def delete_records(self, topic, before, partition=0):
        """Move the start of the log, as retention does."""
        (done,) = self.admin.delete_records([TopicPartition(topic, partition, before)]).values()
        done.result()

    def _wait_for_leaders(self, topic, partitions):
        def served():
            if len(consumer.list_topics(topic, PATIENCE).topics[topic].partitions) < partitions:
                return False
            try:
                ends = [TopicPartition(topic, p, -1) for p in range(partitions)]
                return not any(end.error for end in consumer.offsets_for_times(ends, PATIENCE))
            except KafkaException:
                return False

        with Consumer(self.config(group_id="tests")) as consumer:
            wait_until(served, f"the partitions of {topic}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "cluster" in item.fixturenames or item.get_closest_marker("broker"):
            item.add_marker(pytest.mark.kafka)
        if "broker" in item.fixturenames:
            item.add_marker(pytest.mark.broker)
        if item.get_closest_marker("broker") and not USE_BROKER:
            item.add_marker(pytest.mark.skip("set STREAMREG_TEST_BROKER=1 to run Apache Kafka"))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    running = Broker(tmp_path_factory.mktemp("kafka")) if USE_BROKER else MockCluster()
    yield running
    running.stop()


@pytest.fixture(scope="session")
def broker(cluster):
    return cluster


@pytest.fixture(params=["kafka-python", "confluent"])
def client(request):
    return request.param
