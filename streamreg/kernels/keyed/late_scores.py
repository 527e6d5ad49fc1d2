"""Counts the errors of predictions that keys made before their labels came."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

if not cython.compiled:
    from streamreg.kernels.keyed.router import NOTE, Router, score

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from streamreg.table import Floats


def score_key(router: Router, slot: int, w: float, square: float) -> None:
    """A row counts if its key has a slot, and made a prediction: its square is not NaN."""
    if slot >= 0 and square >= 0:
        score(router.notes + slot * NOTE, w, w * square)


def score_keys(router: Router, slots: NDArray[np.intp], w: Floats, squares: Floats) -> None:
    for i in range(slots.shape[0]):
        score_key(router, slots[i], w[i], squares[i])
