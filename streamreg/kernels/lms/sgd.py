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
NOISE = 1e-15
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
            for k in range(size):
                offset[k] = values[k] - mean[k]
            total = dot(self.table.coef, offset, size)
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
            step = rate * row.w * (self.steps + 1) / (self.weight * terms)
            # No step goes past the point that fits this row exactly.
            self.move(row, scaled, weight * (step if step * length < 1 else 1 / length), error)

    def scale_centred(self, row: Row) -> None:
        """Update the centred features' means and variances, and standardise them by the new."""
        self.weight = total = self.weight + row.w
        moved = row.w / total
        scatter, noise = row.w * (1 - moved), total * NOISE * NOISE
        self.level += moved * self.centred_part
        means, spreads, gains = self.table.mean, self.table.spread, self.table.gain
        offset, scaled, seen = self.table.offset, self.table.scaled, self.table.seen
        slots, size = row.slots, row.size
        # The compiler makes a vectorised copy of each loop for this case.
        dense = row.in_order and size == len(self.centred)
        for k in range(size):
            j = k if dense else slots[k]
            if dense or seen[j] < 0:
                value = offset[k]
                spread = spreads[j] + scatter * value * value
                mean = means[j] + moved * value
                gain = total / spread
                means[j], spreads[j] = mean, spread
                gains[j] = gain if spread > noise * mean * mean + 1e-200 else 0.0
        values = row.values
        for k in range(size):
            j = k if dense else slots[k]
            value = values[k] - means[j]
            offset[k], scaled[k] = value, value * gains[j]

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
        push = step * error
        if self.fit_intercept:
            self.level += push
        coef = self.table.coef
        if row.in_order:
            add_scaled(coef, push, direction, row.size)
        else:
            for k in range(row.size):
                coef[row.slots[k]] += push * direction[k]
        if self.l1 > 0:
            self.hold_zeros(row, step)
        if step > 0:
            self.elapsed += step
            self.last_step = step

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
