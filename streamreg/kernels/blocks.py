"""The loops around a block's matrix products: its range, its deviations and the inverse of U."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

if not cython.compiled:
    from math import sqrt

    from streamreg.kernels.factor import Factor
    from streamreg.kernels.vectors import add_scaled, clear

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from streamreg.kernels.pointers import Doubles
    from streamreg.table import Floats

TILE = 128


def first_outside(values: Floats, low: float, high: float) -> int:
    """The index of the first value that is NaN or outside the bounds, or −1."""
    for i in range(values.shape[0]):
        if not low <= values[i] <= high:
            return i
    return -1


def deviations(
    state: Factor,
    values: Floats,
    slots: NDArray[np.intp],
    y: Floats,
    w: Floats | None,
    out: Floats,
) -> None:
    """Fill each column of `out` with one row's √w·[x − mean, y − mean, 1]."""
    size, rows = state.size, values.shape[0]
    features = size - y.shape[1]
    for i in range(rows):
        out[size, i] = 1.0 if w is None else sqrt(w[i])
    if values.shape[1] < features:
        for j in range(features):
            for i in range(rows):
                out[j, i] = (-state.mean[j] - state.carry[j]) * out[size, i]
    # Some rows at a time, which stay in the cache in either memory order.
    for tile in range((rows + TILE - 1) // TILE):
        first, last = tile * TILE, min((tile + 1) * TILE, rows)
        for k in range(values.shape[1]):
            j = slots[k]
            mean, carry = state.mean[j], state.carry[j]
            for i in range(first, last):
                out[j, i] = ((values[i, k] - mean) - carry) * out[size, i]
    for j in range(features, size):
        mean, carry = state.mean[j], state.carry[j]
        for i in range(rows):
            out[j, i] = ((y[i, j - features] - mean) - carry) * out[size, i]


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
