"""Copies of a state, taken as the stream goes by, whose differences are its segments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.limits import MAX_SEGMENT_BYTES

if not cython.compiled:
    from math import exp2, floor

    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.base.vectors import copy, doubles, indices
    from streamreg.kernels.exact.factor import Factor

    # What a mark starts with. The .pxd has the same names for the compiler.
    AT, SIZE, WEIGHT, COUNT, COUNT2, TICK, HEAD = range(7)

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

MOST_MARKS, FEWEST_MARKS = 128, 8
# Reading a mark costs O(size³), so states of over these sizes have at most so many.
FEWER_MARKS = ((16, 64), (48, 32))
# Rows older than this hold this share of the variance, and are left as one segment.
HALF_LIVES, FADED = 3.0, 1 / 64
# A half-life takes marks for ever, so its segments are short only if there would be too few.
SHORT_SEGMENT, SHORTEST_SEGMENT = 32.0, 8.0
NEVER = 1 << 62
FIELDS = (AT, SIZE, WEIGHT, COUNT, COUNT2, TICK, HEAD)


def mark_length(size: int) -> int:
    return HEAD + 2 * size + size * (size + 1) // 2


def most_marks(size: int) -> int:
    """How many marks a state of this size keeps."""
    most = min(MOST_MARKS, MAX_SEGMENT_BYTES // (8 * mark_length(size)))
    for widest, fewer in FEWER_MARKS:
        most = min(most, fewer) if size > widest else most
    return most if most >= FEWEST_MARKS else 0


def write_mark(mark: Doubles, state: Factor, rows: float) -> None:
    """The head, the means and their low parts, and the triangle of U with D on its diagonal."""
    size = state.size
    mark[AT], mark[SIZE], mark[WEIGHT] = rows, size, state.weight
    mark[COUNT], mark[COUNT2], mark[TICK] = state.count, state.count2, state.tick
    copy(mark + HEAD, state.mean, size)
    copy(mark + HEAD + size, state.carry, size)
    mark += HEAD + 2 * size
    for i in range(size):
        row = state.upper + i * state.stride + i
        for k in range(1, size - i):
            mark[k] = row[k]
        mark[0] = state.pivots[i]
        mark += size - i


def mark_of(state: Factor, rows: float) -> Floats:
    mark = np.empty(mark_length(state.size))
    write_mark(doubles(mark), state, rows)
    return mark


class Segments:
    """Keeps a mark, which is a copy of the state, at every `length` rows since row `start`.

    `length` is a power of two, which doubles whenever the marks would outnumber `capacity`. So
    the same rows leave the same marks however they come, and a stream of n rows takes O(log n)
    rounds of them. A mark keeps the columns that the state then had, as later ones were all 0.

    The owner calls `cut` once it has learned `due` rows. With no clock, that is never.
    """

    def __init__(self, clock: Clock | None) -> None:
        self.clock: Any = clock
        self.due = NEVER
        self.capacity = self.count = self.room = 0
        self.length, self.start, self.planned = 1.0, 0.0, 0.0

    def mark(self, place: int) -> Doubles:
        return self.first + self.order[place] * self.room

    def marks(self) -> list[Floats]:
        """Views of the marks, oldest first."""
        records = [self.records[self.order[place]] for place in range(self.count)]
        return [record[: mark_length(int(record[SIZE]))] for record in records]

    def cut(self, state: Factor, rows: int) -> None:
        if self.admit(rows, state.count2, state.tick):
            write_mark(self.mark(self.count - 1), state, rows)

    def upcoming(self, rows: int, more: int) -> range:
        """After how many of the rows that follow `rows` a cut may be due."""
        if self.due > rows + more:
            return range(0)
        # Under a half-life in time, segments get shorter when the rows slow down.
        step = int(self.length / 2 if self.clock.half_life_in_time else self.length)
        return range(max(self.due - rows, 1), more + 1, step)

    def offer(self, marks: Floats) -> None:
        """Keep those of a block's marks that the loop over its rows would have cut."""
        for k in range(marks.shape[0]):
            if marks[k, AT] >= self.due and self.admit(
                marks[k, AT], marks[k, COUNT2], marks[k, TICK]
            ):
                copy(self.mark(self.count - 1), cython.address(marks[k, 0]), marks.shape[1])

    def admit(self, rows: float, count2: float, tick: float) -> bool:
        """Whether a mark with this head is wanted. If so, the last place is now its own."""
        while self.clock.half_life_in_time and self.count:
            oldest = self.mark(0)
            decay = exp2((oldest[TICK] - tick) / self.clock.half_life)
            if oldest[COUNT2] * decay * decay > FADED * count2:
                break
            self.start = oldest[AT]
            self.drop_oldest()
        self.thin(max(rows, self.planned))
        self.schedule(rows)
        last = self.mark(self.count - 1)[AT] if self.count else 0.0
        wanted = floor(rows / self.length) > floor(last / self.length)
        if wanted:
            if self.count == self.capacity:
                self.drop_oldest()
            self.count += 1
        return wanted

    def faded_share(self) -> float:
        return FADED

    def length_for(self, span: float) -> float:
        """The length of segments that cover so many rows."""
        length = 1.0 if self.clock.half_life == 0 else SHORTEST_SEGMENT
        while length * self.capacity <= span:
            length *= 2
        while self.clock.half_life > 0 and length < SHORT_SEGMENT and length * 32 <= span:
            length *= 2
        return length

    def thin(self, rows: float) -> None:
        """Keep only the marks that a stream of so many rows should have."""
        before, in_rows = self.length, self.clock.half_life > 0 and not self.clock.half_life_in_time
        span = min(rows, HALF_LIVES * self.clock.half_life) if in_rows else rows - self.start
        self.length = self.length_for(span)
        if in_rows:
            self.start = max(floor(rows / self.length) * self.length - span, 0.0)
            while self.count and self.mark(0)[AT] <= self.start:
                self.drop_oldest()
        if self.length <= before:
            return
        # A merge leaves marks between the multiples. The first after each one stands for it.
        kept, last = 0, 0.0
        for place in range(self.count):
            multiple = floor(self.mark(place)[AT] / self.length)
            if multiple > last:
                self.order[kept], self.order[place] = self.order[place], self.order[kept]
                kept, last = kept + 1, multiple
        self.count = kept

    def drop_oldest(self) -> None:
        freed = self.order[0]
        self.count -= 1
        for place in range(self.count):
            self.order[place] = self.order[place + 1]
        self.order[self.count] = freed

    def schedule(self, rows: float) -> None:
        due = (floor(max(rows, self.start) / self.length) + 1) * self.length
        self.due = cython.cast(cython.longlong, min(due, NEVER))

    def plan(self, rows: int, end: int) -> None:
        """Hear that the rows up to `end` are coming, so as to take no mark that would not last."""
        if self.capacity and self.due < end and not self.clock.half_life_in_time:
            self.planned = end
            self.thin(end)
            self.schedule(rows)

    def rewind(self, rows: int) -> None:
        """Drop what came after so many rows."""
        if self.capacity == 0:
            return
        while self.count and self.mark(self.count - 1)[AT] > rows:
            self.count -= 1
        self.start, self.planned = min(self.start, rows), 0.0
        self.thin(rows)
        self.schedule(rows)

    def resize(self, size: int, rows: int) -> None:
        """Make room for marks of this many columns."""
        if self.clock is None:
            return
        capacity = most_marks(size)
        if capacity == 0:
            self.capacity = self.count = self.room = 0
            self.records, self.due = np.empty((0, 0)), NEVER
            return
        if capacity != self.capacity:
            self.capacity = capacity
            self.thin(rows)
            while self.count > capacity:
                self.drop_oldest()
            self.schedule(rows)
        if mark_length(size) > self.room or capacity > len(self.records):
            # With room to spare, so that features may come one by one. Unused pages cost nothing.
            room = max(self.room, mark_length(size + size // 8 + 2))
            records = np.empty((capacity, room))
            for place in range(self.count):
                mark = self.mark(place)
                copy(doubles(records[place]), mark, mark_length(int(mark[SIZE])))
            self.records, self.room, self.first = records, room, doubles(records[0])
            self.order_data = np.arange(capacity, dtype=np.intp)
            self.order = indices(self.order_data)

    def get_state(self) -> dict[str, Any]:
        marks = [mark.copy() for mark in self.marks()]
        return {"marks": marks, "schedule": [self.due, self.length, self.start]}

    def set_state(self, state: dict[str, Any], size: int, targets: int, rows: int) -> None:
        """For an owner with so many columns, targets and rows."""
        marks, (due, length, start) = state["marks"], state["schedule"]
        self.count = 0
        self.resize(size, rows)
        last = 0.0
        for mark in marks:
            sound = mark.ndim == 1 and len(mark) >= HEAD and targets <= mark[SIZE] <= size
            if not (
                sound and len(mark) == mark_length(int(mark[SIZE])) and last < mark[AT] <= rows
            ):
                raise ValueError("the saved segments do not fit their model")
            last = mark[AT]
        if len(marks) > self.capacity or not (length >= 1 and 0 <= start <= rows):
            raise ValueError("the saved segments do not fit together")
        for place, mark in enumerate(marks):
            self.records[self.order[place], : len(mark)] = mark
        self.count, self.length, self.start, self.planned = len(marks), length, start, 0.0
        self.due = due if self.capacity else NEVER


NO_SEGMENTS = Segments(None)
"""Shared by the learners that keep none: those of keys, and those whose window has the rows."""
