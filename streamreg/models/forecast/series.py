"""One series on its grid: when it refits, and which fit each forecast comes from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamreg.kernels.forecast.recent import COLUMNS, LAG_TERMS, SPREAD_TERMS, Recent
from streamreg.models.forecast.baseline import TARGETS, Baseline, BaselineFit
from streamreg.models.forecast.calendar import Anniversaries, Dates, waves
from streamreg.models.forecast.grid import DAY, YEAR, Grid
from streamreg.models.forecast.leads import Forecasts, Leads, LeadsFit
from streamreg.models.forecast.scores import SUMS, score_sums
from streamreg.table import Floats

SLOT, FIT, OBSERVED, Y, CHANGE, ERROR, SIZE, SIGNED, LOW, HIGH = range(len(COLUMNS))
# The columns of `ahead`, as the kernel reads them.
_AHEAD, _WEEKEND, _HOUR = 12, 4, 11
_HALF_LIFE_DAYS, _LEAST_HALF_LIFE_STEPS = 120, 700


@dataclass
class Fit:
    """All the coefficients that were in force from slot `start` on."""

    start: float
    baseline: BaselineFit
    leads: LeadsFit
    times: Floats | None = field(default=None, init=False)
    """What the time alone decides, for the slots that this fit is usually asked about."""


class Series:
    """Rows wait in a stretch of slots, and are learned together when a later row comes.

    A forecast is made from its origin, the last step before it that had a target, by the fit that
    was in force at that step. The waiting rows are origins and lags at once, so nothing is stale
    but the coefficients. Fits are kept until all of their forecasts have been scored.
    """

    def __init__(self, grid: Grid, horizon: int, first: float, magnitude: float) -> None:
        self.grid, self.horizon = grid, horizon
        self.season, self.cycle = grid.seasons
        self.recent = Recent(self.season, self.cycle, YEAR / grid.step)
        self.baseline = Baseline.start(grid, first, magnitude)
        self.leads = Leads.start(horizon)
        self.anniversaries = Anniversaries()
        self.fits = [Fit(0.0, self.baseline.fit(), self.leads.fit())]
        self.first_fit = 0
        """The number of `fits[0]`."""
        self.scores = np.zeros((len(self.leads.leads), SUMS))
        self.steps_learned = self.settled = self.late_rows = 0
        """`settled` counts the rows of `recent` that have been learned."""
        self.start = 0.0
        self.waiting = np.zeros((2, 1, 1))
        """For each slot from `start`: the sums of y and each input, and their counts."""
        self.followed = 0
        """`recent` is up to date with the waiting slots before this one."""
        self._all_scores: Floats | None = None

    @property
    def longest_wait(self) -> int:
        return max(24 if self.grid.within_day else self.season, self.horizon // 8)

    def take(self, slots: Floats, x: Floats, y: Floats) -> Iterator[slice]:
        """Take in rows, yielding each run of them at a moment when their forecasts can be had."""
        if missing := 1 + x.shape[1] - self.waiting.shape[2]:
            # A new input was zero in the rows so far.
            added = np.repeat(self.waiting[:, :, :1] * [[[0]], [[1]]], missing, axis=2)
            self.waiting = np.concatenate([self.waiting, added], axis=2)
        values = np.concatenate([y[:, None], x], axis=1)
        falls = ((slots[1:] < slots[:-1]).nonzero()[0][::-1] + 1).tolist()
        row = 0
        while row < len(y):
            if slots[row] < self.start:
                yield slice(row, row + 1)
                self._take_late(slots[row : row + 1], values[row : row + 1])
                row += 1
                continue
            if slots[row] >= self.start + self.waiting.shape[1]:
                self._settle(float(slots[row]))
            while falls and falls[-1] <= row:
                falls.pop()
            rising = slots[row : falls[-1] if falls else None]
            run = slice(row, row + int(rising.searchsorted(self.start + self.waiting.shape[1])))
            self._wait(slots[run], values[run])
            yield run
            row = run.stop

    def history(self) -> Floats:
        """The latest steps, with the waiting ones."""
        if self.followed < self.waiting.shape[1]:
            recent, fit = self.recent, self.fits[-1]
            waiting = recent.steps[self.settled : recent.count, SLOT]
            recent.count = self.settled + int(waiting.searchsorted(self.start + self.followed))
            slots, x, y = self._waiting_rows(self.followed)
            recent.extend(slots, y, self._ahead(fit, slots, x), self.first_fit + len(self.fits) - 1)
            self.followed = self.waiting.shape[1]
        steps: Floats = self.recent.steps[: self.recent.count]
        return steps

    def origins(self, slots: Floats) -> Any:
        """For each slot, the last row of `history` that is not after it, or −1."""
        return self.history()[:, SLOT].searchsorted(slots, "right") - 1

    def issue(self, slots: Floats, x: Floats, rows: Any, origins: Any) -> Forecasts:
        """The forecast of each of these `rows` of `slots` and `x`, from its origin."""
        known, leads = self.history().take(origins, axis=0), self.leads.leads
        numbers = np.maximum(known[:, FIT].astype(np.intp) - self.first_fit, 0)
        fits = self.fits[(first := numbers.min()) : numbers.max() + 1]
        targets, numbers = slots[rows], numbers - first
        distance = np.abs(targets - known[:, SLOT])
        lead = np.minimum(leads.searchsorted(distance), len(leads) - 1)
        ahead = _pick([self._ahead(fit, slots, x) for fit in fits], numbers, rows)
        lags, spreads = np.empty((len(rows), len(LAG_TERMS))), np.empty((len(rows), SPREAD_TERMS))
        naive, hour = np.empty(len(rows)), ahead[:, _HOUR].astype(np.intp)
        self.recent.terms(origins, targets, ahead, lags, spreads, naive)
        coef = LeadsFit(_pick([fit.leads.table for fit in fits], numbers, lead))
        stretch = 1.0
        if distance.max() > self.horizon:
            # Past the horizon the latest steps count for less, and errors grow as a random walk's.
            beyond = np.maximum(distance - self.horizon, 0.0)
            lags *= 0.5 ** (beyond / max(self.horizon, self.season))[:, None]
            stretch = np.sqrt(1 + beyond / self.horizon)
        floor = np.where(known[:, SIGNED], -np.inf, 0.0)
        mean = np.maximum(ahead[:, 0] + np.vecdot(lags, coef.lag_coef), floor)
        least = 0.05 * spreads[:, 0] + 1e-150
        raw_scale = stretch * np.maximum(np.vecdot(spreads, coef.spread_coef), least)
        scale = raw_scale * coef.hour_factors[np.arange(len(rows)), hour]
        made_of = lead, hour, ahead[:, 0], lags, spreads
        return Forecasts(*made_of, mean, raw_scale, scale, coef.quantiles, floor, naive)

    def all_scores(self) -> Floats:
        """`scores`, with the waiting rows."""
        if self._all_scores is None:
            found = self._issued_for_waiting()
            self._all_scores = self.scores + self._score(*found) if found else self.scores
        return self._all_scores

    def _wait(self, slots: Floats, values: Floats) -> None:
        places, known = (slots - self.start).astype(np.intp), ~np.isnan(values)
        np.add.at(self.waiting[0], places, np.where(known, values, 0.0))
        np.add.at(self.waiting[1], places, known)
        self.followed, self.late_rows = min(self.followed, int(places[0])), 0
        self._all_scores = None

    def _waiting_rows(self, first: int = 0) -> tuple[Floats, Floats, Floats]:
        """Their slots, inputs and targets. The rows of one slot are averaged."""
        places = first + self.waiting[1, first:, 0].nonzero()[0]
        sums, counts = self.waiting[:, places]
        means = sums / np.where(counts, counts, np.nan)
        return self.start + places.astype(float), means[:, 1:], means[:, 0].copy()

    def _take_late(self, slots: Floats, values: Floats) -> None:
        """A row from before the waiting ones can teach only the baseline, which needs no order.

        Once such rows outnumber the steps that lie ahead of them, those had the wrong times.
        """
        history = self.history()
        kept = int(history[:, SLOT].searchsorted(slots[0]))
        self.late_rows += 1
        if self.late_rows > len(history) - kept:
            self.settled = self.recent.count = min(kept, self.settled)
            self._open(float(slots[0]))
            self._wait(slots, values)
        else:
            y = np.clip(values[:, 0], history[-1, LOW], history[-1, HIGH])
            self.baseline.learn(Dates.of(self.grid.seconds(slots)), values[:, 1:], y, np.zeros(1))

    def _open(self, start: float) -> None:
        # Refits come often at first, when each row still tells much.
        length = min(max(self.steps_learned // 5, 1), self.longest_wait)
        self.start, self.followed = start, 0
        self.waiting = np.zeros((2, length, self.waiting.shape[2]))

    def _settle(self, start: float) -> None:
        """Learn the waiting rows, refit, and begin to wait again from `start`."""
        # All at once, so that the rounding does not depend on when forecasts were asked for.
        self.followed = 0
        history, (slots, x, _) = self.history(), self._waiting_rows()
        if len(slots):
            steps, at = history[self.settled :], Dates.of(self.grid.seconds(slots))
            if found := self._issued_for_waiting():
                self._learn_leads(*found, len(slots))
            self.anniversaries.learn(at.day, steps[:, ERROR], steps[:, SIZE])
            rows = self.baseline.learn(at, x, steps[:, Y], steps[:, CHANGE])
            self.fits.append(Fit(start, self.baseline.fit(rows), self.leads.fit()))
            self.steps_learned += len(slots)
            oldest = max(int(self.origins(slots[-1] + 1 - self.horizon)), 0)
            unneeded = max(int(history[oldest, FIT]) - self.first_fit, 0)
            self.fits, self.first_fit = self.fits[unneeded:], self.first_fit + unneeded
            self.recent.keep_last(2 * (self.cycle + self.horizon))
            self.settled = self.recent.count
        self._open(start)

    def _issued_for_waiting(self) -> tuple[Forecasts, Floats, Any] | None:
        """Each waiting row's forecasts at each lead, its row of `history`, and those to score."""
        (slots, x, _), leads, history = self._waiting_rows(), self.leads.leads, self.history()
        origins = self.origins(slots[:, None] - self.leads.distances(slots))
        # After a gap, the origin that is further back than one lead belongs to a later lead.
        own = slots[:, None] - history[origins, SLOT] <= np.append(leads[:-1], np.inf)
        rows, lead = ((origins >= 0) & own).nonzero()
        if not len(rows):
            return None
        origins = origins[rows, lead]
        warm = origins + 1 + self.steps_learned - self.settled >= 2 * self.season
        return self.issue(slots, x, rows, origins), history[self.settled + rows, : Y + 1], warm

    def _score(self, issued: Forecasts, steps: Floats, warm: Any) -> Floats:
        return score_sums(issued, steps[:, OBSERVED], warm, len(self.scores))

    def _learn_leads(self, issued: Forecasts, steps: Floats, warm: Any, count: int) -> None:
        self.scores += self._score(issued, steps, warm)
        half_life = max(_HALF_LIFE_DAYS * DAY / self.grid.step, _LEAST_HALF_LIFE_STEPS)
        self.leads.learn(issued, steps[:, Y], count, self.season, half_life)

    def _ahead(self, fit: Fit, slots: Floats, x: Floats) -> Floats:
        """What the baseline of `fit` says of these slots, as the kernel takes it."""
        places, reach = (slots - fit.start).astype(np.intp), self.longest_wait + self.horizon
        if len(places) and places.min() >= 0 and places.max() < reach <= 400:
            if fit.times is None:
                fit.times = self._of_times(fit, fit.start + np.arange(reach, dtype=float))
            times = fit.times.take(places, axis=0)
        else:
            times = self._of_times(fit, slots)
        ahead = times[:, :_AHEAD].copy()
        fit.baseline.predict(times[:, _AHEAD:], x, ahead)
        return ahead

    def _of_times(self, fit: Fit, slots: Floats) -> Floats:
        at = Dates.of(self.grid.seconds(slots))
        own = fit.baseline.of_times(at)
        times = np.zeros((len(slots), _AHEAD + own.shape[1]))
        times[:, _AHEAD:] = own
        if self.grid.within_day:
            times[:, _WEEKEND], times[:, _HOUR] = at.weekend, at.of_day * 24 % 24
            times[:, 5:7], times[:, 7] = waves(at.of_day, 1), own[:, TARGETS + 4] / 2
        elif self.grid.step <= DAY:
            times[:, 7], times[:, _HOUR] = at.weekend, at.weekday
        times[:, 8:11] = self.anniversaries.recall(at.day)
        return times


def _pick(tables: list[Floats], numbers: Any, rows: Any) -> Floats:
    """Row `rows[i]` of table `numbers[i]`, for each i."""
    only = len(tables) == 1
    picked: Floats = tables[0].take(rows, axis=0) if only else np.array(tables)[numbers, rows]
    return picked
