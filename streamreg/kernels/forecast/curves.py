# cython: boundscheck=True
"""The baseline's terms of the inputs, and the blend of its three fits.

Bounds are checked here, as the sizes may come from a saved file.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np

if not cython.compiled:
    from math import expm1, isnan, log1p

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from streamreg.table import Floats

# In a product, an input counts as at most this many deviations from its mean.
FURTHEST = 4.0


def fill_ramps(x: Floats, centres: Floats, ramps: Floats, out: Floats) -> None:
    """The first columns of `out`. The rows of `ramps` are each one's input and its two ends."""
    for k in range(ramps.shape[1]):
        j = cython.cast(cython.Py_ssize_t, ramps[0, k])
        low, high = ramps[1, k], ramps[2, k]
        for i in range(x.shape[0]):
            out[i, k] = min(max(centres[j] if isnan(x[i, j]) else x[i, j], low), high)


def fill_products(
    x: Floats,
    centres: Floats,
    varied: NDArray[np.intp],
    scales: Floats,
    modifiers: Floats,
    pairs: NDArray[np.intp],
    out: Floats,
) -> None:
    """Each of the `varied` inputs, standardised, times each modifier. Then those of the `pairs`."""
    each, count = modifiers.shape[1], varied.shape[0]
    standard = np.empty(count)
    for i in range(x.shape[0]):
        for k in range(count):
            apart = (x[i, varied[k]] - centres[varied[k]]) / scales[k]
            standard[k] = 0.0 if isnan(apart) else min(max(apart, -FURTHEST), FURTHEST)
            for m in range(each):
                out[i, k * each + m] = standard[k] * modifiers[i, m]
        for k in range(pairs.shape[1]):
            out[i, count * each + k] = standard[pairs[0, k]] * standard[pairs[1, k]]


def blend(sums: Floats, offset: float, highest: float, linear: bool, out: Floats) -> None:
    """From the fits of y, its root, its logarithm and its change, fill four columns of `out`.

    They are the mean of the three fits of y, the linear one, the logarithmic one and the change.
    If only the `linear` fit is wanted, it stands for all three.
    """
    most = log1p(1.5 * highest / offset)
    for i in range(sums.shape[0]):
        out[i, 0] = out[i, 1] = out[i, 2] = sums[i, 0]
        out[i, 3] = sums[i, 3]
        if not linear:
            root = max(sums[i, 1], 0.0)
            out[i, 2] = offset * expm1(min(max(sums[i, 2], 0.0), most))
            out[i, 0] = (max(sums[i, 0], 0.0) + root * root + out[i, 2]) / 3
