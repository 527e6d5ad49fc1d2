"""The terms that depend on the time alone."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from streamreg.models.forecast.grid import DAY, MINUTE, WEEK, YEAR, Grid
from streamreg.table import Floats

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# The days whose hours may differ from those of the other days of their kind.
_OWN_HOURS = (0, 4, 5)
_YEARS_KEPT = 3
_MONTHS_BACK = np.r_[1:12, 12 * np.arange(1, _YEARS_KEPT + 1)]


class Dates(NamedTuple):
    """Where some times lie in the calendar. `of_day` and `of_year` run from 0 to 1."""

    day: Any
    weekday: Any
    weekend: Floats
    of_day: Floats
    of_year: Floats

    @staticmethod
    def of(seconds: Floats) -> Dates:
        day, rest = np.divmod(seconds, DAY)
        days = day.astype(np.intp)
        weekday = (days + 3) % 7
        return Dates(days, weekday, (weekday >= 5).astype(float), rest / DAY, seconds / YEAR % 1)


class Calendar:
    """The calendar terms for one step. A term's penalty is in rows that say that it is zero."""

    def __init__(self, step: float) -> None:
        grid = Grid(0.0, step)
        season = grid.seasons[0]
        self.within_day, self._by_weekday = grid.within_day, step < WEEK
        # The daily profile is by the minute at most, or steps of 1 ms would take gigabytes.
        self.per_day = max(round(DAY / max(step, MINUTE)), 1)
        self._hours, self._weekend_hours = min(self.per_day, 48), min(self.per_day, 24)
        self._waves = max(min(5, self.per_day // 2), 1)
        self._yearly_waves = 2 if self.within_day else 4 if step < WEEK else 10
        groups: list[tuple[list[str], float]] = []
        if self._by_weekday:
            groups += [([f"weekday={day}" for day in WEEKDAYS], 1.0 if self.within_day else 0.1)]
            groups += [(["weekend"], 0.03)]
        yearly = _wave_names("year", self._yearly_waves)
        groups += [(yearly, 5.0 * season if self.within_day else 5.0)]
        if self.within_day:
            groups += [(_hour_names(self._hours), 0.03)]
            groups += [([f"{name}*weekend" for name in _hour_names(self._weekend_hours)], 0.1)]
            daily = _wave_names("hour", self._waves)
            groups += [([f"{name}*{WEEKDAYS[d]}" for d in _OWN_HOURS for name in daily], 3.0)]
            both = [f"{a}*{b}" for a in _wave_names("year", 1) for b in daily[:4]]
            groups += [(both, float(season))]
        self.names = [name for names, _ in groups for name in names]
        self.penalties = np.array([penalty for names, penalty in groups for _ in names])

    def terms(self, at: Dates) -> Floats:
        """A column for each of `names`."""
        days, weekend = np.eye(7)[at.weekday], at.weekend[:, None]
        yearly = waves(at.of_year, self._yearly_waves)
        parts = [days, weekend, yearly] if self._by_weekday else [yearly]
        if self.within_day:
            daily = waves(at.of_day, self._waves)
            parts += [_round_hats(at.of_day, self._hours)]
            parts += [_round_hats(at.of_day, self._weekend_hours) * weekend]
            parts += [products(days[:, _OWN_HOURS], daily), products(yearly[:, :2], daily[:, :4])]
        return np.concatenate(parts, axis=1)


calendar_for = lru_cache(maxsize=32)(Calendar)


class Anniversaries:
    """How far each day of the last few years lay from the days before it. Holidays show in that."""

    def __init__(self) -> None:
        self.last_day = 0
        self.errors = np.zeros(0, np.float32)
        """The relative error of each day up to `last_day`, less the recent days'. 0 in gaps."""
        self.sums = [0.0, 0.0, 0.0]
        """The last day's errors and sizes so far, and the recent days' relative error."""

    def learn(self, days: Any, errors: Floats, sizes: Floats) -> None:
        for day, error, size in zip(days.tolist(), errors.tolist(), sizes.tolist(), strict=True):
            if day != self.last_day or not len(self.errors):
                self._move_to(day)
            self.sums[0] += error
            self.sums[1] += size

    def _move_to(self, day: int) -> None:
        error, size, recent = self.sums
        if size:
            self.errors[-1] = unusual = min(max(error / size - recent, -1.5), 1.5)
            recent += 0.2 * unusual
        kept, ahead = 366 * (_YEARS_KEPT + 1), day - self.last_day if len(self.errors) else 1
        grown = np.append(self.errors, np.zeros(min(max(ahead, 0), kept), np.float32))
        self.errors = grown[: max(len(grown) + min(ahead, 0), 1)][-kept:].copy()
        self.last_day, self.sums = day, [0.0, 0.0, recent]

    def recall(self, days: Any) -> Floats:
        """For each day, three sums of earlier errors: on its date in earlier years, on the weekday
        nearest that, and on its day of the last twelve months, where a payday shows.
        """
        if not len(self.errors):
            return np.zeros((len(days), 3))
        dates, back = days.astype("datetime64[D]")[:, None], np.arange(1, _YEARS_KEPT + 1)
        months = dates.astype("datetime64[M]")
        same_day = ((months - _MONTHS_BACK) + (dates - months)).astype(np.intp)
        places = np.hstack([same_day, days[:, None] - 364 * back]) - self.last_day - 1
        known = (places < 0) & (places >= -len(self.errors))
        errors, fading = self.errors[places * known] * known, 0.6**back
        by_date, by_weekday = errors[:, 11:-_YEARS_KEPT] @ fading, errors[:, -_YEARS_KEPT:] @ fading
        by_month = errors[:, :12].sum(axis=1) / (known[:, :12].sum(axis=1) + 1)
        return np.column_stack([by_date, by_weekday, by_month])


def waves(phase: Floats, count: int) -> Floats:
    """The sine and the cosine of each of the first harmonics."""
    return np.exp(2j * np.pi * phase[:, None] * np.arange(1, count + 1)).view(float)[
        :, np.arange(2 * count) ^ 1
    ]


def products(left: Floats, right: Floats) -> Floats:
    """Each column of `left` times each of `right`."""
    width = left.shape[1] * right.shape[1]
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), width)


def _round_hats(phase: Floats, count: int) -> Floats:
    """Hat functions at `count` even points of a circle."""
    apart = np.abs(phase[:, None] * count - np.arange(count))
    # Rounded, so that a time on a point has nothing of its neighbours.
    hats: Floats = np.maximum(1 - np.minimum(apart, count - apart), 0.0).round(9)
    return hats


def _hour_names(count: int) -> list[str]:
    return ["hour={:02}:{:02}".format(*divmod(1440 * k // count, 60)) for k in range(count)]


def _wave_names(period: str, count: int) -> list[str]:
    multiples = [period if k == 1 else f"{k}·{period}" for k in range(1, count + 1)]
    return [f"{wave}({multiple})" for multiple in multiples for wave in ("sin", "cos")]
