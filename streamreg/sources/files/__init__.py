"""Reads CSV, JSON Lines and Parquet files, plain or gzipped, and standard input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from streamreg.sources.files.options import FileOptions
from streamreg.sources.files.records import read_records
from streamreg.sources.files.source import FileSource, PathLike
from streamreg.sources.missing import MissingValues
from streamreg.sources.rows import Names, OnBad, RowIterator, as_position, fields_for

__all__ = ["FileOptions", "FileSource", "iter_file", "read_records"]


def iter_file(
    path: PathLike | Sequence[PathLike],
    *,
    target: Names,
    features: Names | None = None,
    categorical: Names = (),
    weight: str | None = None,
    time: Names | None = None,
    key: str | None = None,
    missing_values: MissingValues = (),
    on_bad: OnBad = "raise",
    start: Mapping[str, Any] | None = None,
    **options: Any,
) -> RowIterator:
    """Yields `(x, y)` for each labelled row of one or more files; `-` is standard input.

    `features` defaults to the numeric columns that have no other role. With `weight`, `time` or
    `key` each row has a third part, for `learn_one(x, y, **more)`.
    `start` is the `.position` of an earlier
    iterator. `missing_values` are numbers that stand for no value, such as -999. Further options,
    such as `encoding`, are those of `FileOptions`.
    """
    fields = fields_for(target, features, categorical, weight, time, start, missing_values, key)
    source = FileSource(path, fields, start=as_position(start), options=FileOptions(**options))
    return RowIterator(source, on_bad)
