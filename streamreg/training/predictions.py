"""Predictions for a batch from a model that learns nothing from it."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamreg.engine.config.keys import key_of
from streamreg.engine.config.models import lags_of
from streamreg.errors import UsageError
from streamreg.models.protocol import is_keyed, pooled_of
from streamreg.sources.source import Batch, Reject
from streamreg.table import Floats, Rows
from streamreg.training.rejects import sparing_others


def predict_rows(
    model: Any, batch: Batch, level: float | None, targets: int, advance: bool = False
) -> tuple[dict[str, Floats], list[Reject]]:
    """`prediction`, and with a `level` also `low` and `high`, each shaped (rows, targets).

    A row that the model refuses gets NaN, and is returned as a reject. With `advance`, the rows
    follow each other, and the model's lags move on over them.
    """
    if level is not None and not hasattr(pooled_of(model), "predict_interval_many"):
        raise UsageError("this model gives no intervals; --model ols and --model adaptive do")
    names = ("prediction",) if level is None else ("prediction", "low", "high")
    found = {name: np.full((len(batch.x), targets), np.nan) for name in names}

    def predict(rows: Rows) -> None:
        x, key = batch.x.take(rows), key_of(batch, rows, is_keyed(model))
        if advance and lags_of(model):
            results = model.predict_advance_many(x, level=level)
            results = (results,) if level is None else results
        else:
            bounds = () if level is None else model.predict_interval_many(x, level, **key)
            results = (model.predict_many(x, **key), *bounds)
        for name, values in zip(names, results, strict=True):
            found[name][rows] = values.reshape(len(x), targets)

    refused = sparing_others(predict, batch, slice(0, len(batch.x))) if len(batch.x) else []
    return found, refused
