"""The client interface on kafka-python."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from kafka import errors
from kafka.structs import TopicPartition

from streamreg.kernels.kafka.reading import Found
from streamreg.kernels.kafka.writing import partitions_of
from streamreg.kernels.text.byte_slices import ByteSlices
from streamreg.sources.kafka.address import part_name, split_part
from streamreg.sources.kafka.clients.kafka_python_config import (
    Options,
    client_options,
    explained,
    reaching,
)
from streamreg.sources.kafka.clients.kafka_python_fixes import (
    add_to_open_batch,
    check_hooks,
    close_at_once,
    epoch_of,
    open_consumer,
    open_producer,
    poll_into,
    seek,
)
from streamreg.sources.kafka.clients.kafka_python_inspector import KafkaPythonInspector
from streamreg.sources.kafka.clients.protocol import (
    MAX_SENT_BYTES,
    SCHEMA_HEADER,
    Client,
    Connection,
    Mark,
    Records,
    patiently,
    refusal,
    undelivered,
    unreadable,
)
from streamreg.table import Labels


def client(connection: Connection) -> Client:
    check_hooks()
    options = client_options(connection)
    return Client(
        "kafka-python",
        partial(KafkaPythonInspector, connection, options),
        partial(_Reader, connection, options),
        partial(_Sender, connection, options),
    )


def _partition(part: str) -> TopicPartition:
    return TopicPartition(*split_part(part))


class _Reader:
    def __init__(self, connection: Connection, options: Options) -> None:
        self._connection = connection
        with explained(connection):
            self._consumer = open_consumer(
                **reaching(connection, options),
                # This client keeps records compressed until they are polled.
                fetch_max_bytes=4 << 20,
                # A fetch for idle partitions holds up the next one for busy ones by this long.
                fetch_max_wait_ms=20,
                # `poll` sleeps this long if an answer lands just as it looks for work.
                retry_backoff_ms=10,
            )
        self.lost: set[str] = set()
        self._labels: tuple[str, ...] = ()
        self._codes: dict[TopicPartition, int] = {}
        self._found = Found(SCHEMA_HEADER.encode())
        poll_into(self._consumer, self._found, self._codes)

    def add(self, marks: dict[str, Mark]) -> None:
        self._labels += tuple(marks)
        self._codes |= {_partition(label): code for code, label in enumerate(self._labels)}
        self._consumer.assign(list(self._codes))
        for part, mark in marks.items():
            seek(self._consumer, _partition(part), mark)

    def epoch(self, part: str) -> int | None:
        return epoch_of(self._consumer, _partition(part))

    def fetch(self, timeout: float, extras: Collection[str]) -> Records | None:
        found = self._found
        with self._noting_losses():
            self._consumer.poll(timeout * 1000)
        try:
            return self._columns(extras) if found.count else None
        finally:
            found.clear()

    def _columns(self, extras: Collection[str]) -> Records:
        found = self._found
        lazy: dict[str, Callable[[], Any]] = {
            "keys": partial(found.slices, "keys"),
            "timestamps": partial(found.numbers, "timestamps"),
            "schema_ids": partial(found.slices, "headers"),
        }
        parts = Labels(found.numbers("parts"), self._labels)
        asked = {name: lazy[name]() for name in extras}
        return Records(found.slices("values"), parts, found.numbers("offsets"), asked)

    def pause(self, parts: Collection[str], paused: bool) -> None:
        act = self._consumer.pause if paused else self._consumer.resume
        act(*(_partition(part) for part in parts if part not in self.lost))

    def reached(self, parts: Collection[str]) -> dict[str, int]:
        with self._noting_losses():
            found = {part: self._consumer.position(_partition(part), 0) for part in parts}
            return {part: offset for part, offset in found.items() if offset is not None}
        return {}

    @contextmanager
    def _noting_losses(self) -> Iterator[None]:
        try:
            yield
        except errors.LogTruncationError as error:
            self._lose(error.divergent_offsets)
        except errors.OffsetOutOfRangeError as error:
            self._lose(error.args[0])
        except errors.AuthorizationError as error:
            raise refusal(self._connection, error) from None
        except Exception as error:  # Each codec's library raises errors of its own.
            raise unreadable(self._connection.properties.redact(repr(error))) from None

    def _lose(self, partitions: Collection[TopicPartition]) -> None:
        self.lost.update(part_name(*partition) for partition in partitions)
        self._consumer.pause(*partitions)

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=0)


class _Sender:
    bookkeeping_bytes = 16

    def __init__(
        self, connection: Connection, options: Options, topic: str, batch_bytes: int
    ) -> None:
        self._topic, self._batch_bytes = topic, batch_bytes
        self._sent: deque[Any] = deque()
        with explained(connection):
            self._producer = open_producer(
                **reaching(connection, options),
                enable_idempotence=True,
                delivery_timeout_ms=2**31 - 1,
                max_block_ms=connection.timeout * 1000,
                max_request_size=MAX_SENT_BYTES,
                request_timeout_ms=connection.transfer_timeout_ms,
                batch_size=batch_bytes,
                linger_ms=1,
                metrics_enabled=False,
            )

        def find_topic() -> None:
            with explained(connection):
                self._producer.partitions_for(topic)

        try:
            patiently(connection, find_topic)
        except BaseException:
            self.close()
            raise

    def send(self, values: ByteSlices, keys: ByteSlices) -> None:
        self.drain(0)
        try:
            chosen = partitions_of(keys, len(self._producer.partitions_for(self._topic)))
            order = np.argsort(chosen, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(chosen[order])) + 1):
                if len(rows):
                    self._send_to(int(chosen[rows[0]]), values[rows], keys[rows])
        except errors.KafkaError as error:
            raise undelivered(self._topic, error) from None

    def _send_to(self, partition: int, values: ByteSlices, keys: ByteSlices) -> None:
        """A record opens a batch, which those after it fill, and its future stands for them all."""
        producer, topic, now = self._producer, self._topic, time.time_ns() // 1_000_000
        if partition < 0:
            self._sent.extend(producer.send(topic, value) for value in values)
            return
        done, target = 0, TopicPartition(topic, partition)
        while done < len(values):
            self._sent.append(producer.send(topic, values[done], keys[done], None, partition, now))
            done += 1
            if done < len(values):
                rest = keys[done:], values[done:]
                done += add_to_open_batch(producer, target, *rest, now, self._batch_bytes)

    def drain(self, timeout: float) -> bool:
        if timeout:
            with suppress(errors.KafkaTimeoutError):
                self._producer.flush(timeout)
        while self._sent and self._sent[0].is_done:
            if self._sent[0].failed():
                raise undelivered(self._topic, self._sent[0].exception)
            self._sent.popleft()
        return not self._sent

    def close(self) -> None:
        close_at_once(self._producer)
