"""Least squares that gives each row, once, the Huber weight of its test-then-train residual."""

from __future__ import annotations

from array import array
from itertools import compress
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.signals import hold_signals

if not cython.compiled:
    from math import fabs, sqrt

    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.base.robust import (
        EVENT_TO_SIGMA,
        FAR,
        MEDIAN_TO_SIGMA,
        Huber,
        huber_weight,
    )
    from streamreg.kernels.base.row import Row
    from streamreg.kernels.base.vectors import doubles
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.exact.rls import Exact
    from streamreg.kernels.exact.solver import Solver
    from streamreg.kernels.exact.tail import Tail
    from streamreg.kernels.exact.window import bring_up_to_date

if TYPE_CHECKING:
    from streamreg.table import Floats

EARLY_ROWS = 40
EARLY_ROWS_PER_FEATURE = 6
MOST_ROUNDS = 60


class HuberExact(Exact):
    """A one-pass approximation of Huber regression, for one target.

    The first rows have no fit to be judged by, and an outlier among them would stay for ever. So
    they are kept in `early`, as (w, t, y, x...), and weighed as a batch each time that their
    number doubles, until there are enough. Only the `used` features, which have been other than 0,
    count for that: a block has columns of zeros where its rows have no such key yet.

    For robust errors, `clipped` has the rows that were weighed down, each with the weight w − ψ′.
    """

    def __init__(self, clock: Clock, solver: Solver, huber: Huber) -> None:
        Exact.__init__(self, clock, solver)
        self.huber = huber
        self.tail = Tail()
        self.plain_solver = Solver(solver.fit_intercept)
        self.plain_coef = np.zeros(0)
        self.early: list[array[float]] | None = []
        self.used: set[int] = set()
        self.clipped: Factor | None = None

    def keep_segments(self, kept: bool) -> None:
        Exact.keep_segments(self, kept)
        self.clipped = Factor(self.state.size) if kept and self.window is None else None

    def resize(self, features: int, targets: int) -> None:
        before = self.features
        Exact.resize(self, features, targets)
        if self.clipped is not None and features != before:
            columns = [j if j < before else -1 for j in range(features)]
            self.clipped = self.clipped.select([*columns, before])

    def note_clipped(self, weight: float, share: float) -> None:
        """Of `point`. Huber's ψ′ is 0 past the threshold, and −w where w falls with the square."""
        if self.clipped is not None and share < 1 and weight * share > 0:
            bring_up_to_date(self.clipped, self.clock)
            self.clipped.add(self.point, weight * share * (2 if FAR * share < 1 else 1), 1.0, 0)

    def zones(self, weighted_squares: Floats) -> Any:
        """Each row's (w − ψ′)/w, from its w·r², which is `FAR` limits all through the far zone."""
        # The running scale wanders too much to say where the rows' limits lay on the whole.
        scale = MEDIAN_TO_SIGMA * np.sqrt(np.median(weighted_squares))
        limit = (self.huber.threshold * max(scale, EVENT_TO_SIGMA * self.huber.events.scale())) ** 2
        return np.searchsorted([limit, 0.9 * FAR * limit], weighted_squares)

    def learn(self, row: Row) -> None:
        self.judge(row)
        self.learn_judged(row)

    def predict_learn(self, row: Row) -> None:
        self.predict(row)
        predicted = row.predictions[0]
        if not self.solver.is_plain:
            self.judge(row)
        self.learn_judged(row)
        row.predictions[0] = predicted

    def judge(self, row: Row) -> None:
        """Predict without penalties, or a rare feature's rows could stay outliers for ever."""
        if len(self.plain_coef) <= self.features:
            self.plain_coef = np.zeros(self.features + 1)
            self.plain = doubles(self.plain_coef)
        self.plain_solver.solve(self.state, False, self.features, self.plain)
        self.evaluate(row, self.plain)

    def learn_judged(self, row: Row) -> None:
        weight = row.w
        residual = sqrt(weight) * (row.targets[0] - row.predictions[0])
        share = self.huber.weigh(row.targets[0], residual)
        row.w *= share
        Exact.learn(self, row)
        self.note_clipped(weight, share)
        row.w = weight
        if weight == 0:
            return
        self.tail.add(fabs(residual), self.huber.scale())
        if self.early is None:
            self.huber.track(row.targets[0], residual)
        else:
            self.huber.events.observe(row.targets[0], fabs(residual))
            features = [self.point[j] for j in range(self.features)]
            self.early.append(array("d", [weight, row.t, row.targets[0], *features]))
            self.used.update(compress(range(self.features), features))
            count, used = len(self.early), len(self.used)
            enough = count >= EARLY_ROWS + EARLY_ROWS_PER_FEATURE * used
            if enough or (count >= 2 * used + 8 and count & (count - 1) == 0):
                hold_signals()
                self.relearn(_padded(self.early, self.features + 3))
            if enough:
                self.early, self.used = None, set()

    def relearn(self, early: Floats) -> None:
        w, t, y, x = early[:, 0], early[:, 1], early[:, 2], early[:, 3:]
        intercept, threshold = self.solver.fit_intercept, self.huber.threshold
        least = self.recount_events(y, np.sqrt(w) * np.abs(y - np.median(y)))
        shares, sizes, scale = _reweigh(x[:, sorted(self.used)], y, w, intercept, threshold, least)
        self.huber.median.value, self.huber.median.rows = scale, len(early)
        self.tail = Tail()
        for size in sizes:
            self.tail.add(size, scale)
        rows = self.rows
        fresh = Exact(self.clock.restarted(), self.solver)
        fresh.resize(self.features, 1)
        Exact.set_state(self, fresh.get_state())
        if self.clipped is not None:
            self.clipped = Factor(self.state.size)
        for i in range(len(early)):
            self.data[: self.features + 1] = [*x[i], y[i]]
            self.take(w[i] * shares[i], t[i], 0)
            self.note_clipped(w[i], shares[i])
        self.rows = rows

    def recount_events(self, y: Floats, errors: Floats) -> float:
        """Measure rare events afresh, by errors that no outlier has bent, and give their scale."""
        events = self.huber.events
        events.adopt(0.0)
        for target, error in zip(y, errors, strict=True):
            events.observe(target, error)
        # One event alone may as well be an outlier.
        return EVENT_TO_SIGMA * events.scale() if events.events > 1 else 0.0

    def get_state(self) -> dict[str, Any]:
        early = None if self.early is None else _padded(self.early, self.features + 3)
        own = {"huber": self.huber.get_state(), "tail": self.tail.get_state(), "early": early}
        if self.clipped is not None:
            own["clipped"] = self.clipped.get_state()
        return Exact.get_state(self) | own

    def set_state(self, state: dict[str, Any]) -> None:
        Exact.set_state(self, state)
        self.huber.set_state(state["huber"])
        self.tail.set_state(state["tail"])
        if self.clipped is not None:
            saved = state.get("clipped")
            self.clipped = Factor(self.state.size) if saved is None else Factor.from_state(saved)
            if self.clipped.size != self.state.size:
                raise ValueError("the saved states differ in size")
        early = state["early"]
        if early is not None and early.shape[1:] != (self.features + 3,):
            raise ValueError("the saved first rows do not fit their model")
        self.early = None if early is None else [array("d", row) for row in early.tolist()]
        self.used = set(() if early is None else np.flatnonzero(early[:, 3:].any(axis=0)).tolist())


def early_bytes(features: int) -> int:
    """About the most that `early` and `used` take, with their Python objects."""
    rows = EARLY_ROWS + EARLY_ROWS_PER_FEATURE * features
    return rows * (8 * (features + 3) + 100) + 100 * features + 500


def _padded(rows: list[array[float]], width: int) -> Floats:
    return np.array([row.tolist() + [0.0] * (width - len(row)) for row in rows]).reshape(-1, width)


def _reweigh(
    x: Floats, y: Floats, w: Floats, fit_intercept: bool, threshold: float, least: float
) -> tuple[Floats, Floats, float]:
    """Each row's Huber weight and |residual|, by iteratively reweighted least squares.

    The third result is the residuals' scale, which is at least `least`.
    """
    if fit_intercept:
        x = np.column_stack([np.ones(len(x)), x - np.median(x, axis=0)])
    x = x * np.sqrt(w)[:, None]
    y = y * np.sqrt(w)
    x = x / np.maximum(np.abs(x).max(axis=0, initial=0), 1e-300)
    shares = np.ones(len(y))
    scale = 0.0
    for _ in range(MOST_ROUNDS):
        roots = np.sqrt(shares)
        sizes = np.abs(y - x @ np.linalg.lstsq(x * roots[:, None], y * roots)[0])
        # As many residuals as there are coefficients are small only because they were fitted.
        typical = np.median(np.sort(sizes)[x.shape[1] :])
        scale = max(MEDIAN_TO_SIGMA * typical, 1e-12 * np.median(np.abs(y)), least)
        if scale == 0:
            break
        previous = shares
        shares = np.array([huber_weight(size, threshold * scale) for size in sizes])
        if np.allclose(shares, previous, rtol=0.01, atol=0):
            break
    return shares, sizes, scale
