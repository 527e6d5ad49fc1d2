"""Predicts a row that lacks features by the fit on those that it has.

The mean of a joint Gaussian's y given some features is the regression on those alone, so the
sub-model is read from the state's own columns, with the model's penalties. That costs O(D³). It
is kept for each pattern of gaps, so a row then costs O(D) until the state changes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from cython.cimports.libc.string import memcmp

    from streamreg.kernels.base.gaps import Gaps
    from streamreg.kernels.base.learner import Learner
    from streamreg.kernels.base.row import Row
    from streamreg.kernels.base.vectors import copy, doubles, indices
    from streamreg.kernels.exact.categories import Categories
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.exact.rls import Exact

if TYPE_CHECKING:
    from streamreg.kernels.exact.solver import Solver
    from streamreg.table import Floats

# The sub-models that are kept take about this many numbers at most, as do their scratch states.
MOST_VALUES = 1 << 21
OVERHEAD_VALUES = 80


class SubModel:
    """The fit on the state's `columns`, which are `features` features and then the targets.

    `coef` has the model's full width, with 0 for the others. `stamp` copies the state's weight,
    means, spreads and pivots, and the targets' columns of U, to tell when it has changed.
    `estimator` is its user's to set, and is dropped with the fit.
    """

    def __init__(self, columns: list[int], learner: Exact) -> None:
        self.size, self.features = len(columns), len(columns) - learner.targets
        self.column_data = np.array([*columns, -1], dtype=np.intp)
        self.columns = indices(self.column_data)
        fitted = learner.features * learner.targets
        self.data = np.zeros(3 * fitted + 4 * learner.state.stride + 1)
        self.coef = doubles(self.data)
        self.solution = doubles(self.data[fitted:])
        self.stamp = doubles(self.data[2 * fitted :])
        self.solver: Solver | None = None
        self.estimator: Any = None

    def is_current(self, learner: Exact) -> bool:
        state, moments = learner.state, 4 * learner.state.stride
        if self.solver is not learner.solver or self.stamp[0] != state.weight:
            return False
        place = 1 + moments
        for target in range(learner.features, state.size):
            for j in range(learner.features):
                if self.stamp[place] != state.upper[j * state.stride + target]:
                    return False
                place += 1
        return not memcmp(self.stamp + 1, state.mean, 8 * moments)

    def fit(self, learner: Exact, scratch: Factor) -> None:
        state, moments = learner.state, 4 * learner.state.stride
        self.solver = self.estimator = None
        scratch.project(state, self.columns)
        learner.solver.solve(scratch, False, self.features, self.solution)
        self.stamp[0] = state.weight
        copy(self.stamp + 1, state.mean, moments)
        for k in range(learner.targets):
            first = k * learner.features
            for j in range(self.features):
                self.coef[first + self.columns[j]] = self.solution[k * self.features + j]
            for j in range(learner.features):
                entry = state.upper[j * state.stride + learner.features + k]
                self.stamp[1 + moments + first + j] = entry
        self.solver = learner.solver


class Imputer(Gaps):
    """`pattern` is the owner's number, and then a byte for each feature, which is 1 for a gap."""

    def __init__(self) -> None:
        Gaps.__init__(self)
        self.imputes = True
        self.models: dict[bytes, SubModel] = {}
        self.scratch: dict[int, Factor] = {}
        self.size = self.features = -1
        self.filled = Row()

    def predict(self, learner: Learner, row: Row, owner: int) -> None:
        if not self.in_features(row):
            learner.predict(row)
            return
        exact, filled = cython.cast(Exact, learner), self.filled
        self.prepare(exact)
        row.scatter(filled.values, exact.features)
        model, own_coef, solved = self.find(exact, owner), exact.coef, exact.solved
        # The learner predicts in its own way, such as about a key's means, with these slopes.
        exact.coef, exact.solved = model.coef, True
        try:
            learner.predict(filled)
        finally:
            exact.coef, exact.solved = own_coef, solved
        for k in range(exact.targets):
            row.predictions[k] = filled.predictions[k]

    def prepare(self, learner: Exact) -> None:
        if self.size == learner.state.size and self.features == learner.features:
            return
        self.models, self.scratch = {}, {}
        self.pattern: Any = bytearray(8 + learner.features)
        self.filled.reserve(learner.features)
        self.filled.reserve_targets(learner.targets)
        for j in range(learner.features):
            self.filled.slots[j] = j
        self.size, self.features = learner.state.size, learner.features
        self.filled.size = self.features

    def find(self, learner: Exact, owner: int) -> SubModel:
        """The sub-model for the row in `filled`, whose gaps it turns into zeros."""
        values, lacking = self.filled.values, self.pattern
        cython.cast(cython.p_longlong, lacking)[0] = owner
        lacking += 8
        for j in range(self.features):
            lacking[j] = values[j] != values[j]
            values[j] = 0.0 if lacking[j] else values[j]
        if not learner.only_numbers and (categories := learner.categories()) is not None:
            self.spread(categories, lacking)
        key = (lacking - 8)[: 8 + self.features]
        model = self.models.get(key)
        if model is None:
            if (
                len(self.models) * (OVERHEAD_VALUES + self.size * (5 + 3 * learner.targets))
                > MOST_VALUES
            ):
                self.models = {}
            columns = [j for j in range(self.size) if j >= self.features or not lacking[j]]
            model = self.models[key] = SubModel(columns, learner)
        if not model.is_current(learner):
            if model.size not in self.scratch:
                if len(self.scratch) * self.size * self.size > MOST_VALUES:
                    self.scratch = {}
                self.scratch[model.size] = Factor(model.size)
            model.fit(learner, self.scratch[model.size])
        return model

    def spread(self, categories: Categories, lacking: Any) -> None:
        """A gap in one category is a gap in them all, and a factor's gap is its products'."""
        for group in range(categories.count):
            lacks = False
            for k in range(categories.starts[group], categories.starts[group + 1]):
                lacks |= lacking[categories.members[k]]
            for k in range(categories.starts[group], categories.starts[group + 1]):
                lacking[categories.members[k]] = lacks
        for k in range(categories.product_count):
            factors = categories.factors + 3 * k
            lacking[factors[0]] |= lacking[factors[1]] | lacking[factors[2]]

    def group(self, learner: Exact, rows: Floats) -> dict[SubModel, list[int]]:
        """The numbers of these rows, which have a column for each feature, by their sub-model."""
        self.prepare(learner)
        groups: dict[SubModel, list[int]] = {}
        for i in range(rows.shape[0]):
            for j in range(self.features):
                self.filled.values[j] = rows[i, j]
            model = self.find(learner, 0)
            groups.setdefault(model, []).append(i)
        return groups
