"""Predictions for a batch from a model that learns nothing from it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from streamreg.errors import UsageError
from streamreg.models.protocol import (
    Model,
    has_intervals,
    imputes,
    is_forecaster,
    lag_terms_of,
    lags_of,
    reads_time,
    takes_keys,
)
from streamreg.sources.selection import Selection
from streamreg.sources.source import Batch, Fields
from streamreg.table import Floats, Labels, Rows, Table
from streamreg.training.rejects import sparing_others


def inputs_for(model: Model | None, fields: Fields) -> Fields:
    """Those of `fields` that a prediction needs."""
    # A forecaster has no such option of its own, so it follows the run that it was learned in.
    takes_gaps = imputes(model) or (is_forecaster(model) and fields.optional_features)
    fields = fields.for_gaps("impute" if takes_gaps else None)
    time = fields.time if reads_time(model) else None
    return replace(fields, targets=(), weight=None, passed=(), time=time, selection=Selection())


def key_of(model: Model | None, batch: Batch, rows: Rows) -> dict[str, Labels]:
    """The keyword that a model with keys needs for these rows. It is the first of the tags."""
    return {"key": next(iter(batch.tags.values())).take(rows)} if takes_keys(model) else {}


def time_of(model: Model, t: Floats | None) -> dict[str, Floats]:
    """The keyword that the predictions of a model need, if its steps read the time."""
    return {"t": t} if t is not None and reads_time(model) else {}


def predict_some(
    model: Any, batch: Batch, rows: Rows, level: float | None = None, advance: bool = False
) -> tuple[Floats, ...]:
    """The predictions, and with a `level` their lower and upper bounds, each as (rows, targets).

    With `advance`, the rows follow each other, and the model's lags move on over them.
    """
    x, t = batch.x.take(rows), None if batch.t is None else batch.t[rows]
    extra = key_of(model, batch, rows) | time_of(model, t)
    if advance and (lags_of(model) or lag_terms_of(model)):
        results = model.predict_advance_many(x, _targets(model, batch.y[rows]), level, **extra)
        results = (results,) if level is None else results
    else:
        bounds = () if level is None else model.predict_interval_many(x, level, **extra)
        results = (model.predict_many(x, **extra), *bounds)
    return tuple(values.reshape(len(x), -1) for values in results)


def _targets(model: Model, y: Floats) -> Table | Floats | None:
    """A batch's targets as lags take them, if it has any."""
    names = tuple(getattr(model, "target_names", ()))
    return None if not y.shape[1] else Table(names, y) if len(names) == y.shape[1] else y


def check_intervals(model: Model, level: float | None) -> None:
    if level is not None and not has_intervals(model):
        raise UsageError("this model gives no intervals; --model ols and --model adaptive do")


def predict_batch(
    model: Model, batch: Batch, level: float | None, targets: int, advance: bool = False
) -> tuple[Batch, dict[str, Floats]]:
    """`batch` with the rows that the model rejects as rejects, and the results for the others.

    Those are `prediction`, and with a `level` also `low` and `high`.
    """
    check_intervals(model, level)
    names = ("prediction",) if level is None else ("prediction", "low", "high")
    found = np.empty((len(names), len(batch.x), targets))

    def predict(rows: Rows) -> None:
        found[:, rows] = predict_some(model, batch, rows, level, advance)

    bad = sparing_others(predict, slice(0, len(batch.x)))
    kept = np.delete(found, list(bad), axis=1) if bad else found
    return batch.rejecting(bad), dict(zip(names, kept, strict=True))
