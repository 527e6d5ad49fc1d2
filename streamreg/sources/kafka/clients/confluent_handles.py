"""Turns a `Connection` into librdkafka clients, and their errors into ours."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.kafka.address import split_part
from streamreg.sources.kafka.clients.protocol import (
    Connection,
    Mark,
    Unavailable,
    log_unused,
    patiently,
    refusal,
)

# librdkafka's own codes are all looked up here, so that a missing one fails the import.
END = KafkaError._PARTITION_EOF
DENIED = {KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED}
LOST = {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION}
# After any other error, such as a batch that does not decompress, librdkafka may skip records.
HARMLESS = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._TRANSPORT,
}
_ALL_DOWN = KafkaError._ALL_BROKERS_DOWN

CONSUMER: dict[str, object] = {
    # librdkafka demands a group. This one is neither joined nor committed to.
    "group.id": "streamreg",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "allow.auto.create.topics": False,
    # Of no use to a consumer, but fetch.max.bytes may not be below it.
    "message.max.bytes": 1 << 16,
}
# The last two are a broker's refusal of a token (RFC 7628), and a token server's (RFC 6749).
_REFUSED = re.compile(
    "Authentication failed|certificate verify failed|Unsupported SASL"
    '|authentication error: {"status"|"(invalid|unauthorized)_(client|scope|grant)"'
)
_UNKNOWN_SETTING = re.compile(r'No such configuration property: "(.*?)"')


class Handles:
    """Settings that librdkafka does not know, such as Java's, are left out and logged."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._unused: list[str] = []
        # A timeout says nothing of its cause, which librdkafka reports apart.
        self._causes: deque[KafkaError] = deque(maxlen=1)

    def open(self, kind: Any, defaults: dict[str, object], fixed: dict[str, object]) -> Any:
        properties = self.connection.properties
        known_unused = len(self._unused)
        while True:
            config = {
                "client.id": "streamreg",
                "log_level": 7 if "debug" in properties else 0,
                "reconnect.backoff.max.ms": 1000,
                # A frozen broker never says that it has stopped leading.
                "topic.metadata.refresh.interval.ms": 2000,
                # Its default, which would otherwise shrink with the interval above.
                "metadata.max.age.ms": 900_000,
                "socket.keepalive.enable": True,
                "socket.connection.setup.timeout.ms": max(1000, int(self.connection.timeout * 1e3)),
                **defaults,
                **{name: value for name, value in properties.items() if name not in self._unused},
                "bootstrap.servers": self.connection.servers,
                "error_cb": partial(_note_cause, self._causes),
                **fixed,
            }
            try:
                handle = kind(config)
            except (KafkaException, TypeError, ValueError) as error:
                text = error.args[0].str() if isinstance(error, KafkaException) else str(error)
                name = _UNKNOWN_SETTING.search(text)
                if name is None or name[1] not in properties or name[1] in self._unused:
                    raise UsageError(f"--kafka-config: {properties.redact(text)}") from None
                self._unused.append(name[1])
            else:
                log_unused(self._unused[known_unused:], "confluent-kafka")
                return handle

    @contextmanager
    def explained(self, handle: Any) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            handle.poll(0)
            raise self._explain(error.args[0]) from None
        handle.poll(0)
        self._causes.clear()

    def _explain(self, error: KafkaError) -> StreamregError:
        if error.code() in DENIED:
            return refusal(self.connection, error.str())
        cause = next(iter(self._causes), error).str()
        if _REFUSED.search(cause):
            return refusal(self.connection, cause)
        if "KIP-78" in cause:
            # What librdkafka says whenever it has no cluster id, for whatever reason.
            cause = "no answer"
        return Unavailable(self.connection.properties.redact(cause))

    def connect(self, handle: Any, topic: str | None) -> None:
        """Wait for the first answer, in short turns so that a refusal is seen at once."""

        turn = 0.1

        def ask() -> None:
            nonlocal turn
            turn = min(turn * 1.5, self.connection.timeout / 4)
            with self.explained(handle):
                if topic is None:
                    handle.cluster_id(turn)
                elif error := handle.list_topics(topic, turn).topics[topic].error:
                    raise KafkaException(error)

        patiently(self.connection, ask)


def assignment(marks: dict[str, Mark]) -> list[TopicPartition]:
    """Given an epoch, librdkafka checks the offset with each new leader before it reads on."""
    return [
        TopicPartition(*split_part(part), offset, leader_epoch=-1 if epoch is None else epoch)
        for part, (offset, epoch) in marks.items()
    ]


def _note_cause(causes: deque[KafkaError], error: KafkaError) -> None:
    if error.code() != _ALL_DOWN:
        causes.append(error)
