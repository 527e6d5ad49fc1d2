"""One series from its first row on: it finds the step, and answers for checked rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from streamreg.calendars import check_timezone, local_seconds
from streamreg.kernels.base.signals import let_signals_in
from streamreg.models.forecast import saving
from streamreg.models.forecast.grid import Grid, find_step
from streamreg.models.forecast.inputs import Given, Inputs
from streamreg.models.forecast.series import SLOT, Series
from streamreg.models.forecast.soundness import require, require_floats
from streamreg.state import Count, typed
from streamreg.table import Floats

MAX_HORIZON = 10_080
# The step is final after this many different times, or this many rows.
_FIRST_TIMES, _FIRST_ROWS = 64, 1 << 15
# So many forecasts are made in one call, and so many rows learned before Ctrl-C may come in.
_PART = 4096


class Tracker:
    """The first rows are kept. Each time that they have doubled, the step and the size of the
    target are judged again, and if either was wrong the rows are learned afresh.

    Forecasts come as one array: the means, and for a `level` the lower and the upper bounds.
    """

    def __init__(self, horizon: int | timedelta, zone: str | None, country: str | None) -> None:
        self.horizon, self.zone, self.country = horizon, zone, country
        self.inputs = Inputs({(None, country): 0} if country else {})
        self.series: Series | None = None
        self.rows = 0
        self.interruptible = False
        """Whether Ctrl-C may end a long block. Among other series it would leave no first rows."""
        self.last_time = self.restarted = -math.inf
        """The local times of the last row given, and of the latest one that was learned afresh."""
        self.magnitude = 0.0
        self.first: Floats | None = np.empty((0, 2))
        """The local time, target and inputs of each row, until the step is final."""

    def learn(self, given: Given) -> None:
        for _ in self._take(given):
            pass

    def forecast(self, given: Given, level: float | None) -> Floats:
        """Each row's forecast from the last step before it. With nothing learned it is 0 ± ∞."""
        rows = len(given.y)
        if self.series is None or not rows:
            return np.repeat([[0.0], [-np.inf], [np.inf]][: 3 if level else 1], rows, axis=1)
        if rows <= _PART:
            return self._issue(given, level, None)[..., 0]
        parts = [given.take(slice(k, k + _PART)) for k in range(0, rows, _PART)]
        return np.concatenate([self._issue(part, level, None)[..., 0] for part in parts], axis=1)

    def forecast_learn(self, given: Given, level: float | None, every_lead: bool) -> Floats:
        """What had been forecast of each row, by rows and leads. NaN where nothing had been."""
        missing, pieces = np.isnan(given.y), []
        cuts = [0, *(np.flatnonzero(missing[1:] != missing[:-1]) + 1).tolist(), len(missing)]
        for start, stop in pairwise(cuts):
            part = given.take(slice(start, stop))
            unlearned = [slice(0, stop - start)] if missing[start:stop].any() else []
            for rows in unlearned or self._take(part):
                if self.series is not None:
                    leads = self.series.horizon if every_lead else 1
                    for k in range(rows.start, rows.stop, step := _PART // leads + 1):
                        some = part.take(slice(k, min(k + step, rows.stop)))
                        pieces.append((start + k, self._issue(some, level, leads)))
        width = self.steps_ahead if every_lead else 1
        found = np.full((3 if level else 1, len(missing), width), np.nan)
        for row, piece in pieces:
            found[:, row : row + piece.shape[1], : piece.shape[2]] = piece[..., :width]
        return found

    @property
    def steps_ahead(self) -> int:
        if self.series is not None:
            return self.series.horizon
        return self.horizon if isinstance(self.horizon, int) else 1

    def next_seconds(self, count: int | None = None) -> Floats:
        """The epoch times of the steps after the last row, by default up to the horizon."""
        count = self.steps_ahead if count is None else count
        if self.series is None:
            return np.zeros(count)
        grid = self.series.grid
        last = max(self.series.history()[-1, SLOT], grid.slots(np.array(self.last_time)))
        return self.epoch_seconds(last + np.arange(1.0, count + 1))

    def epoch_seconds(self, slots: Floats) -> Floats:
        assert self.series is not None
        seconds = local = self.series.grid.dates(slots)
        for _ in range(2):
            seconds = local - (local_seconds(seconds, self.zone) - seconds)
        return seconds

    def _issue(self, given: Given, level: float | None, leads: int | None) -> Floats:
        """By rows and leads. With no `leads`, from the last step before each row, or the first."""
        series, count = self.series, leads or 1
        assert series is not None
        local = local_seconds(given.seconds, self.zone)
        slots, x = series.grid.slots(local), self.inputs.values(given.table, local, self.country)
        before = (slots[:, None] - np.arange(1, count + 1)).ravel() if count > 1 else slots - 1
        origins = series.origins(before)
        rows = np.arange(len(origins)) // count
        issued = series.issue(slots, x, rows, np.maximum(origins, 0))
        found = np.array([issued.mean, *(issued.bounds(level) if level else ())])
        if leads:
            since = series.grid.slots(np.array(self.restarted)) if leads > 1 else -np.inf
            found[:, (origins < 0) | (series.history()[origins, SLOT] < since)] = np.nan
        return found.reshape(-1, len(slots), count)

    def _take(self, given: Given) -> Iterator[slice]:
        """Learn the rows with a target, yielding runs of them as `Series.take` does."""
        if not len(given.y):
            return
        if not self.rows:
            self.zone = self.zone or given.zone
        local, known = local_seconds(given.seconds, self.zone), ~np.isnan(given.y)
        last_time = float(local[-1])
        if not known.all():
            given, local = given.take(known), local[known]
        start, y = 0, given.y
        while start < len(y):
            if self.interruptible and start >= _PART:
                let_signals_in()
            room = _PART if self.first is None else (1 << self.rows.bit_length()) - self.rows
            part = slice(start, min(start + room, len(y)))
            table = given.table.take(part)
            self.inputs.adopt(table, given.block)
            x = self.inputs.values(table, local[part], self.country)
            if self.series is not None:
                for run in self.series.take(self.series.grid.slots(local[part]), x, y[part]):
                    yield slice(start + run.start, start + run.stop)
            self.rows += len(x)
            self.last_time, start = float(local[part.stop - 1]), part.stop
            if self.first is not None:
                wider = np.pad(self.first, [(0, 0), (0, 2 + x.shape[1] - self.first.shape[1])])
                self.first = np.concatenate([wider, np.column_stack([local[part], y[part], x])])
                if self.rows.bit_count() == 1:
                    self._reconsider(self.first)
        self.last_time = last_time

    def _reconsider(self, first: Floats) -> None:
        local, y, x = first[:, 0], first[:, 1], first[:, 2:]
        step, magnitude = find_step(local), float(np.abs(y).mean())
        alike = self.magnitude / 4 <= magnitude <= 4 * self.magnitude
        if self.series is None or step != self.series.grid.step or not alike:
            horizon = self.horizon
            if isinstance(horizon, timedelta):
                horizon = min(math.ceil(horizon.total_seconds() / step - 1e-9), MAX_HORIZON)
            self.series = Series(
                Grid(float(local[0]), step), max(horizon, 1), float(y[0]), magnitude
            )
            self.magnitude, self.restarted = magnitude, float(local[-1])
            for _ in self.series.take(self.series.grid.slots(local), x, y):
                pass
        if len(np.unique(local)) >= _FIRST_TIMES or len(local) >= _FIRST_ROWS:
            self.first = None

    def get_state(self) -> dict[str, Any]:
        return {
            "zone": self.zone,
            "inputs": list(self.inputs.columns),
            "rows": self.rows,
            "marks": [self.last_time, self.restarted, self.magnitude],
            "first": self.first,
            "series": self.series and saving.describe(self.series),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.zone, self.rows, self.first = state["zone"], state["rows"], state["first"]
        self.inputs = Inputs({tuple(column): j for j, column in enumerate(state["inputs"])})
        self.last_time, self.restarted, self.magnitude = state["marks"]
        typed([self.last_time, self.restarted, self.magnitude], [Real])
        typed([label for _, label in self.inputs.columns], [str | None])
        if self.zone is not None:
            check_timezone(self.zone)
        saved, inputs = state["series"], len(self.inputs.columns)
        require(inputs == len(state["inputs"]), not self.rows or abs(self.last_time) < 1e12)
        if self.first is not None:
            require_floats(self.first, self.rows, None)
            require(2 <= self.first.shape[1] <= 2 + inputs)
        require((saved is None) == (typed(self.rows, Count) == 0))
        require(saved is None or 1 <= typed(saved["horizon"], Count) <= MAX_HORIZON)
        self.series = None if saved is None else saving.rebuild(saved, inputs)
