"""Weights for eight predictions, from their recent errors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import exp, fabs

    from streamreg.kernels.adaptive.kalman import LANES

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

SIZE_RATE = 0.01
TINY = 1e-90


class Mixer:
    """Exponential weights on squared errors, which fade by `memory` a row.

    No lane's loss falls more than `lead` behind, so any can take over within a few rows. That
    leaves each a little weight, too much for one that is far off. So weights are also multiplied
    by the square of `standing`: the `least` mean absolute error, the `leader`'s, over the lane's.

    Lane 0 is the simplest. Its loss begins at `start` and is let off `favour` a row.
    """

    def __init__(
        self, rate: float, memory: float, lead: float, favour: float, start: float
    ) -> None:
        self.rate, self.memory, self.lead, self.favour = rate, memory, lead, favour
        self.weights: Any = np.zeros(LANES)
        self.standing: Any = np.zeros(LANES)
        self.set_state({"rows": 0.0, "losses": np.eye(LANES)[0] * start, "sizes": np.zeros(LANES)})

    def mix(self, values: Doubles) -> float:
        total = 0.0
        for k in range(LANES):
            total += self.weights[k] * values[k]
        return total

    def update(self, errors: Doubles, root_weight: float, scale: float, pace: float) -> None:
        """`pace` is under 1 where events are rare: it is how much of a row's evidence each has."""
        self.rows += 1
        memory, allowance = self.memory + (1 - pace) * (1 - self.memory), (1 - pace) * scale
        share, unit = max(SIZE_RATE, 1 / self.rows), 1 / scale
        if self.least > 5 * scale:
            # The start, or a jump, is over: do not wait for its errors to fade.
            share = max(share, 0.1)
        self.losses[0] -= pace * self.favour
        lowest = 1e300
        for k in range(LANES):
            size = root_weight * fabs(errors[k])
            # Early errors are large for all. Without noise, they would long hide who is exact.
            padded = size + allowance
            sudden = 100 * padded < self.sizes[k] and self.rows < 200
            self.sizes[k] += (0.3 if sudden else share) * (padded + TINY - self.sizes[k])
            size = min(size * unit, 1e100)
            self.losses[k] = memory * self.losses[k] + self.rate * size * size
            lowest = min(lowest, self.losses[k])
        for k in range(LANES):
            self.losses[k] = min(self.losses[k] - lowest, self.lead)
        self.weigh()

    def weigh(self) -> None:
        self.leader = 0
        for k in range(LANES):
            if self.sizes[k] < self.sizes[self.leader]:
                self.leader = k
        self.least = self.sizes[self.leader] + TINY
        total = 0.0
        for k in range(LANES):
            self.standing[k] = self.least / (self.sizes[k] + TINY)
            self.weights[k] = exp(-self.losses[k]) * self.standing[k] * self.standing[k]
            total += self.weights[k]
        for k in range(LANES):
            self.weights[k] /= total

    def get_state(self) -> dict[str, Any]:
        return {"rows": self.rows, "losses": self.losses, "sizes": self.sizes}

    def set_state(self, state: dict[str, Any]) -> None:
        self.rows, self.losses, self.sizes = state["rows"], state["losses"], state["sizes"]
        self.weigh()
