"""The model of some partitions, and how all partitions come to keep the same categories."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from streamreg.errors import UsageError, as_usage_error
from streamreg.features import OneHot
from streamreg.models.protocol import Model

Categories = list[dict[Any, list[str]]]
"""For each `OneHot` of a pipeline, the categories of each column."""


def check_mergeable(model: Model) -> None:
    if hasattr(model, "_merge_obstacle"):
        reason = model._merge_obstacle()
    else:
        reason = f"a {type(model).__name__} has no exact merge"
    if reason:
        raise UsageError(
            f"Spark learns partitions apart, and these states cannot be merged exactly: {reason}. "
            "Change that, or learn in one process"
        )


class Partial:
    """A model that has learned only some partitions.

    Once they hold more categories than a column keeps, their states disagree on which ones are
    `<other>`. The model is then dropped, and only the first categories are merged.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.categories: Categories = [step.categories for step in _one_hots(model)]
        self._caps = [step.max_categories for step in _one_hots(model)]

    def merge(self, later: Self) -> Self:
        crowded = self.model is None or later.model is None
        for ours, theirs, cap in zip(self.categories, later.categories, self._caps, strict=True):
            for column, labels in theirs.items():
                both = list(dict.fromkeys([*ours.get(column, ()), *labels]))
                ours[column] = both[:cap]
                crowded |= len(both) > cap
        self.model = None if crowded else merged(self.model, later.model)
        return self


def merged(model: Any, later: Any) -> Any:
    with as_usage_error():
        return model.merge(later)


def learn_apart(model: Any, job: Callable[[Any], Any]) -> Any:
    """The result of `job(blank)`, whose `partial` has a model that merges into `model`.

    `blank` has learned nothing, but knows the categories of `model`. If a column reaches its cap,
    the job runs once more with the first categories fixed, as one process would have them.
    """
    categories = [step.categories for step in _one_hots(model)]
    # Each further pass fills a column for good, even if the rows differ from pass to pass.
    while True:
        blank = model.clone()
        for step, known in zip(_one_hots(blank), categories, strict=True):
            step._set_state({"categories": known.items(), "overflow": [], "numeric": []})
        result = job(blank)
        if result is None or result.partial.model is not None:
            return result
        categories = result.partial.categories


def _one_hots(model: Model) -> list[OneHot]:
    return [step for step in getattr(model, "steps", ()) if isinstance(step, OneHot)]
