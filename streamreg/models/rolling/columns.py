"""Reads a frame's columns one at a time, without a copy where it can, and with NaN for no value."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamreg import frames
from streamreg.errors import no_such_column
from streamreg.kernels.base import values as scalars
from streamreg.kernels.base.limits import MAX_VALUE
from streamreg.kernels.exact.blocks import all_within
from streamreg.models.rolling.groups import Codes, renumbered
from streamreg.table import Floats


class FrameColumns:
    """The levels of a pandas index count as columns, and an arrow table is read through polars."""

    def __init__(self, frame: Any) -> None:
        self._library = type(frame).__module__.partition(".")[0]
        if hasattr(frame, "collect") and self._library == "polars":
            raise ValueError("the frame is lazy; collect it first")
        self._is_pandas = hasattr(frame, "iloc")
        if not (
            frames.is_frame(frame) and (self._is_pandas or self._library in ("polars", "pyarrow"))
        ):
            raise TypeError(
                f"the frame is a {type(frame).__name__}; expected a pandas or polars DataFrame"
            )
        self._frame = frame
        self._names = list(frame.column_names if self._library == "pyarrow" else frame.columns)

    def numbers(self, name: Hashable, role: str) -> Floats:
        """Dates count as epoch seconds."""
        values = self._floats(name, role)
        if not (
            values.flags.c_contiguous and values.flags.aligned and all_within(values, MAX_VALUE)
        ):
            for row in np.flatnonzero(np.abs(values) > MAX_VALUE)[:1]:
                error = scalars.bad_number(values[row], role, name, f" in row {row}")
                raise ValueError(f"{error}, or NaN to leave the row out")
        return values

    def weights(self, name: Hashable) -> Floats:
        weights = self._floats(name, "the weight")
        frames.read_weights(np.where(np.isnan(weights), 0.0, weights), len(weights))
        return weights

    def times(self, name: Hashable | None) -> Floats:
        if name is not None:
            times = self._floats(name, "the time")
        elif self._is_pandas and self._frame.index.dtype.kind == "M":
            times = _pandas_floats(self._frame.index, "the time", "index")
        else:
            raise ValueError(
                "a window or half_life that is a duration needs time=, a column's name"
            )
        frames.read_times(np.where(np.isnan(times), 0.0, times), len(times), needed=True)
        return times

    def codes(self, name: Hashable) -> Codes:
        """A small number for each value, and −1 for none."""
        column = self._column(name)
        return column.factorize()[0] if self._is_pandas else _polars_codes(column)

    def like(self, columns: Mapping[Any, Any]) -> Any:
        if self._is_pandas:
            import pandas as pd

            return pd.DataFrame(columns, index=self._frame.index, copy=False)
        if self._library == "pyarrow":
            return type(self._frame).from_pydict(columns)
        return type(self._frame)(columns)

    def _column(self, name: Hashable) -> Any:
        frame, count = self._frame, self._names.count(name)
        levels = [level for level in frame.index.names if level] if self._is_pandas else []
        if count > 1:
            raise ValueError(f"the frame has {count} columns named {name!r}; keep one")
        if not count:
            if name not in levels:
                raise no_such_column("the frame", name, [*self._names, *levels])
            return frame.index.get_level_values(name)
        if self._library != "pyarrow":
            return frame[name]
        import polars as pl

        return pl.Series(frame[name])

    def _floats(self, name: Hashable, role: str) -> Floats:
        read = _pandas_floats if self._is_pandas else _polars_floats
        return read(self._column(name), role, name)


def _pandas_floats(column: Any, role: str, name: Hashable) -> Floats:
    if column.dtype.kind in "fiub":
        plain = isinstance(column.dtype, np.dtype)
        return np.asarray(column, float) if plain else column.to_numpy(float, na_value=np.nan)
    if column.dtype.kind == "M":
        import pandas as pd

        times = pd.DatetimeIndex(pd.to_datetime(column, utc=True)).tz_localize(None)
        return np.asarray(scalars.epoch_seconds(times.to_numpy()))
    return _from_objects(column.astype(object).to_numpy(na_value=None), role, name)


def _polars_floats(column: Any, role: str, name: Hashable) -> Floats:
    import polars as pl

    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return np.asarray(column.cast(pl.Float64).to_numpy())
    if column.dtype in (pl.Date, pl.Datetime):
        return np.asarray(scalars.epoch_seconds(column.to_numpy()))
    return _from_objects(column.to_list(), role, name)


def _from_objects(items: Any, role: str, name: Hashable) -> Floats:
    values = np.array([np.nan if item is None else scalars.as_seconds(item) for item in items])
    for row in np.flatnonzero(np.isnan(values)).tolist():
        if items[row] is not None:
            cure = "make dummies of it" if role == "feature" else "convert the column"
            raise ValueError(
                f"{role} {name!r} is {items[row]!r} in row {row}; expected a number or a "
                f"datetime, so {cure}"
            )
    return values


def _polars_codes(column: Any) -> Codes:
    import polars as pl

    if column.dtype == pl.String:
        column = column.cast(pl.Categorical)
    column = column.to_physical()
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if not column.dtype.is_integer() or column.dtype in (pl.UInt64, pl.Int128):
        column = column.rank("dense")
    codes = renumbered(column.fill_null(0).cast(pl.Int64).to_numpy())
    return np.where(column.is_null().to_numpy(), -1, codes) if column.null_count() else codes
