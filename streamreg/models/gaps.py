"""Blocks with gaps, for a model that does not refuse them: which of their rows and names count."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.kernels.base.columns import Columns
from streamreg.kernels.base.gaps import is_expected
from streamreg.kernels.exact.blocks import all_within
from streamreg.table import Floats, Table


def complete_rows(*parts: Floats | None) -> NDArray[np.bool_] | None:
    """Which rows have no NaN in any of these vectors and matrices, or None if that is all."""
    complete: NDArray[np.bool_] | None = None
    for part in parts:
        if part is not None and not all_within(part.ravel(order="K"), np.inf):
            whole = np.asarray(~np.isnan(part.reshape(len(part), -1)).any(axis=1))
            complete = whole if complete is None else complete & whole
    return complete


def with_absent(table: Table, features: Columns) -> Table:
    """`table` with a column of gaps for each expected feature that it leaves out."""
    present = {*table.names, *table.text}
    absent = [n for n in features.names if n not in present and is_expected(features, n)]
    if not absent or features.positional:
        return table
    values = np.hstack([np.full((len(table), len(absent)), np.nan), table.values])
    return Table((*absent, *table.names), values, table.text, table.sparse)


def without_unlearned(
    table: Table, new: Sequence[Any], complete: NDArray[np.bool_]
) -> tuple[Table, list[Any]]:
    """`table` and its `new` names, but for those that only rows with gaps bring.

    New categories come in the order of their first complete rows, as they would in the loop.
    """
    dense, is_new = len(table.names) - table.sparse, set(new)
    first: dict[Any, int] = dict.fromkeys(table.names[:dense] if complete.any() else (), -1)
    for name, column in zip(table.names[dense:], table.values.T[dense:], strict=True):
        if name in is_new and (used := complete & (column != 0)).any():
            first[name] = int(used.argmax())
    learned = sorted((name for name in new if name in first), key=first.__getitem__)
    if len(learned) == len(new):
        return table, learned
    kept = [k for k, name in enumerate(table.names) if name in first or name not in is_new]
    values, names = table.values[:, kept], tuple(table.names[k] for k in kept)
    return Table(names, values, sparse=sum(k >= dense for k in kept)), learned
