"""The loops around a block's matrix products: its range, its deviations, its sums and U⁻¹."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

if not cython.compiled:
    from math import sqrt

    from streamreg.kernels.base.pointers import prefetch
    from streamreg.kernels.base.vectors import add_scaled, clear, dot
    from streamreg.kernels.exact.factor import Factor

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

ROW_TILE, COLUMN_TILE, GRAM_TILE = 32, 64, 384


def first_outside(values: Floats, low: float, high: float) -> int:
    """The index of the first value that is NaN or outside the bounds, or −1."""
    for i in range(values.shape[0]):
        if not low <= values[i] <= high:
            return i
    return -1


def all_within(values: Floats, limit: float) -> bool:
    """Whether no value of a contiguous vector is NaN or larger in size than `limit`."""
    size = values.shape[0]
    start: Doubles = cython.address(values[0])
    # The sum of squares settles nearly every case, at the speed of memory.
    return dot(start, start, size) < limit * limit or first_outside(values, -limit, limit) < 0


def deviations(
    state: Factor,
    values: Floats,
    slots: NDArray[np.intp],
    y: Floats,
    w: Floats | None,
    out: Floats,
) -> None:
    """Fill each column of `out` with a row's √w·[x − mean, y − mean, 1]. Arrays are aligned."""
    size, rows = state.size, values.shape[0]
    features = size - y.shape[1]
    roots: Doubles = cython.address(out[size, 0])
    for i in range(rows):
        roots[i] = 1.0 if w is None else sqrt(w[i])
    if values.shape[1] < features:
        zero = 0.0
        for j in range(features):
            centre(state, j, cython.address(zero), 0, roots, cython.address(out[j, 0]), rows)
    step = values.strides[0] // 8
    # Some rows at a time, while memory is already asked for the next ones.
    tile = COLUMN_TILE if step == 1 else ROW_TILE
    for number in range((rows + tile - 1) // tile):
        first = number * tile
        count = min(tile, rows - first)
        for k in range(values.shape[1]):
            column, target = cython.address(values[first, k]), cython.address(out[slots[k], first])
            ahead = column + tile * (step if step == 1 else step + k)
            for line in range(tile >> 3):
                prefetch(ahead + 8 * line)
            centre(state, slots[k], column, step, roots + first, target, count)
    for j in range(features, size):
        column, target = cython.address(y[0, j - features]), cython.address(out[j, 0])
        centre(state, j, column, y.strides[0] // 8, roots, target, rows)


def centre(
    state: Factor, j: int, column: Doubles, step: int, roots: Doubles, out: Doubles, rows: int
) -> None:
    mean, carry = state.mean[j], state.carry[j]
    if step == 1:
        for i in range(rows):
            out[i] = ((column[i] - mean) - carry) * roots[i]
    else:
        for i in range(rows):
            out[i] = ((column[i * step] - mean) - carry) * roots[i]


def leading_grams(columns: Floats, first: int, step: int, grams: Floats) -> None:
    """Fill `grams` with the Gram matrices of the first `first`, `first + step`... numbers of each
    of a few contiguous `columns`. The last is that of all their numbers.
    """
    size, last, start = columns.shape[0], grams.shape[0] - 1, 0
    for k in range(last + 1):
        for i in range(size):
            for j in range(i + 1):
                grams[k, i, j] = grams[k - 1, i, j] if k else 0.0
        stop = first + k * step if k < last else columns.shape[1]
        while start < stop:
            count = min(GRAM_TILE, stop - start)
            for i in range(size):
                column = cython.address(columns[i, start])
                for j in range(i + 1):
                    grams[k, i, j] += dot(column, cython.address(columns[j, start]), count)
            start += count
        for i in range(size):
            for j in range(i):
                grams[k, j, i] = grams[k, i, j]


def invert(state: Factor, out: Floats) -> None:
    """Put U⁻¹ in the top left of `out`, row by row, so that U⁻¹·U is the identity to rounding."""
    size = state.size
    for i in range(size):
        row: Doubles = cython.address(out[i, 0])
        clear(row, size)
        row[i] = 1.0
        for j in range(i, size - 1):
            add_scaled(row + j + 1, -row[j], state.upper + j * state.stride + j + 1, size - j - 1)


def distance(state: Factor, deviation: Floats) -> float:
    """δᵀS⁻¹δ over the leading columns that are not aliased, at O(size²). It overwrites δ."""
    size = deviation.shape[0]
    total = 0.0
    for i in range(size):
        if state.pivots[i] > 0:
            total += deviation[i] * deviation[i] / state.pivots[i]
            for k in range(i + 1, size):
                deviation[k] -= deviation[i] * state.upper[i * state.stride + k]
    return total
