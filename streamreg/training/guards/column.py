"""What a column's extremes say of one value: whether it is wild, or a code for no value."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

KEPT = 16
# A light-tailed column spans about four spreads, so this many ranges are a thousand spreads.
_WILD_RANGES = 250.0
# A Cauchy column passes this many ranges about once in 100,000 doublings of its rows.
_WILD_RANGES_OF_HEAVY_TAILS = 1e5
_MOVES_TO_WEIGH_TAILS = 64
_NINES = re.compile(r"9+\.?9*")

Span = tuple[float, float]


class Entry(NamedTuple):
    value: float
    rows: float
    runs: float
    last_row: float
    part: float
    offset: float


@dataclass(frozen=True)
class Column:
    entries: list[Entry]
    """Its lowest and highest distinct values, in rising order."""
    moves: float
    """The rows whose value differed from the one before."""
    deviation: float
    """The mean distance from its centre, or 0 if that is not known yet."""
    rows: int
    vouched: Span | None
    """Values that are known to be ordinary, however far they lie from the entries."""

    @property
    def is_discrete(self) -> bool:
        return len(self.entries) < KEPT

    @property
    def holds_values(self) -> bool:
        """Whether it mostly keeps its value from row to row, as a setting or a rare flag does."""
        return 4 * self.moves < self.rows

    def entry(self, value: float) -> Entry | None:
        return next((entry for entry in self.entries if entry.value == value), None)

    def wild_beside(self, value: float, leeway: float = 1.0) -> Span | None:
        """The range of the rest, if `value` lies about a thousand spreads outside it."""
        known = self.entry(value)
        if known and not value:
            return None
        rest = self._rest(value, self._wild_distance)
        if rest is None or distance_outside(value, *rest[:2]) <= leeway * self._wild_distance(
            *rest
        ):
            return None
        return rest[:2]

    def leaps_from(self, value: float) -> Span | None:
        """The range of the rest, if `value` is new and ten times its width outside it."""
        if self.entry(value) or self.rows < _MOVES_TO_WEIGH_TAILS or self.is_discrete:
            return None
        low, high, _ = self._rest(value, self._code_distance) or (value, value, 0)
        return (low, high) if distance_outside(value, low, high) > 10 * (high - low) else None

    def code_beside(self, value: float, rows: float, runs: float) -> Span | None:
        """The range of the rest, if coming so often so far outside it marks `value` as a code.

        The more a value looks like a code, the less distance and the fewer repeats it takes.
        """
        if not value:
            return None
        nines = count_nines(value)
        rest = self._rest(value, self._code_distance)
        if rest is None or rest[0] == rest[1]:
            return rest[:2] if rest and value < 0 <= rest[0] and nines >= 3 else None
        low, high, distinct = rest
        gap, width = distance_outside(value, low, high), high - low
        alone_negative = value < 0 <= low
        light_tails = self.moves >= _MOVES_TO_WEIGH_TAILS and width < 20 * self.deviation
        if nines >= 2 or (nines and alone_negative):
            if value > 0 and value < high:
                return None
            far = gap > width * (1 if alone_negative else self._caution(distinct))
            if far and nines >= 3 and (value < 0 or nines > 3 or light_tails):
                return low, high
            telling = far or (alone_negative and nines >= 2)
            return (low, high) if telling and rows >= 2 else None
        if distinct < 4 or any(0 < abs(e.value - value) < width for e in self.entries):
            return None
        # A setting that takes a new value keeps it, so its rows are no repeats.
        if 4 * self.moves < self.rows - rows and runs < 3:
            return None
        if alone_negative:
            far, needed = gap > width * self._caution(distinct), 2
        else:
            rounded = float(f"{value:.2g}") == value
            far = gap > self._code_distance(*rest) * (1 if rounded else 5)
            needed = 2 if light_tails and gap > 4 * width else 3
        return (low, high) if far and rows >= needed else None

    def _rest(
        self, value: float, reach: Callable[[float, float, int], float]
    ) -> tuple[float, float, int] | None:
        """The lowest, highest and number of the other entries, but for those that stand apart.

        It grows outwards from the middle ones, so that one stray does not hide the next.
        """
        others = [entry.value for entry in self.entries if entry.value != value]
        if not others:
            return (*self.vouched, 1) if self.vouched else None
        first = len(others) // 3
        last = len(others) - 1 - first
        low, high = others[first], others[last]
        if self.vouched:
            low, high = min(low, self.vouched[0]), max(high, self.vouched[1])
        while last - first + 1 < len(others):
            below = low - others[first - 1] if first else math.inf
            above = others[last + 1] - high if last + 1 < len(others) else math.inf
            if low < high and min(below, above) > reach(low, high, last - first + 1):
                break
            if below < above:
                first -= 1
                low = min(low, others[first])
            else:
                last += 1
                high = max(high, others[last])
        return low, high, last - first + 1

    def _wild_distance(self, low: float, high: float, distinct: int) -> float:
        spread = high - low
        if self.is_discrete:
            # A few values may lie close by chance. With zeros alone, any unit is possible.
            spread = max(spread, abs(low), abs(high)) or math.inf
        # Rare values, such as claims among zeros, show little of their tail.
        weight = self._tail_weight(high - low) * (10 if self.holds_values else 1)
        ranges = min(_WILD_RANGES * weight, _WILD_RANGES_OF_HEAVY_TAILS)
        evidence = max(self._evidence(distinct), 10 if self.vouched else 1)
        return spread * ranges * (1 + 100 / evidence) ** 2

    def _code_distance(self, low: float, high: float, distinct: int) -> float:
        return 2 * (high - low) * min(self._tail_weight(high - low), 10) * self._caution(distinct)

    def _caution(self, distinct: int) -> float:
        return 1 + (KEPT / self._evidence(distinct)) ** 2

    def _evidence(self, distinct: int) -> float:
        return distinct if self.is_discrete else max(self.moves, KEPT)

    def _tail_weight(self, width: float) -> float:
        """1 for light tails, whose range is some ten mean deviations; more for heavy ones."""
        if not self.deviation or self.moves < _MOVES_TO_WEIGH_TAILS:
            return 1.0
        return max(1.0, min(width / self.deviation / 10, 1e3) ** 2)


def count_nines(value: float) -> int:
    """The digits of a number such as -999 or 99.9, also in single precision. Else 0."""
    digits = f"{abs(value):.7g}"
    return digits.count("9") if _NINES.fullmatch(digits) else 0


def distance_outside(value: float, low: float, high: float) -> float:
    return max(low - value, value - high)
