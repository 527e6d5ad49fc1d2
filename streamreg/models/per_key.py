"""One model for each key, beside a pooled model of all the rows."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

import numpy as np
from river import base

from streamreg import frames
from streamreg.models.base import Block, Estimator
from streamreg.models.interface import Wrapper
from streamreg.models.keyed.fits import clustered_summary, table_of
from streamreg.models.keyed.store import KeyStore
from streamreg.models.keyed.table import KeyTable
from streamreg.models.keys import BlockKeys, Codes, KeyScore, Models, checked_count, read_keys
from streamreg.spans import Span, as_span
from streamreg.state import is_kind
from streamreg.table import Floats, Table

DEFAULT_MAX_KEYS = 1_000_000


class PerKey(KeyStore, Wrapper, base.Regressor, kind="PerKey", version=2):
    """A model with the options of `model` for each key, fitted to that key's rows alone.

    `pooled` learns every row, and predicts for a key that is unknown or has too few rows. The
    `_many` methods take `key=` as an array, list or series, or as one key for all the rows.

    Parameters
    ----------
    model
        Any of streamreg's estimators. Only its options are used. A `Forecaster` gives a
        `Fleet`, which has no pooled model.
    min_rows
        The rows that a key needs to predict for itself. By default three for each coefficient
        that its own rows call for, and at least 10.
    max_keys
        The rows of keys past this many, or past 2 GiB of models, train only the pooled model.
        They are counted in `overflow`, and the first is logged.
    expire_after
        Forget a key that has had no row for this many rows of the stream, or for this
        `timedelta` of `t`. By default no key is ever forgotten.

    Examples
    --------
    >>> from streamreg import LinearRegression
    >>> model = PerKey(LinearRegression())
    >>> for x in range(20):
    ...     model.learn_one({"x": x}, 2 * x, key="north")
    ...     model.learn_one({"x": x}, 4 * x, key="south")
    >>> [round(model.predict_one({"x": 1}, key=k), 9) for k in ("north", "south", "new")]
    [2.0, 4.0, 3.0]
    >>> round(model.models["south"].weights["x"], 9)
    4.0
    """

    def __new__(cls, model: Any = None, *args: Any, **options: Any) -> Any:
        if not is_kind(model, "Forecaster"):
            return super().__new__(cls)
        from streamreg.models.forecast.fleet import Fleet

        for name in options.keys() - {"max_keys"}:
            if options.pop(name) is not None:
                raise ValueError(f"PerKey(Forecaster()) takes no {name}; only max_keys")
        return Fleet(model, **options)

    def __init__(
        self,
        model: Any,
        *,
        min_rows: int | None = None,
        max_keys: int = DEFAULT_MAX_KEYS,
        expire_after: Span | None = None,
    ) -> None:
        if not isinstance(model, Estimator):
            raise TypeError(
                f"PerKey takes one of streamreg's estimators, not a {type(model).__name__}; "
                f"features go in front of it, as in OneHot() | PerKey(LinearRegression())"
            )
        if is_kind(model, "FixedEffects"):
            raise TypeError("FixedEffects takes key= itself; use it in place of PerKey")
        self.model = model.clone()
        self.min_rows = None if min_rows is None else checked_count("min_rows", min_rows)
        self.max_keys = checked_count("max_keys", max_keys)
        expire_after = as_span(expire_after, "expire_after")
        in_rows = expire_after is not None and not isinstance(expire_after, timedelta)
        self.expire_after = checked_count("expire_after", expire_after) if in_rows else expire_after
        if isinstance(expire_after, timedelta) and expire_after <= timedelta(0):
            raise ValueError(f"expire_after is {expire_after!r}; expected a positive span")
        self._start()

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None, *, key: Any = None) -> None:
        """Learn a block of rows, whose keys may be interleaved."""
        self._learn_parts(X, y, w, t, key, self._runner.learn, predicting=False)

    def predict_learn_many(
        self, X: Any, y: Any, w: Any = None, t: Any = None, *, key: Any = None
    ) -> Any:
        """Each row's prediction from the rows before it. All of them are then learned."""
        parts = self._learn_parts(X, y, w, t, key, self._runner.predict_learn, predicting=True)
        return self.pooled._output(X, parts[0] if len(parts) == 1 else np.concatenate(parts))

    def predict_many(self, X: Any, *, key: Any = None) -> Any:
        """The prediction for each row: an array for an array, and a series for a frame."""
        block, _, predictions = self._own_predictions(X, key)
        declined = np.flatnonzero(np.isnan(predictions[:, :1]))
        rest = block._replace(values=block.values[declined])
        predictions[declined] = self.pooled._predict_block(rest)
        return self.pooled._output(X, predictions)

    def predict_interval(
        self, x: Any, level: float = 0.95, w: float = 1.0, *, key: Any = None
    ) -> Any:
        """`(low, high)` from the model that `predict_one` would use."""
        return self._view_of(self._predict_row(x, key)).predict_interval(x, level, w)

    def predict_interval_many(
        self, X: Any, level: float = 0.95, w: Any = None, *, key: Any = None
    ) -> Any:
        """`predict_interval` for each row of a block."""
        block, slots, low = self._own_predictions(X, key, w)
        slots[np.isnan(low).any(axis=1)] = -1
        weights = frames.read_weights(w, len(low), self._gaps is not None)
        high = np.empty_like(low)
        names = self.feature_names
        table = Table(tuple(names[slot] for slot in block.slots), block.values)
        order = np.argsort(slots, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(slots[order])) + 1):
            model = self._view_of(slots[rows[0]] if len(rows) else -1)
            part = None if weights is None else weights[rows]
            bounds = model.predict_interval_many(table.take(rows), level, part)
            low[rows], high[rows] = (side.reshape(len(rows), low.shape[1]) for side in bounds)
        return self.pooled._output(X, low), self.pooled._output(X, high)

    def _own_predictions(self, X: Any, key: Any, w: Any = None) -> tuple[Block, Codes, Floats]:
        self._follow_width()
        block = self.pooled._known_columns(X, w=w, key=key)
        router = self._router
        slots = BlockKeys(*read_keys(key, len(block.values), router.index), router).slots
        router.follow(slots)
        return block, slots, self._runner._predict_block(block)

    @property
    def models(self) -> Mapping[Any, Any]:
        """By key, an ordinary estimator: a copy of the key's model as it is when looked up."""
        return Models(self._router, self._model_in, self._call_lock)

    def worst(self, count: int = 5) -> list[KeyScore]:
        """The keys whose own recent predictions were furthest off, the worst first."""
        rmse, rows = self._router.errors()
        slots = np.flatnonzero(~np.isnan(rmse))
        if len(slots) > count:
            slots = slots[np.argpartition(-rmse[slots], count)[:count]]
        keys = self._router.index.keys
        slots = slots[np.argsort(-rmse[slots], kind="stable")]
        return [KeyScore(keys[slot], float(rmse[slot]), int(rows[slot])) for slot in slots]

    def summary(self, key: Any = None, **options: Any) -> Any:
        """The summary of the model of `key`, or with no key that of the pooled model.

        The options are those of `LinearRegression.summary`. `cov="cluster"` clusters the errors
        of the pooled model by key.
        """
        if options.get("cov") == "cluster":
            if key is not None:
                raise ValueError("only the pooled model has clustered errors; leave out the key")
            self._follow_width()
            return clustered_summary(self._router, self.pooled, options)
        return (self.pooled if key is None else self.models[key]).summary(**options)

    def to_frame(self, backend: str = "polars") -> Any:
        """A row for each key, as a polars frame, or a `"pandas"` or `"pyarrow"` one.

        The columns are `key`, `intercept` and each feature, the textbook error of each as
        `stderr_NAME` if the model is exact, and the `rows` and `rmse` that `worst` gives.
        """
        return self._key_table().to_frame(backend)

    def _key_table(self) -> KeyTable:
        self._follow_width()
        return table_of(self._router, self.pooled)

    def path(self, *args: Any, key: Any = None, **options: Any) -> Any:
        return (self.pooled if key is None else self.models[key]).path(*args, **options)

    @property
    def overflow(self) -> int:
        """The rows that trained only the pooled model, as there was no room for their key."""
        return int(self._router.overflow)

    @property
    def expired(self) -> int:
        """How many times a key was forgotten."""
        return int(self._router.expired + np.count_nonzero(~self._router.unexpired()))

    @property
    def too_old(self) -> int:
        """The rows that were older than their key's window, since this was made or loaded."""
        return int(self._router.store.too_old)

    @property
    def _wrapped(self) -> Any:
        """The pooled model, whose features are those of every key."""
        return self.pooled

    @property
    def _gaps(self) -> Any:
        return self.pooled._gaps

    def _needs(self, column: Any) -> bool:
        return bool(self.pooled._needs(column))

    def reconfigure(self, **options: Any) -> None:
        """Change for every key what the model's `reconfigure` can, keeping what was learned."""
        before = self.model._get_options()
        self.model.reconfigure(**options)
        if self.model._get_options() != before:
            self.pooled.reconfigure(**options)
            self._router.store.restart_fits(self.pooled._learner.solver)
            self._follow_solver()

    def merge(self, other: Self) -> Self:
        """Take in what `other` has learned, key by key, as if this had seen both streams."""
        if not isinstance(other, PerKey):
            raise ValueError(f"a PerKey cannot merge with a {type(other).__name__}")
        if reason := self._merge_obstacle() or other._merge_obstacle():
            raise ValueError(f"cannot merge exactly: {reason}")
        self.pooled._check_mergeable(other.pooled)
        router, theirs = self._router, other.pooled
        keys = len({*router.index.keys, *other._router.index.keys})
        width = len({*self.feature_names, *other.feature_names})
        room = self._room(router.store.bytes_at(width, theirs._learner.targets))
        if self.overflow or other.overflow or keys > room:
            raise ValueError(
                f"cannot merge exactly: there are more keys than the limit of {room:,}"
            )
        if other is self:
            other = copy.deepcopy(self)
        other._follow_width()
        self.pooled.merge(other.pooled)
        if other.n:
            self._follow_width()
            router.merge(other._router, self.pooled._columns_in(other.pooled))
        return self

    def _merge_obstacle(self) -> str | None:
        if self.expire_after is not None:
            return "the expiry of keys depends on the order of all the rows"
        return self.model._merge_obstacle()  # type: ignore[no-any-return]

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        """One that has learned nothing. `new_params` may also hold options of `model`."""
        if include_attributes:
            return self._clone(new_params, include_attributes)
        changes = dict(new_params or {})
        options = {name: changes.pop(name, value) for name, value in self._get_options().items()}
        return type(self)(options.pop("model").clone(changes), **options)

    def __repr__(self) -> str:
        defaults = PerKey.__init__.__kwdefaults__ or {}
        options = self._get_options().items()
        shown = [f", {k}={v!r}" for k, v in options if k in defaults and v != defaults[k]]
        return f"PerKey({self.model!r}{''.join(shown)})"
