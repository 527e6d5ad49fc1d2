"""The prediction intervals of ordinary rows under a plain least-squares fit, at O(D²) a row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.limits import MAX_WEIGHT

if not cython.compiled:
    from math import inf as INFINITY
    from math import sqrt

    from streamreg.kernels.base.estimator import RowEstimator
    from streamreg.kernels.exact.estimates import Estimates
    from streamreg.kernels.exact.rls import Exact

if TYPE_CHECKING:
    from collections.abc import Callable

    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

HEAVIEST = MAX_WEIGHT
# From this many degrees of freedom for each unit of 1 + z², the series for t is right to 1e-14.
SERIES_FROM = 50.0


class Intervals:
    """`exact_quantile(level, df)` is half the width of Student's interval, but is slow."""

    def __init__(self, exact_quantile: Callable[[float, float], Any]) -> None:
        self.exact_quantile = exact_quantile
        self.estimates: Any = None
        self.level = self.z = self.df = self.last_quantile = 0.0

    def margin(self, model: RowEstimator, level: Any, w: Any) -> float | None:
        """Half the interval's width for the row that `model` has just read.

        None leaves it to `Fit.margins`, which has the other fits, the rows that are unlike those
        learned, and the errors.
        """
        sound = (type(w) is float or type(w) is int) and 0 < w <= HEAVIEST
        if not (sound and self.read(model, level)):
            return None
        learner: Exact = cython.cast(Exact, model._learner)
        model._row.scatter(learner.point, learner.features)
        margin = self.margin_at(learner.point, w)
        return margin if margin < INFINITY else None

    def margins(self, model: RowEstimator, rows: Any, level: Any, w: Any) -> Floats | None:
        """The same for rows of all the features, with checked weights."""
        if not self.read(model, level):
            return None
        point = cython.cast(Exact, model._learner).point
        result = margins = np.empty((rows.shape[0], 1))
        for i in range(rows.shape[0]):
            for j in range(rows.shape[1]):
                point[j] = rows[i, j]
            margins[i, 0] = self.margin_at(point, 1.0 if w is None else w[i])
            if not margins[i, 0] < INFINITY:
                return None
        return result

    def read(self, model: RowEstimator, level: Any) -> bool:
        """Prepare for `margin_at`, or say that the fit is not a plain one."""
        if type(model._learner) is not Exact or model._targets is not None:
            return False
        learner: Exact = model._learner
        state, features = learner.state, learner.features
        if not (type(level) is float and 0 < level < 1 and state.count2 > 0):
            return False
        if not (learner.solver.is_plain and learner.solver.fit_intercept):
            return False
        exact_fit = state.is_weak(features) and state.is_false(features)
        if exact_fit or (state.fading and state.is_delicate()):
            return False
        self.categories = None if learner.only_numbers else learner.categories()
        if self.estimates is None or self.estimates.features != features:
            self.estimates = Estimates(features)
        self.estimates.find_rank(state)
        sigma2 = self.estimates.sigma2()
        if sigma2 != sigma2:
            return False
        self.unit = self.quantile(level, self.estimates.df_resid()) * sqrt(sigma2)
        return True

    def margin_at(self, point: Doubles, w: float) -> float:
        """Infinite for a row that is unlike those learned."""
        estimates = self.estimates
        if self.categories is not None and self.categories.meets_unseen(estimates.state, point):
            return INFINITY
        estimates.deviate(point)
        if estimates.rank < estimates.features and not estimates.is_determined():
            return INFINITY
        return self.unit * sqrt(1 / w + estimates.variance(1.0, estimates.distance()))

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
