"""Adaptive conformal prediction: quantiles of the scaled error that hold whatever the stream."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import inf as INFINITY
    from math import log1p, sqrt
    from math import nan as NAN

    COUNT = 14
    REPORTED = 7  # the level whose coverage is counted
    RECENT = 1000

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

LEVELS = [0.1, 0.3, 0.5, 0.65, 0.8, 0.86, 0.9, 0.95, 0.975, 0.99, 0.995, 0.998, 0.999, 0.9999]
STEPS = [0.05, 0.04, 0.03, 0.03, 0.03, 0.04, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2]
# Over about this many rows the steps are longer, to leave the first guess behind.
SETTLING = 400.0
# A quantile over WIDE falls fast once no score has come near it in the time of this many misses.
IDLE_MISSES = 5.0
WIDE = 5.0
# Late scores are averaged over this many rows, and ten more for each row of delay.
STRETCH_ROWS = 500.0
MOST_STRETCH = 30.0
LAG_RATE = 0.01
# A delay of this many rows halves the steps.
HALVING_LAG = 20.0


class Conformal:
    """Tracks each level's quantile q by log q += step·(missed − (1 − level)), as in quantile
    tracking (Angelopoulos, Candès and Tibshirani 2023).

    The steps sum to the change in log q, so over n rows the share of misses is within that change
    over step·n of 1 − level, whatever the scores' distribution. That holds while q is within its
    bounds and not plainly too wide. Other levels are interpolated.
    """

    def __init__(self) -> None:
        self.rows = self.judged = self.covered = 0
        # The first guess is Laplace noise, in mean absolute errors.
        self.quantiles: Any = [-log1p(-LEVELS[g]) for g in range(COUNT)]
        self.idle: Any = np.zeros(COUNT)
        self.hits: Any = np.zeros(RECENT, dtype=int).tolist()

    def reported(self) -> float:
        """The quantile at the level whose coverage is counted."""
        enough = self.rows * (1 - LEVELS[REPORTED]) >= LEVELS[REPORTED]
        return self.quantiles[REPORTED] if enough else INFINITY

    def update(self, score: float) -> None:
        if self.reported() < INFINITY:
            self.count(score <= self.quantiles[REPORTED])
        self.move(score, self.quantiles, 1.0)

    def count(self, hit: bool) -> None:
        self.hits[self.judged % RECENT] = hit
        self.judged += 1
        self.covered += hit

    def move(self, score: float, bounds: Doubles, pace: float) -> None:
        """Take `pace` of a step at each level, by whether the score is within its bound."""
        self.rows += 1
        if score < 1e-9:
            # It would be inside any interval, so a constant run says nothing of the width.
            return
        boost = pace * max(1.0, sqrt(SETTLING / (self.rows + 40)))
        for g in range(COUNT):
            step = boost * STEPS[g] * (LEVELS[g] - (1.0 if score <= bounds[g] else 0.0))
            idle = self.idle[g] + pace * (1 - LEVELS[g])
            self.idle[g] = idle if 4 * score < self.quantiles[g] else 0.0
            if self.idle[g] > IDLE_MISSES and self.quantiles[g] > WIDE:
                step = -0.1
            # exp(step), to third order. The bounds let a run of exact predictions be undone soon.
            self.quantiles[g] = min(max(self.quantiles[g] * (2 + step) / (2 - step), 1e-4), 1e6)

    def quantile(self, level: float) -> float:
        """Infinite until there are enough scores for one of them to lie beyond `level`."""
        if self.rows * (1 - level) < level or level > LEVELS[COUNT - 1]:
            return INFINITY
        g = 0
        while LEVELS[g] < level:
            g += 1
        high, low = self.ordered(g), self.ordered(g - 1) if g else 0.0
        # Against log(1 − level) a quantile is nearly a straight line through the origin.
        above, below = log1p(-LEVELS[g]), log1p(-LEVELS[g - 1]) if g else 0.0
        return high + (low - high) * (log1p(-level) - above) / (below - above)

    def ordered(self, g: int) -> float:
        """Trackers may cross. Sorting them outwards leaves the reported one as it is counted."""
        found: float = self.quantiles[g]
        for inner in range(REPORTED, g):
            found = max(found, self.quantiles[inner])
        for inner in range(g + 1, REPORTED + 1):
            found = min(found, self.quantiles[inner])
        return found

    def coverage(self) -> tuple[float, int, float, float]:
        """The reported level, the rows judged, and the share covered: of the last ones, of all."""
        recent = 0
        for i in range(RECENT):
            recent += self.hits[i]
        rolling = float(recent) / min(self.judged, RECENT)
        return LEVELS[REPORTED], self.judged, rolling, float(self.covered) / self.judged

    def get_state(self) -> dict[str, Any]:
        hits = np.array([self.hits[i] for i in range(RECENT)], dtype=float)
        counts = [self.rows, self.judged, self.covered]
        return {"counts": counts, "quantiles": self.quantiles, "idle": self.idle, "hits": hits}

    def set_state(self, state: dict[str, Any]) -> None:
        # One that overflowed would index `hits` from outside.
        if min(state["counts"]) < 0 or max(state["counts"]) >= 1 << 62:
            raise ValueError("the saved counts are out of range")
        self.rows, self.judged, self.covered = state["counts"]
        self.quantiles, self.idle = state["quantiles"], state["idle"]
        self.hits = [int(hit) for hit in state["hits"]]


class LateConformal:
    """Calibrates on intervals that were issued some rows before their labels came.

    A prediction from further back has a larger error, by the factor `stretch` on average. The
    quantiles take steps that shrink with the mean `lag`, as each miss is answered that much later
    and full steps would overshoot.
    """

    def __init__(self) -> None:
        self.conformal = Conformal()
        self.stretch = self.lag = 0.0

    def reported(self) -> float:
        return self.conformal.reported() * max(self.stretch, 1.0)

    def quantile(self, level: float) -> float:
        return self.conformal.quantile(level) * max(self.stretch, 1.0)

    def issue(self) -> list[float]:
        """The quantile at each level, or NaN while there are too few scores."""
        stretch = max(self.stretch, 1.0) if self.reported() < INFINITY else NAN
        quantiles = self.conformal.quantiles
        return [stretch * quantiles[g] for g in range(COUNT)]

    def update(self, score: float, reported: float, issued: list[float], lag: float) -> None:
        """Judge a score by the quantiles that were in force `lag` rows ago.

        Those that were not this tracker's own would send it astray, and are NaN in `issued`.
        """
        bounds = cython.declare(cython.double[14])
        conformal, stretch = self.conformal, max(self.stretch, 1.0)
        rows = conformal.rows + 1.0
        self.lag += max(LAG_RATE, 1 / rows) * (lag - self.lag)
        if reported < INFINITY:
            conformal.count(score <= reported)
        for g in range(COUNT):
            bounds[g] = issued[g]
            bounds[g] = bounds[g] / stretch if bounds[g] > 0 else conformal.quantiles[g]
        conformal.move(score / stretch, bounds, HALVING_LAG / (HALVING_LAG + self.lag))
        share = 1 / min(rows, STRETCH_ROWS + 10 * self.lag)
        self.stretch += share * (min(score, MOST_STRETCH * stretch, 1e100) - self.stretch)

    def get_state(self) -> dict[str, Any]:
        return self.conformal.get_state() | {"totals": [self.stretch, self.lag]}

    def set_state(self, state: dict[str, Any]) -> None:
        self.conformal.set_state(state)
        self.stretch, self.lag = state["totals"]
