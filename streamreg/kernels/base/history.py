"""The earlier values of one column for each key, looked up by row number or by time."""

from __future__ import annotations

from math import inf, nan
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import floor

if TYPE_CHECKING:
    from streamreg.table import Floats

# Of the values within this share of a lag of each other only the last is kept, to bound memory.
RESOLUTION = 1e-5
# Times in epoch seconds are rounded by about this much.
SLACK = 1e-6
MAX_KEYS = 1_000_000


class Series:
    """One key's known values in order of position. Those before `start` are no longer needed."""

    def __init__(self) -> None:
        self.positions: list[float] = []
        self.values: list[float] = []
        self.start = self.rows = self.seen = 0
        self.last = -inf

    def count_until(self, position: float) -> int:
        """The index after the last entry at or before `position`."""
        low, high = self.start, len(self.positions)
        while low < high:
            middle = (low + high) // 2
            found = self.positions[middle]
            if found <= position:
                low = middle + 1
            else:
                high = middle
        return low

    def put(self, position: float, value: float, resolution: float) -> None:
        place = self.count_until(position)
        if place > self.start:
            before = self.positions[place - 1]
            if floor(before / resolution) == floor(position / resolution):
                self.positions[place - 1], self.values[place - 1] = position, value
                return
        self.positions.insert(place, position)
        self.values.insert(place, value)

    def forget_before(self, position: float) -> None:
        """Keep the entry that is in force at `position`, and the later ones."""
        self.start = max(self.start, self.count_until(position) - 1)
        if 2 * self.start > len(self.positions) + 8:
            del self.positions[: self.start], self.values[: self.start]
            self.start = 0

    def copy(self) -> Series:
        other = Series()
        other.positions, other.values = self.positions[self.start :], self.values[self.start :]
        other.rows, other.seen, other.last = self.rows, self.seen, self.last
        return other


class Journal:
    """What undoes the blocks since a mark: each key's series as it was, or None."""

    def __init__(self, rows: int, latest: float) -> None:
        self.rows, self.latest = rows, latest
        self.series: dict[Any, Series | None] = {}
        self.later: Journal | None = None


class History:
    """A row's lag is its key's last known value at least `span` before the row's position.

    A position is a time, or else the row's number among those of its key. NaN is no value.
    """

    def __init__(self, span: float, by_time: bool) -> None:
        self.span, self.by_time = span, by_time
        self.series: dict[Any, Series] = {}
        self.rows = 0
        self.latest = nan
        self.journal: Journal | None = None

    def position(self, key: Any, t: float) -> float:
        """That of the key's next row."""
        if self.by_time:
            return t
        series = self.series.get(key)
        return 0.0 if series is None else series.rows

    def lag(self, key: Any, position: float) -> float:
        series = self.series.get(key)
        if series is None:
            return nan
        place = series.count_until(position - self.span + SLACK)
        return series.values[place - 1] if place > series.start else nan

    def guess(self, key: Any) -> float:
        """What stands for a lag that is not known: the key's last value, or else any key's."""
        series = self.series.get(key)
        if series is None or not series.values:
            return self.latest
        return series.values[len(series.values) - 1]

    def enter(self, key: Any, position: float, value: float) -> None:
        """Move on over the key's next row."""
        series = self.series.get(key)
        if series is None:
            if len(self.series) >= MAX_KEYS:
                self.forget_idle_keys()
            series = self.series[key] = Series()
        self.rows += 1
        series.rows += 1
        series.seen = self.rows
        self.put(key, position, value)
        # Two rows must agree, so that a stray time costs nothing. Times may come a lag late.
        reach = 2 * self.span if self.by_time else self.span
        series.forget_before(min(position, series.last) - reach)
        series.last = position

    def put(self, key: Any, position: float, value: float) -> None:
        """Give a row that has been entered its value."""
        series = self.series.get(key)
        if series is not None and value == value:
            series.put(position, value, self.span * RESOLUTION)
            self.latest = value

    def forget_idle_keys(self) -> None:
        """Those of the half whose last rows are the oldest."""
        ordered = []
        for series in self.series.values():
            ordered.append(series.seen)
        ordered.sort()
        middle = ordered[len(ordered) // 2]
        for key, series in list(self.series.items()):
            if series.seen < middle:
                self.keep(key)
                del self.series[key]

    def pass_rows(
        self, keys: list[Any], t: Floats, values: Floats, found: Floats, moving: bool
    ) -> None:
        """Fill `found` with each row's lag, position and guess. If `moving`, enter the rows."""
        for i in range(len(keys)):
            key = keys[i]
            position = self.position(key, t[i])
            lag = self.lag(key, position)
            found[i, 0], found[i, 1] = lag, position
            found[i, 2] = lag if lag == lag else self.guess(key)
            if moving:
                self.keep(key)
                self.enter(key, position, values[i])

    def put_rows(self, keys: list[Any], positions: Floats, values: Floats) -> None:
        for i in range(len(keys)):
            self.keep(keys[i])
            self.put(keys[i], positions[i], values[i])

    def keep(self, key: Any) -> None:
        """Note a key's series in the journal, before its first change since the mark."""
        if self.journal is not None and key not in self.journal.series:
            series = self.series.get(key)
            self.journal.series[key] = None if series is None else series.copy()

    def mark(self) -> Journal:
        """Only the caller holds it, so it costs no memory once the caller is done."""
        journal = Journal(self.rows, self.latest)
        if self.journal is not None:
            self.journal.later = journal
        self.journal = journal
        return journal

    def rewind(self, mark: Journal) -> None:
        journals = [mark]
        while (later := journals[len(journals) - 1].later) is not None:
            journals.append(later)
        for journal in reversed(journals):
            for key, series in journal.series.items():
                if series is None:
                    self.series.pop(key, None)
                else:
                    self.series[key] = series
        self.rows, self.latest, self.journal = mark.rows, mark.latest, mark
        mark.series, mark.later = {}, None

    def get_state(self) -> dict[str, Any]:
        counts, positions, values = [], [], []
        for series in self.series.values():
            size = len(series.values) - series.start
            counts.append((size, series.rows, series.seen, series.last))
            positions += series.positions[series.start :]
            values += series.values[series.start :]
        return {
            "keys": list(self.series),
            "counts": np.array(counts, dtype=float).reshape(-1, 4),
            "entries": np.array([positions, values], dtype=float),
            "rows": self.rows,
            "latest": self.latest,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.series, self.rows, self.latest = {}, state["rows"], state["latest"]
        positions, values = state["entries"].tolist()
        end = 0
        for key, (size, rows, seen, last) in zip(
            state["keys"], state["counts"].tolist(), strict=True
        ):
            series = self.series[key] = Series()
            first, end = end, end + int(size)
            if not first <= end <= len(values):
                raise ValueError("the saved lags do not add up")
            series.positions, series.values = positions[first:end], values[first:end]
            series.rows, series.seen, series.last = int(rows), int(seen), last
