"""What a prediction interval owes to rows that are unlike any that were learned."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamreg.kernels.exact.categories import Categories
from streamreg.kernels.exact.factor import Factor
from streamreg.table import Floats

# A row breaks a dependence among the columns if it misses by this many rounding errors.
ROUNDINGS = 32.0


def undetermined(system: Factor, deviations: Floats, distances: Floats) -> Any:
    """The rows that lie outside the span of the design: they break one of its dependences.

    `distances` are their δᵀS⁻¹δ, by which the rounding in a dependence grows.
    """
    features = deviations.shape[1]
    dependences = system.dependences(features)
    sizes = np.abs(dependences.T)
    floors = system.noise()[:features] @ sizes
    misses = np.abs(dependences @ deviations.T).T / ROUNDINGS
    suspects = np.flatnonzero((misses > floors).any(axis=1))
    rounding = np.sqrt(1 + system.weight * distances[suspects])[:, None] * floors
    rounding += np.finfo(float).eps * (np.abs(deviations[suspects]) @ sizes)
    return suspects[(misses[suspects] > rounding).any(axis=1)]


def effect_variance(
    categories: Categories, group: int, state: Factor, coef: Floats, filled: Floats
) -> tuple[Floats | float, float]:
    """How far a new category's effect may lie from the mean one; the degrees of freedom of that.

    The known effects, at each of the `filled` rows, are taken as draws from one distribution.
    """
    means = state.arrays()[0]
    held = {slot: own for slot, own in categories.holders(group).items() if means[own] > 0}
    slots = list(held)
    seen, codes = np.unique(list(held.values()), return_inverse=True)
    shares = means[seen]
    weights = np.zeros((len(slots), len(seen)))
    weights[np.arange(len(slots)), codes] = coef[slots] / shares[codes]
    return spread_of_effects(filled[:, slots] @ weights, shares)


def spread_of_effects(effects: Floats, shares: Floats) -> tuple[Floats | float, float]:
    """`effect_variance` for each row of known effects, which have these shares of the weight."""
    squares, cubes = np.square(shares).sum(), (shares**3).sum()
    if squares > 1 - 1e-12:
        return np.inf, 1.0
    spread = np.square(effects - (effects @ shares)[:, None]) @ shares
    freedom = (1 - squares) ** 2 / max(squares - 2 * cubes + squares**2, 1e-16)
    return spread * (1 + squares) / (1 - squares), max(freedom, 1.0)
