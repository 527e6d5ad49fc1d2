"""Least mean squares: one step of stochastic gradient descent a row, at O(features present)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.limits import MAX_VALUE

if not cython.compiled:
    from math import copysign, exp, expm1, fabs, sqrt

    from streamreg.kernels.learner import Learner
    from streamreg.kernels.robust import Huber
    from streamreg.kernels.row import Row
    from streamreg.kernels.vectors import doubles

if TYPE_CHECKING:
    from streamreg.kernels.pointers import Doubles
    from streamreg.table import Floats

if not cython.compiled:
    # A feature's record. The .pxd has the same names for the compiler.
    COEF = 0
    MEAN = 1  # 0 unless the feature is centred
    SPREAD = 2  # Σ w·x², about MEAN
    SEEN = 3  # the rows in which it was not 0; −1 while it is centred
    GAIN = 4  # its step size over the common one
    STAMP = 5  # `elapsed` when its penalties were last paid
    PULL = 6  # the recent gradient over l1, within ±1, which holds a zero coefficient at zero
    RUN = 7  # how many of the rows where it stood out were outliers, running; signed by side
    MARK = 8  # `mark` when it was last found in a row
    RECORD = 9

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
        self.data = np.zeros(RECORD)
        self.records = doubles(self.data)

    def resize(self, features: int, targets: int) -> None:
        if features * RECORD > len(self.data):
            spare = np.zeros(max(len(self.data), features * RECORD - len(self.data)))
            self.data = np.concatenate([self.data, spare])
            self.records = doubles(self.data)
        self.features = features

    def may_refuse(self, rows: int) -> bool:
        return not self.normalize

    def current(self, record: Doubles) -> float:
        """The coefficient after the penalties that it owes: dβ/dτ = −(l2·β + l1·sign β)."""
        coef = record[COEF]
        if not self.penalised or coef == 0:
            return coef
        owed = (self.elapsed - record[STAMP]) * record[GAIN]
        if self.l2 > 0:
            owed = -expm1(-self.l2 * owed) / self.l2
        size = fabs(coef) - owed * (self.l2 * fabs(coef) + self.l1)
        return copysign(size, coef) if size > 0 else 0.0

    def estimate(self, row: Row) -> float:
        """The prediction less `level`.

        Sets `centred_part` to the centred features' part of it, and `complete` if none is absent.
        """
        total = 0.0
        records, slots, values, penalised = self.records, row.slots, row.values, self.penalised
        for k in range(row.size):
            record = records + slots[k] * RECORD
            coef = self.current(record) if penalised else record[COEF]
            total += coef * (values[k] - record[MEAN])
        present, self.centred_part = row.size, total
        if len(self.centred) < self.features:
            present, self.centred_part = 0, 0.0
            for k in range(row.size):
                record = records + slots[k] * RECORD
                if record[SEEN] < 0:
                    present += 1
                    self.centred_part += self.current(record) * (values[k] - record[MEAN])
        self.complete = present == len(self.centred)
        if not self.complete:
            self.mark_present(row)
            for j in self.centred:
                record = self.records + j * RECORD
                if record[MARK] != self.mark:
                    total -= self.current(record) * record[MEAN]
        return total

    def mark_present(self, row: Row) -> None:
        self.mark += 1
        for k in range(row.size):
            self.records[row.slots[k] * RECORD + MARK] = self.mark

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
                share = self.huber.weigh(residual / self.excuse(row, residual))
            if self.normalize:
                self.scaled_step(row, share, error)
            else:
                self.textbook_step(row, share, error)
            if self.huber is not None:
                self.huber.track(residual)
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
            record = self.records + row.slots[k] * RECORD
            value = row.values[k] - record[MEAN]
            part = fabs(self.current(record) * value / error)
            if value * value * record[GAIN] > LEAP * LEAP and 0.1 < part < 10:
                record[COEF] = 0.0
        return row.targets[0] - (self.level + self.estimate(row))

    def excuse(self, row: Row, residual: float) -> float:
        """By what factor to discount an outlier that the rows with one of its features keep being.

        That is a large effect still to be learned. The running scale would never notice it.
        """
        assert self.huber is not None
        far = self.huber.weigh(residual) < 0.25
        longest = 0.0
        for k in range(row.size):
            record = self.records + row.slots[k] * RECORD
            value = row.values[k] - record[MEAN]
            if value != 0 and (record[SEEN] >= 0 or value * value * record[GAIN] > 1):
                side = copysign(1.0, value * residual) if far else 0.0
                record[RUN] = record[RUN] + side if record[RUN] * side > 0 else side
                longest = max(longest, fabs(record[RUN]))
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
        largest = 1.0
        for k in range(row.size):
            largest = max(largest, fabs(row.values[k]))
        if not fabs(step * error) * largest <= LARGEST:
            raise ValueError(
                f"the weights would overflow: learning_rate={self.rate:g} is too large for these "
                f"features; lower it, or leave normalize=True"
            )

    def textbook_step(self, row: Row, weight: float, error: float) -> None:
        self.settle_penalties(row)
        for k in range(row.size):
            self.records[row.slots[k] * RECORD + GAIN] = 1.0
        self.move(row, self.share(self.steps, 1.0) * row.w * weight, error)

    def scaled_step(self, row: Row, weight: float, error: float) -> None:
        self.settle_penalties(row)
        if not self.complete or self.steps == 0:
            self.update_centred(row)
        terms = max(1.0, row.size + (1.0 if self.fit_intercept else 0.0))
        rate = self.share(self.steps, terms)
        length = self.scale_centred(row) + (1.0 if self.fit_intercept else 0.0)
        if len(self.centred) < row.size:
            length += self.scale_others(row, terms, rate)
        if self.steps == 0 and self.fit_intercept:
            self.level = row.targets[0]
        elif length > 0:
            step = rate * row.w * (self.steps + 1) / (self.weight * terms)
            # No step goes past the point that fits this row exactly.
            self.move(row, weight * (step if step * length < 1 else 1 / length), error)

    def scale_centred(self, row: Row) -> float:
        """Update the means and variances. Returns these features' squared standardised length."""
        self.weight = total = self.weight + row.w
        moved = row.w / total
        scatter, noise = row.w * (1 - moved), total * NOISE * NOISE
        self.level += moved * self.centred_part
        records, slots, values = self.records, row.slots, row.values
        length = 0.0
        for k in range(row.size):
            record = records + slots[k] * RECORD
            if record[SEEN] < 0:
                value = values[k] - record[MEAN]
                spread = record[SPREAD] + scatter * value * value
                mean = record[MEAN] + moved * value
                gain = total / spread if spread > noise * mean * mean + 1e-200 else 0.0
                record[MEAN], record[SPREAD], record[GAIN] = mean, spread, gain
                length += (values[k] - mean) * gain * (values[k] - mean)
        return length

    def scale_others(self, row: Row, terms: float, rate: float) -> float:
        """The same for the other features, each scaled and scheduled by the rows that have it."""
        length = 0.0
        for k in range(row.size):
            record = self.records + row.slots[k] * RECORD
            square = row.values[k] * row.values[k]
            if record[SEEN] >= 0 and square > 1e-200:
                record[SPREAD] += square
                record[GAIN] = (record[SEEN] + 1) / record[SPREAD]
                record[GAIN] *= self.share(record[SEEN], terms) / rate
                record[SEEN] += 1
                length += square * record[GAIN]
        return length

    def update_centred(self, row: Row) -> None:
        """Centre the features of the first row, and stop centring those that a later row lacks."""
        if self.steps == 0:
            self.centred = [row.slots[k] for k in range(row.size if self.fit_intercept else 0)]
            self.centred.sort()
            for k in range(len(self.centred)):
                self.records[row.slots[k] * RECORD + SEEN] = -1.0
            return
        for j in self.centred:
            record = self.records + j * RECORD
            if record[MARK] != self.mark:
                mean = record[MEAN]
                self.level -= self.current(record) * mean
                record[SPREAD] = (record[SPREAD] / self.weight + mean * mean) * self.steps
                record[SEEN] = self.steps if record[SPREAD] > 0 else 0.0
                record[MEAN] = 0.0
        self.centred = [j for j in self.centred if self.records[j * RECORD + SEEN] < 0]

    def settle_penalties(self, row: Row) -> None:
        if not self.penalised:
            return
        for k in range(row.size):
            record = self.records + row.slots[k] * RECORD
            if record[COEF] == 0 and record[PULL] != 0:
                record[PULL] *= exp((record[STAMP] - self.elapsed) / (ZERO_MEMORY * self.last_step))
            record[COEF] = self.current(record)
            record[STAMP] = self.elapsed

    def move(self, row: Row, step: float, error: float) -> None:
        push = step * error
        if self.fit_intercept:
            self.level += push
        records, slots, values, holds_zeros = self.records, row.slots, row.values, self.l1 > 0
        for k in range(row.size):
            record = records + slots[k] * RECORD
            coef = record[COEF] + push * (record[GAIN] * (values[k] - record[MEAN]))
            if holds_zeros and step * record[GAIN] > 0:
                # Cutting each noisy step at l1 would hardly ever leave a true zero.
                band = ZERO_MEMORY * step * record[GAIN] * self.l1
                held = coef + record[PULL] * band
                record[PULL] = max(-1.0, min(1.0, held / band))
                coef = held - record[PULL] * band if fabs(held) > band else 0.0
            record[COEF] = coef
        if step > 0:
            self.elapsed += step
            self.last_step = step

    def coefficients(self) -> tuple[Floats, Floats]:
        coef = np.array([self.current(self.records + j * RECORD) for j in range(self.features)])
        means = self.data[MEAN : self.features * RECORD : RECORD]
        return coef.reshape(1, self.features), np.array([self.level - coef @ means])

    def get_state(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "records": self.data[: self.features * RECORD].reshape(-1, RECORD)[:, :MARK].copy(),
            "totals": [self.level, self.weight, self.steps, self.elapsed, self.last_step],
            "largest_error": self.largest_error,
            "huber": None if self.huber is None else self.huber.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        records = state["records"]
        self.resize(len(records), 1)
        self.data[:] = 0.0
        self.data[: self.features * RECORD].reshape(-1, RECORD)[:, :MARK] = records
        self.centred = np.flatnonzero(records[:, SEEN] < 0).tolist()
        self.rows, self.largest_error = state["rows"], state["largest_error"]
        self.level, self.weight, self.steps, self.elapsed, self.last_step = state["totals"]
        if self.huber is not None:
            self.huber.set_state(state["huber"])
