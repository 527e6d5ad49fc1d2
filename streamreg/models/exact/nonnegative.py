"""The errors and tests of a fit whose coefficients may not be negative."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from streamreg.kernels.exact.solver import Solver
from streamreg.models.summary import Summary


def summary(fit: Any, names: list[Any], cov: str, level: float, sequential: bool) -> Summary:
    """That of a `Fit` with no penalty. Its covariance is that of the fit without the bound.

    The data chose which coefficients are 0. Errors from a fit on the others alone would ignore
    that choice, and be far too small for a feature that stands in for a correlated one.
    """
    # Of features that depend on each other, those at the bound are the ones that are aliased.
    zeros = np.flatnonzero(fit.coef == 0).tolist()
    free: Summary = _unbounded(fit, zeros).summary(names, cov, level, sequential)
    aliased = {*free.aliased, *free.baselines}
    # A bound that the data contradict leaves larger residuals.
    excess = fit.sigma2 / free.sigma2 if fit.sigma2 > free.sigma2 > 0 else 1.0
    own: Summary = replace(
        fit._statistics(names),
        stderr=free.stderr,
        partial_corr=free.partial_corr,
        aliased=[name for name in names if name in aliased],
        turnover=free.turnover,
        level=level,
        sequential=sequential,
        positive=True,
    ).with_covariance(excess * free.cov, free.df, free.cov_type, free.cov_reason)
    groups = fit.categories.groups if fit.categories else []
    own = own.with_baselines(names, [names[j] for group in groups for j in group if j in zeros])
    # The test of all the slopes at once is exact for the fit without the bound.
    return replace(own, f=free.f, f_p=free.f_p, df_model=free.df_model, vif=free.vif)


def _unbounded(fit: Any, aliased_first: list[int]) -> Any:
    problem = replace(fit.problem, solver=Solver(fit.problem.solver.fit_intercept))
    coef = problem.solver.against(problem.state, problem.features, aliased_first)[problem.target]
    intercept = float(problem.intercept(coef))
    return replace(fit, problem=problem, coef=coef, intercept=intercept, baselines=aliased_first)
