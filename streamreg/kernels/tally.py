"""Weighted sums of error terms, and the target's spread, under any kind of forgetting."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import nan as NAN

    from streamreg.kernels.clock import Clock
    from streamreg.kernels.ring import Ring
    from streamreg.kernels.vectors import clear, copy, dot, doubles

    # The sums of some rows, decayed to TICK: the target's mean in two parts and its sum of
    # squares, then the weighted terms. The .pxd has the same names for the compiler.
    TICK, COUNT, WEIGHT, MEAN, CARRY, SPREAD, TERMS = range(7)

if TYPE_CHECKING:
    from streamreg.kernels.pointers import Doubles


class Tally:
    """Nothing is ever subtracted, so a huge error leaves no trace once it is out of the window.

    A window is split in two: `suffixes` has the sums from each older row up to `split`, and
    `newer` those of the rest. Both are brought up to date on reading, at O(1) a row.
    """

    def __init__(self, terms: int, clock: Clock) -> None:
        self.clock = clock
        self.width = TERMS + terms
        self.data = np.zeros(3 * self.width)
        self.row = doubles(self.data)
        self.newer = self.row + self.width
        self.total = self.newer + self.width
        self.ring = Ring(1 + self.width) if clock.window > 0 else None
        self.split = self.first = self.newer_end = 0
        if self.ring is not None and not clock.window_in_time and clock.window > self.ring.limit:
            raise ValueError(f"a metric's window holds at most {self.ring.limit:,} rows")

    def add(self, y: float, w: float, t: float) -> None:
        """Count a row whose weighted terms are in `row`. With no weight it only moves the clock."""
        if self.ring is not None and self.clock.window_in_time:
            self.ring.check_room(t - self.clock.window)
        self.clock.advance(t)
        if self.ring is None:
            if w > 0:
                self.describe(self.row, y, w)
                self.combine(self.newer, self.row)
        elif w > 0 and self.clock.row_key > self.clock.row_horizon:
            row = self.ring.slide(self.clock.row_horizon, self.clock.row_key)
            self.describe(row, y, w)
            if self.ring.latest < self.split:
                self.split = self.newer_end = 0
            elif self.ring.latest < self.newer_end:
                self.combine(self.newer, row)
                self.newer_end += 1
        else:
            self.ring.head = self.ring.expired(self.clock.row_horizon)

    def add_group(self, y: Doubles, w: Doubles, size: int) -> None:
        """Count rows whose summed terms are in `row`, if nothing is forgotten. Overwrites y, w."""
        weight = 0.0
        for i in range(size):
            weight += w[i]
        # A second pass corrects the mean's rounding, so that equal targets have no spread at all.
        mean = dot(w, y, size) / weight
        error = 0.0
        for i in range(size):
            error += w[i] * (y[i] - mean)
        mean += error / weight
        for i in range(size):
            y[i] -= mean
        carry = dot(w, y, size) / weight
        for i in range(size):
            y[i] -= carry
            w[i] *= y[i]
        self.describe(self.row, mean, weight)
        self.row[COUNT], self.row[CARRY], self.row[SPREAD] = size, carry, dot(w, y, size)
        self.combine(self.newer, self.row)

    def describe(self, sums: Doubles, y: float, w: float) -> None:
        """Write the sums of the latest row alone."""
        sums[TICK], sums[COUNT], sums[WEIGHT] = self.clock.row_tick, 1.0, w
        sums[MEAN], sums[CARRY], sums[SPREAD] = y, 0.0, 0.0
        for k in range(TERMS, self.width):
            sums[k] = self.row[k]

    def combine(self, sums: Doubles, other: Doubles) -> None:
        """Add `other` to `sums` (Chan, Golub and LeVeque 1979), at the later of their ticks."""
        if other[COUNT] == 0:
            return
        if sums[COUNT] == 0:
            copy(sums, other, self.width)
            return
        kept = taken = 1.0
        if self.clock.half_life > 0:
            kept = self.clock.decay(other[TICK] - sums[TICK])
            taken = self.clock.decay(sums[TICK] - other[TICK])
            sums[TICK] = max(sums[TICK], other[TICK])
        old, new = kept * sums[WEIGHT], taken * other[WEIGHT]
        share = new / (old + new)
        gap = (other[MEAN] - sums[MEAN]) + (other[CARRY] - sums[CARRY])
        sums[SPREAD] = kept * sums[SPREAD] + taken * other[SPREAD] + old * share * gap * gap
        if share > 0.5:
            sums[MEAN], sums[CARRY] = other[MEAN], other[CARRY]
            share = -old / (old + new)
        step = share * gap + sums[CARRY]
        moved = sums[MEAN] + step
        sums[CARRY] = step - (moved - sums[MEAN])
        sums[MEAN] = moved
        sums[COUNT] += other[COUNT]
        sums[WEIGHT] = old + new
        for k in range(TERMS, self.width):
            sums[k] = kept * sums[k] + taken * other[k]

    def sums(self) -> Doubles:
        """The sums of the rows that are remembered."""
        total = self.total
        clear(total, self.width)
        if self.ring is not None:
            if self.ring.head >= self.split:
                self.fold()
            for position in range(self.newer_end, self.ring.tail):
                self.combine(self.newer, self.ring.at(position) + 1)
            self.newer_end = self.ring.tail
            self.combine(total, self.suffixes + (self.ring.head - self.first) * self.width)
        self.combine(total, self.newer)
        return total

    def fold(self) -> None:
        """Sum the older half only, so that a late row seldom lands among the suffixes."""
        assert self.ring is not None
        ring, width = self.ring, self.width
        older = (ring.tail - ring.head + 1) // 2
        self.first = ring.head
        self.split = self.newer_end = ring.head + older
        self.suffix_data = np.zeros((older + 1) * width)
        self.suffixes = doubles(self.suffix_data)
        clear(self.newer, width)
        for k in range(older - 1, -1, -1):
            suffix = self.suffixes + k * width
            copy(suffix, suffix + width, width)
            self.combine(suffix, ring.at(ring.head + k) + 1)

    def merge(self, later: dict[str, Any]) -> None:
        """Take in the state of a tally, with no half-life, of the rows after this one's."""
        clock = self.clock
        rows_before = clock.rows
        clock.rows += later["clock"][0]
        clock.now = max(clock.now, later["clock"][1])
        if self.ring is None:
            self.combine(self.newer, doubles(later["sums"]))
            return
        added = later["ring"]["rows"].copy()
        if not clock.window_in_time:
            added[:, 0] += rows_before
        rows = np.concatenate([self.ring.get_state()["rows"], added])
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        self.ring.set_state({"head": 0, "rows": rows[rows[:, 0] > clock.horizon()]})
        self.split = self.newer_end = 0

    def get_state(self) -> dict[str, Any]:
        return {
            "clock": [self.clock.rows, self.clock.now],
            "sums": self.data[self.width : 2 * self.width].copy() if self.ring is None else None,
            "ring": None if self.ring is None else self.ring.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.clock.rows, self.clock.now = state["clock"]
        self.split = self.newer_end = 0
        if self.ring is None:
            self.data[self.width : 2 * self.width] = state["sums"]
        else:
            self.ring.set_state(state["ring"])


def r_squared(sums: Doubles) -> float:
    """1 − Σ w·r² / Σ w·(y − ȳ)², where the first term is the squared error."""
    if sums[COUNT] < 2:
        return NAN
    if sums[SPREAD] == 0:
        return 1.0 if sums[TERMS] == 0 else 0.0
    return 1 - sums[TERMS] / sums[SPREAD]
