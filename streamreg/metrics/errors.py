"""The nine measures of error."""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta
from typing import Any, ClassVar, Self

from river import base

from streamreg import frames
from streamreg.atomic import Atomic
from streamreg.kernels.base.clock import Clock
from streamreg.kernels.metrics.metric import RowMetric
from streamreg.spans import Span, as_span


class Metric(RowMetric, Atomic, base.Base, version=2):
    """A weighted measure of error over all rows, a `window`, a `half_life`, or both of those.

    Each is a number of rows, or a `timedelta`, which needs each row's `t`. A row costs O(1).

    Examples
    --------
    >>> mae = MAE(window=2)
    >>> mae.update_many([0, 0, 0], [100, 1, -2])
    >>> mae.get()
    1.5
    """

    _formula: ClassVar[tuple[str, str]]
    bigger_is_better: ClassVar[bool] = False
    works_with_weights: ClassVar[bool] = True

    def __init__(self, *, window: Span | None = None, half_life: Span | None = None) -> None:
        self._spans: tuple[int | timedelta | None, float | timedelta | None] = (
            as_span(window, "window"),
            as_span(half_life, "half_life"),
        )
        self._assemble(*self._formula, Clock(self.half_life, self.window))

    @property
    def window(self) -> int | timedelta | None:
        return self._spans[0]

    @property
    def half_life(self) -> float | timedelta | None:
        return self._spans[1]

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        return self._clone(new_params, include_attributes)

    def update_many(self, y_true: Any, y_pred: Any, w: Any = None, t: Any = None) -> None:
        """Score a block of predictions. A bad row in it raises ValueError and changes nothing."""
        frames.check_aligned(y_true=y_true, y_pred=y_pred, w=w, t=t)
        y = frames.as_vector(y_true, None, "y_true")
        predicted = frames.as_vector(y_pred, len(y), "y_pred")
        frames.check_range(y, "y_true")
        frames.check_range(predicted, "y_pred")
        weights = frames.read_weights(w, len(y))
        times = frames.read_times(t, len(y), self._tally.clock.needs_time)
        self._add_rows(y, predicted, weights, times)

    def __repr__(self) -> str:
        return f"{type(self).__name__}: {self.get():,.6g}"

    __str__ = __repr__

    def _get_state(self) -> dict[str, Any]:
        return {"tally": self._tally.get_state(), "skipped": self.skipped}

    def _set_state(self, state: dict[str, Any]) -> None:
        self._tally.set_state(state["tally"])
        self.skipped = state["skipped"]

    # What river asks of a metric. Its own base class is too slow to import.
    def works_with(self, model: base.Estimator) -> bool:
        from river.metrics import MAE

        return bool(MAE().works_with(model))

    def is_better_than(self, other: Metric) -> bool:
        return self.get() > other.get() if self.bigger_is_better else self.get() < other.get()

    def _evaluation_update(self) -> tuple[Self, Callable[..., None]]:
        return self, self.update


class MSE(Metric, kind="MSE"):
    """The mean of (y − ŷ)²."""

    _formula = ("squared", "mean")


class RMSE(Metric, kind="RMSE"):
    """The root of the mean of (y − ŷ)²."""

    _formula = ("squared", "root mean")


class RSS(Metric, kind="RSS"):
    """The sum of (y − ŷ)²."""

    _formula = ("squared", "sum")


class MAE(Metric, kind="MAE"):
    """The mean of |y − ŷ|."""

    _formula = ("absolute", "mean")


class RMSLE(Metric, kind="RMSLE"):
    """The RMSE of log(1 + y). A negative prediction counts as 0; y ≤ −1 is skipped."""

    _formula = ("squared log", "root mean")


class MSPE(Metric, kind="MSPE"):
    """The mean of ((y − ŷ)/y)², as a fraction. y = 0 is skipped."""

    _formula = ("squared relative", "mean")


class MAPE(Metric, kind="MAPE"):
    """The mean of |y − ŷ|/|y|, as a fraction. y = 0 is skipped."""

    _formula = ("relative", "mean")


class SMAPE(Metric, kind="SMAPE"):
    """The mean of 2|y − ŷ|/(|y| + |ŷ|), from 0 to 2. A zero predicted exactly counts as 0."""

    _formula = ("symmetric", "mean")


class R2(Metric, kind="R2"):
    """1 − Σ(y − ŷ)²/Σ(y − ȳ)². NaN for one row; for a constant y, 1 if it is met and else 0."""

    _formula = ("squared", "r squared")
    bigger_is_better = True
