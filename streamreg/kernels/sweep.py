"""The test-then-train rows of an exact learner, without the interpreter's lock."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.exact import Exact
    from streamreg.kernels.vectors import doubles

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from streamreg.table import Floats

# Numbers on both sides of the row, or two threads might write to one cache line.
MARGIN = 16


def can_sweep(learner: Any) -> bool:
    """Whether adding a row to the factors is all that `learner` does to predict and learn it."""
    if type(learner) is not Exact:
        return False
    exact: Exact = learner
    return exact.sweep_predicts and exact.targets == 1 and not exact.clock.forgets


class Sweep:
    """Works on copies of the learner's factors, so that other threads never see half a row."""

    def __init__(self, learner: Exact) -> None:
        self.learner = learner
        self.state = learner.state.duplicate()
        ridge = self.learner.ridge
        self.source = self.state if ridge is None else ridge.duplicate()
        self.rows = 0

    def run(
        self, values: Floats, slots: NDArray[np.intp], y: Any, w: Any, predictions: Floats
    ) -> None:
        """Do what `Exact.predict_learn` does, up to the first row that would need a solve."""
        state, source, features = self.state, self.source, self.state.size - 1
        data = np.zeros(state.size + 2 * MARGIN)
        point = doubles(data) + MARGIN
        weighted, i = w is not None, 0
        with cython.nogil:
            while i < values.shape[0]:
                weight = w[i] if weighted else 1.0
                if weight == 0 or source.weight == 0 or source.has_false_pivot(features):
                    break
                for k in range(values.shape[1]):
                    point[slots[k]] = values[i, k]
                point[features] = y[i, 0]
                mean, carry = source.mean[features], source.carry[features]
                source.add(point, weight, 1.0, features)
                if state is not source:
                    state.add(point, weight, 1.0, features)
                predictions[i, 0] = mean + (carry + source.explained)
                i += 1
        self.rows = i

    def hand_back(self) -> int:
        """Give the learner what was learned. Returns the number of rows."""
        learner = self.learner
        learner.state.assign(self.state)
        if learner.ridge is not None:
            learner.ridge.assign(self.source)
        learner.rows += self.rows
        learner.solved = False
        return self.rows
