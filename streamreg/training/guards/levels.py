"""Tells a lasting change of level or unit from scattered garbage and from a stuck sensor."""

from __future__ import annotations

import statistics
from typing import Any

import msgspec

from streamreg.training.guards.column import Column, count_nines, distance_outside

ROWS_TO_FOLLOW = 30
# Each ordinary row takes back this much of a wild one, so scattered garbage never adds up.
_FADING = 1 / 8
_MOST_STREAKS, _MOST_CHANGES = 1000, 20


class LevelChange(msgspec.Struct, frozen=True):
    """A column that lay from `low` to `high` is about `level`, and is learned from this record."""

    column: str
    low: float
    high: float
    level: float
    part: str
    offset: int


class _Streak(msgspec.Struct):
    """A column's recent wild values, in all rows or in those of one key."""

    score: float = 0.0
    next_row: int = 0
    values: list[float] = []


class Levels:
    """Each method takes a value as the change that it would be, and returns one that has lasted."""

    def __init__(self) -> None:
        self.changes: list[LevelChange] = []
        """The latest ones."""
        self.leaps: dict[str, tuple[LevelChange, list[float]]] = {}
        """For a column, a far value that was learned, and the values since."""
        self._streaks: dict[tuple[str, str | None], _Streak] = {}

    def add_wild(
        self, wild: LevelChange, key: str | None, row: int, column: Column
    ) -> LevelChange | None:
        """`row` counts the rows of `key`, or all rows if that is None."""
        streak = self._streaks.pop((wild.column, key), None) or _Streak()
        self._streaks[wild.column, key] = streak
        if len(self._streaks) > _MOST_STREAKS:
            del self._streaks[next(iter(self._streaks))]
        streak.score = max(0.0, streak.score - _FADING * max(0, row - streak.next_row))
        streak.next_row = row + 1
        if not streak.score:
            streak.values = []
        # One value again and again is a stuck sensor, unless the column has always been like that.
        votes, value = ROWS_TO_FOLLOW // (3 if column.is_discrete else 10), wild.level
        if streak.values.count(value) < votes or (column.holds_values and not count_nines(value)):
            streak.score += 1
            streak.values = [*streak.values[1 - ROWS_TO_FOLLOW :], value]
        return self._record(wild, streak.values) if streak.score >= ROWS_TO_FOLLOW else None

    def add_after_leap(self, name: str, value: float) -> LevelChange | None:
        leap, values = self.leaps[name]
        values.append(value)
        if len(values) < ROWS_TO_FOLLOW:
            return None
        del self.leaps[name]
        far = [v for v in values if distance_outside(v, leap.low, leap.high) > leap.high - leap.low]
        return self._record(leap, far) if 5 * len(far) > len(values) else None

    def merge(self, later: Levels, began: Levels) -> None:
        self.leaps = later.leaps
        self._streaks |= {k: s for k, s in later._streaks.items() if s != began._streaks.get(k)}
        new = [change for change in later.changes if change not in began.changes]
        self.changes = [*self.changes, *new][-_MOST_CHANGES:]

    def get_state(self) -> Any:
        parts = {"changes": self.changes, "leaps": self.leaps}
        return msgspec.to_builtins(parts | {"streaks": list(self._streaks.items())})

    def set_state(self, state: Any) -> None:
        self.changes = msgspec.convert(state["changes"], list[LevelChange])
        self.leaps = msgspec.convert(state["leaps"], dict[str, tuple[LevelChange, list[float]]])
        self._streaks = {tuple(lane): msgspec.convert(s, _Streak) for lane, s in state["streaks"]}

    def _record(self, start: LevelChange, values: list[float]) -> LevelChange:
        change = msgspec.structs.replace(start, level=statistics.median_low(values))
        self.changes = [*self.changes, change][-_MOST_CHANGES:]
        self.leaps.pop(change.column, None)
        self._streaks = {k: s for k, s in self._streaks.items() if k[0] != change.column}
        return change
