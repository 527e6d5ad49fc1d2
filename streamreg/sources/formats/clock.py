"""The cells of a time column to epoch seconds."""

from __future__ import annotations

from datetime import date
from math import isnan
from typing import Any

import numpy as np

from streamreg.kernels.record_cells import to_number
from streamreg.kernels.records import BadCell, Refused
from streamreg.sources.formats.options import FormatOptions
from streamreg.sources.times import AmbiguousTime, TimeReader
from streamreg.table import Floats

_MAX_TIME_LENGTH = 100


class Clock:
    def __init__(self, options: FormatOptions) -> None:
        self._reader = TimeReader(options.time_format, options.day_first)
        self._reader.observe(options.dates_ahead)
        self._has_read = False

    def seconds(self, cells: list[Any], column: int, faults: dict[int, Exception]) -> Floats:
        """Adds to `faults` the records whose cell is no time. Those already there hold 0."""
        if self._reader.pattern is None and set(map(type, cells)) <= {int, float}:
            try:
                numbers = np.array(cells, dtype=np.float64)
            except OverflowError:
                pass
            else:
                if not self._has_read:
                    self._reader.check_numbers(np.delete(numbers, list(faults)))
                    self._has_read = len(cells) > len(faults)
                return self._reader.from_numbers(numbers)

        if not self._has_read:
            self._reader.observe(cell for cell in cells if _is_short_text(cell))
        seconds = self._reader.plain_seconds(cells)
        ambiguous = None
        for i in np.flatnonzero(np.isnan(seconds)).tolist():
            if i in faults:
                continue
            cell = cells[i]
            if isinstance(cell, date):
                seconds[i] = to_number(cell)
                continue
            try:
                if type(cell) not in (int, float) and not _is_short_text(cell):
                    raise ValueError("not a time")
                seconds[i] = self._reader.seconds(cell)
            except AmbiguousTime as error:
                ambiguous = error
                faults[i] = Refused("ambiguous time", str(error))
            except (ValueError, OverflowError):
                faults[i] = BadCell("missing" if _is_missing(cell) else "unreadable", column, cell)
        # At the start a setting is missing; later on, one odd record must not stop the run.
        if ambiguous and not self._has_read and len(faults) > len(cells) / 2:
            raise ambiguous
        self._has_read |= len(cells) > len(faults)
        return seconds


def _is_short_text(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) <= _MAX_TIME_LENGTH


def _is_missing(cell: Any) -> bool:
    try:
        return isnan(to_number(cell))
    except ValueError:
        return False
