"""Errors that hold under unequal variance and autocorrelation, and the check that calls for them.

All is in whitened coordinates, in which the design's sums of squares are the identity. A segment
has the share G of them, and the score s = Σ w·x·r. The coefficients are `loadings` times those.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from streamreg.models.exact.history import Sums, equal_shares
from streamreg.models.exact.marks import stacks
from streamreg.table import Floats

# Longer segments allow for longer autocorrelation, and more of them give narrower intervals.
GROUPS = 16
FEWEST_SEGMENTS = 4
# A segment with more of the variance than this, as are the rows of an old file, is not used.
OVERSIZED = 0.3
# The chances that independent rows of equal variance seem to contradict the textbook: by errors
# that are too large over long segments, or too large or too small over short ones.
LONG_CHANCE, SHORT_CHANCE, SMALL_CHANCE = 0.02, 0.02, 0.01
# A direction with under this share of its information outside one segment rests on that alone.
BLIND = 1e-7


class Contradiction(NamedTuple):
    coefficient: int
    ratio: float
    """Of the variance that the segments show, to the textbook one."""


@dataclass(frozen=True)
class Segmented:
    """A fit's segments. `overlap` is Σd²/Σd, and `coverage` the segments' share of Σd²."""

    sums: Sums
    loadings: Floats
    sigma2: float
    overlap: float
    coverage: float

    @classmethod
    def of(cls, sums: Sums, loadings: Floats, sigma2: float) -> Self | None:
        """None if there are too few segments. The last column of `sums` is the residual."""
        count, count2 = sums.decay.sum(), sums.decay2.sum()
        used = (sums.decay > 1e-9 * count) & (sums.decay2 > 0) & (sums.decay2 < OVERSIZED * count2)
        kept = np.flatnonzero(used)
        if len(kept) < FEWEST_SEGMENTS:
            return None
        # A slice, where one will do, as the matrices of a wide model are slow to copy.
        rows = slice(kept[0], kept[-1] + 1) if used[kept[0] : kept[-1]].all() else kept
        sums = Sums(*(part[rows] for part in sums))
        return cls(sums, loadings, sigma2, count2 / count, sums.decay2.sum() / count2)

    def __len__(self) -> int:
        return len(self.sums.decay)

    @cached_property
    def grouped(self) -> Segmented:
        """The same rows in at most `GROUPS` segments."""
        starts = equal_shares(self.sums.decay2, GROUPS)
        if len(starts) == len(self):
            return self
        members = np.repeat(np.eye(len(starts)), np.diff(starts, append=len(self)), axis=1)
        sums = Sums(*(np.tensordot(members, part, 1) for part in self.sums))
        return Segmented(sums, self.loadings, self.sigma2, self.overlap, self.coverage)

    @cached_property
    def _expected(self) -> Floats:
        """For each segment and coefficient, the textbook mean square of its score, over σ²."""
        grams, decay = self.sums.grams, (self.sums.decay2 / self.sums.decay)[:, None]
        own, fitted = np.empty((2, len(self), len(self.loadings)))
        for part in stacks(len(self), grams.shape[1]):
            shares = self.loadings @ grams[part, :-1, :-1]
            own[part] = np.einsum("gjk,jk->gj", shares, self.loadings)
            fitted[part] = np.einsum("gjk,gjk->gj", shares, shares)
        expected: Floats = np.maximum(decay * own - (2 * decay - self.overlap) * fitted, 0.0)
        return expected

    @cached_property
    def df(self) -> Floats:
        """For each coefficient, one less than the effective number of segments that inform it."""
        shares = self._expected / np.maximum(self._expected.sum(axis=0), 1e-300)
        effective: Floats = 1 / np.maximum(np.square(shares).sum(axis=0), 1 / len(self))
        return np.maximum(effective - 1, 1.0)

    @cached_property
    def _ratios(self) -> Floats:
        """Each coefficient's squared scores over their textbook mean; NaN if they say little."""
        expected = self._expected.sum(axis=0)
        found = np.square(self.sums.grams[:, :-1, -1] @ self.loadings.T).sum(axis=0)
        whole = self.overlap * self.coverage * np.square(self.loadings).sum(axis=1)
        ratios: Floats = found / np.where(expected > 0.01 * whole, self.sigma2 * expected, np.nan)
        return ratios

    def contradiction(self, inflation: Floats | float) -> Contradiction | None:
        """The coefficient that most contradicts the textbook, if any passes a Bonferroni χ² bound.

        Long segments show autocorrelation. Short ones are many, so they show unequal variance
        even where it is mild.
        """
        from scipy import special

        checks = [
            (self.grouped, special.chdtrc, LONG_CHANCE),
            (self, special.chdtrc, SHORT_CHANCE),
            (self, special.chdtr, SMALL_CHANCE),
        ]
        for segments, tail, chance in checks:
            ratios = segments._ratios * inflation
            chances = tail(segments.df, segments.df * ratios)
            tested = np.count_nonzero(~np.isnan(ratios))
            if tested and np.nanmin(chances) < chance / tested:
                beyond = chances < chance / tested
                worst = int(np.argmax(np.where(beyond, np.abs(np.log(ratios + 1e-300)), -1.0)))
                return Contradiction(worst, float(ratios[worst]))
        return None

    def jackknife(self) -> Floats:
        """The whitened covariance, from the step (I − G)⁻¹·s that leaving out a segment makes.

        No step shows the error in a direction that one segment alone informs, as with a category
        that came only then. It gets the textbook variance, times the others' typical excess.
        """
        grams, size = self.sums.grams, self.loadings.shape[1]
        steps, blind = np.empty((len(self), size)), np.zeros((size, size))
        for part in stacks(len(self), size):
            inverses = np.linalg.inv((1 + BLIND) * np.eye(size) - grams[part, :-1, :-1])
            steps[part] = np.einsum("gjk,gk->gj", inverses, grams[part, :-1, -1])
            if np.abs(inverses).max() > 0.01 / BLIND / size:
                blind += BLIND**2 * (inverses @ inverses.transpose(0, 2, 1)).sum(axis=0)
        if self.coverage < 1 - OVERSIZED / 2:
            # So it is with a direction that only the unused rows inform.
            values, vectors = np.linalg.eigh(grams[:, :-1, :-1].sum(axis=0))
            blind += (vectors * np.clip(1 - 2 * values / self.coverage, 0, 1)) @ vectors.T
        ratios = self._ratios[~np.isnan(self._ratios)]
        excess = max(float(np.median(ratios)), 1.0) if len(ratios) else 1.0
        shares = self.sums.decay2 / self.sums.decay2.sum()
        scale = 1 / self.coverage - np.square(shares).sum()
        covariance: Floats = scale * steps.T @ steps + excess * self.sigma2 * self.overlap * blind
        return covariance
