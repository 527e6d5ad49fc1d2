"""How much Huber's weights add to a fit's variance, by judging each row by the fit before it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from streamreg.kernels.exact.huber import EARLY_ROWS, EARLY_ROWS_PER_FEATURE, HuberExact
from streamreg.models.exact.history import History, Sums, decays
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
    rates: Floats
    gains: Floats

    @classmethod
    def of(cls, history: History, transform: Floats) -> Self | None:
        learner = history.learner
        if not isinstance(learner, HuberExact):
            return None
        rows = _clipped_rows(learner, history, history.widened(transform))[:, :-1]
        rates, axes = np.linalg.eigh(rows.T @ rows)
        rates = np.clip(rates, 0.0, HIGHEST_RATE)
        return cls(axes, rates, _gains(rates, learner))

    def remove_drift(self, sums: Sums) -> None:
        """Take C·δ out of each segment's score, for the δ that the rows before it had left."""
        scores, shares = sums.grams[:, :-1, -1], sums.decay[:, None] / sums.decay.sum()
        errors = scores.cumsum(axis=0) / np.maximum(shares.cumsum(axis=0), 1e-9)
        before = np.vstack([errors[:1], errors[:-1]])
        scores -= shares * ((before @ self.axes * self.rates) @ self.axes.T)
        scores -= shares * scores.sum(axis=0)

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
    count = learner.state.count
    first = (EARLY_ROWS + EARLY_ROWS_PER_FEATURE * learner.features) / count
    growing = _growth(rates, rates[:, None], first)
    if not learner.clock.forgets:
        return growing
    steady: Floats = 2 / (2 - rates - rates[:, None])
    # The first rows' effect dies out with each turnover, and sooner once they have left a window.
    turnovers = max(learner.rows / count - 1, 0.0) * (3 if learner.clock.window else 1)
    return steady + (growing - steady) * math.exp(-turnovers)


def _growth(rates: Floats, others: Floats, first: float) -> Floats:
    """The gain of δ′ = (noise − (1 − c)·δ)/rows, whose `first` share of rows was one batch fit."""
    exponents = 1 - rates - others
    exponents[np.abs(exponents) < 1e-9] = 1e-9
    left = min(first, 1.0) ** exponents
    return (1 - left) / exponents + left / ((1 - rates) * (1 - others))
