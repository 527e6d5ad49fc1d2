"""Rows for the targets that make public calls, and the odd forms that a block of them may take."""

import math
from datetime import timedelta

import numpy as np

from fuzz.choices import Choices

SPANS = [None, None, 1, 3, 40, timedelta(seconds=30)]
EXTREMES = [0.0, -0.0, 5e-324, 1e-160, 1e-30, 1e12, 2.0**53, 1e100, -1e100]
REFUSED = [math.nan, math.inf, 1e101]


def numbers(choose: Choices, shape: tuple[int, ...], wild: bool) -> np.ndarray:
    """Eighths, which every dtype of floats holds exactly. If `wild`, some may be far out."""
    values = np.round(8 * choose.generator().normal(size=shape)) / 8
    way = choose.below(8)
    if way == 1:
        values = np.round(values)
    elif way == 2:
        values[..., -1:] = values[..., :1]
    elif way == 3:
        values[:] = values[:1]
    elif way == 4 and wild:
        values *= choose.pick(1e-300, 1e-100, 1e-12, 1e12, 1e99)
    elif way == 5 and wild and values.size:
        values.flat[choose.below(values.size)] = choose.pick(*EXTREMES)
    elif way == 6 and values.size and choose.rarely():
        values.flat[choose.below(values.size)] = choose.pick(*REFUSED)
    return values


def weights(choose: Choices, rows: int, wild: bool) -> np.ndarray:
    kinds = [[1.0], [1.0], [0.0, 0.5, 1.0, 3.0], [1.0] * 9 + [choose.pick(0.0, -1.0, math.nan)]]
    return choose.generator().choice(choose.pick(*kinds, *[[1e-300, 1e-20, 1, 1e50]] * wild), rows)


def times(choose: Choices, rows: int, now: float) -> np.ndarray:
    """After `now`: in order, or a little out of it, or after a gap."""
    jitter = choose.generator().integers(0, choose.pick(1, 5, 50), rows)
    return now + choose.pick(1, 1, 0, 100) + np.arange(rows) - jitter


def disguised(choose: Choices, values: np.ndarray):
    """The same numbers in another layout or type."""
    way = choose.below(10)
    if way == 1:
        return np.asfortranarray(values)
    if way == 2:
        return np.flip(np.flip(values).copy())
    if way == 3:
        return np.repeat(values, 3, axis=-1)[..., ::3]
    if way == 4:
        # Read-only, and not aligned.
        return np.frombuffer(b"\0" + values.tobytes(), offset=1).reshape(values.shape)
    if way == 5 and len(values):
        return values.tolist()
    if way in (6, 7):
        with np.errstate(all="ignore"):
            cast = values.astype(choose.pick("f4", "f2", ">f8", "i8", "i1", "u1", "?", "g", "O"))
        return cast if np.array_equal(cast, values) else values
    return np.ma.array(values) if way == 8 else values
