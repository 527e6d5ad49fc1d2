"""Inference for fixed effects: what the keys' own intercepts change in that of a plain fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from streamreg.kernels.keyed.means import KeyMeans
from streamreg.models.exact import unseen
from streamreg.models.exact.inference import Fit
from streamreg.models.keyed.clusters import ClusterScores
from streamreg.models.keyed.groups import KeyGroups, wider
from streamreg.models.keys import Codes
from streamreg.models.summary import Summary
from streamreg.table import Floats

# Under a half-life, counting faded keys in full may cost this share of the degrees of freedom.
FADED_SHARE = 0.05


@dataclass(kw_only=True)
class WithinFit(Fit):
    """The slopes and the mean effect of the fit with a dummy for each of `keys`."""

    keys: KeyMeans
    asked: Codes | None = None
    """The slots of the rows that get `margins`."""

    @classmethod
    def of(cls, fit: Fit, keys: KeyMeans) -> Self:
        within = cls(**vars(fit), keys=keys)
        within.history = fit.history and replace(fit.history, means=False)
        state = fit.problem.state
        if state.squared is None or not within._count:
            return within
        # The state has only the keys' own squared scatters. Their offsets make it all the rows'.
        parts, state = within._parts, state.duplicate()
        assert state.squared is not None
        weights = parts["weight2"] * parts["decay"] ** 2
        offset = weights @ parts["offsets"] / (weights.sum() or 1.0)
        between = np.sqrt(weights)[:, None] * (parts["offsets"] - offset)
        scatter, root = state.squared.read()[2:]
        state.squared.write(weights.sum(), offset, scatter + between.T @ between, root)
        within.problem = replace(fit.problem, state=state)
        return within

    @cached_property
    def _parts(self) -> dict[str, Floats]:
        return self.keys.read(slice(None), self.problem.state.tick)

    @cached_property
    def _weights(self) -> Floats:
        weights = self._parts["weight"]
        return weights * self._parts["decay"] if self.keys.fading else weights

    @cached_property
    def _count(self) -> int:
        return int(np.count_nonzero(self._weights))

    @cached_property
    def slots(self) -> Codes:
        """Those of the keys that have any weight."""
        return np.flatnonzero(self._weights)

    @property
    def rows(self) -> Floats:
        """How many rows of positive weight each of `slots` has had."""
        return self._parts["rows"][self.slots]

    @cached_property
    def effects(self) -> Floats:
        """The intercepts of `slots`."""
        signs = np.append(-self.coef, 1.0)
        return np.asarray(self._parts["means"] @ signs)[self.slots]

    @cached_property
    def parameters(self) -> float:
        """Each key counts as one, unless so many have faded that few rows would seem to be left.

        What a key really takes from the effective rows is its Σd²w/Σdw over the stream's Σd²/Σd.
        """
        problem, state, keys = self.problem, self.problem.state, float(self._count)
        if state.squared is not None and keys:
            parts = {name: self._parts[name][self.slots] for name in ("weight", "weight2", "decay")}
            taken = float(parts["decay"] @ (parts["weight2"] / parts["weight"]))
            taken *= state.count / state.count2
            keys = min(keys, taken + FADED_SHARE * max(problem.rows - taken, 0.0))
        return problem.freedom(self.coef, self.l1, self.l2) + keys

    def _statistics(self, names: list[Any]) -> Summary:
        """R² is that of the fit with dummies, and F tests the slopes alone."""
        within, state = super()._statistics(names), self.problem.state
        slopes = self.problem.freedom(self.coef, self.l1, self.l2)
        total = state.arrays()[2][-1]
        with np.errstate(all="ignore"):
            unexplained = self.rss / total if total > 0 else np.float64(0 if within.n else np.nan)
            adjusted = unexplained * (within.n - 1) / self.df_resid if self.df_resid > 0 else np.nan
            return replace(
                within,
                rank=within.rank + max(self._count - 1, 0),
                r2=float(1 - unexplained),
                adj_r2=float(1 - adjusted),
                f=within.f * within.df_model / slopes if slopes else np.nan,
                df_model=slopes,
                absorbed=self._count,
                within_r2=within.r2,
            )

    def _with_errors(self, textbook: Summary, cov: str) -> Summary:
        """Segments miss what each key's rows share across them, and groups of keys show that."""
        found = super()._with_errors(textbook, cov)
        if cov != "classical" and self.history is not None:
            groups = KeyGroups(self.history.learner, self.history.columns)
            by_key = Fit._with_errors(replace(self, history=groups), textbook, "auto")
            found = wider(found, by_key) if by_key.cov_type == "robust" else found
        if found.cov_type != "robust":
            return found
        # Neither shows the error of the mean target, which gets the slopes' usual excess.
        ratios = found.cov.diagonal()[1:] / textbook.cov.diagonal()[1:]
        ratios = ratios[~np.isnan(ratios)]
        excess = max(float(np.median(ratios)), 1.0) if len(ratios) else 1.0
        level = self._leverage(np.zeros((1, len(self.coef))), np.zeros(1))[0]
        covariance = found.cov.copy()
        covariance[0, 0] += excess * self.sigma2 * level
        return found.with_covariance(covariance, found.df, "robust", found.cov_reason)

    def scores(self) -> ClusterScores:
        """The residuals of a key sum to 0, so its score comes from its own scatter alone."""
        size, signs = self.keys.size, np.append(-self.coef, 1.0)
        below, beside = np.tril_indices(size)
        products = np.zeros((len(below), size))
        products[np.arange(len(below)), below] = signs[beside]
        products[np.arange(len(below)), beside] = signs[below]
        slopes = (self._parts["scatter"] @ products[:, :-1]) * self._parts["decay"][:, None]
        return ClusterScores(self._weights, np.zeros(len(slopes)), slopes)

    def effect_errors(self) -> Floats:
        """The textbook standard errors of `effects`."""
        if self.penalised or np.isnan(self.sigma2):
            return np.full(len(self.slots), np.nan)
        errors = []
        for slots in np.array_split(self.slots, len(self.slots) // 50_000 + 1):
            fit = replace(self, asked=slots)
            deviations = fit._deviations(np.zeros((len(slots), len(self.coef))))
            errors.append(fit._leverage(deviations, fit._distances(deviations)))
        return np.sqrt(self.sigma2 * np.concatenate(errors))

    def key_margins(self, rows: Floats, slots: Codes, level: float, w: Floats | None) -> Floats:
        """`margins` for rows of these slots, of which −1 is a new key's."""
        self.asked = slots
        return self.margins(rows, level, w)

    @cached_property
    def _known(self) -> tuple[Codes, dict[str, Floats]]:
        """Which of the asked rows have a key with any weight, and those keys' records."""
        asked = np.empty(0, np.intp) if self.asked is None else self.asked
        rows, tick = np.flatnonzero(asked >= 0), self.problem.state.tick
        parts = self.keys.read(asked[rows], tick)
        parts["carries"] = self.keys.carries_of(asked[rows])
        held = parts["weight"] * parts["decay"] > 0
        return rows[held], {name: part[held] for name, part in parts.items()}

    def _deviations(self, rows: Floats) -> Floats:
        known, parts = self._known
        own = (rows[known] - parts["means"][:, :-1]) - parts["carries"][:, :-1]
        deviations = super()._deviations(rows)
        deviations[known] = own
        return deviations

    def _leverage(self, deviations: Floats, distances: Floats) -> Floats:
        leverage, (known, parts) = super()._leverage(deviations, distances), self._known
        if self._sandwich is None:
            leverage[known] = distances[known] + 1 / parts["weight"]
            return leverage
        whitened = deviations[known] @ self._whitener
        slopes = replace(self._sandwich, level=0.0).variances(whitened)
        lean = np.einsum("ij,ij->i", parts["offsets"][:, :-1] @ self._whitener, whitened)
        shared = parts["weight2"] / parts["weight"]
        leverage[known] = shared * (1 / parts["weight"] + 2 * parts["decay"] * lean) + slopes
        return leverage

    def _fill_unseen(self, rows: Floats) -> tuple[Any, Floats, Floats] | None:
        found, new = super()._fill_unseen(rows), np.ones(len(rows), dtype=bool)
        new[self._known[0]] = False
        if not new.any():
            return found
        shares = self._weights[self.slots] / self._weights.sum()
        variance, df = unseen.spread_of_effects(self.effects[None, :], shares)
        added, uncertainty = np.zeros((2, len(rows)))
        added[new], uncertainty[new] = variance, variance**2 / df
        if found is not None:
            added[found[0]] += found[1]
            uncertainty[found[0]] += found[2]
        places = np.flatnonzero(added)
        return places, added[places], uncertainty[places]
