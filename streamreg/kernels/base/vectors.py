"""Vectors as bare pointers. Whoever takes a pointer keeps the array that it points into."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from cython.cimports.libc.string import memmove

    # The .pxd has these names for the compiler.
    LINE = 8  # the numbers in a cache line
    LONG = 48  # a longer vector repays wider instructions

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles, Indices


def doubles(array: Any) -> Doubles:
    start: Doubles = cython.address(array[0])
    return start


def aligned_zeros(count: int) -> Any:
    """An array that starts at a cache line, since a wide load across two lines is slow."""
    data = np.zeros(count + LINE)
    start = LINE - cython.cast(cython.size_t, doubles(data)) // 8 % LINE
    return data[start : start + count]


def indices(array: Any) -> Indices:
    start: Indices = cython.address(array[0])
    return start


def copy(target: Doubles, source: Doubles, size: int) -> None:
    if size > LONG:
        memmove(target, source, 8 * size)
        return
    for k in range(size):
        target[k] = source[k]


def clear(target: Doubles, size: int) -> None:
    for k in range(size):
        target[k] = 0.0


def dot(a: Doubles, b: Doubles, size: int) -> float:
    return long_dot(a, b, size) if size > LONG else sum_products(a, b, size)


def long_dot(a: Doubles, b: Doubles, size: int) -> float:
    return sum_products(a, b, size)


def sum_products(a: Doubles, b: Doubles, size: int) -> float:
    # Separate running sums, which the compiler may vectorise without reordering any addition.
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
    for group in range(size >> 3):
        k = 8 * group
        s0 += a[k] * b[k]
        s1 += a[k + 1] * b[k + 1]
        s2 += a[k + 2] * b[k + 2]
        s3 += a[k + 3] * b[k + 3]
        s4 += a[k + 4] * b[k + 4]
        s5 += a[k + 5] * b[k + 5]
        s6 += a[k + 6] * b[k + 6]
        s7 += a[k + 7] * b[k + 7]
    rest = 0.0
    for k in range(size & ~7, size):
        rest += a[k] * b[k]
    return ((s0 + s4) + (s2 + s6)) + ((s1 + s5) + (s3 + s7)) + rest


def add_scaled(target: Doubles, scale: float, source: Doubles, size: int) -> None:
    if size > LONG:
        add_scaled_long(target, scale, source, size)
    else:
        add_products(target, scale, source, size)


def add_scaled_long(target: Doubles, scale: float, source: Doubles, size: int) -> None:
    add_products(target, scale, source, size)


def add_products(target: Doubles, scale: float, source: Doubles, size: int) -> None:
    for k in range(size):
        target[k] += scale * source[k]
