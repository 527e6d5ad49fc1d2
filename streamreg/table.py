"""A block of rows with named columns: what sources yield, features reshape and models learn."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = slice | NDArray[np.bool_] | NDArray[np.intp]

# What a column of text holds for a missing value, on its way to a model that takes those.
NO_LABEL = "\0<missing>"


@dataclass(frozen=True, slots=True)
class Labels:
    """A column of text: row i holds `labels[codes[i]]`. Some labels may go unused."""

    codes: NDArray[np.integer[Any]]
    labels: Sequence[str]

    def take(self, rows: Rows) -> Labels:
        return Labels(self.codes[rows], self.labels)

    @staticmethod
    def concat(columns: Sequence[Labels]) -> Labels:
        codes: dict[str, int] = {}
        recoded = [
            np.array([codes.setdefault(label, len(codes)) for label in column.labels])[column.codes]
            for column in columns
        ]
        return Labels(np.concatenate(recoded), list(codes))

    def tolist(self) -> list[str]:
        return list(map(self.labels.__getitem__, self.codes.tolist()))


@dataclass(frozen=True, slots=True)
class Table:
    """Numeric columns as one matrix, in either memory order, and text columns beside it.

    A model gives its new features the order that they have in `names`. In the last `sparse`
    columns, such as one-hot ones, a zero stands for a key that a dict row would not have.
    """

    names: tuple[Hashable, ...]
    values: Floats
    text: dict[Hashable, Labels] = field(default_factory=dict)
    sparse: int = 0

    def __post_init__(self) -> None:
        if self.values.shape[1:] != (len(self.names),) or not 0 <= self.sparse <= len(self.names):
            raise ValueError(f"a table of {len(self.names)} names has shape {self.values.shape}")

    def __len__(self) -> int:
        return len(self.values)

    def dicts(self) -> list[dict[Any, Any]]:
        rows = [dict(zip(self.names, values, strict=True)) for values in self.values.tolist()]
        for name, column in self.text.items():
            for row, label in zip(rows, column.tolist(), strict=True):
                row[name] = label
        return rows

    def take(self, rows: Rows) -> Table:
        text = {name: column.take(rows) for name, column in self.text.items()}
        return Table(self.names, self.values[rows], text, self.sparse)
