"""The rows that a model predicted but did not learn, because it skips or imputes gaps."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.models.protocol import Model, pooled_of, takes_gaps
from streamreg.table import NO_LABEL, Table
from streamreg.training.rejects import INCOMPLETE


@contextmanager
def noting_gaps(model: Model | None, rows: int) -> Iterator[list[int]]:
    """A list that gets those of a block's rows which the model skips here."""
    found: list[int] = []
    if not takes_gaps(model):
        yield found
        return
    pooled = pooled_of(model)
    pooled._skips = blocks = [np.zeros(0, dtype=bool)]
    try:
        yield found
    finally:
        pooled._skips = None
    # Any rows that only fill the lags come first, and never reach the estimator.
    skipped = np.concatenate(blocks)
    found += (np.flatnonzero(skipped) + rows - len(skipped)).tolist()


def lacks_a_value(x: Table) -> NDArray[np.bool_]:
    lacking = np.zeros(len(x), dtype=bool)
    for _, gaps in _gaps_by_column(x):
        lacking |= gaps
    return lacking


def _gaps_by_column(x: Table) -> list[tuple[Any, NDArray[np.bool_]]]:
    columns = list(zip(x.names, np.isnan(x.values).T, strict=True))
    for name, text in x.text.items():
        is_gap = np.array([label == NO_LABEL for label in text.labels], dtype=bool)
        columns.append((name, is_gap[text.codes]))
    return columns


def gap_reasons(x: Table) -> list[tuple[str, str]]:
    """Each row is named after its first gap. It has none if a step made one, as lags do."""
    made = f"{INCOMPLETE}feature", "a feature that is made from the row has no value"
    reasons = [made] * len(x)
    for name, lacking in reversed(_gaps_by_column(x)):
        why = f"{INCOMPLETE}{name}", f"{name} has no value, so the row is predicted but not learned"
        for row in np.flatnonzero(lacking).tolist():
            reasons[row] = why
    return reasons
