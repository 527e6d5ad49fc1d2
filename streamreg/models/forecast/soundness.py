"""Refuses a saved series whose parts do not fit together, before any kernel is handed it."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

import numpy as np

from streamreg.kernels.forecast.ridges import unpack_state
from streamreg.models.forecast.baseline import (
    MODIFIERS,
    TARGETS,
    Baseline,
    BaselineFit,
    Design,
)
from streamreg.models.forecast.calendar import calendar_for
from streamreg.models.forecast.grid import Grid
from streamreg.models.forecast.knots import Knots
from streamreg.models.forecast.leads import Leads, LeadsFit
from streamreg.models.forecast.series import FIT, SLOT, Fit, Series
from streamreg.state import Count, typed

# Past any real time in seconds, and any slot of the shortest step.
_FURTHEST = 1e15


def require(*conditions: Any) -> None:
    if not all(conditions):
        raise ValueError("the forecaster's parts do not match")


def require_floats(array: Any, *shape: int | None) -> None:
    """None stands for any length."""
    require(typed(array, np.ndarray).dtype == float, array.ndim == len(shape))
    require(*(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)))


def check_grid(grid: Any) -> Grid:
    checked: Grid = typed(grid, Grid)
    require(abs(typed(grid.origin, Real)) < _FURTHEST, 0.001 <= typed(grid.step, Real) < _FURTHEST)
    return checked


def check_series(series: Series, steps: Any, blank: Series, inputs: int) -> None:
    """`blank` is a new one of its grid and horizon. It may have met fewer than so many `inputs`."""
    require_floats(steps, typed(series.settled, Count), blank.recent.steps.shape[1])
    slots = np.append(steps[:, SLOT], typed(series.start, Real))
    require((abs(slots) < _FURTHEST).all(), (np.diff(slots) > 0).all())
    typed([series.first_fit, series.steps_learned, series.late_rows], [Count])
    require(series.fits, (abs(steps[:, FIT] - 0.5) < series.first_fit + len(series.fits)).all())
    require_floats(series.waiting, 2, None, None)
    require(series.waiting.shape[1] > 0, 0 < series.waiting.shape[2] <= 1 + inputs)
    require(len(steps) or series.waiting[1, :, 0].any())
    require_floats(series.scores, *blank.scores.shape)
    for name, array in vars(blank.leads).items():
        require_floats(getattr(typed(series.leads, Leads), name), *array.shape)
    require(np.array_equal(series.leads.leads, blank.leads.leads))
    years = series.anniversaries
    require(typed(years.errors, np.ndarray).ndim == 1, len(typed(years.sums, [Real])) == 3)
    require(
        abs(typed(years.last_day, Integral)) < _FURTHEST, len(years.errors) or not years.sums[1]
    )
    _check_baseline(typed(series.baseline, Baseline), blank.baseline)
    require(len(series.baseline.knots) < series.waiting.shape[2])
    for fit in typed(series.fits, [Fit]):
        require(abs(typed(fit.start, Real)) < _FURTHEST)
        require_floats(typed(fit.leads, LeadsFit).table, *blank.fits[0].leads.table.shape)
        _check_fit(typed(fit.baseline, BaselineFit), blank.fits[0].baseline)
        require(len(fit.baseline.design.centres) <= len(series.baseline.knots))


def _check_baseline(baseline: Baseline, blank: Baseline) -> None:
    require(baseline.grid == blank.grid)
    typed([baseline.offset, baseline.highest, baseline.signed], [Real])
    require_floats(baseline.level, TARGETS)
    require_floats(baseline.profile_sums, *blank.profile_sums.shape)
    require_floats(baseline.moments, 3, len(typed(baseline.knots, [Knots])))
    for knots in baseline.knots:
        require(len(typed(knots.rows, [Real])) == max(len(typed(knots.places, [Real])) - 1, 0))
        require((np.diff(knots.places) > 0).all())
    require(typed(baseline.size, Count) == _terms_of(baseline._design()) + TARGETS)
    require_floats(baseline.state, 1, None)
    unpack_state(baseline.state, baseline.size)


def _check_fit(fit: BaselineFit, blank: BaselineFit) -> None:
    design = typed(fit.design, Design)
    require(typed(design.step, Real) == blank.design.step)
    typed([fit.offset, fit.highest, fit.signed], [Real])
    require_floats(design.centres, None)
    require_floats(design.ramps, 3, None)
    require(typed(design.varied, np.ndarray).dtype == np.intp, design.varied.ndim == 1)
    require(np.isin([*design.ramps[0], *design.varied], range(len(design.centres))).all())
    require_floats(design.scales, len(design.varied))
    require_floats(design.profiles, *blank.design.profiles.shape)
    require_floats(fit.coef, _terms_of(design), TARGETS)
    require_floats(fit.intercept, TARGETS)


def _terms_of(design: Design) -> int:
    calendar = calendar_for(design.step)
    products = len(design.varied) * (len(MODIFIERS) if calendar.within_day else 1)
    return len(calendar.names) + len(design.ramps.T) + products + len(design.pairs)
