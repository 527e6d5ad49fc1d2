"""Recursive least squares: after every row, the batch fit of the rows that are remembered."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.limits import MAX_EXACT_FEATURES, MAX_WINDOW_BYTES
from streamreg.kernels.exact.segments import NO_SEGMENTS

if not cython.compiled:
    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.base.learner import Learner
    from streamreg.kernels.base.row import Row
    from streamreg.kernels.base.vectors import dot, doubles
    from streamreg.kernels.exact.categories import Categories, Naming
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.exact.segments import Segments
    from streamreg.kernels.exact.solver import Solver
    from streamreg.kernels.exact.window import Window, bring_up_to_date

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats


class Exact(Learner):
    """`state` holds the features and then the targets. The fit is read from it when asked for.

    With a fixed l2 and no forgetting, `ridge` is a second state that started from the penalty,
    which keeps a ridge fit at O(D²) a row. `too_old` counts the rows that were already outside
    the window when they came. If `too_old_rows` is a list, it gets their numbers. Neither is saved.
    """

    def __init__(self, clock: Clock, solver: Solver) -> None:
        Learner.__init__(self)
        self.clock = clock
        self.needs_time = clock.needs_time
        self.solver = solver
        self.one_feature = False
        self.too_old = 0
        self.too_old_rows: list[int] | None = None
        self.was_too_old = False
        self.naming: Naming | None = None
        self.ridge: Factor | None = None
        self.window: Window | None = None
        self.segments: Segments = NO_SEGMENTS
        self.adopt(Factor(1))
        if clock.window > 0:
            self.window = Window(self.state, clock)
        self.restart_fit(solver)

    def keep_segments(self, kept: bool) -> None:
        """Say, before the first row, whether to keep what robust errors need."""
        self.segments = Segments(self.clock) if kept and self.window is None else NO_SEGMENTS
        self.segments.resize(self.state.size, self.rows)

    def adopt(self, state: Factor) -> None:
        self.state = state
        self.segments.resize(state.size, self.rows)
        if self.clock.half_life > 0:
            state.start_fading()
        self.only_numbers = False
        if self.naming is not None:
            self.naming.stale = True
        self.data = np.zeros(state.size + self.features * self.targets + 1)
        self.point = doubles(self.data)
        self.coef = self.point + state.size
        self.solved = False

    def restart_fit(self, solver: Solver) -> None:
        """Read the fit afresh, after a change to the state or the solver from outside."""
        self.solver = solver
        self.solved = False
        self.ridge = None
        built_in = solver.is_direct
        if built_in and solver.l2 > 0 and not (solver.standardize or self.clock.forgets):
            self.ridge = Solver(True).copy_of_system(self.state, self.features, solver.l2)
        linear = built_in and solver.l1 == 0 and not solver.positive
        linear &= solver.l2 == 0 or self.ridge is not None
        self.rotations_predict = linear and solver.fit_intercept and not self.needs_time

    def resize(self, features: int, targets: int) -> None:
        if features == self.features and targets == self.targets:
            return
        if self.rows and targets != self.targets:
            raise ValueError("the targets cannot change after the first row")
        if self.rows and features > self.features and self.window is None:
            state = self.state.widened(self.features, features - self.features)
        else:
            kept = min(features, self.features)
            columns = [*range(kept), *[-1] * (features - kept)]
            columns += range(self.features, self.state.size) if self.rows else [-1] * targets
            state = self.state.select(columns)
            if self.window is not None:
                self.window = self.window.rearranged(state, columns)
        self.features, self.targets = features, targets
        self.adopt(state)
        self.restart_fit(self.solver)

    def check_width(self, names: list[Any]) -> None:
        if self.one_feature and self.features + len(names) > 1:
            raise ValueError(
                f"SimpleRegression takes one input, and {names[1 - self.features]!r} is another; "
                f"use LinearRegression"
            )
        room = MAX_EXACT_FEATURES - self.features
        if len(names) > room:
            raise ValueError(
                f"feature {names[room]!r} is one more than the {MAX_EXACT_FEATURES:,} that an "
                f"exact model takes, at a cost of their square; use LMS for wide or sparse rows"
            )
        row_bytes = 8 * (self.state.size + len(names) + 3)
        if not self.clock.window_in_time and self.clock.window * row_bytes > MAX_WINDOW_BYTES:
            raise ValueError(
                f"a window of {self.clock.window:,.0f} rows this wide takes over "
                f"{MAX_WINDOW_BYTES >> 20:,} MiB; use a shorter window, or a half_life"
            )

    def may_refuse(self, rows: int) -> bool:
        if self.window is None or not self.clock.window_in_time:
            return False
        return self.window_rows() + rows > self.window.ring.limit

    def window_rows(self) -> int:
        return 0 if self.window is None else self.window.ring.count() + len(self.clock.waiting)

    def remembered_rows(self) -> tuple[Floats, Floats, Floats]:
        """The ticks, weights and values of the rows in the window, oldest first."""
        assert self.window is not None
        ring = self.window.ring.get_state()
        rows = ring["rows"]
        if len(ring["late"]):
            rows = np.vstack([rows, ring["late"]])
            rows = rows[np.argsort(rows[:, 0], kind="stable")]
        return rows[:, 1], rows[:, 2], rows[:, 3:]

    def categories(self) -> Categories | None:
        """The one-hot columns among the features, if there may be any."""
        if self.naming is None:
            return None
        found = self.naming.categories(self.features)
        # Most models have none, and their rows need not ask again.
        named = self.naming.found.width == self.features and not self.naming.ignored
        self.only_numbers = found is None and named
        return found

    def baselines(self) -> list[int]:
        """The features that get the coefficient 0 where categories leave the fit a choice."""
        categories, solver = self.categories(), self.solver
        decided = solver.l1 or solver.l2 or solver.positive or solver.only_if_dependent
        if categories is None or decided:
            return []
        return categories.baselines(self.state)

    def solve(self) -> None:
        if self.ridge is None:
            self.solver.solve(self.state, False, self.features, self.coef)
        else:
            self.solver.solve(self.ridge, True, self.features, self.coef)
        self.solved = True

    def predict(self, row: Row) -> None:
        if not self.solved:
            self.solve()
        self.evaluate(row, self.coef)

    def evaluate(self, row: Row, coef: Doubles) -> None:
        features, values = self.features, row.values
        categories = None if self.only_numbers else self.categories()
        if categories is not None or not (row.in_order and row.size == features):
            row.scatter(self.point, features)
            values = self.point
        if categories is not None:
            categories.fill(self.state, values)
        mean, carry = self.state.mean, self.state.carry
        for k in range(self.targets):
            if not self.solver.fit_intercept:
                row.predictions[k] = dot(coef, values, features)
            else:
                # About the means, or large inputs such as times would cancel against the intercept.
                fit = carry[features + k]
                for j in range(features):
                    fit += coef[j] * ((values[j] - mean[j]) - carry[j])
                row.predictions[k] = mean[features + k] + fit
            coef += features

    def learn(self, row: Row) -> None:
        row.scatter(self.point, self.features)
        for k in range(self.targets):
            self.point[self.features + k] = row.targets[k]
        self.take(row.w, row.t, 0)
        if self.was_too_old:
            self.too_old += 1
            if self.too_old_rows is not None:
                self.too_old_rows.append(self.rows - 1)

    def predict_learn(self, row: Row) -> None:
        features = self.features
        source = self.state if self.ridge is None else self.ridge
        by_rotations = self.rotations_predict and self.targets == 1 and row.w > 0
        if by_rotations:
            row.scatter(self.point, features)
            if not self.only_numbers and (categories := self.categories()) is not None:
                by_rotations = not categories.meets_unseen(self.state, self.point)
        if not by_rotations or source.weight == 0 or source.has_false_pivot(features):
            self.predict(row)
            self.learn(row)
            return
        # The rotations that take the row in work out its prediction on the way.
        mean, carry = source.mean[features], source.carry[features]
        self.point[features] = row.targets[0]
        self.take(row.w, row.t, features)
        row.predictions[0] = mean + (carry + source.explained)

    def check_room(self, t: float) -> None:
        if self.window is not None and self.clock.window_in_time:
            self.window.ring.check_room(t - self.clock.window)

    def take(self, weight: float, t: float, target: int) -> None:
        """Learn `point`."""
        clock, state = self.clock, self.state
        if not clock.forgets:
            if weight > 0:
                state.add(self.point, weight, 1.0, target)
                if self.ridge is not None:
                    self.ridge.add(self.point, weight, 1.0, target)
        elif clock.needs_time:
            self.check_room(t)
            self.take_in_time(weight, t)
        else:
            self.remember(weight, t, target)
        self.rows += 1
        if self.rows >= self.segments.due:
            self.segments.cut(state, self.rows)
        self.solved = False
        if self.naming is not None:
            self.naming.ignored = False

    def take_in_time(self, weight: float, t: float) -> None:
        if self.clock.expects(t):
            self.remember(weight, t, 0)
        else:
            self.hear(weight, t)

    def hear(self, weight: float, t: float) -> None:
        """Leave `point` with the clock, and learn the rows that it releases."""
        # The features come last, as there may be more of them by the time of its release.
        own = [weight] + [self.point[self.features + k] for k in range(self.targets)]
        own += [self.point[j] for j in range(self.features)]
        provisional = not self.clock.established
        released = self.clock.hear(t, own)
        if provisional and released and self.state.weight > 0:
            self.forget()
        too_old = False
        for time, row in released:
            self.remember(self.load(row), time, 0)
            too_old = self.was_too_old and row is own
        self.was_too_old = too_old
        self.load(own)

    def load(self, waiting_row: list[float]) -> float:
        """Make a row that has waited the `point`, and return its weight."""
        for k in range(self.targets):
            self.point[self.features + k] = waiting_row[1 + k]
        first = 1 + self.targets
        for j in range(self.features):
            self.point[j] = waiting_row[first + j] if first + j < len(waiting_row) else 0.0
        return waiting_row[0]

    def forget(self) -> None:
        self.state.reset()
        self.segments.rewind(0)
        if self.window is not None:
            self.window = Window(self.state, self.clock)

    def remember(self, weight: float, t: float, target: int) -> None:
        """Learn `point` at its age, and let older rows fade and leave."""
        clock, state = self.clock, self.state
        clock.advance(t)
        bring_up_to_date(state, clock)
        decay = clock.decay(state.tick - clock.row_tick)
        self.was_too_old = self.window is not None and clock.row_key <= clock.row_horizon
        if weight * decay > 0 and not self.was_too_old:
            state.add(self.point, weight, decay, target)
            if self.window is not None:
                self.window.push(self.point, weight)
        if self.window is not None:
            explained = state.explained
            self.window.expire()
            state.explained = explained

    def merge(self, other: Exact, columns: list[int]) -> None:
        """Take in `other`, whose column `columns[j]` is column j here."""
        state, clock = other.state.select(columns), other.clock.duplicate()
        theirs = cython.cast(Exact, other)
        for entry in clock.waiting:
            weight = theirs.load(entry[1])
            values = [theirs.point[j] if j >= 0 else 0.0 for j in columns]
            entry[1] = [weight, *values[self.features :], *values[: self.features]]
        if clock.established and not self.clock.established:
            self.forget()
        again = self.clock.merge(clock)
        if clock.established:
            bring_up_to_date(self.state, self.clock)
            bring_up_to_date(state, self.clock)
            self.state.merge(state)
        for time, row in again:
            self.take_in_time(self.load(row), time)
        self.rows += other.rows
        self.restart_fit(self.solver)

    def coefficients(self) -> tuple[Floats, Floats]:
        return self.coefficients_against(self.baselines())

    def coefficients_against(self, baselines: list[int]) -> tuple[Floats, Floats]:
        """With no baselines they are those that predict. Any give the same where data decide."""
        if baselines:
            coef = self.solver.against(self.state, self.features, baselines)
        else:
            if not self.solved:
                self.solve()
            coef = self.data[self.state.size : len(self.data) - 1].copy()
            coef = coef.reshape(self.targets, self.features)
        if not self.solver.fit_intercept:
            return coef, np.zeros(self.targets)
        # Extended precision, where there is any: the intercept is often a small difference.
        high, low = self.state.arrays()[:2]
        mean = high.astype(np.longdouble) + low
        return coef, (mean[self.features :] - coef @ mean[: self.features]).astype(float)

    def location(self) -> Floats | None:
        mean, _, spread, _, _ = self.state.arrays()
        variance = np.abs(spread) / (self.state.weight or 1.0)
        return np.array([mean, np.sqrt(variance)])[:, : self.features]

    def get_state(self) -> dict[str, Any]:
        saved = {
            "features": self.features,
            "rows": self.rows,
            "clock": self.clock.get_state(),
            "state": self.state.get_state(),
            "baselines": self.naming is None or not self.naming.ignored,
            "ridge": None if self.ridge is None else self.ridge.get_state(),
            "window": None if self.window is None else self.window.get_state(),
        }
        if self.segments is not NO_SEGMENTS:
            saved["segments"] = self.segments.get_state()
        return saved

    def set_state(self, state: dict[str, Any]) -> None:
        factor = Factor.from_state(state["state"])
        if not 0 <= state["features"] <= factor.size:
            raise ValueError("the saved state has fewer columns than features")
        if not 0 <= state["rows"] < 1 << 60:
            raise ValueError("the saved count of rows is out of range")
        self.features, self.rows = state["features"], state["rows"]
        self.targets = factor.size - self.features
        self.clock.set_state(state["clock"])
        self.clock.check_waiting(1 + self.targets, 1 + factor.size)
        self.segments.rewind(0)
        self.adopt(factor)
        if "segments" in state and self.segments is not NO_SEGMENTS:
            self.segments.set_state(state["segments"], factor.size, self.targets, self.rows)
        else:
            self.segments.rewind(self.rows)
        if self.naming is not None:
            self.naming.ignored = not state["baselines"]
        self.ridge = None if state["ridge"] is None else Factor.from_state(state["ridge"])
        if self.ridge is not None and self.ridge.size != factor.size:
            raise ValueError("the saved states differ in size")
        if self.window is not None:
            self.window = Window(factor, self.clock)
            self.window.set_state(state["window"])
