"""What LMS keeps of each feature."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.base.pointers import prefetch
    from streamreg.kernels.base.vectors import aligned_zeros, doubles

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Indices
    from streamreg.table import Floats

SAVED_FIELDS, FIELDS = 8, 11


class Features:
    """One array for each field, so that a dense row's loops are vectorised. By slot:

    coef    in the user's units
    mean    0 unless the feature is centred
    spread  Σ w·x², about `mean`
    seen    the rows in which it was not 0; −1 while it is centred
    gain    its step size over the common one
    stamp   the rule's `elapsed` when its penalties were last paid
    pull    the recent gradient over l1, within ±1, which holds a zero coefficient at zero
    run     how many of the rows where it stood out were outliers, running; signed by side
    mark    the rule's `mark` when it was last found in a row

    And by place in the present row: its `offset` from the mean, and that `scaled` by its gain.
    """

    def __init__(self) -> None:
        self.data = np.zeros((FIELDS, 0))
        self.reserve(1)

    def reserve(self, count: int) -> None:
        present = self.data.shape[1]
        if count <= present:
            return
        capacity: int = max(count, 2 * present)
        capacity += -capacity & 3
        if capacity > 64:
            # An odd number of cache lines, so that a feature's fields do not compete for one.
            capacity = 8 * ((capacity + 7) // 8 | 1)
        data = aligned_zeros(FIELDS * capacity).reshape(FIELDS, capacity)
        data[: SAVED_FIELDS + 1, :present] = self.data[: SAVED_FIELDS + 1]
        self.data = data
        self.coef = doubles(data.reshape(-1))
        self.mean = self.coef + capacity
        self.spread = self.mean + capacity
        self.seen = self.spread + capacity
        self.gain = self.seen + capacity
        self.stamp = self.gain + capacity
        self.pull = self.stamp + capacity
        self.run = self.pull + capacity
        self.mark = self.run + capacity
        self.offset = self.mark + capacity
        self.scaled = self.offset + capacity

    def fetch(self, slots: Indices, size: int) -> None:
        """Ask memory at once for all that a sparse row's step will need."""
        for k in range(size):
            prefetch(self.coef + slots[k])
            prefetch(self.mean + slots[k])
            prefetch(self.spread + slots[k])
            prefetch(self.seen + slots[k])
            prefetch(self.gain + slots[k])

    def fields(self, count: int) -> Floats:
        """A view of the first `count` features, with a row for each field from `coef` to `run`."""
        return self.data[:SAVED_FIELDS, :count]
