"""The client interface on confluent-kafka, which wraps librdkafka."""

from __future__ import annotations

import gc
import logging
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import filterfalse, repeat
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from streamreg.kernels.text.byte_slices import ByteSlices, as_slices
from streamreg.sources.kafka.address import part_name, split_part
from streamreg.sources.kafka.clients.confluent_handles import (
    CONSUMER,
    DENIED,
    END,
    HARMLESS,
    LOST,
    Handles,
    assignment,
)
from streamreg.sources.kafka.clients.confluent_inspector import ConfluentInspector
from streamreg.sources.kafka.clients.protocol import (
    MAX_BATCH_RECORDS,
    MAX_SENT_BYTES,
    SCHEMA_HEADER,
    Client,
    Connection,
    Mark,
    Records,
    known_epoch,
    refusal,
    undelivered,
    unreadable,
)
from streamreg.table import Labels

log = logging.getLogger("streamreg")


def client(connection: Connection) -> Client:
    handles = Handles(connection)
    return Client(
        "confluent",
        partial(ConfluentInspector, handles),
        partial(_Reader, handles),
        partial(_Sender, handles),
    )


class _Reader:
    def __init__(self, handles: Handles) -> None:
        self._connection = handles.connection
        self._consumer = handles.open(
            Consumer,
            {
                # A whole fetch is decompressed at once, and may swell hundreds of times over.
                "fetch.max.bytes": 128 << 10,
                "fetch.wait.max.ms": 100,
                "socket.timeout.ms": handles.connection.transfer_timeout_ms,
                "check.crcs": True,
                "fetch.error.backoff.ms": 100,
                "queued.min.messages": 4 * MAX_BATCH_RECORDS,
                "queued.max.messages.kbytes": 16 << 10,
                # The default rests for a second whenever the queue is full.
                "fetch.queue.backoff.ms": 2,
            },
            CONSUMER,
        )
        self.lost: set[str] = set()
        self._reached: dict[str, int] = {}
        self._epochs: dict[str, int | None] = {}
        self._labels: tuple[str, ...] = ()
        self._topics: dict[str | None, int] = {}
        self._codes = np.zeros((0, 0), dtype=np.intp)  # by topic number and partition

    def add(self, marks: dict[str, Mark]) -> None:
        self._labels += tuple(marks)
        parts = [split_part(label) for label in self._labels]
        self._topics = {topic: i for i, topic in enumerate({topic for topic, _ in parts})}
        self._codes = np.zeros((len(self._topics), 1 + max(p for _, p in parts)), dtype=np.intp)
        for code, (topic, partition) in enumerate(parts):
            self._codes[self._topics[topic], partition] = code
        self._consumer.incremental_assign(assignment(marks))

    def epoch(self, part: str) -> int | None:
        return known_epoch(self._epochs.get(part))

    def fetch(self, timeout: float, extras: Collection[str]) -> Records | None:
        # `consume` waits for its whole count, so wait for one and take the rest as they are.
        first = self._consumer.consume(1, timeout)
        if not first:
            return None
        with _collector_paused():
            # No name may keep the messages alive until the collector is back.
            return self._columns(first + self._consumer.consume(MAX_BATCH_RECORDS - 1, 0), extras)

    def _columns(self, messages: list[Any], extras: Collection[str]) -> Records | None:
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
        codes = self._codes[topics, partitions]
        # Records come in runs of one partition, so there are few ends to look at.
        for last in [*np.flatnonzero(codes[1:] != codes[:-1]).tolist(), count - 1]:
            self._epochs[self._labels[codes[last]]] = messages[last].leader_epoch()
        lazy: dict[str, Iterator[Any]] = {
            "keys": map(Message.key, messages),
            "timestamps": map(itemgetter(1), map(Message.timestamp, messages)),
            "schema_ids": map(_schema_id_in, map(Message.headers, messages)),
        }
        values = as_slices(map(Message.value, messages))
        offsets = np.fromiter(map(Message.offset, messages), np.int64, count)
        asked = {
            name: np.fromiter(column, np.int64) if name == "timestamps" else as_slices(column)
            for name, column in lazy.items()
            if name in extras
        }
        return Records(values, Labels(codes, self._labels), offsets, asked)

    def _note(self, event: Any) -> None:
        error, part = event.error(), part_name(event.topic(), event.partition())
        if error.code() == END:
            self._reached[part] = event.offset()
        elif error.code() in LOST:
            self.lost.add(part)
        elif error.code() in HARMLESS:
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


def _schema_id_in(headers: Any) -> bytes | None:
    """A record's `SCHEMA_HEADER`, given its list of names and values, or None."""
    return dict(headers).get(SCHEMA_HEADER) if headers else None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The client makes an object for each record. They form no cycles and go with their batch,
    but thousands at a time would set off full garbage collections."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class _Sender:
    bookkeeping_bytes = 500

    def __init__(self, handles: Handles, topic: str, batch_bytes: int) -> None:
        self._topic = topic
        failures: deque[KafkaError] = deque(maxlen=1)
        self._failures = failures
        self._producer = handles.open(
            Producer,
            {
                "linger.ms": 1,
                # It is Java's and kafka-python's, so a key goes to the same place.
                "partitioner": "murmur2_random",
                "message.max.bytes": MAX_SENT_BYTES,
                "socket.timeout.ms": handles.connection.transfer_timeout_ms,
            },
            {
                "batch.size": batch_bytes,
                "enable.idempotence": True,
                "message.timeout.ms": 0,
                "queue.buffering.max.messages": 0,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: failures.append(error),
            },
        )
        handles.connect(self._producer, topic)

    def send(self, values: ByteSlices, keys: ByteSlices) -> None:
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
