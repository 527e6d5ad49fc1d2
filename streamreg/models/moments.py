"""Running means and covariances: all that a least-squares fit needs of its data."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np

from streamreg.atomic import Atomic
from streamreg.errors import no_such_column
from streamreg.frames import has_names
from streamreg.kernels.base.columns import is_named
from streamreg.kernels.base.lock import Lock
from streamreg.kernels.exact.categories import Categories
from streamreg.kernels.exact.solver import Solver
from streamreg.models.exact.history import History
from streamreg.models.exact.inference import Fit
from streamreg.models.exact.least_squares import LeastSquares, Span
from streamreg.models.linear import LinearRegression
from streamreg.models.multi_target import MultiTargetRegression
from streamreg.models.penalties import Problem
from streamreg.models.summary import Summary
from streamreg.state import typed
from streamreg.table import Floats


class Moments(Atomic, kind="Moments", version=1):
    """Weighted means and covariances of `[x, y]`, each divided by the total weight.

    Rows, blocks and options are those of `LinearRegression`. With a plain number for `y`, `mean_y`
    and `C_yy` are floats and `C_xy` is a vector; with a dict or an array they gain an axis.

    Examples
    --------
    >>> moments = Moments()
    >>> moments.update_many([[0, 1], [2, 1], [4, 7]], [1, 2, 6])
    >>> moments.mean_x, moments.mean_y
    (array([2., 3.]), 3.0)
    >>> round(moments.regress(1, given=[0]).weights[0], 9)
    1.5
    """

    def __init__(
        self,
        *,
        half_life: Span = None,
        window: Span = None,
        feature_names: Iterable[Hashable] | None = None,
    ) -> None:
        self._model: LeastSquares = LinearRegression(
            half_life=half_life, window=window, feature_names=feature_names
        )

    @classmethod
    def _of(cls, model: LeastSquares) -> Self:
        moments = cls.__new__(cls)
        moments._model, moments._call_lock = model, Lock(model)
        return moments

    def update(self, x: Any, y: Any, w: float = 1.0, t: Any = None) -> None:
        """Add one row."""
        model = self._model
        if not model._learner.rows:
            model = self._suited(is_named(y) or np.ndim(y) > 0)
        model.learn_one(x, y, w, t)
        self._model = model

    def update_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """Add a block of rows."""
        model = self._model if self.n else self._suited(has_names(y) or np.ndim(y) > 1)
        model.learn_many(X, y, w, t)
        self._model = model

    def merge(self, other: Moments) -> Self:
        """Add all the rows of `other`."""
        if other.n:
            model = self._model if self.n else self._suited(other._model._targets is not None)
            self._model = model.merge(other._model)
        return self

    def _suited(self, several_targets: bool) -> LeastSquares:
        model = self._model
        if not several_targets or model._targets is not None:
            return model
        options = {name: model._option(name) for name in ("half_life", "window", "feature_names")}
        return MultiTargetRegression(**options)

    @property
    def n(self) -> int:
        return self._model.n

    @property
    def weight(self) -> float:
        """The total weight of the rows that are remembered."""
        return self._model._learner.state.weight

    @property
    def feature_names(self) -> list[Any]:
        return self._model.feature_names

    @property
    def target_names(self) -> list[Any]:
        """A single target is called `"y"`."""
        targets = self._model._targets
        return ["y"] if targets is None else list(targets.names)

    @property
    def mean_x(self) -> Floats:
        return self._means()[self._x]

    @property
    def mean_y(self) -> Any:
        return _plain(self._means()[self._y])

    @property
    def C_xx(self) -> Floats:
        return self._covariance()[self._x, self._x]

    @property
    def C_xy(self) -> Floats:
        return self._covariance()[self._x, self._y]

    @property
    def C_yy(self) -> Any:
        return _plain(self._covariance()[self._y, self._y])

    def regress(
        self, target: Any = None, given: Iterable[Hashable] | None = None, **options: Any
    ) -> Summary:
        """Least squares of any column on any others, which conditions their joint Gaussian.

        `target` defaults to the model's own, and `given` to all the other features. The options
        are those of `summary`.
        """
        if given is None:
            given = [name for name in self.feature_names if name != target]
        names = [given] if isinstance(given, str) else list(given)
        columns = [self._column(name) for name in [*names, target]]
        if len(set(columns)) < len(columns):
            raise ValueError(f"a column comes twice among {target!r} and {names}")
        state = self._model._learner.state.select(columns)
        problem = Problem(Solver(True), state, len(names), 0)
        baselines = Categories(names).baselines(state)
        coef = problem.solver.against(state, len(names), baselines)[0]
        history = History(self._model._learner, columns)
        fit = Fit(problem, coef, problem.intercept(coef), baselines=baselines, history=history)
        return fit.summary(names, **options)

    def _column(self, name: Any) -> int:
        features, targets = self.feature_names, self.target_names
        if name is None and len(targets) == 1:
            return len(features)
        if name in features and name in targets:
            raise ValueError(f"{name!r} names both a feature and a target; None is a lone target")
        if name not in features + targets:
            raise no_such_column("this state", name, features + targets)
        return (features + targets).index(name)

    @property
    def _x(self) -> slice:
        return slice(self._model._learner.features)

    @property
    def _y(self) -> int | slice:
        first = self._model._learner.features
        return first if self._model._targets is None else slice(first, None)

    def _means(self) -> Floats:
        high, low = self._model._learner.state.arrays()[:2]
        return high + low

    def _covariance(self) -> Floats:
        pivots, upper = self._model._learner.state.arrays()[3:]
        root = np.sqrt(pivots / (self.weight or 1.0))[:, None] * upper
        return root.T @ root

    def _get_options(self) -> dict[str, Any]:
        return {}

    def _get_state(self) -> dict[str, Any]:
        return {"model": self._model}

    def _set_state(self, state: dict[str, Any]) -> None:
        self._model = typed(state["model"], LeastSquares)


def _plain(value: Any) -> Any:
    return float(value) if np.ndim(value) == 0 else value
