"""Forgetting, as models and metrics share it: a half-life and a window, in rows or in time."""

from __future__ import annotations

from datetime import timedelta
from numbers import Real
from typing import Any

import cython
import numpy as np

from streamreg.kernels.limits import EARLIEST_TIME

if not cython.compiled:
    from math import exp2


class Clock:
    """Counts rows and keeps the latest time seen, which never goes back.

    A row's tick is its place on the half-life's scale, and its key its place on the window's.
    A row has weight 2^(−age/half_life), and is in the window while its age is under `window`.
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
        self.rows = 0.0
        self.now: float = EARLIEST_TIME

    def restarted(self) -> Clock:
        return Clock(*self.spans)

    def advance(self, t: float) -> None:
        """Count a row, and set its `row_tick`, `row_key` and `row_horizon`."""
        self.rows += 1
        if self.needs_time and t > self.now:
            self.now = t
        self.row_tick = t if self.half_life_in_time else self.rows
        self.row_key = t if self.window_in_time else self.rows
        self.row_horizon = self.horizon()

    def tick(self) -> float:
        return self.now if self.half_life_in_time else self.rows

    def key(self) -> float:
        return self.now if self.window_in_time else self.rows

    def horizon(self) -> float:
        """Rows whose key is no greater than this have left the window."""
        return self.key() - self.window

    def decay(self, age: float) -> float:
        if age <= 0 or self.half_life == 0:
            return 1.0
        return self.one_step if age == 1 else exp2(-age / self.half_life)


def _length(name: str, span: Any) -> float:
    if span is None:
        return 0.0
    length = span.total_seconds() if isinstance(span, timedelta) else span
    is_number = isinstance(length, Real) and not isinstance(length, (bool, np.timedelta64))
    if not is_number or not 0 < float(length) < 1e18:
        raise ValueError(f"{name} is {span!r}; expected a positive number of rows or a timedelta")
    return float(length)
