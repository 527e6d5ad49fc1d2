"""The compiled row methods of `PerKey`. The pooled model reads and checks every row."""

from __future__ import annotations

from typing import Any

import cython

if not cython.compiled:
    from streamreg.kernels.base.estimator import RowEstimator
    from streamreg.kernels.base.lock import CHANGE, READ, ROW, Lock, Locked
    from streamreg.kernels.keyed.gaps import predict_at
    from streamreg.kernels.keyed.router import Router


class KeyedRows(Locked):
    def _assemble(self, pooled: RowEstimator, router: Router) -> None:
        if self._call_lock.parts:
            # A state is being set, perhaps under the lock, which must stay the same.
            pooled._call_lock = self._call_lock.parts[0]
        else:
            self._call_lock = Lock(pooled)
        self._pooled = pooled
        self._router = router
        self._needs_time = router.clock.needs_time
        # Only a window in time makes the answer depend on the rows, and then only past its limit.
        self._never_refuses = not pooled._learner.may_refuse(1 << 40)

    def learn_one(self, x: Any, y: Any, w: float = 1.0, t: Any = None, *, key: Any = None) -> None:
        """Learn one row in the model of `key`, and in the pooled one."""
        lock = self._call_lock
        lock.enter(CHANGE)
        try:
            if not self._learn_usual(x, y, w, t, key):
                lock.begin_change()
                self._learn_with_care(x, y, w, t, key)
            elif self._router.crowded:
                self._report_crowding()
        finally:
            lock.leave(CHANGE)

    def _learn_usual(self, x: Any, y: Any, w: Any, t: Any, key: Any) -> bool:
        """Learn a row of a known key and known features that cannot be refused, or say no."""
        pooled, router, lock = self._pooled, self._router, self._pooled._call_lock
        slot = self._slot_of(key)
        safe = self._never_refuses or not pooled._learner.may_refuse(1)
        usual = slot >= 0 and safe and pooled._learner.features == router.features
        if not usual or (self._needs_time and t is None):
            return False
        lock.enter(CHANGE | ROW)
        try:
            if pooled._read(x, y, w, t) is not None:
                return False
            lock.changing = True
            pooled._learner.learn(pooled._row)
            pooled._features.note_row(pooled._row)
            router.learn_at(slot, pooled._row, router.always_scores)
            return True
        finally:
            lock.leave(CHANGE | ROW)

    def predict_one(self, x: Any, *, key: Any = None) -> Any:
        """The prediction of the model of `key`, or the pooled one's while it has too few rows."""
        lock = self._call_lock
        lock.enter(READ)
        try:
            self._predict_row(x, key)
            return self._pooled._predictions()
        finally:
            lock.leave(READ)

    def _predict_row(self, x: Any, key: Any) -> int:
        """The slot of the key if its own model answered, and otherwise −1."""
        pooled, router = self._pooled, self._router
        slot = self._slot_of(key)
        if slot < 0:
            slot = self._slot_of(self._check_key(key))
        if pooled._learner.features != router.features:
            self._follow_width()
        lock = pooled._call_lock
        lock.enter(ROW)
        try:
            if pooled._gaps is not None:
                pooled._gaps.read(pooled._features, x, pooled._row)
                if predict_at(router, slot, pooled._row, pooled._gaps):
                    return slot
                pooled._gaps.predict(pooled._learner, pooled._row, 0)
                return -1
            pooled._features.read(x, pooled._row)
            if router.predict_at(slot, pooled._row):
                return slot
            pooled._learner.predict(pooled._row)
            return -1
        finally:
            lock.leave(ROW)

    def _slot_of(self, key: Any) -> int:
        """−1 for a key that is new, or that cannot be one."""
        try:
            return self._router.index.slot_of(key)
        except TypeError:
            return -1

    def _new_names(self, x: Any, y: Any, w: Any, t: Any) -> list[Any] | None:
        """Check a row, and give the features that it would add, or None if it has a gap."""
        lock = self._pooled._call_lock
        lock.enter(ROW)
        try:
            unknown = self._pooled._read(x, y, w, t)
            return None if self._pooled._read_a_gap() else [name for name, _ in unknown or ()]
        finally:
            lock.leave(ROW)

    def _pass_on(self, slot: int) -> None:
        """Teach the row that the pooled model has just learned to the learner in `slot`."""
        self._router.learn_at(slot, self._pooled._row, self._router.always_scores)

    def _follow_width(self) -> None:
        """Give the keys the features of the pooled model, which may also be taught directly."""
        raise NotImplementedError

    def _report_crowding(self) -> None:
        raise NotImplementedError

    def _check_key(self, key: Any) -> Any:
        raise NotImplementedError

    def _learn_with_care(self, x: Any, y: Any, w: Any, t: Any, key: Any) -> None:
        """Learn a row whose key or features are new, or that a learner may refuse."""
        raise NotImplementedError
