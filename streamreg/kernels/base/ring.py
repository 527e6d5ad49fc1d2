"""The rows of a window, oldest first."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.limits import MAX_WINDOW_BYTES

if not cython.compiled:
    from streamreg.kernels.base.heap import Heap
    from streamreg.kernels.base.vectors import copy, doubles

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

MOST_OVERTAKEN = 32
LEAST_ROOM = 4


class Ring:
    """A queue of rows, sorted by their first value, at positions from `head` up to `tail`.

    A row costs O(1). One that would overtake many others goes to the heap `late`, at O(log n).
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.limit: int = MAX_WINDOW_BYTES // (8 * width)
        self.head = self.tail = self.latest = 0
        self.late = Heap(width)
        self.reserve(0)

    def at(self, position: int) -> Doubles:
        return self.start + (position & self.mask) * self.width

    def count(self) -> int:
        return self.tail - self.head + self.late.count

    def expired(self, horizon: float) -> int:
        """The position after the last row whose key is no greater than `horizon`."""
        position = self.head
        while position < self.tail and self.at(position)[0] <= horizon:
            position += 1
        return position

    def drop(self, horizon: float) -> None:
        self.head = self.expired(horizon)
        while self.late.count and self.late.least() <= horizon:
            self.late.pop()

    def check_room(self, horizon: float) -> None:
        full = self.count() >= self.limit
        if full and self.expired(horizon) == self.head and self.late.least() > horizon:
            raise ValueError(
                f"the window is full at {self.limit:,} rows, the most that fit in "
                f"{MAX_WINDOW_BYTES >> 20:,} MiB; use a shorter window, or a half_life"
            )

    def insert(self, key: float) -> Doubles:
        """Make room for a row, and return it. `latest` is its position, or −1 if it is `late`."""
        held = self.tail - self.head
        if held > MOST_OVERTAKEN and self.at(self.tail - 1 - MOST_OVERTAKEN)[0] > key:
            self.latest = -1
            return self.late.push(key)
        if held > self.mask:
            self.reserve(held + 1)
        position = self.tail
        self.tail += 1
        while position > self.head and self.at(position - 1)[0] > key:
            copy(self.at(position), self.at(position - 1), self.width)
            position -= 1
        self.latest = position
        self.at(position)[0] = key
        return self.at(position)

    def settle(self) -> None:
        """Sort the late rows in, which moves the others, and give back room that is not needed."""
        late, count = self.late, self.count()
        if not count <= self.mask + 1 <= max(4 * count, LEAST_ROOM):
            self.reserve(count)
        if late.count == 0:
            return
        # The sorted rows move up to the far end, and both kinds are merged in from the head.
        source, self.tail = self.head + late.count, self.head + count
        for position in range(self.tail - 1, source - 1, -1):
            copy(self.at(position), self.at(position - late.count), self.width)
        position = self.head
        while late.count:
            if source < self.tail and self.at(source)[0] <= late.least():
                copy(self.at(position), self.at(source), self.width)
                source += 1
            else:
                copy(self.at(position), late.at(0), self.width)
                late.pop()
            position += 1
        late.reserve(0)

    def reserve(self, rows: int) -> None:
        """Move to an array that has room for this many rows. Each row keeps its position."""
        room = LEAST_ROOM
        while room < rows:
            room *= 2
        data = np.empty((room, self.width))
        start = doubles(data.reshape(-1))
        for position in range(self.head, self.tail):
            copy(start + (position & (room - 1)) * self.width, self.at(position), self.width)
        self.data, self.start, self.mask = data, start, room - 1

    def get_state(self) -> dict[str, Any]:
        rows = self.data.take(np.arange(self.head, self.tail) & self.mask, axis=0)
        return {"head": self.head, "rows": rows, "late": self.late.rows()}

    def set_state(self, state: dict[str, Any]) -> None:
        rows, late = state["rows"], state["late"]
        fit = rows.shape[1:] == late.shape[1:] == (self.width,)
        if not fit or not 0 <= state["head"] < 1 << 62:
            raise ValueError("the saved window does not fit its model")
        self.head = self.tail = state["head"]
        self.reserve(len(rows))
        self.tail += len(rows)
        self.data[np.arange(self.head, self.tail) & self.mask] = rows
        self.late.set_rows(late)
