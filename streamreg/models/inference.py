"""Standard errors, tests and intervals of a fit, from the state alone."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streamreg.kernels import blocks
from streamreg.kernels.factor import Factor
from streamreg.models.penalties import Problem
from streamreg.models.summary import Summary
from streamreg.table import Floats


@dataclass
class Fit:
    """Coefficients that solve `problem` under these penalties, or with this Huber threshold."""

    problem: Problem
    coef: Floats
    intercept: float
    l1: float = 0.0
    l2: float = 0.0
    huber: float | None = None

    @property
    def penalised(self) -> bool:
        return self.l1 > 0 or self.l2 > 0

    @cached_property
    def rss(self) -> float:
        return float(self.problem.rss(self.coef)) if self.penalised else self.problem.floor

    @cached_property
    def parameters(self) -> float:
        slopes = self.problem.freedom(self.coef, self.l1, self.l2)
        return slopes + (self.problem.solver.fit_intercept and self.problem.rows > 0)

    @property
    def df_resid(self) -> float:
        return self.problem.rows - self.parameters

    @property
    def sigma2_mle(self) -> float:
        count = self.problem.state.count
        # On Gaussian noise Huber's weights leave this share of the sum of squares.
        share = 1.0 if self.huber is None else math.erf(self.huber / math.sqrt(2))
        return self.rss / count / share if count > 0 else math.nan

    @property
    def sigma2(self) -> float:
        spare = self.df_resid
        return self.sigma2_mle * self.problem.rows / spare if spare > 1e-9 else math.nan

    @cached_property
    def _system(self) -> Factor:
        problem = self.problem
        if self.l2 == 0:
            return problem.system
        return problem.solver.copy_of_system(problem.state, problem.features, self.l2)

    @cached_property
    def _whitener(self) -> Floats:
        return _inverse_root(self._system, self.problem.features)

    def _leverage(self, rows: Floats) -> Floats:
        """The variance of the fitted value at each row, over σ². Overwrites `rows`."""
        state = self.problem.state
        base = 0.0
        if self.problem.solver.fit_intercept:
            high, low = state.arrays()[:2]
            rows -= high[: self.problem.features]
            rows -= low[: self.problem.features]
            base = 1 / state.weight
        if len(rows) > self.problem.features:
            whitened = rows @ self._whitener
            distances: Floats = np.einsum("ij,ij->i", whitened, whitened)
        else:
            distances = np.array([blocks.distance(self._system, row) for row in rows])
        return (base + distances) * self._overlap

    @property
    def _overlap(self) -> float:
        """Decay factors d are not precisions: they make the covariance Σd²/Σd times σ²(XᵀWX)⁻¹."""
        return self.problem.state.count2 / self.problem.state.count

    def margins(self, rows: Floats, level: float, w: Floats | None) -> Floats:
        """Half the width of each row's prediction interval. Overwrites `rows`."""
        quantile, sigma2 = _t_quantile(level, self.df_resid), self.sigma2
        if math.isnan(sigma2):
            return np.full(len(rows), np.inf)
        with np.errstate(divide="ignore", over="ignore"):
            noise = 1.0 if w is None else 1 / w
            return quantile * np.sqrt(sigma2 * (noise + self._leverage(rows)))

    def _stderr(self, aliased: Any) -> Floats:
        has_intercept = self.problem.solver.fit_intercept
        if self.penalised or math.isnan(self.sigma2):
            return np.full(len(self.coef) + has_intercept, np.nan)
        variances = np.where(aliased, np.nan, np.square(self._whitener).sum(axis=1) * self._overlap)
        if has_intercept:
            variances = np.concatenate([self._leverage(np.zeros((1, len(self.coef)))), variances])
        return np.sqrt(self.sigma2 * variances)

    def summary(self, names: list[Any]) -> Summary:
        from scipy import special

        problem, state = self.problem, self.problem.state
        features, has_intercept = problem.features, problem.solver.fit_intercept
        centred = state.duplicate()
        centred.clean()
        spread, pivots = centred.arrays()[2:4]
        aliased = problem.A.diagonal() == 0
        rank = int((~aliased).sum()) + (has_intercept and state.count > 0)
        # With no intercept the features may still span a constant, as a full set of dummies does.
        has_constant = rank > np.count_nonzero(pivots[:features])
        about_zero = float(np.square(problem.b).sum()) + problem.floor
        total = _sum_of_squares(centred, features + problem.target) if has_constant else about_zero

        n, spare, df_model = problem.rows, self.df_resid, self.parameters - has_constant
        coef = np.concatenate([[self.intercept], self.coef]) if has_intercept else self.coef
        stderr = self._stderr(aliased)
        with np.errstate(all="ignore"):
            t = coef / stderr
            slopes_t = t[has_intercept:]
            unexplained = (
                np.float64(self.rss) / total if total > 0 else np.float64(0 if n else np.nan)
            )
            explained = total - self.rss
            if has_intercept and not self.penalised:
                explained = float(np.square(problem.b).sum())
            f = np.nan if self.penalised else explained / np.float64(df_model) / self.sigma2
            f = f / self._overlap if n else np.nan
            log_weight = state.log_weight / np.float64(state.count)
            loglik = -n / 2 * (np.log(2 * np.pi * self.sigma2_mle) + 1 - log_weight)
            if self.huber is not None:
                loglik = np.nan
            margin = _t_quantile(0.95, spare) * stderr
            vif = spread[:features] * np.square(_inverse_root(centred, features)).sum(axis=1)
            return Summary(
                names=["intercept"] * has_intercept + list(names),
                coef=coef,
                stderr=stderr,
                t=t,
                p=2 * special.stdtr(spare, -np.abs(t)),
                ci=np.column_stack([coef - margin, coef + margin]),
                vif=np.where(pivots[:features] > 0, vif, np.inf),
                partial_corr=np.sign(slopes_t) / np.sqrt(1 + spare / slopes_t**2),
                aliased=[name for name, lost in zip(names, aliased, strict=True) if lost],
                n=n,
                rank=rank,
                df_resid=spare,
                rss=self.rss,
                sigma2=self.sigma2,
                sigma2_mle=self.sigma2_mle,
                r2=float(1 - unexplained),
                adj_r2=float(1 - unexplained * (n - has_constant) / spare) if spare > 0 else np.nan,
                f=float(f),
                f_p=float(special.fdtrc(df_model, spare, f)),
                loglik=float(loglik),
                aic=float(2 * self.parameters - 2 * loglik),
                bic=float(np.log(n) * self.parameters - 2 * loglik),
                l1=self.l1,
                l2=self.l2,
                robust=self.huber is not None,
            )


def _sum_of_squares(factor: Factor, column: int) -> float:
    pivots, upper = factor.arrays()[3:]
    return float(pivots @ np.square(upper[:, column]))


def _inverse_root(factor: Factor, features: int) -> Floats:
    """R with R·Rᵀ the inverse scatter of the features that are not aliased."""
    inverse = np.empty((factor.size, factor.size))
    blocks.invert(factor, inverse)
    pivots = factor.arrays()[3][:features]
    kept = np.flatnonzero(pivots)
    return inverse[:features, kept] / np.sqrt(pivots[kept])


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level is {level!r}; expected a probability such as 0.95")


def _t_quantile(level: float, freedom: float) -> float:
    from scipy import special

    check_level(level)
    return float(special.stdtrit(freedom, (1 + level) / 2))
