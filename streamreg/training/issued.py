"""Lets a model judge itself by what it issued for a row, when that row's label comes late.

A model that scores each row as it learns it would count a prediction that nobody was given, made
from labels that had not come yet. So an adaptive model's interval and a key's prediction are noted
when they are issued, wait with the row, and are judged in its place.

A row's note is a few numbers, which are NaN where unknown: under `PerKey` the key's own prediction
of each target, and for each adaptive learner its prediction and `Adaptive.issue`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from operator import sub
from typing import Any

import numpy as np

from streamreg import frames
from streamreg.features.blocks import Mode
from streamreg.features.pipeline import Pipeline
from streamreg.kernels.adaptive.ensemble import ISSUED
from streamreg.kernels.base.lock import Lock
from streamreg.kernels.keyed.late_scores import score_key, score_keys
from streamreg.models.keys import BlockKeys, read_keys
from streamreg.models.protocol import estimator_of, is_adaptive, is_keyed, pooled_of
from streamreg.table import Floats

# An adaptive learner's part of a note.
INTERVAL = 1 + ISSUED
NO_INTERVAL = (math.nan,) * ISSUED


class Issuer:
    """Notes what `model` issues, and later teaches it those rows. Any model will do."""

    def __init__(self, model: Any) -> None:
        self._model, self._estimator, self._pooled = model, estimator_of(model), pooled_of(model)
        self._keyed = is_keyed(model)
        self._adaptive = is_adaptive(model)
        self._judges = self._keyed or self._adaptive
        self._lock = Lock(model)

    def note_one(self, x: Any, predicted: Any, t: Any = None, **key: Any) -> Sequence[float]:
        """The note on a row that has just been predicted."""
        return self._lock.run(self._note_row, x, predicted, t, key) if self._judges else ()

    def note_many(self, X: Any, targets: int, **key: Any) -> Floats:
        """The notes on a block that has just been predicted."""
        if not self._judges:
            return np.empty((len(X), 0))
        note = partial(self._note_block, targets)
        if not isinstance(self._model, Pipeline):
            return self._lock.run(partial(note, X, **key))
        parts = self._lock.run(self._model._predict, X, None, Mode.PREDICT, key, note)
        return np.concatenate(parts)

    def learn_one(self, x: Any, y: Any, note: Sequence[float], **extra: Any) -> None:
        if note:
            self._lock.run(self._learn_row, x, y, list(note), extra)
        else:
            self._model.learn_one(x, y, **extra)

    def learn_many(self, X: Any, y: Any, w: Any, t: Any, notes: Floats | None, **key: Any) -> None:
        """`notes` is None for rows that were predicted by a release which took none."""

        def learn() -> None:
            self._learn(self._model.learn_many, X, y, w, t, **key)
            table = frames.as_table(y, "target")
            rows, targets = len(table), table.values
            if len(table.names) > 1:
                targets = targets[:, list(map(table.names.index, self._pooled.target_names))]
            slots = np.full(rows, -1, dtype=np.intp)
            if self._keyed:
                router = self._estimator._router
                slots = BlockKeys(*read_keys(key["key"], rows, router.index), router).slots
            shape = rows, max(2 * INTERVAL, targets.shape[1])
            known = np.full(shape, np.nan) if notes is None else notes
            self._judge(targets, np.ones(rows) if w is None else w, known, slots)

        if self._judges:
            self._lock.run(learn)
        else:
            self._model.learn_many(X, y, w, t, **key)

    def _note_row(self, x: Any, predicted: Any, t: Any, key: dict[str, Any]) -> list[float]:
        if not self._keyed:
            return [predicted, *self._pooled._learner.issue()]
        if isinstance(self._model, Pipeline):
            x = self._model._features(x, key, [], t)
        own = self._estimator._predict_row(x, key.get("key"))
        note = self.in_order(predicted) if own else [math.nan]
        if self._adaptive:
            note += self._interval_in(self._slot_of(key["key"]) if own else -1)
            note += [self._pooled.predict_one(x), *self._pooled._learner.issue()]
        return note

    def _note_block(self, targets: int, features: Any, key: Any = None) -> Floats:
        parts: list[Any] = []
        if self._keyed:
            _, slots, own = self._estimator._own_predictions(features, key)
            # A model that has learned nothing may not know how many targets it has.
            parts.append(own if own.size else np.full((len(own), targets), np.nan))
            if self._adaptive:
                parts.append(np.array([self._interval_in(slot) for slot in slots.tolist()]))
        if self._adaptive:
            pooled = self._pooled.predict_many(features)
            parts += [pooled, np.tile(self._pooled._learner.issue(), (len(pooled), 1))]
        return np.column_stack(parts)

    def _learn(self, method: Callable[..., None], *rows: Any, **extra: Any) -> None:
        """Call `method` without letting the keys score the rows."""
        self._lock.begin_change()
        if not self._keyed:
            return method(*rows, **extra)
        self._estimator._router.always_scores = False
        try:
            return method(*rows, **extra)
        finally:
            self._estimator._follow_solver()

    def _learn_row(self, x: Any, y: Any, note: list[float], extra: dict[str, Any]) -> None:
        self._learn(self._model.learn_one, x, y, **extra)
        targets, w, slot = self.in_order(y), float(extra.get("w", 1.0)), -1
        if self._keyed:
            slot, error = self._slot_of(extra["key"]), math.hypot(*map(sub, targets, note))
            score_key(self._estimator._router, slot, w, error * error / len(targets))
        if self._adaptive:
            self._settle(targets[0], w, note, slot, 0, 0)

    def _judge(self, y: Floats, w: Floats, notes: Floats, slots: Any) -> None:
        if self._keyed:
            squares = np.square(y - notes[:, : y.shape[1]]).mean(axis=1)
            score_keys(self._estimator._router, slots, w, squares)
        if not self._adaptive:
            return
        later, of_key = len(y), Counter(slots.tolist())
        for target, weight, note, slot in zip(
            y[:, 0].tolist(), w.tolist(), notes.tolist(), slots.tolist(), strict=True
        ):
            later -= 1
            of_key[slot] -= 1
            self._settle(target, weight, note, slot, later, of_key[slot])

    def _settle(
        self, y: float, w: float, note: list[float], slot: int, later: int, later_of_key: int
    ) -> None:
        """Judge the intervals of a row that `later` more have followed into the model."""
        root = math.sqrt(w) if w > 0 else math.nan
        self._pooled._learner.settle(root * abs(y - note[-INTERVAL]), note[-ISSUED:], later)
        if slot >= 0:
            learner = self._estimator._router.store.take(slot)
            learner.settle(root * abs(y - note[0]), note[1:INTERVAL], later_of_key)

    def _slot_of(self, key: Any) -> int:
        return int(self._estimator._router.slot_of(self._estimator._check_key(key)))

    def _interval_in(self, slot: int) -> Sequence[float]:
        return self._estimator._router.store.take(slot).issue() if slot >= 0 else NO_INTERVAL

    def in_order(self, values: Any) -> list[float]:
        """One number, or one for each target by name or by position, in the model's order."""
        if isinstance(values, float):
            return [values]
        if hasattr(values, "items"):
            names = getattr(self._model, "target_names", None) or list(values)
            return [float(values[name]) for name in names]
        return [float(value) for value in np.ravel(values)]
