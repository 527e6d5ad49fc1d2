"""Exact linear regression on several targets at once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from river import base

from streamreg.kernels.base.columns import Columns
from streamreg.models.exact.least_squares import LeastSquares, Penalty, SolverName, Span
from streamreg.models.exact.missing import Missing


class MultiTargetRegression(  # type: ignore[misc]
    LeastSquares, base.MultiTargetRegressor, kind="MultiTargetRegression", version=2
):
    """`LinearRegression` for several targets, which share one state and so most of the work.

    `y` is a dict or an array, and predictions come in the same form. The first row, or
    `target_names`, fixes the targets: every row must have them all. `coef` has a row for each
    target; `weights`, `intercept`, `summary()` and `path()` are dicts by target.

    Examples
    --------
    >>> model = MultiTargetRegression()
    >>> for x in range(3):
    ...     model.learn_one({"x": x}, {"double": 2 * x, "less one": x - 1})
    >>> model.predict_one({"x": 10})
    {'double': 20.0, 'less one': 9.0}
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        l1: Penalty = 0.0,
        l2: Penalty = 0.0,
        standardize: bool = False,
        half_life: Span = None,
        window: Span = None,
        solver: SolverName = "qr",
        positive: bool = False,
        missing: Missing = "raise",
        feature_names: Iterable[Hashable] | None = None,
        target_names: Iterable[Hashable] | None = None,
    ) -> None:
        self._set_options(feature_names=feature_names, target_names=target_names)
        self._set_options(half_life=half_life, window=window, solver=solver)
        self._set_options(fit_intercept=fit_intercept, l1=l1, l2=l2, standardize=standardize)
        self._set_options(positive=positive, missing=missing)
        self._start(self._option("feature_names"), Columns("target", self._option("target_names")))

    @property
    def target_names(self) -> list[Any]:
        assert self._targets is not None
        return list(self._targets.names)
