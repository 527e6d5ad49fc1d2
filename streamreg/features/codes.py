"""Numbers that stand for categories, as text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamreg.features.inputs import select
from streamreg.table import NO_LABEL, Labels, Table

# From here on, neighbouring integers share one float and so would share one category.
LARGEST_CODE = 2**53


def label_of(value: Any, column: Any) -> str:
    """The category that a value stands for."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (int, float, np.integer, np.floating, np.bool_)):
        number = value.item() if isinstance(value, np.generic) else value
        if abs(number) < LARGEST_CODE:
            return str(int(number)) if number == int(number) else repr(number)
    raise _no_category(value, column)


def codes_as_text(table: Table, columns: Iterable[Any], gaps: bool = False) -> Table:
    """`table` with those of `columns` that hold numbers turned into text."""
    text = {}
    for column in columns:
        if column in table.names:
            values = table.values[:, table.names.index(column)]
            sound = (np.abs(values) < LARGEST_CODE) | (np.isnan(values) & gaps)
            if len(bad := np.flatnonzero(~sound)):
                raise _no_category(float(values[bad[0]]), column, f" in row {bad[0]}")
            numbers = np.unique(values)
            labels = [label_of(n, column) if n == n else NO_LABEL for n in numbers.tolist()]
            text[column] = Labels(np.searchsorted(numbers, values), labels)
    if not text:
        return table
    rest = select(table, [name for name in table.names if name not in text])
    return Table(rest.names, rest.values, table.text | text)


def _no_category(value: Any, column: Any, where: str = "") -> ValueError:
    return ValueError(
        f"feature {column!r} is {value!r:.60}{where}; expected a category: text, or a number "
        f"within ±2^53 (pass longer codes as text)"
    )
