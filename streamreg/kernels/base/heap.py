"""The rows of a window that came too late to be sorted into its ring."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np

if not cython.compiled:
    from math import inf as INFINITY

    from streamreg.kernels.base.vectors import copy, doubles

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats


class Heap:
    """A binary heap of rows, with the least first value on top. A row costs O(log count).

    `changed` marks each node under which a row has come or gone, for whoever sums the subtrees.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.count = self.capacity = 0
        self.start: Doubles = cython.NULL

    def at(self, node: int) -> Doubles:
        return self.start + node * self.width

    def least(self) -> float:
        return self.start[0] if self.count else INFINITY

    def push(self, key: float) -> Doubles:
        """Make room for a row, and return it."""
        if self.count == self.capacity:
            self.reserve(2 * self.count + 4)
        node = self.count
        self.count += 1
        self.touch(node)
        while node > 0 and self.at((node - 1) // 2)[0] > key:
            copy(self.at(node), self.at((node - 1) // 2), self.width)
            node = (node - 1) // 2
        self.at(node)[0] = key
        return self.at(node)

    def pop(self) -> None:
        self.count -= 1
        self.touch(self.count)
        last, node = self.at(self.count), 0
        while 2 * node + 1 < self.count:
            child = 2 * node + 1
            if child + 1 < self.count and self.at(child + 1)[0] < self.at(child)[0]:
                child += 1
            if self.at(child)[0] >= last[0]:
                break
            copy(self.at(node), self.at(child), self.width)
            node = child
        copy(self.at(node), last, self.width)
        self.touch(node)

    def touch(self, node: int) -> None:
        self.changed[node] = 1.0
        while node > 0:
            node = (node - 1) // 2
            self.changed[node] = 1.0

    def reserve(self, capacity: int) -> None:
        data = np.empty(capacity * (self.width + 1) + 1)
        start = doubles(data)
        copy(start, self.start, self.count * self.width)
        self.data, self.start, self.capacity = data, start, capacity
        self.changed = start + capacity * self.width
        for node in range(capacity):
            self.changed[node] = 1.0

    def rows(self) -> Floats:
        rows = np.empty((self.count, self.width))
        if self.count:
            copy(doubles(rows.reshape(-1)), self.start, self.count * self.width)
        return rows

    def set_rows(self, rows: Floats) -> None:
        """Rows that were a heap already keep their places."""
        self.count = 0
        self.reserve(len(rows))
        values = np.append(rows, 0.0)
        source = doubles(values)
        for _ in range(len(rows)):
            copy(self.push(source[0]), source, self.width)
            source += self.width
