"""Huber's weights, with a running robust scale."""

from __future__ import annotations

from numbers import Real
from typing import Any

import cython

if not cython.compiled:
    from math import exp, fabs

# The threshold that is 95% as efficient as least squares on Gaussian noise.
USUAL_THRESHOLD = 1.345
MEDIAN_TO_SIGMA = 1.4826
STEP = 0.02
# Residuals on one side of the median for this many rows running suggest that the scale is off.
PATIENCE = 6.0
FAR = 4.0


def huber_weight(size: float, threshold: float) -> float:
    """1 up to the threshold, then threshold/size (Huber 1964).

    Past FAR thresholds it falls with the square. Huber's own weight would let outliers that all
    lie on one side shift the intercept, and each would swell the residual variance.
    """
    if size <= threshold:
        return 1.0
    share = threshold / size
    return max(share * min(1.0, FAR * share), 1e-100)


class Huber:
    """Tracks the median of |residual| by small multiplicative steps, at O(1) a row.

    The steps lengthen while the residuals stay on one side, so that after a true shift in level
    the scale catches up within some tens of rows and the new rows count again.
    """

    def __init__(self, threshold: Any) -> None:
        if not isinstance(threshold, Real) or not 0 < float(threshold) < 1e6:
            raise ValueError(f"huber is {threshold!r}; expected True or a positive number")
        self.threshold = USUAL_THRESHOLD if isinstance(threshold, bool) else float(threshold)
        self.scale = self.run = self.rows = 0.0

    def weigh(self, residual: float) -> float:
        if self.scale == 0:
            return 1.0
        return huber_weight(fabs(residual), self.threshold * self.scale)

    def track(self, residual: float) -> None:
        size = MEDIAN_TO_SIGMA * fabs(residual)
        if not 0 < size < 1e200:
            return
        self.rows += 1
        if self.scale == 0:
            self.scale = size
            return
        side = 1.0 if size > self.scale else -1.0
        self.run = self.run + side if self.run * side > 0 else side
        step = max(STEP, 1 / self.rows) * max(1.0, fabs(self.run) - PATIENCE)
        moved = self.scale * exp(side * step)
        self.scale = moved if fabs(self.run) <= PATIENCE or (size - moved) * side > 0 else size

    def get_state(self) -> list[float]:
        return [self.scale, self.run, self.rows]

    def set_state(self, state: list[float]) -> None:
        self.scale, self.run, self.rows = state
