"""The estimator inside a model, which may be a pipeline, or a model for each key."""

from __future__ import annotations

from typing import Any

from streamreg.models.per_key import PerKey


def estimator_of(model: Any) -> Any:
    return getattr(model, "estimator", model)


def is_keyed(model: Any) -> bool:
    return isinstance(estimator_of(model), PerKey)


def pooled_of(model: Any) -> Any:
    """The estimator, or with a model for each key the pooled one: it tells what they all can do."""
    return estimator_of(model).pooled if is_keyed(model) else estimator_of(model)


def is_exact(model: Any) -> bool:
    return hasattr(pooled_of(model), "summary")
