"""A model of the target's logarithm or square root, which answers in the target's own units."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamreg import frames
from streamreg.features.blocks import Mode, StepBlock
from streamreg.features.inputs import Row, number_of
from streamreg.features.step import Step, Updates
from streamreg.features.transforms import CURVES
from streamreg.kernels.base.columns import is_named
from streamreg.kernels.base.limits import MAX_VALUE
from streamreg.table import Table

_ROLE = "the target y"


class TransformTarget(Step, kind="TransformTarget", version=1):
    """Has a pipeline's estimator learn `log`, `log1p` or `sqrt` of the target.

    Predictions and intervals are turned back, so a prediction estimates the median and not the
    mean. The coefficients are those of the transformed target.

    Examples
    --------
    >>> from streamreg import LinearRegression
    >>> model = TransformTarget("log") | LinearRegression()
    >>> model.learn_many({"day": [0, 1, 2]}, [1, 2, 4])
    >>> round(model.predict_one({"day": 5}), 9)
    32.0
    """

    def __init__(self, function: str) -> None:
        if function not in CURVES:
            raise ValueError(f"function is {function!r}; expected one of {', '.join(CURVES)}")
        self.function, self._curve = function, CURVES[function]
        self._most = self._curve.of_number(MAX_VALUE)

    def _row(self, x: Row, sparse: Row, updates: Updates, t: Any) -> Row:
        return x

    def _block(self, block: StepBlock, y: Any, mode: Mode) -> StepBlock:
        return block

    def _forward_row(self, y: Any) -> Any:
        if type(y) is not float:
            if is_named(y):
                return {name: self._forward_row(value) for name, value in y.items()}
            if np.ndim(y):
                return [self._forward_row(value) for value in y]
        if self._passes_gaps and y != y:
            return y
        return self._curve.one(number_of(y, _ROLE, None), _ROLE)

    def _forward_block(self, y: Any) -> Any:
        table = frames.as_table(y, "target", self._passes_gaps)
        values = self._curve.many(frames.numbers_of(table, "target", self._passes_gaps), _ROLE)
        if frames.has_names(y) and not (len(table.names) == 1 and np.ndim(y) == 1):
            return Table(table.names, values)
        return values[:, 0] if np.ndim(y) == 1 else values

    def _back(self, values: Any) -> Any:
        """A wild prediction stays a number, and an infinite bound stays infinite."""
        if type(values) is float and values <= self._most:
            return float(self._curve.inverse(values))
        if isinstance(values, Mapping):
            return {name: self._back(value) for name, value in values.items()}
        if isinstance(values, tuple):
            return tuple(map(self._back, values))
        held = np.where(np.isinf(values), values, np.minimum(values, self._most))
        return self._curve.inverse(held) if held.ndim else float(self._curve.inverse(held))
