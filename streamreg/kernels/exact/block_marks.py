"""The marks that a state would leave within a block, from whitened Gram matrices of its rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.base.vectors import doubles
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.exact.segments import COUNT, COUNT2, HEAD, SIZE, WEIGHT

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats


def finish_marks(state: Factor, grams: Floats, decays: Floats, marks: Floats) -> bool:
    """Make each mark that of `state` after the rows of one of the `grams`, which are overwritten.

    The marks come as zeros but for their rows, ticks and own counts. All is as of a time when a
    mark has faded by its one of the `decays`. False if rounding has used up a pivot.
    """
    size = state.size
    data = np.empty(2 * size)
    shift = doubles(data)
    for k in range(grams.shape[0]):
        gram: Doubles = cython.address(grams[k, 0, 0])
        mark: Doubles = cython.address(marks[k, 0])
        weight, decay = state.weight + grams[k, size, size], decays[k]
        mark[SIZE], mark[WEIGHT] = size, weight / decay
        mark[COUNT] = (state.count + mark[COUNT]) / decay
        mark[COUNT2] = (state.count2 + mark[COUNT2]) / (decay * decay)
        for j in range(size):
            shift[j] = grams[k, size, j] / weight
        write_means(state, shift, mark + HEAD)
        if not factorise(state, gram, shift, shift + size):
            return False
        write_triangle(state, gram, decay, mark + HEAD + 2 * size)
    return True


def write_means(state: Factor, shift: Doubles, out: Doubles) -> None:
    """The means after a whitened `shift`, and then their low parts."""
    size, low = state.size, out + state.size
    add_rows(low, shift, state.upper, state.stride, size, size, 1)
    for j in range(size):
        step = low[j] + state.carry[j]
        out[j] = state.mean[j] + step
        low[j] = step - (out[j] - state.mean[j])


def factorise(state: Factor, gram: Doubles, shift: Doubles, scales: Doubles) -> bool:
    """Write D plus the centred `gram` as VᵀPV, in its own upper triangle with P on the diagonal.

    A column with no pivot stays apart from the others.
    """
    size, stride, pivots = state.size, state.size + 1, state.pivots
    for i in range(size):
        row, total = gram + i * stride, gram[size * stride + i]
        if pivots[i] == 0:
            for j in range(i, size):
                row[j] = 0.0
            continue
        for j in range(i):
            scales[j] = -gram[j * stride + i] * gram[j * stride + j]
        for j in range(i, size):
            row[j] -= total * shift[j]
        add_rows(row + i, scales, gram + i, stride, i, size - i, 0)
        row[i] += pivots[i]
        if not row[i] > 0:
            return False
        inverse = 1 / row[i]
        for j in range(i + 1, size):
            row[j] *= inverse if pivots[j] != 0 else 0.0
    return True


def write_triangle(state: Factor, factors: Doubles, decay: float, out: Doubles) -> None:
    """The triangle of V·U, with P on its diagonal."""
    size, stride = state.size, state.stride
    for i in range(size):
        row, upper = factors + i * (size + 2), state.upper + i * (stride + 1)
        rest = size - i - 1
        add_rows(out + 1, row + 1, upper + stride + 1, stride, rest, rest, 1)
        for j in range(1, rest + 1):
            out[j] += upper[j]
        out[0] = row[0] / decay
        out += rest + 1


def add_rows(
    target: Doubles, scales: Doubles, rows: Doubles, stride: int, count: int, width: int, slant: int
) -> None:
    """Add `count` scaled rows. With a `slant` of 1, row j is known to start with j zeros."""
    # Four at a time, or loading and storing the target would take most of the time.
    for group in range(count >> 2):
        j = 4 * group
        s0, s1, s2, s3 = scales[j], scales[j + 1], scales[j + 2], scales[j + 3]
        a = rows + j * stride
        b, c, d = a + stride, a + 2 * stride, a + 3 * stride
        for k in range(slant * j, width):
            target[k] += (s0 * a[k] + s1 * b[k]) + (s2 * c[k] + s3 * d[k])
    for j in range(count & ~3, count):
        for k in range(slant * j, width):
            target[k] += scales[j] * rows[j * stride + k]
