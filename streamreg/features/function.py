"""A user's function of one row, as a step."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from streamreg import frames
from streamreg.features.blocks import Mode, StepBlock
from streamreg.features.inputs import Row
from streamreg.features.step import Step, Updates, failing_as_bad_row
from streamreg.user_code import name_of


class Function(Step):
    """Replaces each row by `function(row)`. Both are dicts, and the function may change its own.

    A key that it leaves out of some rows is 0 in them. Any error that it raises rejects the row,
    as a ValueError. It may be called more than once for a row, so it should remember nothing.

    Examples
    --------
    >>> speed = Function(lambda ride: {"speed": ride["km"] / ride["hours"]})
    >>> speed.transform_one({"km": 30, "hours": 0.5})
    {'speed': 60.0}
    """

    def __init__(self, function: Callable[[dict[Any, Any]], Mapping[Any, Any]]) -> None:
        if not callable(function):
            raise TypeError(f"Function takes a function of a row, not {function!r}")
        self.function = function

    @property
    def _code_name(self) -> str:
        return f"Function({name_of(self.function, {})})"

    def _row(self, x: Row, sparse: Row, updates: Updates, t: Any) -> Row:
        return self._applied([x.copy()])[0]

    def _block(self, block: StepBlock, y: Any, mode: Mode) -> StepBlock:
        rows = self._applied(block.table.dicts())
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: [row.get(name, 0.0) for row in rows] for name in names}
        return StepBlock(frames.from_columns(columns, len(rows), "feature"))

    def _applied(self, rows: list[Row]) -> list[Row]:
        with failing_as_bad_row(self):
            results = list(map(self.function, rows))
        for result in results:
            if not isinstance(result, Mapping):
                kind = type(result).__name__
                raise ValueError(f"{self!r} returned a {kind}; expected a dict of features")
        return [result if type(result) is dict else dict(result) for result in results]

    def __repr__(self) -> str:
        return self._code_name
