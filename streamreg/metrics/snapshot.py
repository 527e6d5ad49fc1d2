"""What a run publishes as it goes. `msgspec.json.encode` gives the JSON form."""

from __future__ import annotations

from datetime import datetime
from typing import Any

import msgspec

from streamreg.join import JoinCounts
from streamreg.models.forecast.scores import HorizonScore
from streamreg.models.health import Coverage, Drift
from streamreg.models.keys import KeyScore
from streamreg.models.protocol import (
    Model,
    absorbs,
    estimator_of,
    is_adaptive,
    is_forecaster,
    is_keyed,
    pooled_of,
)


class Scores(msgspec.Struct, frozen=True, omit_defaults=True):
    """Test-then-train errors over `n` rows; None where undefined.

    `mean_rmse` and `last_rmse` are those of predicting the running mean and the last target. With
    several targets each figure is the mean of those in `per_target`.
    """

    n: int
    rmse: float | None
    mae: float | None
    r2: float | None
    mean_rmse: float | None
    last_rmse: float | None
    per_target: tuple[Scores, ...] = ()


class Keys(msgspec.Struct, frozen=True, omit_defaults=True):
    """How many keys have a model, the rows of keys past the limit, and the keys forgotten."""

    count: int
    overflow: int
    expired: int
    worst: list[KeyScore]
    absorbed: bool = False
    """Whether the keys have only fixed effects. None of them is then scored."""


class Snapshot(msgspec.Struct, kw_only=True):
    """A run's counts, scores and fit at one moment. `run` and `seq` together identify it."""

    run: str
    seq: int
    time: datetime
    final: bool = False
    rows: int
    """Rows learned, across restarts."""
    rejected: int = 0
    unlabelled: int = 0
    rows_per_s: float = 0.0
    lag: int | None = None
    position: dict[str, Any] = {}
    rolling: Scores
    total: Scores
    intercept: Any
    weights: dict[Any, Any]
    baseline_categories: list[Any] = []
    coverage: Coverage | None = None
    drift: Drift | None = None
    """The latest event. Only an adaptive model has this and `coverage`."""
    horizons: list[HorizonScore] | None = None
    """A forecaster's scores, over all of its series."""
    keys: Keys | None = None
    """With keys. If each has a model, `intercept` and `weights` are the pooled model's."""
    labels: JoinCounts | None = None
    """With late labels."""


def keys_of(model: Model | None) -> Keys | None:
    estimator = estimator_of(model)
    if absorbs(model):
        return Keys(len(estimator._keys.index.keys), estimator.overflow, 0, [], absorbed=True)
    if not is_keyed(model):
        return None
    return Keys(len(estimator.models), estimator.overflow, estimator.expired, estimator.worst())


def health_of(model: Model | None) -> dict[str, Any]:
    """A snapshot's `coverage` and `drift`. With a model for each key, the pooled model's.

    For a forecaster it is the `horizons`.
    """
    if is_forecaster(model):
        return {"horizons": estimator_of(model).scores()}
    if not is_adaptive(model):
        return {}
    estimator = pooled_of(model)
    return {"coverage": estimator.coverage, "drift": estimator.drift}
