"""One power of one column."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from streamreg.features.inputs import check_count
from streamreg.features.term import BlockInput, RowInput, Term, as_term
from streamreg.formula import MAX_POWER, spelled
from streamreg.table import Floats


class Power(Term, kind="Power", version=1):
    """Adds a column's square, or a higher power.

    Examples
    --------
    >>> Power("km", 2).transform_one({"km": 3.0})
    {'km': 3.0, 'km^2': 9.0}
    """

    def __init__(self, column: Any, exponent: int = 2) -> None:
        self.column, self._parts = column, (as_term(column),)
        self.exponent = check_count("exponent", exponent, 2, MAX_POWER)
        self.name = spelled("^", [self._parts[0].name], [exponent])

    # A power past the range is refused by the estimator, with its name.

    def _made_for_row(self, given: RowInput) -> float:
        try:
            return self._number_of_row(given) ** self.exponent
        except OverflowError:
            return math.inf

    def _made_for_block(self, given: BlockInput) -> Floats:
        with np.errstate(over="ignore"):
            return self._numbers_of_block(given) ** self.exponent
