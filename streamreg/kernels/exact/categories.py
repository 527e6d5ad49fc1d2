"""Which features of an exact model are one-hot columns, and what stands for an unseen category."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.dummy_names import find_dummies
from streamreg.kernels.base.signals import hold_signals_if_learning

if not cython.compiled:
    from math import fabs

    from streamreg.kernels.base.vectors import indices
    from streamreg.kernels.exact.factor import Factor

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

# A category with less than this share of the weight is about to be lost in rounding.
FORGOTTEN = 1e-20
SLACK = 1e-9


class Categories:
    """The `groups` of features that are named `column=category`, and their `products`.

    A state holds a column for every category. A group counts as one-hot only while it is complete:
    its features have summed to 1 in all the state's rows. A row with none of the categories that
    the state has seen then lies outside the data, and is given each in its share of the weight.
    """

    def __init__(self, names: list[Any]) -> None:
        self.names, self.width = names, len(names)
        groups, self.products = find_dummies(names)
        self.groups = list(groups.values())
        self.count, self.product_count = len(self.groups), len(self.products)
        flat, members = [0], []
        for group in self.groups:
            members += group
            flat.append(len(members))
        flat += members
        for product in self.products:
            flat += product
        self.data = np.array(flat, dtype=np.intp)
        self.starts = indices(self.data)
        self.members = self.starts + (self.count + 1)
        self.factors = self.members + self.starts[self.count]

    def is_complete(self, state: Factor, group: int) -> bool:
        first, end = self.starts[group], self.starts[group + 1]
        mean = scatter = 0.0
        for k in range(first, end):
            mean += state.mean[self.members[k]]
        if not fabs(mean - 1) < SLACK:
            return False
        for i in range(self.members[end - 1] + 1):
            # U is triangular, so earlier categories have nothing in this row.
            if self.members[first] < i:
                first += 1
            if state.pivots[i] == 0:
                continue
            entry = 0.0
            for k in range(first, end):
                entry += state.upper[i * state.stride + self.members[k]]
            scatter += state.pivots[i] * entry * entry
        return scatter < SLACK * state.weight

    def is_unseen(self, state: Factor, point: Doubles, group: int) -> bool:
        for k in range(self.starts[group], self.starts[group + 1]):
            if point[self.members[k]] != 0 and state.mean[self.members[k]] > FORGOTTEN:
                return False
        return self.is_complete(state, group)

    def meets_unseen(self, state: Factor, point: Doubles) -> bool:
        group = 0
        while group < self.count and not self.is_unseen(state, point, group):
            group += 1
        return group < self.count

    def fill(self, state: Factor, point: Doubles) -> None:
        """Replace each unseen category, in products too, so that it gets the mean effect."""
        filled = False
        for group in range(self.count):
            if self.is_unseen(state, point, group):
                filled = True
                for k in range(self.starts[group], self.starts[group + 1]):
                    point[self.members[k]] = state.mean[self.members[k]]
        for k in range(self.product_count if filled else 0):
            factors = self.factors + 3 * k
            point[factors[0]] = point[factors[1]] * point[factors[2]]

    def fill_rows(self, state: Factor, rows: Floats) -> Any:
        """`fill` each row. Returns, for each row and group, whether its category was unseen."""
        found = np.zeros((rows.shape[0], self.count), dtype=np.uint8)
        unseen = found
        for i in range(rows.shape[0] if self.count else 0):
            point: Doubles = cython.address(rows[i, 0])
            for group in range(self.count):
                unseen[i, group] = self.is_unseen(state, point, group)
            self.fill(state, point)
        return found.view(np.bool_)

    def seen(self, state: Factor) -> Floats:
        """For each feature and group, 1 if it is a category of it that the state has seen."""
        means, seen = state.arrays()[0], np.zeros((state.size, self.count))
        for group, slots in enumerate(self.groups):
            seen[slots, group] = means[slots] > FORGOTTEN
        return seen

    def holders(self, group: int) -> dict[int, int]:
        """For each feature that is one of a group's categories, or a product of one, which."""
        held = {slot: slot for slot in self.groups[group]}
        for slot, left, right in self.products:
            if left in held or right in held:
                held[slot] = held[left if left in held else right]
        return held

    def baselines(self, state: Factor) -> list[int]:
        """The first category of each one-hot column that the state has seen, and its products."""
        slots: set[int] = set()
        for group in range(self.count):
            if self.is_complete(state, group):
                k = self.starts[group]
                while not state.mean[self.members[k]] > FORGOTTEN:
                    k += 1
                for slot, category in self.holders(group).items():
                    if category == self.members[k]:
                        slots.add(slot)
        return sorted(slots)


def baselines_last(size: int, features: int, baselines: list[int]) -> list[int]:
    """The order of a state's columns in which the baselines are those that get aliased."""
    return [*sorted(set(range(features)).difference(baselines)), *baselines, *range(features, size)]


NO_CATEGORIES = Categories([])


class Naming:
    """The `Categories` among a model's feature names, found again whenever those change.

    The learners of all the keys share one. It is `ignored` by a model from a format 1 file, which
    predicts as it always did until it learns again.
    """

    def __init__(self, columns: Any) -> None:
        self.columns = columns
        self.found = NO_CATEGORIES
        self.ignored, self.stale = False, True

    def categories(self, features: int) -> Categories | None:
        """Those of the first `features` names. A row's new names come only after its learning."""
        if self.ignored:
            return None
        if self.stale or self.found.width != features:
            names = self.columns.names[:features]
            if names != self.found.names:
                hold_signals_if_learning()
                self.found = Categories(names)
            self.stale = False
        return self.found if self.found.count else None
