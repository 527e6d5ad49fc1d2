"""A Spark frame's columns by role, and its Arrow batches as the blocks that models take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamreg.errors import UsageError, no_such_column
from streamreg.kernels.base.limits import EARLIEST_TIME, LATEST_TIME, MAX_VALUE, MAX_WEIGHT
from streamreg.kernels.exact.blocks import first_outside
from streamreg.models.protocol import takes_keys
from streamreg.sources.formats import FormatOptions
from streamreg.sources.formats.time_cells import RowTimes
from streamreg.sources.time_parts import time_columns
from streamreg.table import Floats, Labels, Rows, Table

if TYPE_CHECKING:
    from pyarrow import Array
    from pyspark.sql import DataFrame

_NUMBERS = ("double", "float", "long", "integer", "short", "byte", "decimal", "boolean")
_TEXT = ("string", "varchar", "char")
# Each type's epoch seconds. A cast would go by the session's time zone.
_TIMES = {
    "timestamp": "unix_micros({}) / 1e6D",
    "timestamp_ntz": "timestampdiff(MICROSECOND, TIMESTAMP_NTZ'1970-01-01 00:00:00', {}) / 1e6D",
    "date": "unix_date({}) * 86400D",
}


def kinds_of(frame: DataFrame) -> dict[str, str]:
    """For each column "number", "text", "time", or else Spark's name for its type."""
    kinds = dict.fromkeys(_NUMBERS, "number")
    kinds |= dict.fromkeys(_TEXT, "text") | dict.fromkeys(_TIMES, "time")
    types = {field.name: field.dataType.typeName() for field in frame.schema}
    return {name: kinds.get(kind, kind) for name, kind in types.items()}


@dataclass(frozen=True)
class ArrowRows:
    """Rows in which NaN, or the label None, stands for null."""

    x: Table
    y: Table
    w: Floats | None
    t: Floats | None
    key: Labels | None

    def take(self, rows: Rows) -> ArrowRows:
        w, t = (None if column is None else column[rows] for column in (self.w, self.t))
        key = self.key and _without_null(self.key.take(rows))
        x = self.x.take(rows)
        x = replace(x, text={name: _without_null(column) for name, column in x.text.items()})
        return ArrowRows(x, self.y.take(rows), w, t, key)

    @property
    def keyed(self) -> dict[str, Labels]:
        return {} if self.key is None else {"key": self.key}


@dataclass(frozen=True)
class Roles:
    numeric: tuple[str, ...]
    text: tuple[str, ...]
    targets: tuple[str, ...] = ()
    weight: str | None = None
    time: str | None = None
    key: str | None = None
    time_parts: tuple[str, ...] = ()
    """The columns of a time that is text, or is joined from several."""

    @property
    def _numbers(self) -> list[str]:
        return [*self.numeric, *self.targets, *_present(self.weight)]

    def columns(self, frame: DataFrame) -> list[str]:
        """What to send to Python, in the order that `read` expects.

        As SQL text, since each operation on a `Column` is a round trip to the JVM.
        """
        kinds = kinds_of(frame)

        def column(name: str, expected: str, *allowed: str) -> str:
            if name not in kinds:
                raise no_such_column("the frame", name, kinds)
            if kinds[name] not in allowed:
                raise UsageError(
                    f"column {name!r} holds {kinds[name]}; expected {expected}. Cast it first"
                )
            # Unquoted, a dot in the name would be read as a path into a struct.
            return "`" + name.replace("`", "``") + "`"

        def number(name: str) -> str:
            if name in self.numeric and kinds.get(name) == "time":
                sql = _TIMES[frame.schema[name].dataType.typeName()]
                return sql.format(column(name, "dates", "time"))
            return f"double({column(name, 'numbers', 'number')})"

        # Spark writes one column of arrays to Arrow faster than many, and it arrives as a matrix.
        numbers = list(map(number, self._numbers))
        chosen = [f"array({', '.join(numbers)})"] if numbers else []
        chosen += [column(name, "a time", "number", "time", "text") for name in self.time_parts]
        for name in () if self.time_parts else _present(self.time):
            time = column(name, "timestamps or epoch seconds", "number", "time")
            chosen.append(time if kinds[name] == "time" else f"double({time})")
        labelled = [*self.text, *_present(self.key)]
        chosen += [column(name, "text or numbers", "text", "number") for name in labelled]
        return chosen

    def read(self, arrays: Sequence[Array]) -> ArrowRows:
        rows, columns = len(arrays[0]), iter(arrays)
        flat = _floats(next(columns).flatten()) if self._numbers else np.empty(0)
        edges = np.cumsum([len(self.numeric), len(self.targets)])
        parts = np.split(flat.reshape(rows, len(self._numbers)), edges, axis=1)
        x, y, weights = map(np.ascontiguousarray, parts)
        w = None if self.weight is None else weights[:, 0]
        t = None if self.time is None else self._times(self.time, columns)
        text: dict[Any, Labels] = {name: _labels(next(columns)) for name in self.text}
        key = None if self.key is None else _labels(next(columns))
        return ArrowRows(Table(self.numeric, x, text), Table(self.targets, y), w, t, key)

    def _times(self, name: str, columns: Iterator[Array]) -> Floats:
        if not self.time_parts:
            return _floats(next(columns))
        cells = [next(columns).to_pylist() for _ in self.time_parts]
        faults: dict[int, Exception] = {}
        seconds = RowTimes(name, FormatOptions(), start=True).seconds(cells, 0, faults)
        seconds[list(faults)] = np.nan
        return seconds

    def faults(self, block: ArrowRows) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """Each reason for which a model would refuse rows, with those rows."""
        for name, values, least, most in self._ranges(block):
            if not _within(values, least, most):
                yield f"missing {name}", np.isnan(values)
                yield f"out of range {name}", (values < least) | (values > most)
        for label, column in [*block.x.text.items(), (self.key, block.key)]:
            if column is not None and column.labels and column.labels[-1] is None:
                yield f"missing {label}", column.codes == len(column.labels) - 1

    def _ranges(self, block: ArrowRows) -> Iterator[tuple[object, Floats, float, float]]:
        for table in block.x, block.y:
            if not _within(table.values, -MAX_VALUE, MAX_VALUE):
                for name, values in zip(table.names, table.values.T, strict=True):
                    yield name, values, -MAX_VALUE, MAX_VALUE
        if block.w is not None:
            yield self.weight, block.w, 0.0, MAX_WEIGHT
        if block.t is not None:
            yield self.time, block.t, EARLIEST_TIME, LATEST_TIME


def roles_of(kinds: dict[str, str], inputs: Sequence[str], **others: Any) -> Roles:
    text = tuple(name for name in inputs if kinds.get(name) == "text")
    time = others.get("time")
    parts = time_columns(time) if time and kinds.get(time, "text") == "text" else ()
    numeric = tuple(name for name in inputs if name not in text)
    return Roles(numeric, text, time_parts=parts, **others)


def check_key(model: Any, key: str | None) -> None:
    if takes_keys(model) != (key is not None):
        raise UsageError(
            "a PerKey or FixedEffects needs key=, the column of its keys, and no other takes it"
        )


def _within(values: Floats, least: float, most: float) -> bool:
    return bool(first_outside(values.ravel(order="K"), least, most) < 0)


def _present(name: str | None) -> list[str]:
    return [] if name is None else [name]


def _floats(array: Array) -> Floats:
    values = array.to_numpy(zero_copy_only=False)
    if values.dtype.kind == "M":
        values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return np.asarray(values, dtype=np.float64)


def _labels(array: Array) -> Labels:
    encoded = array.dictionary_encode()
    labels: list[Any] = encoded.dictionary.to_pylist()
    codes = encoded.indices.fill_null(len(labels)).to_numpy()
    if array.null_count:
        labels.append(None)
    return Labels(codes, labels)


def _without_null(column: Labels) -> Labels:
    return Labels(column.codes, [label for label in column.labels if label is not None])
