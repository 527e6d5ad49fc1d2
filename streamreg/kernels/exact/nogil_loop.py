"""The test-then-train rows of an exact learner, without the interpreter's lock."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.base.vectors import doubles
    from streamreg.kernels.exact.rls import Exact

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from streamreg.table import Floats


def runs_without_gil(learner: Any) -> bool:
    """Whether adding a row to the factors is all that `learner` does to predict and learn it."""
    if type(learner) is not Exact:
        return False
    exact: Exact = learner
    if exact.naming is not None and exact.naming.ignored:
        return False
    return exact.rotations_predict and exact.targets == 1 and exact.clock.window == 0


class NogilLoop:
    """Works on copies of the learner's factors, which `hand_back` puts in their place."""

    def __init__(self, learner: Exact) -> None:
        self.learner = learner
        self.categories = self.learner.categories()
        self.state = learner.state.duplicate()
        ridge = self.learner.ridge
        self.ridge = None if ridge is None else ridge.duplicate()
        self.source = self.state if self.ridge is None else self.ridge
        self.rows, self.features = 0, self.state.size - 1
        self.segments, self.learned = self.learner.segments, self.learner.rows
        self.tick = self.state.tick
        self.decay = self.learner.clock.one_step
        self.point_data = np.zeros(self.state.size)
        self.point = doubles(self.point_data)

    def run(
        self, values: Floats, slots: NDArray[np.intp], y: Any, w: Any, predictions: Floats
    ) -> None:
        """Do what `Exact.predict_learn` does, up to the first row that would need a solve."""
        weighted, i = w is not None, 0
        due = self.segments.due - self.learned
        with cython.nogil:
            while i < values.shape[0]:
                weight = w[i] if weighted else 1.0
                for k in range(values.shape[1]):
                    self.point[slots[k]] = values[i, k]
                if weight == 0 or self.needs_solve():
                    break
                self.point[self.features] = y[i, 0]
                predictions[i, 0] = self.add(weight, self.features)
                i += 1
                if i >= due:
                    due = self.cut(i)
        self.rows = i

    def cut(self, rows: int) -> int:
        """End a segment after so many rows of this run, and say after how many the next ends."""
        self.state.tick = self.tick + rows * self.state.fading
        self.segments.cut(self.state, self.learned + rows)
        return self.segments.due - self.learned

    def needs_solve(self) -> bool:
        if self.categories is not None and self.categories.meets_unseen(self.state, self.point):
            return True
        return self.source.weight == 0 or self.source.has_false_pivot(self.features)

    def add(self, weight: float, target: int) -> float:
        """Learn `point`. If `target` is the target's column, the result is its prediction."""
        mean, carry = self.source.mean[self.features], self.source.carry[self.features]
        if self.state.fading:
            self.state.decay(self.decay)
        self.source.add(self.point, weight, 1.0, target)
        if self.state is not self.source:
            self.state.add(self.point, weight, 1.0, target)
        return mean + (carry + self.source.explained)

    def hand_back(self) -> int:
        """Give the learner what was learned. Returns the number of rows."""
        learner = self.learner
        learner.state.assign(self.state)
        if learner.ridge is not None:
            learner.ridge.assign(self.source)
        if self.state.fading:
            learner.clock.rows += self.rows
            learner.state.tick = self.tick + self.rows
        learner.rows += self.rows
        learner.solved = False
        return self.rows
