# cython: nonecheck=True
"""The compiled half of every metric: a row's error term, and the summary of their sums."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython

if not cython.compiled:
    from math import fabs, log1p, sqrt
    from math import nan as NAN

    from streamreg.kernels.clock import Clock
    from streamreg.kernels.tally import COUNT, TERMS, TICK, WEIGHT, Tally, r_squared
    from streamreg.kernels.values import read_number, read_time, read_weight

if TYPE_CHECKING:
    from streamreg.table import Floats

TERM_NAMES = ("squared", "absolute", "squared log", "squared relative", "relative", "symmetric")
SQUARED, ABSOLUTE, SQUARED_LOG, SQUARED_RELATIVE, RELATIVE, SYMMETRIC = range(6)
SUMMARY_NAMES = ("mean", "root mean", "sum", "r squared")
AVERAGE, ROOT, SUM, R_SQUARED = range(4)
# The default weight, which needs no check.
UNIT = 1.0


class RowMetric:
    """`skipped` counts the rows whose target left the metric undefined."""

    def _assemble(self, term: str, summary: str, clock: Clock) -> None:
        self._term = TERM_NAMES.index(term)
        self._summary = SUMMARY_NAMES.index(summary)
        self._tally = Tally(1, clock)
        self.skipped = 0

    def update(self, y_true: float, y_pred: float, w: float = 1.0, t: Any = None) -> None:
        """Score one prediction. A bad row raises ValueError and changes nothing."""
        timed = self._tally.clock.needs_time
        self._add(
            read_number(y_true, "y_true", None),
            read_number(y_pred, "y_pred", None),
            1.0 if w is UNIT else read_weight(w),
            NAN if t is None and not timed else read_time(t, timed),
        )

    def get(self) -> float:
        """The metric over the rows that are remembered; NaN if there are none."""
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
        return int(self._tally.sums()[COUNT])

    def _add(self, y: float, predicted: float, w: float, t: float) -> None:
        term = fabs(y - predicted)
        defined = True
        if self._term == SQUARED:
            term *= term
        elif self._term == SQUARED_LOG:
            defined = y > -1
            term = log1p(y) - log1p(max(predicted, 0.0)) if defined else 0.0
            term *= term
        elif self._term == SYMMETRIC:
            term = 2 * term / (fabs(y) + fabs(predicted)) if term > 0 else 0.0
        elif self._term != ABSOLUTE:
            defined = y != 0
            term = term / fabs(y) if defined else 0.0
            if self._term == SQUARED_RELATIVE:
                term *= term
        self._tally.row[TERMS] = w * term
        self._tally.add(y, w if defined else 0.0, t)
        self.skipped += not defined

    def _add_rows(self, y: Floats, predicted: Floats, w: Floats | None, t: Floats | None) -> None:
        for i in range(y.shape[0]):
            self._add(y[i], predicted[i], 1.0 if w is None else w[i], NAN if t is None else t[i])
