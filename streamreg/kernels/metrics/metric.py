# cython: nonecheck=True
"""The compiled half of every metric: a row's error term, and the summary of their sums."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import fabs, log1p, sqrt
    from math import nan as NAN

    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.base.lock import CHANGE, READ, Locked
    from streamreg.kernels.base.values import read_number, read_time, read_weight
    from streamreg.kernels.base.vectors import dot, doubles
    from streamreg.kernels.metrics.tally import COUNT, TERMS, TICK, WEIGHT, Tally, r_squared

    # The places in `TERM_NAMES`. The .pxd has the same names for the compiler.
    SQUARED, ABSOLUTE, SQUARED_LOG, SQUARED_RELATIVE, RELATIVE, SYMMETRIC = range(6)

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

TERM_NAMES = ("squared", "absolute", "squared log", "squared relative", "relative", "symmetric")
SUMMARY_NAMES = ("mean", "root mean", "sum", "r squared")
AVERAGE, ROOT, SUM, R_SQUARED = range(4)
# The default weight, which needs no check.
UNIT = 1.0
GROUP = 256


class RowMetric(Locked):
    """`skipped` counts the rows whose target left the metric undefined."""

    def _assemble(self, term: str, summary: str, clock: Clock) -> None:
        self._term = TERM_NAMES.index(term)
        self._summary = SUMMARY_NAMES.index(summary)
        self._tally = Tally(1, clock)
        self.skipped = 0

    def update(self, y_true: float, y_pred: float, w: float = 1.0, t: Any = None) -> None:
        """Score one prediction. A bad row raises ValueError and changes nothing."""
        timed = self._tally.clock.needs_time
        y, predicted = read_number(y_true, "y_true", None), read_number(y_pred, "y_pred", None)
        weight = 1.0 if w is UNIT else read_weight(w)
        time = NAN if t is None and not timed else read_time(t, timed)
        # Without Python code, no other thread or signal handler can come in between.
        if self._call_lock.owner | self._call_lock.waiting or self._tally.may_run_python():
            self._add_under_lock(y, predicted, weight, time)
        else:
            self._add(y, predicted, weight, time)

    def _add_under_lock(self, y: float, predicted: float, w: float, t: float) -> None:
        lock = self._call_lock
        lock.enter(CHANGE)
        try:
            self._add(y, predicted, w, t)
        finally:
            lock.leave(CHANGE)

    def get(self) -> float:
        """The metric over the rows that are remembered; NaN if there are none."""
        lock = self._call_lock
        lock.enter(READ)
        try:
            return self._value()
        finally:
            lock.leave(READ)

    def _value(self) -> float:
        sums, clock = self._tally.sums(), self._tally.clock
        if sums[COUNT] == 0:
            return NAN
        if self._summary == R_SQUARED:
            return r_squared(sums)
        if self._summary == SUM:
            return sums[TERMS] * clock.decay(clock.tick() - sums[TICK])
        mean = sums[TERMS] / sums[WEIGHT]
        return sqrt(mean) if self._summary == ROOT else mean

    @property
    def n(self) -> int:
        """How many rows the value rests on."""
        lock = self._call_lock
        lock.enter(READ)
        try:
            return int(self._tally.sums()[COUNT])
        finally:
            lock.leave(READ)

    def _add(self, y: float, predicted: float, w: float, t: float) -> None:
        term = measure(self._term, y, predicted)
        self._tally.row[TERMS] = w * term
        self._tally.add(y, w if term >= 0 else 0.0, t)
        self.skipped += term < 0

    def _add_rows(self, y: Floats, predicted: Floats, w: Floats | None, t: Floats | None) -> None:
        if not self._tally.clock.forgets:
            self._add_groups(y, predicted, w)
            return
        for i in range(y.shape[0]):
            self._add(y[i], predicted[i], 1.0 if w is None else w[i], NAN if t is None else t[i])

    def _add_groups(self, y: Floats, predicted: Floats, w: Floats | None) -> None:
        """With nothing to forget, rows are summed in groups, at one division a group."""
        data = np.empty(3 * GROUP)
        targets = doubles(data)
        weights, terms = targets + GROUP, targets + 2 * GROUP
        for group in range((y.shape[0] + GROUP - 1) // GROUP):
            first = group * GROUP
            size = min(GROUP, y.shape[0] - first)
            for i in range(size):
                targets[i], terms[i] = y[first + i], predicted[first + i]
                weights[i] = 1.0 if w is None else w[first + i]
            # With the term fixed, the compiler vectorises the loop.
            if self._term == SQUARED:
                for i in range(size):
                    terms[i] = measure(SQUARED, targets[i], terms[i])
            else:
                for i in range(size):
                    terms[i] = measure(self._term, targets[i], terms[i])
            if w is not None or self._term != SQUARED:
                size = self._drop_uncounted(targets, weights, terms, size)
            if size > 0:
                self._tally.row[TERMS] = dot(weights, terms, size)
                self._tally.add_group(targets, weights, terms, size)
        self._tally.clock.rows += y.shape[0]

    def _drop_uncounted(self, targets: Doubles, weights: Doubles, terms: Doubles, size: int) -> int:
        """Close up the rows that have a weight and a term, and say how many they are."""
        kept = skipped = 0
        for i in range(size):
            targets[kept], weights[kept], terms[kept] = targets[i], weights[i], terms[i]
            skipped += terms[i] < 0
            kept += weights[i] > 0 and terms[i] >= 0
        self.skipped += skipped
        return kept


def measure(term: int, y: float, predicted: float) -> float:
    """A row's term, or −1 if its target leaves that undefined."""
    error = fabs(y - predicted)
    if term == SQUARED:
        return error * error
    if term == ABSOLUTE:
        return error
    if term == SYMMETRIC:
        return 2 * error / (fabs(y) + fabs(predicted)) if error > 0 else 0.0
    if term == SQUARED_LOG:
        error = log1p(y) - log1p(max(predicted, 0.0))
        return error * error if y > -1 else -1.0
    if y == 0:
        return -1.0
    error /= fabs(y)
    return error if term == RELATIVE else error * error
