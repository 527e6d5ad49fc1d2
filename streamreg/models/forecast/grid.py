"""A series' steps and seasons, as its times show them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from streamreg.table import Floats

MINUTE, HOUR, DAY, WEEK, YEAR = 60.0, 3600.0, 86_400.0, 604_800.0, 31_556_952.0
MONTH = YEAR / 12
_USUAL_STEPS = np.array(
    [0.001, 0.01, 0.1, 1, 2, 5, 10, 15, 20, 30]
    + [MINUTE * n for n in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [HOUR * n for n in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, 2 * DAY, WEEK, 2 * WEEK, MONTH, 3 * MONTH, 6 * MONTH, YEAR]
)
_MONTHS_AND_YEARS = DAY * np.array([31, 92, 365])


@dataclass(frozen=True)
class Grid:
    """Slot k is the local time `origin` + k·`step`, in seconds."""

    origin: float
    step: float

    def slots(self, seconds: Floats) -> Floats:
        return np.rint((seconds - self.origin) / self.step)

    def seconds(self, slots: Floats) -> Floats:
        return self.origin + slots * self.step

    def dates(self, slots: Floats) -> Floats:
        """`seconds`, but that steps of whole months keep to the origin's day of the month."""
        months = round(self.step / MONTH)
        if self.step != months * MONTH:
            return self.seconds(slots)
        days, time_of_day = divmod(self.origin, DAY)
        first = np.datetime64(int(days), "D")
        month = first.astype("datetime64[M]")
        each = month + (months * slots).astype(int)
        found = (each + 1).astype("datetime64[D]") - 1
        if first + 1 < month + 1:
            found = np.minimum(each + (first - month), found)
        return np.asarray(found.astype(float) * DAY + time_of_day)

    @property
    def within_day(self) -> bool:
        return self.step <= DAY / 2

    @property
    def seasons(self) -> tuple[int, int]:
        """The steps in a season, and in a cycle of several seasons.

        These are a day and a week, a week and four weeks, or about a month and a year.
        """
        if self.step < MINUTE:
            # A week of such steps is too much to keep.
            return 60, 3600
        if self.within_day:
            return round(DAY / self.step), round(WEEK / self.step)
        if self.step <= WEEK / 2:
            return round(WEEK / self.step), 4 * round(WEEK / self.step)
        return max(round(MONTH / self.step), 2), max(round(YEAR / self.step), 4)


def find_step(seconds: Floats) -> float:
    """The usual distance between these times, which may have gaps, repeats and jitter.

    >>> find_step(np.array([0, 1802, 3599, 3599, 9000, 10_801]))
    1800.0
    """
    gaps = np.sort(np.diff(np.unique(seconds)))
    if not len(gaps):
        return HOUR
    # A missing row makes a long gap, and an extra row two short ones. The first is more common.
    short = gaps[len(gaps) // 3]
    near = gaps[(gaps > short / 1.5) & (gaps < short * 1.5)]
    # Two months or years in a row may be equally long.
    if near[0] == near[-1] >= _USUAL_STEPS[0] and short not in _MONTHS_AND_YEARS:
        return float(short)
    return float(_USUAL_STEPS[np.abs(np.log(_USUAL_STEPS) - math.log(np.median(near))).argmin()])
