"""What every source is: a next batch and a position to resume from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamreg.kernels.base.limits import NO_FIELD_BITS
from streamreg.sources.selection import Selection
from streamreg.table import Floats, Labels, Rows, Table

# The names by which a Kafka record's own key and time can be used as columns.
KEY = "kafka.key"
TIMESTAMP = "kafka.timestamp"
METADATA = (KEY, TIMESTAMP)

SKIPPED, NOT_SELECTED = "skipped", "not selected"
EXCLUSIONS = ("", SKIPPED, NOT_SELECTED)
"""Why a record is kept out on request, by its code in `Batch.excluded`."""

Objects = NDArray[np.object_]

Why = tuple[str, str] | tuple[str, str, bool]
"""The reason and the detail of a `Reject`, and whether it is structural."""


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
    """One column, or several with commas between them, such as `Date,Hour`."""
    tags: tuple[str, ...] = ()
    """Text that travels with a row and is not learned, such as a key or an id."""
    passed: tuple[str, ...] = ()
    """Fields of any kind to copy to the output. A record may lack them."""
    renamed: dict[str, str] = field(default_factory=dict)
    """Old name to new name. A record may use either; batches use the old one."""
    settled: bool = False
    """Whether `features` and `categorical` are final. The first records settle them."""
    dates: dict[str, str] = field(default_factory=dict)
    """The features that hold dates, as epoch seconds, each with its `TimeReader.spelling`."""
    missing_values: tuple[str, ...] = ()
    """The numbers that stand for no value, each as `NUMBER` or `COLUMN=NUMBER`, or `none`."""
    optional_features: bool = False
    """Whether a numeric feature with no value is NaN, as a target is, and rejects no row."""
    optional_weight: bool = False
    optional_text: bool = False
    """Whether a feature of text with no value is `NO_LABEL`, and rejects no row."""
    stops_at_gap: bool = False
    """Whether a record that is rejected for a missing value raises."""
    forecasts: bool = False
    """Whether a record with no target asks for a forecast, and so may lie in the future."""
    terms: tuple[str, ...] = ()
    """The features as they were listed, if some are terms. `features` are the columns they read."""
    target_term: str | None = None
    """Such as `log(fare)`, where `targets` has `fare`."""
    selection: Selection = field(default_factory=Selection)

    def for_gaps(self, missing: str | None) -> Fields:
        """These fields, to be read as this value of `--missing` asks."""
        optional, stops = missing == "impute", missing == "raise"
        return replace(self, optional_features=optional, optional_text=optional, stops_at_gap=stops)

    def with_tag(self, name: str) -> Fields:
        return replace(self, tags=tuple(dict.fromkeys([*self.tags, name])))

    def old_name(self, name: str | None) -> str | None:
        """What batches call a field."""
        return next((old for old, new in self.renamed.items() if new == name), name)


class Change(NamedTuple):
    """What a change event says of itself."""

    id: str | bytes
    is_update: bool


class Record(bytes):
    """A record's value, with whatever else of it a run has read, for its dead letter."""

    metadata: dict[str, bytes | int]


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
    inserted: str | bytes | None = None
    """If it is a change event that inserts a row, the id of that row."""

    def after(self, rows: int) -> Reject:
        """The same in a batch where `rows` rows come before it."""
        where = self.part, self.offset, self.raw, rows
        return Reject(self.reason, self.detail, *where, self.structural, self.inserted)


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
    passed: dict[str, Objects] = field(default_factory=dict)
    """The values of `Fields.passed`, or None where there is none. The record's key is bytes."""
    excluded: NDArray[np.int8] | None = None
    """Codes of `EXCLUSIONS`. Such records keep their places, as rows or rejects, until a feed takes
    them, so that a restart counts each of them once."""
    changes: Objects | None = None
    """Each row's `Change` or None, if ids are followed and some records are change events."""

    def take(self, rows: Rows) -> Batch:
        """These rows alone, without the rejects and the ignored records."""

        def raw(row: int) -> bytes:
            if isinstance(rows, slice):
                return self.raw(range(len(self.x))[rows][row])
            return self.raw(int((np.flatnonzero(rows) if rows.dtype == bool else rows)[row]))

        numbers = {name: c[rows] for name in _OPTIONAL if (c := getattr(self, name)) is not None}
        return Batch(
            self.x.take(rows),
            self.y[rows],
            self.parts.take(rows),
            self.offsets[rows],
            raw,
            tags={name: column.take(rows) for name, column in self.tags.items()},
            passed={name: column[rows] for name, column in self.passed.items()},
            **numbers,
        )

    @staticmethod
    def concat(batches: Sequence[Batch]) -> Batch:
        """The rows of all of them, without the rejects and the ignored records."""
        batches = [batch for batch in batches if len(batch.x)]
        if not batches:
            none = np.empty(0, dtype=np.int64)
            return Batch(
                Table((), np.empty((0, 0))), np.empty((0, 1)), Labels(none, []), none, bytes
            )
        first, starts = batches[0], np.cumsum([0, *(len(batch.x) for batch in batches)])

        def raw(row: int) -> bytes:
            owner = int(starts.searchsorted(row, side="right")) - 1
            return batches[owner].raw(row - int(starts[owner]))

        if any(batch.changes is not None for batch in batches):
            plain = (replace(batch, changes=np.full(len(batch.x), None)) for batch in batches)
            batches = [
                b if b.changes is not None else p for b, p in zip(batches, plain, strict=True)
            ]
            first = batches[0]
        names = [name for name in ("y", "offsets", *_OPTIONAL) if getattr(first, name) is not None]
        numbers: dict[str, Any] = {
            n: np.concatenate([getattr(b, n) for b in batches]) for n in names
        }
        text = {name: Labels.concat([b.x.text[name] for b in batches]) for name in first.x.text}
        # Ids are nearly all different, so it is not worth finding those that are not.
        tags = {name: [t for b in batches for t in b.tags[name].tolist()] for name in first.tags}
        return Batch(
            Table(first.x.names, np.concatenate([batch.x.values for batch in batches]), text),
            parts=Labels.concat([batch.parts for batch in batches]),
            raw=raw,
            tags={name: Labels(np.arange(len(texts)), texts) for name, texts in tags.items()},
            passed={n: np.concatenate([b.passed[n] for b in batches]) for n in first.passed},
            **numbers,
        )

    def lacks_target(self) -> NDArray[np.bool_]:
        """Which rows have no field for a target at all."""
        return np.asarray((self.y.view(np.uint64) == NO_FIELD_BITS).any(axis=1))

    def reject_of(self, row: int, reason: str, detail: str, structural: bool = False) -> Reject:
        place = self.parts.labels[self.parts.codes[row]], int(self.offsets[row])
        if self.excluded is not None and self.excluded[row]:
            reason, detail, structural = EXCLUSIONS[self.excluded[row]], "", False
        change = None if self.changes is None else self.changes[row]
        inserted = change.id if change and not change.is_update else None
        return Reject(reason, detail, *place, self.raw(row), row, structural, inserted)

    def rejecting(self, bad: Mapping[int, Why]) -> Batch:
        """The same records, with these rows turned into rejects."""
        if not bad:
            return self
        rejects = [*self.rejects, *(self.reject_of(row, *why) for row, why in bad.items())]
        rejects.sort(key=lambda reject: reject.rows_before)
        return replace(self, rejects=rejects).without(np.fromiter(bad, np.intp))

    def without_excluded(self) -> Batch:
        """The same records, with the excluded ones among the ignored."""
        if self.excluded is None and not self.rejects:
            return self
        ignored = Counter(self.ignored)
        ignored.update(reject.reason for reject in self.rejects if reject.reason in EXCLUSIONS)
        rejects = [reject for reject in self.rejects if reject.reason not in EXCLUSIONS]
        codes = np.empty(0, np.int8) if self.excluded is None else self.excluded
        ignored += Counter(dict(zip(EXCLUSIONS[1:], np.bincount(codes)[1:].tolist(), strict=False)))
        batch = replace(self, rejects=rejects, ignored=dict(ignored), excluded=None)
        return batch.without(np.flatnonzero(codes)) if codes.any() else batch

    def without(self, rows: NDArray[np.intp]) -> Batch:
        """The same records, but for these rows."""
        kept = np.delete(np.arange(len(self.x)), rows)
        places = kept.searchsorted([reject.rows_before for reject in self.rejects]).tolist()
        return replace(
            self.take(kept),
            rejects=list(map(Reject.after, self.rejects, places)),
            ignored=self.ignored,
            open_ended=self.open_ended and len(self.x) - 1 not in rows,
        )


# The arrays that a batch may lack.
_OPTIONAL = ("w", "t", "arrived", "excluded", "changes")


@dataclass(frozen=True)
class Position:
    """Where to resume. It holds JSON values only."""

    offsets: dict[str, int]
    """For each part, the line number or offset to read next."""
    identity: dict[str, Any] = field(default_factory=dict)
    """What the source needs to tell that it still reads the same data."""


@dataclass(frozen=True)
class Traits:
    """What the engine needs to know about a kind of source."""

    unit: str
    """What a record's place in its part is called."""
    partitioned: bool
    """Its parts are named `topic/partition` and advance side by side, not one after another."""
    live: bool
    """Others go on writing to it, and where a run starts depends on when it does."""

    def place(self, reject: Reject) -> str:
        return f"{reject.part} {self.unit} {reject.offset}"


FILES = Traits("line", partitioned=False, live=False)
TOPICS = Traits("offset", partitioned=True, live=True)


class SourceStatus(Protocol):
    """All of a source but its records, which under Spark go to other processes."""

    traits: Traits
    fields: Fields
    """Settled by the time that a batch has a row."""

    @property
    def healthy(self) -> bool:
        """False while the source is lost and `read` is waiting for it to come back."""
        return True

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        """The position after the last batch, or at `offsets`, which lie within that batch."""

    def lag(self) -> int | None:
        """How many records are waiting, if that is known. It does not block."""
        return None

    def ends(self) -> dict[str, int]:
        """Each partition's end, as it was last seen. It does not block."""
        return {}

    def progress(self) -> float | None:
        """The share of a finite source that has been read. It does not block."""

    def acknowledge(self, position: Position) -> None:
        """Hear that `position` is safe in a checkpoint. It neither blocks for long nor fails."""
        return

    def close(self) -> None:
        return


class Source(SourceStatus, Protocol):
    """A stream of batches. Opened at a `Position`, it yields exactly the records after it."""

    def read(self, timeout: float) -> Batch | None:
        """Whatever has arrived, without waiting to fill a batch.

        Returns None if nothing came within `timeout` seconds, and raises `EOFError` at the end.
        """
