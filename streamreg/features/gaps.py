"""Takes gaps through the steps of a pipeline whose estimator skips or imputes them.

A missing number travels as NaN. A missing category travels as `NO_LABEL`, which the steps encode
like any other. The features that are named after it then become gaps in the known categories.
A spline names a gap in the same way.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg import frames
from streamreg.features.inputs import Row, select
from streamreg.kernels.base.columns import is_named
from streamreg.kernels.base.gaps import is_gap
from streamreg.models.gaps import complete_rows
from streamreg.table import NO_LABEL, Floats, Labels, Table


def marked_row(x: Row, is_text: Callable[[Any], bool], absent: Iterable[Any]) -> Row:
    """`x` with its gaps and `absent` columns as steps take them."""
    gaps = [*absent, *(name for name, value in x.items() if is_gap(value))]
    return x | {name: NO_LABEL if is_text(name) else math.nan for name in gaps} if gaps else x


def marked_target(y: Any) -> Any:
    if is_named(y):
        return {name: marked_target(value) for name, value in y.items()}
    if isinstance(y, (list, tuple)):
        return list(map(marked_target, y))
    return math.nan if is_gap(y) else y


def marked_table(table: Table, is_text: Callable[[Any], bool], absent: Collection[Any]) -> Table:
    """`marked_row` for a block. Categories that came as numbers stay so, unless all are gaps."""
    if absent:
        values = np.hstack([table.values, np.full((len(table), len(absent)), np.nan)])
        table = Table((*table.names, *absent), values, table.text)
    columns = zip(table.names, table.values.T, strict=True)
    empty = [name for name, column in columns if np.isnan(column).all() and is_text(name)]
    if not (empty and len(table)):
        return table
    rest = select(table, [name for name in table.names if name not in empty])
    no_labels = dict.fromkeys(empty, Labels(np.zeros(len(table), np.intp), [NO_LABEL]))
    return Table(rest.names, rest.values, table.text | no_labels)


def row_with_gaps(features: Row, estimator: Any) -> Row:
    if names := _unlabelled(features):
        known = estimator.feature_names
        features = {name: value for name, value in features.items() if name not in names}
        features |= {each: math.nan for name in names for each in _stand_ins(name, known)}
    return features


def table_with_gaps(features: Table, estimator: Any) -> Table:
    if not (names := _unlabelled(features.names)):
        return features
    known, dense = estimator.feature_names, len(features.names) - features.sparse
    columns = dict(zip(features.names, features.values.T, strict=True))
    # The block's own categories may be learned before the row that lacks one.
    known += [name for name in features.names if name not in names]
    for name in names:
        lacking = columns.pop(name) != 0
        for each in _stand_ins(name, known):
            columns[each] = np.where(lacking, np.nan, columns.get(each, 0.0))
    values = np.column_stack(list(columns.values()))
    return Table(tuple(columns), values, features.text, len(columns) - dense)


def taken_rows(features: Table, y: Any, weights: Floats | None) -> NDArray[np.bool_] | None:
    """The rows that an estimator will not skip, or None for all, as when it will refuse `y`."""
    targets = frames.as_table(y, "target", True).values
    fits = len(targets) == len(features)
    return complete_rows(features.values, targets, weights) if fits else None


def _unlabelled(names: Iterable[Any]) -> list[str]:
    return [name for name in names if type(name) is str and NO_LABEL in name]


def _stand_ins(name: str, known: Iterable[Any]) -> list[str]:
    """The known features of the same column, if any. One category stands for all of them."""
    column = name.partition(NO_LABEL)[0]
    found = [each for each in known if type(each) is str and each.startswith(column)]
    return found[: 1 if column.endswith("=") else None] or [name]
