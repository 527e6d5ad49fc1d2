"""The client interface on confluent-kafka, which wraps librdkafka."""

from __future__ import annotations

import logging
import struct
from collections import deque
from collections.abc import Collection, Sequence
from functools import partial
from itertools import filterfalse, repeat
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from streamreg.sources.kafka.address import part_name, split_part
from streamreg.sources.kafka.client import (
    MAX_BATCH_RECORDS,
    MAX_SENT_BYTES,
    Client,
    Connection,
    Records,
    Topic,
    collector_paused,
    refusal,
    schema_ids_in,
    topic_id,
    undelivered,
    unreadable,
)
from streamreg.sources.kafka.confluent_handles import DENIED, Handles
from streamreg.table import Labels

log = logging.getLogger("streamreg")

_LOST = {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION}
# After any other error, such as a batch that does not decompress, librdkafka may skip records.
_HARMLESS = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._TRANSPORT,
}
# librdkafka demands a group. This one is neither joined nor committed to.
_UNUSED_GROUP = "streamreg"
_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "allow.auto.create.topics": False,
    # Of no use to a consumer, but fetch.max.bytes may not be below it.
    "message.max.bytes": 1 << 16,
}


def client(connection: Connection) -> Client:
    handles = Handles(connection)
    return Client(
        "confluent",
        partial(_Inspector, handles),
        partial(_Reader, handles),
        partial(_Sender, handles),
    )


def _partitions(offsets: dict[str, int]) -> list[TopicPartition]:
    return [TopicPartition(*split_part(part), offset) for part, offset in offsets.items()]


def _checked(partitions: list[TopicPartition]) -> list[TopicPartition]:
    for partition in partitions:
        if partition.error:
            raise KafkaException(partition.error)
    return partitions


class _Inspector:
    def __init__(self, handles: Handles, group: str | None) -> None:
        self._handles = handles
        self._timeout = handles.connection.timeout
        self._admin = handles.open(AdminClient, {}, {"allow.auto.create.topics": False})
        self._has_controller = False
        self._answered: set[str] = set()
        handles.connect(self._admin, None)
        # Not the admin client: in librdkafka 2.16, a commit of its that timed out aborts the
        # process when the broker returns.
        milliseconds = max(2000, int(self._timeout * 1000))
        patience = dict.fromkeys(["session.timeout.ms", "socket.timeout.ms"], milliseconds)
        fixed = {**_CONSUMER, **patience, "group.id": group or _UNUSED_GROUP}
        self._consumer = handles.open(Consumer, {}, fixed)

    def cluster_id(self) -> str | None:
        with self._handles.explained(self._admin):
            found: str | None = self._admin.cluster_id(self._timeout)
            return found

    def topic_names(self) -> list[str]:
        with self._handles.explained(self._admin):
            return list(self._admin.list_topics(timeout=self._timeout).topics)

    def topics(self, names: Sequence[str]) -> dict[str, Topic]:
        with self._handles.explained(self._admin):
            # Only a controller tells topic ids, and librdkafka's mock cluster has none.
            listed = {} if self._has_controller else self._list(names)
            return self._describe(names) if self._has_controller else listed

    def _list(self, names: Sequence[str]) -> dict[str, Topic]:
        found = {}
        for name in names:
            metadata = self._admin.list_topics(name, self._timeout)
            self._has_controller = metadata.controller_id in metadata.brokers
            topic = metadata.topics[name]
            if topic.error is None:
                found[name] = Topic(None, len(topic.partitions))
            elif topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(topic.error)
        return found

    def _describe(self, names: Sequence[str]) -> dict[str, Topic]:
        found = {}
        asked = TopicCollection(list(names))
        for name, answer in self._admin.describe_topics(
            asked, request_timeout=self._timeout
        ).items():
            try:
                topic = answer.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
            else:
                uuid = topic.topic_id
                halves = uuid.get_most_significant_bits(), uuid.get_least_significant_bits()
                found[name] = Topic(topic_id(struct.pack(">qq", *halves)), len(topic.partitions))
        return found

    def offsets(self, parts: Collection[str], milliseconds: int) -> dict[str, int]:
        asked = _partitions(dict.fromkeys(parts, milliseconds))
        with self._handles.explained(self._consumer):
            # librdkafka would go by a cached list of partitions for minutes.
            for topic in {split_part(part)[0] for part in set(parts) - self._answered}:
                self._consumer.list_topics(topic, self._timeout)
            self._answered.clear()
            found = _checked(self._consumer.offsets_for_times(asked, self._timeout))
            self._answered.update(parts)
        return {part_name(at.topic, at.partition): at.offset for at in found if at.offset >= 0}

    def commit(self, offsets: dict[str, int]) -> None:
        with self._handles.explained(self._consumer):
            _checked(self._consumer.commit(offsets=_partitions(offsets), asynchronous=False))

    def close(self) -> None:
        # librdkafka closes with the last reference, so never under a call on another thread.
        self._admin = self._consumer = None


class _Reader:
    def __init__(self, handles: Handles) -> None:
        self._connection = handles.connection
        self._consumer = handles.open(
            Consumer,
            {
                # A whole fetch is decompressed at once, and may swell hundreds of times over.
                "fetch.max.bytes": 128 << 10,
                "fetch.wait.max.ms": 100,
                "check.crcs": True,
                "fetch.error.backoff.ms": 100,
                "queued.min.messages": 4 * MAX_BATCH_RECORDS,
                "queued.max.messages.kbytes": 16 << 10,
                # The default rests for a second whenever the queue is full.
                "fetch.queue.backoff.ms": 2,
            },
            {**_CONSUMER, "group.id": _UNUSED_GROUP, "enable.partition.eof": True},
        )
        self.lost: set[str] = set()
        self._reached: dict[str, int] = {}
        self._labels: tuple[str, ...] = ()
        self._topics: dict[str | None, int] = {}
        self._codes = np.zeros((0, 0), dtype=np.intp)  # by topic number and partition

    def add(self, offsets: dict[str, int]) -> None:
        self._labels += tuple(offsets)
        parts = [split_part(label) for label in self._labels]
        self._topics = {topic: i for i, topic in enumerate({topic for topic, _ in parts})}
        self._codes = np.zeros((len(self._topics), 1 + max(p for _, p in parts)), dtype=np.intp)
        for code, (topic, partition) in enumerate(parts):
            self._codes[self._topics[topic], partition] = code
        self._consumer.incremental_assign(_partitions(offsets))

    def fetch(
        self, timeout: float, keys: bool, timestamps: bool, schema_ids: bool = False
    ) -> Records | None:
        # `consume` waits for its whole count, so wait for one and take the rest as they are.
        first = self._consumer.consume(1, timeout)
        if not first:
            return None
        with collector_paused():
            rest = self._consumer.consume(MAX_BATCH_RECORDS - 1, 0)
            return self._columns(first + rest, keys, timestamps, schema_ids)

    def _columns(
        self, messages: list[Any], keys: bool, timestamps: bool, schema_ids: bool
    ) -> Records | None:
        if events := list(filter(Message.error, messages)):
            for event in events:
                self._note(event)
            messages = list(filterfalse(Message.error, messages))
        count = len(messages)
        if not count:
            return None
        topics: Any = 0
        if len(self._topics) > 1:
            numbers = map(self._topics.__getitem__, map(Message.topic, messages))
            topics = np.fromiter(numbers, np.intp, count)
        partitions = np.fromiter(map(Message.partition, messages), np.intp, count)
        return Records(
            list(map(Message.value, messages)),
            Labels(self._codes[topics, partitions], self._labels),
            np.fromiter(map(Message.offset, messages), np.int64, count),
            list(map(Message.key, messages)) if keys else [],
            list(map(itemgetter(1), map(Message.timestamp, messages))) if timestamps else [],
            schema_ids_in(map(Message.headers, messages)) if schema_ids else [],
        )

    def _note(self, event: Any) -> None:
        error, part = event.error(), part_name(event.topic(), event.partition())
        if error.code() == KafkaError._PARTITION_EOF:
            self._reached[part] = event.offset()
        elif error.code() in _LOST:
            self.lost.add(part)
        elif error.code() in _HARMLESS:
            log.debug("%s: %s", part, error.str())
        elif error.code() in DENIED:
            raise refusal(self._connection, error.str())
        else:
            raise unreadable(f"{part}: {error.str()}")

    def pause(self, parts: Collection[str], paused: bool) -> None:
        act = self._consumer.pause if paused else self._consumer.resume
        act([TopicPartition(*split_part(part)) for part in parts])

    def reached(self, parts: Collection[str]) -> dict[str, int]:
        return {part: self._reached[part] for part in parts if part in self._reached}

    def close(self) -> None:
        self._consumer.close()


class _Sender:
    def __init__(self, handles: Handles, topic: str) -> None:
        self._topic = topic
        failures: deque[KafkaError] = deque(maxlen=1)
        self._failures = failures
        self._producer = handles.open(
            Producer,
            # The partitioner is Java's and kafka-python's, so a key goes to the same place.
            {"linger.ms": 1, "partitioner": "murmur2_random", "message.max.bytes": MAX_SENT_BYTES},
            {
                "enable.idempotence": True,
                "message.timeout.ms": 0,
                "queue.buffering.max.messages": 0,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: failures.append(error),
            },
        )
        handles.connect(self._producer, topic)

    def send(self, values: Sequence[bytes], keys: Sequence[bytes | None]) -> None:
        try:
            deque(map(self._producer.produce, repeat(self._topic), values, keys), maxlen=0)
            self._producer.poll(0)
        except (KafkaException, BufferError) as error:
            raise undelivered(self._topic, error) from None

    def drain(self, timeout: float) -> bool:
        try:
            waiting = self._producer.flush(timeout)
        except KafkaException as error:
            self._failures.append(error.args[0])
        if self._failures:
            raise undelivered(self._topic, self._failures[0].str())
        return not waiting

    def close(self) -> None:
        self._producer.purge(blocking=False)
        self._producer.poll(0)
        self._producer = None
