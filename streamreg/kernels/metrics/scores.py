"""One target's test-then-train errors, beside those of two naive predictions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython

from streamreg.kernels.base.limits import MAX_VALUE

if not cython.compiled:
    from math import fabs, sqrt
    from math import nan as NAN

    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.metrics.tally import COUNT, TERMS, WEIGHT, Tally, r_squared

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from streamreg.table import Floats

LARGEST = MAX_VALUE


class Baselines:
    """The two naive predictions: the running mean and the last target."""

    def __init__(self) -> None:
        self.weight = self.mean = self.last = 0.0

    def add(self, y: float, w: float) -> None:
        if w > 0:
            self.weight += w
            self.mean += (y - self.mean) * (w / self.weight)
            self.last = y

    def predictions(self) -> list[float]:
        """Both are NaN until there has been a row."""
        return [self.mean, self.last] if self.weight > 0 else [NAN, NAN]

    def merge(self, later: Baselines, began: Baselines) -> None:
        """Take in the rows that `later` has had since it was `began`."""
        if later.weight > began.weight:
            self.weight += later.weight - began.weight
            pull = later.weight * (later.mean - self.mean) - began.weight * (began.mean - self.mean)
            self.mean += pull / self.weight
            self.last = later.last

    def get_state(self) -> list[float]:
        return [self.weight, self.mean, self.last]

    def set_state(self, state: list[float]) -> None:
        self.weight, self.mean, self.last = state


class TargetScores:
    """The terms are the squared and absolute error, the squared errors of the running mean and of
    the last y, and the weight of the rows that had those baselines. The first row has none.
    """

    def __init__(self, window: Any) -> None:
        self.rolling = Tally(5, Clock(None, window))
        self.total = Tally(5, Clock(None, None))
        self.naive = Baselines()

    def add_rows(
        self,
        y: Floats,
        predicted: Floats,
        w: Floats | None,
        t: Floats | None,
        unscored: int,
        warm: NDArray[np.uint8] | None,
        baselines: Floats | None,
    ) -> None:
        """The first `unscored` rows, and any that are not `warm`, only inform the baselines.

        With late labels, `baselines` has those that were known when each row was predicted.
        """
        rolling, total, naive = self.rolling, self.total, self.naive
        clock = rolling.clock
        # Rows that will have left the window by the end of this block need not enter it.
        slides = clock.window > 0 and not clock.window_in_time and warm is None
        passing = y.shape[0] - clock.window if slides else 0.0
        for i in range(y.shape[0]):
            target = y[i]
            weight = 1.0 if w is None else w[i]
            if i >= unscored and (warm is None or warm[i]):
                # A wild prediction must show in the score without overflowing it.
                error = fabs(target - predicted[i])
                if not error <= LARGEST:
                    error = LARGEST
                mean, last = naive.mean if naive.weight > 0 else NAN, naive.last
                if baselines is not None:
                    mean, last = baselines[i, 0], baselines[i, 1]
                total.row[TERMS + 4] = weight
                if mean != mean:
                    mean, last, total.row[TERMS + 4] = target, target, 0.0
                total.row[TERMS] = weight * error * error
                total.row[TERMS + 1] = weight * error
                total.row[TERMS + 2] = weight * (target - mean) * (target - mean)
                total.row[TERMS + 3] = weight * (target - last) * (target - last)
                if i >= passing:
                    for k in range(TERMS, TERMS + 5):
                        rolling.row[k] = total.row[k]
                    rolling.add(target, weight, NAN if t is None else t[i])
                total.add(target, weight, NAN)
            naive.add(target, weight)

    def merge(self, later: TargetScores, began: TargetScores) -> None:
        """Take in what `later` has scored since it had the naive predictions of `began`."""
        self.rolling.merge(later.rolling.get_state())
        self.total.merge(later.total.get_state())
        self.naive.merge(later.naive, began.naive)

    def get_state(self) -> dict[str, Any]:
        return {
            "rolling": self.rolling.get_state(),
            "total": self.total.get_state(),
            "naive": self.naive.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.rolling.set_state(state["rolling"])
        self.total.set_state(state["total"])
        self.naive.set_state(state["naive"])


def summarise(tally: Tally) -> tuple[int, float, float, float, float, float]:
    """The rows scored, RMSE, MAE, R², and the RMSE of the running mean and of the last target."""
    sums = tally.sums()
    weight = sums[WEIGHT] if sums[COUNT] > 0 else NAN
    known = sums[TERMS + 4] if sums[TERMS + 4] > 0 else NAN
    return (
        int(sums[COUNT]),
        sqrt(sums[TERMS] / weight),
        sums[TERMS + 1] / weight,
        r_squared(sums),
        sqrt(sums[TERMS + 2] / known),
        sqrt(sums[TERMS + 3] / known),
    )
