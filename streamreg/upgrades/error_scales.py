"""Version 2 tracks rare events, the tail of Huber's residuals, late labels, and which scored rows
had a baseline. An older state has seen none of the first three, and had a baseline for every row.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from streamreg.kernels.keyed.stacks import stacked, unstacked
from streamreg.upgrades.registry import upgrades

State = dict[str, Any]

NO_EVENTS = [0.0] * 10
TAIL_BINS = 100
# Where a tally's sums have the weight. A row of its window has a key before them.
WEIGHT = 2


@upgrades("AdaptiveRegression", "LMS", "LinearRegression", from_version=1)
def add_to_estimator(options: State, state: State) -> None:
    state["learner"] = _learner(state["learner"])


@upgrades("PerKey", from_version=1)
def add_to_keys(options: State, state: State) -> None:
    pooled, keys = state["pooled"]["learner"], state["keys"]
    if "conformal" in pooled or pooled.get("huber"):
        state["pooled"] = state["pooled"] | {"learner": _learner(pooled)}
        groups = [stacked(list(map(_learner, unstacked(group)))) for group in keys["learners"]]
        state["keys"] = keys | {"learners": groups}


def _learner(state: State) -> State:
    if "conformal" in state:
        # Its intervals had one width for all rows, and its targets may have been negative.
        fast, slow = state["totals"][3:5]
        inputs = np.zeros((3, 2 + state["fit"].shape[1]))
        widths = {"totals": [0.0, fast, slow, 0.0, 1.0], "inputs": inputs}
        state = state | {"widths": widths, "signed": True}
        return state | {"events": NO_EVENTS, "late": None, "late_rows": 0}
    if state.get("huber"):
        state = state | {"huber": [*state["huber"], *NO_EVENTS]}
    if "early" in state:
        state = state | {"tail": {"totals": [0.0, 0.0], "counts": np.zeros(TAIL_BINS)}}
    return state


@upgrades("Scoreboard", from_version=1)
def add_to_scores(options: State, state: State) -> None:
    state["targets"] = [
        target | {name: _tally(target[name]) for name in ("rolling", "total")}
        for target in state["targets"]
    ]


@upgrades("Sample", from_version=1)
def add_to_sample(options: State, state: State) -> None:
    state["scores"] = dict(state["scores"])
    add_to_scores({}, state["scores"])
    parts = dict(state["reservoir"]["parts"])
    if parts:
        parts["previous"] = np.full((len(parts["y"]), 2, parts["y"].shape[1]), np.nan)
    state["reservoir"], state["last"] = state["reservoir"] | {"parts": list(parts.items())}, None


def _tally(state: State) -> State:
    if state["ring"] is None:
        return state | {"sums": np.append(state["sums"], state["sums"][WEIGHT])}
    ring = state["ring"]
    parts = {name: ring[name] for name in ("rows", "late") if name in ring}
    wider = {name: np.column_stack([rows, rows[:, 1 + WEIGHT]]) for name, rows in parts.items()}
    return state | {"ring": ring | wider}
