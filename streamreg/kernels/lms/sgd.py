"""Least mean squares: one step of stochastic gradient descent a row, at O(features present)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.limits import MAX_VALUE

if not cython.compiled:
    from math import copysign, exp, expm1, fabs, sqrt

    from streamreg.kernels.base.learner import Learner
    from streamreg.kernels.base.robust import Huber
    from streamreg.kernels.base.row import Row
    from streamreg.kernels.base.vectors import add_scaled, dot
    from streamreg.kernels.lms.features import Features

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

SCHEDULES = ("auto", "constant", "inverse_sqrt", "inverse")
AUTO, CONSTANT, INVERSE_SQRT, INVERSE = range(4)

# The automatic schedule corrects half of a row's error at first and a fiftieth in the end, which
# adds about 1% to the squared error and still follows drift.
FIRST_SHARE = 0.5
LAST_SHARE = 0.02
SETTLING_ROWS = 40.0
# A zero coefficient averages its gradient over about this many steps before it moves.
ZERO_MEMORY = 500.0
# A value this many times its feature's spread says nothing good of the coefficient so far.
LEAP = 100.0
LARGEST = MAX_VALUE
CACHED_FEATURES = 10_000


class LeastMeanSquares(Learner):
    """β += step·error·x (Widrow and Hoff 1960), with x standardised if `normalize`.

    Coefficients stay in the user's units. Only the features that every row has had are centred,
    since centring another would touch it in the rows that lack it; `level` is the prediction at
    their means. An absent feature pays its penalties when it is next seen or read.
    """

    def __init__(
        self,
        rate: float,
        schedule: str,
        normalize: bool,
        fit_intercept: bool,
        l1: float,
        l2: float,
        huber: Huber | None,
    ) -> None:
        Learner.__init__(self)
        self.rate = rate
        self.schedule = SCHEDULES.index(schedule)
        self.normalize = normalize
        self.fit_intercept = fit_intercept
        self.l1, self.l2 = l1, l2
        self.penalised = l1 > 0 or l2 > 0
        self.huber = huber
        self.level = self.weight = self.steps = self.elapsed = self.last_step = self.mark = 0.0
        self.centred: list[int] = []
        self.complete = True
        self.largest_error = 0.0
        self.centred_part = 0.0
        self.table = Features()

    def resize(self, features: int, targets: int) -> None:
        self.table.reserve(features)
        self.features = features

    def may_refuse(self, rows: int) -> bool:
        return not self.normalize

    def current(self, j: int) -> float:
        """Coefficient j after the penalties that it owes: dβ/dτ = −(l2·β + l1·sign β)."""
        coef = self.table.coef[j]
        if not self.penalised or coef == 0:
            return coef
        owed = (self.elapsed - self.table.stamp[j]) * self.table.gain[j]
        if self.l2 > 0:
            owed = -expm1(-self.l2 * owed) / self.l2
        size = fabs(coef) - owed * (self.l2 * fabs(coef) + self.l1)
        return copysign(size, coef) if size > 0 else 0.0

    def estimate(self, row: Row) -> float:
        """The prediction less `level`.

        Sets `centred_part` to the centred features' part of it, and `complete` if none is absent.
        """
        slots, values, size = row.slots, row.values, row.size
        mean, seen, offset = self.table.mean, self.table.seen, self.table.offset
        total = 0.0
        if row.in_order and not self.penalised:
            total = self.estimate_all(values, size)
        else:
            if self.features > CACHED_FEATURES:
                self.table.fetch(slots, size)
            for k in range(size):
                offset[k] = values[k] - mean[slots[k]]
                total += self.current(slots[k]) * offset[k]
        present, centred_part = size, total
        if len(self.centred) < self.features:
            present, centred_part = 0, 0.0
            for k in range(size if self.centred else 0):
                if seen[slots[k]] < 0:
                    present += 1
                    centred_part += self.current(slots[k]) * offset[k]
        self.centred_part, self.complete = centred_part, present == len(self.centred)
        if not self.complete:
            self.mark += 1
            for k in range(size):
                self.table.mark[slots[k]] = self.mark
            for j in self.centred:
                if self.table.mark[j] != self.mark:
                    total -= self.current(j) * mean[j]
        return total

    def estimate_all(self, values: Doubles, size: int) -> float:
        subtract(self.table.offset, values, self.table.mean, size)
        return dot(self.table.coef, self.table.offset, size)

    def predict(self, row: Row) -> None:
        row.predictions[0] = self.level + self.estimate(row)

    def learn(self, row: Row) -> None:
        self.predict_learn(row)

    def predict_learn(self, row: Row) -> None:
        row.predictions[0] = self.level + self.estimate(row)
        error = row.targets[0] - row.predictions[0]
        if row.w > 0:
            if not self.normalize:
                self.check_step(row, error)
            elif fabs(error) > self.largest_error:
                error = self.forget_leaps(row, error)
                self.largest_error = max(self.largest_error, fabs(error))
            residual = sqrt(row.w) * error
            share = 1.0
            if self.huber is not None:
                share = self.huber.weigh(row.targets[0], residual / self.excuse(row, residual))
            if self.normalize:
                self.scaled_step(row, share, error)
            else:
                self.textbook_step(row, share, error)
            if self.huber is not None:
                self.huber.track(row.targets[0], residual)
            self.steps += 1
        self.rows += 1

    def has_usual_rows(self) -> bool:
        plain = self.normalize and self.huber is None and not self.penalised
        return plain and 0 < self.features == len(self.centred)

    def run_usual(self, values: Any, y: Any, w: Any, predictions: Any, start: int) -> int:
        """`predict_learn` of adjacent, whole rows in order, for as long as they need no care.

        Returns the number of the first row that does.
        """
        if not (self.has_usual_rows() and values.shape[1] == self.features):
            return start
        self.block_values, self.block_y, self.block_w = values, y, w
        self.block_predictions, self.weighted = predictions, w is not None
        stop = run_usual_rows(cython.cast(cython.p_void, self), start)
        self.block_values = self.block_y = self.block_w = self.block_predictions = None
        return stop

    def usual_rows(self, i: int) -> int:
        size = self.features
        terms = size + 1.0
        while i < self.block_values.shape[0]:
            values = cython.address(self.block_values[i, 0])
            w = self.block_w[i] if self.weighted else 1.0
            self.centred_part = self.estimate_all(values, size)
            self.block_predictions[i, 0] = predicted = self.level + self.centred_part
            error = self.block_y[i, 0] - predicted
            if not (w > 0 and fabs(error) <= self.largest_error):
                break
            self.scale_all(values, size, w)
            length = dot(self.table.offset, self.table.scaled, size) + 1.0
            step = self.step_size(self.share(self.steps, terms) * w, terms, length)
            push, coef, scaled = self.push(step, error), self.table.coef, self.table.scaled
            for k in range(size):
                coef[k] += push * scaled[k]
            self.steps += 1
            self.rows += 1
            i += 1
        return i

    def forget_leaps(self, row: Row, error: float) -> float:
        """Zero each coefficient that a leap in scale has made the cause of a record error.

        One learned from values such as 1e-30 is huge, and would otherwise spoil all the others.
        Returns the error that remains.
        """
        if not fabs(error) > 10 * self.largest_error:
            return error
        for k in range(row.size):
            j, value = row.slots[k], self.table.offset[k]
            part = fabs(self.current(j) * value / error)
            if value * value * self.table.gain[j] > LEAP * LEAP and 0.1 < part < 10:
                self.table.coef[j] = 0.0
        return row.targets[0] - (self.level + self.estimate(row))

    def excuse(self, row: Row, residual: float) -> float:
        """By what factor to discount an outlier that the rows with one of its features keep being.

        That is a large effect still to be learned. The running scale would never notice it.
        """
        assert self.huber is not None
        far = self.huber.weigh(row.targets[0], residual) < 0.25
        longest, run = 0.0, self.table.run
        for k in range(row.size):
            j, value = row.slots[k], self.table.offset[k]
            if value != 0 and (self.table.seen[j] >= 0 or value * value * self.table.gain[j] > 1):
                side = copysign(1.0, value * residual) if far else 0.0
                run[j] = run[j] + side if run[j] * side > 0 else side
                longest = max(longest, fabs(run[j]))
        return exp(min(longest - 3, 200.0)) if longest > 3 else 1.0

    def share(self, steps: float, terms: float) -> float:
        """The learning rate after this many steps, on rows with this many terms."""
        if self.schedule == AUTO:
            settling = SETTLING_ROWS * terms
            return max(LAST_SHARE, FIRST_SHARE * settling / (settling + steps))
        if self.schedule == INVERSE_SQRT:
            return self.rate / sqrt(steps + 1)
        if self.schedule == INVERSE:
            return self.rate / (steps + 1)
        return self.rate

    def check_step(self, row: Row, error: float) -> None:
        step = self.share(self.steps, 1.0) * row.w
        if not fabs(step * error) * sqrt(1 + dot(row.values, row.values, row.size)) <= LARGEST:
            raise ValueError(
                f"the weights would overflow: learning_rate={self.rate:g} is too large for these "
                f"features; lower it, or leave normalize=True"
            )

    def textbook_step(self, row: Row, weight: float, error: float) -> None:
        self.settle_penalties(row)
        for k in range(row.size if self.penalised else 0):
            self.table.gain[row.slots[k]] = 1.0
        self.move(row, row.values, self.share(self.steps, 1.0) * row.w * weight, error)

    def scaled_step(self, row: Row, weight: float, error: float) -> None:
        self.settle_penalties(row)
        if not self.complete or self.steps == 0:
            self.update_centred(row)
        terms = max(1.0, row.size + (1.0 if self.fit_intercept else 0.0))
        rate = self.share(self.steps, terms)
        self.scale_centred(row)
        if len(self.centred) < row.size:
            self.scale_others(row, terms, rate)
        scaled = self.table.scaled
        length = dot(self.table.offset, scaled, row.size) + (1.0 if self.fit_intercept else 0.0)
        if self.steps == 0 and self.fit_intercept:
            self.level = row.targets[0]
        elif length > 0:
            self.move(row, scaled, weight * self.step_size(rate * row.w, terms, length), error)

    def step_size(self, rate: float, terms: float, length: float) -> float:
        step = rate * (self.steps + 1) / (self.weight * terms)
        # No step goes past the point that fits this row exactly.
        return step if step * length < 1 else 1 / length

    def scale_centred(self, row: Row) -> None:
        """Update the centred features' means and variances, and standardise them by the new."""
        if row.in_order and row.size == len(self.centred):
            self.scale_all(row.values, row.size, row.w)
            return
        moved = self.count_weight(row.w)
        means, spreads, gains = self.table.mean, self.table.spread, self.table.gain
        offset, scaled, seen = self.table.offset, self.table.scaled, self.table.seen
        for k in range(row.size):
            j = row.slots[k]
            if seen[j] < 0:
                gains[j] = tracked(means + j, spreads + j, offset[k], row.w, moved, self.weight)
            offset[k] = row.values[k] - means[j]
            scaled[k] = offset[k] * gains[j]

    def count_weight(self, w: float) -> float:
        """Returns the share of the way that the means move towards the row."""
        self.weight += w
        moved = w / self.weight
        self.level += moved * self.centred_part
        return moved

    def scale_all(self, values: Doubles, size: int, w: float) -> None:
        """`scale_centred` for a row of all the features in order, which is vectorised."""
        moved = self.count_weight(w)
        standardise(
            values,
            self.table.mean,
            self.table.spread,
            self.table.gain,
            self.table.offset,
            self.table.scaled,
            size,
            w,
            moved,
            self.weight,
        )

    def scale_others(self, row: Row, terms: float, rate: float) -> None:
        """The same for the other features, each scaled and scheduled by the rows that have it."""
        seen, spread, gain = self.table.seen, self.table.spread, self.table.gain
        for k in range(row.size):
            j, value = row.slots[k], row.values[k]
            if seen[j] >= 0 and value * value > 1e-200:
                spread[j] += value * value
                gain[j] = (seen[j] + 1) / spread[j] * (self.share(seen[j], terms) / rate)
                seen[j] += 1
                self.table.scaled[k] = value * gain[j]

    def update_centred(self, row: Row) -> None:
        """Centre the features of the first row, and stop centring those that a later row lacks."""
        mean, spread, seen = self.table.mean, self.table.spread, self.table.seen
        if self.steps == 0:
            self.centred = [row.slots[k] for k in range(row.size if self.fit_intercept else 0)]
            self.centred.sort()
            for j in self.centred:
                seen[j] = -1.0
            return
        for j in self.centred:
            if self.table.mark[j] != self.mark:
                self.level -= self.current(j) * mean[j]
                spread[j] = (spread[j] / self.weight + mean[j] * mean[j]) * self.steps
                seen[j] = self.steps if spread[j] > 0 else 0.0
                mean[j] = 0.0
        self.centred = [j for j in self.centred if seen[j] < 0]

    def settle_penalties(self, row: Row) -> None:
        coef, pull, stamp = self.table.coef, self.table.pull, self.table.stamp
        for k in range(row.size if self.penalised else 0):
            j = row.slots[k]
            if coef[j] == 0 and pull[j] != 0:
                pull[j] *= exp((stamp[j] - self.elapsed) / (ZERO_MEMORY * self.last_step))
            coef[j] = self.current(j)
            stamp[j] = self.elapsed

    def move(self, row: Row, direction: Doubles, step: float, error: float) -> None:
        push = self.push(step, error)
        coef = self.table.coef
        if row.in_order:
            add_scaled(coef, push, direction, row.size)
        else:
            for k in range(row.size):
                coef[row.slots[k]] += push * direction[k]
        if self.l1 > 0:
            self.hold_zeros(row, step)

    def push(self, step: float, error: float) -> float:
        """Move the intercept, and return how far the coefficients go along their direction."""
        if self.fit_intercept:
            self.level += step * error
        if step > 0:
            self.elapsed += step
            self.last_step = step
        return step * error

    def hold_zeros(self, row: Row, step: float) -> None:
        """Absorb small moves from zero. Cutting each noisy step at l1 would seldom leave a zero."""
        coef, gain, pull = self.table.coef, self.table.gain, self.table.pull
        for k in range(row.size):
            j = row.slots[k]
            if step * gain[j] > 0:
                band = ZERO_MEMORY * step * gain[j] * self.l1
                held = coef[j] + pull[j] * band
                pull[j] = max(-1.0, min(1.0, held / band))
                coef[j] = held - pull[j] * band if fabs(held) > band else 0.0

    def coefficients(self) -> tuple[Floats, Floats]:
        coef = np.array([self.current(j) for j in range(self.features)])
        means = self.table.fields(self.features)[1]
        return coef.reshape(1, self.features), np.array([self.level - coef @ means])

    def location(self) -> Floats | None:
        _, mean, spread = self.table.fields(self.features)[:3]
        return np.array([mean, np.sqrt(spread / (self.weight or 1.0))])

    def get_state(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "records": self.table.fields(self.features).T.copy(),
            "totals": [self.level, self.weight, self.steps, self.elapsed, self.last_step],
            "largest_error": self.largest_error,
            "huber": None if self.huber is None else self.huber.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        records = state["records"]
        self.table = Features()
        self.resize(len(records), 1)
        self.table.fields(self.features).T[...] = records
        self.centred = [j for j in range(self.features) if self.table.seen[j] < 0]
        self.rows, self.largest_error = state["rows"], state["largest_error"]
        self.level, self.weight, self.steps, self.elapsed, self.last_step = state["totals"]
        if self.huber is not None:
            self.huber.set_state(state["huber"])


def run_usual_rows(learner: Any, start: int) -> int:
    return cython.cast(LeastMeanSquares, learner).usual_rows(start)  # type: ignore[no-any-return]


def subtract(out: Doubles, a: Doubles, b: Doubles, size: int) -> None:
    for k in range(size):
        out[k] = a[k] - b[k]


def tracked(
    mean: Doubles, spread: Doubles, offset: float, w: float, moved: float, total: float
) -> float:
    """Take a value that is `offset` from a feature's mean into its moments. Returns its gain."""
    spread[0] += w * (1 - moved) * offset * offset
    mean[0] += moved * offset
    gain = total / spread[0]
    return gain if spread[0] > total * 1e-15 * 1e-15 * mean[0] * mean[0] + 1e-200 else 0.0


def standardise(
    values: Doubles,
    means: Doubles,
    spreads: Doubles,
    gains: Doubles,
    offsets: Doubles,
    scaled: Doubles,
    size: int,
    w: float,
    moved: float,
    total: float,
) -> None:
    for k in range(size):
        gains[k] = tracked(means + k, spreads + k, offsets[k], w, moved, total)
        offsets[k] = values[k] - means[k]
        scaled[k] = offsets[k] * gains[k]
