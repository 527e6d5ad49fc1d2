"""How much Huber's weights add to a fit's variance, by judging each row by the fit before it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamreg.kernels.exact.huber import EARLY_ROWS, EARLY_ROWS_PER_FEATURE, HuberExact
from streamreg.models.exact.history import History, decays
from streamreg.table import Floats

# A rate of 1 would be a fit that never recovers from its first rows.
HIGHEST_RATE = 0.9


@dataclass(frozen=True)
class Feedback:
    """An error δ in the fit biases the weights of later rows, whose own fit is then off by C·δ.

    In whitened coordinates C = Σ (w − ψ′)·x·xᵀ, over the rows that were weighed down. Along its
    eigenvectors `axes`, with the eigenvalues c, it multiplies each covariance by one of `gains`.
    """

    axes: Floats
    gains: Floats

    @classmethod
    def of(cls, history: History, transform: Floats) -> Self | None:
        learner = history.learner
        if not isinstance(learner, HuberExact):
            return None
        rows = _clipped_rows(learner, history, history.widened(transform))[:, :-1]
        rates, axes = np.linalg.eigh(rows.T @ rows)
        return cls(axes, _gains(np.clip(rates, 0.0, HIGHEST_RATE), learner))

    def applied_to(self, covariance: Floats) -> Floats:
        return self.axes @ (self.gains * (self.axes.T @ covariance @ self.axes)) @ self.axes.T

    def inflation(self, loadings: Floats) -> Floats:
        """What it multiplies each coefficient's textbook variance by."""
        squares = np.square(loadings @ self.axes)
        return squares @ self.gains.diagonal() / np.maximum(squares.sum(axis=1), 1e-300)  # type: ignore[no-any-return]


def _clipped_rows(learner: HuberExact, history: History, full: Floats) -> Floats:
    """Transformed rows whose sums of squares are C."""
    if learner.clock.window:
        rows, weights, decay = history.window_rows(full)
        zones = learner.zones(weights * np.square(rows[:, -1]))
        return np.sqrt(zones * weights * decay)[:, None] * rows  # type: ignore[no-any-return]
    clipped, state = learner.clipped, learner.state
    assert clipped is not None
    high, low, _, pivots, upper = clipped.arrays()
    offset = (high - state.arrays()[0]) + (low - state.arrays()[1])
    centre = np.sqrt(clipped.weight) * (offset @ full[:-1] + full[-1])
    rows = np.vstack([np.sqrt(pivots)[:, None] * upper @ full[:-1], centre])
    return np.sqrt(decays(learner.clock, np.array(state.tick - clipped.tick))) * rows


def _gains(rates: Floats, learner: HuberExact) -> Floats:
    """From δ′ = (noise − (1 − c)·δ)/rows, started from the batch fit of the first rows."""
    count = learner.state.count
    first = min((EARLY_ROWS + EARLY_ROWS_PER_FEATURE * learner.features) / count, 1.0)
    exponents = 1 - np.add.outer(rates, rates)
    exponents[np.abs(exponents) < 1e-9] = 1e-9
    left = first**exponents
    growing: Floats = (1 - left) / exponents + left / np.outer(1 - rates, 1 - rates)
    if not learner.clock.forgets:
        return growing
    steady = 2 / (1 + exponents)
    return steady + (growing - steady) * np.exp(1 - max(learner.rows / count, 1.0))  # type: ignore[no-any-return]
