"""Weighted sums of error terms, and the target's spread, under any kind of forgetting."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import inf as INFINITY
    from math import nan as NAN

    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.base.ring import Ring
    from streamreg.kernels.base.vectors import clear, copy, dot, doubles

    # The sums of some rows, decayed to TICK: the target's mean in two parts and its sum of
    # squares, then the weighted terms. The .pxd has the same names for the compiler.
    TICK, COUNT, WEIGHT, MEAN, CARRY, SPREAD, TERMS = range(7)

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles


class Tally:
    """Nothing is ever subtracted, so a huge error leaves no trace once it is out of the window.

    A window is split in two: `suffixes` has the sums from each older row up to `split`, and
    `newer` those of the rest. Both are brought up to date on reading, at O(1) a row. Rows that
    came very late are in a heap, and `subtrees` has the sums under each of its nodes.
    """

    def __init__(self, terms: int, clock: Clock) -> None:
        self.clock = clock
        self.width = TERMS + terms
        self.data = np.zeros(3 * self.width)
        self.row = doubles(self.data)
        self.newer = self.row + self.width
        self.total = self.newer + self.width
        self.ring = Ring(1 + self.width) if clock.window > 0 else None
        self.split = self.first = self.newer_end = self.subtree_room = 0
        if self.ring is not None and not clock.window_in_time and clock.window > self.ring.limit:
            raise ValueError(f"a metric's window holds at most {self.ring.limit:,} rows")

    def add(self, y: float, w: float, t: float) -> None:
        """Count a row whose weighted terms are in `row`. With no weight it only moves the clock."""
        if self.clock.needs_time:
            self.add_in_time(y, w, t)
        else:
            self.count_row(y, w, t)

    def may_run_python(self) -> bool:
        """Whether the next `add` may make a list or an array."""
        if self.ring is not None and self.ring.tail - self.ring.head > self.ring.mask:
            return True
        return self.clock.needs_time

    def add_in_time(self, y: float, w: float, t: float) -> None:
        if self.ring is not None and self.clock.window_in_time:
            self.ring.check_room(t - self.clock.window)
        if self.clock.expects(t):
            self.count_row(y, w, t)
        else:
            self.hear(y, w, t)

    def hear(self, y: float, w: float, t: float) -> None:
        provisional = not self.clock.established
        released = self.clock.hear(t, [y, w] + [self.row[k] for k in range(TERMS, self.width)])
        if provisional and released:
            self.forget()
        for time, row in released:
            self.load(row)
            self.count_row(row[0], row[1], time)

    def load(self, waiting_row: list[float]) -> None:
        for k in range(TERMS, self.width):
            self.row[k] = waiting_row[2 + k - TERMS]

    def forget(self) -> None:
        clear(self.newer, self.width)
        self.split = self.newer_end = 0
        if self.ring is not None:
            self.ring.drop(INFINITY)

    def count_row(self, y: float, w: float, t: float) -> None:
        self.clock.advance(t)
        if self.ring is not None:
            self.slide(y, w)
        elif w > 0:
            self.describe(self.row, y, w)
            self.combine(self.newer, self.row)

    def slide(self, y: float, w: float) -> None:
        assert self.ring is not None
        self.ring.drop(self.clock.row_horizon)
        if w > 0 and self.clock.row_key > self.clock.row_horizon:
            row = self.ring.insert(self.clock.row_key) + 1
            self.describe(row, y, w)
            for k in range(TERMS, self.width):
                row[k] = self.row[k]
            if 0 <= self.ring.latest < self.split:
                self.split = self.newer_end = 0
            elif 0 <= self.ring.latest < self.newer_end:
                self.combine(self.newer, row)
                self.newer_end += 1

    def add_group(self, y: Doubles, w: Doubles, spare: Doubles, size: int) -> None:
        """Count rows whose summed terms are in `row`, if nothing is forgotten. Overwrites all."""
        for i in range(size):
            spare[i] = 1.0
        weight = dot(w, spare, size)
        # A second pass corrects the mean's rounding, so that equal targets have no spread at all.
        mean = dot(w, y, size) / weight
        for i in range(size):
            spare[i] = y[i] - mean
        mean += dot(w, spare, size) / weight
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
        """Write the sums of the latest row alone, but for its terms."""
        sums[TICK], sums[COUNT], sums[WEIGHT] = self.clock.row_tick, 1.0, w
        sums[MEAN], sums[CARRY], sums[SPREAD] = y, 0.0, 0.0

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
            if self.ring.late.count:
                self.combine(total, self.late_sums())
        self.combine(total, self.newer)
        return total

    def late_sums(self) -> Doubles:
        assert self.ring is not None
        late = self.ring.late
        # A heap that has changed its capacity has marked every node as changed.
        if self.subtree_room != late.capacity:
            self.subtree_data = np.empty(late.capacity * self.width)
            self.subtrees, self.subtree_room = doubles(self.subtree_data), late.capacity
        return self.subtree(0)

    def subtree(self, node: int) -> Doubles:
        assert self.ring is not None
        late, sums = self.ring.late, self.subtrees + node * self.width
        if late.changed[node]:
            copy(sums, late.at(node) + 1, self.width)
            for child in range(2 * node + 1, min(2 * node + 3, late.count)):
                self.combine(sums, self.subtree(child))
            late.changed[node] = 0.0
        return sums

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
        clock, theirs = self.clock, self.clock.restarted()
        theirs.set_state(later["clock"])
        if theirs.established and not clock.established:
            self.forget()
        rows_before = clock.rows
        again = clock.merge(theirs)
        if self.ring is None:
            self.combine(self.newer, doubles(later["sums"]))
        elif theirs.established:
            added = np.concatenate([later["ring"]["rows"], later["ring"]["late"]])
            if not clock.window_in_time:
                added[:, 0] += rows_before
            ours = self.ring.get_state()
            rows = np.concatenate([ours["rows"], ours["late"], added])
            rows = rows[np.argsort(rows[:, 0], kind="stable")]
            kept = rows[rows[:, 0] > clock.horizon()]
            self.ring.set_state({"head": 0, "rows": kept, "late": kept[:0]})
            self.split = self.newer_end = 0
        for time, row in again:
            self.load(row)
            self.add(row[0], row[1], time)

    def get_state(self) -> dict[str, Any]:
        return {
            "clock": self.clock.get_state(),
            "sums": self.data[self.width : 2 * self.width].copy() if self.ring is None else None,
            "ring": None if self.ring is None else self.ring.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.clock.set_state(state["clock"])
        self.clock.check_waiting(2 + self.width - TERMS, 2 + self.width - TERMS)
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
