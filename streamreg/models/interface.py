"""The members that streamreg's models have alike, whatever they are made of."""

from typing import Any, Self

from streamreg.atomic import Atomic


class ModelInterface(Atomic):
    position: Any = None
    """The stream position that was saved with this model, after `load`."""

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        """A model with the same options, but for `new_params`, that has learned nothing."""
        return self._clone(new_params, include_attributes)

    def merge(self, other: Self) -> Self:
        raise ValueError(f"cannot merge exactly: {self._merge_obstacle()}")

    def _merge_obstacle(self) -> str | None:
        """Why two models with these options cannot be merged, if they cannot."""
        return f"{type(self).__name__} depends on the order of all the rows; use LinearRegression"

    def _get_params(self) -> dict[str, Any]:
        return self._get_options()


class Wrapper(ModelInterface):
    """A model that shows the fit of an estimator inside it as its own."""

    @property
    def _wrapped(self) -> Any:
        raise NotImplementedError

    @property
    def n(self) -> int:
        """The number of rows learned, which leaves out any that only filled lags."""
        return int(self._wrapped.n)

    @property
    def skipped(self) -> int:
        return int(self._wrapped.skipped)

    @property
    def feature_names(self) -> list[Any]:
        return list(self._wrapped.feature_names)

    @property
    def target_names(self) -> list[Any]:
        return list(self._wrapped.target_names)

    @property
    def coef(self) -> Any:
        return self._wrapped.coef

    @property
    def weights(self) -> Any:
        return self._wrapped.weights

    @property
    def intercept(self) -> Any:
        return self._wrapped.intercept
