"""A running median of positive numbers of any size."""

from __future__ import annotations

import cython

if not cython.compiled:
    from math import exp, fabs

# Numbers on one side of the median for this many rows running suggest that it is off.
PATIENCE = 6.0


class Median:
    """Moves `value` by a small multiplicative `step` towards each number, at O(1) a row.

    The steps lengthen while the numbers stay on one side, so that after a true change it catches
    up within some tens of rows.
    """

    def __init__(self, step: float) -> None:
        self.step = step
        self.value = self.run = self.rows = 0.0

    def track(self, size: float) -> None:
        if not 0 < size < 1e200:
            return
        self.rows += 1
        if self.value == 0:
            self.value = size
            return
        side = 1.0 if size > self.value else -1.0
        self.run = self.run + side if self.run * side > 0 else side
        step = max(self.step, 1 / self.rows) * max(1.0, fabs(self.run) - PATIENCE)
        moved = self.value * exp(side * step)
        self.value = moved if fabs(self.run) <= PATIENCE or (size - moved) * side > 0 else size

    def get_state(self) -> list[float]:
        return [self.value, self.run, self.rows]

    def set_state(self, state: list[float]) -> None:
        self.value, self.run, self.rows = state
