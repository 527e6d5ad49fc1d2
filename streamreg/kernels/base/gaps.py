"""Reads rows that may have gaps, which are values that are missing. In a `Row` a gap is NaN."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import nan as NAN

    from streamreg.kernels.base.columns import Columns
    from streamreg.kernels.base.learner import Learner
    from streamreg.kernels.base.row import Row

if TYPE_CHECKING:
    from collections.abc import Hashable

ARRAY = np.ndarray
FLOATING = np.floating


def is_gap(value: Any) -> bool:
    """Whether this is NaN, None, or what pandas or a masked array has in their place."""
    if type(value) is float:
        number: float = cython.cast(cython.double, value)
        return number != number
    if type(value) is int or type(value) is str:
        return False
    if isinstance(value, (float, FLOATING)):
        return bool(value != value)
    # By name, as pandas and numpy.ma are slow to import.
    return value is None or type(value).__name__ in ("NAType", "MaskedConstant")


def is_expected(columns: Columns, name: Hashable) -> bool:
    """Whether leaving this feature out makes a gap.

    For a flag, a category or a piece of a spline, it means 0.
    """
    is_sparse = type(name) is str and ("=" in name or "spline(" in name)
    return columns.fixed or (columns.is_needed(name) and not is_sparse)


class Gaps:
    """What a model does about gaps: it learns no row that has one, and counts it as `skipped`.

    This class predicts NaN for a row that lacks a feature. For one that `imputes`, an expected
    feature that a row leaves out is a gap as well. Reading a gap sets `found`.
    """

    def __init__(self) -> None:
        self.skipped = 0
        self.imputes = self.found = False

    def read(self, columns: Columns, x: Any, row: Row) -> list[tuple[Any, float]] | None:
        """As `Columns.read`. An unknown column's gap is returned as 0."""
        if type(x) is ARRAY and x.ndim == 1 and x.dtype.kind == "f":
            x = x.tolist()
        elif type(x) is not dict:
            x = list(x) if type(x) is list or type(x) is tuple else columns.plain(x)
        if type(x) is dict:
            return self.read_dict(columns, x, row)
        gaps = [k for k in range(len(x)) if is_gap(x[k])]
        for k in gaps:
            x[k] = 0.0
        unknown = columns.read_sequence(x, row)
        for k in gaps:
            row.values[k] = NAN
            self.found = True
        return unknown

    def read_dict(
        self, columns: Columns, x: dict[Any, Any], row: Row
    ) -> list[tuple[Any, float]] | None:
        width = len(columns.names)
        row.reserve(max(width, len(x)))
        unknown, adds_absent = None, self.imputes and columns.role == "feature"
        if not columns.read_familiar(x, row):
            gaps, filled = [name for name, value in x.items() if is_gap(value)], x.copy()
            if adds_absent and columns.fixed and not columns.positional and len(x) < width:
                gaps += [name for name in columns.names if name not in x]
            for name in gaps:
                filled[name] = 0.0
                self.found = True
            unknown = columns.read(filled, row)
            for name in gaps:
                slot = columns.slots.get(name, -1)
                for k in range(row.size):
                    if row.slots[k] == slot:
                        row.values[k] = NAN
        if row.size < width and adds_absent:
            self.add_absent(columns, row)
        return unknown

    def add_absent(self, columns: Columns, row: Row) -> None:
        present = bytearray(columns.binary)
        for k in range(row.size):
            present[row.slots[k]] = 1
        for slot in range(len(present)):
            if not present[slot] and is_expected(columns, columns.names[slot]):
                row.slots[row.size], row.values[row.size] = slot, NAN
                row.size += 1
                row.in_order, self.found = False, True

    def in_features(self, row: Row) -> bool:
        k = 0
        while k < row.size and row.values[k] == row.values[k]:
            k += 1
        return k < row.size

    def in_row(self, row: Row, targets: int) -> bool:
        """Whether a feature, the weight or one of the first `targets` targets is missing."""
        for k in range(targets):
            if row.targets[k] != row.targets[k]:
                return True
        return row.w != row.w or self.in_features(row)

    def predict(self, learner: Learner, row: Row, owner: int) -> None:
        """As `Learner.predict`. `owner` tells apart the keys whose learners share one object."""
        learner.predict(row)
        for k in range(learner.targets if self.in_features(row) else 0):
            row.predictions[k] = NAN
