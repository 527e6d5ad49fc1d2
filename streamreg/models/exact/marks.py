"""Marks, the packed copies of a state that `Segments` keeps, as arrays and as states."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from streamreg.kernels.exact.factor import Factor
from streamreg.kernels.exact.rls import Exact
from streamreg.kernels.exact.segments import FIELDS
from streamreg.table import Floats

AT, SIZE, WEIGHT, COUNT, COUNT2, TICK, HEAD = FIELDS
# Matrices are worked on in stacks of about this many values, which stay in the processor's cache.
STACK_VALUES = 1 << 14


def stacks(count: int, size: int) -> Iterator[slice]:
    step = STACK_VALUES // (size + 1) ** 2 + 1
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def places_of(size: int, learner: Exact) -> list[int]:
    """Where the columns of a mark of this size now are: features have since come between."""
    return [*range(size - learner.targets), *range(learner.features, learner.state.size)]


def state_of(mark: Floats, learner: Exact) -> Factor:
    """The state that a mark of `learner` was taken from, with the columns that it has now."""
    size, state = int(mark[SIZE]), Factor(learner.state.size)
    places = places_of(size, learner)
    high, low, spread, pivots, upper = state.arrays()
    high[places], low[places] = mark[HEAD : HEAD + 2 * size].reshape(2, size)
    pivots[places], upper[np.ix_(places, places)] = (
        part[0] for part in factors_of(mark[None], size)
    )
    spread[:] = pivots @ np.square(upper)
    state.weight = state.bulk = mark[WEIGHT]
    state.count = state.churn = mark[COUNT]
    state.count2, state.tick = mark[COUNT2], mark[TICK]
    return state


def factors_of(marks: Floats, size: int) -> tuple[Floats, Floats]:
    upper = np.zeros((len(marks), size * size))
    upper[:, _triangle(size)] = marks[:, HEAD + 2 * size :]
    pivots = upper[:, :: size + 1].copy()
    upper[:, :: size + 1] = 1.0
    return pivots, upper.reshape(len(marks), size, size)


@lru_cache(maxsize=4)
def _triangle(size: int) -> Any:
    return np.flatnonzero(~np.tri(size, k=-1, dtype=bool))
