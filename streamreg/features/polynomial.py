"""Powers and products of columns."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from math import comb
from typing import Any, NamedTuple

import numpy as np

from streamreg.features.blocks import Mode, Sparse, StepBlock, check_distinct, collision, crossed
from streamreg.features.inputs import Row, check_count, numeric_names
from streamreg.features.step import Step, Updates, new_matrix
from streamreg.kernels.base.columns import in_entry_order
from streamreg.kernels.base.step_rows import add_products

MAX_DEGREE = 50
MAX_TERMS = 20_000
# Plans are kept for the sets of keys that rows have had, up to this many terms in all.
CACHED_TERMS = 5 * MAX_TERMS


class Plan(NamedTuple):
    """How to expand one set of columns. The monomials are `factors`, and then `names`."""

    factors: list[Any]
    names: list[str]
    products: list[tuple[int, int]]
    """For each of `names`, the two earlier monomials whose product it is."""
    degrees: list[int]


class Polynomial(Step, kind="Polynomial", version=1):
    """Adds every product of up to `degree` columns, named like `a^2`, `a*b` and `a*wind=NW`.

    Text passes through. After `OneHot`, categories interact with the numbers and with other
    columns' categories, but have no powers. D columns give C(D + degree, degree) − 1 features.

    Parameters
    ----------
    degree
        The most factors in a product.
    interaction_only
        Leave out the products in which a column occurs twice.

    Examples
    --------
    >>> Polynomial(2).transform_one({"a": 2.0, "b": 3.0})
    {'a': 2.0, 'b': 3.0, 'a^2': 4.0, 'a*b': 6.0, 'b^2': 9.0}
    """

    def __init__(self, degree: int = 2, *, interaction_only: bool = False) -> None:
        self.degree = check_count("degree", degree, 1, MAX_DEGREE)
        self.interaction_only = bool(interaction_only)
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._cached_terms = 0

    def _terms(self, numbers: int, categories: int = 0) -> int:
        """How many features a row has afterwards."""
        if self.interaction_only:
            return sum(comb(numbers + categories, k) for k in range(1, self.degree + 1))
        each = range(self.degree + 1)
        return sum(comb(categories, k) * comb(numbers + self.degree - k, numbers) for k in each) - 1

    def _width(self, columns: int) -> int:
        return min(self._terms(columns), max(columns, MAX_TERMS))

    def _plan(self, key: tuple[Any, ...], numbers: Sequence[Any], categories: int) -> Plan:
        terms = self._terms(len(numbers), categories)
        if terms > MAX_TERMS and self.degree > 1:
            raise ValueError(
                f"degree {self.degree} on {len(numbers) + categories:,} columns makes {terms:.3g} "
                f"features, and the limit is {MAX_TERMS:,}; use a lower degree or fewer columns"
            )
        factors = in_entry_order(numbers)
        monomials: list[tuple[int, ...]] = [(k,) for k in range(len(factors))]
        products = []
        for place, monomial in enumerate(monomials):  # The list grows as it is read.
            if len(monomial) < self.degree:
                for k in range(monomial[-1] + self.interaction_only, len(factors)):
                    monomials.append((*monomial, k))
                    products.append((place, k))
        names = [_name(monomial, factors) for monomial in monomials[len(factors) :]]
        check_distinct([*factors, *names])
        if self._cached_terms > CACHED_TERMS:
            self._plans, self._cached_terms = {}, 0
        self._cached_terms += len(monomials) + len(key)
        plan = self._plans[key] = Plan(factors, names, products, [len(m) for m in monomials])
        return plan

    def _row(self, x: Row, sparse: Row, updates: Updates, t: Any) -> Row:
        key = (len(sparse), *x, *map(type, x.values()))
        plan = self._plans.get(key)
        if plan is None:
            plan = self._plan(key, numeric_names(x, self._passes_gaps), len(sparse))
        row = x.copy()
        try:
            values = add_products(row, plan.factors, plan.names, plan.products)
        except (TypeError, ValueError, OverflowError):
            numeric_names(x)
            raise
        if len(row) < len(x) + len(plan.names):
            raise collision(x.keys() & plan.names)
        if sparse:
            self._add_interactions(plan, values, sparse)
        return row

    def _add_interactions(self, plan: Plan, values: list[float], sparse: Row) -> None:
        dummies = list(sparse)
        monomials = [*plan.factors, *plan.names]
        for members in self._combinations(len(dummies)):
            suffix = "*".join([dummies[k] for k in members])
            terms = [(suffix, 1.0)] if len(members) > 1 else []
            room = self.degree - len(members)
            for k, degree in enumerate(plan.degrees):
                if degree > room:
                    break
                if values[k]:
                    terms.append((f"{monomials[k]}*{suffix}", values[k]))
            size = len(sparse)
            sparse.update(terms)
            if len(sparse) < size + len(terms):
                raise collision([suffix])

    def _combinations(self, count: int) -> list[tuple[int, ...]]:
        """Every set of up to `degree` of the encoded columns, each after its own prefix."""
        sets: list[tuple[int, ...]] = [(k,) for k in range(count)]
        for members in sets:
            if len(members) < self.degree:
                sets += [(*members, k) for k in range(members[-1] + 1, count)]
        return sets

    def _block(self, block: StepBlock, y: Any, mode: Mode) -> StepBlock:
        table, categories = block.table, len(block.sparse)
        key = (categories, table.names)
        plan = self._plans.get(key) or self._plan(key, table.names, categories)
        expanded = new_matrix(table, plan.names)
        by_name = dict(zip(expanded.names, expanded.values.T, strict=True))
        monomials = [*plan.factors, *plan.names]
        columns = [by_name[name] for name in monomials]
        # A product past the range is refused by the estimator, with its name.
        with np.errstate(all="ignore"):
            for name, (left, right) in zip(plan.names, plan.products, strict=True):
                np.multiply(columns[left], columns[right], out=by_name[name])

        sparse = list(block.sparse)
        joint: dict[tuple[int, ...], Sparse] = {(k,): each for k, each in enumerate(block.sparse)}
        for members in self._combinations(categories):
            if len(members) > 1:
                joint[members] = crossed(joint[members[:-1]], block.sparse[members[-1]])
                sparse.append(joint[members])
            codes, suffixes, _ = joint[members]
            for name, degree, values in zip(monomials, plan.degrees, columns, strict=True):
                if degree + len(members) <= self.degree:
                    sparse.append(Sparse(codes, [f"{name}*{end}" for end in suffixes], values))
        return StepBlock(expanded, tuple(sparse))


def _name(monomial: tuple[int, ...], factors: list[Any]) -> str:
    powers = [(factors[k], len(list(repeats))) for k, repeats in groupby(monomial)]
    return "*".join(f"{name}^{power}" if power > 1 else f"{name}" for name, power in powers)
