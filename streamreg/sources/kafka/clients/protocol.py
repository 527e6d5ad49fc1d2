"""The small interface behind which both Kafka clients sit. A part is `topic/partition`."""

from __future__ import annotations

import base64
import logging
import os
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamreg.errors import StreamregError, UsageError
from streamreg.kernels.text.byte_slices import ByteSlices
from streamreg.sources.kafka.address import Address
from streamreg.sources.kafka.properties import Properties, read_properties
from streamreg.table import Labels

log = logging.getLogger("streamreg")
T = TypeVar("T")

MAX_BATCH_RECORDS = 8192
# Above any usual topic's limit, so that the broker decides what is too large.
MAX_SENT_BYTES = 16 << 20
EARLIEST, LATEST = -2, -1
"""The protocol's own stand-ins for a time."""

SCHEMA_HEADER = "__value_schema_id"
"""Where Confluent's serializers can name a record's schema, in place of a prefix to its value."""

_TIMEOUT_SETTING = "socket.connection.setup.timeout.ms"
_DEFAULT_TIMEOUT_MS = "4000"


class Unavailable(StreamregError):
    """The cluster gave no answer. It may give one later."""


class KafkaFailure(StreamregError):
    """The cluster gave an answer that waiting will not change."""


@dataclass(frozen=True)
class Connection:
    servers: str
    properties: Properties
    timeout: float
    """Seconds to wait for a connection or an answer."""

    @property
    def transfer_timeout_ms(self) -> int:
        """The same for a request that carries records. Past it, the broker counts as frozen."""
        return min(300_000, max(5000, int(self.timeout * 2000)))


class Mark(NamedTuple):
    """An offset in the log as the leader of one epoch had it. Each election starts an epoch."""

    offset: int
    epoch: int | None
    """None if the broker does not tell, as before Kafka 2.1."""


@dataclass(frozen=True)
class Topic:
    id: str | None
    """None before Kafka 2.8."""
    partitions: int


@dataclass(frozen=True, slots=True)
class Records:
    """Records by column."""

    values: ByteSlices
    parts: Labels
    offsets: NDArray[np.int64]
    extras: dict[str, Any]
    """Those of `keys`, `timestamps` and `schema_ids` that were asked for. The timestamps are an
    array of milliseconds, and the others are `ByteSlices`."""

    def where(self, keep: NDArray[np.bool_]) -> Records:
        extras = {name: column[keep] for name, column in self.extras.items()}
        return Records(self.values[keep], self.parts.take(keep), self.offsets[keep], extras)

    def followed_by(self, later: Records) -> Records:
        """Both must come from one reader, whose labels only ever grow."""
        return Records(
            self.values + later.values,
            Labels(np.concatenate([self.parts.codes, later.parts.codes]), later.parts.labels),
            np.concatenate([self.offsets, later.offsets]),
            {name: _joined(column, later.extras[name]) for name, column in self.extras.items()},
        )


def _joined(column: Any, later: Any) -> Any:
    return column + later if isinstance(column, ByteSlices) else np.concatenate([column, later])


class Inspector(Protocol):
    """Questions to a cluster, which raise `Unavailable` or `KafkaFailure` within the timeout.

    Several threads may ask at once. A part whose leader is silent or missing is left out of an
    answer, so that it holds up no other.
    """

    def cluster_id(self) -> str | None: ...

    def topic_names(self) -> list[str]: ...

    def topics(self, names: Sequence[str]) -> dict[str, Topic]:
        """Those of `names` that exist. None is created."""

    def offsets(self, parts: Collection[str], milliseconds: int) -> dict[str, Mark]:
        """The first committed offset at or after a time, which is negative if there is none."""

    def surviving(self, marks: dict[str, Mark]) -> dict[str, int | None]:
        """Up to which offset the log is still as it was at each mark, or None if it cannot say."""

    def size_limit(self, topic: str) -> int | None:
        """The topic's `max.message.bytes`, if the cluster tells it."""

    def commit(self, offsets: dict[str, int]) -> None: ...

    def has_commits(self, parts: Collection[str]) -> bool:
        """Whether the group has an offset for any of these."""

    def close(self) -> None: ...


class Reader(Protocol):
    """Reads committed records from the offsets that it is given, and never moves by itself."""

    lost: set[str]
    """The parts whose next offset is no longer in the log."""

    def add(self, marks: dict[str, Mark]) -> None: ...

    def epoch(self, part: str) -> int | None:
        """The leader epoch of the last record that was fetched from `part`."""

    def fetch(self, timeout: float, extras: Collection[str]) -> Records | None:
        """What has arrived, as soon as anything has."""

    def pause(self, parts: Collection[str], paused: bool) -> None:
        """Stop fetching these parts, or go on with them from their next record."""

    def reached(self, parts: Collection[str]) -> dict[str, int]:
        """Offsets before which all is fetched: past markers, aborted and compacted records."""

    def close(self) -> None: ...


class Sender(Protocol):
    """An idempotent producer for one topic. It retries for as long as a failure may pass."""

    bookkeeping_bytes: int
    """What it keeps for each record until that is acknowledged, besides its key and value."""

    def send(self, values: ByteSlices, keys: ByteSlices) -> None: ...

    def drain(self, timeout: float) -> bool:
        """Whether every record is acknowledged. Raises `KafkaFailure` if one never will be."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Client:
    name: str
    inspector: Callable[[str | None], Inspector]
    """Takes the group to commit to."""
    reader: Callable[[], Reader]
    sender: Callable[[str, int], Sender]
    """Takes the topic, and the most bytes to put in a batch."""


def incompatible(library: str, cause: object) -> StreamregError:
    return StreamregError(
        f"the installed {library} lacks a part that streamreg relies on ({cause}). "
        "Install the version that is named in streamreg's requirements.lock, "
        "or use the other --client"
    )


def connection_to(address: Address, config_file: str | os.PathLike[str] | None) -> Connection:
    properties = read_properties(config_file)
    timeout = properties.pop(_TIMEOUT_SETTING, _DEFAULT_TIMEOUT_MS)
    if not timeout.isdecimal() or not 100 <= float(timeout) <= 300_000:
        raise UsageError(f"{config_file}: {_TIMEOUT_SETTING} must be from 100 to 300000")
    return Connection(address.servers, properties, int(timeout) / 1000)


def patiently(connection: Connection, ask: Callable[[], T]) -> T:
    """`ask()`, repeated while the cluster is unavailable, until the timeout has passed."""
    deadline = time.monotonic() + connection.timeout
    while True:
        try:
            return ask()
        except Unavailable as error:
            if time.monotonic() >= deadline:
                raise Unavailable(
                    f"cannot reach Kafka at {connection.servers}: {error}. Check the address, the "
                    "broker's advertised.listeners and, for TLS or SASL, --kafka-config"
                ) from None
            time.sleep(0.05)


def refusal(connection: Connection, cause: object) -> KafkaFailure:
    return KafkaFailure(
        f"Kafka at {connection.servers} refused the client: {connection.properties.redact(cause)}. "
        "Check the login and certificates in --kafka-config, and the user's permissions"
    )


def unreadable(cause: object) -> KafkaFailure:
    return KafkaFailure(
        f"the Kafka client could not read the next records: {cause}. None has been skipped; "
        "check the broker's log, or try the other --client"
    )


def undelivered(topic: str, cause: object) -> KafkaFailure:
    return KafkaFailure(
        f"a record was not delivered to {topic}: {cause}. "
        "Check the topic's max.message.bytes, and that the user has Write and DescribeConfigs on it"
    )


def log_unused(names: Collection[str], client: str) -> None:
    if names:
        log.info("%s has no use for these in --kafka-config: %s", client, ", ".join(names))


def by_leader(parts: Iterable[str], leaders: dict[str, int]) -> dict[int, list[str]]:
    """The parts that each broker leads."""
    led: dict[int, list[str]] = {}
    for part in parts:
        if leaders.get(part, -1) >= 0:
            led.setdefault(leaders[part], []).append(part)
    return led


def known_epoch(epoch: int | None) -> int | None:
    return None if epoch is None or epoch < 0 else epoch


def topic_id(uuid: bytes) -> str | None:
    """As Kafka's own tools print it."""
    return base64.urlsafe_b64encode(uuid).rstrip(b"=").decode() if any(uuid) else None
