"""Forecasts of a series from its own past, the calendar and inputs that are known ahead."""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np

from streamreg.calendars import check_country, check_timezone, checked_option
from streamreg.kernels.forecast.recent import LAG_TERMS
from streamreg.models.forecast.inputs import Given
from streamreg.models.forecast.methods import Forecasting, Groups, as_times
from streamreg.models.forecast.reading import (
    Effect,
    average_slopes,
    calendar_terms,
    effects_of,
    input_terms,
)
from streamreg.models.forecast.series import OBSERVED, SLOT, Series
from streamreg.models.forecast.tracker import MAX_HORIZON, Tracker
from streamreg.spans import Span, as_span


class Forecaster(Forecasting, kind="Forecaster", version=1):
    """Forecasts a series up to `horizon` steps ahead, with nothing to tune.

    A forecast is a baseline plus a correction, and both are ridge regressions read from exact
    states. The baseline's terms are the calendar and a curve for each input, and it serves all
    horizons. Each horizon's correction is a regression on the baseline's recent and seasonal
    errors. The step and the seasons are found from the times.

    Parameters
    ----------
    horizon
        How far ahead forecasts are trained and calibrated: a number of steps, or a duration.
    timezone
        The zone whose clock the series follows, such as "Europe/Paris". By default it is the
        one that the first times carry, or else UTC.
    holidays
        A country such as "US", whose public holidays become an input.

    Examples
    --------
    >>> hours = np.arange(24 * 21)
    >>> load = 100 + 20 * (hours % 24 >= 8)
    >>> model = Forecaster(horizon=24)
    >>> model.learn_many(None, load, t=np.datetime64("2025-01-01T00") + hours)
    >>> model.forecast()[6:10].round()
    array([100., 100., 120., 120.])
    """

    def __init__(
        self, horizon: Span = 24, *, timezone: str | None = None, holidays: str | None = None
    ) -> None:
        span = as_span(horizon, "horizon")
        steps = span is not True and isinstance(span, Integral) and 0 < int(span) <= MAX_HORIZON
        if not (steps or (isinstance(span, timedelta) and span > timedelta(0))):
            raise ValueError(
                f"horizon is {horizon!r}; expected from 1 to {MAX_HORIZON:,} steps, or a duration "
                "such as '24h'"
            )
        self.horizon: int | timedelta = int(span) if steps else span
        self.timezone = _checked("timezone", timezone, check_timezone)
        self.holidays = _checked("holidays", holidays, check_country)
        self._tracker = self._new_tracker()
        self._tracker.interruptible = True

    @property
    def step(self) -> timedelta | None:
        """The time between two steps, or None before the first row."""
        series = self._tracker.series
        return timedelta(seconds=series.grid.step) if series else None

    @property
    def seasons(self) -> tuple[int, ...]:
        """The lengths of the season and of the longer cycle, in steps."""
        series = self._tracker.series
        return series.grid.seasons if series else ()

    @property
    def weights(self) -> dict[Any, float]:
        """Each input's average slope, and then the `terms` of the next step that are no input's."""
        if (series := self._tracker.series) is None:
            return {}
        fit = series.fits[-1].baseline
        slopes = average_slopes(fit, series.baseline.knots, self.feature_names)
        return slopes | _correction(series, 1) | calendar_terms(fit)

    @property
    def intercept(self) -> float:
        series = self._tracker.series
        return float(series.fits[-1].baseline.intercept[0]) if series else 0.0

    def terms(self, horizon: int = 1) -> dict[Any, float]:
        """The coefficients of the baseline's linear fit, and of the correction at that horizon.

        `temp[a..b]` is the slope of the curve of `temp` from a to b.
        """
        if (series := self._tracker.series) is None:
            return {}
        if not 1 <= horizon <= series.horizon:
            raise ValueError(f"horizon is {horizon!r}; expected from 1 to {series.horizon} steps")
        fit = series.fits[-1].baseline
        inputs = input_terms(fit, self.feature_names)
        return calendar_terms(fit) | inputs | _correction(series, horizon)

    def effects(self) -> dict[Any, Effect]:
        """How the baseline moves with the hour, the weekday, the time of year and each input."""
        if (series := self._tracker.series) is None:
            return {}
        now = float(series.grid.seconds(series.history()[-1, SLOT]))
        span = series.steps_learned * series.grid.step
        return effects_of(series.fits[-1].baseline, self._tracker.inputs, now, span)

    def history(self) -> tuple[Any, Any]:
        """The times, in UTC, and the targets of the latest steps, which are about two cycles."""
        if (series := self._tracker.series) is None:
            return np.empty(0, "datetime64[us]"), np.empty(0)
        steps = series.history()
        seconds = self._tracker.epoch_seconds(steps[:, SLOT])
        return as_times(seconds), steps[:, OBSERVED].copy()

    def _new_tracker(self) -> Tracker:
        return Tracker(self.horizon, self.timezone, self.holidays)

    def _trackers(self) -> list[Tracker]:
        return [self._tracker]

    def _tracker_of(self, key: Any) -> Tracker:
        if key is not None:
            raise ValueError("a Forecaster has one series; for keys use PerKey(Forecaster())")
        return self._tracker

    def _groups(self, given: Given, key: Any, learning: bool) -> Groups:
        tracker = self._tracker_of(key)
        return [(tracker, slice(None), self._checked(tracker, given, learning))]

    def _get_state(self) -> dict[str, Any]:
        return self._tracker.get_state()

    def _set_state(self, state: dict[str, Any]) -> None:
        self._tracker.set_state(state)

    def __repr__(self) -> str:
        given = [f"{name}={value!r}" for name, value in self._get_options().items() if value]
        return f"Forecaster({', '.join(given)})"


def _correction(series: Series, horizon: int) -> dict[Any, float]:
    coef = series.fits[-1].leads.lag_coef[series.leads.leads.searchsorted(horizon)]
    return dict(zip(LAG_TERMS, coef.tolist(), strict=True))


def _checked(name: str, value: object, check: Callable[[str], str]) -> str | None:
    return None if value is None else checked_option(name, value, lambda given: check(str(given)))
