"""A bounded random sample of a stream's scored rows, spread evenly over its length."""

from __future__ import annotations

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.kernels.base.columns import is_named
from streamreg.table import Floats, Table

# Of the inputs, and of the coefficients, this many are kept: the first to appear.
MAX_COLUMNS = 200
_DIMENSIONS = {"y": 2, "predicted": 2, "w": 1, "t": 1, "previous": 3}

Indices = NDArray[np.intp]


class Reservoir:
    """One random row from each stretch of 2^level rows, where stretches pair up when they run out.

    So it holds from half of `size` to all of it, every row is equally likely, and no period in
    the data can line up with it. The choice depends only on a row's number, not on the blocks, and
    a block costs only as much as the rows that are taken from it.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.count = self.level = 0
        self.picks = _picks(size, 0)
        self.parts: dict[str, Floats] = {}
        """`y`, `predicted`, `w`, `t` and `previous`, each with `size` rows."""
        self.numbers: dict[Hashable, Floats] = {}
        self.text: dict[Hashable, NDArray[Any]] = {}

    @property
    def next_pick(self) -> int:
        """No row before this one is wanted."""
        return int(self.picks[self.count]) if self.count < self.size else self.size << self.level

    def wanted(self, start: int, stop: int) -> Indices:
        """Make room for the rows from `start` to `stop`, and say which of them to `keep`."""
        while self.size and stop > self.size << self.level:
            self._halve()
        return self.picks[self.count : self.picks.searchsorted(stop)] - start

    def _halve(self) -> None:
        held, self.level = self.picks[: self.count], self.level + 1
        self.picks = _picks(self.size, self.level)
        kept = np.flatnonzero(np.isin(held, self.picks))
        self.count = len(kept)
        for column in [*self.parts.values(), *self.numbers.values(), *self.text.values()]:
            column[: self.count] = column[kept]
            column[self.count :] = "" if column.dtype == object else 0.0

    def keep(self, x: Table | list[Any], **parts: Floats) -> None:
        """Store the wanted rows."""
        place = slice(self.count, self.count + len(x))
        for part, values in parts.items():
            if part not in self.parts:
                self.parts[part] = np.zeros((self.size, *values.shape[1:]))
            self.parts[part][place] = values
        if isinstance(x, Table):
            for name, values in zip(x.names, x.values.T, strict=True):
                self._put(self.numbers, name, place, values)
            for name, text in x.text.items():
                self._put(self.text, name, place, [text.labels[c] for c in text.codes.tolist()])
        else:
            for at, row in enumerate(x, self.count):
                for name, value in row.items() if is_named(row) else enumerate(np.ravel(row)):
                    if isinstance(value, str):
                        self._put(self.text, name, at, value)
                    elif isinstance(value, (Real, np.bool_)):
                        self._put(self.numbers, name, at, value)
        self.count = place.stop

    def _put(self, columns: dict[Hashable, Any], name: Hashable, at: Any, values: Any) -> None:
        if name not in columns:
            if len(columns) >= MAX_COLUMNS:
                return
            text = columns is self.text
            columns[name] = np.full(self.size, "", object) if text else np.zeros(self.size)
        columns[name][at] = values

    def get_state(self) -> dict[str, Any]:
        held = slice(self.count)
        return {
            "count": self.count,
            "level": self.level,
            "parts": [(name, column[held].copy()) for name, column in self.parts.items()],
            "numbers": [(name, column[held].copy()) for name, column in self.numbers.items()],
            "text": [(name, list(map(str, column[held]))) for name, column in self.text.items()],
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.count, self.level = 0, state["level"]
        self.picks = _picks(self.size, self.level)
        self.parts, self.numbers, self.text = {}, {}, {}
        parts = dict(state["parts"])
        lacking = state["count"] and {"y", "predicted", "w", "t"} - parts.keys()
        if lacking or any(np.ndim(part) != _DIMENSIONS[name] for name, part in parts.items()):
            raise ValueError("the saved sample's parts have the wrong shapes")
        self.keep(Table((), np.empty((state["count"], 0))), **parts)
        for columns, saved in [(self.numbers, state["numbers"]), (self.text, state["text"])]:
            for name, values in saved:
                self._put(columns, name, slice(self.count), values)


def _picks(size: int, level: int) -> Indices:
    """The chosen row of each stretch: at every level a hashed coin picks one of the two halves."""
    stretches = np.arange(size, dtype=np.uint64)
    for depth in range(level, 0, -1):
        mixed = (stretches * 64 + depth) * 0x9E3779B97F4A7C15
        for _ in range(2):
            mixed = (mixed ^ (mixed >> 31)) * 0xBF58476D1CE4E5B9
        stretches = 2 * stretches + (mixed >> 63)
    return stretches.astype(np.intp)
