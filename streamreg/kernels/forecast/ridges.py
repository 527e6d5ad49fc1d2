"""The forecaster's loops over its exact states: rows into them, and ridge fits out of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

if not cython.compiled:
    from streamreg.kernels.exact.factor import Factor

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from streamreg.table import Floats


def add_rows(states: list[Factor], groups: NDArray[np.intp], rows: Floats, weights: Floats) -> None:
    """Add each row to the state of its group. The caller decays the states between calls."""
    for i in range(rows.shape[0]):
        state = states[groups[i]]
        if weights[i] > 0:
            # The care that forgetting takes, without the squared moments that only inference needs.
            state.fading = True
            state.add(cython.address(rows[i, 0]), weights[i], 1.0, 0)
            state.fading = False


def solve_each(
    states: list[Factor], own: float, shared: float, strengths: Floats, out: Floats
) -> None:
    """Regress each state's last column on the others, through the origin.

    A column's penalty is strength·(own·its mean square + shared·that of the last column).
    """
    last = out.shape[1]
    work = Factor(last + 1)
    for i in range(len(states)):
        state = states[i]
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
