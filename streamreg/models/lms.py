"""Linear regression by stochastic gradient descent."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Literal

import numpy as np
from river import base

from streamreg.kernels.base.robust import Huber
from streamreg.kernels.lms.sgd import SCHEDULES, LeastMeanSquares
from streamreg.models.base import Block, Estimator
from streamreg.models.exact.solvers import check_amount
from streamreg.table import Floats

Schedule = Literal["constant", "inverse_sqrt", "inverse"]

# A row that needs care takes so many with it, which repays the calls from Python.
CAREFUL_ROWS = 256


class LMS(Estimator, base.Regressor, kind="LMS", version=2):
    """Least mean squares: an approximate fit at O(features in the row), for wide or sparse data.

    Parameters
    ----------
    learning_rate
        With `normalize`, the share of a typical row's error that its step corrects; by default it
        falls from 0.5 to 0.02. Without, the r of the textbook rule β += r·error·x; by default 0.01.
    normalize
        Step in units of each feature's running mean and spread, so that nothing needs scaling.
    schedule
        Divides the rate by 1, √t or t at row t: `"constant"`, `"inverse_sqrt"` or `"inverse"`.
    l1, l2
        Penalties for each row: the steps descend ½·r² + ½·l2·‖β‖² + l1·‖β‖₁. So `l2=a` tends to
        the fit of `LinearRegression(l2=a * n)`.
    fit_intercept, huber, feature_names
        As in `LinearRegression`.

    Examples
    --------
    >>> model = LMS()
    >>> for i in range(2000):
    ...     model.learn_one({"time": 1.7e9 + i % 8}, 2 * (i % 8))
    >>> round(model.weights["time"], 6)
    2.0
    """

    _learner: LeastMeanSquares

    def __init__(
        self,
        *,
        learning_rate: float | None = None,
        normalize: bool = True,
        schedule: Schedule | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        fit_intercept: bool = True,
        huber: float | bool | None = None,
        feature_names: Iterable[Hashable] | None = None,
    ) -> None:
        self._set_options(learning_rate=learning_rate, normalize=normalize, schedule=schedule)
        self._set_options(l1=l1, l2=l2, fit_intercept=fit_intercept, huber=huber)
        self._set_options(feature_names=feature_names)
        if schedule is not None and schedule not in SCHEDULES[1:]:
            raise ValueError(f"schedule is {schedule!r}; expected {', '.join(SCHEDULES[1:])}")
        rate = 0.5 if normalize else 0.01
        if learning_rate is not None:
            rate = check_amount("learning_rate", learning_rate, positive=True)
        automatic = normalize and learning_rate is None
        learner = LeastMeanSquares(
            rate,
            schedule or ("auto" if automatic else "constant"),
            normalize,
            fit_intercept,
            check_amount("l1", l1),
            check_amount("l2", l2),
            None if huber is None or huber is False else Huber(huber),
        )
        self._assemble(learner, self._option("feature_names"), None)

    def _run_slice(self, block: Block, predictions: Floats | None) -> None:
        values, rows = block.values, len(block.values)
        whole = block.y is not None and rows > CAREFUL_ROWS and block.sparse_from == values.shape[1]
        if not (whole and np.array_equal(block.slots, np.arange(self._learner.features))):
            super()._run_slice(block, predictions)
            return
        values = np.require(values, requirements=["C_CONTIGUOUS", "ALIGNED"])
        out, start = np.empty((rows, 1)) if predictions is None else predictions, 0
        while (start := self._learner.run_usual(values, block.y, block.w, out, start)) < rows:
            stop = start + CAREFUL_ROWS if self._learner.has_usual_rows() or not self.n else rows
            super()._run_slice(block.rows(start, stop), out[start:stop])
            start = min(stop, rows)
