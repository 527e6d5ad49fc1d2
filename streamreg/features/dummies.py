"""Text columns as `column=category` features and back, for rows that come already encoded.

The iterators encode text, so that any model takes their rows. Steps must see it as text, or they
would square and lag each category. So it is decoded before them, and what no `OneHot` has taken
is encoded again after them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from streamreg import frames
from streamreg.features.blocks import Sparse, StepBlock, collision, spread
from streamreg.features.inputs import Row, named_table, select
from streamreg.kernels.base.dummy_names import decoded_row, dummy_name, split_dummy
from streamreg.table import Labels, Table


class Input(NamedTuple):
    """A block as steps take it. Its `encoded` text columns came as features."""

    table: Table
    named: bool
    encoded: frozenset[str]


def encoded_row(x: Row, columns: Iterable[Any]) -> Row:
    """`x` with those of `columns` that hold text encoded."""
    for column in columns:
        if isinstance(x.get(column), str):
            x = x.copy()
            name = dummy_name(column, x.pop(column))
            if name in x:
                raise collision([name])
            x[name] = 1.0
    return x


def categories(column: Any, text: Labels) -> Sparse:
    """The features that a text column's rows have."""
    used, codes = np.unique(text.codes, return_inverse=True)
    return Sparse(codes, [dummy_name(column, text.labels[code]) for code in used.tolist()])


def encoded_table(table: Table, columns: Collection[Any]) -> Table:
    """`table` with those of `columns` that hold text encoded, in order of first use."""
    groups = tuple(categories(name, text) for name, text in table.text.items() if name in columns)
    if not groups:
        return table
    rest = {name: text for name, text in table.text.items() if name not in columns}
    wide = spread(StepBlock(Table(table.names, table.values, rest), groups), slice(None))
    return Table(wide.names, wide.values, rest, table.sparse + wide.sparse)


def read_block(
    X: Any,
    encoded: frozenset[str] = frozenset(),
    numeric: Collection[str] = (),
    gaps: bool = False,
    /,
    **beside: Any,
) -> Input:
    """`X` with text for the categories of an iterator, and of the columns known as `encoded`.

    The features of the `numeric` columns stay as they are.
    """
    if isinstance(X, list) and frames.has_names(X):
        rows = []
        for x in X:
            row, encoded = decoded_row(x, encoded, numeric) if type(x) is dict else (x, encoded)
            rows.append(row)
        return Input(named_table(rows, gaps, **beside), True, encoded)
    table = named_table(X, gaps, **beside)
    marked = set(X.names[len(X.names) - X.sparse :] if isinstance(X, Table) else ())
    found: dict[str, dict[int, str]] = {}
    for place, name in enumerate(table.names if marked or encoded else ()):
        parts = split_dummy(name)
        if parts and (name in marked or parts[0] in encoded) and parts[0] not in numeric:
            found.setdefault(parts[0], {})[place] = parts[1]
    text = dict(table.text)
    taken: set[int] = set()
    for column, labels in found.items():
        values = table.values[:, list(labels)]
        one_hot = (np.count_nonzero(values, axis=1) == 1).all() and (values.sum(axis=1) == 1).all()
        if one_hot and column not in text and column not in table.names:
            text[column] = Labels(values.argmax(axis=1), list(labels.values()))
            taken.update(labels)
            encoded |= {column}
    if taken:
        rest = select(table, [name for k, name in enumerate(table.names) if k not in taken])
        table = Table(rest.names, rest.values, text)
    return Input(table, frames.has_names(X), encoded)
