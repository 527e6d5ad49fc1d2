"""The cells of a time column to epoch seconds."""

from __future__ import annotations

from datetime import date, datetime
from typing import Any

import numpy as np

from streamreg.kernels.records import BadCell, Refused, to_label, to_number
from streamreg.sources.formats.options import FormatOptions
from streamreg.sources.times import AmbiguousTime, TimeReader
from streamreg.table import Floats

_MAX_TIME_LENGTH = 100


class Clock:
    def __init__(self, options: FormatOptions) -> None:
        self._reader = TimeReader(options.time_format, options.day_first)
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
            self._reader.observe(cell for cell in cells if isinstance(cell, str))
        seconds = np.zeros(len(cells))
        ambiguous = None
        for i, cell in enumerate(cells):
            if i not in faults:
                try:
                    seconds[i] = self._one(cell)
                except AmbiguousTime as error:
                    ambiguous = error
                    faults[i] = Refused("ambiguous time", str(error))
                except (ValueError, OverflowError):
                    faults[i] = BadCell(
                        "missing" if _is_missing(cell) else "unreadable", column, cell
                    )
        # At the start a setting is missing; later on, one odd record must not stop the run.
        if ambiguous and not self._has_read and len(faults) > len(cells) / 2:
            raise ambiguous
        self._has_read |= len(cells) > len(faults)
        return seconds

    def _one(self, cell: Any) -> float:
        if isinstance(cell, date):
            return to_number(cell)
        if type(cell) not in (str, int, float) or (type(cell) is str and cell[_MAX_TIME_LENGTH:]):
            raise ValueError("not a time")
        if self._reader.pattern is None and type(cell) is str and cell[4:5] == "-":
            # ISO 8601 is by far the commonest, and this reads it several times faster.
            try:
                return to_number(datetime.fromisoformat(cell))
            except ValueError:
                pass
        return self._reader.seconds(cell)


def _is_missing(cell: Any) -> bool:
    try:
        return to_label(cell, True) is None
    except ValueError:
        return False
