"""The numbers that stand for no value, such as -999, as `--missing-values` lists them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamreg.errors import UsageError, no_such_column
from streamreg.sources.source import Batch, Fields
from streamreg.table import NO_LABEL, Floats, Labels

MissingValues = float | str | Iterable[float | str]

NONE = "none"
"""In the list, it says that a number which looks like such a code is real."""


def parse_missing_value(text: str) -> str:
    """One item of the list, in its plainest spelling.

    >>> parse_missing_value("-200.0"), parse_missing_value("temp=0"), parse_missing_value("None")
    ('-200', 'temp=0', 'none')
    """
    if text.lower() == NONE:
        return NONE
    column, equals, number = text.rpartition("=")
    if math.isnan(code := finite_number(number)) or (equals and not column):
        raise ValueError("a number such as -999, COLUMN=NUMBER, or none")
    return f"{column}{equals}{spell_number(code)}"


def as_missing_values(given: MissingValues) -> tuple[str, ...]:
    """The list that an iterator's `missing_values=` stands for."""
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    try:
        return tuple(parse_missing_value(str(item)) for item in items)
    except ValueError as error:
        raise UsageError(f"missing_values is {given!r}; expected {error}, or a list") from None


def check_columns(fields: Fields) -> None:
    """Refuse a list that names a column which is not read, as a slip would leave its codes in."""
    read = [*(fields.features or ()), *fields.targets, *filter(None, [fields.weight])]
    for column in filter(None, (item.rpartition("=")[0] for item in fields.missing_values)):
        if fields.old_name(column) not in read:
            raise no_such_column("--missing-values: the model", column, read)


def spell_number(value: float) -> str:
    """The shortest text that matches `value` in the list."""
    short = float(f"{value:.7g}")
    is_single = value == _single(short) and not value.is_integer()
    return repr(short if is_single else value).removesuffix(".0")


def without_missing_values(batch: Batch, fields: Fields) -> Batch:
    """A code counts as an empty cell: it is NaN where that is allowed, and else rejects its row."""
    if fields.missing_values in ((), (NONE,)):
        return batch
    batch = replace(batch, y=_blanked(batch.y, fields.targets, fields))
    if fields.optional_features:
        values = _blanked(batch.x.values, batch.x.names, fields)
        batch = replace(batch, x=replace(batch.x, values=values))
    if fields.optional_text:
        text = {name: _unlabelled(column, name, fields) for name, column in batch.x.text.items()}
        batch = replace(batch, x=replace(batch.x, text=text))
    if fields.optional_weight and batch.w is not None:
        batch = replace(batch, w=_blanked(batch.w[:, None], [fields.weight], fields)[:, 0])
    rejected: dict[int, tuple[str, str]] = {}
    for name, missing in _missing_inputs(batch, fields):
        for row in np.flatnonzero(missing).tolist():
            rejected.setdefault(row, (f"missing {name}", f"{name} has the code for no value"))
    return batch.rejecting(rejected)


def _blanked(values: Floats, names: Iterable[Hashable], fields: Fields) -> Floats:
    values = values.copy()
    for name, column in zip(names, values.T, strict=True):
        column[np.isin(column, codes_of(name, fields))] = np.nan
    return values


def _unlabelled(column: Labels, name: Hashable, fields: Fields) -> Labels:
    codes = codes_of(name, fields)
    labels = [NO_LABEL if finite_number(label) in codes else label for label in column.labels]
    return Labels.concat([Labels(column.codes, labels)]) if labels else column


def _missing_inputs(batch: Batch, fields: Fields) -> Iterator[tuple[Hashable, NDArray[np.bool_]]]:
    for name, column in zip(batch.x.names, batch.x.values.T, strict=True):
        yield name, np.isin(column, codes_of(name, fields))
    for name, text in batch.x.text.items():
        yield (
            name,
            np.isin(list(map(finite_number, text.labels)), codes_of(name, fields))[text.codes],
        )
    if batch.w is not None:
        yield fields.weight, np.isin(batch.w, codes_of(fields.weight, fields))


def codes_of(name: Hashable, fields: Fields) -> list[float]:
    """Those of one column, each also in single precision, which Parquet and Avro often use."""
    items = (item.rpartition("=") for item in fields.missing_values if item != NONE)
    codes = [float(code) for column, _, code in items if fields.old_name(column) in ("", name)]
    return [*codes, *map(_single, codes)]


def _single(value: float) -> float:
    return float(np.float32(value)) if 1e-30 < abs(value) < 3.4028235677973366e38 else value


def finite_number(text: str) -> float:
    """NaN if it is none."""
    try:
        number = float(text)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
