"""Exact linear regression on one input."""

from __future__ import annotations

from river import base

from streamreg.models.exact.least_squares import LeastSquares, Span
from streamreg.models.exact.missing import Missing


class SimpleRegression(LeastSquares, base.Regressor, kind="SimpleRegression", version=2):
    """The line y = intercept + slope·x, with slope = C_xy / C_xx.

    `x` is a number, or a dict or sequence of one. The options are those of `LinearRegression`.

    Examples
    --------
    >>> line = SimpleRegression()
    >>> line.learn_many([0, 1, 2], [1, 3, 5])
    >>> line.slope, line.intercept, line.predict_one(10)
    (2.0, 1.0, 21.0)
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        half_life: Span = None,
        window: Span = None,
        positive: bool = False,
        missing: Missing = "raise",
    ) -> None:
        self._set_options(fit_intercept=fit_intercept, half_life=half_life, window=window)
        self._set_options(positive=positive, missing=missing)
        self._start(None, None)
        self._features.takes_scalar = self._learner.one_feature = True

    # Each is a sum over one element, or over none before the first row.
    @property
    def slope(self) -> float:
        return float(self.coef.sum())

    @property
    def mean_x(self) -> float:
        return float(self.moments.mean_x.sum())

    @property
    def mean_y(self) -> float:
        return float(self.moments.mean_y)

    @property
    def C_xx(self) -> float:
        """The variance of x, divided by the total weight."""
        return float(self.moments.C_xx.sum())

    @property
    def C_xy(self) -> float:
        return float(self.moments.C_xy.sum())
