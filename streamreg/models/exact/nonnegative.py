"""The errors and tests of a fit whose coefficients may not be negative."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from streamreg.kernels.exact.solver import Solver
from streamreg.models.exact.inference import Fit
from streamreg.models.summary import Summary


class NonNegativeFit(Fit):
    """Its covariance is that of the fit without the bound, on all the features.

    The data chose which coefficients are 0. Errors from a fit on the others alone would ignore
    that choice, and be far too small for a feature that stands in for a correlated one.
    """

    @cached_property
    def rss(self) -> float:
        return float(self.problem.rss(self.coef))

    def summary(
        self, names: list[Any], cov: str = "auto", level: float = 0.95, sequential: bool = False
    ) -> Summary:
        if self.penalised:
            return super().summary(names, cov, level, sequential)
        # Of features that depend on each other, those at the bound are the ones that are aliased.
        zeros = np.flatnonzero(self.coef == 0).tolist()
        unbounded = self._unbounded(zeros).summary(names, cov, level, sequential)
        own = self._statistics(names)
        own = replace(
            own,
            stderr=unbounded.stderr,
            vif=unbounded.vif,
            partial_corr=unbounded.partial_corr,
            aliased=[name for name in names if name in {*unbounded.aliased, *unbounded.baselines}],
            turnover=unbounded.turnover,
            level=level,
            sequential=sequential,
            positive=True,
        )
        own = own.with_covariance(
            unbounded.cov, unbounded.df, unbounded.cov_type, unbounded.cov_reason
        )
        # The test of all the slopes at once is exact for the fit without the bound.
        own = replace(own, f=unbounded.f, f_p=unbounded.f_p, df_model=unbounded.df_model)
        groups = self.categories.groups if self.categories else []
        categories = [names[j] for group in groups for j in group if j in zeros]
        return replace(own.with_baselines(names, categories), vif=unbounded.vif)

    def _unbounded(self, aliased_first: list[int]) -> Fit:
        solver = Solver(self.problem.solver.fit_intercept)
        problem = replace(self.problem, solver=solver)
        coef = solver.against(problem.state, problem.features, aliased_first)[problem.target]
        fields = {name: getattr(self, name) for name in Fit.__dataclass_fields__}
        fields |= {"problem": problem, "coef": coef, "intercept": float(problem.intercept(coef))}
        return Fit(**fields | {"baselines": aliased_first})
