"""How far residuals reach beside their robust scale, which by design does not show it."""

from __future__ import annotations

import math
from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from math import log2

    BINS = 100

BINS_PER_OCTAVE = 3.0
LOWEST_OCTAVE = -4.0
UNIT_RATE = 0.002
# At this many rows the counts are halved, so that old rows fade.
MOST_ROWS = 10_000.0


class Tail:
    """A histogram of log(|residual| / `unit`), where `unit` is the robust scale, smoothed.

    The first and the last bin also take whatever lies beyond them.
    """

    def __init__(self) -> None:
        self.unit = self.rows = 0.0
        self.counts: Any = np.zeros(BINS)

    def add(self, size: float, scale: float) -> None:
        if not scale > 0:
            return
        if 0.5 * scale < self.unit < 2 * scale:
            self.unit += max(UNIT_RATE, 1 / (self.rows + 1)) * (scale - self.unit)
        else:
            self.unit = scale
        place = BINS_PER_OCTAVE * (log2(size / self.unit) - LOWEST_OCTAVE)
        self.counts[cython.cast(cython.int, min(place, BINS - 1.0)) if place > 0 else 0] += 1
        self.rows += 1
        if self.rows >= MOST_ROWS:
            self.rows /= 2
            for k in range(BINS):
                self.counts[k] /= 2

    def quantile(self, level: float) -> float:
        """The size that a new residual stays under, or with too few rows the largest so far."""
        counts = np.array(self.counts)
        if not counts.any():
            return 0.0
        beyond = np.append(np.cumsum(counts[::-1])[::-1], 0.0)
        allowed = max(0.0, beyond[0] - level * (beyond[0] + 1))
        k = int(np.argmax(beyond <= allowed)) - 1
        if k == BINS - 1:
            return math.inf
        # Across a bin, the number of rows beyond a size falls about geometrically.
        start, wanted, end = np.log1p([beyond[k], allowed, beyond[k + 1]])
        place = k + (start - wanted) / (start - end)
        return float(self.unit * math.pow(2, LOWEST_OCTAVE + place / BINS_PER_OCTAVE))

    def get_state(self) -> dict[str, Any]:
        return {"totals": [self.unit, self.rows], "counts": np.array(self.counts)}

    def set_state(self, state: dict[str, Any]) -> None:
        (self.unit, self.rows), self.counts = state["totals"], state["counts"]
