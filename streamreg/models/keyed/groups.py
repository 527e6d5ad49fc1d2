"""Groups of keys, which stand in for a stream's segments where each key's rows hang together."""

from __future__ import annotations

import numpy as np

from streamreg.kernels.keyed.within import Within
from streamreg.models.exact.history import History, Sums
from streamreg.models.summary import Summary
from streamreg.table import Floats

# Two estimates of one variance often differ by less than this factor.
CHANCE_RATIO = 1.5
REASON = "the rows of a key depend on each other, or the keys differ in variance"


class KeyGroups(History):
    """The scatter within the keys of each group, as if the groups had come one after another."""

    learner: Within

    @property
    def obstacle(self) -> None:
        return None

    def sums(self, transform: Floats) -> Sums:
        keys, state, full = self.learner.keys, self.learner.state, self.widened(transform)[:-1]
        triangles = keys.by_group(len(keys.index.keys))[:, 1:]
        scatters = np.empty((len(triangles), state.size, state.size))
        below, beside = np.tril_indices(state.size)
        scatters[:, below, beside] = scatters[:, beside, below] = triangles
        grams = full.T @ scatters @ full
        # A group's share of the rows is taken as its share of the whitened design.
        shares = np.einsum("gjj->g", grams[:, 1:-1, 1:-1]) / max(full.shape[1] - 2, 1)
        if not abs(shares.sum() - 1) < 1e-4:
            # Plain sums have lost the small differences of nearly dependent columns.
            shares[:] = 0.0
        return Sums(grams, shares * state.count, shares * state.count2)


def wider(by_time: Summary, by_key: Summary) -> Summary:
    """Robust errors that are no smaller than either kind, if those by key are clearly larger."""
    if by_time.cov_type != "robust":
        return by_time.with_covariance(by_key.cov, by_key.df, "robust", REASON)
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(by_time.stderr / by_key.stderr, nan=1.0, posinf=1.0)
    if ratios[1:].min(initial=1.0) ** 2 * CHANCE_RATIO > 1:
        return by_time
    scales, df = np.maximum(ratios, 1.0), np.where(ratios > 1, by_time.df, by_key.df)
    return by_time.with_covariance(by_key.cov * np.outer(scales, scales), df, "robust", REASON)
