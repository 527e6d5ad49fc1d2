"""How the size of a row's error depends on its features and on its prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import exp, fabs, log, sqrt

    from streamreg.kernels.base.vectors import doubles

    # The inputs that come before the features: the prediction, and its logarithm.
    OWN = 2

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

FAST_RATE = 0.1
SLOW_RATE = 0.005
STEP = 0.0007
# The first steps are up to 1 + EARLY / SETTLING times as long.
EARLY = 1000.0
SETTLING = 200.0
# One row moves its own log factor by at most this, for each expected error that it is off by.
MOST_STEP = 0.15
MOST_RATIO = 8.0
MOST_LOG = 3.0
# Inputs are standardised over about this many rows, and held within these many deviations.
STANDARD_ROWS = 2000.0
MOST_INPUT = 5.0
MOST_MOVE = 30.0
# This share of the mean target is added to a prediction, so that its logarithm is bounded.
OFFSET = 0.1


class Widths:
    """Expects the error exp(θ·z)·(0.6·`fast` + 0.4·`slow`) of a row with standardised inputs z.

    θ takes stochastic gradient steps on a gamma regression of the absolute errors with a log
    link, at O(D) a row. `fast` and `slow` are the mean errors once that factor is divided out.
    """

    def __init__(self) -> None:
        self.rows = self.fast = self.slow = self.size = 0.0
        self.usual_ratio = 1.0
        self.data: Any = np.zeros((5, OWN))
        self.resize(0)

    def resize(self, features: int) -> None:
        self.inputs = OWN + features
        kept = min(self.inputs, self.data.shape[1])
        data = np.zeros((5, self.inputs))
        data[:, :kept] = self.data[:, :kept]
        self.data = data
        self.slopes, self.means = doubles(data[0]), doubles(data[1])
        self.variances, self.moves, self.z = doubles(data[2]), doubles(data[3]), doubles(data[4])

    def factor(self, point: Doubles, prediction: float) -> float:
        """exp(θ·z). Leaves the row's `z`, and its `moves` from the means, for `learn`."""
        prediction = min(max(prediction, -1e100), 1e100)
        self.moves[0] = prediction - self.means[0]
        self.moves[1] = log(fabs(prediction) + OFFSET * self.size + 1e-100) - self.means[1]
        for j in range(OWN, self.inputs):
            self.moves[j] = point[j - OWN] - self.means[j]
        total = 0.0
        for j in range(self.inputs):
            z = self.moves[j] / sqrt(self.variances[j]) if self.variances[j] > 1e-200 else 0.0
            self.z[j] = min(max(z, -MOST_INPUT), MOST_INPUT)
            total += self.slopes[j] * self.z[j]
        return exp(min(max(total, -MOST_LOG), MOST_LOG))

    def learn(self, error: float, factor: float, target: float, age: float, steady: bool) -> None:
        """Take the row of the last `factor`. Unless errors are `steady`, few say much of θ."""
        self.rows += 1
        error /= factor
        expected = 0.6 * self.fast + 0.4 * self.slow
        if steady and self.rows > 3 and expected > 0:
            self.descend(min(error / expected, MOST_RATIO))
        self.fast += max(FAST_RATE, 1 / age) * (error - self.fast)
        share = FAST_RATE if self.slow > 5 * self.fast else SLOW_RATE
        self.slow += max(share, 1 / age) * (error - self.slow)
        share = 1 / min(self.rows, STANDARD_ROWS)
        if self.rows == 1:
            # The first logarithm had no `size` to go by.
            self.moves[1] = log(fabs(self.moves[0]) + OFFSET * fabs(target) + 1e-100)
        self.size += share * (min(fabs(target), MOST_MOVE * self.size or fabs(target)) - self.size)
        for j in range(self.inputs):
            move, variance = self.moves[j], self.variances[j]
            if variance > 1e-200 and move * move > MOST_MOVE * MOST_MOVE * variance:
                move *= MOST_MOVE * sqrt(variance) / fabs(move)
            self.means[j] += share * move
            variance = (1 - share) * (variance + share * move * move)
            # Or that of a stuck feature would become subnormal, and slow.
            self.variances[j] = variance if variance > 1e-250 else 0.0

    def descend(self, ratio: float) -> None:
        self.usual_ratio += max(SLOW_RATE, 1 / self.rows) * (ratio - self.usual_ratio)
        norm = 1.0
        for j in range(self.inputs):
            norm += self.z[j] * self.z[j]
        step = min(STEP * (1 + EARLY / (self.rows + SETTLING)), MOST_STEP / norm)
        step *= ratio - self.usual_ratio
        for j in range(self.inputs):
            self.slopes[j] = min(max(self.slopes[j] + step * self.z[j], -MOST_LOG), MOST_LOG)

    def get_state(self) -> dict[str, Any]:
        totals = [self.rows, self.fast, self.slow, self.size, self.usual_ratio]
        return {"totals": totals, "inputs": self.data[:3].copy()}

    def set_state(self, state: dict[str, Any]) -> None:
        self.rows, self.fast, self.slow, self.size, self.usual_ratio = state["totals"]
        self.data[:3] = state["inputs"]
