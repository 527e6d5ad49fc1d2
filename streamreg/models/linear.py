"""Exact linear regression on one target."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from river import base

from streamreg.models.exact.least_squares import LeastSquares, Penalty, SolverName, Span
from streamreg.models.exact.missing import Missing


class LinearRegression(LeastSquares, base.Regressor, kind="LinearRegression", version=2):
    """Recursive least squares: after every row, the batch fit of the rows so far.

    It minimises ½ Σ wᵢrᵢ² + ½·l2·‖β‖² + l1·‖β‖₁ with a free intercept, in O(D²) memory and time
    a row. Of columns that depend on each other, the later gets the coefficient 0.

    Parameters
    ----------
    fit_intercept
        Whether there is an intercept.
    l1, l2
        The lasso and ridge penalties. `"auto"` picks l2 by GCV and l1 by BIC.
    standardize
        Penalise each coefficient in units of its feature's standard deviation.
    half_life, window
        How it forgets: a number of rows, or a `timedelta`, which needs each row's `t`.
    solver
        `"qr"`, `"svd"` (the minimum-norm solution), `"cg"` or `"gmres"`.
    huber
        Weigh down rows whose residual is over this many robust standard deviations; True is 1.345.
        The fit is then a one-pass approximation.
    positive
        Keep every coefficient but the intercept at 0 or above.
    missing
        What to do with a row that has NaN or None. `"skip"` counts it in `skipped`, and predicts
        NaN if it lacks a feature. `"impute"` predicts it from the features that it has.
    feature_names
        Fixes the features and their order. Any other set of names then raises.

    Examples
    --------
    >>> model = LinearRegression()
    >>> for rooms, age, price in [(2, 30, 180), (3, 10, 250), (4, 20, 290), (5, 40, 320)]:
    ...     model.learn_one({"rooms": rooms, "age": age}, price)
    >>> {name: round(weight, 9) for name, weight in model.weights.items()}
    {'age': -1.0, 'rooms': 50.0}
    >>> round(model.predict_one({"rooms": 3, "age": 0}), 9)
    260.0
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
        huber: float | bool | None = None,
        positive: bool = False,
        missing: Missing = "raise",
        feature_names: Iterable[Hashable] | None = None,
    ) -> None:
        self._set_options(fit_intercept=fit_intercept, l1=l1, l2=l2, standardize=standardize)
        self._set_options(half_life=half_life, window=window, solver=solver, huber=huber)
        self._set_options(feature_names=feature_names)
        self._set_options(positive=positive, missing=missing)
        self._start(self._option("feature_names"), None)
