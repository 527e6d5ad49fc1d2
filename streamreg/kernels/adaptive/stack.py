"""A second regression, which corrects the experts' mixture from their disagreements and errors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import fabs, sqrt

    from streamreg.kernels.adaptive.kalman import LANES, KalmanBank
    from streamreg.kernels.adaptive.mixer import Mixer
    from streamreg.kernels.base.vectors import dot

    # The terms. The first eight are each expert's prediction less the mixture's, m.
    LAST_ERROR = 8
    ECHO = 9  # m's error as its last LAGS errors predict it, which finds short cycles
    AMPLITUDE = 10  # m less the mean target, for when all effects grow or shrink together
    LAST_TARGET = 11  # the last target less m, for effects that take time
    TERMS = 12
    LAGS = 48

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

# One column a lane. The first corrects nothing, which is right on a stationary stream.
# fmt: off
DRIFT = [0.0, 1e-8, 1e-6, 1e-5, 1e-4, 1e-4,  1e-3, 1e-2]
PRIOR = [0.0, 0.03, 1.0,  0.1,  0.03, 0.001, 0.1,  0.01]
# fmt: on
SURPRISE = 0.1
ECHO_STEP = 0.09
SIZE_RATE = 0.01
MEAN_RATE = 0.003


class Stack:
    """Stacked regression (Breiman 1996), with drifting coefficients of either sign.

    Every term is linear in the experts' predictions or known before the row, so the result is
    still linear in the features. `scales` brings each term down to the size of an error.
    """

    def __init__(self, experts: Mixer) -> None:
        self.experts = experts
        self.mixer = Mixer(rate=0.07, memory=0.999, lead=5.0, favour=0.001, start=-2.5)
        self.bank = KalmanBank()
        self.bank.resize(TERMS)
        for j in range(TERMS):
            for k in range(LANES):
                self.bank.variance(j)[k] = PRIOR[k]
        self.rows = self.last = self.mean = self.spread = self.stride = 0.0
        self.scales: Any = np.zeros(TERMS)
        self.errors: Any = np.zeros(LAGS)
        self.echoes: Any = np.zeros(LAGS)
        self.prepare()

    def prepare(self) -> None:
        least = self.experts.least
        for k in range(LANES):
            self.scales[k] = self.experts.standing[k]
        self.scales[LAST_ERROR] = 0.7
        self.scales[ECHO] = 2.0
        self.scales[AMPLITUDE] = 2 * least / (least + self.spread)
        self.scales[LAST_TARGET] = 2 * least / (least + self.stride)
        self.echo = dot(self.echoes, self.errors, LAGS)

    def combine(self, shares: Doubles) -> float:
        """Fill in each expert's share of the next prediction, and return the constant beside."""
        coef = cython.declare(cython.double[12])
        for j in range(TERMS):
            coef[j] = self.scales[j] * self.mixer.mix(self.bank.coef + j * LANES)
        mixture = 1 + coef[AMPLITUDE] - coef[LAST_TARGET]
        for k in range(LANES):
            mixture -= coef[k]
        for k in range(LANES):
            shares[k] = coef[k] + mixture * self.experts.weights[k]
        known = coef[LAST_ERROR] * self.errors[0] + coef[ECHO] * self.echo
        return float(known + coef[LAST_TARGET] * self.last - coef[AMPLITUDE] * self.mean)

    def learn(
        self, predictions: Doubles, y: float, weight: float, noise: float, scale: float, pace: float
    ) -> None:
        """Call before the experts learn, and `prepare` after. `noise` is an error's variance."""
        terms = cython.declare(cython.double[12])
        errors = cython.declare(cython.double[8])
        noises = cython.declare(cython.double[8])
        grown = cython.declare(cython.double[8])
        mixture = self.experts.mix(predictions)
        # A jump, taken at its word, would teach the stack to overshoot the next one.
        variance = max(noise / weight, SURPRISE * (y - mixture) * (y - mixture))
        for k in range(LANES):
            terms[k] = predictions[k] - mixture
            errors[k] = y - mixture
            noises[k] = variance
        terms[LAST_ERROR], terms[ECHO] = self.errors[0], self.echo
        terms[AMPLITUDE], terms[LAST_TARGET] = mixture - self.mean, self.last - mixture
        inputs, coef = self.bank.inputs, self.bank.coef
        for j in range(TERMS):
            term = terms[j] * self.scales[j]
            for k in range(LANES):
                errors[k] -= term * coef[j * LANES + k]
            for k in range(LANES):
                inputs[j * LANES + k] = term
        self.mixer.update(errors, sqrt(weight), scale, pace)
        self.bank.update(errors, noises)
        for j in range(TERMS):
            own = self.bank.variance(j)
            for k in range(LANES):
                grown[k] = min(own[k] + DRIFT[k], 10 * PRIOR[k])
            for k in range(LANES):
                own[k] = grown[k]
        # A row of little weight says little about the rows after it.
        error = min(1.0, 4 * weight) * (y - mixture)
        self.remember(mixture + error, error, noise)

    def remember(self, y: float, error: float, noise: float) -> None:
        energy = dot(self.errors, self.errors, LAGS) + error * error + LAGS * noise / 2
        step = ECHO_STEP * (error - self.echo) / energy
        for i in range(LAGS):
            self.echoes[i] += step * self.errors[i]
        for i in range(LAGS - 1, 0, -1):
            self.errors[i] = self.errors[i - 1]
        self.errors[0] = error
        self.rows += 1
        share = max(SIZE_RATE, 1 / self.rows)
        self.stride += share * (fabs(y - self.last) + 1e-140 - self.stride)
        self.spread += share * (fabs(y - self.mean) + 1e-140 - self.spread)
        self.mean += max(MEAN_RATE, 1 / (self.rows + 1)) * (y - self.mean)
        self.last = y

    def get_state(self) -> dict[str, Any]:
        return {
            "bank": self.bank.get_state(),
            "mixer": self.mixer.get_state(),
            "totals": [self.rows, self.last, self.mean, self.spread, self.stride],
            "errors": self.errors,
            "echoes": self.echoes,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.bank.set_state(state["bank"])
        self.mixer.set_state(state["mixer"])
        self.rows, self.last, self.mean, self.spread, self.stride = state["totals"]
        self.errors, self.echoes = state["errors"], state["echoes"]
        self.prepare()
