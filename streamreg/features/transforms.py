"""Logarithms and square roots, of a column or of the target."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from streamreg.features.term import BlockInput, RowInput, Term, as_term
from streamreg.formula import spelled
from streamreg.table import Floats


class Curve(NamedTuple):
    """A rising function of the numbers from `least` on. NaN passes, for the model to judge."""

    of_number: Callable[[float], float]
    of_array: Callable[[Floats], Floats]
    inverse: Callable[[Any], Any]
    least: float
    expected: str

    def one(self, value: float, name: Any) -> float:
        if value < self.least:
            raise ValueError(f"{name} is {value:g}; {self.expected}")
        return self.of_number(value)

    def many(self, values: Floats, name: Any) -> Floats:
        if (bad := values < self.least).any():
            place = np.argwhere(bad)[0]
            value = values[tuple(place)]
            raise ValueError(f"{name} is {value:g} in row {place[0]}; {self.expected}")
        return self.of_array(values)


def _square(roots: Any) -> Any:
    return np.square(np.maximum(roots, 0.0))


CURVES = {
    "log": Curve(
        math.log, np.log, np.exp, math.ulp(0), "log needs a number above 0, and log1p takes 0 too"
    ),
    "log1p": Curve(
        math.log1p, np.log1p, np.expm1, math.nextafter(-1, 0), "log1p needs a number above -1"
    ),
    "sqrt": Curve(math.sqrt, np.sqrt, _square, 0.0, "sqrt needs a number from 0 on"),
}


class Transform(Term):
    _function: ClassVar[str]
    _replaces = True

    def __init__(self, column: Any) -> None:
        self.column, self._parts = column, (as_term(column),)
        self.name = spelled(self._function, [self._parts[0].name])
        self._curve = CURVES[self._function]
        # One value out of its range would otherwise stay the lag, and refuse every later row.
        if any(term._remembers for term in self._parts[0]._walk()):
            example = f"lag({self._function}(x),1)"
            raise ValueError(f"{self.name} cannot hold a lag or a spline; write it as in {example}")

    def _made_for_row(self, given: RowInput) -> float:
        return self._curve.one(self._number_of_row(given), self._parts[0].name)

    def _made_for_block(self, given: BlockInput) -> Floats:
        return self._curve.many(self._numbers_of_block(given), self._parts[0].name)


class Log(Transform, kind="Log", version=1):
    """Replaces a column by its natural logarithm. A row in which it is 0 or less is refused.

    Examples
    --------
    >>> Log("km").transform_one({"km": 1.0})
    {'log(km)': 0.0}
    """

    _function = "log"


class Log1p(Transform, kind="Log1p", version=1):
    """Replaces a column by log(1 + x), which suits counts that may be 0."""

    _function = "log1p"


class Sqrt(Transform, kind="Sqrt", version=1):
    """Replaces a column by its square root. A row in which it is negative is refused."""

    _function = "sqrt"
