"""Turns the datetimes that calendar terms read into epoch seconds, which a table can hold."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from streamreg import frames
from streamreg.frames import seconds_of


def row_in_seconds(x: Any, columns: Collection[Any]) -> Any:
    for column in columns if type(x) is dict or isinstance(x, Mapping) else ():
        if type(x.get(column, 0.0)) is not float:
            x = {**x, column: seconds_of(x[column])}
    return x


def block_in_seconds(X: Any, columns: Collection[Any]) -> Any:
    if not columns:
        return X
    if isinstance(X, list):
        return [row_in_seconds(x, columns) for x in X]
    if isinstance(X, Mapping):
        return {**X, **{c: frames.read_times(X[c], len(X[c]), True) for c in columns if c in X}}
    if not frames.is_frame(X):
        return X
    import narwhals as nw

    frame = nw.from_native(X)
    dated = [c for c in columns if c in frame.columns and frame.schema[c] in (nw.Datetime, nw.Date)]
    return frame.with_columns(nw.col(c).dt.timestamp("us") / 1e6 for c in dated).to_native()
