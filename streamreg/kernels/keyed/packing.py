"""A learner's factors as one record, which holds only the triangle of each U."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.base.pointers import memcpy
    from streamreg.kernels.base.vectors import indices
    from streamreg.kernels.exact.factor import TOTALS, Factor
    from streamreg.kernels.exact.squared import squared_length

    # A record starts with the learner's count and clock. The .pxd has this name too.
    HEAD = 3

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles


class Packing:
    """For factors of one size. A packed one is its totals, its cells and any squared moments.

    Cell k belongs at `places[k]` in a factor's data. For U, `moves` lists each place and its k:
    first of the numbers that move singly, then of those that move as the aligned pairs that a
    rotation works on.
    """

    def __init__(self, factor: Factor) -> None:
        self.stride = factor.stride
        self.places = places = self.places_of(np.arange(factor.size))
        self.squared, self.squared_from = factor.squared, TOTALS + len(places)
        self.length = self.length_at(factor.size)
        in_upper, paired = places >= 4 * self.stride, np.isin(places ^ 1, places)
        singles = np.flatnonzero(in_upper & ~paired)
        pairs = np.flatnonzero(in_upper & paired)[::2]
        self.singles, self.pairs = len(singles), len(pairs)
        cells = np.concatenate([singles, pairs])
        # The 0 is there to have an address, even with no moves.
        self.move_data = np.append(np.column_stack([places[cells], cells]), 0)
        self.moves = indices(self.move_data)

    def length_at(self, size: int) -> int:
        """The numbers in a packed factor of this kind with `size` columns."""
        squared = 0 if self.squared is None else squared_length(size)
        return TOTALS + 4 * size + size * (size - 1) // 2 + squared

    def places_of(self, columns: Any) -> Any:
        """Where the four vectors and the triangle of U of these columns lie in a factor's data."""
        above, right = np.triu_indices(len(columns), 1)
        vectors = np.add.outer(self.stride * np.arange(4), columns).ravel()
        triangle = (4 + columns[above]) * self.stride + columns[right]
        return np.concatenate([vectors, triangle]).astype(np.intp)

    def spots_of(self, columns: Any) -> tuple[Any, Any]:
        """Where the numbers of only these columns lie in their own packed factor, and in this."""
        cells = np.searchsorted(self.places, self.places_of(columns))
        ours = np.concatenate([np.arange(TOTALS), TOTALS + cells])
        theirs = np.arange(len(ours))
        if self.squared is None:
            return theirs, ours
        old, new = self.squared.spots_of(columns)
        return np.append(theirs, len(theirs) + old), np.append(ours, self.squared_from + new)

    def unpack(self, record: Doubles, state: Factor, ridge: Factor | None) -> None:
        self.unpack_one(record + HEAD, state)
        if ridge is not None:
            self.unpack_one(record + HEAD + self.length, ridge)

    def pack(self, record: Doubles, state: Factor, ridge: Factor | None) -> None:
        self.pack_one(record + HEAD, state)
        if ridge is not None:
            self.pack_one(record + HEAD + self.length, ridge)

    def unpack_one(self, record: Doubles, factor: Factor) -> None:
        factor.read_totals(record)
        data, cells, moves = factor.mean, record + TOTALS, self.moves
        copy_vectors(data, factor.stride, cells, factor.size, factor.size)
        for k in range(self.singles):
            data[moves[2 * k]] = cells[moves[2 * k + 1]]
        for k in range(self.singles, self.singles + self.pairs):
            copy_pair(data + moves[2 * k], cells + moves[2 * k + 1])
        if factor.squared is not None:
            memcpy(factor.squared.values, record + self.squared_from, 8 * factor.squared.length)

    def pack_one(self, record: Doubles, factor: Factor) -> None:
        factor.write_totals(record)
        data, cells, moves = factor.mean, record + TOTALS, self.moves
        copy_vectors(cells, factor.size, data, factor.stride, factor.size)
        for k in range(self.singles):
            cells[moves[2 * k + 1]] = data[moves[2 * k]]
        for k in range(self.singles, self.singles + self.pairs):
            copy_pair(cells + moves[2 * k + 1], data + moves[2 * k])
        if factor.squared is not None:
            memcpy(record + self.squared_from, factor.squared.values, 8 * factor.squared.length)


def copy_vectors(target: Doubles, gap: int, source: Doubles, source_gap: int, size: int) -> None:
    """A factor's four vectors, which are too short to repay a call each."""
    for pair in range(size >> 1):
        for k in range(4):
            copy_pair(target + k * gap + 2 * pair, source + k * source_gap + 2 * pair)
    for k in range(4 if size & 1 else 0):
        target[k * gap + size - 1] = source[k * source_gap + size - 1]


def copy_pair(target: Doubles, source: Doubles) -> None:
    target[0], target[1] = source[0], source[1]
