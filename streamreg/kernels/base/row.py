"""One checked row on its way to a learner."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.base.vectors import clear, doubles, indices

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles


class Row:
    """Feature `slots[k]` has `values[k]`, for k under `size`; any other feature is absent.

    `in_order` promises that `slots[k]` is k. A learner writes its `predictions`, one a target.
    """

    def __init__(self) -> None:
        self.size = self.capacity = 0
        self.in_order = True
        self.w = 1.0
        self.t = 0.0
        self.reserve(4)
        self.reserve_targets(1)

    def reserve(self, capacity: int) -> None:
        """Make room for this many features. It may discard the present ones."""
        if capacity > self.capacity:
            self.value_data = np.zeros(capacity)
            self.slot_data = np.zeros(capacity, dtype=np.intp)
            self.values = doubles(self.value_data)
            self.slots = indices(self.slot_data)
            self.capacity = capacity

    def reserve_targets(self, count: int) -> None:
        self.target_data = np.zeros(2 * count + 1)
        self.targets = doubles(self.target_data)
        self.predictions = self.targets + count

    def scatter(self, dense: Doubles, width: int) -> None:
        if self.in_order and self.size == width:
            for k in range(width):
                dense[k] = self.values[k]
            return
        clear(dense, width)
        for k in range(self.size):
            dense[self.slots[k]] = self.values[k]
