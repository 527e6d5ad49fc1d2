"""The part of an estimator's interface that a pipeline only passes on."""

from __future__ import annotations

from typing import Any

from streamreg.models.interface import Wrapper


class PipelineWrapper(Wrapper):
    """Each member is that of `estimator`, in terms of the features that reach it."""

    estimator: Any

    @property
    def _wrapped(self) -> Any:
        return self.estimator

    @property
    def moments(self) -> Any:
        return self.estimator.moments

    @property
    def effects(self) -> Any:
        return self.estimator.effects

    def to_frame(self, *args: Any, **options: Any) -> Any:
        return self.estimator.to_frame(*args, **options)

    def summary(self, *args: Any, **options: Any) -> Any:
        return self.estimator.summary(*args, **options)

    def path(self, *args: Any, **options: Any) -> Any:
        return self.estimator.path(*args, **options)

    def reconfigure(self, **options: Any) -> None:
        self.estimator.reconfigure(**options)

    @property
    def _last_step(self) -> Any:
        """How river finds the estimator in a composite."""
        return self.estimator
