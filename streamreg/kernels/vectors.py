"""Vectors as bare pointers. Whoever takes a pointer keeps the array that it points into."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython

if TYPE_CHECKING:
    from streamreg.kernels.pointers import Doubles, Indices


def doubles(array: Any) -> Doubles:
    start: Doubles = cython.address(array[0])
    return start


def indices(array: Any) -> Indices:
    start: Indices = cython.address(array[0])
    return start


def copy(target: Doubles, source: Doubles, size: int) -> None:
    for k in range(size):
        target[k] = source[k]


def clear(target: Doubles, size: int) -> None:
    for k in range(size):
        target[k] = 0.0


def dot(a: Doubles, b: Doubles, size: int) -> float:
    # Four running sums, so that each addition need not wait for the one before.
    s0 = s1 = s2 = s3 = 0.0
    k = size
    while k >= 4:
        k -= 4
        s0 += a[k] * b[k]
        s1 += a[k + 1] * b[k + 1]
        s2 += a[k + 2] * b[k + 2]
        s3 += a[k + 3] * b[k + 3]
    total = (s0 + s2) + (s1 + s3)
    while k > 0:
        k -= 1
        total += a[k] * b[k]
    return total


def add_scaled(target: Doubles, scale: float, source: Doubles, size: int) -> None:
    for k in range(size):
        target[k] += scale * source[k]
