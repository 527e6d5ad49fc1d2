"""Turns cells into a batch: a row for each record that has all it needs, a reject for the rest."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import NDArray

from streamreg.kernels.base.limits import MAX_LABEL_LENGTH
from streamreg.kernels.text.record_cells import is_missing, without_zeros
from streamreg.sources.exclusion import only_ranged, select
from streamreg.sources.files.cell_values import cell_values
from streamreg.sources.files.cells import Cells, RejectReason, Texts
from streamreg.sources.files.columns import Columns
from streamreg.sources.files.table_file import TableFile
from streamreg.sources.screen import screen
from streamreg.sources.source import Batch, Fields, Objects
from streamreg.sources.time_parts import TimeParts
from streamreg.sources.times import AmbiguousTime, bare_number
from streamreg.table import NO_LABEL, Floats, Labels, Table

_UNDECODED = re.compile("[\udc80-\udcff]")


class Converter:
    """Converts the cells of `places`, the columns that `fields` name in one file.

    `coded` are the columns of numbers, where `NA` cannot be the name of a category. The times of
    a file that is `resumed` have had their unit checked.
    """

    def __init__(
        self,
        file: TableFile,
        columns: Columns,
        fields: Fields,
        time: TimeParts | None,
        coded: set[int],
        resumed: bool,
    ) -> None:
        self._owner = columns.owner
        self._fields = fields
        self._notation = notation = file.notation
        self._time = time
        self._numeric = tuple(n for n in fields.features or () if n not in fields.categorical)
        self._ranged = only_ranged(fields)
        numbers = [*self._numeric, *self._ranged, *fields.targets, *filter(None, [fields.weight])]
        labels = [*fields.categorical, *fields.tags, *fields.selection.compared]
        places = {n: columns.find(n) for n in [*numbers, *columns.times, *labels, *fields.passed]}
        self.places = list(dict.fromkeys(p for p in places.values() if p is not None))
        slots = {place: slot for slot, place in enumerate(self.places)}
        self._slots = {name: slots[place] for name, place in places.items() if place is not None}
        self._feature_slots = [self._slots[name] for name in self._numeric]
        self.text_slots = {self._slots[name] for name in labels}
        """The slots whose cells must all come as text."""
        typed = {slots[place] for place in self.places if place in file.dated}
        self.text_slots |= {self._slots[name] for name in fields.dates} - typed
        self.text_slots |= {self._slots[name] for name in columns.times[1:]}
        # As text, so that an id keeps all of its digits and a date stays as it was written.
        plain = {self._slots.get(name) for name in numbers if name not in fields.dates}
        self.text_slots |= {self._slots[name] for name in fields.passed} - plain
        self.time_slot = self._slots[time.names[0]] if time else -1
        """The slot that may come as epoch seconds."""
        self._is_typed = self.time_slot in typed - self.text_slots
        is_written = self.time_slot >= 0 and self.places[self.time_slot] not in coded
        self._dated = is_written or notation.times.counts_dates
        if notation.times.pattern and time and not self._is_typed:
            self.text_slots.add(self.time_slot)
        if self.time_slot in {self._slots[name] for name in fields.passed}:
            self.time_slot = -1
        if notation.times.unit or any(self._slots.get(name) == self.time_slot for name in numbers):
            self.time_slot = -1
        self._coded = coded
        self._unit_in_doubt = not (resumed or is_written)

    def spellings(self) -> dict[str, str]:
        """`Fields.dates`, with what the cells have shown so far."""
        reader = self._notation.date_reader
        return {
            name: spelling or reader(self.places[self._slots[name]], spelling).spelling
            for name, spelling in self._fields.dates.items()
        }

    def batch(self, cells: Cells, raw: Callable[[int], bytes]) -> Batch:
        fields, size = self._fields, len(cells.offsets)
        faults = dict(cells.faults)
        x = self._features(cells, faults)
        text: dict[Hashable, Labels] = {
            name: self._labels(name, cells, faults) for name in fields.categorical
        }
        tags = {name: self._labels(name, cells, faults) for name in fields.tags}
        y = np.full((size, len(fields.targets)), np.nan)
        for place, name in enumerate(fields.targets):
            if name in self._slots:
                y[:, place] = self._numbers(name, cells, faults, required=False)
        required = not fields.optional_weight
        w = self._numbers(fields.weight, cells, faults, required) if fields.weight else None
        t = self._times(self._time, cells, faults) if self._time else None
        parts = Labels(np.zeros(size, dtype=np.int32), (self._owner,))
        batch = Batch(Table(self._numeric, x, text), y, parts, cells.offsets, raw, w, t, tags)
        batch.passed.update({name: self._passed(name, cells) for name in fields.passed})
        numbers = {name: self._numbers(name, cells, faults, False) for name in self._ranged}
        verdicts = {name: self._verdicts(name, cells) for name in fields.selection.compared}
        batch, outside = select(batch, fields, numbers, verdicts, cells.faults)
        return screen(batch.rejecting({**outside, **faults}), fields, self._dated)

    def _verdicts(self, name: str, cells: Cells) -> NDArray[np.int8]:
        verdicts = np.zeros(len(cells.offsets), np.int8)
        if texts := cells.texts.get(slot := self._slots[name]):
            values: list[str | float] = list(texts.cells.labels)
            if self.places[slot] in self._coded:
                # In the file's own notation. Bare digits may be a code, such as 007.
                numbers = self._notation.numbers(self.places[slot], slot, cells)
                pairs = zip(texts.cells.labels, numbers, strict=True)
                values = [text if n is None or text.isdigit() else n for text, n in pairs]
            verdicts[texts.rows] = self._fields.selection.verdicts(name, values)[texts.cells.codes]
        return verdicts

    def _passed(self, name: str, cells: Cells) -> Objects:
        slot = self._slots[name]
        place = self.places[slot]
        is_numeric = place in self._coded or slot not in self.text_slots
        return cell_values(cells, slot, place, self._notation if is_numeric else None)

    def _features(self, cells: Cells, faults: dict[int, RejectReason]) -> Floats:
        slots = self._feature_slots
        leading = slots == list(range(len(slots)))
        x = cells.values[:, slice(len(slots)) if leading else slots].copy(order="K")
        required = not (self._fields.optional_features and self._fields.settled)
        for place, slot in enumerate(slots):
            if slot in cells.texts:
                x[:, place] = self._numbers(self._numeric[place], cells, faults, required)
        return x

    def _numbers(
        self, name: str, cells: Cells, faults: dict[int, RejectReason], required: bool
    ) -> Floats:
        slot = self._slots[name]
        values = cells.values[:, slot].copy()
        if slot in cells.texts:
            texts = cells.texts[slot]
            column, spelling = self.places[slot], self._fields.dates.get(name)
            if spelling is None:
                read, expected = self._notation.numbers(column, slot, cells), "a number"
            else:
                read, expected = self._notation.dates(column, texts, cells, spelling), "a date"
            values[texts.rows] = _checked(name, texts, read, faults, expected, required)
        return values

    def _times(self, time: TimeParts, cells: Cells, faults: dict[int, RejectReason]) -> Floats:
        columns = [self._first_times(time.names[0], cells, faults)]
        for place, name in enumerate(time.names[1:], start=1):
            columns.append(values := np.full(len(cells.offsets), np.nan))
            if texts := cells.texts.get(self._slots[name]):
                read = [_time_part(time, place, label) for label in texts.cells.labels]
                values[texts.rows] = _checked(name, texts, read, faults, time.expected(place), True)
        return time.join(columns)

    def _first_times(self, name: str, cells: Cells, faults: dict[int, RejectReason]) -> Floats:
        slot, times = self._slots[name], self._notation.times
        values = cells.values[:, slot].copy()
        values[list(cells.faults)] = np.nan
        if self._unit_in_doubt:
            labels = cells.texts[slot].cells.labels if slot in cells.texts else ()
            numbers = np.append(values, list(map(bare_number, labels)))
            try:
                times.check_numbers(numbers)
            except AmbiguousTime as error:
                raise AmbiguousTime(f"{self._owner}: in {name}, {error}") from None
            self._unit_in_doubt = bool(np.isnan(numbers).all())
        values = values if self._is_typed else times.from_numbers(values)
        if slot in cells.texts:
            texts = cells.texts[slot]
            read = self._notation.seconds(self.places[slot], texts, cells)
            expected = (
                f"a time as {times.pattern}"
                if times.pattern
                else "a time, or its pattern in --time-format"
            )
            values[texts.rows] = _checked(name, texts, read, faults, expected, True)
        return values

    def _labels(self, name: str, cells: Cells, faults: dict[int, RejectReason]) -> Labels:
        slot = self._slots[name]
        codes = np.zeros(len(cells.offsets), dtype=np.int32)
        if slot not in cells.texts:
            return Labels(codes, ())
        texts = cells.texts[slot]
        coded = self.places[slot] in self._coded
        is_feature = name in self._fields.categorical
        distinct: dict[str, int] = {}
        read: list[float | None] = []
        for label in texts.cells.labels:
            if len(label) > MAX_LABEL_LENGTH or (not label.isascii() and _UNDECODED.search(label)):
                read.append(None)
            elif not label or (coded and is_missing(label)):
                optional = is_feature and self._fields.optional_text and self._fields.settled
                read.append(distinct.setdefault(NO_LABEL, len(distinct)) if optional else math.nan)
            else:
                if is_feature and coded and label.lower() in ("true", "false"):
                    label = label.lower()  # as JSON and Parquet spell them
                elif is_feature:
                    label = without_zeros(label)
                read.append(distinct.setdefault(label, len(distinct)))
        expected = f"up to {MAX_LABEL_LENGTH} characters of text. If it is garbled, pass --encoding"
        codes[texts.rows] = np.nan_to_num(_checked(name, texts, read, faults, expected, True))
        return Labels(codes, list(distinct))


def _time_part(time: TimeParts, place: int, text: str) -> float | None:
    try:
        return math.nan if is_missing(text) else time.read(place, text)
    except ValueError:
        return None


def _checked(
    name: str,
    texts: Texts,
    read: list[float | None],
    faults: dict[int, RejectReason],
    expected: str,
    required: bool,
) -> Floats:
    """Each cell's value, given each label's. Notes the cells that are unreadable or missing."""
    values = np.array(read, dtype=np.float64)
    found = {}
    for code in np.flatnonzero(np.isnan(values)).tolist():
        if read[code] is None:
            shown = texts.cells.labels[code][:60]
            found[code] = RejectReason(
                f"unreadable {name}", f"{name} is {shown!r}; expected {expected}"
            )
        elif required:
            found[code] = RejectReason(f"missing {name}", f"{name} has no value")
    codes = texts.cells.codes
    if found:
        bad = np.isin(codes, list(found))
        for row, code in zip(texts.rows[bad].tolist(), codes[bad].tolist(), strict=True):
            faults.setdefault(row, found[code])
    return values.take(codes)
