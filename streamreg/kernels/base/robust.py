"""Huber's weights, with a running robust scale."""

from __future__ import annotations

from numbers import Real
from typing import Any

import cython

if not cython.compiled:
    from math import fabs

    from streamreg.kernels.base.median import Median
    from streamreg.kernels.base.rare_events import RareEvents

# The threshold that is 95% as efficient as least squares on Gaussian noise.
USUAL_THRESHOLD = 1.345
MEDIAN_TO_SIGMA = 1.4826
STEP = 0.02
EVENT_TO_SIGMA = 2.0
# A rare event this many times the median one is an outlier, however often it comes.
WILD_EVENT = 300.0
LEAST_WEIGHT = 1e-100
FAR = 4.0


def huber_weight(size: float, threshold: float) -> float:
    """1 up to the threshold, then threshold/size (Huber 1964).

    Past FAR thresholds it falls with the square. Huber's own weight would let outliers that all
    lie on one side shift the intercept, and each would swell the residual variance.
    """
    if size <= threshold:
        return 1.0
    share = threshold / size
    return max(share * min(1.0, FAR * share), LEAST_WEIGHT)


class Huber:
    """The scale is a running median of |residual|, and at least that of any rare `events`."""

    def __init__(self, threshold: Any) -> None:
        if not isinstance(threshold, Real) or not 0 < float(threshold) < 1e6:
            raise ValueError(f"huber is {threshold!r}; expected True or a positive number")
        self.threshold = USUAL_THRESHOLD if isinstance(threshold, bool) else float(threshold)
        self.median = Median(STEP)
        self.events = RareEvents(WILD_EVENT)

    def scale(self) -> float:
        return max(self.median.value, EVENT_TO_SIGMA * self.events.scale())

    def weigh(self, y: float, residual: float) -> float:
        if self.events.is_first(y) and self.median.value == 0:
            return LEAST_WEIGHT
        scale = self.scale()
        return huber_weight(fabs(residual), self.threshold * scale) if scale > 0 else 1.0

    def track(self, y: float, residual: float) -> None:
        self.events.observe(y, fabs(residual))
        self.median.track(MEDIAN_TO_SIGMA * fabs(residual))

    def get_state(self) -> list[float]:
        return [*self.median.get_state(), *self.events.get_state()]

    def set_state(self, state: list[float]) -> None:
        self.median.set_state(state[:3])
        self.events.set_state(state[3:])
