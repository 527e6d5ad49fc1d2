# cython: nonecheck=True
"""The compiled half of every estimator: from a Python row, or a checked block, to its learner."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.columns import in_entry_order, is_named

if not cython.compiled:
    from math import nan as NAN

    from streamreg.kernels.base.columns import Columns
    from streamreg.kernels.base.gaps import Gaps, is_gap
    from streamreg.kernels.base.learner import Learner
    from streamreg.kernels.base.lock import CHANGE, ROW, Locked
    from streamreg.kernels.base.row import Row
    from streamreg.kernels.base.values import read_number, read_time, read_weight
    from streamreg.kernels.base.vectors import copy, doubles

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from numpy.typing import NDArray

    from streamreg.table import Floats

# Up to this length a loop copies a row more quickly than a call.
SHORT_ROW = 16
# The default weight, which needs no check.
UNIT = 1.0


class RowEstimator(Locked):
    """`_targets` is None where the target is one plain number, and `_gaps` where a gap raises."""

    if TYPE_CHECKING:
        _gaps: Gaps | None

    def _assemble(
        self, learner: Learner, feature_names: Iterable[Hashable] | None, targets: Columns | None
    ) -> None:
        self._learner = learner
        self._features = Columns("feature", feature_names)
        self._targets = targets
        self._row = Row()
        self._target_row = Row()
        learner.check_width(self._features.names)
        self._resize(len(self._features.names), 1 if targets is None else len(targets.names))

    def _resize(self, features: int, targets: int) -> None:
        self._learner.resize(features, targets)
        self._row.reserve_targets(targets)

    def _borrow(self, owner: RowEstimator, learner: Learner) -> None:
        """Answer as `owner` would if it had this learner. Nothing is copied, so learn nothing."""
        self._features, self._targets, self._learner = owner._features, owner._targets, learner
        self._gaps = None if owner._gaps is None else type(owner._gaps)()
        self._row.reserve_targets(learner.targets)

    def learn_one(self, x: Any, y: Any, w: float = 1.0, t: Any = None) -> None:
        """Learn one row. A bad row raises ValueError and changes nothing.

        `x` is a dict, a sequence or a 1-D array. `w` is a precision weight, as in weighted least
        squares. `t` is a datetime or epoch seconds.
        """
        lock = self._call_lock
        lock.enter(CHANGE | ROW)
        try:
            unknown = self._read(x, y, w, t)
            if unknown is None:
                lock.changing = True
                self._learner.learn(self._row)
                if self._features.binary_count:
                    self._features.note_row(self._row)
            elif self._read_a_gap():
                cython.cast(Gaps, self._gaps).skipped += 1
            else:
                lock.begin_change()
                self._learn_new(x, y, unknown)
        finally:
            lock.leave(CHANGE | ROW)

    def predict_one(self, x: Any) -> Any:
        """The prediction for one row; 0.0 before any row is learned."""
        lock = self._call_lock
        lock.enter(ROW)
        try:
            if self._gaps is None:
                self._features.read(x, self._row)
                self._learner.predict(self._row)
            else:
                self._gaps.read(self._features, x, self._row)
                self._gaps.predict(self._learner, self._row, 0)
            return self._predictions()
        finally:
            lock.leave(ROW)

    def _read(self, x: Any, y: Any, w: Any, t: Any) -> list[tuple[Any, float]] | None:
        """Check a row into `_row`. Returns its new features, or None for a usual row."""
        if self._gaps is not None:
            return self._read_with_gaps(x, y, w, t)
        row = self._row
        unknown = self._features.read(x, row)
        row.w = 1.0 if w is UNIT else read_weight(w)
        timed = self._learner.needs_time
        row.t = NAN if t is None and not timed else read_time(t, timed)
        if self._targets is None:
            row.targets[0] = read_number(y, "the target y", None)
        elif self._targets.read(y, self._target_row) is None and self._targets.fixed:
            self._target_row.scatter(row.targets, self._learner.targets)
        elif unknown is None:
            return []
        return unknown

    def _read_with_gaps(self, x: Any, y: Any, w: Any, t: Any) -> list[tuple[Any, float]] | None:
        row, gaps = self._row, cython.cast(Gaps, self._gaps)
        gaps.found = is_gap(w)
        row.w = 1.0 if gaps.found else read_weight(w)
        unknown = gaps.read(self._features, x, row)
        row.t = read_time(t, self._learner.needs_time)
        if is_gap(y):
            gaps.found = True
        elif self._targets is None:
            row.targets[0] = read_number(y, "the target y", None)
        elif gaps.read(self._targets, y, self._target_row) is None and self._targets.fixed:
            self._target_row.scatter(row.targets, self._learner.targets)
        elif unknown is None:
            return []
        return [] if gaps.found else unknown

    def _read_a_gap(self) -> bool:
        return self._gaps is not None and self._gaps.found

    def _learn_new(self, x: Any, y: Any, unknown: list[tuple[Any, float]]) -> None:
        """Learn a row that brings new features or the first targets. Names are kept last."""
        features, targets, learner, row = self._features, self._targets, self._learner, self._row
        values = dict(unknown)
        names = in_entry_order(values)
        learner.check_width(names)
        known = len(features.names)
        first_targets = None
        if targets is not None and not targets.fixed:
            first_targets = dict(targets.read(y, self._target_row) or ())
            if not first_targets:
                raise ValueError("the row has no targets; expected at least one")
            self._resize(known + len(names), len(first_targets))
            for k, name in enumerate(in_entry_order(first_targets)):
                row.targets[k] = first_targets[name]
        else:
            learner.resize(known + len(names), learner.targets)
        for k, name in enumerate(names):
            row.in_order &= row.size == known + k
            row.slots[row.size] = known + k
            row.values[row.size] = values[name]
            row.size += 1
        try:
            learner.learn(row)
        except ValueError:
            learner.resize(known, learner.targets)
            raise
        features.adopt(names, is_named(x))
        features.note_row(row)
        if targets is not None and first_targets:
            targets.adopt(in_entry_order(first_targets), is_named(y))
            targets.fixed = True

    def _predictions(self) -> Any:
        if self._targets is None:
            return self._row.predictions[0]
        predictions = [self._row.predictions[k] for k in range(self._learner.targets)]
        if self._targets.positional:
            return np.array(predictions)
        return dict(zip(self._targets.names, predictions, strict=True))

    def _dense_row(self) -> Floats:
        """The features that were last read."""
        dense = np.zeros(self._learner.features + 1)
        self._row.scatter(doubles(dense), self._learner.features)
        return dense[: self._learner.features]

    def _run_rows(
        self,
        values: Floats,
        slots: NDArray[np.intp],
        sparse_from: int,
        y: Floats | None,
        w: Floats | None,
        t: Floats | None,
        predictions: Floats | None,
    ) -> None:
        """Predict each row of a checked block, learn it, or both.

        Column k is feature `slots[k]`. From column `sparse_from` on, a zero is an absent feature.
        A row with a gap is only predicted.
        """
        row, learner, gaps = self._row, self._learner, self._gaps
        width, targets = values.shape[1], learner.targets
        lock = self._call_lock
        lock.enter(ROW)
        try:
            row.reserve(width)
            row.size = width
            row.in_order = sparse_from == width
            row.w, row.t = 1.0, NAN
            for k in range(width):
                row.slots[k] = slots[k]
                row.in_order &= slots[k] == k
            adjacent = values.strides[1] == 8 and width > SHORT_ROW
            for i in range(values.shape[0]):
                if adjacent:
                    copy(row.values, cython.address(values[i, 0]), sparse_from)
                else:
                    for k in range(sparse_from):
                        row.values[k] = values[i, k]
                if sparse_from < width:
                    row.size = sparse_from
                    for k in range(sparse_from, width):
                        row.values[row.size] = values[i, k]
                        row.slots[row.size] = slots[k]
                        row.size += values[i, k] != 0
                if y is None and gaps is None:
                    learner.predict(row)
                elif y is None:
                    cython.cast(Gaps, gaps).predict(learner, row, 0)
                else:
                    for k in range(targets):
                        row.targets[k] = y[i, k]
                    if w is not None:
                        row.w = w[i]
                    if t is not None:
                        row.t = t[i]
                    if gaps is not None and gaps.in_row(row, targets):
                        gaps.predict(learner, row, 0)
                    elif predictions is None:
                        learner.learn(row)
                    else:
                        learner.predict_learn(row)
                if predictions is not None:
                    for k in range(targets):
                        predictions[i, k] = row.predictions[k]
        finally:
            lock.leave(ROW)
