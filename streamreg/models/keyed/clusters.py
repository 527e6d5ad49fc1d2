"""Standard errors that hold however the rows of one key depend on each other."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamreg.models.penalties import Problem
from streamreg.models.summary import Summary
from streamreg.table import Floats


class ClusterScores(NamedTuple):
    """For each key Σw, Σw·r and Σw·r·x, where x is about its mean if there is an intercept."""

    weights: Floats
    residuals: Floats
    slopes: Floats


def clustered(summary: Summary, problem: Problem, scores: ClusterScores) -> Summary:
    """The textbook `summary` of `problem`, with its errors clustered by key, at O(D²) a key.

    Cov = G/(G − 1)·(n − 1)/df·A⁻¹(Σ sₖsₖᵀ)A⁻¹ for the scores sₖ of G keys (Liang and Zeger 1986),
    and t has G − 1 degrees of freedom. Under a half-life, G and n are effective numbers.
    """
    state, centred = problem.state, problem.solver.fit_intercept
    weights = scores.weights[scores.weights > 0]
    keys = float(len(weights))
    if state.fading and keys:
        keys = 1 / float(np.square(weights / weights.sum()).sum())
    kept = np.flatnonzero(~np.isnan(summary.stderr[centred:]))
    root = np.linalg.inv(Problem(problem.solver, state.select(kept.tolist()), len(kept), 0).A)
    moves = np.zeros((len(scores.slopes), centred + problem.features))
    moves[:, centred + kept] = scores.slopes[:, kept] @ root @ root.T
    with np.errstate(all="ignore"):
        if centred:
            means = state.arrays()[0][: problem.features]
            moves[:, 0] = scores.residuals / state.weight - moves[:, 1:] @ means
        factor = np.nan
        if keys > 1 + 1e-9 and summary.df_resid > 0:
            factor = keys / (keys - 1) * (summary.n - 1) / summary.df_resid
    reason = f"by key, over {keys:,.0f} keys" if keys > 1 else "they need two keys or more"
    return summary.with_covariance(factor * (moves.T @ moves), keys - 1, "cluster", reason)
