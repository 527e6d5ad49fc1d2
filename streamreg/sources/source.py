"""What every source is: a next batch and a position to resume from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from streamreg.table import Floats, Labels, Table

# The names by which a Kafka record's own key and time can be used as columns.
KEY = "kafka.key"
TIMESTAMP = "kafka.timestamp"
METADATA = (KEY, TIMESTAMP)


@dataclass(frozen=True)
class Fields:
    """The columns to read from each record, by role."""

    targets: tuple[str, ...]
    features: tuple[str, ...] | None = None
    """None leaves the choice to a file source: the numeric columns that have no other role."""
    categorical: tuple[str, ...] = ()
    """The features that are read as text."""
    weight: str | None = None
    time: str | None = None
    tags: tuple[str, ...] = ()
    """Text that travels with a row and is not learned, such as a key or an id."""
    renamed: dict[str, str] = field(default_factory=dict)
    """Old name to new name. A record may use either; batches use the old one."""
    settled: bool = False
    """Whether `features` and `categorical` are final. The first records settle them."""

    def old_name(self, name: str | None) -> str | None:
        """What batches call a field."""
        return next((old for old, new in self.renamed.items() if new == name), name)


# Not frozen, which would triple the cost of making one.
@dataclass(slots=True)
class Reject:
    """A record that gave no row."""

    reason: str
    """One of a small set, fit for a counter's label: `missing temp`, `undecodable`."""
    detail: str
    part: str
    offset: int
    raw: bytes
    rows_before: int
    """How many of its batch's rows came before it."""
    structural: bool = False
    """It could not be decoded or lacks a field altogether, as after a change of format."""

    def after(self, rows: int) -> Reject:
        """The same in a batch where `rows` rows come before it."""
        where = self.part, self.offset, self.raw, rows
        return Reject(self.reason, self.detail, *where, self.structural)


@dataclass(frozen=True, slots=True)
class Batch:
    """The rows of some consecutive records, all of which a model will accept."""

    x: Table
    y: Floats
    """One column for each target. NaN marks an unlabelled row."""
    parts: Labels
    """Each row's file, or its `topic/partition`."""
    offsets: NDArray[np.int64]
    """Each row's line number in its file, or its offset in its partition."""
    raw: Callable[[int], bytes]
    """The original bytes of a row's record."""
    w: Floats | None = None
    t: Floats | None = None
    """Epoch seconds."""
    tags: dict[str, Labels] = field(default_factory=dict)
    rejects: Sequence[Reject] = ()
    ignored: dict[str, int] = field(default_factory=dict)
    """Counts, by reason, of sound records that are not rows, such as Debezium's deletes."""
    arrived: Floats | None = None
    """When each row's record was sent, in epoch seconds, if the source was asked for that."""
    open_ended: bool = False
    """Whether the last row ends a CSV file with no line end, so that it may be unfinished."""


@dataclass(frozen=True)
class Position:
    """Where to resume. It holds JSON values only."""

    offsets: dict[str, int]
    """For each part, the line number or offset to read next."""
    identity: dict[str, Any] = field(default_factory=dict)
    """What the source needs to tell that it still reads the same data."""


class Source(Protocol):
    """A stream of batches. Opened at a `Position`, it yields exactly the records after it."""

    @property
    def fields(self) -> Fields:
        """Settled by the time that a batch has a row."""

    @property
    def healthy(self) -> bool:
        """False while the source is lost and `read` is waiting for it to come back."""

    def read(self, timeout: float) -> Batch | None:
        """Whatever has arrived, without waiting to fill a batch.

        Returns None if nothing came within `timeout` seconds, and raises `EOFError` at the end.
        """

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        """The position after the last batch, or at `offsets`, which lie within that batch."""

    def lag(self) -> int | None:
        """How many records are waiting, if that is known. It does not block."""

    def progress(self) -> float | None:
        """The share of a finite source that has been read. It does not block."""

    def acknowledge(self, position: Position) -> None:
        """Hear that `position` is safe in a checkpoint. It neither blocks for long nor fails."""

    def close(self) -> None: ...
