"""The rows of a window, oldest first."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.limits import MAX_WINDOW_BYTES

if not cython.compiled:
    from streamreg.kernels.vectors import copy, doubles

if TYPE_CHECKING:
    from streamreg.kernels.pointers import Doubles
    from streamreg.table import Floats


class Ring:
    """A queue of rows, sorted by their first value, at positions from `head` up to `tail`.

    A row costs O(1), and a late one as much again for each row that it overtakes.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.limit: int = MAX_WINDOW_BYTES // (8 * width)
        self.head = self.tail = 0
        self.refill(np.empty((0, width)), 4)

    def at(self, position: int) -> Doubles:
        return self.start + (position & self.mask) * self.width

    def expired(self, horizon: float) -> int:
        """The position after the last row whose key is no greater than `horizon`."""
        position = self.head
        while position < self.tail and self.at(position)[0] <= horizon:
            position += 1
        return position

    def check_room(self, horizon: float) -> None:
        if self.tail - self.head >= self.limit and self.expired(horizon) == self.head:
            raise ValueError(
                f"the window is full at {self.limit:,} rows, the most that fit in "
                f"{MAX_WINDOW_BYTES >> 20:,} MiB; use a shorter window, or a half_life"
            )

    def insert(self, key: float) -> int:
        """Make room for a row, and return its position."""
        if self.tail - self.head > self.mask:
            self.refill(self.rows(), 2 * (self.mask + 1))
        position = self.tail
        self.tail += 1
        while position > self.head and self.at(position - 1)[0] > key:
            copy(self.at(position), self.at(position - 1), self.width)
            position -= 1
        self.at(position)[0] = key
        return position

    def slide(self, horizon: float, key: float, rest: Doubles) -> int:
        """Drop the expired rows, and add that of `key` and then `rest`. Returns its position."""
        self.head = self.expired(horizon)
        position = self.insert(key)
        row = self.at(position)
        for k in range(1, self.width):
            row[k] = rest[k - 1]
        return position

    def rows(self) -> Floats:
        return self.data.take(np.arange(self.head, self.tail) & self.mask, axis=0)

    def refill(self, rows: Floats, capacity: int) -> None:
        self.data: Floats = np.empty((capacity, self.width))
        self.start = doubles(self.data.reshape(-1))
        self.mask = capacity - 1
        self.data[np.arange(self.head, self.tail) & self.mask] = rows

    def get_state(self) -> dict[str, Any]:
        return {"head": self.head, "rows": self.rows()}

    def set_state(self, state: dict[str, Any]) -> None:
        rows = state["rows"]
        if rows.ndim != 2 or rows.shape[1] != self.width or not 0 <= state["head"] < 1 << 62:
            raise ValueError("the saved window does not fit its model")
        self.head = state["head"]
        self.tail = self.head + len(rows)
        self.refill(rows, 1 << int(rows.shape[0]).bit_length())
