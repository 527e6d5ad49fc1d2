"""The scale of the errors on a target that mostly takes one value, such as 0."""

from __future__ import annotations

import cython

if not cython.compiled:
    from streamreg.kernels.base.median import Median

MOST_VOTES = 20.0
RETURN_RATE = 0.05
SIZE_RATE = 0.01
MEDIAN_STEP = 0.1
# An error counts as at most this many times `size`.
MOST_GROWTH = 10.0
FEW_EVENTS = 100.0


class RareEvents:
    """On counts of rare events or on claims, the typical error is that of predicting 0 for 0.

    By that scale every event is an outlier, and a fit that discounts them shrinks the scale
    further. This one measures only the events: the rows that are away from the `usual` target,
    which a majority vote finds (Boyer and Moore 1991). `size` is Σe²/Σ|e| over their errors, which
    allows for a long tail. `returns` is the share of them that the usual value followed, and is 0
    on a continuous target and after a lasting step. An error past `wild` medians is garbage.
    """

    def __init__(self, wild: float) -> None:
        self.wild = wild
        self.median = Median(MEDIAN_STEP)
        self.adopt(0.0)

    def adopt(self, y: float) -> None:
        self.usual = y
        self.votes = self.events = self.returns = self.mean = self.size = self.waiting = 0.0
        self.median.value = self.median.run = self.median.rows = 0.0

    def is_settled(self) -> bool:
        """Whether the usual target has long been the rule."""
        return self.votes >= MOST_VOTES

    def is_first(self, y: float) -> bool:
        """Whether `y` ends a long constant run, and so has no other error to be judged by."""
        return self.events == 0 and self.is_settled() and y != self.usual

    def observe(self, y: float, error: float) -> None:
        is_usual = y == self.usual
        if self.waiting:
            share = max(RETURN_RATE, 1 / self.events)
            self.returns += share * ((1.0 if is_usual else 0.0) - self.returns)
        self.waiting = 0.0 if is_usual else 1.0
        if is_usual:
            self.votes = min(self.votes + 1, MOST_VOTES)
        elif self.votes <= 0:
            self.adopt(y)
        else:
            self.votes -= 1
            self.events += 1
            self.measure(error)

    def measure(self, error: float) -> None:
        if not 1e-100 < error < 1e120:
            return
        median, wild = self.median, self.wild
        if median.rows == 1 and wild * error < median.value:
            # The first event was garbage.
            median.value = median.rows = 0.0
        median.track(error)
        if median.rows == 1 or not median.value / wild < self.size < median.value * wild:
            self.mean = self.size = median.value
        if error < wild * median.value:
            error = min(error, MOST_GROWTH * self.size)
            share = max(SIZE_RATE, 1 / median.rows)
            self.mean += share * (error - self.mean)
            self.size += share * error / self.mean * (error - self.size)

    def scale(self) -> float:
        """The size of error to allow for. It is 0 if the target does not return to one value."""
        return self.returns * self.size

    def reach(self) -> float:
        """`scale`, or more while the events are too few to have shown their tail."""
        return self.scale() * (1 + min(FEW_EVENTS / max(self.events, 1.0), MOST_GROWTH))

    def get_state(self) -> list[float]:
        totals = [self.usual, self.votes, self.events, self.returns, self.mean, self.size]
        return [*totals, self.waiting, *self.median.get_state()]

    def set_state(self, state: list[float]) -> None:
        self.usual, self.votes, self.events, self.returns, self.mean, self.size = state[:6]
        [self.waiting] = state[6:7]
        self.median.set_state(state[7:])
