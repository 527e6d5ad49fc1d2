"""The exact lasso solution, or non-negative one, from the factored state."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import cython
import numpy as np

from streamreg.errors import ConvergenceWarning
from streamreg.kernels.base.signals import hold_signals_if_learning

if not cython.compiled:
    from math import copysign, fabs, sqrt

    from streamreg.kernels.base.vectors import add_scaled, clear, dot, doubles, indices
    from streamreg.kernels.exact.factor import Factor

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

MOST_SWEEPS = 100
# The share of a gradient's natural size that is put down to rounding.
SLACK = 1e-13
TIE = 1e-9


class Lasso:
    """Minimises ½‖b − Aβ‖² + Σ thresholdⱼ·|βⱼ|, where [A b] = √D·U, over β ≥ 0 if `positive`.

    Coordinate descent comes near; an active-set method (Osborne, Presnell and Turlach 2000) then
    solves the optimality conditions outright, at O(D·a²) a step for a non-zero coefficients. The
    result depends only on the final signs, and so not on the warm start. With no thresholds and
    `positive`, these are the steps of Lawson and Hanson's non-negative least squares.
    """

    def __init__(self, size: int, positive: bool) -> None:
        self.size, self.positive = size, positive
        self.data = np.zeros(size * (size + 6) + 1)
        self.columns = doubles(self.data)
        self.norms = self.columns + self.size * self.size
        self.goal = self.norms + self.size
        self.residual = self.goal + self.size
        self.signs = self.residual + self.size
        self.trial = self.signs + self.size
        self.thresholds = self.trial + self.size
        self.active_data = np.zeros(size + 1, dtype=np.intp)
        self.active = indices(self.active_data)
        self.active_count = 0
        self.subset = Factor(1)
        self.tied = False

    def solve(self, source: Factor, target: int, coef: Doubles) -> None:
        """Overwrite `coef`, the warm start, with the solution for column `target`."""
        self.source, self.target, self.coef = source, target, coef
        self.load()
        solved = self.finish(3)
        if solved and not self.tied:
            return
        if not solved:
            self.descend()
            solved = self.finish(10 * self.size + 50)
        if self.tied or not solved:
            # Several solutions are equally good. A cold start always picks the same one.
            clear(coef, self.size)
            self.descend()
            if not self.finish(10 * self.size + 50):
                hold_signals_if_learning()
                warnings.warn("the lasso did not converge", ConvergenceWarning, stacklevel=1)

    def load(self) -> None:
        """Lay out A by columns. Column j has j + 1 entries."""
        source, size = self.source, self.size
        for i in range(size):
            root = sqrt(source.pivots[i])
            row = source.upper + i * source.stride
            self.goal[i] = root * row[self.target]
            for j in range(i, size):
                self.columns[j * size + i] = root * row[j]
        for j in range(size):
            self.norms[j] = dot(self.columns + j * size, self.columns + j * size, j + 1)
            if self.norms[j] == 0 or (self.positive and self.coef[j] < 0):
                self.coef[j] = 0.0

    def refresh_residual(self) -> None:
        for i in range(self.size):
            self.residual[i] = self.goal[i]
        for j in range(self.size):
            if self.coef[j] != 0:
                add_scaled(self.residual, -self.coef[j], self.columns + j * self.size, j + 1)

    def pull(self, j: int) -> float:
        return dot(self.columns + j * self.size, self.residual, j + 1)

    def usable(self, pull: float) -> float:
        """The size of a pull, which is negative if it is in a direction that is not allowed."""
        return pull if self.positive else fabs(pull)

    def descend(self) -> None:
        self.refresh_residual()
        enough = 1e-12 * dot(self.goal, self.goal, self.size)
        for _ in range(MOST_SWEEPS):
            largest = 0.0
            for j in range(self.size):
                if self.norms[j] == 0:
                    continue
                free = self.pull(j) + self.norms[j] * self.coef[j]
                shrunk = copysign(max(self.usable(free) - self.thresholds[j], 0.0), free)
                shrunk /= self.norms[j]
                change = shrunk - self.coef[j]
                if change != 0:
                    add_scaled(self.residual, -change, self.columns + j * self.size, j + 1)
                    self.coef[j] = shrunk
                    largest = max(largest, change * change * self.norms[j])
            if largest <= enough:
                return

    def finish(self, steps: int) -> bool:
        """Take active-set steps until the optimality conditions hold."""
        for j in range(self.size):
            if self.coef[j] == 0:
                self.signs[j] = self.coef[j] = 0.0
            else:
                self.signs[j] = copysign(1.0, self.coef[j])
        while steps > 0:
            steps -= 1
            if self.step_on_active() and not self.admit():
                return True
        return False

    def step_on_active(self) -> bool:
        """Move towards the best fit with the present signs. False if a sign changes on the way."""
        count = 0
        for j in range(self.size):
            if self.signs[j] != 0:
                self.active[count] = j
                count += 1
        self.active[count] = self.target
        self.active_count = count
        if self.subset.size != count + 1:
            self.subset = Factor(count + 1)
        subset, trial = self.subset, self.trial
        subset.project(self.source, self.active)

        for k in range(count):
            if subset.pivots[k] == 0:
                # Dependent columns: trading one for the others changes only the penalty.
                clear(trial, count)
                subset.regress(k, k, trial)
                trial[k] = -1.0
                slope = 0.0
                for i in range(k + 1):
                    slope += trial[i] * self.signs[self.active[i]] * self.thresholds[self.active[i]]
                if slope > 0 or (slope == 0 and self.signs[self.active[k]] < 0):
                    for i in range(k + 1):
                        trial[i] = -trial[i]
                return self.advance(1e300)

        # Solve UᵀDUβ = Xᵀy − thresholds·signs.
        for k in range(count):
            trial[k] = self.thresholds[self.active[k]] * self.signs[self.active[k]]
        for k in range(count):
            row = subset.upper + k * subset.stride
            add_scaled(trial + k + 1, -trial[k], row + k + 1, count - k - 1)
            trial[k] = row[count] - trial[k] / subset.pivots[k]
        subset.substitute(count, trial)
        agrees = True
        for k in range(count):
            agrees &= trial[k] * self.signs[self.active[k]] > 0
        for k in range(count):
            if agrees:
                self.coef[self.active[k]] = trial[k]
            else:
                trial[k] -= self.coef[self.active[k]]
        return agrees or self.advance(1.0)

    def advance(self, limit: float) -> bool:
        """Move along `trial` until a coefficient reaches zero, and retire that one."""
        leaving = -1
        for k in range(self.active_count):
            j = self.active[k]
            if self.trial[k] * self.signs[j] < 0 and -self.coef[j] / self.trial[k] <= limit:
                limit = -self.coef[j] / self.trial[k]
                leaving = j
        if leaving >= 0:
            for k in range(self.active_count):
                self.coef[self.active[k]] += limit * self.trial[k]
            self.coef[leaving] = self.signs[leaving] = 0.0
        return False

    def admit(self) -> bool:
        """Activate the zero coefficient that the data pull hardest past its threshold, if any."""
        self.refresh_residual()
        extent = sqrt(dot(self.goal, self.goal, self.size))
        for j in range(self.size):
            extent += fabs(self.coef[j]) * sqrt(self.norms[j])
        best, best_sign, most = -1, 0.0, SLACK * extent
        self.tied = False
        for j in range(self.size):
            if self.signs[j] == 0 and self.norms[j] > 0:
                pull = self.pull(j)
                excess = (self.usable(pull) - self.thresholds[j]) / sqrt(self.norms[j])
                self.tied |= self.usable(pull) > (1 - TIE) * self.thresholds[j]
                self.tied |= self.positive and excess > -SLACK * extent
                if excess > most:
                    best, best_sign, most = j, copysign(1.0, pull), excess
        if best >= 0:
            self.signs[best] = best_sign
        return best >= 0
