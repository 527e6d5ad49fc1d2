"""Test-then-train with a prediction interval for each row, from the rows before it."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamreg.models.protocol import Model, pooled_of, reads_time, takes_keys
from streamreg.sources.source import Batch
from streamreg.table import Floats, Rows
from streamreg.training.predictions import key_of


def can_learn_by_rows(model: Model) -> bool:
    """The others need a block, if only of one row, to order their features or targets."""
    return bool(model.n) and not hasattr(model, "target_names")


def learn_by_rows(
    model: Any, batch: Batch, rows: Rows, level: float
) -> tuple[Floats, dict[int, str], list[int]]:
    """Each row's prediction and two bounds as columns, why the model refused any of them, and
    those that it skipped for a gap.

    An interval needs the state as it was before its row, which a block does not stop to show.
    """
    part, timed = batch.take(rows), reads_time(model)
    size = len(part.x)
    weights = [1.0] * size if part.w is None else part.w.tolist()
    times = [None] * size if part.t is None else part.t.tolist()
    keys = key_of(model, batch, rows)["key"].tolist() if takes_keys(model) else [None] * size
    found: list[tuple[float, ...]] = []
    refused, skipped, gaps = {}, [], pooled_of(model)._gaps
    for x, y, w, t, key in zip(
        part.x.dicts(), part.y[:, 0].tolist(), weights, times, keys, strict=True
    ):
        keyed = {} if key is None else {"key": key}
        asked = keyed | {"t": t} if timed else keyed
        before = gaps and gaps.skipped
        try:
            said = model.predict_one(x, **asked), *model.predict_interval(x, level, **asked)
            model.learn_one(x, y, w, t, **keyed)
        except ValueError as error:
            said, refused[len(found)] = (np.nan,) * 3, str(error)
        if gaps and gaps.skipped > before:
            skipped.append(len(found))
        found.append(said)
    return np.array(found), refused, skipped
