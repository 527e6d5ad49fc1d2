"""Up to 16 distinct values from the two ends of each column, and how far its values usually vary.

Nearly every value lies between them, and costs two comparisons. The loop stops at the
few that lie well outside the rest, for the caller to judge.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import fabs
    from math import inf as INFINITY

    from streamreg.kernels.base.vectors import doubles, indices

    # An entry: a value, its rows, its unbroken runs, its last row, and where it first came.
    VALUE, COUNT, RUNS, LAST_ROW, PART, OFFSET, ENTRY = range(7)

    # A column's record: these, and then its entries in rising order.
    SIZE = 0
    PREVIOUS = 1
    MOVES = 2  # the rows whose value differed from the one before
    CENTRE = 3
    DEVIATIONS = 4  # the sum of the distances from CENTRE, each cut off at the inner entries
    MEASURED = 5  # the moves in that sum
    HEADER = 6

    HALF = 8
    KEPT = 16
    RECORD = HEADER + KEPT * ENTRY
    # After the first rows only one in STRIDE is measured. A prime, as data often has a period.
    FIRST_ROWS = 2048
    STRIDE = 31

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles


class Extremes:
    """The columns are those of x, then of y, then w. NaN is no value."""

    def __init__(self, columns: int) -> None:
        self.columns = columns
        self.rows = 0
        self.data: Any = np.zeros((columns, RECORD))
        self.records = doubles(self.data.reshape(-1))
        self.scratch = np.zeros(3 * columns)
        self.row = doubles(self.scratch)
        self.lows = self.row + self.columns
        self.highs = self.lows + self.columns
        self.unusual_array = np.zeros(columns, dtype=np.intp)
        self.unusual = indices(self.unusual_array)
        self.unusual_count = 0

    def describe(self, j: int) -> tuple[list[list[float]], list[float]]:
        """A column's entries, and its measures from PREVIOUS to MEASURED."""
        record = self.data[j]
        entries = record[HEADER : HEADER + int(record[SIZE]) * ENTRY].reshape(-1, ENTRY)
        return entries.tolist(), record[PREVIOUS:HEADER].tolist()

    def restore(self, j: int, entries: Any, measures: Any) -> None:
        """Give a column the entries and the measures that `describe` told."""
        record = self.data[j]
        entries = np.array(entries, dtype=float).reshape(len(entries), ENTRY)
        values = entries[:, VALUE].tolist()
        if len(values) > KEPT or not np.isfinite(values).all() or values != sorted(values):
            raise ValueError(f"expected up to {KEPT} finite values in rising order")
        record[SIZE], record[PREVIOUS:HEADER] = len(entries), measures
        record[HEADER : HEADER + len(entries) * ENTRY] = entries.ravel()

    def load(self, x: Any, y: Any, w: Any, parts: Any, offsets: Any) -> None:
        """Take the block whose rows the other methods name."""
        if x.shape[1] + y.shape[1] + (w is not None) != self.columns:
            raise ValueError(f"expected {self.columns} columns")
        self.x, self.y, self.parts, self.offsets = x, y, parts, offsets
        self.w: Any = None if w is None else w[:, None]
        self.features, self.targets = x.shape[1], y.shape[1]
        self.set_bands()

    def advance(self, start: int, stop: int) -> int:
        """Admit rows until one has a doubtful value. Returns that row, or `stop`."""
        i = start
        while i < stop:
            if self.rows == FIRST_ROWS:
                self.set_bands()
            if self.rows % STRIDE == 2 and i + STRIDE <= stop and self.all_in_bands(i, STRIDE - 2):
                i += STRIDE - 2
                self.rows += STRIDE - 2
            self.read(i)
            for k in range(self.unusual_count):
                if self.is_doubtful(self.unusual[k]):
                    return i
            self.admit(i)
            i += 1
        return stop

    def value(self, j: int) -> float:
        """In the row that was read last."""
        return float(self.scratch[j])

    def doubtful(self) -> list[tuple[int, float]]:
        """The columns and values at which `advance` stopped."""
        found = []
        for k in range(self.unusual_count):
            j = self.unusual[k]
            if self.is_doubtful(j):
                found.append((j, self.row[j]))
        return found

    def outlying(self) -> list[tuple[int, float]]:
        """The columns and values of the entries that lie well outside the inner ones."""
        found = []
        for j in range(self.columns):
            record = self.records + j * RECORD
            for k in range(int(record[SIZE])):
                if is_outlying(record, record[HEADER + k * ENTRY]):
                    found.append((j, record[HEADER + k * ENTRY]))
        return found

    def admit(self, i: int) -> None:
        """Take in the row that was read last, which is row `i`."""
        for k in range(self.unusual_count):
            self.note(self.unusual[k], i)
        phase = self.rows % STRIDE
        if self.rows < FIRST_ROWS or phase <= 1:
            for j in range(self.columns):
                self.measure(j, 1.0 if self.rows < FIRST_ROWS else 1.0 * phase * STRIDE)
        self.rows += 1

    def all_in_bands(self, start: int, rows: int) -> bool:
        """The quick path, for the rows between two that are measured."""
        for j in range(self.features):
            if leaves_band(self.x, start, rows, j, self.lows[j], self.highs[j]):
                return False
        for j in range(self.targets):
            k = self.features + j
            if leaves_band(self.y, start, rows, j, self.lows[k], self.highs[k]):
                return False
        k = self.features + self.targets
        return k == self.columns or not leaves_band(
            self.w, start, rows, 0, self.lows[k], self.highs[k]
        )

    def read(self, i: int) -> None:
        row, lows, highs, unusual = self.row, self.lows, self.highs, self.unusual
        for j in range(self.features):
            row[j] = self.x[i, j]
        for j in range(self.targets):
            row[self.features + j] = self.y[i, j]
        if self.features + self.targets < self.columns:
            row[self.columns - 1] = self.w[i, 0]
        count = 0
        for j in range(self.columns):
            if row[j] < lows[j] or row[j] > highs[j]:
                unusual[count] = j
                count += 1
        self.unusual_count = count

    def is_doubtful(self, j: int) -> bool:
        """An outlying value that keeps coming and is admitted is doubted ever less often."""
        record, value = self.records + j * RECORD, self.row[j]
        if not is_outlying(record, value):
            return False
        entries, size = record + HEADER, int(record[SIZE])
        place = place_of(entries, size, value)
        entry = entries + place * ENTRY
        if place == size or entry[VALUE] != value:
            return True
        if entry[RUNS] < KEPT and entry[LAST_ROW] != self.rows - 1:
            return True
        count = int(entry[COUNT])
        return count < KEPT or count & (count - 1) == 0

    def note(self, j: int, i: int) -> None:
        record, value = self.records + j * RECORD, self.row[j]
        entries, size = record + HEADER, int(record[SIZE])
        place = place_of(entries, size, value)
        entry = entries + place * ENTRY
        if place < size and entry[VALUE] == value:
            entry[COUNT] += 1
            entry[RUNS] += entry[LAST_ROW] != self.rows - 1
            entry[LAST_ROW] = self.rows
            return
        if size == KEPT and place == HALF:
            return
        # When all places are taken, the innermost entry on the value's own side gives way.
        if size == KEPT and place > HALF:
            place -= 1
            for k in range(HALF * ENTRY, place * ENTRY):
                entries[k] = entries[k + ENTRY]
        else:
            for k in range((HALF - 1 if size == KEPT else size) * ENTRY - 1, place * ENTRY - 1, -1):
                entries[k + ENTRY] = entries[k]
        entry = entries + place * ENTRY
        entry[VALUE], entry[LAST_ROW] = value, self.rows
        entry[COUNT] = entry[RUNS] = 1.0
        entry[PART], entry[OFFSET] = self.parts[i], self.offsets[i]
        if size < KEPT:
            record[SIZE] += 1
            record[CENTRE] = entries[size // 2 * ENTRY]
        self.set_band(j)

    def measure(self, j: int, rows: float) -> None:
        """The value stands for so many rows. With none, it only serves as the previous one."""
        record, value = self.records + j * RECORD, self.row[j]
        if value == record[PREVIOUS] or value != value:
            return
        record[PREVIOUS] = value
        record[MOVES] += rows
        if record[SIZE] == KEPT:
            low = record[HEADER + KEPT // 3 * ENTRY]
            high = record[HEADER + (KEPT - 1 - KEPT // 3) * ENTRY]
            record[DEVIATIONS] += rows * fabs(min(max(value, low), high) - record[CENTRE])
            record[MEASURED] += rows

    def set_bands(self) -> None:
        for j in range(self.columns):
            self.set_band(j)

    def set_band(self, j: int) -> None:
        """Values in the band are passed over: after the first rows, all among ordinary entries."""
        record = self.records + j * RECORD
        entries, first, last = record + HEADER, 0, int(record[SIZE]) - 1
        if last < 0 or self.rows < FIRST_ROWS:
            self.lows[j], self.highs[j] = INFINITY, -INFINITY
            return
        while is_outlying(record, entries[first * ENTRY]):
            first += 1
        while is_outlying(record, entries[last * ENTRY]):
            last -= 1
        self.lows[j], self.highs[j] = entries[first * ENTRY], entries[last * ENTRY]


def leaves_band(block: Any, start: int, rows: int, j: int, low: float, high: float) -> bool:
    outside = 0
    for i in range(start, start + rows):
        outside |= (block[i, j] < low) | (block[i, j] > high)
    return outside != 0


def is_outlying(record: Doubles, value: float) -> bool:
    """Whether `value` lies beyond the inner entries by their width, or alone is negative."""
    size = int(record[SIZE])
    if not size:
        return True
    low = record[HEADER + size // 3 * ENTRY]
    high = record[HEADER + (size - 1 - size // 3) * ENTRY]
    return max(low - value, value - high) > high - low or value < 0 <= low


def place_of(entries: Doubles, size: int, value: float) -> int:
    """How many entries are below `value`."""
    place = 0
    for k in range(size):
        place += entries[k * ENTRY] < value
    return place
