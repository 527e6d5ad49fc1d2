"""Finds the rows at which the fit has moved away from what it used to be."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.adaptive.ranges import resized

if not cython.compiled:
    from math import fabs, sqrt

    from streamreg.kernels.base.vectors import doubles

    # A feature's mean coefficient, mean, mean absolute deviation and last value.
    COEF, MEAN, SPREAD, LAST, RECORD = range(5)

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

MOST_ADVANTAGE = 10.0
CALIBRATION = 300.0
SETTLING = 100.0
CREEP_AGE = 1500.0
EVENT_SHARE = 1.0
KEPT_EVENTS = 100
KEPT_MOVES = 5


class Advantage:
    """How much smaller the live fit's recent errors are than a reference's, in typical errors.

    An outlier or a burst of noise hurts both alike. Autocorrelated noise gives the live fit a
    standing advantage, so an alarm needs one far beyond the `mean` and `variance` so far.
    """

    def __init__(self, smoothing: float, least: float, deviations: float) -> None:
        self.smoothing, self.least, self.deviations = smoothing, least, deviations
        self.rows = self.scale = self.recent = self.mean = self.variance = 0.0

    def update(self, reference: float, live: float, floor: float) -> bool:
        self.rows += 1
        share = max(1 / self.rows, 1e-4)
        self.scale += max(share, 0.002) * (reference + floor - self.scale)
        gain = max(-MOST_ADVANTAGE, min((reference - live) / self.scale, MOST_ADVANTAGE))
        self.recent += self.smoothing * (gain + 1e-100 - self.recent)
        excess, deviation = self.recent - self.mean, sqrt(self.variance)
        alarm = False
        if self.rows > CALIBRATION:
            alarm = excess > self.least + self.deviations * deviation
            # Or a gradual change would raise the bar as fast as it nears it.
            excess = min(excess, 0.01 + 3 * deviation)
        self.mean += share * excess
        self.variance += share * (excess * excess + 1e-200 - self.variance)
        return alarm

    def get_state(self) -> list[float]:
        return [self.rows, self.scale, self.recent, self.mean, self.variance]

    def set_state(self, state: list[float]) -> None:
        self.rows, self.scale, self.recent, self.mean, self.variance = state


class DriftDetector:
    """Sets the live fit against its own average since the last event, at O(features) a row.

    `level` compares their predictions. `slopes` compares them on the change from the last row,
    which shows a new slope even while the level wanders, and `creep` does so over longer, for slow
    drift. An event is the row, the `shift` of the target at the mean features, and
    (effect, feature, before, after) for the largest moves.
    """

    def __init__(self) -> None:
        self.data: Any = np.zeros(1)
        self.age = self.mean = self.spread = self.last = self.shift = self.settling = 0.0
        self.allowance = 0.0
        self.level = Advantage(smoothing=0.03, least=0.2, deviations=7.0)
        self.slopes = Advantage(smoothing=0.03, least=0.2, deviations=7.0)
        # Autocorrelated noise gives no advantage on changes, so this bar need not rise with it.
        self.creep = Advantage(smoothing=0.002, least=0.06, deviations=0.0)
        self.count = 0
        self.events: list[Any] = []
        self.resize(0)

    def resize(self, features: int) -> None:
        self.data = resized(self.data, features * RECORD)
        self.records = doubles(self.data)
        self.features = features

    def allow_for(self, features: float, event_size: float) -> None:
        """Call before `update`. A fit of more features takes longer to settle, and small errors
        between rare events are no advantage.
        """
        self.allowance = EVENT_SHARE * event_size
        self.settling = SETTLING + 5 * features

    def update(
        self, x: Doubles, y: float, predicted: float, coef: Doubles, root_weight: float, row: int
    ) -> None:
        """`predicted` and `coef` are from before this row."""
        self.age += 1
        share = min(1.0, root_weight) / max(1.0, self.age - self.settling / 2)
        if self.age <= self.settling:
            # The reference keeps up with the fit for now, so that one change is one event.
            self.follow(x, y, coef, share)
            return
        reference = live = y - self.last
        error = shift = y - self.mean
        for j in range(self.features):
            record = self.records + j * RECORD
            error -= record[COEF] * (x[j] - record[MEAN])
            shift -= coef[j] * (x[j] - record[MEAN])
            reference -= record[COEF] * (x[j] - record[LAST])
            live -= coef[j] * (x[j] - record[LAST])
        self.shift += 0.2 * (shift + 1e-140 - self.shift)
        # Without noise, differences in the last digits would count.
        floor = 1e-4 * self.spread + 1e-14 * fabs(y) + 1e-90 + self.allowance
        found = self.level.update(
            root_weight * fabs(error), root_weight * fabs(y - predicted), floor
        )
        reference, live = root_weight * fabs(reference), root_weight * fabs(live)
        found |= self.slopes.update(reference, live, floor)
        # A young reference has noisy slopes, which the fit beats without any drift.
        found |= self.creep.update(reference, live, floor) and self.age > CREEP_AGE
        if found:
            self.report(coef, row)
        self.follow(x, y, coef, share)

    def follow(self, x: Doubles, y: float, coef: Doubles, share: float) -> None:
        for j in range(self.features):
            record = self.records + j * RECORD
            record[COEF] += share * (coef[j] - record[COEF])
            record[MEAN] += share * (x[j] - record[MEAN])
            record[SPREAD] += share * (fabs(x[j] - record[MEAN]) - record[SPREAD])
            record[LAST] = x[j]
        self.mean += share * (y - self.mean)
        self.spread += share * (fabs(y - self.mean) - self.spread)
        self.last = y

    def report(self, coef: Doubles, row: int) -> None:
        moves = []
        for j in range(self.features):
            record = self.records + j * RECORD
            effect = fabs(coef[j] - record[COEF]) * record[SPREAD]
            if effect > 0:
                moves.append((effect, j, record[COEF], coef[j]))
        moves.sort(reverse=True)
        self.events.append((row, self.shift, tuple(moves[:KEPT_MOVES])))
        del self.events[: max(0, len(self.events) - KEPT_EVENTS)]
        self.count += 1
        self.age = self.shift = 0.0
        self.level.recent, self.slopes.recent = self.level.mean, self.slopes.mean
        self.creep.recent = self.creep.mean
        if self.level.variance < 1e-4:
            # The stream had no noise until now, so the bars say nothing of the noise to come.
            for advantage in self.level, self.slopes, self.creep:
                advantage.set_state([0.0] * 5)

    def get_state(self) -> dict[str, Any]:
        return {
            "records": self.data.copy(),
            "totals": [self.age, self.mean, self.spread, self.last, self.shift],
            "level": self.level.get_state(),
            "slopes": self.slopes.get_state(),
            "creep": self.creep.get_state(),
            "count": self.count,
            "events": list(self.events),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.data[:] = state["records"]
        self.age, self.mean, self.spread, self.last, self.shift = state["totals"]
        self.level.set_state(state["level"])
        self.slopes.set_state(state["slopes"])
        self.creep.set_state(state["creep"])
        self.count, self.events = state["count"], list(state["events"])
        for _, _, moves in self.events:
            for _, feature, _, _ in moves:
                if type(feature) is not int or not 0 <= feature < self.features:
                    raise ValueError("a saved drift event is of a feature that the model lacks")
