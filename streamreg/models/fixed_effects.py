"""An intercept for each key, with slopes that all the keys share."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NoReturn

import numpy as np
from river import base

from streamreg import frames
from streamreg.kernels.base.clock import Clock
from streamreg.kernels.base.limits import MAX_KEY_BYTES
from streamreg.kernels.exact.solver import Solver
from streamreg.kernels.keyed.means import KeyMeans
from streamreg.kernels.keyed.within import Within
from streamreg.kernels.keyed.within_rows import WithinRows
from streamreg.models.base import Block, Estimator
from streamreg.models.exact.least_squares import LeastSquares, Penalty, SolverName, Span
from streamreg.models.exact.missing import Missing, margins
from streamreg.models.gaps import complete_rows
from streamreg.models.keyed.clusters import clustered
from streamreg.models.keyed.table import KeyTable
from streamreg.models.keyed.within_fit import WithinFit
from streamreg.models.keys import BlockKeys, Codes, as_known, checked_key, read_keys, renamed
from streamreg.models.summary import Summary
from streamreg.table import Floats

log = logging.getLogger("streamreg")

# With cluster="auto", the keys' scatters are kept while they take less than this.
AUTO_CLUSTER_BYTES = 32 << 20
# This many rows repay giving up the GIL, and getting it back.
LOOP_ROWS = 1000


class FixedEffects(WithinRows, LeastSquares, base.Regressor, kind="FixedEffects", version=1):
    """The exact fit with a dummy for each key, at O(D²) time a row and O(D) memory a key.

    Every method that takes rows needs `key=`, as those of `PerKey` do. `intercept` is the mean of
    the keys' `effects`, weighted by their rows, and it serves a key that has had no row. A feature
    that never varies within a key gets the coefficient 0.

    Parameters
    ----------
    cluster
        Also keep each key's scatter, at O(D²) memory a key, for `summary(cov="cluster")`.
        `"auto"` keeps them until they take 32 MiB.
    half_life
        How it forgets: a number of rows of the whole stream, or a span of `t`.
    l1, l2, standardize, solver, positive, missing, feature_names
        As in `LinearRegression`. The penalties leave the keys' effects free.

    Examples
    --------
    >>> model = FixedEffects()
    >>> for price, sales, shop in [(1, 8, "a"), (2, 6, "a"), (5, 20, "b"), (7, 16, "b")]:
    ...     model.learn_one({"price": price}, sales, key=shop)
    >>> model.weights, model.effects
    ({'price': -2.0}, {'a': 10.0, 'b': 30.0})
    >>> model.predict_one({"price": 3}, key="a"), model.predict_one({"price": 3}, key="new")
    (4.0, 14.0)
    """

    _learner: Within

    def __init__(
        self,
        *,
        cluster: bool | Literal["auto"] = False,
        half_life: Span = None,
        l1: Penalty = 0.0,
        l2: Penalty = 0.0,
        standardize: bool = False,
        solver: SolverName = "qr",
        positive: bool = False,
        missing: Missing = "raise",
        feature_names: Iterable[Hashable] | None = None,
    ) -> None:
        if cluster not in (True, False, "auto"):
            raise ValueError(f"cluster is {cluster!r}; expected True, False or 'auto'")
        self.cluster = cluster
        self._set_options(half_life=half_life, l1=l1, l2=l2, standardize=standardize)
        self._set_options(solver=solver, feature_names=feature_names)
        self._set_options(positive=positive, missing=missing)
        self._warned = False
        self._start(self._option("feature_names"), None)

    def _new_learner(self, clock: Clock, solver: Solver) -> Within:
        kept = AUTO_CLUSTER_BYTES if self.cluster == "auto" else math.inf if self.cluster else 0
        return Within(clock, solver, kept)

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None, *, key: Any = None) -> None:
        """Learn a block of rows, whose keys may be interleaved."""
        with self._keyed_parts(X, y, w, t, key, predicting=False) as parts:
            for part in parts:
                self._run(part, None)

    def predict_learn_many(
        self, X: Any, y: Any, w: Any = None, t: Any = None, *, key: Any = None
    ) -> Any:
        """Each row's prediction from the rows before it. All of them are then learned."""
        with self._keyed_parts(X, y, w, t, key, predicting=True) as parts:
            found = [self._predict_block(part) for part in parts]
        return self._output(X, found[0] if len(found) == 1 else np.concatenate(found))

    def predict_many(self, X: Any, *, key: Any = None) -> Any:
        """The prediction for each row: an array for an array, and a series for a frame."""
        block = self._known_columns(X, key=key)
        self._learner.follow(self._slots_of(key, len(block.values)))
        return self._output(X, self._predict_block(block))

    def predict_interval(
        self, x: Any, level: float = 0.95, w: float = 1.0, *, key: Any = None
    ) -> tuple[float, float]:
        """`(low, high)`, which for a new key allows for the spread of the known keys' effects."""
        prediction, slots = self.predict_one(x, key=key), np.array([self._slot_of(key)])
        margin = float(self._key_margins(self._dense_row()[None, :], slots, level, w)[0])
        return prediction - margin, prediction + margin

    def predict_interval_many(
        self, X: Any, level: float = 0.95, w: Any = None, *, key: Any = None
    ) -> tuple[Any, Any]:
        """`predict_interval` for each row of a block."""
        block = self._known_columns(X, w=w, key=key)
        slots = self._slots_of(key, len(block.values))
        dense = np.zeros((len(slots), self._learner.features))
        dense[:, block.slots] = block.values
        margins = self._key_margins(dense, slots, level, w)[:, None]
        self._learner.follow(slots)
        predictions = self._predict_block(block)
        return self._output(X, predictions - margins), self._output(X, predictions + margins)

    def _key_margins(self, rows: Floats, slots: Codes, level: float, w: Any) -> Floats:
        weights = frames.read_weights(w, len(rows), self._gaps is not None)
        if self._gaps is None or complete_rows(rows, weights) is None:
            return self._fits()[0].key_margins(rows, slots, level, weights)

        def of(model: Any, values: Floats, numbers: Any, weights: Floats | None) -> Any:
            return model._key_margins(values, slots[numbers], level, weights)[:, None]

        return margins(self, rows, level, weights, of)[:, 0]

    def summary(self, cov: str = "auto", level: float = 0.95, sequential: bool = False) -> Summary:
        """As for `LinearRegression`, and `cov="cluster"` clusters the errors by key.

        The intercept is the mean effect. R² counts what the keys explain, and F does not.
        """
        fit, names = self._fits()[0], self._features.names
        if cov != "cluster":
            return fit.summary(names, cov, level, sequential)
        if not self._keys.with_scatter:
            raise ValueError(
                "errors cannot be clustered, as the model has not kept each key's scatter; learn "
                "with cluster=True, or --cluster"
            )
        textbook = fit.summary(names, "classical", level, sequential)
        return clustered(textbook, fit.problem, fit.scores())

    def to_frame(self, backend: str = "polars") -> Any:
        """Each key's intercept, its textbook error and its rows, as `PerKey.to_frame` has them."""
        return self._key_table().to_frame(backend)

    def _key_table(self) -> KeyTable:
        fit, keys = self._fits()[0], self._keys.index.keys
        found, as_coef = [keys[slot] for slot in fit.slots.tolist()], np.s_[None, :, None]
        effects, errors = fit.effects[as_coef], fit.effect_errors()[as_coef]
        return KeyTable(found, [], None, effects, errors, fit.rows, None)

    @property
    def effects(self) -> dict[Any, float]:
        """Each key's intercept, in the order of the keys' first rows."""
        fit, keys = self._fits()[0], self._keys.index.keys
        found = zip(fit.slots.tolist(), fit.effects.tolist(), strict=True)
        return {keys[slot]: effect for slot, effect in found}

    @property
    def overflow(self) -> int:
        """The rows that were not learned, as the keys had filled 2 GiB before theirs came."""
        return self._learner.overflow

    @property
    def moments(self) -> NoReturn:
        raise AttributeError("FixedEffects has no moments: it keeps covariances within the keys")

    def _predict_block(self, block: Block) -> Floats:
        predictions = np.empty((len(block.values), 1))
        start, rows = 0, len(predictions)
        if block.y is None or rows < LOOP_ROWS or self._complete_rows(block) is not None:
            self._run(block, predictions)
            return predictions
        while start < rows:
            rest = block.rows(start, rows)
            start += self._learner.run(rest.values, rest.slots, rest.y, rest.w, predictions[start:])
            if start < rows:
                stop = start + LOOP_ROWS
                self._run(block.rows(start, stop), predictions[start:stop])
                start = stop
        return predictions

    def _part_rows(self, predicting: bool) -> int:
        return min(super()._part_rows(predicting), Estimator._part_rows(self, predicting))

    @contextmanager
    def _keyed_parts(
        self, X: Any, y: Any, w: Any, t: Any, key: Any, predicting: bool
    ) -> Iterator[Iterator[Block]]:
        """Check a block and its keys. Then each part finds the learner following its keys."""
        found: list[Any] = []

        def check(rows: int, names: list[Any]) -> None:
            frames.check_aligned(X=X, y=y, w=w, t=t, key=key)
            self._check_room(names)
            labels, codes = read_keys(key, rows, self._keys.index)
            found.extend([labels, codes, BlockKeys(labels, codes, self._keys)])

        def parts(block: Block) -> Iterator[Block]:
            (labels, codes, keys), start = found, 0
            for part in self._parts(block, predicting):
                stop = start + len(part.values)
                if stop - start < len(codes):
                    keys = BlockKeys(labels, codes[start:stop], self._keys)
                keys.fill(self._complete_rows(part), self._admit, self._keys)
                self._learner.follow(keys.slots)
                yield part
                start = stop

        with self._learning(X, y, w, t, check) as block:
            yield parts(block)

    @property
    def _keys(self) -> KeyMeans:
        return self._learner.keys

    def _slots_of(self, key: Any, rows: int) -> Codes:
        return BlockKeys(*read_keys(key, rows, self._keys.index), self._keys).slots

    def _check_key(self, key: Any) -> Any:
        return checked_key(as_known(key, self._keys.index))

    def _rename_keys(self, rename: Callable[[Any], Any]) -> None:
        self._keys.index = renamed(self._keys.index, rename)

    def _most_keys(self, new_features: int = 0) -> int:
        return self._keys.most_keys(self._keys.size + new_features, MAX_KEY_BYTES)

    def _check_room(self, names: list[Any]) -> None:
        if names:
            self._learner.check_width(names)
            if (count := len(self._keys.index.keys)) > self._most_keys(len(names)):
                raise ValueError(
                    f"with feature {names[-1]!r}, {count:,} keys would take over "
                    f"{MAX_KEY_BYTES >> 20:,} MiB; use fewer features or keys"
                )

    def _admit_one(self, key: Any, new_features: list[Any]) -> int:
        self._check_room(new_features)
        keys, first = [self._check_key(key)], np.zeros(1, dtype=np.intp)
        return int(self._admit(keys, first, len(new_features))[0])

    def _admit(self, labels: list[Any] | None, codes: Codes, new_features: int = 0) -> Codes:
        """The slots of these keys, which are −1 once there is no room."""
        room = self._most_keys(new_features)
        slots: Codes = self._keys.admit(labels, codes, room)
        if len(self._keys.index.keys) >= room and not self._warned and slots.min() < 0:
            self._warned = True
            log.warning(
                "there is room for the effects of %s keys. The rows of any further key are not "
                "learned, and are counted as overflow. Check that the key is no row's own id.",
                f"{room:,}",
            )
        return slots

    def _check_mergeable(self, other: object) -> None:
        super()._check_mergeable(other)
        assert isinstance(other, FixedEffects)
        ours, theirs = self._keys.index, other._keys.index.keys
        count = len(ours.keys) + np.count_nonzero(ours.find(theirs, np.arange(len(theirs))) < 0)
        room = self._most_keys(len({*other.feature_names}.difference(self.feature_names)))
        if self.overflow or other.overflow or count > room:
            raise ValueError(
                f"cannot merge exactly: there are more keys than the limit of {room:,}"
            )

    def _fits(self) -> list[WithinFit]:  # type: ignore[override]
        return [WithinFit.of(fit, self._keys) for fit in super()._fits()]
