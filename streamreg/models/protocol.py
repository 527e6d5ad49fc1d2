"""What is asked of any model, and the parts of one: its steps, its estimator, its pooled fit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from streamreg.models.adaptive import AdaptiveRegression
from streamreg.models.exact.least_squares import LeastSquares
from streamreg.models.per_key import PerKey
from streamreg.models.river_model import RiverModel
from streamreg.state import is_kind


class Model(Protocol):
    """An estimator, a model for each key or a pipeline. The methods are those of `Estimator`."""

    @property
    def n(self) -> int: ...
    @property
    def feature_names(self) -> list[Any]: ...
    @property
    def weights(self) -> Any: ...
    @property
    def intercept(self) -> Any: ...
    @property
    def learn_one(self) -> Callable[..., None]: ...
    @property
    def predict_one(self) -> Callable[..., Any]: ...
    @property
    def learn_many(self) -> Callable[..., None]: ...
    @property
    def predict_many(self) -> Callable[..., Any]: ...
    @property
    def predict_learn_many(self) -> Callable[..., Any]: ...


def as_model(model: Any) -> Model:
    """One of streamreg's own models as it is, and any other regressor in a `RiverModel`."""
    return model if hasattr(model, "predict_learn_many") else RiverModel.of(model)


def estimator_of(model: Model | None) -> Any:
    return getattr(model, "estimator", model)


def steps_of(model: Model | None) -> list[Any]:
    return list(getattr(model, "steps", ()))


def is_pipeline(model: Model | None) -> bool:
    """Told without its class, so that a bare estimator need not import the features."""
    return hasattr(model, "_chain")


def is_keyed(model: Model | None) -> bool:
    estimator = estimator_of(model)
    return isinstance(estimator, PerKey) or is_kind(estimator, "Fleet")


def is_forecaster(model: Model | None) -> bool:
    """Of one series, or of one for each key."""
    return is_kind(model, "Forecaster") or is_kind(model, "Fleet")


def absorbs(model: Model | None) -> bool:
    return is_kind(estimator_of(model), "FixedEffects")


def takes_keys(model: Model | None) -> bool:
    """Whether each row needs `key=`: for a model of the key's own, or for its fixed effect."""
    return is_keyed(model) or absorbs(model)


def pooled_of(model: Model | None) -> Any:
    """The estimator, or with a model for each key the pooled one: it tells what they all can do."""
    return estimator_of(model).pooled if is_keyed(model) else estimator_of(model)


def is_exact(model: Model | None) -> bool:
    return isinstance(pooled_of(model), LeastSquares)


def is_adaptive(model: Model | None) -> bool:
    return isinstance(pooled_of(model), AdaptiveRegression)


def takes_gaps(model: Model | None) -> bool:
    return getattr(pooled_of(model), "_gaps", None) is not None


def imputes(model: Model | None) -> bool:
    return takes_gaps(model) and pooled_of(model).missing == "impute"


def has_intervals(model: Model | None) -> bool:
    return hasattr(pooled_of(model), "predict_interval_many")


@contextmanager
def noting_too_old(model: Model | None) -> Iterator[list[int]]:
    """A list that gets the rows which the model is given here, but which are older than its window.

    They are counted back from the end, so that the last row given is −1.
    """
    estimator = estimator_of(model)
    rows: list[int] = []
    if not is_exact(model):
        yield rows
        return
    learner = estimator._router if is_keyed(model) else estimator._learner
    learner.too_old_rows = rows
    try:
        yield rows
    finally:
        learner.too_old_rows = None
    rows[:] = [row - learner.rows for row in rows]


def stray_times(model: Model | None) -> list[float]:
    """The times of the rows that wait, having leapt ahead of the rows that came after them."""
    clock = pooled_of(model)._learner.clock if is_exact(model) else None
    return clock.strays() if clock else []


def has_user_steps(model: Model | None) -> bool:
    return any(step._code_name for step in steps_of(model))


def reads_time(model: Model | None) -> bool:
    """Whether its predictions take the rows' times."""
    return is_forecaster(model) or any(step._reads_time for step in steps_of(model))


def step_of(model: Model | None, kind: str) -> Any:
    """Its step of that kind, or None."""
    return next((step for step in steps_of(model) if type(step).__name__ == kind), None)


def lags_of(model: Model | None) -> Any:
    return step_of(model, "Lags")


def lag_terms_of(model: Model | None) -> list[Any]:
    """Its `Lag` terms, which unlike `Lags` follow keys, missing targets and late labels."""
    return list(getattr(getattr(model, "_chain", None), "_lag_terms", ()))


def has_terms(model: Model | None) -> bool:
    return any(hasattr(step, "_terms") for step in steps_of(model))


def categories_of(model: Model | None) -> dict[str, list[str]]:
    encoder = model if is_forecaster(model) else step_of(model, "OneHot")
    return dict(getattr(encoder, "categories", ()))


def overflow_of(model: Model | None) -> dict[str, int]:
    return dict(getattr(step_of(model, "OneHot"), "overflow", ()))
