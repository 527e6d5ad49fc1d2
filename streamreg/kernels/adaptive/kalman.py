"""Eight Kalman filters over regression coefficients, side by side in memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.base.vectors import clear, doubles

    LANES = 8

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles


class KalmanBank:
    """Each lane has coefficients β with covariance P, and takes a row z at O(size²) by
    β += Pz·e/s and P −= Pz·(Pz)ᵀ/s, where s = zᵀPz + noise (Kalman 1960).

    Every number is stored once for each lane, so the innermost loops are vector instructions.
    `cov` is P's lower triangle by rows. The owner fills `inputs`, and adds drift to `variance`.
    """

    def __init__(self) -> None:
        self.size = 0
        self.resize(0)

    def resize(self, size: int) -> None:
        """New coefficients are 0 with variance 0, and so stay 0."""
        kept, triangle = min(size, self.size), size * (size + 1) // 2
        data = np.zeros((triangle + 3 * size + 1) * LANES)
        if kept:
            old, shared = self.size * (self.size + 1) // 2, kept * (kept + 1) // 2
            data[: shared * LANES] = self.data[: shared * LANES]
            data[triangle * LANES :][: kept * LANES] = self.data[old * LANES :][: kept * LANES]
        self.data: Any = data
        self.size = size
        self.cov = doubles(data)
        self.coef = self.cov + triangle * LANES
        self.inputs = self.coef + size * LANES
        self.gain = self.inputs + size * LANES

    def get_state(self) -> Any:
        return self.data[: self.size * (self.size + 3) // 2 * LANES].copy()

    def set_state(self, state: Any) -> None:
        self.data[: self.size * (self.size + 3) // 2 * LANES] = state

    def entry(self, i: int, j: int) -> Doubles:
        return self.cov + (max(i, j) * (max(i, j) + 1) // 2 + min(i, j)) * LANES

    def variance(self, j: int) -> Doubles:
        return self.cov + j * (j + 3) // 2 * LANES

    def update(self, errors: Doubles, noise: Doubles) -> None:
        spread = cython.declare(cython.double[8])
        self.project()
        inputs, gain = self.inputs, self.gain
        for k in range(LANES):
            spread[k] = noise[k]
        for i in range(self.size):
            for k in range(LANES):
                spread[k] += gain[i * LANES + k] * inputs[i * LANES + k]
        for k in range(LANES):
            if not 0.5 * noise[k] < spread[k] < 1e300:
                self.decouple(k)
                spread[k] = 1.0
        self.correct(errors, spread)

    def project(self) -> None:
        """`gain` = P·`inputs`. Loads come before stores, or the compiler could not vectorise."""
        total = cython.declare(cython.double[8])
        own = cython.declare(cython.double[8])
        other = cython.declare(cython.double[8])
        cov, inputs, gain = self.cov, self.inputs, self.gain
        for i in range(self.size):
            for k in range(LANES):
                own[k] = inputs[i * LANES + k]
                total[k] = cov[i * LANES + k] * own[k]
            for j in range(i):
                for k in range(LANES):
                    total[k] += cov[j * LANES + k] * inputs[j * LANES + k]
                    other[k] = gain[j * LANES + k] + cov[j * LANES + k] * own[k]
                for k in range(LANES):
                    gain[j * LANES + k] = other[k]
            for k in range(LANES):
                gain[i * LANES + k] = total[k]
            cov += (i + 1) * LANES

    def correct(self, errors: Doubles, spread: Doubles) -> None:
        inverse = cython.declare(cython.double[8])
        step = cython.declare(cython.double[8])
        moved = cython.declare(cython.double[8])
        cov, coef, gain = self.cov, self.coef, self.gain
        for k in range(LANES):
            inverse[k] = 1 / spread[k]
        for i in range(self.size):
            for k in range(LANES):
                step[k] = gain[i * LANES + k] * inverse[k]
                moved[k] = coef[i * LANES + k] + step[k] * errors[k]
            for k in range(LANES):
                coef[i * LANES + k] = moved[k]
            for j in range(i + 1):
                for k in range(LANES):
                    moved[k] = cov[j * LANES + k] - step[k] * gain[j * LANES + k]
                for k in range(LANES):
                    cov[j * LANES + k] = moved[k]
            cov += (i + 1) * LANES

    def shrink(self, j: int, prior: Doubles) -> None:
        """Add a ridge penalty: observe coefficient j as 0, with variance `prior`."""
        errors = cython.declare(cython.double[8])
        spread = cython.declare(cython.double[8])
        for k in range(LANES):
            errors[k] = -self.coef[j * LANES + k]
            spread[k] = max(0.0, self.variance(j)[k]) + prior[k]
            for i in range(self.size):
                self.gain[i * LANES + k] = self.entry(i, j)[k]
        self.correct(errors, spread)
        # Row j again, as a product: the difference cancels when the penalty is much the stronger.
        for k in range(LANES):
            kept = prior[k] / spread[k]
            self.coef[j * LANES + k] = -errors[k] * kept
            for i in range(self.size):
                self.entry(i, j)[k] = self.gain[i * LANES + k] * kept

    def forget(self, j: int) -> None:
        clear(self.coef + j * LANES, LANES)
        for i in range(self.size):
            clear(self.entry(i, j), LANES)

    def decouple(self, lane: int) -> None:
        """Keep only the diagonal of a P that rounding has left indefinite, and skip this row."""
        for i in range(self.size):
            self.gain[i * LANES + lane] = 0.0
            self.variance(i)[lane] = abs(self.variance(i)[lane])
            for j in range(i):
                self.entry(i, j)[lane] = 0.0

    def copy_lane(self, target: int, source: int) -> None:
        # `coef` follows `cov`.
        for i in range(self.size * (self.size + 3) // 2):
            self.cov[i * LANES + target] = self.cov[i * LANES + source]
