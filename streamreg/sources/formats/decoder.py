"""Encoded records to a batch of rows."""

from __future__ import annotations

import logging
import reprlib
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamreg.errors import did_you_mean, no_such_column
from streamreg.kernels.base.limits import MAX_LABEL_LENGTH, MAX_RECORD_BYTES
from streamreg.kernels.text.records import (
    Ignored,
    RecordReader,
    RejectedCell,
    RejectedRecord,
    frame_size,
)
from streamreg.sources.exclusion import only_ranged, select
from streamreg.sources.formats.changes import (
    KeysNeeded,
    changes_by_field,
    changes_by_key,
    changes_on_spark,
)
from streamreg.sources.formats.layout import Layout
from streamreg.sources.formats.options import FormatOptions
from streamreg.sources.formats.parser import Parser
from streamreg.sources.formats.schema_inference import (
    SAMPLE_RECORDS,
    Sample,
    SchemaInference,
    spellings,
)
from streamreg.sources.formats.time_cells import RowTimes, TimeCells
from streamreg.sources.kinds import log_choice
from streamreg.sources.screen import screen
from streamreg.sources.source import KEY, METADATA, TIMESTAMP, Batch, Fields, Objects, Record, Why
from streamreg.sources.terms import for_source
from streamreg.sources.times import TimeReader
from streamreg.table import NO_LABEL, Floats, Labels, Table

log = logging.getLogger("streamreg")

Values = Sequence[bytes | None]

_NO_FEATURES = RejectedRecord("no features", "the record has no numeric field to use as a feature")
_NEW_FIELD_WARNINGS = 20
_STRUCTURES: dict[type, str] = {dict: "an object", list: "an array"}


class RecordDecoder:
    """Turns records into screened batches. A bad record becomes a reject and costs no other.

    It holds no record back: each call accounts for all that it was given, or raises and accounts
    for none. If `fields.features` is None, `choose_features` takes the numeric fields; without it
    the first records raise a `UsageError` that lists their fields. `from_start` says that no
    earlier run has read these times, as unsettled fields also do, so their unit is checked.
    """

    def __init__(
        self,
        fields: Fields,
        options: FormatOptions | None = None,
        *,
        choose_features: bool = False,
        from_start: bool = False,
    ) -> None:
        self._options = options or FormatOptions()
        if fields.selection.updates:
            self._options = replace(self._options, updates=True)
        fields = for_source(fields, "The list of CSV columns", self._options.columns)
        self._choose_features = choose_features
        self._parser = Parser(self._options)
        self._inference = SchemaInference(self._parser, self._options)
        self._from_start = from_start or not fields.settled
        # The record's own timestamp has a known unit, whatever the options say of other times.
        of_time = FormatOptions() if fields.time == TIMESTAMP else self._options
        self._time = RowTimes(fields.time, of_time, self._from_start) if fields.time else None
        self.names_met: set[str] = set()
        """If the features were chosen and not named, the fields that have been accounted for."""
        self._warnings_left = _NEW_FIELD_WARNINGS
        self._first_values: list[tuple[str, bytes]] = []
        self._first_bytes = 0
        self._passed = [name for name in fields.passed if name != KEY]
        self._passed_checked = False
        self.fields = fields
        self._lay_out(fields)
        self._reads_keys = KEY in (*self._columns, *fields.passed)
        wanted = {
            "keys": self._reads_keys or (fields.selection.by_key and not fields.selection.on_spark),
            "timestamps": self._reads_sent,
        }
        wanted["schema_ids"] = self._parser.registry is not None
        self.needs = {name for name, is_wanted in wanted.items() if is_wanted}
        """Those of the optional arguments of `decode` that it reads."""

    @property
    def fields_seen(self) -> tuple[str, ...]:
        """The names of the fields in the first records, nested ones by dotted path."""
        return tuple(self._inference.names(self._first_values))

    def wants_more(
        self,
        values: Values,
        parts: Labels | None = None,
        schema_ids: Sequence[bytes | None] = (),
    ) -> bool:
        """Whether these first records are too few to tell text from a stray word among numbers.

        If so, a source that expects more should keep them, and decode them with the next.
        """
        if self.fields.settled:
            return False
        sample = _sample(self._topics(parts), _framed(values, schema_ids))
        return self._inference.settle(self.fields, sample, self._choose_features)[1]

    def decode(
        self,
        values: Values,
        parts: Labels,
        offsets: NDArray[np.int64],
        keys: Sequence[bytes | None] | None = None,
        timestamps: Sequence[int | None] | NDArray[np.int64] | None = None,
        schema_ids: Sequence[bytes | None] = (),
    ) -> Batch:
        """`timestamps` are epoch milliseconds, and `schema_ids` are from the records' headers.

        After `RegistryUnavailable`, call it again, and after `KeysNeeded` with the `keys`.
        """
        topics, framed = self._topics(parts), _framed(values, schema_ids)
        if self._parser.registry is not None:
            self._parser.registry.forget_refusals()
        if not self.fields.settled:
            self._settle(_sample(topics, framed))
        fields, count, targets = self.fields, len(values), len(self.fields.targets)
        x = np.empty((count, len(self._numeric) - len(self._dates)))
        optional_rest = targets + len(self._ranged)
        rest = np.empty((count, optional_rest + (fields.weight is not None)))
        codes = np.empty((count, len(self._text) + len(fields.tags)), dtype=np.int32)
        compared: list[list[Any]] = [[None] * count for _ in self._compared]
        times: list[list[Any]] = [[0] * count for _ in self._time_columns]
        passed: list[list[Any]] = [[None] * count for _ in self._passed]
        sent = None if timestamps is None else np.array(timestamps, dtype=np.float64) / 1000
        metadata = self._metadata(count, keys, sent)
        optional_to = x.shape[1] + (rest.shape[1] if fields.optional_weight else optional_rest)
        optional = 0 if fields.optional_features and fields.settled else x.shape[1], optional_to
        cells = compared + times + passed
        with self._parser.needing(self._top_keys):
            faults, labels = self._reader.read(
                framed, topics, metadata, x, rest, codes, optional, len(self._text), cells
            )
        changes = self._changes(compared, keys, parts, faults)
        unread = [i for i, fault in faults.items() if not isinstance(fault, RejectedCell)]
        x, t = self._read_times(x, times, faults)
        if self.names_met and self._reader.with_new_keys:
            self._note_new_fields(_sample(topics, framed), parts, offsets)
        if not fields.settled:
            # Only features chosen by default can be unsettled with no fault to show for it.
            faults = {i: faults.get(i) or _NO_FEATURES for i in range(count)}
        self._remember(topics, framed, faults)

        text = [Labels(codes[:, j].copy(), column) for j, column in enumerate(labels)]
        batch = Batch(
            x=Table(self._numeric, x, dict(zip(self._text, text, strict=False))),
            y=np.ascontiguousarray(rest[:, :targets]),
            parts=parts,
            offsets=offsets,
            raw=self._originals(values, keys, timestamps, schema_ids),
            w=None if fields.weight is None else rest[:, -1].copy(),
            t=t,
            arrived=sent,
            tags=dict(zip(fields.tags, text[len(self._text) :], strict=True)),
            passed=self._passed_columns(passed, keys, count),
            changes=changes,
        )
        if passed and not self._passed_checked and len(faults) < count:
            self._check_passed()
        numbers = dict(zip(self._ranged, rest.T[targets:], strict=False))
        names = fields.selection.compared
        verdicts = dict(zip(names, map(fields.selection.verdicts, names, compared), strict=True))
        batch, outside = select(batch, fields, numbers, verdicts, unread)
        if faults or outside:
            batch = self._without({**outside, **faults}, batch)
        dated = self._time is not None and self._time.first.dated
        return screen(batch, fields, dated, live=self._options.dates_ahead is None)

    def _changes(
        self, compared: list[list[Any]], keys: Any, parts: Labels, faults: dict[int, Exception]
    ) -> Objects | None:
        """Keys cost time, so a stream of plain records goes on without them."""
        kinds, selection = self._reader.changes, self.fields.selection
        if kinds and selection.id:
            return changes_by_field(kinds, compared[-1])
        if kinds and selection.by_key:
            if selection.on_spark:
                raise changes_on_spark(parts.labels[parts.codes[min(kinds)]])
            self._reads_keys = True
            self.needs.add("keys")
            if keys is None:
                raise KeysNeeded
            return changes_by_key(kinds, keys, parts, faults)
        if not self._reads_keys and len(faults) < len(parts.codes):
            self.needs.discard("keys")
        return None

    def _originals(
        self, values: Values, keys: Any, timestamps: Any, schema_ids: Sequence[bytes | None]
    ) -> Callable[[int], bytes]:
        columns: dict[str, Any] = {
            "key_base64": keys if self._reads_keys else None,
            "timestamp": timestamps if self._reads_sent else None,
            "schema_id_base64": schema_ids or None,
        }
        read = {name: column for name, column in columns.items() if column is not None}

        def with_metadata(row: int) -> bytes:
            record = Record(values[row] or b"")
            cells = (
                (name, column[row]) for name, column in read.items() if column[row] is not None
            )
            record.metadata = {n: int(cell) if n == "timestamp" else cell for n, cell in cells}
            return record

        return with_metadata if read else lambda row: values[row] or b""

    def _passed_columns(self, cells: list[list[Any]], keys: Any, count: int) -> dict[str, Objects]:
        columns = dict(zip(self._passed, cells, strict=True))
        if KEY in self.fields.passed:
            columns[KEY] = repeat(None) if keys is None else keys  # type: ignore[assignment]
        return {name: np.fromiter(column, object, count) for name, column in columns.items()}

    def _check_passed(self) -> None:
        self._passed_checked, seen = True, self.fields_seen
        for name in self._passed:
            starts = tuple(f"{spelling}." for spelling in spellings(self.fields, name))
            if not any(f"{path}.".startswith(starts) for path in (*seen, *METADATA)):
                hint = did_you_mean(name, seen)
                log.warning("the first records have no field %r to pass through. %s", name, hint)

    def _read_times(
        self, x: Floats, cells: list[list[Any]], faults: dict[int, Exception]
    ) -> tuple[Floats, Floats | None]:
        """`x` with the features that are dates, and the rows' times."""
        first, count = len(self._columns) - len(cells), len(self._dates)
        for place, (name, dates) in enumerate(self._dates.items()):
            seconds = dates.seconds(cells[place], first + place, faults)
            x = np.insert(x, self._numeric.index(name), seconds, axis=1)
        if self.fields.settled and "" in self.fields.dates.values():
            known = {name: dates.reader.spelling for name, dates in self._dates.items()}
            self.fields = replace(self.fields, dates=known)
        return x, self._time.seconds(cells[count:], first + count, faults) if self._time else None

    def _note_new_fields(self, sample: Sample, parts: Labels, offsets: NDArray[np.int64]) -> None:
        """Say what the choice of features could not take, as the first records lacked it."""
        for i in self._reader.with_new_keys:
            if not self._warnings_left:
                return
            new = [
                name for name in self._inference.names([sample[i]]) if name not in self.names_met
            ]
            if new:
                self._warnings_left -= 1
                self.names_met.update(new)
                log.warning(
                    "Left out of %s, as it first appears at %d: %s. "
                    "To use it, name it among the features",
                    *(parts.labels[parts.codes[i]], offsets[i], ", ".join(new[:50])),
                )

    def _topics(self, parts: Labels | None) -> list[str] | None:
        """Each record's topic, which only the registry needs."""
        if parts is None or self._parser.registry is None:
            return None
        topics = [sys.intern(part.rpartition("/")[0]) for part in parts.labels]
        return Labels(parts.codes, topics).tolist()

    def _settle(self, sample: Sample) -> None:
        fields, _, left_out = self._inference.settle(self.fields, sample, self._choose_features)
        if fields.settled:
            if self.fields.features is None:
                self.names_met.update(self._inference.names(sample))
                log_choice(fields.features or (), left_out)
            self.fields = fields
        self._lay_out(fields)

    def _lay_out(self, fields: Fields) -> None:
        features = fields.features if fields.features is not None else fields.categorical
        self._numeric = tuple(name for name in features if name not in fields.categorical)
        self._text = tuple(name for name in features if name in fields.categorical)
        weight = [] if fields.weight is None else [fields.weight]
        day_first = self._options.day_first
        self._dates = {
            name: TimeCells(
                name,
                TimeReader.of_spelling(fields.dates[name], day_first),
                self._options,
                self._from_start,
                is_feature=True,
            )
            for name in self._numeric
            if name in fields.dates
        }
        time = self._time.names if self._time else ()
        self._time_columns = [*self._dates, *time]
        numbers = [name for name in self._numeric if name not in self._dates]
        self._ranged = only_ranged(fields)
        self._columns = [*numbers, *fields.targets, *self._ranged, *weight, *self._text]
        # The id is among them so that it is known even of an insert which is rejected.
        self._compared = [*fields.selection.compared, *filter(None, [fields.selection.id])]
        self._columns += [*fields.tags, *self._compared, *self._time_columns]
        if known := self._options.columns:
            for name in (*self._columns, *self._passed):
                found = {*spellings(fields, name)} & {*known, *METADATA}
                if not found:
                    raise no_such_column("The list of CSV columns", name, known)
        names = [spellings(fields, name) for name in self._columns]
        if len(time) > 1:
            names[-len(time) :] = [(fields.time or "", *own) for own in names[-len(time) :]]
        names += [spellings(fields, name) for name in self._passed]
        self._reads_sent = TIMESTAMP in (*self._columns, *self._passed)
        layout = Layout(names, self._options.columns)
        self._top_keys = frozenset(layout.keys[0])
        self._reader = RecordReader(layout, self._parser, self._options.updates)
        self._reader.passed = len(self._passed)
        self._reader.compared = len(self._compared)
        self._reader.no_label = NO_LABEL if fields.optional_text and fields.settled else None

    def _metadata(self, count: int, keys: Any, sent: Floats | None) -> list[tuple[Any, Any]] | None:
        if KEY not in self._columns and not self._reads_sent:
            return None
        unset = [msgspec.UNSET] * count
        seconds = unset if sent is None else np.where(sent >= 0, sent, None).tolist()  # type: ignore[call-overload]
        return list(zip(unset if keys is None else keys, seconds, strict=True))

    def _remember(
        self, topics: list[str] | None, values: Values, faults: dict[int, Exception]
    ) -> None:
        """Keeps a few decodable records, so that their fields are named only if someone asks."""
        for i, value in enumerate(values):
            if len(self._first_values) >= SAMPLE_RECORDS or self._first_bytes >= MAX_RECORD_BYTES:
                return
            if value and (i not in faults or isinstance(faults[i], RejectedCell)):
                self._first_values.append((topics[i] if topics else "", value))
                self._first_bytes += len(value)

    def _without(self, faults: dict[int, Exception | Why], batch: Batch) -> Batch:
        """`batch`, which has a row for every record, with the faulty ones rejected or ignored."""
        rejects = []
        ignored: Counter[str] = Counter()
        for i, fault in sorted(faults.items()):
            if isinstance(fault, tuple):
                rejects.append(batch.reject_of(i, *fault))
            elif isinstance(fault, Ignored):
                ignored[fault.args[0]] += 1
            elif isinstance(fault, RejectedCell):
                rejects.append(batch.reject_of(i, *self._describe(*fault.args)))
            else:
                reason, detail = fault.args
                # A compacted topic may hold any number of empty values in a row.
                rejects.append(batch.reject_of(i, reason, detail, structural=reason != "empty"))
        return replace(batch, rejects=rejects, ignored=dict(ignored)).without(np.array([*faults]))

    def _describe(self, fault: str, column: int, cell: Any) -> tuple[str, str, bool]:
        name = self._columns[column]
        if cell is msgspec.UNSET:
            detail = f"the record has no {'value for ' if name in METADATA else 'field '}{name!r}"
        elif fault == "missing":
            detail = f"{name} has no value"
        elif fault == "too long":
            detail = f"{name} has {len(cell):,} characters; the limit is {MAX_LABEL_LENGTH:,}"
        else:
            if column >= len(self._columns) - len(self._time_columns):
                expected = "a time"
            else:
                is_text = name in self._text or name in self.fields.tags
                expected = "text" if is_text else "a number"
            shown = _STRUCTURES.get(type(cell)) or reprlib.repr(cell)
            detail = f"{name} is {shown}; expected {expected}"
        return f"{fault} {name}", detail, cell is msgspec.UNSET


def _framed(values: Values, schema_ids: Sequence[bytes | None]) -> Values:
    """A header holds the very frame that would otherwise begin the value."""
    if not any(schema_ids):
        return values
    is_frame = {frame: frame and frame_size(frame) for frame in set(schema_ids)}
    return [
        frame + value if frame and is_frame[frame] and value is not None else value
        for frame, value in zip(schema_ids, values, strict=True)
    ]


def _sample(topics: list[str] | None, values: Values) -> Sample:
    return list(zip(topics or repeat(""), values, strict=False))
