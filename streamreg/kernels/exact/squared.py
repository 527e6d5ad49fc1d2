"""The moments of the rows under their squared decay factors, which a fit's covariance needs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import fabs, sqrt

    from streamreg.kernels.base.vectors import clear, copy, doubles

    # Where the first parts of `data` start. The .pxd has these names for the compiler.
    WEIGHT, SCALE, OFFSET = 0, 1, 2

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

RESCALE = 1e-12
# Smaller numbers are dropped before they become subnormal, which is slow.
NEGLIGIBLE = 1e-280


def squared_length(size: int) -> int:
    pairs = (size + 1) >> 1
    return OFFSET + 2 * pairs + 2 * pairs * (pairs + 1) + size * (size + 1) // 2


def add_outer_product(tiles: Doubles, x: Doubles, gain: float, pairs: int) -> None:
    """Add gain·x·xᵀ to the columns of tiles, two at a time, as a column is only a few tiles."""
    if pairs & 1:
        add_to_tile(tiles, x[0], x[1], gain * x[0], gain * x[1])
        tiles += 4
    pair = pairs & 1
    while pair < pairs:
        x0, x1 = gain * x[2 * pair], gain * x[2 * pair + 1]
        x2, x3 = gain * x[2 * pair + 2], gain * x[2 * pair + 3]
        beside = tiles + 4 * (pair + 1)
        for above in range(pair + 1):
            a0, a1 = x[2 * above], x[2 * above + 1]
            add_to_tile(tiles + 4 * above, a0, a1, x0, x1)
            add_to_tile(beside + 4 * above, a0, a1, x2, x3)
        add_to_tile(beside + 4 * (pair + 1), x[2 * pair + 2], x[2 * pair + 3], x2, x3)
        tiles = beside + 4 * (pair + 2)
        pair += 2


def add_to_tile(tile: Doubles, a0: float, a1: float, x0: float, x1: float) -> None:
    t0, t1, t2, t3 = tile[0] + a0 * x0, tile[1] + a1 * x1, tile[2] + a0 * x1, tile[3] + a1 * x0
    tile[0], tile[1], tile[2], tile[3] = t0, t1, t2, t3


class SquaredMoments:
    """The weight, mean and scatter of a `Factor`'s rows, with the weights d²·w in place of d·w.

    The mean is kept as its offset from the factor's own, so large inputs cost it no digits. The
    scatter is scale·(P + RᵀR), and decay changes only the scale. Most rows go to the plain sum P,
    at a fraction of the work of a rotation. That squares the condition number, so rows of nearly
    dependent columns are rotated into the triangle R instead.
    """

    def __init__(self, size: int) -> None:
        self.size, self.stride, self.length = size, size + (size & 1), squared_length(size)
        self.root_from = self.length - size * (size + 1) // 2
        self.buffer = np.zeros(self.stride + self.length)
        self.data = self.buffer[self.stride :]
        self.own = doubles(self.buffer)
        self.values = self.own + self.stride
        self.reset()

    def in_sum(self, i: int, k: int) -> int:
        """P is held in tiles of 2 by 2, each as its two diagonals, for vector instructions."""
        tile = (k >> 1) * ((k >> 1) + 1) // 2 + (i >> 1)
        return OFFSET + self.stride + 4 * tile + 2 * ((i ^ k) & 1) + (i & 1)

    def in_root(self, i: int, k: int) -> int:
        return self.root_from + i * self.size - i * (i + 1) // 2 + k

    def reset(self) -> None:
        clear(self.values, self.length)
        self.values[SCALE] = 1.0

    def assign(self, other: SquaredMoments) -> None:
        copy(self.values, other.values, self.length)

    def add(self, deviation: Doubles, weight: float, moved: float, delicate: bool) -> None:
        """Take in a row that lay `deviation` from the factor's mean, or with weight < 0 remove it.

        The factor's mean has since gone the share `moved` of the way towards it.
        """
        self.add_scatter(self.recentre(deviation, weight, moved), delicate)

    def recentre(self, deviation: Doubles, weight: float, moved: float) -> float:
        """The first half of `add`. Leaves the row's own deviation in `own`; returns its gain."""
        values, own, offset = self.values, self.own, self.values + OFFSET
        total = values[WEIGHT] + weight
        scaled = total * values[SCALE]
        ratio = weight / scaled if scaled > 0 else 0.0
        share, gain = ratio * values[SCALE], ratio * values[WEIGHT]
        values[WEIGHT] = total
        for pair in range(self.stride >> 1):
            k = 2 * pair
            d0, d1, g0, g1 = deviation[k], deviation[k + 1], offset[k], offset[k + 1]
            x0, x1 = d0 - g0, d1 - g1
            own[k], own[k + 1] = x0, x1
            g0, g1 = g0 + (share * x0 - moved * d0), g1 + (share * x1 - moved * d1)
            offset[k], offset[k + 1] = g0, g1
        return gain

    def add_scatter(self, gain: float, delicate: bool) -> None:
        if delicate and gain > 0:
            self.rotate(sqrt(gain))
        else:
            add_outer_product(self.values + OFFSET + self.stride, self.own, gain, self.stride >> 1)

    def rotate(self, multiple: float) -> None:
        """Take this multiple of the row `own`, which it overwrites, into R by Givens rotations."""
        own = self.own
        for k in range(self.size):
            own[k] *= multiple
        for i in range(self.size):
            row = self.values + self.in_root(i, 0)
            square = row[i] * row[i] + own[i] * own[i]
            if own[i] != 0 and square > NEGLIGIBLE:
                c, s = row[i] / sqrt(square), own[i] / sqrt(square)
                for k in range(i, self.size):
                    row[k], own[k] = c * row[k] + s * own[k], c * own[k] - s * row[k]

    def merge(self, other: SquaredMoments, deviation: Doubles, moved: float) -> None:
        """`add` for the rows of another factor, whose mean lay `deviation` from this one's."""
        values, theirs = self.values, other.values
        # Their own mean stands for their rows, but the factor's mean has not moved by its offset.
        for k in range(self.stride):
            other.own[k] = deviation[k] + theirs[OFFSET + k]
        self.add(other.own, theirs[WEIGHT], 0.0, True)
        for k in range(self.stride):
            values[OFFSET + k] -= moved * deviation[k]
        ratio = theirs[SCALE] / values[SCALE]
        for k in range(OFFSET + self.stride, self.root_from):
            values[k] += ratio * theirs[k]
        for i in range(self.size):
            clear(self.own, i)
            copy(self.own + i, theirs + self.in_root(i, i), self.size - i)
            self.rotate(sqrt(ratio))

    def decay(self, factor: float) -> bool:
        """True once in about 20 half-lives, when the scale is multiplied into the scatter."""
        self.values[WEIGHT] *= factor * factor
        self.values[SCALE] *= factor * factor
        due = self.values[SCALE] < RESCALE
        if due:
            self.rescale()
        return due

    def rescale(self) -> None:
        values, scale = self.values, self.values[SCALE]
        for k in range(OFFSET + self.stride, self.length):
            values[k] *= scale if k < self.root_from else sqrt(scale)
        for k in range(OFFSET, self.length):
            if fabs(values[k]) < NEGLIGIBLE:
                values[k] = 0.0
        values[SCALE] = 1.0

    def read(self) -> tuple[float, Floats, Floats, Floats]:
        """Copies of the weight and the offset, and of P and R with the scale in them."""
        both, scale = np.zeros((2, self.size, self.size)), self.values[SCALE]
        sums, rows = both[0], both[1]
        for i in range(self.size):
            for k in range(i, self.size):
                sums[i, k] = sums[k, i] = scale * self.values[self.in_sum(i, k)]
                rows[i, k] = sqrt(scale) * self.values[self.in_root(i, k)]
        return self.values[WEIGHT], self.data[OFFSET : OFFSET + self.size].copy(), both[0], both[1]

    def write(self, weight: float, offset: Floats, scatter: Floats, root: Floats) -> None:
        """The reverse of `read`, but that `root` may be any rows."""
        if (
            not offset.shape[0]
            == scatter.shape[0]
            == scatter.shape[1]
            == root.shape[1]
            == self.size
        ):
            raise ValueError(f"expected the moments of {self.size} columns")
        self.reset()
        self.values[WEIGHT] = weight
        for k in range(self.size):
            self.values[OFFSET + k] = offset[k]
            for i in range(k + 1):
                self.values[self.in_sum(i, k)] = scatter[i, k]
        for i in range(root.shape[0]):
            for k in range(self.size):
                self.own[k] = root[i, k]
            self.rotate(1.0)

    def spots_of(self, columns: Any) -> tuple[Any, Any]:
        """Where the moments of only these rising columns lie in their own `data`, and in this."""
        small = SquaredMoments(columns.shape[0])
        spot = OFFSET + small.size
        both = np.zeros((2, spot + small.size * (small.size + 1)), dtype=np.intp)
        theirs, ours = both[0], both[1]
        theirs[SCALE] = ours[SCALE] = SCALE
        for k in range(small.size):
            theirs[OFFSET + k], ours[OFFSET + k] = OFFSET + k, OFFSET + columns[k]
            for i in range(k + 1):
                theirs[spot], theirs[spot + 1] = small.in_sum(i, k), small.in_root(i, k)
                ours[spot] = self.in_sum(columns[i], columns[k])
                ours[spot + 1] = self.in_root(columns[i], columns[k])
                spot += 2
        return both[0], both[1]

    def select(self, columns: Any) -> SquaredMoments:
        """The moments of these columns in this order. Column −1 is one that was always zero."""
        weight, offset, scatter, root = self.read()
        kept, chosen = columns >= 0, SquaredMoments(len(columns))
        if self.size:
            scatter = scatter[columns][:, columns] * kept * kept[:, None]
            chosen.write(weight, offset[columns] * kept, scatter, root[:, columns] * kept)
        return chosen
