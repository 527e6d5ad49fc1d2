"""Eight regressions, each with its own idea of how a stream drifts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import sqrt

    from streamreg.kernels.adaptive.kalman import LANES, KalmanBank
    from streamreg.kernels.adaptive.mixer import Mixer
    from streamreg.kernels.adaptive.ranges import (
        COLLAPSED,
        OPENED,
        ORIGIN,
        RECORD,
        STEADY,
        UNIT,
        Ranges,
    )
    from streamreg.kernels.base.vectors import clear, doubles

    # A column's filter: its level, its passing swing about that, and its mean squared surprise.
    LEVEL, SWING, POWER, FILTER = 0, 8, 16, 24

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

# One column an expert. The first is least squares; the fifth is a regression on differences.
# fmt: off
LEVEL_GAIN =  [0.0,   0.007, 0.05, 0.25, 0.95, 0.002, 0.03, 0.1]
SWING_GAIN =  [0.0,   0.0,   0.0,  0.0,  0.0,  0.92,  0.7,  0.9]
PERSISTENCE = [0.0,   0.0,   0.0,  0.0,  0.0,  0.95,  0.7,  0.9]
DRIFT =       [1e-12, 3e-5,  3e-3, 1e-6, 1e-7, 1e-5,  1e-4, 6e-2]
PRIOR =       [1e8,   1.0,   100., 5.0,  3.0,  3.0,   30.0, 80.0]
# fmt: on
POWER_RATE = 0.01
LEAST_POWER = 0.003
# A coefficient that the rows say nothing about grows no more uncertain than this.
MOST_VARIANCE = 1e3
# An expert with a standing under this starts again from the best one.
LOST = 0.03
# Rare events are slow to tell the experts apart, so there every level moves at least this fast.
RARE_GAIN = 0.007


class Experts:
    """Each expert takes y = xᵀβ + level + swing + noise, where β and the level are random walks
    and the swing is autoregressive.

    It passes y and every feature through the same filter for level and swing, and regresses
    surprise on surprise: generalised least squares, in which offsets cancel. `DRIFT` is the
    variance of a step of β, and `PRIOR` that of its effect over the feature's range, both over
    the variance of the noise. Targets are relative to the first one.

    `moving` counts the features that have varied. A column of zeros must change nothing, since a
    block has one where rows have no such key yet.
    """

    def __init__(self) -> None:
        self.bank = KalmanBank()
        self.ranges = Ranges()
        self.mixer = Mixer(rate=0.25, memory=0.985, lead=6.0, favour=0.03, start=6.0)
        self.data: Any = np.zeros(FILTER)
        self.rows = 1.0
        self.moving = 0.0
        self.seen: Any = np.ones(LANES)
        self.predictions: Any = np.zeros(LANES)
        self.level_gain: Any = np.zeros(LANES)
        self.swing_gain: Any = np.zeros(LANES)
        self.resize(0)

    def resize(self, features: int) -> None:
        self.bank.resize(features)
        self.ranges.resize(features)
        # The target's filter comes first.
        data = np.zeros((features + 1) * FILTER)
        data[: len(self.data)] = self.data[: len(data)]
        self.data = data
        self.filters = doubles(data)
        self.features = features

    def predict(self, x: Doubles) -> None:
        """Fill `predictions`, and leave the features' surprises in the bank for `learn`."""
        total = cython.declare(cython.double[8])
        surprise = cython.declare(cython.double[8])
        state, inputs, coef = self.filters, self.bank.inputs, self.bank.coef
        for k in range(LANES):
            total[k] = state[LEVEL + k] + state[SWING + k]
        for j in range(self.features):
            state += FILTER
            value = x[j] - self.ranges.records[j * RECORD + ORIGIN]
            for k in range(LANES):
                surprise[k] = value - state[LEVEL + k] - state[SWING + k]
            for k in range(LANES):
                inputs[j * LANES + k] = surprise[k]
            if self.ranges.is_trusted(j):
                for k in range(LANES):
                    total[k] += surprise[k] * coef[j * LANES + k]
        for k in range(LANES):
            self.predictions[k] = total[k]

    def observe(self, x: Doubles) -> None:
        """Keep each coefficient's prior in step with the range of its feature."""
        prior = cython.declare(cython.double[8])
        self.ranges.novel = False
        self.moving = 0.0
        for j in range(self.features):
            before = self.ranges.records[j * RECORD + UNIT]
            change = self.ranges.observe(j, x[j])
            self.moving += self.ranges.records[j * RECORD + UNIT] > 0
            if change == STEADY:
                continue
            if change == COLLAPSED:
                self.forget(j, x[j])
                continue
            unit = self.ranges.records[j * RECORD + UNIT]
            for k in range(LANES):
                prior[k] = PRIOR[k] / (unit * unit - before * before)
                if change == OPENED:
                    self.bank.variance(j)[k] = prior[k]
            if change != OPENED:
                self.bank.shrink(j, prior)

    def forget(self, j: int, value: float) -> None:
        """Start feature j afresh. The level takes over what it now adds to the prediction."""
        inputs = self.bank.inputs + j * LANES
        for k in range(LANES):
            self.filters[LEVEL + k] += inputs[k] * self.bank.coef[j * LANES + k]
        clear(inputs, LANES)
        clear(self.filters + (j + 1) * FILTER, FILTER)
        self.bank.forget(j)
        self.ranges.start(j, value)

    def learn(self, y: float, weight: float, noise: float, scale: float, pace: float) -> None:
        """`noise` is the present variance over the usual one, and `scale` a typical error."""
        surprise = cython.declare(cython.double[8])
        errors = cython.declare(cython.double[8])
        noises = cython.declare(cython.double[8])
        for k in range(LANES):
            errors[k] = y - self.predictions[k]
        self.mixer.update(errors, sqrt(weight), scale, pace)

        inputs, coef = self.bank.inputs, self.bank.coef
        for k in range(LANES):
            errors[k] = surprise[k] = y - self.filters[LEVEL + k] - self.filters[SWING + k]
            noises[k] = noise * (1 / weight + 1 / self.seen[k])
        for j in range(self.features):
            for k in range(LANES):
                errors[k] -= inputs[j * LANES + k] * coef[j * LANES + k]
        self.bank.update(errors, noises)

        self.rows += 1
        for k in range(LANES):
            self.seen[k] += weight
            gain = max(LEVEL_GAIN[k], (1 - pace) * RARE_GAIN)
            gain = gain * weight / (1 + gain * (weight - 1))
            self.level_gain[k] = max(gain, weight / self.seen[k])
            gain = SWING_GAIN[k] * weight / (1 + SWING_GAIN[k] * (weight - 1))
            self.swing_gain[k] = gain * (1 - self.level_gain[k])
        self.follow(self.filters, surprise)
        share = 1 / sqrt(max(1.0, self.moving))
        for j in range(self.features):
            self.follow(self.filters + (j + 1) * FILTER, inputs + j * LANES)
            self.loosen(j, share)
        for k in range(LANES):
            if self.mixer.standing[k] < LOST and self.rows > 4 * self.moving + 100:
                self.revive(k)

    def follow(self, state: Doubles, surprise: Doubles) -> None:
        moved = cython.declare(cython.double[24])
        share = max(POWER_RATE, 1 / (self.rows - 1))
        for k in range(LANES):
            # Adding 1e-100 keeps a column that stands still from fading into subnormal numbers.
            step = surprise[k] + 1e-100
            moved[LEVEL + k] = state[LEVEL + k] + self.level_gain[k] * step
            moved[SWING + k] = PERSISTENCE[k] * (state[SWING + k] + self.swing_gain[k] * step)
            moved[POWER + k] = state[POWER + k] + share * (step * step + 1e-200 - state[POWER + k])
        for k in range(FILTER):
            state[k] = moved[k]

    def loosen(self, j: int, share: float) -> None:
        """Let coefficient j take one step of its random walk."""
        grown = cython.declare(cython.double[8])
        unit = self.ranges.records[j * RECORD + UNIT]
        if unit == 0:
            return
        variance, power = self.bank.variance(j), self.filters + (j + 1) * FILTER + POWER
        least, most = LEAST_POWER * unit * unit, MOST_VARIANCE / (unit * unit)
        for k in range(LANES):
            grown[k] = variance[k] + share * DRIFT[k] / (power[k] + least)
            grown[k] = max(variance[k], min(grown[k], most))
        for k in range(LANES):
            variance[k] = grown[k]

    def revive(self, lane: int) -> None:
        """A long memory would otherwise carry a great change, or a burst of garbage, for good."""
        leader = self.mixer.leader
        self.bank.copy_lane(lane, leader)
        for j in range(self.features + 1):
            state = self.filters + j * FILTER
            state[LEVEL + lane] = state[LEVEL + leader] + state[SWING + leader]
            state[SWING + lane] = 0.0
        self.seen[lane] = min(
            self.seen[leader], 1 / (LEVEL_GAIN[leader] + SWING_GAIN[leader] + 1e-9)
        )
        self.mixer.sizes[lane] = 2 * self.mixer.sizes[leader]
        self.mixer.weigh()

    def combine(self, shares: Doubles, x: Doubles, coef: Doubles) -> float:
        """Fill `coef` for the experts in these shares, and return their prediction at `x`."""
        for j in range(self.features):
            total = 0.0
            for k in range(LANES):
                total += shares[k] * self.bank.coef[j * LANES + k]
            coef[j] = total if self.ranges.is_trusted(j) else 0.0
        self.predict(x)
        total = 0.0
        for k in range(LANES):
            total += shares[k] * self.predictions[k]
        return total

    def get_state(self) -> dict[str, Any]:
        return {
            "bank": self.bank.get_state(),
            "ranges": self.ranges.data.copy(),
            "mixer": self.mixer.get_state(),
            "filters": self.data.copy(),
            "rows": self.rows,
            "seen": self.seen,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.bank.set_state(state["bank"])
        self.ranges.data[:] = state["ranges"]
        self.mixer.set_state(state["mixer"])
        self.data[:] = state["filters"]
        self.rows, self.seen = state["rows"], state["seen"]
