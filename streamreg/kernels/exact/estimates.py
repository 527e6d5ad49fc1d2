"""The numbers of a plain least-squares fit, read quickly enough to be read after every row."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np

if not cython.compiled:
    from math import fabs, sqrt
    from math import nan as NAN

    from streamreg.kernels.base.vectors import copy, doubles
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.exact.solver import Solver
    from streamreg.kernels.exact.squared import OFFSET, SCALE, WEIGHT, SquaredMoments

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles

# A dependence among the columns is broken by a miss of this many rounding errors.
ROUNDINGS = 32.0


class Estimates:
    """The fit of a state's last column on the others and an intercept.

    Whatever differs between the solutions of a singular system is NaN. The coefficients cost
    O(D²), and their standard errors O(D³).
    """

    def __init__(self, features: int) -> None:
        self.features = features
        self.solver = Solver(True)
        self.data = np.zeros(5 * features + 1)
        self.coef = doubles(self.data)
        self.origin = self.coef + self.features
        self.deviation = self.origin + self.features
        self.solved = self.deviation + self.features
        self.dependence = self.solved + self.features

    def read(self, state: Factor) -> None:
        """Solve. The other methods hold until `state` changes."""
        self.find_rank(state)
        self.system.regress(self.features, self.features, self.coef)

    def find_rank(self, state: Factor) -> None:
        """As much of `read` as variances need."""
        features = self.features
        self.state = state
        self.system = self.solver.system(state, features, 0.0)
        rank = 0
        for j in range(features):
            rank += self.system.pivots[j] > 0
        self.rank = rank

    def write_coefficients(self, out: Doubles) -> None:
        """The intercept, and then the slopes."""
        out[0] = self.value_at(self.origin)
        copy(out + 1, self.coef, self.features)
        pivots = self.system.pivots
        for j in range(self.features if self.rank < self.features else 0):
            if pivots[j] == 0:
                out[1 + j] = NAN
                noise = self.find_dependence(j)
                for i in range(j):
                    share = self.dependence[i]
                    if share * share * pivots[i] > noise * noise * self.system.bulk:
                        out[1 + i] = NAN

    def value_at(self, point: Doubles) -> float:
        self.deviate(point)
        if self.rank < self.features and not self.is_determined():
            return NAN
        fit = self.system.carry[self.features]
        for j in range(self.features):
            fit += self.coef[j] * self.deviation[j]
        return self.system.mean[self.features] + fit

    def deviate(self, point: Doubles) -> None:
        mean, carry = self.system.mean, self.system.carry
        for j in range(self.features):
            self.deviation[j] = (point[j] - mean[j]) - carry[j]

    def distance(self) -> float:
        for j in range(self.features):
            self.solved[j] = self.deviation[j]
        return self.whiten(0)

    def whiten(self, first: int) -> float:
        """Turn the δ in `solved`, which is 0 before `first`, into D⁻¹U⁻ᵀδ. Returns δᵀS⁻¹δ."""
        solved, pivots, features, total = self.solved, self.system.pivots, self.features, 0.0
        for i in range(first, features):
            entry, row = solved[i], self.system.upper + i * self.system.stride
            for k in range(i + 1, features):
                solved[k] -= entry * row[k]
            solved[i] = entry / pivots[i] if pivots[i] > 0 else 0.0
            total += entry * solved[i]
        return total

    def find_dependence(self, j: int) -> float:
        """Put column j in terms of the earlier ones. Returns by how much a row may miss that."""
        churn = self.system.churn
        self.system.regress(j, j, self.dependence)
        noise = self.system.own_noise(j, churn)
        for i in range(j):
            noise += fabs(self.dependence[i]) * self.system.own_noise(i, churn)
        return ROUNDINGS * noise

    def is_determined(self) -> bool:
        """Whether the `deviation` keeps to every dependence among the columns."""
        reach = sqrt(1 + self.system.bulk * self.distance())
        for j in range(self.features):
            if self.system.pivots[j] == 0:
                noise, miss = self.find_dependence(j), self.deviation[j]
                for i in range(j):
                    miss -= self.dependence[i] * self.deviation[i]
                if fabs(miss) > reach * noise:
                    return False
        return True

    def df_resid(self) -> float:
        rows = self.state.count * self.state.count / self.state.count2
        return rows - self.rank - self.solver.fit_intercept

    def sigma2(self) -> float:
        count, spare = self.state.count, self.df_resid()
        rows = count * count / self.state.count2
        return self.system.pivots[self.features] / count * rows / spare if spare > 1e-9 else NAN

    def write_errors(self, coefficients: Doubles, out: Doubles) -> None:
        """The textbook standard errors of what `write_coefficients` gave."""
        sigma2 = self.sigma2()
        self.deviate(self.origin)
        out[0] = sqrt(sigma2 * self.variance(1.0, self.distance()))
        solved = self.solved
        for j in range(self.features):
            for k in range(self.features):
                solved[k] = k == j
            out[1 + j] = sqrt(sigma2 * self.variance(0.0, self.whiten(j)))
        for j in range(self.features + 1):
            if coefficients[j] != coefficients[j]:
                out[j] = NAN

    def variance(self, level: float, distance: float) -> float:
        """Over σ², that of `level` mean targets plus the slopes times the δ last whitened."""
        if self.state.squared is None:
            return distance + level * level / self.state.weight if level else distance
        return self.sandwich(self.state.squared, level / self.state.weight, distance)

    def sandwich(self, squared: SquaredMoments, level: float, distance: float) -> float:
        """Decay factors d are not precisions, so under a half-life the variance is
        aᵀ(Σ d²·w·xxᵀ)a with a = (Σ d·w·xxᵀ)⁻¹δ. As d ≤ 1, the plain variance bounds it.
        """
        solved, values, spread = self.solved, squared.values, 0.0
        self.system.substitute(self.features, solved)
        for i in range(self.features):
            level += values[OFFSET + i] * solved[i]
            summed, rotated = -0.5 * values[squared.in_sum(i, i)] * solved[i], 0.0
            for k in range(i, self.features):
                summed += values[squared.in_sum(i, k)] * solved[k]
                rotated += values[squared.in_root(i, k)] * solved[k]
            spread += 2 * solved[i] * summed + rotated * rotated
        return values[WEIGHT] * level * level + min(max(values[SCALE] * spread, 0.0), distance)

    def r2(self) -> float:
        pivots, stride, explained = self.system.pivots, self.system.stride, 0.0
        column = self.system.upper + self.features
        for j in range(self.features):
            explained += pivots[j] * column[j * stride] * column[j * stride]
        total = explained + pivots[self.features]
        return explained / total if total > 0 else NAN
