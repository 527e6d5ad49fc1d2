"""One target's test-then-train errors, beside those of two naive predictions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython

from streamreg.kernels.limits import MAX_VALUE

if not cython.compiled:
    from math import fabs, sqrt
    from math import nan as NAN

    from streamreg.kernels.clock import Clock
    from streamreg.kernels.tally import COUNT, TERMS, WEIGHT, Tally, r_squared

if TYPE_CHECKING:
    from streamreg.table import Floats

LARGEST = MAX_VALUE


class TargetScores:
    """The terms are the squared and absolute error, the squared errors of the running mean and of
    the last y, and the weight of the rows that had those baselines. The first row has none.
    """

    def __init__(self, window: Any) -> None:
        self.rolling = Tally(5, Clock(None, window))
        self.total = Tally(5, Clock(None, None))
        self.weight = self.mean = self.last = 0.0

    def baselines(self) -> list[float]:
        """The running mean and the last target, which are NaN until there has been a row."""
        return [self.mean, self.last] if self.weight > 0 else [NAN, NAN]

    def add_rows(
        self,
        y: Floats,
        predicted: Floats,
        w: Floats | None,
        t: Floats | None,
        unscored: int,
        baselines: Floats | None,
    ) -> None:
        """The first `unscored` rows only inform the naive predictions.

        With late labels, `baselines` has those that were known when each row was predicted.
        """
        rolling, total = self.rolling, self.total
        clock = rolling.clock
        # Rows that will have left the window by the end of this block need not enter it.
        passing = 0.0 if clock.window_in_time or clock.window == 0 else y.shape[0] - clock.window
        for i in range(y.shape[0]):
            target = y[i]
            weight = 1.0 if w is None else w[i]
            surprise = target - self.mean
            if i >= unscored:
                # A wild prediction must show in the score without overflowing it.
                error = fabs(target - predicted[i])
                if not error <= LARGEST:
                    error = LARGEST
                total.row[TERMS] = weight * error * error
                total.row[TERMS + 1] = weight * error
                from_mean, from_last = surprise if self.weight > 0 else NAN, target - self.last
                if baselines is not None:
                    from_mean, from_last = target - baselines[i, 0], target - baselines[i, 1]
                known = weight
                if from_mean != from_mean:
                    known = from_mean = from_last = 0.0
                total.row[TERMS + 2] = weight * from_mean * from_mean
                total.row[TERMS + 3] = weight * from_last * from_last
                total.row[TERMS + 4] = known
                if i >= passing:
                    for k in range(TERMS, TERMS + 5):
                        rolling.row[k] = total.row[k]
                    rolling.add(target, weight, NAN if t is None else t[i])
                total.add(target, weight, NAN)
            if weight > 0:
                self.weight += weight
                self.mean += surprise * (weight / self.weight)
                self.last = target

    def merge(self, later: TargetScores, began: TargetScores) -> None:
        """Take in what `later` has scored since it had the naive predictions of `began`."""
        self.rolling.merge(later.rolling.get_state())
        self.total.merge(later.total.get_state())
        weight, mean, last = later.get_state()["naive"]
        old_weight, old_mean, _ = began.get_state()["naive"]
        if weight > old_weight:
            self.weight += weight - old_weight
            pull = weight * (mean - self.mean) - old_weight * (old_mean - self.mean)
            self.mean += pull / self.weight
            self.last = last

    def get_state(self) -> dict[str, Any]:
        return {
            "rolling": self.rolling.get_state(),
            "total": self.total.get_state(),
            "naive": [self.weight, self.mean, self.last],
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.rolling.set_state(state["rolling"])
        self.total.set_state(state["total"])
        self.weight, self.mean, self.last = state["naive"]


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
