"""streamreg's models as a scikit-learn regressor."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from streamreg import frames
from streamreg.errors import MissingExtra
from streamreg.models import LinearRegression, MultiTargetRegression
from streamreg.models.protocol import estimator_of, is_keyed, pooled_of, steps_of
from streamreg.table import Floats, Table

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import (
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError:
    raise MissingExtra(
        "StreamRegressor needs scikit-learn 1.6 or later; run pip install 'streamreg[sklearn]'"
    ) from None

__all__ = ["StreamRegressor"]

# A sparse matrix is made dense this many values at a time.
DENSE_VALUES = 1 << 22


class StreamRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A streamreg model behind scikit-learn's interface. Only the options of `model` are used.

    They are nested parameters: `model__l2` is the estimator's, also behind steps or in a `PerKey`,
    and `model__polynomial__degree` is that of a step. The fitted model is `model_`.

    Parameters
    ----------
    model
        An estimator or a pipeline of streamreg. By default `LinearRegression()`.

    Examples
    --------
    >>> regressor = StreamRegressor(LinearRegression()).fit([[0], [1]], [1, 3])
    >>> regressor.partial_fit([[2]], [5]).predict([[10]])
    array([21.])
    """

    model_: Any

    def __init__(self, model: Any = None) -> None:
        self.model = model

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, t: Any = None, key: Any = None
    ) -> Self:
        """Learn these rows from the start. `t` and `key` are for models that need them."""
        if sample_weight is not None and not np.asarray(sample_weight).any():
            raise ValueError("every sample weight is zero; expected some above zero")
        if hasattr(self, "model_"):
            del self.model_
        return self.partial_fit(X, y, sample_weight, t, key)

    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, t: Any = None, key: Any = None
    ) -> Self:
        """Learn these rows as well. For an exact model that is the fit of all the rows so far."""
        first = not hasattr(self, "model_")
        if first and not hasattr(self._model, "predict_learn_many"):
            raise TypeError(f"model is {self.model!r}; expected one such as sr.LinearRegression()")
        model = self._model.clone() if first else self.model_
        X, y = self._checked(X, reset=first), self._checked_targets(y)
        check_consistent_length(X, y)
        if sample_weight is not None:
            sample_weight = frames.read_weights(np.asarray(sample_weight), len(y))
        targets = y.reshape(len(y), -1) if self._takes_several_targets else y
        for block, columns in self._blocks(X, y=targets, w=sample_weight, t=t, key=key):
            model.learn_many(block, **columns)
        if first:
            self.model_, self._target_shape = model, y.shape[1:]
        return self

    def predict(self, X: Any, t: Any = None, key: Any = None) -> Floats:
        """The prediction for each row. `t` is for steps that read the time."""
        check_is_fitted(self)
        blocks = self._blocks(self._checked(X, reset=False), t=t, key=key)
        parts = [self.model_.predict_many(block, **more) for block, more in blocks]
        return np.concatenate(parts).reshape(-1, *self._target_shape)

    @property
    def coef_(self) -> Floats:
        """In the order of `model_.feature_names`, which without steps is that of the columns."""
        return np.asarray(pooled_of(self.model_).coef)

    @property
    def intercept_(self) -> Any:
        intercept = pooled_of(self.model_).intercept
        return np.array(list(intercept.values())) if isinstance(intercept, dict) else intercept

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {"model": self.model}
        for prefix, part in _parts(self._model).items() if deep else ():
            params |= {f"model__{prefix}{name}": v for name, v in part._get_options().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """A nested parameter replaces `model` by a clone, and leaves the given one as it is."""
        self.model = params.pop("model", self.model)
        known = self.get_params()
        for name in params.keys() - known.keys():
            raise ValueError(
                f"Invalid parameter {name!r} for {self}; expected one of {list(known)}"
            )
        if changes := {name: value for name, value in params.items() if value is not known[name]}:
            self.model = _with_options(self._model, changes)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._takes_missing_values
        tags.target_tags.multi_output = self._takes_several_targets
        return tags

    @property
    def _takes_missing_values(self) -> bool:
        return getattr(pooled_of(self.model), "missing", "raise") != "raise"

    @property
    def _takes_several_targets(self) -> bool:
        return isinstance(pooled_of(self.model), MultiTargetRegression)

    @property
    def _model(self) -> Any:
        return LinearRegression() if self.model is None else self.model

    def _checked(self, X: Any, reset: bool) -> Any:
        """Steps get a frame as it is, since they may encode its text."""
        if frames.is_frame(X) and hasattr(self.model, "steps"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if hasattr(self, "feature_names_in_"):
                return X
        finite = "allow-nan" if self._takes_missing_values else True
        options = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": finite}
        return validate_data(self, X, reset=reset, **options)

    def _checked_targets(self, y: Any) -> Any:
        if y is None:
            raise ValueError(f"{self} requires y to be passed, but the target y is None")
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        return y if self._takes_several_targets else column_or_1d(y, warn=True)

    def _blocks(self, X: Any, **columns: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
        """The rows under their names, if they have any, with the columns that were given."""
        given = {name: column for name, column in columns.items() if column is not None}
        if frames.is_frame(X):
            yield X, given
            return
        names = getattr(self, "feature_names_in_", None)
        (rows, width), sparse = X.shape, hasattr(X, "toarray")
        step = DENSE_VALUES // width + 1 if sparse else rows
        for start in range(0, rows, step):
            part = slice(start, start + step)
            values = X[part].toarray() if sparse else X
            cut = {k: v[part] if step < rows and np.ndim(v) else v for k, v in given.items()}
            yield values if names is None else Table(tuple(names), values), cut


def _parts(model: Any) -> dict[str, Any]:
    """The objects that hold a model's options, by the prefix of their parameters.

    As in `make_pipeline`, a step is named by its class, with a number if there are several.
    """
    if not hasattr(model, "_get_options"):
        return {}
    steps = steps_of(model)
    kinds = [type(step).__name__.lower() for step in steps]
    parts = {}
    for place, (kind, step) in enumerate(zip(kinds, steps, strict=True)):
        number = f"-{kinds[: place + 1].count(kind)}" if kinds.count(kind) > 1 else ""
        parts[f"{kind}{number}__"] = step
    estimator = estimator_of(model)
    if is_keyed(model):
        return parts | {"perkey__": estimator, "": estimator.model}
    return parts | {"": estimator}


def _with_options(model: Any, changes: dict[str, Any]) -> Any:
    options: dict[str, dict[str, Any]] = {prefix: {} for prefix in _parts(model)}
    for name, value in changes.items():
        owner, divider, option = name.removeprefix("model__").rpartition("__")
        options[owner + divider][option] = value
    parts = {prefix: part.clone(options[prefix]) for prefix, part in _parts(model).items()}
    estimator = parts.pop("")
    if is_keyed(model):
        estimator = parts.pop("perkey__").clone({"model": estimator})
    return type(model)(parts.values(), estimator) if hasattr(model, "steps") else estimator
