"""The part of an estimator's interface that a pipeline only passes on."""

from __future__ import annotations

from typing import Any

from streamreg.atomic import Atomic


class Wrapper(Atomic):
    """Each member is that of `estimator`, in terms of the features that reach it."""

    estimator: Any

    @property
    def n(self) -> int:
        """The number of rows learned, which leaves out any that only filled lags."""
        return int(self.estimator.n)

    @property
    def feature_names(self) -> list[Any]:
        return list(self.estimator.feature_names)

    @property
    def target_names(self) -> list[Any]:
        return list(self.estimator.target_names)

    @property
    def weights(self) -> Any:
        return self.estimator.weights

    @property
    def coef(self) -> Any:
        return self.estimator.coef

    @property
    def intercept(self) -> Any:
        return self.estimator.intercept

    @property
    def skipped(self) -> int:
        return int(self.estimator.skipped)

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
