"""Rotates several rows into a wide factor in one pass over U."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython

if not cython.compiled:
    from streamreg.kernels.base.vectors import LINE, aligned_zeros, copy, doubles
    from streamreg.kernels.exact.factor import Factor

    # The .pxd has this name for the compiler.
    GROUP = 8

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles


class RowGroup:
    """`Factor.add` for `GROUP` rows that need only the usual rotation, with the same bits.

    Row by row, U is read and written once a row, and each pivot waits for the last one's
    divisions. Here each row of U takes all the rows' rotations before the next one takes any.
    A method that says no has left the factor spoilt.
    """

    weights: Any
    lightness: Any
    references: Any
    means: Any
    carries: Any
    explained: Any

    def __init__(self, factor: Factor) -> None:
        self.factor = factor
        # An odd number of cache lines, so that the rows do not compete for the same ones.
        self.gap = factor.stride | LINE
        self.data = aligned_zeros(GROUP * self.gap)
        self.entries = doubles(self.data)

    def take(self, row: int, point: Doubles, weight: float) -> bool:
        """Count in a row, whose last column is the target."""
        self.means[row] = self.factor.mean[self.factor.size - 1]
        self.carries[row] = self.factor.carry[self.factor.size - 1]
        remaining = self.factor.count_in(point, weight, 1.0)
        copy(self.entries + row * self.gap, self.factor.entries, self.factor.stride)
        self.weights[row], self.lightness[row] = remaining, 1 / remaining
        self.references[row] = max(remaining, self.factor.bulk / self.factor.count)
        self.explained[row] = 0.0
        return remaining > 1e-200 and not self.factor.met_noise

    def rotate(self) -> bool:
        return rotate_group(cython.cast(cython.p_void, self))

    def rotate_all(self) -> bool:
        i = 0
        while i < self.factor.size and (
            self.rotate_at(i) if self.factor.pivots[i] > 0 else self.passes_closed(i)
        ):
            i += 1
        return i == self.factor.size

    def prediction(self, row: int) -> float:
        """Of a row's target, from all the rows before it."""
        return self.means[row] + (self.carries[row] + self.explained[row])  # type: ignore[no-any-return]

    def rotate_at(self, i: int) -> bool:
        """The steps of `Factor.rotate_through` at an open pivot, for each row in turn."""
        # Cython 3.1 takes no name, such as GROUP, for these lengths.
        entry = cython.declare(cython.double[8])
        s = cython.declare(cython.double[8])
        entries, gap = self.entries, self.gap
        target, upper = self.factor.size - 1, self.factor.upper + i * self.factor.stride
        pivot, coef, usual = self.factor.pivots[i], upper[target], True
        for row in range(GROUP):
            entry[row] = value = entries[row * gap + i]
            ratio = value / pivot
            gain = value * ratio
            usual &= gain < self.lightness[row]
            pivot += self.weights[row] * value * value
            self.lightness[row] += gain
            weight = 1 / self.lightness[row]
            s[row] = ratio * weight
            if value != 0:
                self.weights[row] = weight
            if i < target:
                self.explained[row] += value * coef
                coef += s[row] * (entries[row * gap + target] - value * coef)
        self.factor.pivots[i] = pivot
        start = (i + 1) & -LINE
        for four in range(GROUP // 4):
            row, count = 4 * four, (self.factor.stride - start) & -LINE
            a = entries + row * gap + start
            b, c, d = a + gap, a + 2 * gap, a + 3 * gap
            turn_four(upper + start, a, b, c, d, entry + row, s + row, count)
        return usual

    def passes_closed(self, i: int) -> bool:
        """Whether all the entries at a closed pivot are well under the noise floor."""
        largest = 0.0
        for row in range(GROUP):
            value = self.entries[row * self.gap + i]
            self.entries[row * self.gap + i] = 0.0
            largest = max(largest, self.weights[row] * value * value / self.references[row])
        return largest == 0 or self.factor.under_floor(i, 2 * largest, 1.0, self.factor.churn)


def rotate_group(group: Any) -> bool:
    return cython.cast(RowGroup, group).rotate_all()  # type: ignore[no-any-return]


def turn_four(
    row: Doubles,
    a: Doubles,
    b: Doubles,
    c: Doubles,
    d: Doubles,
    entry: Doubles,
    s: Doubles,
    count: int,
) -> None:
    """`factor.turn` for four rows of entries, while the row of U stays in a register."""
    for k in range(count):
        u = row[k]
        a[k] -= entry[0] * u
        u += s[0] * a[k]
        b[k] -= entry[1] * u
        u += s[1] * b[k]
        c[k] -= entry[2] * u
        u += s[2] * c[k]
        d[k] -= entry[3] * u
        row[k] = u + s[3] * d[k]
