"""Chooses the ridge penalty by generalised cross-validation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import fabs, pow, sqrt
    from math import inf as INFINITY

    from streamreg.kernels.base.vectors import doubles
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.exact.singular_values import decompose

    # The sizes of the first grid and of the two after it. The .pxd has these names too.
    FIRST_POINTS, FINER_POINTS = 100, 41

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles


class Gcv:
    """Minimises RSS / (n − df)² over l2 (Golub, Heath and Wahba 1979), at O(D³).

    The problem is min ‖b − Aβ‖² + `floor`, with each column of A over its entry in `scales`.
    `squares` are its squared singular values, in units of `unit`², and `parts` are the squares of
    b's parts along them.
    """

    grid: Any
    left: Any
    rss: Any

    def __init__(self, features: int) -> None:
        self.features = features
        self.data = np.zeros((features + 4) * (features + 1))
        self.scales = doubles(self.data)
        self.squares = self.scales + (self.features + 1)
        self.work = self.squares + (self.features + 1)
        self.parts = self.work + 2 * (self.features + 1)

    def read(self, system: Factor, target: int, fit_intercept: bool) -> None:
        features, matrix, rank, unit = self.features, self.parts, 0, 0.0
        self.floor = 0.0
        for i in range(system.size):
            upper, root = system.upper + i * system.stride, sqrt(system.pivots[i])
            if i >= features:
                self.floor += system.pivots[i] * upper[target] * upper[target]
            elif root > 0:
                row = matrix + rank * (features + 1)
                for k in range(features):
                    row[k] = root * upper[k] / self.scales[k]
                    unit = max(unit, fabs(row[k]))
                row[features] = root * upper[target]
                rank += 1
        self.rank, self.unit = rank, unit if rank else 1.0
        for i in range(rank):
            for k in range(features):
                matrix[i * (features + 1) + k] *= 1 / unit
        decompose(matrix, rank, features, self.squares, self.work)
        top = 0.0 if rank else 1.0
        bottom = 1e300 if rank else 1.0
        for i in range(rank):
            self.squares[i] *= self.squares[i]
            self.parts[i] *= self.parts[i]
            top, bottom = max(top, self.squares[i]), min(bottom, self.squares[i])
        self.highest, self.lowest = 1e4 * top, 1e-8 * max(bottom, 1e-30 * top)
        rows = system.count * system.count / system.count2 if system.count2 > 0 else 0.0
        self.spare = rows - fit_intercept - rank

    def l2_range(self) -> tuple[float, float]:
        """From where the fit is flat to where it is that of least squares."""
        return self.highest * self.unit * self.unit, self.lowest * self.unit * self.unit

    def best_l2(self) -> float:
        """The best on a geometric grid, and twice more on one between its neighbours."""
        grid = self.grid
        high, low, points, choice = self.highest, self.lowest, FIRST_POINTS, 0.0
        for _ in range(3):
            ratio, grid[0] = pow(low / high, 1.0 / (points - 1)), high
            for k in range(1, points):
                grid[k] = grid[k - 1] * ratio
            best = best_on_grid(cython.cast(cython.p_void, self), grid, points)
            choice, high, low = grid[best], grid[max(best - 1, 0)], grid[min(best + 1, points - 1)]
            points = FINER_POINTS
        return choice * self.unit * self.unit


def best_on_grid(scores: Any, grid: Doubles, points: int) -> int:
    gcv = cython.cast(Gcv, scores)
    left, rss = gcv.left, gcv.rss
    for k in range(points):
        left[k], rss[k] = gcv.spare, gcv.floor
    for i in range(gcv.rank):
        square, part = gcv.squares[i], gcv.parts[i]
        for k in range(points):
            shrunk = grid[k] / (grid[k] + square)
            left[k] += shrunk
            rss[k] += shrunk * shrunk * part
    for k in range(points):
        rss[k] /= left[k] * left[k]
    best, least = 0, INFINITY
    for k in range(points):
        # With no row to spare the score tends to 0/0 as the fit interpolates, which proves nothing.
        if left[k] >= 1 and rss[k] < least:
            best, least = k, rss[k]
    return best
