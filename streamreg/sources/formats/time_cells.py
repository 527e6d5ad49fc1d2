"""The decoded cells of times and dates, to epoch seconds."""

from __future__ import annotations

from contextlib import suppress
from datetime import date
from math import isnan
from typing import Any

import numpy as np

from streamreg.kernels.text.record_cells import to_number
from streamreg.kernels.text.records import RejectedCell, RejectedRecord
from streamreg.sources.formats.options import FormatOptions
from streamreg.sources.time_parts import TimeParts, time_columns
from streamreg.sources.times import AmbiguousTime, TimeReader, bare_number
from streamreg.table import Floats

_MAX_TIME_LENGTH = 100


Faults = dict[int, Exception]


class TimeCells:
    """Reads one field. What is unclear at the `start` of a stream is asked about."""

    def __init__(
        self, name: str, reader: TimeReader, options: FormatOptions, start: bool, is_feature: bool
    ) -> None:
        self.reader = reader
        self.dated = reader.counts_dates
        """Whether most of the last cells were dates, and not numbers of some unit."""
        self._name = name
        self._is_feature = is_feature
        self._unit_in_doubt = start and not is_feature
        self._has_read = not start and is_feature
        if options.dates_ahead and reader.day_first is None and reader.pattern is None:
            reader.observe(options.dates_ahead(name))

    def seconds(self, cells: list[Any], column: int, faults: Faults) -> Floats:
        """Adds to `faults` the records whose cell is no time. Those already there hold 0."""
        reader = self.reader
        if self._unit_in_doubt:
            self._check_unit([cell for i, cell in enumerate(cells) if i not in faults])
        if not (reader.pattern or self._is_feature) and set(map(type, cells)) <= {int, float}:
            with suppress(OverflowError):
                seconds = reader.from_numbers(np.array(cells, dtype=np.float64))
                self.dated = reader.counts_dates
                self._has_read |= len(cells) > len(faults)
                return seconds

        seconds = reader.plain_seconds(cells)
        others = [i for i in np.flatnonzero(np.isnan(seconds)).tolist() if i not in faults]
        try:
            reader.observe(cells[i] for i in others if _is_short_text(cells[i]))
        except AmbiguousTime:
            if not self._has_read:
                raise
        numbers = 0
        ambiguous = None
        for i in others:
            cell = cells[i]
            if isinstance(cell, date):
                seconds[i] = to_number(cell)
                continue
            try:
                if type(cell) not in (int, float) and not _is_short_text(cell):
                    raise ValueError("not a time")
                is_number = not (reader.pattern or isnan(number := bare_number(cell)))
                numbers += is_number
                if is_number and self._is_feature:
                    seconds[i] = reader.feature_seconds(number)
                else:
                    seconds[i] = reader.seconds(cell)
            except AmbiguousTime as error:
                ambiguous = error
                faults[i] = RejectedRecord("ambiguous time", str(error))
            except (ValueError, OverflowError):
                faults[i] = _bad_cell(column, cell)
        # At the start a setting is missing; later on, one odd record must not stop the run.
        if ambiguous and not self._has_read and len(faults) > len(cells) / 2:
            raise ambiguous
        self._has_read |= len(cells) > len(faults)
        self.dated = reader.counts_dates or 2 * numbers < len(cells) - len(faults)
        return seconds

    def _check_unit(self, cells: list[Any]) -> None:
        numbers = np.array(list(map(bare_number, cells)))
        try:
            if 2 * np.isnan(numbers).sum() <= len(numbers):
                self.reader.check_numbers(numbers)
        except AmbiguousTime as error:
            raise AmbiguousTime(f"in {self._name}, {error}") from None
        self._unit_in_doubt = all(map(_is_missing, cells))


class RowTimes:
    """Reads the rows' times from the one field, or the several, that `name` lists."""

    def __init__(self, name: str, options: FormatOptions, start: bool) -> None:
        self.names = (name,) if name in options.columns else time_columns(name)
        self._parts = TimeParts(self.names, options.time_format)
        reader = TimeReader(self._parts.first_format, options.day_first)
        self.first = TimeCells(self.names[0], reader, options, start, is_feature=False)

    def seconds(self, cells: list[list[Any]], column: int, faults: Faults) -> Floats:
        """`cells` has a list for each name, and `column` is the number of the first."""
        columns = [self.first.seconds(cells[0], column, faults)]
        if len(cells) == 1 or cells[0] == cells[1]:
            # Every part is read from a field that has the whole name, commas and all.
            return columns[0]
        for place in range(1, len(cells)):
            columns.append(values := np.zeros(len(cells[place])))
            known: dict[tuple[type, str], float] = {}
            for i, cell in enumerate(cells[place]):
                try:
                    if i not in faults:
                        if (key := (type(cell), str(cell))) not in known:
                            known[key] = self._parts.read(place, cell)
                        values[i] = known[key]
                except ValueError:
                    faults[i] = _bad_cell(column + place, cell)
        return self._parts.join(columns)


def _bad_cell(column: int, cell: Any) -> RejectedCell:
    return RejectedCell("missing" if _is_missing(cell) else "unreadable", column, cell)


def _is_short_text(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) <= _MAX_TIME_LENGTH


def _is_missing(cell: Any) -> bool:
    try:
        return isnan(to_number(cell))
    except ValueError:
        return False
