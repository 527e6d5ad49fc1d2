"""A `Series` as plain values, and back."""

from __future__ import annotations

import copy
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from streamreg.models.forecast.baseline import Baseline, BaselineFit, Design
from streamreg.models.forecast.grid import Grid
from streamreg.models.forecast.knots import Knots
from streamreg.models.forecast.leads import Leads, LeadsFit
from streamreg.models.forecast.series import Fit, Series
from streamreg.models.forecast.soundness import check_grid, check_series

_PARTS = {
    "baseline": Baseline,
    "baseline fit": BaselineFit,
    "design": Design,
    "fit": Fit,
    "grid": Grid,
    "knots": Knots,
    "leads": Leads,
    "leads fit": LeadsFit,
}
_NAMES = {part: name for name, part in _PARTS.items()}
_KEPT = (
    *("baseline", "leads", "fits", "first_fit", "scores"),
    *("steps_learned", "settled", "late_rows", "start", "waiting"),
)


def describe(series: Series) -> dict[str, Any]:
    return {
        "grid": _plain(series.grid),
        "horizon": series.horizon,
        "steps": series.recent.steps[: series.settled].copy(),
        "anniversaries": {name: _plain(part) for name, part in vars(series.anniversaries).items()},
        **{name: _plain(getattr(series, name)) for name in _KEPT},
    }


def rebuild(state: dict[str, Any], inputs: int) -> Series:
    blank = Series(check_grid(_built(state["grid"])), state["horizon"], 0.0, 0.0)
    series = copy.copy(blank)
    for name in _KEPT:
        setattr(series, name, _built(state[name]))
    for name in vars(series.anniversaries):
        setattr(series.anniversaries, name, _built(state["anniversaries"][name]))
    steps = _built(state["steps"])
    check_series(series, steps, blank, inputs)
    series.recent.steps, series.recent.count = steps, len(steps)
    return series


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        saved = [entry.name for entry in fields(value) if entry.init]
        return {
            "part": _NAMES[type(value)],
            **{name: _plain(getattr(value, name)) for name in saved},
        }
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.copy() if isinstance(value, np.ndarray) else value


def _built(value: Any) -> Any:
    if isinstance(value, dict):
        return _PARTS[value["part"]](**{k: _built(v) for k, v in value.items() if k != "part"})
    if isinstance(value, list):
        return [_built(item) for item in value]
    return value.copy() if isinstance(value, np.ndarray) else value
