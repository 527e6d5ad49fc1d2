"""The values that each feature has taken, which give it a unit without any scaling by the user."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import fabs

    from streamreg.kernels.base.vectors import doubles

    ORIGIN = 0  # the first value
    LOW = 1
    HIGH = 2
    UNIT = 3  # HIGH − LOW when that last doubled; 0 while the feature is constant
    MOVES = 4  # the rows in which it was away from ORIGIN
    LAST_FAR = 5  # MOVES at its last stray value
    RECENT_LOW = 6
    RECENT_HIGH = 7
    DUE = 8  # the moves until the recent range is compared with UNIT
    PERIOD = 9
    PATIENCE = 10  # the first PERIOD after the range has leapt
    RECORD = 11

    STEADY, OPENED, WIDENED, COLLAPSED = range(4)

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

# A slope from fewer moves may rest on one that was tiny by chance, and be wild at the next.
TRUSTED = 4.0
ESTABLISHED = 20.0
# A value this many ranges outside the range is stray.
FAR = 3.0
FIRST_PERIOD = 16.0
COLLAPSE = 100.0
ROUNDING = 2e-15
LEAST_MOVE = 1e-60


def resized(data: Any, size: int) -> Any:
    """A copy cut or padded with zeros to `size`, and a spare place, so that it is never empty."""
    copied = np.zeros(size + 1)
    kept = min(size, len(data) - 1)
    copied[:kept] = data[:kept]
    return copied


class Ranges:
    """`novel` is set when a feature that is not yet trusted moves."""

    def __init__(self) -> None:
        self.data: Any = np.zeros(1)
        self.novel = False
        self.resize(0)

    def resize(self, features: int) -> None:
        self.data = resized(self.data, features * RECORD)
        self.records = doubles(self.data)

    def start(self, j: int, value: float) -> None:
        record = self.records + j * RECORD
        record[ORIGIN] = record[LOW] = record[HIGH] = value
        record[UNIT] = record[MOVES] = record[LAST_FAR] = 0.0

    def is_trusted(self, j: int) -> bool:
        return self.records[j * RECORD + MOVES] >= TRUSTED

    def is_stray(self, j: int, value: float) -> bool:
        """Whether the value is far out of range, and the first such for a while. It is noted."""
        record = self.records + j * RECORD
        if record[LOW] - FAR * record[UNIT] <= value <= record[HIGH] + FAR * record[UNIT]:
            return False
        alone = record[MOVES] - record[LAST_FAR] >= ESTABLISHED
        record[LAST_FAR] = record[MOVES]
        return alone

    def observe(self, j: int, value: float) -> int:
        """Take in a value, and tell what became of the feature's unit."""
        record = self.records + j * RECORD
        if fabs(value - record[ORIGIN]) <= ROUNDING * fabs(value) + LEAST_MOVE:
            return STEADY
        if record[MOVES] < TRUSTED:
            self.novel = True
            if value == record[LOW] or value == record[HIGH]:
                # The same value again: a flag or a dummy, which has shown its whole range.
                record[MOVES] = TRUSTED
        record[MOVES] += 1
        record[LOW], record[HIGH] = min(record[LOW], value), max(record[HIGH], value)
        unit, width = record[UNIT], record[HIGH] - record[LOW]
        if width <= 2 * unit:
            return COLLAPSED if self.has_collapsed(record, value) else STEADY
        record[UNIT] = width
        if width > 8 * unit:
            record[DUE] = record[PERIOD] = max(FIRST_PERIOD, record[PATIENCE])
        elif record[MOVES] > 2 * ESTABLISHED:
            # By now the rows outweigh any prior.
            return STEADY
        return WIDENED if unit else OPENED

    def has_collapsed(self, record: Doubles, value: float) -> bool:
        """Whether the range was an outlier's work: recent values vary, but far less.

        Each period is as long as all before it, so a trend never counts. Each collapse makes the
        first period longer, until it takes in the large values of a feature that often has them.
        """
        if record[DUE] == record[PERIOD]:
            record[RECENT_LOW] = record[RECENT_HIGH] = value
        record[RECENT_LOW] = min(record[RECENT_LOW], value)
        record[RECENT_HIGH] = max(record[RECENT_HIGH], value)
        record[DUE] -= 1
        if record[DUE] > 0:
            return False
        record[DUE] = record[PERIOD] = 2 * record[PERIOD]
        recent = record[RECENT_HIGH] - record[RECENT_LOW]
        if not ROUNDING * fabs(value) < recent < record[UNIT] / COLLAPSE:
            return False
        record[PATIENCE] = 4 * max(FIRST_PERIOD, record[PATIENCE])
        return True
