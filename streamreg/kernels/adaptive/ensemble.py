"""The self-tuning learner: guards each row, passes it to the experts, and publishes one fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.limits import MAX_ADAPTIVE_FEATURES

if not cython.compiled:
    from math import copysign, fabs, pow, sqrt
    from math import nan as NAN

    from streamreg.kernels.adaptive.conformal import COUNT, Conformal, LateConformal
    from streamreg.kernels.adaptive.drift import DriftDetector
    from streamreg.kernels.adaptive.experts import Experts
    from streamreg.kernels.adaptive.ranges import RECORD, UNIT
    from streamreg.kernels.adaptive.stack import Stack
    from streamreg.kernels.adaptive.widths import Widths
    from streamreg.kernels.base.learner import Learner
    from streamreg.kernels.base.rare_events import RareEvents
    from streamreg.kernels.base.row import Row
    from streamreg.kernels.base.vectors import clear, copy, doubles

if TYPE_CHECKING:
    from streamreg.table import Floats

FAST_RATE = 0.1
SLOW_RATE = 0.005
WEIGHT_RATE = 0.01
HEAVIEST = 100.0
# A target counts as at most this many mean absolute errors away: 8σ of Gaussian noise.
OUTLYING = 10.0
HOPELESS = 12.0
# Up to this age, starting again costs little.
YOUNG = 30.0
FIRST_EVENTS = 5.0
# A rare event this many times the median one is an outlier, however often it comes.
WILD_EVENT = 1e5
# Smaller errors are only the nudges that keep the experts' numbers from becoming subnormal.
TINY = 1e-90
ISSUED = 3 + COUNT
SCALE = 1  # the place of the errors' scale among those


class Adaptive(Learner):
    """Predicts `origin` + `level` + `coef`·(x − `centre`), all of which learning a row renews.

    `origin` is the first target and `centre` the last row, so large offsets cost no digits.
    `fast` and `slow` are mean absolute errors, and `age` counts the rows since the last start.
    `variation` is the target's mean absolute deviation over all of those.

    An interval is a quantile times the error that `widths` expects of its row. It stays at or
    above 0 until `signed_target` says that a target has been negative.
    `prompt` calibrates the intervals on each row as it is learned. `late` does so on those that
    were issued before late labels, and is in force if the last row, number `late_rows`, had one.
    """

    def __init__(self) -> None:
        Learner.__init__(self)
        self.prompt = Conformal()
        self.late: LateConformal | None = None
        self.late_rows = 0
        self.signed_target = False
        self.drift = DriftDetector()
        self.data: Any = np.zeros((3, 1))
        self.origin = self.last = self.usual_weight = 0.0
        self.restart()
        self.resize(0, 1)

    def restart(self) -> None:
        self.experts = Experts()
        self.experts.resize(self.features)
        self.widths = Widths()
        self.widths.resize(self.features)
        self.stack = Stack(self.experts.mixer)
        self.events = RareEvents(WILD_EVENT)
        self.data[0] = 0.0
        self.age = self.level = self.fast = self.slow = self.variation = 0.0
        self.allowance = self.outliers = self.failures = 0.0
        self.drift.age = 0.0

    def resize(self, features: int, targets: int) -> None:
        self.experts.resize(features)
        self.widths.resize(features)
        self.drift.resize(features)
        kept = min(features, self.features)
        data = np.zeros((3, features + 1))
        data[:, :kept] = self.data[:, :kept]
        self.data = data
        self.coef, self.centre, self.point = doubles(data[0]), doubles(data[1]), doubles(data[2])
        self.features = features

    def check_width(self, names: list[Any]) -> None:
        room = MAX_ADAPTIVE_FEATURES - self.features
        if len(names) > room:
            raise ValueError(
                f"feature {names[room]!r} is one more than the {MAX_ADAPTIVE_FEATURES:,} that an "
                f"adaptive model takes, as its cost grows with their square; use LMS for wide rows"
            )

    def estimate(self, row: Row) -> float:
        """The prediction less `origin`. Leaves the row in `point`."""
        row.scatter(self.point, self.features)
        return self.estimate_point()

    def estimate_point(self) -> float:
        total = self.level
        for j in range(self.features):
            total += self.coef[j] * (self.point[j] - self.centre[j])
        return total

    def middle(self, prediction: float) -> float:
        """What an interval is laid round."""
        return prediction if self.signed_target else max(prediction, 0.0)

    def point_factor(self) -> float:
        """How many times as wide as the usual one the interval of `point` is."""
        return self.widths.factor(self.point, self.middle(self.origin + self.estimate_point()))

    def factors(self, values: Floats, slots: Any) -> Floats:
        """`point_factor` for each row of a block, whose columns are the features at `slots`."""
        result: Floats = np.empty(values.shape[0])
        found = result
        clear(self.point, self.features)
        for i in range(values.shape[0]):
            for k in range(min(values.shape[1], slots.shape[0])):
                if 0 <= slots[k] < self.features:
                    self.point[slots[k]] = values[i, k]
            found[i] = self.point_factor()
        return result

    def bounds(self, prediction: float, margin: float) -> tuple[float, float]:
        if self.signed_target or not self.usual_weight:
            return prediction - margin, prediction + margin
        return max(self.middle(prediction) - margin, 0.0), self.middle(prediction) + margin

    def interval(self, prediction: float, margin: float) -> tuple[float, float]:
        """Of the row last predicted. `margin` is for a factor of 1."""
        return self.bounds(prediction, margin * self.point_factor())

    def intervals(self, predictions: Floats, margins: Floats) -> Floats:
        """The lower bounds and the upper ones, as two rows."""
        result: Floats = np.empty((2, predictions.shape[0]))
        found = result
        for i in range(min(predictions.shape[0], margins.shape[0])):
            found[0, i], found[1, i] = self.bounds(predictions[i], margins[i])
        return result

    def predict(self, row: Row) -> None:
        row.predictions[0] = self.origin + self.estimate(row)

    def learn(self, row: Row) -> None:
        self.predict_learn(row)

    def predict_learn(self, row: Row) -> None:
        predicted = self.estimate(row)
        row.predictions[0] = self.origin + predicted
        self.rows += 1
        if row.w == 0:
            return
        middle = self.middle(row.predictions[0])
        self.signed_target = self.signed_target or row.targets[0] < 0
        if self.age > 0:
            factor = self.widths.factor(self.point, middle)
            if self.error_scale() < 1e300:
                error = fabs(row.targets[0] - middle) * sqrt(row.w / self.usual_weight)
                self.prompt.update(error / (factor * self.error_scale()))
            outweighs = self.age < YOUNG and row.w > HEAVIEST * HEAVIEST * self.usual_weight
            hopeless = outweighs or self.is_hopeless(row.targets[0], row.predictions[0])
            if not (hopeless or self.began_oddly()):
                self.take(row.targets[0], predicted, self.relative(row.w), factor)
                if fabs(self.level) < 1e120:
                    return
            self.restart()
        self.begin(row.targets[0], row.w)

    def relative(self, weight: float) -> float:
        """A weight over the usual one, which it moves. No one row may drown all the later ones."""
        if self.age == 1:
            self.usual_weight = min(self.usual_weight, HEAVIEST * weight)
        weight = min(weight, HEAVIEST * self.usual_weight)
        self.usual_weight += max(WEIGHT_RATE, 1 / (self.age + 1)) * (weight - self.usual_weight)
        return max(weight / self.usual_weight, 1e-20)

    def begin(self, y: float, weight: float) -> None:
        self.origin, self.last, self.usual_weight, self.age = y, y, weight, 1.0
        copy(self.centre, self.point, self.features)
        for j in range(self.features):
            self.experts.ranges.start(j, self.point[j])

    def take(self, target: float, predicted: float, weight: float, factor: float) -> None:
        """Learn `point`, whose `point_factor` is given. `weight` is relative to the usual one."""
        shares = cython.declare(cython.double[8])
        experts, stack, root_weight = self.experts, self.stack, sqrt(weight)
        y, events = target - self.origin, self.events
        first = events.is_first(target) and self.variation <= TINY
        limit = OUTLYING * max(self.fast, self.slow, events.reach()) / root_weight
        if fabs(y - predicted) > limit and self.has_stray_feature():
            return
        experts.predict(self.point)
        experts.observe(self.point)
        events.observe(target, root_weight * fabs(y - predicted))
        if first:
            y = predicted
        elif self.age > 2 and max(self.variation, events.scale()) > TINY:
            # More is possible while the scale is a guess, or a feature moves for the first time.
            unknown = 100.0 if experts.ranges.novel else 1 + 20 / self.age
            y = self.tamed(y, predicted, unknown * limit)
        self.drift.allow_for(experts.moving, max(0.0, events.scale() - self.slow))
        self.drift.update(self.point, y, predicted, self.coef, root_weight, self.rows)

        # A wild prediction says nothing about the noise.
        error = min(fabs(y - predicted), fabs(y - stack.last) + OUTLYING * stack.spread)
        error = root_weight * error + TINY
        self.fast += max(FAST_RATE, 1 / self.age) * (error - self.fast)
        share = FAST_RATE if self.slow > 5 * self.fast else SLOW_RATE
        self.slow += max(share, 1 / self.age) * (error - self.slow)
        missed = root_weight * fabs(target - self.middle(self.origin + predicted)) + TINY
        self.widths.learn(min(error, missed), factor, target, self.age, events.scale() <= self.slow)
        self.variation += (fabs(y - stack.mean) - self.variation) / self.age
        self.age += 1
        # Rows from a noisy spell count for less.
        scale, usual = max(self.fast, events.scale()), max(self.slow, events.scale())
        fast, slow, pace = scale * scale, usual * usual, self.slow / usual
        if pace < 0.5 and events.events < FIRST_EVENTS:
            # So few events cannot show drift, and the quick experts would chase each of them.
            experts.mixer.losses[0] -= 1.0
        # Or the chance of one large event would choose among the experts.
        scale = max(scale, (1 - pace) * error)
        stack.learn(experts.predictions, y, weight, 0.25 * fast + 0.75 * slow, scale, pace)
        experts.learn(y, weight, 0.6 + 0.4 * fast / slow, scale, pace)
        stack.prepare()

        copy(self.centre, self.point, self.features)
        self.level = stack.combine(shares)
        self.level += experts.combine(shares, self.centre, self.coef)

    def is_hopeless(self, y: float, predicted: float) -> bool:
        """Whether repeating the last target keeps doing ten times better than the fit.

        Garbage in the first rows, or in many rows running, does that. It would take too long to
        fade.
        """
        stride, self.last = fabs(y - self.last), y
        if stride > 0:
            stride = max(stride, self.events.scale())
            # A first target that was far off also leaves the later ones no digits.
            ratio = max(fabs(y - predicted), 1e-10 * fabs(y - self.origin)) / stride
            young = ratio > 100 and self.age < YOUNG
            self.failures += HOPELESS / 3 if young else 1.0 if ratio > 10 else -1.0
            self.failures = max(0.0, self.failures)
        return self.failures >= HOPELESS or not fabs(predicted) < 1e300

    def began_oddly(self) -> bool:
        """Whether the target has been constant but for one early row, which the slopes fitted."""
        settled = self.events.is_settled() and self.events.events <= 1
        return settled and self.age < YOUNG and self.variation > TINY

    def has_stray_feature(self) -> bool:
        """Whether learning `point` would flatten a slope that matters, for one stray value."""
        ranges = self.experts.ranges
        stray = False
        for j in range(self.features):
            if fabs(self.coef[j]) * ranges.records[j * RECORD + UNIT] > self.slow:
                stray |= ranges.is_stray(j, self.point[j])
        return stray

    def tamed(self, y: float, predicted: float, limit: float) -> float:
        """The target, held within `limit` of the prediction or the last target.

        The limit grows ever faster while targets stay beyond it, for then the change is real.
        """
        last = self.stack.last
        if self.outliers:
            limit = max(limit, 5 * self.variation, self.allowance * pow(4.0, self.outliers))
        self.allowance = limit
        nearest = min(max(y, min(predicted, last)), max(predicted, last))
        excess = fabs(y - nearest)
        self.outliers = self.outliers + 1 if excess > limit else 0.0
        if self.outliers == 1:
            # Far off it counts less still, or outliers on one side would shift the level.
            limit *= min(max(0.1, 20 * limit / excess), 1.0)
        return nearest + copysign(limit, y - nearest) if self.outliers else y

    def error_scale(self) -> float:
        """The size to expect of the next error, at the usual weight and a factor of 1."""
        if self.age <= 3:
            return 1e300
        scale, rare = 0.6 * self.widths.fast + 0.4 * self.widths.slow, self.events.scale()
        if rare <= self.slow:
            return scale
        # One event says little of the next row. The root mean square is steadier.
        pace = self.slow / rare
        return pace * scale + (1 - pace) * sqrt(self.slow) * sqrt(rare)

    def is_late(self) -> bool:
        return self.late is not None and self.late_rows == self.rows

    @property
    def conformal(self) -> Conformal:
        """The calibration of the intervals that are now given."""
        return self.late.conformal if self.late is not None and self.is_late() else self.prompt

    def margin(self, level: float) -> float:
        """Half the width of the interval for a row whose weight and factor are 1."""
        if self.error_scale() >= 1e300:
            return np.inf
        quantiles: Any = self.late if self.is_late() else self.prompt
        return float(quantiles.quantile(level) * self.error_scale() * sqrt(self.usual_weight))

    def issue(self) -> list[float]:
        """What `settle` must know of the interval of the row last predicted: `ISSUED` numbers.

        They are the rows so far, the errors' scale, the reported quantile, and those of `late`.
        """
        if self.error_scale() >= 1e300:
            return [NAN] * ISSUED
        scale = self.point_factor() * self.error_scale() * sqrt(self.usual_weight)
        if self.late is not None and self.is_late():
            return [self.rows, scale, self.late.reported(), *self.late.issue()]
        return [self.rows, scale, self.prompt.reported()] + [NAN] * COUNT

    def settle(self, y: float, predicted: float, w: float, issued: list[float], later: int) -> None:
        """Judge what was `issued` by √w·|error|, once its row and `later` more are learned.

        A weight of 0 only marks the row as one whose label was late.
        """
        if len(issued) != ISSUED:
            raise ValueError(f"{len(issued)} numbers were noted of an interval; expected {ISSUED}")
        if self.late is None:
            self.late = LateConformal()
        self.late_rows = self.rows
        rows, scale = issued[0], issued[SCALE]
        error = sqrt(w) * fabs(y - self.middle(predicted)) if w > 0 else NAN
        lag = self.rows - later - 1 - rows
        # A negative lag is that of a key which has expired since.
        if error >= 0 and scale > 0 and lag >= 0:
            self.late.update(error / scale, issued[2], issued[3:], lag)

    def coefficients(self) -> tuple[Floats, Floats]:
        coef, centre = self.data[:2, : self.features]
        # Extended precision, where there is any: the intercept is often a small difference.
        intercept = self.origin + (self.level - coef @ centre.astype(np.longdouble))
        return coef[None, :].copy(), np.array([intercept], dtype=float)

    def get_state(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "fit": self.data[:2, : self.features].copy(),
            "totals": [self.age, self.origin, self.level, self.fast, self.slow, self.usual_weight],
            "guards": [self.last, self.variation, self.allowance, self.outliers, self.failures],
            "experts": self.experts.get_state(),
            "stack": self.stack.get_state(),
            "events": self.events.get_state(),
            "widths": self.widths.get_state(),
            "signed": self.signed_target,
            "conformal": self.prompt.get_state(),
            "late": None if self.late is None else self.late.get_state(),
            "late_rows": self.late_rows,
            "drift": self.drift.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        _, features = state["fit"].shape
        if features > MAX_ADAPTIVE_FEATURES:
            raise ValueError(f"the saved fit has {features:,} features")
        self.resize(features, 1)
        self.data[:2, : self.features] = state["fit"]
        self.rows = state["rows"]
        self.age, self.origin, self.level, self.fast, self.slow, self.usual_weight = state["totals"]
        self.last, self.variation, self.allowance, self.outliers, self.failures = state["guards"]
        self.experts.set_state(state["experts"])
        self.stack.set_state(state["stack"])
        self.events.set_state(state["events"])
        self.widths.set_state(state["widths"])
        self.signed_target = state["signed"]
        self.prompt.set_state(state["conformal"])
        self.late, self.late_rows = None, state["late_rows"]
        if state["late"] is not None:
            self.late = LateConformal()
            self.late.set_state(state["late"])
        self.drift.set_state(state["drift"])
