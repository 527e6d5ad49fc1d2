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
        self.head = self.tail = self.latest = 0
        self.keep(np.empty((4, width)))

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
            self.grow()
        position = self.tail
        self.tail += 1
        while position > self.head and self.at(position - 1)[0] > key:
            copy(self.at(position), self.at(position - 1), self.width)
            position -= 1
        self.at(position)[0] = key
        return position

    def slide(self, horizon: float, key: float) -> Doubles:
        """Drop the expired rows, and add one at position `latest`. Returns it, after its key."""
        self.head = self.expired(horizon)
        self.latest = self.insert(key)
        return self.at(self.latest) + 1

    def grow(self) -> None:
        # In both halves, each row is where either value of the mask's new bit will look for it.
        self.keep(np.concatenate([self.data, self.data]))

    def rows(self) -> Floats:
        return self.data.take(np.arange(self.head, self.tail) & self.mask, axis=0)

    def keep(self, data: Floats) -> None:
        self.data = data
        self.start = doubles(data.reshape(-1))
        self.mask = len(data) - 1

    def get_state(self) -> dict[str, Any]:
        return {"head": self.head, "rows": self.rows()}

    def set_state(self, state: dict[str, Any]) -> None:
        rows = state["rows"]
        if rows.ndim != 2 or rows.shape[1] != self.width or not 0 <= state["head"] < 1 << 62:
            raise ValueError("the saved window does not fit its model")
        self.head = state["head"]
        self.tail = self.head + len(rows)
        self.keep(np.empty((1 << int(rows.shape[0]).bit_length(), self.width)))
        self.data[np.arange(self.head, self.tail) & self.mask] = rows
