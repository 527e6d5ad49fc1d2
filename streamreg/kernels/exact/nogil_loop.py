"""The test-then-train rows of an exact learner, without the interpreter's lock."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.base.vectors import copy, doubles
    from streamreg.kernels.exact.factor import NARROW
    from streamreg.kernels.exact.rls import Exact
    from streamreg.kernels.exact.row_groups import GROUP, RowGroup

    # The rows that repay a copy of the factors to go back to. The .pxd has this name too.
    STRETCH = 128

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


def takes_groups(learner: Exact) -> bool:
    return learner.state.size > NARROW and not learner.state.fading


class NogilLoop:
    """Works on copies of the learner's factors, which `hand_back` puts in their place.

    Wide rows go in groups, a stretch at a time. If any row of a stretch needs more than the usual
    rotations, the factors go back to its start and its rows go singly.
    """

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
        self.group: Any = None
        if takes_groups(learner):
            self.group = self.state_group = RowGroup(self.source)
            self.source_before = self.state_before = self.source.duplicate()
            if ridge is not None:
                self.state_group, self.state_before = RowGroup(self.state), self.state.duplicate()

    def run(
        self, values: Floats, slots: NDArray[np.intp], y: Any, w: Any, predictions: Floats
    ) -> None:
        """Do what `Exact.predict_learn` does, up to the first row that would need a solve."""
        self.values, self.slots, self.y, self.predictions = values, slots, y, predictions
        self.w, self.weighted = w, w is not None
        self.in_order = values.strides[1] == 8 and values.shape[1] > NARROW
        for k in range(values.shape[1]):
            self.in_order &= slots[k] == k
        i, singly = 0, values.shape[0] if self.group is None else 0
        due = self.segments.due - self.learned
        with cython.nogil:
            while i < values.shape[0]:
                weight = self.load(i)
                if weight == 0 or self.needs_solve():
                    break
                count = 0 if i < singly else min(STRETCH, due - i, values.shape[0] - i) & -GROUP
                if count > 0 and self.add_stretch(i, count):
                    i += count
                elif count > 0:
                    singly = i + count
                    continue
                else:
                    predictions[i, 0] = self.add(weight, self.features)
                    i += 1
                if i >= due:
                    due = self.cut(i)
        self.rows = i

    def load(self, i: int) -> float:
        """Make row i the `point`, and return its weight."""
        if self.in_order:
            copy(self.point, cython.address(self.values[i, 0]), self.values.shape[1])
        else:
            for k in range(self.values.shape[1]):
                self.point[self.slots[k]] = self.values[i, k]
        self.point[self.features] = self.y[i, 0]
        return self.w[i] if self.weighted else 1.0

    def add_stretch(self, first: int, count: int) -> bool:
        """Predict and learn these rows in groups, or say no with nothing learned."""
        self.source_before.assign_scatter(self.source)
        if self.state is not self.source:
            self.state_before.assign_scatter(self.state)
        done = 0
        while done < count and self.add_group(first + done):
            done += GROUP
        if done == count and not self.source.has_false_pivot(self.features):
            return True
        self.source.assign_scatter(self.source_before)
        if self.state is not self.source:
            self.state.assign_scatter(self.state_before)
        return False

    def add_group(self, first: int) -> bool:
        for row in range(GROUP):
            weight = self.load(first + row)
            if self.meets_unseen() or not self.group.take(row, self.point, weight):
                return False
            if self.state is not self.source and not self.state_group.take(row, self.point, weight):
                return False
        if not self.group.rotate():
            return False
        for row in range(GROUP):
            self.predictions[first + row, 0] = self.group.prediction(row)
        return self.state is self.source or self.state_group.rotate()

    def cut(self, rows: int) -> int:
        """End a segment after so many rows of this run, and say after how many the next ends."""
        self.state.tick = self.tick + rows * self.state.fading
        self.segments.cut(self.state, self.learned + rows)
        return self.segments.due - self.learned

    def meets_unseen(self) -> bool:
        return self.categories is not None and self.categories.meets_unseen(self.state, self.point)

    def needs_solve(self) -> bool:
        if self.meets_unseen():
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
