"""The product of two columns or terms."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamreg.features.blocks import Sparse, crossed
from streamreg.features.polynomial import MAX_TERMS
from streamreg.features.spline import Spline
from streamreg.features.term import BlockInput, BlockValue, RowInput, RowValue, Term, as_term
from streamreg.formula import spelled
from streamreg.table import Floats


class Product(Term, kind="Product", version=1):
    """Adds one product, and no others. With a column of text it is a slope for each category.

    Examples
    --------
    >>> Product("km", "zone").transform_one({"km": 3.0, "zone": "A"})
    {'km': 3.0, 'zone': 'A', 'km*zone=A': 3.0}
    """

    _is_number = False

    def __init__(self, left: Any, right: Any) -> None:
        self.left, self.right = left, right
        parts = as_term(left), as_term(right)
        self.name = spelled("*", [part.name for part in parts])
        self._features = parts[0]._features * parts[1]._features
        if self._features > MAX_TERMS:
            raise ValueError(
                f"{self.name} would make about {self._features:,} features, and the limit is "
                f"{MAX_TERMS:,}; multiply fewer splines, or give them fewer knots"
            )
        # In a feature's name the categories come last, or the rest would look like their label.
        self._parts = parts[::-1] if isinstance(right, Spline) else parts

    def _made_for_row(self, given: RowInput) -> RowValue:
        first, second = self._parts
        left, right = first._of_row(given), second._of_row(given)
        if not isinstance(left, dict):
            return _scaled_row(first, left, right) if isinstance(right, dict) else left * right
        if not isinstance(right, dict):
            return _scaled_row(second, right, left)
        return {f"{a}*{b}": u * v for a, u in left.items() for b, v in right.items()}

    def _made_for_block(self, given: BlockInput) -> BlockValue:
        first, second = self._parts
        left, right = first._of_block(given), second._of_block(given)
        # A product past the range is refused by the estimator, with its name.
        with np.errstate(all="ignore"):
            if not isinstance(left, list):
                return _scaled(first, left, right) if isinstance(right, list) else left * right
            if not isinstance(right, list):
                return _scaled(second, right, left)
            return [_joint(a, b) for a in left for b in right]


def _scaled_row(term: Term, number: float, features: dict[str, float]) -> dict[str, float]:
    return {f"{term.name}*{name}": number * value for name, value in features.items() if number}


def _scaled(term: Term, numbers: Floats, groups: list[Sparse]) -> list[Sparse]:
    return [
        Sparse(codes, [f"{term.name}*{name}" for name in names], _times(numbers, values))
        for codes, names, values in groups
    ]


def _joint(left: Sparse, right: Sparse) -> Sparse:
    return crossed(left, right)._replace(values=_times(left.values, right.values))


def _times(left: Floats | None, right: Floats | None) -> Floats | None:
    return right if left is None else left if right is None else left * right
