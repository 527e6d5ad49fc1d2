"""The fit at any penalty, the path over many, and the choice of one, all from the state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streamreg.kernels.exact.factor import Factor
from streamreg.kernels.exact.gcv import Gcv
from streamreg.kernels.exact.solver import Solver
from streamreg.table import Floats

PATH_POINTS = 100
# The smallest l1 on a default path, as a share of the least that zeroes every coefficient.
PATH_DEPTH = 1e-4
# It is smaller if need be, so as to shrink no coefficient by over this share of its standard error.
LEAST_SHRINKAGE = 0.1


@dataclass(frozen=True)
class Path:
    """`coef[i]` and `intercept[i]` are the fit at `values[i]` of `penalty`."""

    penalty: str
    values: Floats
    names: list[Any]
    coef: Floats
    intercept: Floats


@dataclass
class Problem:
    """Target number `target` on the features of a state, as min ‖b − Aβ‖² + `floor`.

    `solver` says whether there is an intercept and how penalties are scaled.
    """

    solver: Solver
    state: Factor
    features: int
    target: int

    @cached_property
    def system(self) -> Factor:
        return self.solver.copy_of_system(self.state, self.features, 0.0)

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        return self.system.arrays()[3:]

    @cached_property
    def _root(self) -> Floats:
        pivots, upper = self._factors
        return np.sqrt(pivots)[:, None] * upper

    @property
    def A(self) -> Floats:
        return self._root[: self.features, : self.features]

    @property
    def b(self) -> Floats:
        return self._root[: self.features, self.features + self.target]

    @cached_property
    def floor(self) -> float:
        """The residual sum of squares of plain least squares."""
        pivots, upper = self._factors
        column = upper[self.features :, self.features + self.target]
        return float((pivots[self.features :] * column).dot(column))

    @cached_property
    def scales(self) -> Floats:
        return self.solver.scales(self.state, self.features)

    @property
    def rows(self) -> float:
        """The number of rows; under a half-life, the effective one (Σd)²/Σd²."""
        return self.state.count**2 / self.state.count2 if self.state.count2 > 0 else 0.0

    def rss(self, coef: Floats) -> Any:
        """For one vector of coefficients, or a row of them each."""
        return self.floor + np.square(self.b - coef @ self.A.T).sum(axis=-1)

    def intercept(self, coef: Floats) -> Any:
        high, low = self.state.arrays()[:2]
        mean = high + low
        level = mean[self.features + self.target] - coef @ mean[: self.features]
        return level if self.solver.fit_intercept else 0.0 * level

    def solve(self, l1: float, l2: float) -> Floats:
        return self.solve_along([l1], l2)[0]  # type: ignore[no-any-return]

    def solve_along(self, l1_values: Sequence[float] | Floats, l2: float) -> Floats:
        """A row of coefficients for each l1, each started from the one before."""
        return self.solver.along(self.state, self.features, self.target, l1_values, l2)

    def freedom(self, coef: Floats, l1: float, l2: float) -> float:
        """The effective number of slopes: the trace of the hat matrix (Zou and Hastie 2005)."""
        selects = l1 or self.solver.positive
        if l2 == 0:
            return int(np.count_nonzero(coef if selects else self._factors[0][: self.features]))
        columns = (self.A / self.scales)[:, (coef != 0) if selects else slice(None)]
        squares = np.linalg.svd(columns, compute_uv=False) ** 2
        return float((squares / (squares + l2)).sum())

    def l1_grid(self) -> Floats:
        pulls = self.b @ self.A / self.scales
        largest = (pulls if self.solver.positive else np.abs(pulls)).max(initial=0.0) or 1.0
        depth = min(PATH_DEPTH, LEAST_SHRINKAGE * self._l1_of_one_stderr() / largest)
        # Just past the bound, so that rounding cannot leave a coefficient in the first fit.
        return largest * (1 + 1e-8) * np.geomspace(1, max(depth, 1e-100), PATH_POINTS)

    def _l1_of_one_stderr(self) -> float:
        """The least l1 that shrinks a coefficient by about its standard error.

        It depends on each feature's units, so that of a dummy can lie far below that of an area.
        """
        spreads = self.A.diagonal() / self.scales
        spreads, signal = spreads[spreads > 0], float(np.linalg.norm(self.b))
        if signal == 0:
            return np.inf
        spare = self.rows - self.solver.fit_intercept - len(spreads)
        # With no row to spare, the residuals say nothing of the noise.
        noise = max(np.sqrt(self.floor / spare), 1e-7 * signal) if spare >= 1 else 1e-2 * signal
        return float(noise * spreads.min())

    def cross_validation(self) -> Gcv:
        return self.solver.cross_validation(self.state, self.features, self.features + self.target)


def choose(problem: Problem, l1: Any, l2: Any) -> tuple[float, float]:
    """The penalties as numbers. With both `"auto"`, l2 is chosen first."""
    l2 = problem.cross_validation().best_l2() if l2 == "auto" else float(l2)
    return _l1_by_bic(problem, l2) if l1 == "auto" else float(l1), l2


def _l1_by_bic(problem: Problem, l2: float) -> float:
    """Minimises n·log(RSS) + log(n)·df over the path, among fits with at most n/2 coefficients."""
    grid, rows = problem.l1_grid(), problem.rows
    coef = problem.solve_along(grid, l2)
    used = np.count_nonzero(coef, axis=1)
    scores = rows * np.log(problem.rss(coef) + 1e-300) + np.log(max(rows, 1)) * used
    return float(grid[np.argmin(np.where(used <= rows / 2, scores, np.inf))])


def path(
    problem: Problem,
    names: list[Any],
    penalty: str,
    values: list[float] | None,
    l1: float,
    l2: float,
) -> Path:
    if penalty not in ("l1", "l2"):
        raise ValueError(f"penalty is {penalty!r}; expected 'l1' or 'l2'")
    if values is not None:
        grid = np.array(values, dtype=float)
        if not (np.isfinite(grid) & (grid >= 0)).all():
            raise ValueError(f"the values of {penalty} must be finite and not negative")
    elif penalty == "l1":
        grid = problem.l1_grid()
    else:
        grid = np.geomspace(*problem.cross_validation().l2_range(), PATH_POINTS)
    if penalty == "l1":
        coef = problem.solve_along(grid, l2)
    else:
        coef = np.array([problem.solve(l1, value) for value in grid]).reshape(len(grid), len(names))
    return Path(penalty, grid, list(names), coef, problem.intercept(coef))
