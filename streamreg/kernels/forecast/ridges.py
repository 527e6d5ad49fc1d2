"""The forecaster's exact states: rows into them, and ridge fits out of them.

A state is kept packed, as one row of an array, which halves the memory of a large fleet.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.keyed.packing import Packing

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from streamreg.table import Floats


@lru_cache(maxsize=48)
def _packing_for(size: int) -> Packing:
    return Packing(Factor(size))


def packing_of(states: Floats, size: int) -> Packing:
    packing = _packing_for(size)
    if states.shape[1] != packing.length:
        raise ValueError("the forecaster's terms do not match its state")
    return packing


def empty_states(count: int, size: int) -> Floats:
    """So many states of `size` columns, with no rows."""
    packing = _packing_for(size)
    return np.zeros((count, packing.length))


def pack_state(state: Factor) -> Floats:
    """As an array of one state."""
    found = empty_states(1, state.size)
    states = found
    packing_of(states, state.size).pack_one(cython.address(states[0, 0]), state)
    return found


def unpack_state(states: Floats, size: int) -> Factor:
    """The only state of an array."""
    if states.shape[0] != 1:
        raise ValueError("the forecaster's parts do not match")
    state = Factor(size)
    packing_of(states, size).unpack_one(cython.address(states[0, 0]), state)
    return state


def add_rows(
    states: Floats, decay: float, groups: NDArray[np.intp], rows: Floats, weights: Floats
) -> None:
    """Decay every state, and then add each row to the state of its group."""
    packing, work = packing_of(states, rows.shape[1]), Factor(rows.shape[1])
    # The care that forgetting takes, without the squared moments that only inference needs.
    work.fading = True
    for group in range(states.shape[0]):
        packing.unpack_one(cython.address(states[group, 0]), work)
        work.decay(decay)
        for i in range(rows.shape[0]):
            if groups[i] == group and weights[i] > 0:
                work.add(cython.address(rows[i, 0]), weights[i], 1.0, 0)
        packing.pack_one(cython.address(states[group, 0]), work)


def solve_each(states: Floats, own: float, shared: float, strengths: Floats, out: Floats) -> None:
    """Regress each state's last column on the others, through the origin.

    A column's penalty is strength·(own·its mean square + shared·that of the last column).
    """
    last = out.shape[1]
    packing, state, work = packing_of(states, last + 1), Factor(last + 1), Factor(last + 1)
    for i in range(states.shape[0]):
        packing.unpack_one(cython.address(states[i, 0]), state)
        if state.weight == 0:
            continue
        work.assign_scatter(state)
        work.uncentre()
        target = state.spread[last] / state.weight + state.mean[last] * state.mean[last]
        for j in range(last):
            square = state.spread[j] / state.weight + state.mean[j] * state.mean[j]
            if square > 0:
                work.penalise(j, strengths[i] * (own * square + shared * target))
        work.regress(last, last, cython.address(out[i, 0]))
