"""Lets a model judge itself by what it issued for a row, when that row's label comes late.

A model that scores each row as it learns it would count a prediction that nobody was given, made
from labels that had not come yet. So an adaptive model's interval and a key's prediction are noted
when they are issued, wait with the row, and are judged in its place.

A row's note is a few numbers, which are NaN where unknown: under `PerKey` the key's own prediction
of each target, and for each adaptive learner its prediction and `Adaptive.issue`. Before those
come the row's lags, so that it is learned with what was known when it was predicted.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import sub
from typing import Any

import numpy as np

from streamreg import frames
from streamreg.kernels.adaptive.ensemble import ISSUED, SCALE
from streamreg.kernels.base.columns import is_named
from streamreg.kernels.base.lock import Lock
from streamreg.kernels.keyed.late_scores import score_key, score_keys
from streamreg.models.keys import BlockKeys, read_keys
from streamreg.models.protocol import (
    estimator_of,
    is_adaptive,
    is_forecaster,
    is_keyed,
    is_pipeline,
    lag_terms_of,
    pooled_of,
)
from streamreg.table import Floats, Rows

# An adaptive learner's part of a note.
INTERVAL = 1 + ISSUED
NO_INTERVAL = (math.nan,) * ISSUED


class Issuer:
    """Notes what `model` issues, and later teaches it those rows. Any model will do."""

    def __init__(self, model: Any) -> None:
        self._model, self._estimator, self._pooled = model, estimator_of(model), pooled_of(model)
        # A forecaster scores itself, for each horizon.
        self._keyed = is_keyed(model) and not is_forecaster(model)
        self._adaptive = is_adaptive(model)
        self._judges = self._keyed or self._adaptive
        self._lock = Lock(model)
        self._piped, self._lagged = is_pipeline(model), 0
        if terms := lag_terms_of(model):
            from streamreg.features.passage import NOTED

            self._lagged = NOTED * len(terms)
        # The estimator is judged in its own units.
        self._transform = model._target if self._piped else None

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """Puts the lags back afterwards."""
        mark = self._model._chain._mark() if self._lagged else None
        try:
            yield
        finally:
            if self._lagged:
                self._model._chain._rewind(mark)

    def note_one(self, x: Any, predicted: Any, t: Any = None, **key: Any) -> Sequence[float]:
        """The note on a row that has just been predicted."""
        if self._lagged or (self._transform and self._judges):
            from streamreg.features.inputs import named_row

            extra = _as_block(key | {"t": t})
            return list(self.note_many([named_row(x)], len(self.in_order(predicted)), **extra)[0])
        return self._lock.run(self._note_row, x, predicted, t, key) if self._judges else ()

    def note_many(self, X: Any, targets: int, **key: Any) -> Floats:
        """The notes on a block that has just been predicted."""
        if not (self._judges or self._lagged):
            return np.empty((len(X), 0))
        note = partial(self._note_block, targets)
        if not self._piped:
            return self._lock.run(partial(note, X, **key))
        from streamreg.features.blocks import Mode

        predict = partial(self._lock.run, self._model._predict, X, None)
        if not self._lagged:
            return np.concatenate(predict(Mode.PREDICT, key, note))
        lags = np.full((len(self._model._input(X).table), self._lagged), np.nan)
        parts = predict(Mode.ADVANCE, key | {"lag_notes": lags}, note)
        return np.column_stack([lags, np.concatenate(parts)])

    def learn_one(self, x: Any, y: Any, note: Sequence[float], **extra: Any) -> None:
        if note and (self._lagged or self._transform):
            from streamreg.features.inputs import named_row

            columns = _as_block({"w": 1.0, "t": None} | extra)
            target = [dict(y.items()) if is_named(y) else y]
            self.learn_many([named_row(x)], target, notes=np.array([note]), **columns)
        elif note:
            self._lock.run(self._learn_row, x, y, list(note), extra)
        else:
            self._model.learn_one(x, y, **extra)

    def learn_many(self, X: Any, y: Any, w: Any, t: Any, notes: Floats | None, **key: Any) -> None:
        """`notes` is None for rows that were predicted by a release which took none."""
        if self._lagged and notes is not None:
            key["lag_notes"], notes = np.split(notes, [self._lagged], axis=1)

        def learn() -> None:
            self._learn(self._model.learn_many, X, y, w, t, **key)
            learned = self._transform._forward_block(y) if self._transform else y
            table = frames.as_table(learned, "target")
            rows, targets = len(table), table.values
            if len(table.names) > 1:
                targets = targets[:, list(map(table.names.index, self._pooled.target_names))]
            slots = np.full(rows, -1, dtype=np.intp)
            if self._keyed:
                router = self._estimator._router
                slots = BlockKeys(*read_keys(key["key"], rows, router.index), router).slots
            shape = rows, max(2 * INTERVAL, targets.shape[1])
            known = np.full(shape, np.nan) if notes is None else notes
            self._judge(targets, np.ones(rows) if w is None else np.asarray(w, float), known, slots)

        if self._judges:
            self._lock.run(learn)
        else:
            self._model.learn_many(X, y, w, t, **key)

    def _note_row(self, x: Any, predicted: Any, t: Any, key: dict[str, Any]) -> list[float]:
        if not self._keyed:
            return [predicted, *self._pooled._learner.issue()]
        if self._piped:
            x = self._model._features(x, key, [], t)
        own = self._estimator._predict_row(x, key.get("key")) >= 0
        note = self.in_order(predicted) if own else [math.nan]
        if self._adaptive:
            note += self._interval_in(self._slot_of(key["key"]) if own else -1)
            note += [self._pooled.predict_one(x), *self._pooled._learner.issue()]
        return note

    def _note_block(self, targets: int, features: Any, key: Any = None) -> Floats:
        parts: list[Any] = [np.empty((len(features), 0))]
        block = self._pooled._known_columns(features) if self._adaptive else None
        if self._keyed:
            _, slots, own = self._estimator._own_predictions(features, key)
            # A model that has learned nothing may not know how many targets it has.
            parts.append(own if own.size else np.full((len(own), targets), np.nan))
            if self._adaptive:
                issued = np.full((len(slots), ISSUED), np.nan)
                for slot in np.unique(slots[slots >= 0]).tolist():
                    learner = self._estimator._router.store.take(slot)
                    issued[slots == slot] = _issued(learner, block, slots == slot)
                parts.append(issued)
        if self._adaptive:
            pooled = self._pooled.predict_many(features)
            parts += [pooled, _issued(self._pooled._learner, block, slice(None))]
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
        skipped = self._pooled.skipped
        self._learn(self._model.learn_one, x, y, **extra)
        if self._pooled.skipped > skipped:
            return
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
        self._pooled._learner.settle(y, note[-INTERVAL], w, note[-ISSUED:], later)
        if slot >= 0:
            learner = self._estimator._router.store.take(slot)
            learner.settle(y, note[0], w, note[1:INTERVAL], later_of_key)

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


def _issued(learner: Any, block: Any, rows: Rows) -> Floats:
    """`Adaptive.issue` for some rows of a block. They differ only in the scale."""
    factors = learner.factors(block.values[rows], block.slots)
    issued = np.tile(learner.issue(), (len(factors), 1))
    # That was for the last of them.
    issued[:, SCALE] *= factors / factors[-1:]
    return issued


def _as_block(extra: dict[str, Any]) -> dict[str, Any]:
    """One row's keywords as those of a block."""
    return {name: None if value is None else [value] for name, value in extra.items()}
