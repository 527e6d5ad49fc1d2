"""A series' latest steps, and the terms that a forecast takes from them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np

if not cython.compiled:
    from math import fabs, pow, sqrt

    # What is kept of a step. The .pxd has the same names, in this order, for the compiler.
    SLOT, FIT, OBSERVED, Y, CHANGE, ERROR, SIZE, SIGNED, LOW, HIGH, COUNT, DAY_OFF = range(12)
    RELATIVE, MAGNITUDE, QUICK_ERROR, QUICK_SIZE, SEASON_ERROR, SEASON_SIZE = range(12, 18)
    CYCLE_ERROR, BY_SEASON, BY_CYCLE, USUAL_MISS, SEASONAL_MISS = range(18, 23)
    USUAL_JUMP, QUICK_JUMP, AS_WEEKEND, CONTRASTS, WIDTH = range(23, 28)
    # What the baseline says of a step, in `ahead`.
    MEAN, LINEAR, LOGARITHMIC, DRIFT, OFF, SINE, COSINE, CONTRAST = range(8)
    SAME_DATE, SAME_WEEKDAY, DAY_OF_MONTH, HOUR = range(8, 12)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

# The first columns of `Recent.steps`, which Python reads.
COLUMNS = ("slot", "fit", "observed", "y", "change", "error", "size", "signed", "low", "high")
# An error is the target less its baseline. A scaled one is in proportion to the baseline ahead.
LAG_TERMS = (
    "last error",
    "last error[t-1]",
    "last error, scaled",
    "last error, scaled, by sin(hour)",
    "last error, scaled, by cos(hour)",
    "last error, by its relative size",
    "abs(last error)",
    "abs(last error), scaled",
    "last y - baseline",
    "abs(change of the baseline)",
    "last change",
    "last change of the error, capped",
    "usual change",
    "usual change, by the last error",
    "abs(usual change)",
    "recent errors, scaled",
    "today's errors, as a weekend",
    "season's errors",
    "season's errors, scaled",
    "cycle's errors",
    "linear fit - baseline",
    "logarithmic fit - baseline",
    "usual size",
    "this date in earlier years",
    "this weekday in earlier years",
    "this date in earlier years, as a weekend",
    "this weekday in earlier years, as a weekend",
    "error a season ago",
    "y a season ago - baseline",
    "last y a season ago - last y",
    "last change a season ago",
    "errors at this point of the season",
    "errors at the last point of the season",
    "error a cycle ago",
    "y a cycle ago - baseline",
    "last y a cycle ago - last y",
    "last change a cycle ago",
    "errors at this point of the cycle",
    "errors at the last point of the cycle",
    "last error, scaled by the hours' usual errors",
    "this day of earlier months",
)
SPREAD_TERMS = 7
# A value's size is itself plus this share of the usual one, so that ratios stay sane near zero.
FLOOR = 0.1
# A target counts as at most this many ranges outside the range so far, which then grows.
WILD = 2.0
# In a seasonal average an error counts as at most this many usual ones, or a holiday would echo.
CAP = 3.0


def rate(half_life: float, count: float) -> float:
    """The step of a moving average, which is the plain mean at first."""
    return max(1 - pow(0.5, 1 / half_life), 1 / count)


def capped(value: float, most: float) -> float:
    return min(max(value, -most), most)


def size_of(step: Doubles, value: float) -> float:
    """What errors about `value` are in proportion to, as known at `step`."""
    size = step[MAGNITUDE] if step[SIGNED] else max(value, 0.0) + FLOOR * step[MAGNITUDE]
    return max(size, 1e-150)


class Recent:
    """One row of `steps` for each step that had a target, in order, so that a gap takes no room.

    A row holds moving averages of the rows up to it. So the terms of a forecast from any origin
    can be had later, exactly as they were. `season`, `cycle` and `year` are in steps.
    """

    def __init__(self, season: float, cycle: float, year: float) -> None:
        self.season, self.cycle, self.year = season, cycle, year
        self.steps = np.zeros((0, WIDTH))
        self.count = 0

    def keep_last(self, count: int) -> None:
        """Forget the rows before these, in place."""
        count = min(count, self.count)
        self.steps[:count] = self.steps[self.count - count : self.count]
        self.count = count

    def extend(self, slots: Floats, y: Floats, ahead: Floats, fit: float) -> None:
        """Add steps that are later than the last one. `fit` numbers the baseline of `ahead`."""
        if self.count + slots.shape[0] > len(self.steps):
            room = np.zeros((slots.shape[0] + 8, WIDTH))
            self.steps = np.concatenate([self.steps[: self.count], room])
        self.view = self.steps
        for i in range(slots.shape[0]):
            step: Doubles = cython.address(self.view[self.count, 0])
            step[SLOT], step[FIT], step[OBSERVED] = slots[i], fit, y[i]
            said = cython.address(ahead[i, 0])
            if self.count:
                self.follow(step, cython.address(self.view[self.count - 1, 0]), said)
            else:
                for k in range(Y, WIDTH):
                    step[k] = 0.0
                step[Y] = step[LOW] = step[HIGH] = y[i]
                self.follow(step, step, said)
            self.count += 1

    def follow(self, step: Doubles, last: Doubles, ahead: Doubles) -> None:
        """Fill in `step` from its target, its baseline and the `last` one."""
        baseline = ahead[MEAN] if self.count else step[OBSERVED]
        step[DAY_OFF] = ahead[OFF]
        step[COUNT] = count = last[COUNT] + 1
        quick, slow = rate(self.season / 6 + 1, count), rate(self.cycle, count)
        seasonal = rate(self.season, count)
        y, reach = step[OBSERVED], WILD * (last[HIGH] - last[LOW])
        if count > self.season and reach > 0:
            y = min(max(y, last[LOW] - reach), last[HIGH] + reach)
        step[Y] = y
        step[LOW] = min(y, last[LOW] + (y - last[LOW]) / (16 * self.cycle))
        step[HIGH] = max(y, last[HIGH] + (y - last[HIGH]) / (16 * self.cycle))
        step[SIGNED] = 1.0 if step[OBSERVED] < 0 else last[SIGNED]
        step[MAGNITUDE] = last[MAGNITUDE] + slow * (fabs(y) - last[MAGNITUDE])
        error, size = y - baseline, size_of(step, baseline)
        step[ERROR], step[SIZE] = error, size
        step[RELATIVE] = capped(error / size, 1.5)
        change = 2 * (y - last[Y]) / (size_of(step, y) + size_of(step, last[Y]))
        step[CHANGE] = change if step[SLOT] == last[SLOT] + 1 else 0.0
        step[QUICK_ERROR] = last[QUICK_ERROR] + quick * (error - last[QUICK_ERROR])
        step[QUICK_SIZE] = last[QUICK_SIZE] + quick * (size - last[QUICK_SIZE])
        step[SEASON_ERROR] = last[SEASON_ERROR] + seasonal * (error - last[SEASON_ERROR])
        step[SEASON_SIZE] = last[SEASON_SIZE] + seasonal * (size - last[SEASON_SIZE])
        step[CYCLE_ERROR] = last[CYCLE_ERROR] + slow * (error - last[CYCLE_ERROR])
        # A regression of the latest errors on the weekend's pattern, which a holiday has.
        step[AS_WEEKEND] = (1 - quick) * last[AS_WEEKEND] + quick * ahead[CONTRAST] * step[RELATIVE]
        step[CONTRASTS] = (1 - quick) * last[CONTRASTS] + quick * ahead[CONTRAST] * ahead[CONTRAST]
        jump = fabs(error - last[ERROR])
        step[USUAL_MISS] = last[USUAL_MISS] + slow * (fabs(error) - last[USUAL_MISS])
        step[USUAL_JUMP] = last[USUAL_JUMP] + slow * (jump - last[USUAL_JUMP])
        step[QUICK_JUMP] = last[QUICK_JUMP] + quick * (jump - last[QUICK_JUMP])
        by_season, by_cycle, miss = 0.0, 0.0, step[USUAL_MISS]
        if self.count:
            day = self.in_step(self.count - 1, step[SLOT], self.season, step[DAY_OFF])
            if day:
                by_season, miss = day[BY_SEASON], day[SEASONAL_MISS]
            week = self.in_step(self.count - 1, step[SLOT], self.cycle, -1.0)
            if week:
                by_cycle = week[BY_CYCLE]
        relative = capped(capped(error, CAP * miss) / size, 1.5)
        step[BY_SEASON] = by_season + 0.2 * (relative - by_season)
        step[BY_CYCLE] = by_cycle + 0.25 * (relative - by_cycle)
        step[SEASONAL_MISS] = miss + 0.15 * (fabs(error) - miss)

    def terms(
        self,
        origins: NDArray[np.intp],
        slots: Floats,
        ahead: Floats,
        lags: Floats,
        spreads: Floats,
        naive: Floats,
    ) -> None:
        """For each forecast of a slot from a row of `steps`: its terms, and the seasonal naive."""
        self.view = self.steps
        for i in range(origins.shape[0]):
            origin, said = origins[i], cython.address(ahead[i, 0])
            self.lag_terms(origin, slots[i], said, cython.address(lags[i, 0]))
            self.spread_terms(origin, slots[i], said, cython.address(spreads[i, 0]))
            # Weekly and monthly series repeat by the year.
            period = self.cycle if self.cycle > 0.9 * self.year else self.season
            same = self.in_step(origin, slots[i], period, -1.0)
            naive[i] = same[OBSERVED] if same else self.view[origin, OBSERVED]

    def lag_terms(self, origin: int, slot: float, ahead: Doubles, out: Doubles) -> None:
        """In the order of `LAG_TERMS`."""
        last: Doubles = cython.address(self.view[origin, 0])
        second: Doubles = cython.address(self.view[max(origin - 1, 0), 0])
        baseline = ahead[MEAN]
        size = size_of(last, baseline)
        error, scaled, lead = last[ERROR], last[RELATIVE] * size, slot - last[SLOT]
        out[0], out[1], out[2] = error, second[ERROR], scaled
        out[3], out[4] = scaled * ahead[SINE], scaled * ahead[COSINE]
        out[5], out[6], out[7] = error * fabs(last[RELATIVE]), fabs(error), fabs(scaled)
        out[8], out[9] = last[Y] - baseline, fabs(last[Y] - error - baseline)
        out[10], out[11] = last[Y] - second[Y], capped(error - second[ERROR], 2 * last[USUAL_JUMP])
        drift = ahead[DRIFT] * size_of(last, last[Y])
        out[12], out[13], out[14] = drift, drift * last[RELATIVE], fabs(drift)
        out[15] = last[QUICK_ERROR] / last[QUICK_SIZE] * size
        today = size if 24 * lead <= ahead[HOUR] * self.season else 0.0
        out[16] = last[AS_WEEKEND] / (last[CONTRASTS] + 0.05) * ahead[CONTRAST] * today
        out[17], out[18] = last[SEASON_ERROR], last[SEASON_ERROR] / last[SEASON_SIZE] * size
        out[19] = last[CYCLE_ERROR]
        out[20], out[21] = ahead[LINEAR] - baseline, ahead[LOGARITHMIC] - baseline
        out[22] = last[MAGNITUDE]
        known = size if lead < 0.98 * self.year else 0.0
        out[23], out[24] = ahead[SAME_DATE] * known, ahead[SAME_WEEKDAY] * known
        out[25], out[26] = out[23] * ahead[CONTRAST], out[24] * ahead[CONTRAST]
        for k in range(27, 40):
            out[k] = 0.0
        day = self.in_step(origin, slot, self.season, -1.0)
        if day:
            self.echo_terms(origin, slot, day, baseline, out + 27)
        like_day = self.in_step(origin, slot, self.season, ahead[OFF])
        if like_day:
            then = self.before(origin, slot - like_day[SLOT])
            out[31], out[32] = like_day[BY_SEASON] * size, then[BY_SEASON] * size
            least = 0.2 * last[USUAL_MISS] + 1e-150
            unusual = capped(error / (then[SEASONAL_MISS] + least), CAP)
            out[39] = unusual * (like_day[SEASONAL_MISS] + least)
        week = self.in_step(origin, slot, self.cycle, -1.0)
        if week:
            self.echo_terms(origin, slot, week, baseline, out + 33)
            then = self.before(origin, slot - week[SLOT])
            out[37], out[38] = week[BY_CYCLE] * size, then[BY_CYCLE] * size
        out[40] = ahead[DAY_OF_MONTH] * size if lead < self.year / 13.1 else 0.0

    def echo_terms(
        self, origin: int, slot: float, same: Doubles, baseline: float, out: Doubles
    ) -> None:
        """Four terms of the `same` point of an earlier period, and of the origin's point in it."""
        then = self.before(origin, slot - same[SLOT])
        out[0], out[1] = same[ERROR], same[Y] - baseline
        out[2] = then[Y] - self.view[origin, Y]
        out[3] = then[Y] - self.latest(origin, then[SLOT] - 1)[Y]

    def spread_terms(self, origin: int, slot: float, ahead: Doubles, out: Doubles) -> None:
        """What the size of the forecast's error may follow. The first is a fair guess by itself."""
        last: Doubles = cython.address(self.view[origin, 0])
        lead = max(fabs(slot - last[SLOT]), 1.0)
        usual = min(last[USUAL_MISS], last[USUAL_JUMP] * sqrt(lead))
        share = usual / last[USUAL_MISS] if usual > 0 else 1.0
        # The first few steps say little about the noise.
        out[0] = usual + last[MAGNITUDE] * (pow(0.8, last[COUNT] - 1) / last[COUNT] ** 2 + 1e-12)
        relative = size_of(last, ahead[MEAN]) / size_of(last, last[MAGNITUDE])
        out[1], out[2] = usual * relative, usual * sqrt(relative)
        out[3] = last[QUICK_JUMP] * sqrt(size_of(last, ahead[MEAN]) / last[QUICK_SIZE])
        like_day = self.in_step(origin, slot, self.season, ahead[OFF])
        out[4] = share * (like_day[SEASONAL_MISS] if like_day else last[USUAL_MISS])
        out[5] = share * fabs(last[ERROR])
        out[6] = share * fabs(ahead[LINEAR] - ahead[LOGARITHMIC])

    def before(self, origin: int, steps: float) -> Doubles:
        """The row that many `steps` before `origin`, or the last one before that."""
        return self.latest(origin, self.view[origin, SLOT] - min(steps, 2 * self.cycle))

    def latest(self, origin: int, slot: float) -> Doubles:
        """Of the rows up to `origin`, the last that is not after `slot`, or else the first."""
        # With no gap since then, the row is this one.
        low = cython.cast(cython.Py_ssize_t, max(origin - (self.view[origin, SLOT] - slot), 0.0))
        low, high = min(low, origin), origin
        if self.view[low, SLOT] == slot:
            high = low
        while low < high:
            middle = (low + high + 1) >> 1
            if self.view[middle, SLOT] <= slot:
                low = middle
            else:
                high = middle - 1
        step: Doubles = cython.address(self.view[low, 0])
        return step

    def in_step(self, origin: int, slot: float, period: float, day_off: float) -> Doubles:
        """The last row up to `origin` that is whole periods before `slot`, or NULL.

        It is on a day of the same kind, unless `day_off` is negative.
        """
        last = self.view[origin, SLOT]
        slot -= period * max(cython.cast(cython.longlong, (slot - last - 1) / period) + 1, 1)
        while slot >= last - 2 * self.cycle:
            step = self.latest(origin, slot)
            if step[SLOT] == slot and (day_off < 0 or step[DAY_OFF] == day_off):
                return step
            slot -= period
        nothing: Doubles = cython.NULL
        return nothing
