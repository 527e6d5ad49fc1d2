"""Many byte strings that stay in the buffers where they arrived, with no object for each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cython
import numpy as np
from numpy.typing import NDArray

if not cython.compiled:
    from cython.cimports.libc.string import memchr


class ByteSlices(Sequence[bytes | None]):
    """Row i of `places` has item i's buffer, start and size, which is -1 for None.

    Kernels trust the places, so only kernels and the methods below make them.
    """

    def __init__(self, buffers: list[bytes], places: NDArray[np.int64]) -> None:
        self.buffers = buffers
        self.places = np.ascontiguousarray(places)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: Any) -> Any:
        """An item, or the items that a slice or an array picks."""
        picked = self.places[index]
        if picked.ndim == 2:
            return ByteSlices(self.buffers, picked)
        buffer, start, size = picked.tolist()
        return item(self.buffers, buffer, start, size)

    def __iter__(self) -> Iterator[bytes | None]:
        # In ever longer runs, as many callers stop after a few.
        first = 0
        while first < len(self):
            yield from _items(self.buffers, self.places[first : 8 * first + 1])
            first = 8 * first + 1

    def __add__(self, later: ByteSlices) -> ByteSlices:
        places = np.concatenate([self.places, later.places])
        places[len(self) :, 0] += len(self.buffers)
        return ByteSlices(self.buffers + later.buffers, places)

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.places[:, 2]


def as_slices(values: Iterable[bytes | None]) -> ByteSlices:
    if type(values) is ByteSlices:
        return values
    buffers: list[Any] = list(values)
    places = np.empty((len(buffers), 3), dtype=np.int64)
    _place_whole(buffers, places)
    return ByteSlices(buffers, places)


def _place_whole(buffers: list[Any], places: Any) -> None:
    for i in range(len(buffers)):
        value = buffers[i]
        places[i, 0], places[i, 1], places[i, 2] = i, 0, 0 if value is None else len(value)
        if value is None:
            buffers[i], places[i, 2] = b"", -1


def lines_of(text: bytes) -> ByteSlices:
    """What stands before each line feed."""
    data, size, start, count = text, len(text), 0, 0
    places = table = np.empty((16, 3), dtype=np.int64)
    while True:
        end = cython.cast(cython.p_const_char, memchr(data + start, ord("\n"), size - start))  # type: ignore[operator]
        if end == cython.NULL:
            return ByteSlices([text], table[:count])
        if count == places.shape[0]:
            places = table = np.concatenate([table, np.empty((3 * count, 3), dtype=np.int64)])
        places[count, 0], places[count, 1], places[count, 2] = 0, start, end - data - start
        start, count = end - data + 1, count + 1


def filled(values: ByteSlices) -> NDArray[np.bool_]:
    """Which of them hold more than white space."""
    buffers, places = values.buffers, values.places
    marks = found = np.zeros(len(values), dtype=np.uint8)
    for i in range(places.shape[0]):
        data, at, end = buffers[places[i, 0]], places[i, 1], places[i, 1] + places[i, 2]
        while at < end and data[at] in b" \t\n\r\v\f":
            at += 1
        marks[i] = at < end
    return found.view(np.bool_)


def item(buffers: list[bytes], index: int, start: int, size: int) -> bytes | None:
    buffer = buffers[index]
    if size < 0:
        return None
    return buffer if size == len(buffer) else buffer[start : start + size]


def _items(buffers: list[bytes], places: Any) -> list[bytes | None]:
    found = []
    for i in range(places.shape[0]):
        found.append(item(buffers, places[i, 0], places[i, 1], places[i, 2]))
    return found
