"""Turns the rows that a model would refuse into rejects, so that they cost no other row."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from streamreg.errors import StreamregError
from streamreg.kernels.base.limits import (
    EARLIEST_BARE_TIME,
    EARLIEST_TIME,
    LATEST_TIME,
    MAX_VALUE,
    MAX_WEIGHT,
)
from streamreg.sources.missing import without_missing_values
from streamreg.sources.source import Batch, Fields
from streamreg.table import Floats

MAX_SECONDS_AHEAD = 86_400.0


def screen(batch: Batch, fields: Fields, dated: bool = False, live: bool = False) -> Batch:
    """`batch` without its rows that hold a number out of range. Every source ends with this.

    Times that were `dated`, and not bare numbers, cannot be in a wrong unit, and may lie in any
    year. But a `live` stream's record cannot come from the future, unless to ask for a
    forecast.
    """
    batch = without_missing_values(batch, fields)
    for reject in batch.rejects if fields.stops_at_gap else ():
        if reject.reason.startswith("missing "):
            raise StreamregError(
                f"{reject.part}, at {reject.offset}: {reject.detail}. Mend the record, or give "
                "--missing skip to count such records and go on"
            )
    found: dict[int, tuple[str, str]] = {}
    for name, column, bad, expected in _out_of_range(batch, fields, dated, live):
        for row in np.flatnonzero(bad).tolist():
            detail = f"{name} is {column[row]:g}; expected {expected}"
            found.setdefault(row, (f"out of range {name}", detail))
    return batch.rejecting(found)


def _out_of_range(
    batch: Batch, fields: Fields, dated: bool, live: bool
) -> Iterator[tuple[object, Floats, NDArray[np.bool_], str]]:
    a_number = f"a finite number within ±{MAX_VALUE:g}"
    values = batch.x.values
    if values.size and not (values.min() >= -MAX_VALUE and values.max() <= MAX_VALUE):
        for name, column in zip(batch.x.names, values.T, strict=True):
            lacking = np.isnan(column) & (not fields.optional_features)
            yield name, column, (np.abs(column) > MAX_VALUE) | lacking, a_number
    for name, column in zip(fields.targets, batch.y.T, strict=True):
        yield name, column, np.abs(column) > MAX_VALUE, a_number
    if batch.w is not None:
        allowed = (batch.w >= 0) & (batch.w <= MAX_WEIGHT)
        allowed |= np.isnan(batch.w) & fields.optional_weight
        yield fields.weight, batch.w, ~allowed, f"a weight from 0 to {MAX_WEIGHT:g}"
    if batch.t is not None:
        earliest, since = (EARLIEST_TIME, "the year 1") if dated else (EARLIEST_BARE_TIME, "1900")
        latest, until = LATEST_TIME, "9998"
        if live or not dated:
            latest, until = time.time() + MAX_SECONDS_AHEAD, "a day from now"
        allowed = (batch.t >= earliest) & (batch.t <= latest)
        if fields.forecasts:
            allowed |= np.isnan(batch.y).all(axis=1) & (batch.t > latest) & (batch.t <= LATEST_TIME)
        what = "a date" if dated else "epoch seconds"
        yield fields.time, batch.t, ~allowed, f"{what} from {since} to {until}"
