"""A clock gained its pace and its waiting rows, and a window the heap of its late rows."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import numpy as np

from streamreg.kernels.keyed.stacks import stacked, unstacked
from streamreg.upgrades.registry import upgrades

State = dict[str, Any]

EXACT = ("LinearRegression", "SimpleRegression", "MultiTargetRegression")
METRICS = ("MSE", "RMSE", "RSS", "MAE", "RMSLE", "MSPE", "MAPE", "SMAPE", "R2")
# The present before any row.
NEVER = -1e18


@upgrades(*EXACT, from_version=1)
def upgrade_exact(options: State, state: State) -> None:
    state["learner"] = _learner(state["learner"], _in_time(options))


@upgrades(*METRICS, from_version=1)
def upgrade_metric(options: State, state: State) -> None:
    state["tally"] = _tally(state["tally"], _in_time(options))


@upgrades("Scoreboard", from_version=1)
def upgrade_scoreboard(options: State, state: State) -> None:
    state["targets"] = [_scores(target, _in_time(options)) for target in state["targets"]]


@upgrades("Sample", from_version=1)
def upgrade_sample(options: State, state: State) -> None:
    state["scores"] = dict(state["scores"])
    upgrade_scoreboard(options, state["scores"])


@upgrades("PerKey", from_version=1)
def upgrade_keys(options: State, state: State) -> None:
    state["keys"] = keys = dict(state["keys"])
    *counts, rows, now = keys["totals"]
    keys["totals"] = [*counts, _clock([rows, now], isinstance(options["expire_after"], timedelta))]
    if "clock" not in state["pooled"]["learner"]:
        return
    template = options["model"]._get_options()
    state["pooled"] = dict(state["pooled"])
    upgrade_exact(template, state["pooled"])
    if isinstance(keys["learners"], np.ndarray):
        keys["learners"] = {"records": _records(keys["learners"], template), "clocks": None}
        return
    groups = [unstacked(group) for group in keys["learners"]]
    keys["learners"] = [stacked([_learner(one, _in_time(template)) for one in g]) for g in groups]


@upgrades("LabelJoin", from_version=1)
def upgrade_join(options: State, state: State) -> None:
    state["now"], latest = state["clock"]
    state["clock"] = _clock([float(latest > NEVER), latest], True)


def _in_time(options: State) -> bool:
    return any(isinstance(options.get(span), timedelta) for span in ("half_life", "window"))


def _clock(old: list[float], in_time: bool) -> State:
    rows, now = old
    now = now if in_time and rows else NEVER
    leap = [now > NEVER or not in_time, 0, 0.0]
    return {"rows": rows, "times": [now, now, 0.0], "leap": leap, "waiting": []}


def _ring(old: State | None) -> State | None:
    return None if old is None else old | {"late": old["rows"][:0]}


def _learner(old: State, in_time: bool) -> State:
    window = old["window"] and old["window"] | {"ring": _ring(old["window"]["ring"])}
    return old | {"clock": _clock(old["clock"], in_time), "window": window}


def _tally(old: State, in_time: bool) -> State:
    return old | {"clock": _clock(old["clock"], in_time), "ring": _ring(old["ring"])}


def _scores(old: State, in_time: bool) -> State:
    return old | {"rolling": _tally(old["rolling"], in_time), "total": _tally(old["total"], False)}


def _records(old: Any, template: State) -> Any:
    """Under a half-life in time, a record holds its clock's pace where it held its count."""
    if not _in_time(template):
        return old
    records = old.copy()
    records[:, 1], records[:, 2] = 0.0, np.where(old[:, 1] > 0, old[:, 2], NEVER)
    return records
