"""Linear regression that tunes itself to a drifting stream."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from river import base

from streamreg import frames
from streamreg.kernels.adaptive.ensemble import Adaptive
from streamreg.models.base import Estimator
from streamreg.models.health import Coverage, Drift, Move
from streamreg.models.hypotheses import check_level


class AdaptiveRegression(Estimator, base.Regressor, kind="AdaptiveRegression", version=2):
    """Chooses its own memory and shrinkage as the stream drifts, at O(D²) a row.

    It mixes eight Kalman filters, from plain least squares to a regression on differences, by
    their recent errors. The result is linear: `weights` and `intercept` give its prediction for
    the next row. The order of the rows matters, and their times `t` do not.

    Parameters
    ----------
    feature_names
        Fixes the features and their order. Any other set of names then raises.

    Examples
    --------
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 4000))
    >>> slope = np.where(np.arange(4000) < 2000, 2.0, -1.0)
    >>> model = AdaptiveRegression()
    >>> model.learn_many({"price": x}, slope * x + 0.1 * noise)
    >>> round(model.weights["price"], 1), round(model.coverage.total, 2)
    (-1.0, 0.95)
    >>> model.drift.row // 100, model.drift.moved[0].feature
    (20, 'price')
    """

    _learner: Adaptive

    def __init__(self, *, feature_names: Iterable[Hashable] | None = None) -> None:
        self._set_options(feature_names=feature_names)
        self._assemble(Adaptive(), self._option("feature_names"), None)

    def predict_interval(self, x: Any, level: float = 0.95, w: float = 1.0) -> tuple[float, float]:
        """`(low, high)` for the next row, of weight `w`, by adaptive conformal prediction.

        Over a stream, the share `level` of these hold their target, through any noise or drift.
        The width follows `x`, and no bound is negative unless a target has been.
        It is infinite until about 1/(1 − level) rows have been scored.
        """
        prediction = self.predict_one(x)
        return self._learner.interval(prediction, self._margins(level, w, 1))

    def predict_interval_many(self, X: Any, level: float = 0.95, w: Any = None) -> tuple[Any, Any]:
        """`predict_interval` for each row of a block, each taken as the next row of the stream."""
        block = self._known_columns(X, w=w)
        predictions = self._predict_block(block)[:, 0]
        learner, margins = self._learner, self._margins(level, w, len(predictions))
        bounds = learner.intervals(
            predictions, margins * learner.factors(block.values, block.slots)
        )
        return self._output(X, bounds[0, :, None]), self._output(X, bounds[1, :, None])

    def _margins(self, level: float, w: Any, rows: int) -> Any:
        """Those of rows whose factor is 1. It is one number if that serves for all."""
        check_level(level)
        margin, weights = self._learner.margin(level), frames.read_weights(w, rows)
        if weights is None:
            return margin
        with np.errstate(divide="ignore"):
            margins = margin / np.sqrt(weights)
        return margins.item() if rows == 1 else margins

    @property
    def coverage(self) -> Coverage | None:
        """How often the 95% interval held the target; None until there has been a finite one."""
        conformal = self._learner.conformal
        return Coverage(*conformal.coverage()) if conformal.judged else None

    @property
    def drift(self) -> Drift | None:
        """The latest drift event, if there has been one."""
        events = self._events(1)
        return events[0] if events else None

    @property
    def drifts(self) -> list[Drift]:
        """The latest 100 drift events, oldest first."""
        return self._events(len(self._learner.drift.events))

    def _events(self, latest: int) -> list[Drift]:
        detector, names = self._learner.drift, self._features.names
        events = detector.events[-latest:]
        found = []
        for number, (row, shift, moves) in enumerate(events, detector.count - len(events) + 1):
            moved = (Move(names[j], before, after, effect) for effect, j, before, after in moves)
            found.append(Drift(number, row, shift, tuple(moved)))
        return found
