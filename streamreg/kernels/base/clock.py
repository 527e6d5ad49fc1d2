"""Forgetting, as models and metrics share it: a half-life and a window, in rows or in time."""

from __future__ import annotations

from datetime import timedelta
from numbers import Real
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import exp2, fabs
    from math import inf as INFINITY

if TYPE_CHECKING:
    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

# The present before any row. It is finite, so that differences of times are numbers.
NEVER = -1e18
# A step of up to this many times the stream's pace is an ordinary one.
USUAL_STEPS = 4.0
# The pace at most doubles in a step and fades slowly, so it follows the longer of the usual steps.
PACE_FADING = 0.95
# One row alone may move the present by this share of a window.
WINDOW_SLACK = 0.125
# A row that leaps adds support, one at the present takes 1 away, and a very late one a little.
# Support therefore grows while over a quarter of the rows leap.
LEAP_SUPPORT, LATE_DOUBT, FULL_SUPPORT = 3.0, 0.25, 16.0
MOST_WAITING = 32


class Clock:
    """Counts rows and keeps the present, which no single row can move far.

    A row's tick is its place on the half-life's scale, and its key its place on the window's.
    A row has weight 2^(−age/half_life), and is in the window while its age is under `window`.

    `latest` is the latest time learned. A row leaps if it is ahead of that by more than `reach`,
    and then it waits until further rows bear it out or the stream gets there. The window ends at
    `now`, which is `latest` unless that rests on one row that is unusually far ahead.

    The first row has nothing to be judged by. It is learned, but it also waits until the clock
    is `established`, and its owner then starts again with the rows that are released.

    An owner calls `advance` for each row that it learns. If the clock `expects` a row, it is
    learned at once. Otherwise the owner passes it to `hear`, and learns the rows that come back.
    """

    def __init__(self, half_life: Any, window: Any) -> None:
        self.spans = (half_life, window)
        self.half_life = _length("half_life", half_life)
        self.window = _length("window", window)
        self.half_life_in_time = isinstance(half_life, timedelta)
        self.window_in_time = isinstance(window, timedelta)
        if not self.window_in_time and self.window % 1 != 0:
            raise ValueError(f"window is {window!r}; expected a whole number of rows")
        self.needs_time = self.half_life_in_time or self.window_in_time
        self.forgets = self.half_life > 0 or self.window > 0
        self.one_step = exp2(-1 / self.half_life) if self.half_life > 0 else 1.0
        self.span = self.slack = self.half_life if self.half_life_in_time else INFINITY
        if self.window_in_time:
            self.span = min(self.span, self.window)
            self.slack = min(self.slack, WINDOW_SLACK * self.window)
        self.rows = self.pace = self.support = 0.0
        self.now = self.latest = NEVER
        self.established = not self.needs_time
        self.waiting: list[Any] = []
        self.due = INFINITY  # the earliest time that waits
        self.run = 0  # how many of the last waiting rows came with none at the present between

    @staticmethod
    def with_span(seconds: float) -> Clock:
        """A clock for a time-out or a delay, which may be 0 or endless."""
        return Clock(None, timedelta(seconds=min(max(seconds, 1e-6), 1e12)))

    def restarted(self) -> Clock:
        return Clock(*self.spans)

    def duplicate(self) -> Clock:
        clock = self.restarted()
        clock.set_state(self.get_state())
        return clock

    def reach(self) -> float:
        return max(self.span, USUAL_STEPS * self.pace)

    def expects(self, t: float) -> bool:
        """Whether a row neither leaps nor has a bearing on those that wait."""
        if not self.needs_time:
            return True
        reach = self.reach()
        within = t <= self.latest + reach and max(t, self.latest) + reach < self.due
        return within and self.established and self.support == 0

    def advance(self, t: float) -> None:
        """Count a row, and set its `row_tick`, `row_key` and `row_horizon`."""
        self.rows += 1
        if self.needs_time and t > self.now:
            self.move(t)
        self.row_tick = t if self.half_life_in_time else self.rows
        self.row_key = t if self.window_in_time else self.rows
        self.row_horizon = (self.now if self.window_in_time else self.rows) - self.window

    def move(self, t: float) -> None:
        usual = t - self.now <= max(self.slack, USUAL_STEPS * self.pace)
        borne_out = t if usual or not self.window_in_time else min(t, self.latest)
        self.latest = max(self.latest, t)
        if borne_out > self.now:
            self.keep_pace(borne_out - self.now)
            close = self.latest - borne_out <= max(self.slack, USUAL_STEPS * self.pace)
            self.now = self.latest if close else borne_out

    def keep_pace(self, step: float) -> None:
        self.pace = max(PACE_FADING * self.pace, min(step, max(2 * self.pace, self.slack / 2)))

    def advance_while_expected(self, times: Floats) -> int:
        """Advance over the leading rows that the clock expects, and say how many they are."""
        for i in range(times.shape[0]):
            if not self.expects(times[i]):
                return i
            self.advance(times[i])
        return len(times)

    def hear(self, t: float, row: Any) -> list[Any]:
        """Take a row that was not expected. Returns each `[t, row]` that is to be learned now."""
        self.waiting.append([t, row])
        if not self.established:
            if len(self.waiting) == 1:
                self.leap_to(t, 0.0)
                self.due = t
                return list(self.waiting)
            return self.release_after_leap() if self.establish() else []
        if t > self.latest + self.reach():
            return self.release_after_leap() if self.judge_leap(t) else self.release(self.latest)
        at_present = t >= self.now - self.reach()
        self.support = max(0.0, self.support - (1.0 if at_present else LATE_DOUBT))
        self.run = 0 if at_present or self.support == 0 else self.run + 1
        return self.release(max(self.latest, t))

    def establish(self) -> bool:
        """Two first rows that agree give the present, or else the middle one of three."""
        times = self.waiting_times(3)
        if len(times) == 3:
            self.leap_to(times[1], min(times[1] - times[0], times[2] - times[1]))
        elif times[1] - times[0] > self.span:
            return False
        self.established, self.rows, self.run = True, 0.0, len(times)
        return True

    def judge_leap(self, t: float) -> bool:
        """Two rows in a run bear a leap out if they agree, and three even if they are far apart.

        Each earlier leap to the same time that came to nothing calls for one row more, as it
        suggests a producer whose clock is fast.
        """
        self.run += 1
        self.support += LEAP_SUPPORT
        reach, run = self.reach(), self.waiting_times(self.run)
        near, earliest, doubts = 0, t, 0
        for time in run:
            if fabs(time - t) <= reach:
                near += 1
                earliest = min(earliest, time)
        for time, _ in self.waiting[: len(self.waiting) - self.run]:
            doubts += fabs(time - t) <= reach
        if near >= 2 + doubts:
            self.keep_pace(earliest - self.latest)
            self.leap_to(earliest, self.pace)
        elif self.run >= 3 + doubts:
            self.leap_to(run[0], min(run[0] - self.latest, run[1] - run[0]))
        elif self.support >= FULL_SUPPORT and len(self.waiting) >= 5:
            self.leap_to(self.waiting_times(5)[2], self.pace)
        else:
            return False
        return True

    def leap_to(self, t: float, pace: float) -> None:
        self.now = self.latest = t
        self.pace = pace

    def release(self, latest: float) -> list[Any]:
        """The waiting rows that are within reach of `latest` or of one another, as they came."""
        limit = latest + self.reach()
        for time in self.waiting_times(len(self.waiting)):
            if time > limit:
                break
            limit = max(limit, time + self.reach())
        released, staying, run = [], [], 0
        first_of_run = len(self.waiting) - self.run
        for place, entry in enumerate(self.waiting):
            if entry[0] <= limit:
                released.append(entry)
            else:
                staying.append(entry)
                run += place >= first_of_run
        self.waiting = staying[-MOST_WAITING:]
        self.run = min(run, MOST_WAITING)
        self.note_due()
        return released

    def release_after_leap(self) -> list[Any]:
        released = self.release(self.latest)
        self.support = LEAP_SUPPORT * self.run
        return released

    def waiting_times(self, last: int) -> list[float]:
        """The times of the last rows that wait, earliest first."""
        return sorted([entry[0] for entry in self.waiting[max(0, len(self.waiting) - last) :]])

    def strays(self) -> list[float]:
        """The times that wait although the stream has gone on where it was."""
        settled = len(self.waiting) - self.run if self.established else 0
        return [entry[0] for entry in self.waiting[:settled]]

    def note_due(self) -> None:
        self.due = self.waiting_times(len(self.waiting))[0] if self.waiting else INFINITY

    def take(self, t: float) -> None:
        """Hear a time that has no row to learn."""
        if self.expects(t):
            self.advance(t)
            return
        for time, _ in self.hear(t, None):
            self.advance(time)

    def presents(self, times: Floats) -> Floats:
        """Take each of these times, and give the present after it."""
        presents = result = np.empty(times.shape[0])
        for i in range(times.shape[0]):
            self.take(times[i])
            presents[i] = self.now
        return result

    def merge(self, other: Clock) -> list[Any]:
        """Take in the present of `other`. Returns each `[t, row]` that the owner must take anew.

        The owner first discards the rows of either side whose clock is not established.
        """
        if not other.established:
            return list(other.waiting)
        first_of_run = len(other.waiting) - cython.cast(Clock, other).run
        again = other.waiting[first_of_run:]
        if not self.established:
            again += self.waiting
            self.set_state(self.restarted().get_state())
            self.established = True
        self.rows += other.rows
        self.now, self.latest = max(self.now, other.now), max(self.latest, other.latest)
        self.pace = max(self.pace, cython.cast(Clock, other).pace)
        self.waiting = self.waiting + other.waiting[:first_of_run]
        self.run, self.support = 0, 0.0
        return self.release(self.latest) + again

    def tick(self) -> float:
        return self.latest if self.half_life_in_time else self.rows

    def key(self) -> float:
        return self.now if self.window_in_time else self.rows

    def horizon(self) -> float:
        """Rows whose key is no greater than this have left the window."""
        return self.key() - self.window

    def decay(self, age: float) -> float:
        if age <= 0 or self.half_life == 0:
            return 1.0
        return self.one_step if age == 1 else exp2(-age / self.half_life)

    def fits_record(self) -> bool:
        """Whether the two numbers of `pack` are the whole of this clock, which has no window."""
        return self.due == INFINITY and self.support == 0

    def pack(self, record: Doubles) -> None:
        record[0] = self.pace if self.needs_time else self.rows
        record[1] = self.latest

    def unpack(self, record: Doubles) -> None:
        if not self.needs_time:
            self.rows = record[0]
            return
        self.leap_to(record[1], record[0])
        self.established = self.now > NEVER
        self.rows, self.run, self.support, self.due = 0.0, 0, 0.0, INFINITY
        if self.waiting:
            self.waiting = []

    def get_state(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "times": [self.now, self.latest, self.pace],
            "leap": [self.established, self.run, self.support],
            "waiting": [list(entry) for entry in self.waiting],
        }

    def set_state(self, state: dict[str, Any]) -> None:
        established, run, support = state["leap"]
        waiting = [[float(t), row] for t, row in state["waiting"]]
        most = MOST_WAITING if established else 2
        if not (0 <= run <= len(waiting) <= most and support >= 0):
            raise ValueError("the saved clock's waiting rows do not fit together")
        self.rows, (self.now, self.latest, self.pace) = state["rows"], state["times"]
        self.established, self.run, self.support = established, run, support
        self.waiting = waiting
        self.note_due()

    def check_waiting(self, least: int, most: int) -> None:
        """Raise unless each row that waits is a list of so many numbers."""
        for _, row in self.waiting:
            numbers = isinstance(row, list) and all([isinstance(value, float) for value in row])  # noqa: C419
            if not (numbers and least <= len(row) <= most):
                raise ValueError("a saved row that waits does not fit its model")


def _length(name: str, span: Any) -> float:
    if span is None:
        return 0.0
    length = span.total_seconds() if isinstance(span, timedelta) else span
    is_number = isinstance(length, Real) and not isinstance(length, (bool, np.timedelta64))
    if not is_number or not 0 < float(length) < 1e18:
        raise ValueError(f"{name} is {span!r}; expected a positive number of rows or a timedelta")
    return float(length)
