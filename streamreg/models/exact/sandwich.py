"""The covariance of a fit under a half-life, whose decay factors are weights but not precisions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streamreg.kernels.exact.factor import Factor
from streamreg.table import Floats

# A variance whose rounding error is over this share of it is not relied on.
UNRESOLVED = 0.1


@dataclass(frozen=True)
class Sandwich:
    """Cov β = σ²·A⁻¹·B·A⁻¹, with A = Σ d·w·xxᵀ and B = Σ d²·w·xxᵀ for the decay factors d.

    It is held in coordinates u that make A the identity, at O(D³). The fitted value at u has
    the variance σ²·((`level` + `lean`·u)² + uᵀ·`middle`·u).
    """

    level: float
    lean: Floats
    middle: Floats

    @classmethod
    def of(cls, state: Factor, root: Floats, centred: bool, penalty: Any = 0.0) -> Self:
        """`root` whitens the leading columns: about their means if `centred`, or else about 0.

        `penalty` is a column of what ridge adds to A, which counts as a prior.
        """
        assert state.squared is not None
        features, overlap = len(root), state.count2 / state.count
        weight, offset, scatter, rows = state.squared.read()
        offset, scatter = offset[:features], scatter[:features, :features]
        rows = rows[:features, :features] @ root
        middle = root.T @ (scatter @ root + overlap * penalty * root) + rows.T @ rows
        # Near-dependent columns cancel in the plain sum, which has the rows that left a window.
        # Such a direction gets its upper bound, or the Σd²/Σd of a feature with a steady spread.
        cancelled = np.square(np.sqrt(np.abs(scatter.diagonal())) @ np.abs(root))
        error = np.finfo(float).eps * np.sqrt(1 + state.churn) * cancelled
        found = np.maximum(middle.diagonal(), 0.0)
        lost = np.flatnonzero(error > UNRESOLVED * found)
        middle[lost, :] = middle[:, lost] = 0.0
        middle[lost, lost] = np.minimum(found + error, np.clip(found - error, overlap, 1.0))[lost]
        size = np.sqrt(max(weight, 0.0))
        if centred:
            return cls(size / state.weight, size * (offset @ root), middle)
        return cls(0.0, size * ((state.arrays()[0][:features] + offset) @ root), middle)

    def variances(self, whitened: Floats) -> Floats:
        """Over σ², of each row's fitted value."""
        spread: Floats = np.einsum("ij,ij->i", whitened @ self.middle, whitened)
        return np.square(self.level + whitened @ self.lean) + np.maximum(spread, 0.0)

    def covariance(self, whitened: Floats, levels: Floats) -> Floats:
        """Over σ², of the rows' fitted values, each with so many times the level."""
        leaning = levels * self.level + whitened @ self.lean
        spread = whitened @ self.middle @ whitened.T
        np.fill_diagonal(spread, np.maximum(spread.diagonal(), 0.0))
        return np.outer(leaning, leaning) + spread

    def wald(self, whitened_slopes: Floats) -> float:
        """βᵀ·Cov⁻¹·β times σ², which is the explained sum of squares if nothing decays."""
        covariance = self.middle + np.outer(self.lean, self.lean)
        units = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        scores = whitened_slopes / units
        return float(scores @ np.linalg.lstsq(covariance / units / units[:, None], scores, None)[0])
