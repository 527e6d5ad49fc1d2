"""Takes each series of a table through an exact learner, and writes its fit after every row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import nan as NAN

    from cython.cimports.cpython.exc import PyErr_CheckSignals
    from numpy import rint

    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.base.vectors import copy, doubles
    from streamreg.kernels.exact.estimates import Estimates
    from streamreg.kernels.exact.rls import Exact
    from streamreg.kernels.exact.solver import Solver

if TYPE_CHECKING:
    from collections.abc import Collection

    from streamreg.kernels.base.pointers import Doubles, Indices

# Rows that are fetched, and later stored, together, so that they wait for memory together.
TILE = 128
# Times count in whole microseconds, as a `timedelta` does.
TICKS = 1e6


class Series:
    """The rows of one key, which come in order of time. `now` counts from the first one."""

    def __init__(self, clock: Clock, features: int) -> None:
        self.exact = Exact(clock.restarted(), Solver(True))
        if self.exact.clock.window_in_time:
            # A row exactly one window old must leave, however its time was rounded.
            self.exact.clock.window -= 0.5 / TICKS
        self.exact.resize(features, 1)
        self.restart()

    def restart(self) -> None:
        self.origin, self.now = NAN, 0.0
        self.learned = self.exact.clock.rows = self.exact.state.tick = 0.0
        self.shown = False
        self.exact.state.reset()
        window = self.exact.window
        if window is not None:
            # The ring keeps its room, which a new one would have to grow again.
            window.ring.head, window.removals = window.ring.tail, 0
            window.reset_peaks()

    def check_width(self, names: list[Any]) -> None:
        self.exact.check_width(names)

    def move_to(self, t: float) -> bool:
        """False for a time that is earlier than the last."""
        ticks = rint(t * TICKS)
        if self.origin != self.origin:
            self.origin = ticks
        t = (ticks - self.origin) / TICKS
        if t < self.now:
            return False
        self.now = t
        return True

    def take(self, point: Doubles, weight: float) -> None:
        """A row of weight 0 only ages the others."""
        exact = self.exact
        if exact.needs_time:
            # The rows are known to be in order, so a gap is real and no row waits to be borne out.
            exact.clock.leap_to(self.now, 0.0)
            exact.check_room(self.now)
        copy(exact.point, point, exact.features + 1)
        exact.remember(weight, self.now, 0)
        self.learned += weight > 0

    def rows(self) -> float:
        return self.learned if self.exact.window is None else self.exact.window.ring.count()

    def has_filled(self) -> bool:
        clock = self.exact.clock
        return (self.now if clock.window_in_time else clock.rows) >= clock.window


class Rolling:
    """An output row is the intercept, the slopes, the count of rows, and then those of the errors,
    R², the prediction and the residual that `stats` names.

    A fit is shown once it has `min_rows` rows and, if it `waits`, its window has filled.
    """

    def __init__(
        self,
        clock: Clock,
        features: int,
        weighted: bool,
        timed: bool,
        min_rows: int,
        waits: bool,
        stats: Collection[str],
    ) -> None:
        self.clock, self.features, self.estimates = clock, features, Estimates(features)
        self.weighted, self.timed, self.min_rows, self.waits = weighted, timed, min_rows, waits
        self.errors_at = self.r2_at = self.prediction_at = self.residual_at = 0
        self.width = features + 2
        if "stderr" in stats:
            self.errors_at, self.width = self.width, self.width + self.features + 1
        if "r2" in stats:
            self.r2_at, self.width = self.width, self.width + 1
        if "prediction" in stats:
            self.prediction_at, self.width = self.width, self.width + 1
        if "residual" in stats:
            self.residual_at, self.width = self.width, self.width + 1
        self.predicts = self.prediction_at + self.residual_at > 0
        self.input_data = np.zeros(TILE * (features + 3))
        self.output_data = np.zeros(TILE * self.width)
        self.inputs, self.outputs = doubles(self.input_data), doubles(self.output_data)

    def run(self, columns: list[Any], order: Any, ends: Any, kept: Any, out: Any) -> int:
        """Fill `out[:, row]` for the rows of each group, which are `order[ends[g − 1] : ends[g]]`.

        `columns` are the features, the target, and any weight and time. Group g continues the
        series `kept[g]`; without that list each is a whole series. Returns the first row that goes
        back in time, where it stops, or −1.
        """
        addresses = np.array([(c.ctypes.data, c.strides[0] // 8) for c in columns], dtype=np.intp)
        series, start = Series(self.clock, self.features), 0
        for group in range(ends.shape[0]):
            if start < ends[group]:
                if kept is None:
                    series.restart()
                else:
                    series = kept[group]
            while start < ends[group]:
                PyErr_CheckSignals()
                rows, count = cython.address(order[start]), min(TILE, ends[group] - start)
                self.gather(addresses, rows, count)
                done = self.follow(series, count)
                self.scatter(out, rows, done)
                if done < count:
                    return rows[done]  # type: ignore[no-any-return]
                start += count
        return -1

    def gather(self, addresses: Any, rows: Indices, count: int) -> None:
        inputs, size = self.inputs, self.features + 3
        for k in range(addresses.shape[0]):
            column, step = cython.cast(cython.p_double, addresses[k, 0]), addresses[k, 1]
            for i in range(count):
                inputs[i * size + k] = column[rows[i] * step]

    def scatter(self, out: Any, rows: Indices, count: int) -> None:
        outputs, width = self.outputs, self.width
        for k in range(width):
            column: Doubles = cython.address(out[k, 0])
            for i in range(count):
                column[rows[i]] = outputs[i * width + k]

    def follow(self, series: Series, count: int) -> int:
        """Take the gathered rows. Returns how many came before one that goes back in time."""
        features = self.features
        for i in range(count):
            point, out = self.inputs + i * (features + 3), self.outputs + i * self.width
            weight = point[features + 1] if self.weighted else 1.0
            if self.timed and not series.move_to(point[features + 1 + self.weighted]):
                return i
            # No sum of checked values is NaN, unless one of them is.
            total = 0.0
            for j in range(features):
                total += point[j]
            if self.predicts:
                prediction = NAN
                if series.shown and total == total:
                    if i == 0:
                        self.estimates.read(series.exact.state)
                    prediction = self.estimates.value_at(point)
                if self.prediction_at:
                    out[self.prediction_at] = prediction
                if self.residual_at:
                    out[self.residual_at] = point[features] - prediction
            total += point[features] + weight
            series.take(point, weight if total == total else 0.0)
            self.write_fit(series, out)
        return count

    def write_fit(self, series: Series, out: Doubles) -> None:
        features = self.features
        out[features + 1] = rows = series.rows()
        enough = rows >= self.min_rows and series.exact.state.weight > 0
        series.shown = enough and (not self.waits or series.has_filled())
        if not series.shown:
            for j in range(features + 1):
                out[j] = out[self.errors_at + j] = NAN
            out[self.r2_at] = NAN
            return
        self.estimates.read(series.exact.state)
        self.estimates.write_coefficients(out)
        if self.errors_at:
            self.estimates.write_errors(out, out + self.errors_at)
        if self.r2_at:
            out[self.r2_at] = self.estimates.r2()


def grouped(codes: Any, groups: int) -> tuple[Any, Any]:
    """The rows sorted stably by code, but for those of code −1, and where each code's rows end."""
    ends = np.zeros(groups + 1, dtype=np.intp)
    for row in range(codes.shape[0]):
        ends[codes[row] + 1] += 1
    total = 0
    for code in range(groups):
        ends[code], total = total, total + ends[code + 1]
    order = np.empty(total, dtype=np.intp)
    for row in range(codes.shape[0]):
        code = codes[row]
        if code >= 0:
            order[ends[code]] = row
            ends[code] += 1
    return np.asarray(order), np.asarray(ends)[:groups]
