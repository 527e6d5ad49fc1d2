"""A Spark frame's columns by role, and its Arrow batches as the blocks that models take."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamreg.errors import UsageError, no_such_column
from streamreg.kernels.base.limits import EARLIEST_TIME, LATEST_TIME, MAX_VALUE, MAX_WEIGHT
from streamreg.kernels.exact.blocks import first_outside
from streamreg.models.protocol import Model, takes_keys
from streamreg.sources.formats import FormatOptions
from streamreg.sources.formats.time_cells import RowTimes
from streamreg.sources.source import Batch
from streamreg.sources.time_parts import time_columns
from streamreg.table import NO_LABEL, Floats, Labels, Table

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

    def read(self, arrays: Sequence[Array], left_out: Counter[str], gaps: bool = False) -> Batch:
        """The rows that a model accepts, with their numbers as offsets. Counts the others.

        With `gaps`, it accepts a row that lacks a feature, a target or its weight.
        """
        rows, columns = len(arrays[0]), iter(arrays)
        flat = _floats(next(columns).flatten()) if self._numbers else np.empty(0)
        edges = np.cumsum([len(self.numeric), len(self.targets)])
        blocks = np.split(flat.reshape(rows, len(self._numbers)), edges, axis=1)
        x, y, weights = map(np.ascontiguousarray, blocks)
        w = None if self.weight is None else weights[:, 0]
        t = None if self.time is None else self._times(self.time, columns)
        text: dict[Any, Labels] = {name: _labels(next(columns)) for name in self.text}
        if gaps:
            text = {name: _marked(column) for name, column in text.items()}
        tags = {name: _labels(next(columns)) for name in _present(self.key)}
        parts, numbers = Labels(np.zeros(rows, dtype=np.intp), [""]), np.arange(rows)
        batch = Batch(Table(self.numeric, x, text), y, parts, numbers, bytes, w, t, tags)
        keep = np.ones(rows, dtype=bool)
        for reason, bad in self._faults(batch, gaps):
            if count := int(np.count_nonzero(bad & keep)):
                left_out[reason] += count
                keep &= ~bad
        return batch if keep.all() else batch.take(keep)

    def _times(self, name: str, columns: Iterator[Array]) -> Floats:
        if not self.time_parts:
            return _floats(next(columns))
        cells = [next(columns).to_pylist() for _ in self.time_parts]
        faults: dict[int, Exception] = {}
        seconds = RowTimes(name, FormatOptions(), start=True).seconds(cells, 0, faults)
        seconds[list(faults)] = np.nan
        return seconds

    def _faults(self, batch: Batch, gaps: bool) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """Each reason for which a model would refuse rows, with those rows. A null is NaN."""
        for names, values, least, most in (
            (self.numeric, batch.x.values, -MAX_VALUE, MAX_VALUE),
            (self.targets, batch.y, -MAX_VALUE, MAX_VALUE),
            (_present(self.weight), batch.w, 0.0, MAX_WEIGHT),
            (_present(self.time), batch.t, EARLIEST_TIME, LATEST_TIME),
        ):
            if values is not None and first_outside(values.ravel(order="K"), least, most) >= 0:
                for name, column in zip(names, np.atleast_2d(values.T), strict=True):
                    if not gaps or values is batch.t:
                        yield f"missing {name}", np.isnan(column)
                    yield f"out of range {name}", (column < least) | (column > most)
        for label, text in *batch.x.text.items(), *batch.tags.items():
            yield f"missing {label}", text.codes < 0


def roles_of(kinds: dict[str, str], inputs: Sequence[str], **others: Any) -> Roles:
    text = tuple(name for name in inputs if kinds.get(name) == "text")
    time = others.get("time")
    parts = time_columns(time) if time and kinds.get(time, "text") == "text" else ()
    numeric = tuple(name for name in inputs if name not in text)
    return Roles(numeric, text, time_parts=parts, **others)


def check_key(model: Model, key: str | None) -> None:
    if takes_keys(model) != (key is not None):
        raise UsageError(
            "a PerKey or FixedEffects needs key=, the column of its keys, and no other takes it"
        )


def _present(name: str | None) -> list[str]:
    return [] if name is None else [name]


def _floats(array: Array) -> Floats:
    values = array.to_numpy(zero_copy_only=False)
    if values.dtype.kind == "M":
        values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return np.asarray(values, dtype=np.float64)


def _marked(text: Labels) -> Labels:
    return Labels(np.where(text.codes < 0, len(text.labels), text.codes), [*text.labels, NO_LABEL])


def _labels(array: Array) -> Labels:
    """A null has the code −1."""
    encoded = array.dictionary_encode()
    return Labels(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())
