"""Reads coefficients from a state, without changing it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.signals import hold_signals_if_learning
from streamreg.kernels.exact.categories import baselines_last

if not cython.compiled:
    from math import sqrt

    from streamreg.kernels.base.vectors import doubles
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.exact.gcv import Gcv
    from streamreg.kernels.exact.lasso import Lasso

if TYPE_CHECKING:
    from collections.abc import Callable

    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats


class Solver:
    """Minimises ½ Σ w·r² + ½·l2·‖β‖² + l1·‖β‖₁, over β ≥ 0 if `positive`.

    Least squares is a back-substitution, O(D²). Ridge first rotates in a row for each penalty,
    O(D³). `custom(solver, state, features)`, if given, returns the coefficients instead:
    always, or with `only_if_dependent` when there is more than one solution. With `tunes_l2`,
    each target gets the l2 that cross-validation chooses.
    """

    def __init__(
        self,
        fit_intercept: bool,
        l1: float = 0.0,
        l2: float = 0.0,
        standardize: bool = False,
        custom: Callable[[Solver, Factor, int], Floats] | None = None,
        only_if_dependent: bool = False,
        positive: bool = False,
        tunes_l2: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.l1 = l1
        self.l2 = l2
        self.standardize = standardize
        self.custom = custom
        self.only_if_dependent = only_if_dependent
        self.positive = positive
        self.tunes_l2 = tunes_l2
        self.is_direct = custom is None and not tunes_l2
        self.is_plain = l1 == 0 and l2 == 0 and self.is_direct and not positive
        self.gcv: Gcv | None = None
        self.work: Factor | None = None
        self.lasso: Lasso | None = None

    def system(self, state: Factor, features: int, l2: float) -> Factor:
        """The factor whose back-substitution is the fit: `state`, or a copy that is reused."""
        if self.fit_intercept and l2 == 0 and not state.has_false_pivot(features):
            return state
        if self.work is None or self.work.size != state.size:
            self.work = Factor(state.size)
        work = self.work
        work.assign_scatter(state)
        work.drop_false_pivots()
        if not self.fit_intercept:
            work.uncentre()
        if l2 > 0:
            # Last column first, so that each penalty's row meets pivots that are already open.
            for j in range(features - 1, -1, -1):
                work.penalise(j, l2 * self.scale(state, j) * self.scale(state, j))
        return work

    def scale(self, state: Factor, j: int) -> float:
        """The unit in which column j's coefficient is penalised."""
        if not self.standardize or not state.spread[j] > 0:
            return 1.0
        deviation = sqrt(state.spread[j] / state.weight)
        return deviation if deviation > state.own_noise(j, state.audited_churn()) else 1.0

    def solve(self, state: Factor, penalised: bool, features: int, coef: Doubles) -> None:
        """Overwrite `coef`, target by target. `penalised` says that l2 is already in `state`."""
        if self.custom is not None and not self.only_if_dependent:
            self.solve_custom(state, features, coef)
            return
        if self.tunes_l2:
            for target in range(features, state.size):
                l2 = self.cross_validation(state, features, target).best_l2()
                self.solve_system(self.system(state, features, l2), features, target, self.l1, coef)
                coef += features
            return
        system = self.system(state, features, 0.0 if penalised else self.l2)
        for j in range(features if self.only_if_dependent else 0):
            if system.pivots[j] == 0:
                self.solve_custom(state, features, coef)
                return
        for target in range(features, state.size):
            self.solve_system(system, features, target, self.l1, coef)
            coef += features

    def cross_validation(self, state: Factor, features: int, target: int) -> Gcv:
        """The scores of ridge fits of column `target`, which hold until the next call."""
        if self.gcv is None or self.gcv.features != features:
            self.gcv = Gcv(features)
        for j in range(features):
            self.gcv.scales[j] = self.scale(state, j)
        self.gcv.read(self.system(state, features, 0.0), target, self.fit_intercept)
        return self.gcv

    def solve_custom(self, state: Factor, features: int, coef: Doubles) -> None:
        assert self.custom is not None
        hold_signals_if_learning()
        solution = np.ravel(self.custom(self, state, features)).tolist()
        for k in range(features * (state.size - features)):
            coef[k] = solution[k]

    def solve_system(
        self, system: Factor, features: int, target: int, l1: float, coef: Doubles
    ) -> None:
        if l1 == 0 and not self.positive:
            system.regress(target, features, coef)
            return
        if self.lasso is None or self.lasso.size != features:
            self.lasso = Lasso(features, self.positive)
        for j in range(features):
            self.lasso.thresholds[j] = l1 * self.scale(system, j)
        self.lasso.solve(system, target, coef)

    def against(self, state: Factor, features: int, baselines: list[int]) -> Floats:
        """The coefficients, as (targets, features), in which these aliased columns have 0."""
        order = baselines_last(state.size, features, baselines)
        coef = np.zeros((state.size - features) * features + 1)
        self.solve(state.select(order), False, features, doubles(coef))
        by_target = coef[: len(coef) - 1].reshape(state.size - features, features)
        return by_target[:, np.argsort(order[:features])]

    def along(self, state: Factor, features: int, target: int, l1_values: Any, l2: float) -> Floats:
        """One target's coefficients at each l1, each started from the one before."""
        system = self.system(state, features, l2)
        path = np.zeros((len(l1_values), features))
        coef = np.zeros(features + 1)
        for i, l1 in enumerate(l1_values):
            self.solve_system(system, features, features + target, l1, doubles(coef))
            path[i] = coef[:features]
        return path

    def copy_of_system(self, state: Factor, features: int, l2: float) -> Factor:
        system = self.system(state, features, l2).duplicate()
        system.clean()
        return system

    def scales(self, state: Factor, features: int) -> Floats:
        return np.array([self.scale(state, j) for j in range(features)], dtype=float)
