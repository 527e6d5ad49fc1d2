"""The prediction interval of one ordinary row under a plain least-squares fit, at O(D²)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython

from streamreg.kernels.base.limits import MAX_WEIGHT

if not cython.compiled:
    from math import sqrt

    from streamreg.kernels.base.estimator import RowEstimator
    from streamreg.kernels.exact.estimates import Estimates
    from streamreg.kernels.exact.rls import Exact

if TYPE_CHECKING:
    from collections.abc import Callable

HEAVIEST = MAX_WEIGHT
# From this many degrees of freedom for each unit of 1 + z², the series for t is right to 1e-14.
SERIES_FROM = 50.0


class Intervals:
    """`exact_quantile(level, df)` is half the width of Student's interval, but is slow."""

    def __init__(self, exact_quantile: Callable[[float, float], Any]) -> None:
        self.exact_quantile = exact_quantile
        self.estimates: Estimates | None = None
        self.level = self.z = self.df = self.last_quantile = 0.0

    def margin(self, model: RowEstimator, level: Any, w: Any) -> float | None:
        """Half the interval's width for the row that `model` has just read.

        None leaves it to `Fit.margins`, which has the other fits, the rows that are unlike those
        learned, and the errors.
        """
        if type(model._learner) is not Exact or model._targets is not None:
            return None
        if type(level) is not float or not (type(w) is float or type(w) is int):
            return None
        learner: Exact = model._learner
        state, features = learner.state, learner.features
        sound = 0 < level < 1 and 0 < w <= HEAVIEST and state.count2 > 0
        if not (sound and learner.solver.is_plain and learner.solver.fit_intercept):
            return None
        model._row.scatter(learner.point, features)
        categories = None if learner.only_numbers else learner.categories()
        if categories is not None and categories.meets_unseen(state, learner.point):
            return None
        if (state.fading and state.is_delicate()) or (
            state.is_weak(features) and state.is_false(features)
        ):
            return None
        if self.estimates is None or self.estimates.features != features:
            self.estimates = Estimates(features)
        estimates = self.estimates
        estimates.find_rank(state)
        estimates.deviate(learner.point)
        if estimates.rank < features and not estimates.is_determined():
            return None
        weight, probability = w, level
        variance = estimates.sigma2() * (1 / weight + estimates.variance(1.0, estimates.distance()))
        if not variance < 1e300:
            return None
        return self.quantile(probability, estimates.df_resid()) * sqrt(variance)

    def quantile(self, level: float, df: float) -> float:
        """By the series of Fisher (1925) in 1/df about the Gaussian z, where that is enough."""
        if level != self.level:
            self.z = self.exact_quantile(level, 1e300)
            self.level, self.df = level, 0.0
        z, q = self.z, self.z * self.z
        if df < SERIES_FROM * (1 + q):
            if df != self.df:
                self.last_quantile = self.exact_quantile(level, df)
                self.df = df
            return self.last_quantile
        series = (((((27 * q + 339) * q + 930) * q - 1782) * q - 765) * q + 17955) / 368640
        series = series / df + ((((79 * q + 776) * q + 1482) * q - 1920) * q - 945) / 92160
        series = series / df + (((3 * q + 19) * q + 17) * q - 15) / 384
        series = series / df + ((5 * q + 16) * q + 3) / 96
        series = series / df + (q + 1) / 4
        return z + z * series / df
