"""What a forecaster has learned, under names: its coefficients, and each term's effect."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from streamreg.models.forecast.baseline import MODIFIERS, BaselineFit
from streamreg.models.forecast.calendar import WEEKDAYS, Dates, calendar_for
from streamreg.models.forecast.grid import DAY, WEEK, YEAR
from streamreg.models.forecast.inputs import Inputs
from streamreg.models.forecast.knots import Knots
from streamreg.table import Floats

# 5 January 1970.
_A_MONDAY = 4 * DAY


class Effect(NamedTuple):
    """How far the baseline lies above its average at each of a term's `values`, in units of y."""

    values: list[Any]
    effects: list[float]


def calendar_terms(fit: BaselineFit) -> dict[Any, float]:
    return dict(zip(calendar_for(fit.design.step).names, fit.coef[:, 0].tolist(), strict=False))


def average_slopes(fit: BaselineFit, knots: list[Knots], names: list[Any]) -> dict[Any, float]:
    """The mean slope of each input's curve, over the values that the input has taken."""
    slopes, found = fit.coef[len(calendar_for(fit.design.step).names) :, 0], {}
    for j, name in enumerate(names):
        own = np.flatnonzero(fit.design.ramps[0] == j)
        low, high = fit.design.ramps[1:, own]
        # A late row may have moved the knots since the fit.
        same = j < len(knots) and len(knots[j].rows) == len(own)
        weights = (high - low) * (np.add(knots[j].rows, 1) if same else 1)
        found[name] = float(np.average(slopes[own], weights=weights)) if len(own) else 0.0
    return found


def input_terms(fit: BaselineFit, names: list[Any]) -> dict[Any, float]:
    design, calendar = fit.design, calendar_for(fit.design.step)
    ramps = [
        names[int(j)] if (low, high) == (0, 1) else f"{names[int(j)]}[{low:.9g}..{high:.9g}]"
        for j, low, high in design.ramps.T.tolist()
    ]
    modifiers = MODIFIERS if calendar.within_day else MODIFIERS[:1]
    crossed = [f"{names[j]}*{modifier}" for j in design.varied for modifier in modifiers]
    crossed += [f"{names[a]}*{names[b]}" for a, b in design.pairs]
    scales = dict(zip(design.varied.tolist(), design.scales.tolist(), strict=True))
    units = [1.0] * len(ramps) + np.repeat(design.scales, len(modifiers)).tolist()
    units += [scales[a] * scales[b] for a, b in design.pairs]
    coef = fit.coef[len(calendar.names) :, 0] / units
    return dict(zip([*ramps, *crossed], coef.tolist(), strict=True))


def effects_of(fit: BaselineFit, inputs: Inputs, now: float, span: float) -> dict[Any, Effect]:
    """Each term is varied over the week up to `now`, with the other inputs at their means.

    The rows so far `span` that many seconds.
    """
    design, calendar = fit.design, calendar_for(fit.design.step)
    per_day = min(calendar.per_day, 48)
    monday = now - (now - _A_MONDAY) % WEEK + now % min(design.step, DAY)
    week = monday + np.arange(7 * per_day) * DAY / per_day

    def baseline(seconds: Floats, changes: dict[int, float] | None = None) -> Floats:
        x, out = np.tile(design.centres, (len(seconds), 1)), np.empty((len(seconds), 4))
        for j, value in (changes or {}).items():
            x[:, j] = value
        fit.predict(fit.of_times(Dates.of(seconds)), x, out)
        return out[:, 0]

    usual = baseline(week).reshape(7, per_day)
    found: dict[Any, tuple[Any, Any]] = {}
    if calendar.within_day:
        hours = (week[:per_day] % DAY / 3600).tolist()
        found["hour, weekdays"] = hours, usual[:5].mean(axis=0)
        found["hour, weekends"] = hours, usual[5:].mean(axis=0)
    if design.step < WEEK:
        found["weekday"] = WEEKDAYS, usual.mean(axis=1)
    if span > YEAR / 2:
        weeks = sorted((monday - WEEK * np.arange(52)).tolist(), key=lambda start: start % YEAR)
        days = [round(start % YEAR / DAY) + 1 for start in weeks]
        levels = np.array([baseline(week - monday + start).mean() for start in weeks])
        found["day of the year"] = days, levels - levels.mean() + usual.mean()
    places = {column: j for column, j in inputs.columns.items() if j in design.varied}
    for (name, label), j in places.items():
        if name is None or label is None:
            knots = np.unique(design.ramps[1:, design.ramps[0] == j]).tolist()
            found[inputs.names[j]] = knots, [baseline(week, {j: knot}).mean() for knot in knots]
    for name, labels in inputs.categories.items():
        if own := {label: places[name, label] for label in labels if (name, label) in places}:
            chosen = [{j: float(j == one) for j in own.values()} for one in own.values()]
            found[name] = own, [baseline(week, changes).mean() for changes in chosen]
    return {
        name: Effect(list(values), (np.array(levels) - usual.mean()).tolist())
        for name, (values, levels) in found.items()
    }
