"""A matrix's singular values, and a vector's part along each, without any singular vectors.

Householder's reflections make the matrix bidiagonal, and shifted QR sweeps make that diagonal
(Golub and Reinsch 1970). For small matrices it takes a tenth of the time of a full SVD by LAPACK.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

if not cython.compiled:
    from math import copysign, fabs, sqrt

    from streamreg.kernels.base.vectors import dot

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

# An entry off the diagonal counts as 0 at this share of its neighbours, or of the largest entry.
CONVERGED, NEGLIGIBLE = 1e-10, 1e-40
MOST_SWEEPS = 60


def decompose(matrix: Doubles, rows: int, columns: int, values: Doubles, work: Doubles) -> None:
    """`matrix` is [A | b], where A has `columns` columns, no more rows, and no entry over 1.

    It leaves the singular values of A, up to their signs, in `values`, and b's part along each
    left singular vector in `matrix`. `work` has room for 2·(columns + 1) numbers.
    """
    below = work + (columns + 1)
    bidiagonalise(matrix, rows, columns, values, below, work)
    for i in range(rows):
        matrix[i] = matrix[i * (columns + 1) + columns]
    for last in range(rows - 1, 0, -1):
        for _ in range(MOST_SWEEPS):
            first = last
            while first and fabs(below[first]) > max(
                CONVERGED * min(fabs(values[first - 1]), fabs(values[first])), NEGLIGIBLE
            ):
                first -= 1
            if first == last:
                break
            sweep(values, below, matrix, first, last)


def bidiagonalise(
    matrix: Doubles, rows: int, columns: int, diagonal: Doubles, below: Doubles, work: Doubles
) -> None:
    """`below[i]` is to the left of `diagonal[i]`. Only the reflections of rows reach b."""
    stride = columns + 1
    for i in range(rows):
        corner, width = matrix + i * stride + i, columns - i
        diagonal[i] = reflection(corner, 1, width)
        for r in range(1, rows - i):
            row = corner + r * stride
            share = dot(corner, row, width)
            for k in range(width):
                row[k] -= share * corner[k]
        if i + 1 == rows:
            return
        below[i + 1] = reflection(corner + stride, stride, rows - i - 1)
        for k in range(width):
            work[k] = 0.0
        for r in range(1, rows - i):
            row, share = corner + r * stride + 1, corner[r * stride]
            for k in range(width):
                work[k] += share * row[k]
        for r in range(1, rows - i):
            row, share = corner + r * stride + 1, corner[r * stride]
            for k in range(width):
                row[k] -= share * work[k]


def reflection(vector: Doubles, step: int, size: int) -> float:
    """Overwrite x with the v for which (I − vvᵀ)x has only a first entry, and return that."""
    square = 0.0
    for k in range(size):
        square += vector[k * step] * vector[k * step]
    length = copysign(sqrt(square), vector[0])
    scale = 1 / sqrt(square + length * vector[0]) if square > 1e-200 else 0.0
    vector[0] += length
    for k in range(size):
        vector[k * step] *= scale
    return -length


def sweep(d: Doubles, e: Doubles, b: Doubles, first: int, last: int) -> None:
    """Chase a bulge down a part of the bidiagonal, with Wilkinson's shift."""
    for i in range(first, last + 1):
        # A zero would stop the bulge.
        d[i] = copysign(max(fabs(d[i]), NEGLIGIBLE), d[i])
    above = d[last - 1] * d[last - 1] + (e[last - 1] * e[last - 1] if last - 1 > first else 0.0)
    corner, beside = d[last] * d[last] + e[last] * e[last], d[last - 1] * e[last]
    half = (above - corner) / 2
    shift = corner - beside * beside / (half + copysign(sqrt(half * half + beside * beside), half))
    x, bulge = d[first] * d[first] - shift, d[first] * e[first + 1]
    for i in range(first, last):
        length = sqrt(x * x + bulge * bulge)
        c, s = (x / length, bulge / length) if length > 1e-150 else (1.0, 0.0)
        if i > first:
            e[i] = length if length > 1e-150 else x
        b[i], b[i + 1] = c * b[i] + s * b[i + 1], c * b[i + 1] - s * b[i]
        x, off = c * d[i] + s * e[i + 1], c * e[i + 1] - s * d[i]
        bulge, following = s * d[i + 1], c * d[i + 1]
        d[i] = length = sqrt(x * x + bulge * bulge)
        c, s = (x / length, bulge / length) if length > 1e-150 else (1.0, 0.0)
        x, d[i + 1] = c * off + s * following, c * following - s * off
        if i + 1 < last:
            bulge, e[i + 2] = s * e[i + 2], c * e[i + 2]
    e[last] = x
