"""A forecaster's turn in a run: each record is forecast from those before it."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamreg.models.forecast.scores import REPORTED_LEVEL
from streamreg.sources.source import Batch
from streamreg.table import Floats, Rows
from streamreg.training.predictions import key_of
from streamreg.training.rejects import BadRows, sparing_others


def forecast_and_learn(
    model: Any, batch: Batch, unlabelled_too: bool, level: float | None
) -> tuple[Floats, BadRows]:
    """The forecast and its two bounds for each row, as columns, and the rows that were refused.

    They are NaN where a series has no earlier row.
    """
    found, y, t = np.full((len(batch.x), 3), np.nan), batch.y[:, 0], batch.t

    def learn(rows: Rows) -> None:
        assert t is not None
        x, key = batch.x.take(rows), key_of(model, batch, rows)
        said = model.predict_learn_many(x, y[rows], None, t[rows], level or REPORTED_LEVEL, **key)
        found[rows] = np.transpose(said)

    return found, sparing_others(learn, np.flatnonzero(~np.isnan(y) | unlabelled_too))
