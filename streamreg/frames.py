"""Users' arrays and frames in, and their own library's series out."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from streamreg.errors import no_such_column
from streamreg.kernels.base import values as scalars
from streamreg.kernels.base.columns import in_entry_order
from streamreg.kernels.base.gaps import is_gap
from streamreg.kernels.base.limits import EARLIEST_TIME, LATEST_TIME, MAX_VALUE, MAX_WEIGHT
from streamreg.kernels.exact.blocks import all_within, first_outside
from streamreg.table import NO_LABEL, Floats, Labels, Table

_NUMBER_TYPE = re.compile(r"(?i:float|u?int)\d*|double")


def is_frame(block: Any) -> bool:
    return hasattr(type(block), "columns") and not isinstance(block, np.ndarray)


def has_names(block: Any) -> bool:
    """Whether a block is a table, a frame, a dict of columns or a list of dicts."""
    if isinstance(block, np.ndarray):
        return False
    rows_named = isinstance(block, list) and bool(block) and isinstance(block[0], Mapping)
    return rows_named or isinstance(block, (Table, Mapping)) or is_frame(block)


def entry_order(block: Any, names: Sequence[Hashable]) -> list[Any]:
    """The order in which new names enter a model: a frame's as they are, a dict's sorted."""
    return list(names) if isinstance(block, Table) or is_frame(block) else in_entry_order(names)


def check_complete(
    block: Any, table: Table, known: Collection[Hashable], needed: Callable[[Any], bool]
) -> None:
    """Refuse a frame, or a dict of columns, that lacks a `known` column which is `needed`.

    Dict rows may leave out any feature, and so may the tables that sources and steps make.
    """
    if not (len(table) and (isinstance(block, Mapping) or is_frame(block))):
        return
    present = dict.fromkeys((*table.names, *table.text))
    for name in known:
        if name not in present and needed(name):
            raise ValueError(
                f"{no_such_column('X', name, present)}. The model has learned that column, and "
                f"only one that has always been 0 or 1 may be left out; add it, or rename it"
            )


def check_aligned(**arguments: Any) -> None:
    """Refuse pandas objects whose indexes differ, as their rows would be paired by position."""
    first: tuple[str, Any] | None = None
    for role, argument in arguments.items():
        if argument is None or type(argument) is np.ndarray:
            continue
        for key, part in argument.items() if isinstance(argument, Mapping) else [(None, argument)]:
            index: Any = getattr(part, "index", None)
            if not hasattr(index, "equals"):
                continue
            name = role if key is None else f"{role}[{key!r}]"
            first = first or (name, index)
            # Lengths that differ have a plainer message of their own.
            if len(index) == len(first[1]) and not index.equals(first[1]):
                raise ValueError(
                    f"{first[0]} and {name} have different indexes, so their rows may not belong "
                    f"together; align them, as with {name}.loc[{first[0]}.index], or pass "
                    f"{name}.to_numpy() to pair them by position"
                )


def as_table(block: Any, role: str = "feature", gaps: bool = False) -> Table:
    """A block's columns. Those of a bare array are named 0, 1, 2...; a vector is one column.

    Anything but a number or a column of text raises. NaN and null pass, as NaN. With `gaps`,
    so does None, and a gap in text becomes `NO_LABEL`.
    """
    if isinstance(block, Table):
        return block
    if not has_names(block):
        values = as_floats(block, role, gaps=gaps)
        if values.ndim == 1:
            values = values[:, None]
        if values.ndim != 2:
            raise ValueError(f"the {role}s have shape {values.shape}; expected rows by columns")
        return Table(tuple(range(values.shape[1])), values)
    if is_frame(block):
        return _from_frame(block, role, gaps)
    if isinstance(block, list):
        if any(not isinstance(row, Mapping) or row.keys() != block[0].keys() for row in block):
            raise ValueError("the dicts of a block must have the same keys; learn these one by one")
        columns = {name: [row[name] for row in block] for name in block[0]}
        return from_columns(columns, len(block), role, gaps)
    return from_columns(block, len(next(iter(block.values()), ())), role, gaps)


def _from_frame(block: Any, role: str, gaps: bool) -> Table:
    import narwhals as nw

    frame = nw.from_native(block)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(f"the {role}s are a lazy frame; collect it, or its batches, first")
    # narwhals' schema takes microseconds a column, which is most of the time of a short block.
    kinds = set(block.schema.types if frame.implementation.is_pyarrow() else block.dtypes)
    if kinds and all(_NUMBER_TYPE.fullmatch(str(kind)) for kind in kinds):
        values = np.asarray(block) if frame.implementation.is_pyarrow() else block.to_numpy()
        # pandas' nullable numbers come as objects, and are quicker column by column.
        if values.dtype != object:
            return Table(tuple(frame.columns), values.astype(float, copy=False))
    columns: dict[Hashable, Any] = {}
    for name, kind in frame.schema.items():
        column = frame.get_column(name)
        if kind in (nw.String, nw.Categorical, nw.Enum) and not column.null_count():
            columns[name] = as_labels(column.to_list())
        else:
            columns[name] = (column.cast(nw.Float64) if kind.is_numeric() else column).to_numpy()
    return from_columns(columns, len(frame), role, gaps)


def as_labels(items: Sequence[Any]) -> Labels:
    codes = {label: code for code, label in enumerate(dict.fromkeys(items))}
    return Labels(np.fromiter(map(codes.get, items), np.intp, len(items)), list(map(str, codes)))


def from_columns(
    columns: Mapping[Hashable, Any], rows: int, role: str, gaps: bool = False
) -> Table:
    text: dict[Hashable, Labels] = {}
    numbers: dict[Hashable, Floats] = {}
    for name, column in columns.items():
        if isinstance(column, Labels):
            text[name] = column
        elif np.ndim(column) != 1 or len(column) != rows:
            raise ValueError(f"{role} {name!r} has shape {np.shape(column)}; expected {rows} rows")
        elif rows and all(isinstance(item, str) for item in column):
            text[name] = as_labels(column)
        elif gaps and _is_text_with_gaps(column):
            text[name] = as_labels([NO_LABEL if is_gap(item) else item for item in column])
        elif gap := _gap_in_text(column):
            raise ValueError(f"{role} {name!r} is {gap}; expected text, as in its other rows")
        else:
            numbers[name] = as_floats(column, role, (name,), gaps)
    values = np.array(list(numbers.values())).reshape(len(numbers), rows).T
    return Table(tuple(numbers), values, text)


def _is_text_with_gaps(column: Any) -> bool:
    first = next((item for item in column if not is_gap(item)), None)
    return isinstance(first, str) and all(isinstance(i, str) or is_gap(i) for i in column)


def _gap_in_text(column: Any) -> str | None:
    """The first item that is not text, in a column that mostly is."""
    if not any(isinstance(item, str) for item in islice(column, 100)):
        return None
    others = [(row, item) for row, item in enumerate(column) if not isinstance(item, str)]
    return f"{others[0][1]!r} in row {others[0][0]}" if 0 < 2 * len(others) < len(column) else None


def as_floats(
    block: Any, role: str, names: Sequence[Hashable] | None = None, gaps: bool = False
) -> Floats:
    """An array of float64. Text is refused, never parsed. With `gaps`, None is NaN."""
    if type(block) is np.ndarray and block.dtype == float:
        return block
    if isinstance(block, np.ma.MaskedArray):
        block = np.ma.filled(block.astype(float), np.nan)
    try:
        array = np.asarray(block.toarray() if hasattr(block, "toarray") else block)
    except ValueError:
        raise ValueError(f"the rows of {role}s differ in length") from None
    if array.dtype.kind in "fiub":
        return array.astype(float, copy=False)
    items = array if array.dtype.kind in "mM" else np.asarray(block, dtype=object)
    lacking = np.zeros(items.shape, dtype=bool)
    for place, item in np.ndenumerate(items):
        if gaps and is_gap(item):
            lacking[place] = True
            continue
        try:
            scalars.check_number(item)
        except ValueError:
            raise _bad_cell(item, role, names, place) from None
    return (np.where(lacking, np.nan, items) if gaps else items).astype(float)


def _bad_cell(
    value: Any, role: str, names: Sequence[Hashable] | None, place: tuple[int, ...]
) -> ValueError:
    column = place[1] if len(place) > 1 else None
    name = column if names is None else names[column or 0]
    return scalars.bad_number(value, role, name, f" in row {place[0]}" if place else "")


def check_range(
    values: Floats, role: str, names: Sequence[Hashable] | None = None, gaps: bool = False
) -> None:
    """Refuse the first row that holds a number past the limit, or without `gaps` NaN."""
    if all_within(values.ravel(order="K"), MAX_VALUE):
        return
    bad = np.abs(values) > MAX_VALUE if gaps else ~(np.abs(values) <= MAX_VALUE)
    if bad.any():
        place = tuple(np.argwhere(bad)[0].tolist())
        raise _bad_cell(values[place], role, names, place)


def numbers_of(table: Table, role: str = "feature", gaps: bool = False) -> Floats:
    """The table's values, once they are known to be sound and all that it has."""
    for name, column in table.text.items():
        if len(table):
            raise scalars.bad_number(column.labels[column.codes[0]], role, name, " in row 0")
    check_range(table.values, role, table.names, gaps)
    return table.values


def as_vector(column: Any, rows: int | None, role: str, gaps: bool = False) -> Floats:
    values = as_floats(column, role, gaps=gaps)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or rows not in (None, len(values)):
        expected = "one value a row" if rows is None else f"{rows} values, one a row"
        raise ValueError(f"{role} has shape {values.shape}; expected {expected}")
    return values


def read_weights(w: Any, rows: int, gaps: bool = False) -> Floats | None:
    if w is None or (type(w) is float and w == 1):
        return None
    weights = as_vector(np.full(rows, w) if np.ndim(w) == 0 else w, rows, "the weight w", gaps)
    row = first_outside(
        np.where(np.isnan(weights), 0.0, weights) if gaps else weights, 0.0, MAX_WEIGHT
    )
    if row >= 0:
        raise scalars.bad_weight(weights[row], f" in row {row}")
    return weights


def seconds_of(t: Any) -> float:
    seconds = t if type(t) is float else scalars.as_seconds(t)
    if not EARLIEST_TIME <= seconds <= LATEST_TIME:
        raise scalars.bad_time(t)
    return seconds


def read_times(t: Any, rows: int, needed: bool) -> Floats | None:
    """Epoch seconds, from numbers or datetimes."""
    if t is None:
        if needed:
            raise scalars.bad_time(None)
        return None
    # Left to itself, pandas gives a column with a time zone as slow objects.
    zoned = getattr(getattr(t, "dtype", None), "tz", None) is not None
    times = np.asarray(t, "datetime64[us]" if zoned else None)
    if times.ndim == 0:
        times = np.full(rows, times)
    if times.dtype.kind == "M":
        seconds = scalars.epoch_seconds(times)
    elif times.dtype.kind in "fiu":
        seconds = times
    else:
        seconds = [scalars.as_seconds(item) for item in times]
    result = as_vector(seconds, rows, "the time t")
    row = first_outside(result, EARLIEST_TIME, LATEST_TIME)
    if row >= 0:
        raise scalars.bad_time(times[row], f" in row {row}")
    return result


def like(block: Any, values: Floats, names: Sequence[Hashable] = ()) -> Any:
    """`values` as a series, or a frame of `names`, of the library and index of a frame `block`."""
    if not is_frame(block):
        return values
    import narwhals as nw

    frame = nw.from_native(block, eager_only=True)
    backend = frame.implementation
    result: Any
    if values.ndim == 1:
        result = nw.new_series("prediction", values, backend=backend).to_native()
    elif backend.is_pandas_like():
        result = type(block)(values, columns=list(names))
    else:
        result = nw.from_numpy(values, [str(name) for name in names], backend=backend).to_native()
    if backend.is_pandas_like():
        result.index = block.index
    return result
