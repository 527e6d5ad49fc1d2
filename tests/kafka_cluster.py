"""A pytest plugin that gives the tests a Kafka cluster on loopback.

`cluster` is librdkafka's mock cluster, or Apache Kafka when STREAMREG_TEST_BROKER=1. `broker` is
always Apache Kafka, as is `three_brokers`, and their tests run only with that setting. `client`
names each client in turn.
"""

import itertools
import json
import logging
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from kafka import KafkaAdminClient
from kafka import TopicPartition as Partition

LOCAL_KAFKA = Path(__file__).parent.parent / "scripts" / "local-kafka"
USE_BROKER = os.environ.get("STREAMREG_TEST_BROKER") == "1"
PATIENCE = 60.0
CLIENTS = "kafka-python", "confluent"
QUIET = {"log_level": 0, "logger": logging.getLogger("tests.kafka")}


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def adjacent_free_ports(count):
    """The first of them. They lie below the ports that systems give to outgoing connections."""
    for first in range(20_000 + os.getpid() % 1000 * 10, 32_000, count):
        with ExitStack() as stack, suppress(OSError):
            for port in range(first, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first
    raise OSError(f"no {count} adjacent ports are free")


def wait_until(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds:g} s for {what}"
        time.sleep(0.02)


def freeze(process):
    """Stop the process with this id. Its threads run on until one of them has seen the signal."""

    def stopped():
        state = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0]
        return state == "T"

    os.kill(process, signal.SIGSTOP)
    wait_until(stopped, f"process {process} to stop")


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


class Node:
    """One run of scripts/local-kafka."""

    def __init__(self, arguments, log):
        self._log = log
        with log.open("w") as output:
            self._script = subprocess.Popen([LOCAL_KAFKA, *arguments], stdout=output, stderr=output)

    def started(self):
        exited = self._script.poll() is not None
        assert not exited, f"Apache Kafka did not start:\n{self._log.read_text()[-3000:]}"
        return "Kafka Server started" in self._log.read_text()

    def process(self):
        """The id of the broker itself, which is the script's child, while it runs."""
        named = re.search(r"local-kafka: node \d is process (\d+)", self._log.read_text())
        return int(named[1]) if named and self._script.poll() is None else None

    def signal(self, number):
        if process := self.process():
            os.kill(process, number)

    def stop(self):
        self._script.terminate()
        self._script.wait(PATIENCE)


class Broker(Cluster):
    """Apache Kafka, run by scripts/local-kafka with `arguments`. Its data outlives a `stop`."""

    def __init__(self, folder, arguments=()):
        port, controller_port = free_ports(2)
        self.address = f"127.0.0.1:{port}"
        self.data = folder / "data"
        self._commands = [
            [
                *("--port", str(port), "--controller-port", str(controller_port)),
                *("--data", self.data, "--set", "log.cleaner.backoff.ms=200", *arguments),
            ]
        ]
        self.start()

    def start(self):
        self._nodes = {
            number: Node(command, self.data.with_name(f"broker-{number}.log"))
            for number, command in enumerate(self._commands, 1)
        }
        try:
            for node in self._nodes.values():
                wait_until(node.started, "Apache Kafka to start", seconds=300)
        except BaseException:
            self.stop()
            raise
        self.admin = AdminClient(self.config())

    def stop(self):
        self.admin = None
        for node in self._nodes.values():
            node.stop()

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


class ThreeBrokers(Broker):
    """Nodes 1, 2 and 3, any one of which may be frozen while the others go on."""

    def __init__(self, folder):
        port = adjacent_free_ports(6)
        self.address = ",".join(f"127.0.0.1:{port + i}" for i in range(3))
        self.data = folder / "data"
        common = ["--nodes", "3", "--port", str(port), "--data", self.data]
        # Leaders move only when a test moves them, even on a busy machine.
        common += ["--set", "auto.leader.rebalance.enable=false"]
        common += ["--set", "broker.session.timeout.ms=6000"]
        self._commands = [[*common, "--only", str(number)] for number in (1, 2, 3)]
        self._frozen = set()
        self.start()

    def stop(self):
        # An orderly shutdown would wait for the quorum that it takes away.
        for node in self._nodes.values():
            node.signal(signal.SIGKILL)
        super().stop()

    def topic_on(self, *replicas, name=None, config=None):
        """A new topic with a partition for each list of nodes, of which the first leads it."""
        name = name or f"topic-{next(self._numbers)}"
        new = NewTopic(name, len(replicas), replica_assignment=list(replicas), config=config or {})
        self.admin.create_topics([new])[name].result()
        self._wait_for_leaders(name, len(replicas))
        return name

    def awake(self):
        """The same cluster through the nodes that are not frozen."""
        view = Cluster()
        addresses = enumerate(self.address.split(","), 1)
        view.address = ",".join(at for number, at in addresses if number not in self._frozen)
        return view

    def freeze(self, node):
        """Its sockets stay open, and nothing answers on them."""
        self._frozen.add(node)
        freeze(self._nodes[node].process())

    def thaw(self, node):
        self._nodes[node].signal(signal.SIGCONT)
        self._frozen.discard(node)

    def heal(self):
        for node in list(self._frozen):
            self.thaw(node)
        self._wait_for_all_to_say(lambda metadata: len(metadata.brokers) == 3, "three brokers")
        self.admin = AdminClient(self.config())

    def wait_for_partition(self, topic, partition, *, leader, in_sync=None):
        """`leader` is -1 for none."""

        def reached(metadata):
            found = metadata.topics[topic].partitions[partition]
            return found.leader == leader and in_sync in (None, set(found.isrs))

        self._wait_for_all_to_say(reached, f"node {leader} to lead {topic}/{partition}")

    def move_leader(self, topic, partition, to):
        replicas = [to, *(node for node in self._nodes if node != to)]
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            admin.alter_partition_reassignments({Partition(topic, partition): replicas})

            def elected():
                admin.elect_leaders(0, {topic: [partition]}, raise_errors=False)
                (found,) = admin.describe_topics([topic])
                leaders = {p["partition_index"]: p["leader_id"] for p in found["partitions"]}
                return leaders[partition] == to

            wait_until(elected, "an election")
        self.wait_for_partition(topic, partition, leader=to)

    def _wait_for_all_to_say(self, holds, what):
        def says(address):
            try:
                # A new client asks the address that it was given.
                asked = AdminClient({"bootstrap.servers": address, **QUIET})
                if holds(asked.list_topics(timeout=2)):
                    return True
            except KafkaException:
                pass
            time.sleep(0.2)
            return False

        wait_until(lambda: all(map(says, self.awake().address.split(","))), what)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"broker", "three_brokers"} & set(item.fixturenames):
            item.add_marker(pytest.mark.broker)
        if "cluster" in item.fixturenames or item.get_closest_marker("broker"):
            item.add_marker(pytest.mark.kafka)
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


@pytest.fixture(scope="module")
def running_three_brokers(tmp_path_factory):
    running = ThreeBrokers(tmp_path_factory.mktemp("three-brokers"))
    yield running
    running.stop()


@pytest.fixture
def three_brokers(running_three_brokers):
    """The tests of a module share one cluster, and each finds it whole."""
    running_three_brokers.heal()
    return running_three_brokers


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param
