"""How the issued forecasts have fared at each horizon."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from streamreg.table import Floats

if TYPE_CHECKING:
    from streamreg.models.forecast.leads import Forecasts

SUMS = 5
REPORTED_LEVEL = 0.95


class HorizonScore(msgspec.Struct, frozen=True):
    """The errors of the `n` forecasts that were issued `horizon` steps ahead.

    `naive_rmse` is that of repeating the last season, and `coverage` that of 95% intervals.
    Past 48 steps, a score also covers the horizons since the one before it.
    """

    horizon: int
    n: int
    rmse: float
    mae: float
    naive_rmse: float
    coverage: float


def score_sums(issued: Forecasts, y: Floats, scored: Any, leads: int) -> Floats:
    """For each lead, the sums that `horizon_scores` reads."""
    (low, high), errors = issued.bounds(REPORTED_LEVEL), np.abs(y - issued.mean)
    parts = 1.0, errors**2, errors, (y - issued.naive) ** 2, (low <= y) & (y <= high)
    return np.array([np.bincount(issued.lead, scored * part, leads) for part in parts], float).T


def horizon_scores(sums: dict[int, Floats]) -> list[HorizonScore]:
    scores = []
    for horizon, row in sorted(sums.items()):
        if row[0]:
            squares, errors, naive, covered = (row[1:] / row[0]).tolist()
            rmse, naive = math.sqrt(squares), math.sqrt(naive)
            scores.append(HorizonScore(horizon, int(row[0]), rmse, errors, naive, covered))
    return scores
