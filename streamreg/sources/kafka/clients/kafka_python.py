"""The client interface on kafka-python."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import KafkaProducer, errors
from kafka.structs import TopicPartition

from streamreg.sources.kafka.address import part_name, split_part
from streamreg.sources.kafka.clients.kafka_python_config import (
    Options,
    client_options,
    explained,
    reaching,
)
from streamreg.sources.kafka.clients.kafka_python_fixes import (
    Network,
    check_hooks,
    close_at_once,
    epoch_of,
    open_consumer,
    seek,
)
from streamreg.sources.kafka.clients.kafka_python_inspector import KafkaPythonInspector
from streamreg.sources.kafka.clients.protocol import (
    MAX_BATCH_RECORDS,
    MAX_SENT_BYTES,
    Client,
    Connection,
    Mark,
    Records,
    collector_paused,
    patiently,
    refusal,
    schema_id_in,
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
                max_poll_records=MAX_BATCH_RECORDS,
                # `poll` sleeps this long if an answer lands just as it looks for work.
                retry_backoff_ms=10,
            )
        self.lost: set[str] = set()
        self._codes: dict[TopicPartition, int] = {}
        self._labels: tuple[str, ...] = ()

    def add(self, marks: dict[str, Mark]) -> None:
        self._labels += tuple(marks)
        self._codes = {_partition(label): code for code, label in enumerate(self._labels)}
        self._consumer.assign(list(self._codes))
        for part, mark in marks.items():
            seek(self._consumer, _partition(part), mark)

    def epoch(self, part: str) -> int | None:
        return epoch_of(self._consumer, _partition(part))

    def fetch(self, timeout: float, extras: Collection[str]) -> Records | None:
        with self._noting_losses(), collector_paused():
            return self._columns(self._consumer.poll(timeout * 1000), extras)
        return None

    def _columns(self, runs: dict[Any, list[Any]], extras: Collection[str]) -> Records | None:
        if not runs:
            return None
        records = list(chain.from_iterable(runs.values()))
        codes = np.repeat([self._codes[at] for at in runs], [len(run) for run in runs.values()])
        lazy = {
            "keys": map(attrgetter("key"), records),
            "timestamps": map(attrgetter("timestamp"), records),
            "schema_ids": map(schema_id_in, map(attrgetter("headers"), records)),
        }
        values = list(map(attrgetter("value"), records))
        offsets = np.fromiter(map(attrgetter("offset"), records), np.int64, len(records))
        asked = {name: list(lazy[name]) for name in extras}
        return Records(values, Labels(codes, self._labels), offsets, asked)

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
    def __init__(
        self, connection: Connection, options: Options, topic: str, batch_bytes: int
    ) -> None:
        self._topic = topic
        self._sent: deque[Any] = deque()
        with explained(connection):
            self._producer = KafkaProducer(
                kafka_client=Network,
                **reaching(connection, options),
                enable_idempotence=True,
                delivery_timeout_ms=2**31 - 1,
                max_block_ms=connection.timeout * 1000,
                max_request_size=MAX_SENT_BYTES,
                request_timeout_ms=connection.transfer_timeout_ms,
                batch_size=min(batch_bytes, 256 << 10),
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

    def send(self, values: Sequence[bytes], keys: Sequence[bytes | None]) -> None:
        self.drain(0)
        try:
            self._sent.extend(map(self._producer.send, repeat(self._topic), values, keys))
        except errors.KafkaError as error:
            raise undelivered(self._topic, error) from None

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
