"""Users' rows and blocks in the one form that steps take: named columns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from streamreg import frames
from streamreg.kernels.base.columns import is_named
from streamreg.kernels.base.gaps import is_gap
from streamreg.kernels.base.values import bad_number, check_number
from streamreg.table import Labels, Table

Row = dict[Any, Any]


def positional_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{k}" for k in range(count))


def named_row(x: Any) -> Row:
    """`x` as a dict. The items of a sequence, or a lone number, are x0, x1 and so on."""
    if type(x) is dict:
        return x
    if is_named(x):
        return dict(x.items())
    dimensions = np.ndim(x)
    if dimensions > 1 or isinstance(x, (str, bytes)):
        raise ValueError(
            f"the features are a {dimensions}-dimensional {type(x).__name__}; expected a dict, "
            f"a sequence or a 1-D array (the _many methods take blocks)"
        )
    items = list(x) if dimensions else [x]
    return dict(zip(positional_names(len(items)), items, strict=True))


def numeric_names(x: Row, gaps: bool = False) -> list[Any]:
    """The names of the values that are not text, all of which must be numbers."""
    names = [name for name, value in x.items() if not isinstance(value, str)]
    for name in names:
        if not (gaps and is_gap(x[name])):
            number_of(x[name], "feature", name)
    return names


def number_of(value: Any, role: str, name: Any) -> float:
    try:
        check_number(value)
    except ValueError:
        raise bad_number(value, role, name) from None
    return float(value)


def named_table(X: Any, gaps: bool = False, /, **beside: Any) -> Table:
    """`X` with its columns in the order in which they would enter a model."""
    frames.check_aligned(X=X, **beside)
    table = frames.as_table(X, gaps=gaps)
    if not frames.has_names(X):
        return Table(positional_names(len(table.names)), table.values)
    if table is X:
        return Table(table.names, table.values, table.text) if table.sparse else table
    return select(table, frames.entry_order(X, table.names))


def select(table: Table, names: Iterable[Hashable]) -> Table:
    """These numeric columns, and all the text."""
    names = tuple(names)
    if names == table.names:
        return table
    place = {name: k for k, name in enumerate(table.names)}
    return Table(names, table.values[:, [place[name] for name in names]], table.text)


def listed(columns: Iterable[Hashable] | None) -> list[Any] | None:
    """The option `columns`. A lone name stands for a list of one."""
    if columns is None:
        return None
    return [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))


def check_count(name: str, value: Any, least: int, most: int) -> int:
    whole = isinstance(value, (int, np.integer)) and not isinstance(value, bool)
    if not (whole and least <= value <= most):
        raise ValueError(f"{name} is {value!r}; expected a whole number from {least} to {most:,}")
    return int(value)


def part_of(name: str, column: Any, start: int, stop: int, rows: int) -> Any:
    """Some rows of what comes with a block of `rows`: y, w, t or keys. A scalar serves them all."""
    if isinstance(column, Mapping):
        return {key: part_of(name, item, start, stop, rows) for key, item in column.items()}
    sized = column.codes if isinstance(column, Labels) else column
    scalar = isinstance(sized, (str, bytes)) or getattr(sized, "ndim", 1) == 0
    if scalar or not hasattr(sized, "__len__"):
        return column
    if len(sized) != rows:
        raise ValueError(f"{name} has {len(sized)} rows; expected {rows}, as the features have")
    if stop - start == rows:
        return column
    if isinstance(column, (Table, Labels)):
        return column.take(slice(start, stop))
    return getattr(column, "iloc", column)[start:stop]
