"""Takes rows out of a state as they leave its window, without letting rounding errors build up."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.exact.factor import factor_length
from streamreg.kernels.exact.squared import squared_length

if not cython.compiled:
    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.base.ring import Ring
    from streamreg.kernels.base.vectors import copy, doubles
    from streamreg.kernels.exact.factor import Factor

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

# A row in the ring is its key, then these.
TICK, WEIGHT, VALUES = 1, 2, 3

# A pivot that has fallen to this share of its peak has lost two digits.
CANCELLED = 0.01
MOST_SUFFIXES = 64
RENEW_AFTER_WINDOWS = 4
FACTOR_OBJECT_BYTES = 400


def bring_up_to_date(factor: Factor, clock: Clock) -> None:
    """Decay `factor` to the clock's present."""
    tick = clock.tick()
    if clock.half_life > 0 and tick > factor.tick:
        factor.decay(clock.decay(tick - factor.tick))
    factor.tick = tick


def suffix_gap(size: int, rows: int) -> int:
    """With this gap the suffixes take less room than the rows do."""
    return max(2 * size + 16, rows // MOST_SUFFIXES)


def window_bytes(size: int, rows: int, fading: bool) -> int:
    """What a window gains by filling: a ring whose length is a power of 2, and the suffixes."""
    suffixes = rows // suffix_gap(size, rows) + 1
    suffix = FACTOR_OBJECT_BYTES + 8 * factor_length(size)
    if fading:
        suffix += FACTOR_OBJECT_BYTES + 8 * squared_length(size)
    return (8 * (VALUES + size) << rows.bit_length()) + suffixes * suffix


def row_bytes(size: int) -> int:
    """About the most that a row takes, with the ring's spare room and its share of the suffixes."""
    return 3 * 8 * (VALUES + size)


class Window:
    """Keeps `total` equal to the state of the rows in the ring.

    A row leaves by a rotation with negative weight. When that cancels digits, the state is put
    together again from parts that never had a row removed: `suffixes[k]`, the state of the
    k·`gap` rows before position `split`, and `newer`, that of the rows after it. Those are made
    at most once a window, so the cost of a row does not grow with the window's length.
    """

    def __init__(self, total: Factor, clock: Clock) -> None:
        self.total = total
        self.clock = clock
        self.ring = Ring(VALUES + total.size)
        self.newer = total.duplicate()
        self.suffixes: list[Factor] = []
        self.split = self.newer_end = self.removals = 0
        self.gap = 1
        self.peak_data = np.zeros(total.size + 1)
        self.peaks = doubles(self.peak_data)
        self.reset_peaks()

    def push(self, values: Doubles, weight: float) -> None:
        """Remember the clock's last row, which is already in `total`."""
        row = self.ring.insert(self.clock.row_key)
        if 0 <= self.ring.latest < self.newer_end:
            # A late row has moved others, so the parts no longer match their positions.
            self.split = self.newer_end = 0
        row[TICK] = self.clock.row_tick
        row[WEIGHT] = weight
        copy(row + VALUES, values, self.total.size)

    def expire(self) -> None:
        ring, total, horizon = self.ring, self.total, self.clock.row_horizon
        end = ring.expired(horizon)
        if end == ring.head and ring.late.least() > horizon:
            return
        for j in range(total.size):
            self.peaks[j] = max(self.peaks[j], total.pivots[j])
        self.peaks[total.size] = max(self.peaks[total.size], total.weight)
        self.removals += end - ring.head
        if self.removals > RENEW_AFTER_WINDOWS * (ring.tail - end + ring.late.count):
            ring.drop(horizon)
            self.renew()
            return
        sound = True
        while sound and ring.head < end:
            sound = self.remove_row(ring.at(ring.head))
            ring.head += 1
        ring.head = end
        while ring.late.count and ring.late.least() <= horizon:
            sound = sound and self.remove_row(ring.late.at(0))
            ring.late.pop()
            self.removals += 1
        if not sound or self.lost_digits():
            self.rebuild()

    def remove_row(self, row: Doubles) -> bool:
        decay = self.clock.decay(self.total.tick - row[TICK])
        return row[WEIGHT] * decay == 0 or self.total.remove(row + VALUES, row[WEIGHT], decay)

    def lost_digits(self) -> bool:
        total = self.total
        lost = total.weight < CANCELLED * self.peaks[total.size]
        for j in range(total.size):
            lost |= total.pivots[j] < CANCELLED * self.peaks[j]
        return lost

    def add_row(self, factor: Factor, position: int) -> None:
        row = self.ring.at(position)
        decay = self.clock.decay(factor.tick - row[TICK])
        if row[WEIGHT] * decay > 0:
            factor.add(row + VALUES, row[WEIGHT], decay, 0)

    def rebuild(self) -> None:
        ring, total = self.ring, self.total
        if ring.late.count or ring.head >= self.split or ring.count() < 2 * self.gap:
            self.renew()
            return
        steps = (self.split - ring.head) // self.gap
        suffix = self.suffixes[steps]
        total.assign(suffix)
        bring_up_to_date(total, self.clock)
        for position in range(ring.head, self.split - steps * self.gap):
            self.add_row(total, position)
        bring_up_to_date(self.newer, self.clock)
        for position in range(self.newer_end, ring.tail):
            self.add_row(self.newer, position)
        self.newer_end = ring.tail
        total.merge(self.newer)
        self.reset_peaks()

    def renew(self) -> None:
        """Learn the window afresh, newest row first, keeping the states passed on the way."""
        ring, total = self.ring, self.total
        ring.settle()
        rows = ring.count()
        self.gap = suffix_gap(total.size, rows)
        self.split = self.newer_end = ring.tail
        self.removals = 0
        total.reset()
        self.newer.assign(total)
        for taken in range(rows + 1):
            if taken % self.gap == 0:
                if taken // self.gap == len(self.suffixes):
                    self.suffixes.append(Factor(total.size))
                suffix = self.suffixes[taken // self.gap]
                suffix.assign(total)
            if taken < rows:
                self.add_row(total, ring.tail - 1 - taken)
        del self.suffixes[rows // self.gap + 1 :]
        self.reset_peaks()

    def reset_peaks(self) -> None:
        copy(self.peaks, self.total.pivots, self.total.size)
        self.peaks[self.total.size] = self.total.weight

    def rearranged(self, total: Factor, columns: list[int]) -> Window:
        """This window around `total`, which is the `select(columns)` of the present state."""
        ring = self.ring.get_state()
        chosen = np.array(columns, dtype=np.intp)
        for part in "rows", "late":
            values = np.where(chosen >= 0, ring[part][:, VALUES + chosen], 0.0)
            ring[part] = np.hstack([ring[part][:, :VALUES], values])
        window = Window(total, self.clock)
        window.ring.set_state(ring)
        window.peak_data[: total.size] = np.where(chosen >= 0, self.peak_data[chosen], 0.0)
        window.removals = self.removals
        return window

    def get_state(self) -> dict[str, Any]:
        return {
            "ring": self.ring.get_state(),
            "newer": self.newer.get_state(),
            "suffixes": [suffix.get_state() for suffix in self.suffixes],
            "marks": [self.split, self.gap, self.newer_end, self.removals],
            "peaks": self.peak_data.copy(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.ring.set_state(state["ring"])
        self.newer = Factor.from_state(state["newer"])
        self.suffixes = [Factor.from_state(suffix) for suffix in state["suffixes"]]
        self.split, self.gap, self.newer_end, self.removals = state["marks"]
        self.peak_data[:] = state["peaks"]
        sizes = {part.size for part in [self.total, self.newer, *self.suffixes]}
        reach = self.gap * len(self.suffixes)
        in_order = self.gap > 0 and 0 <= self.split <= self.newer_end <= self.ring.tail
        if len(sizes) > 1 or not in_order or self.split - self.ring.head > max(reach - 1, 0):
            raise ValueError("the saved window's parts do not fit together")
