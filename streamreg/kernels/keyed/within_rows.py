# cython: nonecheck=True
"""The compiled row methods of `FixedEffects`."""

from __future__ import annotations

from typing import Any

import cython

if not cython.compiled:
    from streamreg.kernels.base.estimator import RowEstimator
    from streamreg.kernels.base.gaps import Gaps
    from streamreg.kernels.base.lock import CHANGE, ROW
    from streamreg.kernels.keyed.within import Within


class WithinRows(RowEstimator):
    def learn_one(self, x: Any, y: Any, w: float = 1.0, t: Any = None, *, key: Any = None) -> None:
        """Learn one row of `key`. A bad row raises ValueError and changes nothing."""
        lock, learner = self._call_lock, cython.cast(Within, self._learner)
        lock.enter(CHANGE | ROW)
        try:
            slot = self._slot_of(key)
            unknown = self._read(x, y, w, t)
            if self._read_a_gap():
                cython.cast(Gaps, self._gaps).skipped += 1
                return
            if slot < 0 or unknown is not None:
                lock.begin_change()
                slot = self._admit_one(key, [name for name, _ in unknown or ()])
            lock.changing = True
            learner.slot, learner.left = slot, 0
            if unknown is None:
                learner.learn(self._row)
                self._features.note_row(self._row)
            else:
                self._learn_new(x, y, unknown)
        finally:
            lock.leave(CHANGE | ROW)

    def predict_one(self, x: Any, *, key: Any = None) -> Any:
        """The prediction for one row of `key`. A key that has had no row gets the mean effect."""
        lock, learner = self._call_lock, cython.cast(Within, self._learner)
        lock.enter(ROW)
        try:
            slot = self._slot_of(key)
            if self._gaps is None:
                self._features.read(x, self._row)
                learner.slot, learner.left = slot, 0
                learner.predict(self._row)
            else:
                self._gaps.read(self._features, x, self._row)
                learner.slot, learner.left = slot, 0
                self._gaps.predict(learner, self._row, 0)
            return self._row.predictions[0]
        finally:
            lock.leave(ROW)

    def _slot_of(self, key: Any) -> int:
        """−1 for a key that is new."""
        if type(key) is not str and type(key) is not int:
            key = self._check_key(key)
        return cython.cast(Within, self._learner).keys.index.slot_of(key)  # type: ignore[no-any-return]

    def _check_key(self, key: Any) -> Any:
        raise NotImplementedError

    def _admit_one(self, key: Any, new_features: list[Any]) -> int:
        """The slot of a sound row whose key or features are new."""
        raise NotImplementedError
