"""Exact fits gain squared moments under a half-life, and baselines for their one-hot columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamreg.kernels.exact.squared import SquaredMoments
from streamreg.kernels.keyed.stacks import stacked, unstacked
from streamreg.upgrades.registry import upgrades

# A key's record in version 1: its count and clock, its factor's totals, and the factor's cells.
TOTALS_FROM, CELLS_FROM = 3, 10
VALUES_AT_ONCE = 1 << 20


@upgrades("LinearRegression", "MultiTargetRegression", "SimpleRegression", from_version=1)
def exact_model(options: dict[str, Any], state: dict[str, Any]) -> None:
    state["learner"] = _learner(state["learner"])


@upgrades("PerKey", from_version=1)
def exact_keys(options: dict[str, Any], state: dict[str, Any]) -> None:
    pooled, learners = state["pooled"]["learner"], state["keys"]["learners"]
    if "ridge" not in pooled:
        return
    if isinstance(learners, list):
        learners = [stacked(list(map(_learner, unstacked(group)))) for group in learners]
    elif pooled["state"]["fading"]:
        size = pooled["state"]["rows"].shape[1]
        learners = learners | {"records": _records(learners["records"], size)}
    state["pooled"] = state["pooled"] | {"learner": _learner(pooled)}
    state["keys"] = state["keys"] | {"learners": learners}


def _learner(old: dict[str, Any]) -> dict[str, Any]:
    new = old | {"state": _factor(old["state"]), "baselines": False}
    new["ridge"] = old["ridge"] and _factor(old["ridge"])
    if window := old["window"]:
        parts: dict[str, Any] = {
            "newer": _factor(window["newer"]),
            "suffixes": [*map(_factor, window["suffixes"])],
        }
        if old["state"]["fading"]:
            # So many removals make the window learn its rows afresh when the next one leaves.
            parts["marks"] = [*window["marks"][:3], 1 << 40]
        new["window"] = window | parts
    return new


def _factor(old: dict[str, Any]) -> dict[str, Any]:
    totals, rows = old["totals"], old["rows"]
    squared = (
        _squared(np.array([totals]), rows[None, 3], rows[None, 4:])[0] if old["fading"] else None
    )
    return {"totals": totals, "rows": rows, "squared": squared}


def _records(old: Any, size: int) -> Any:
    above, right = np.triu_indices(size, 1)
    new = np.empty((len(old), old.shape[1] + SquaredMoments(size).length))
    step = VALUES_AT_ONCE // max(size, 1) ** 2 + 1
    for start in range(0, len(old), step):
        part = old[start : start + step]
        totals, cells = part[:, TOTALS_FROM:CELLS_FROM], part[:, CELLS_FROM:]
        upper = np.tile(np.eye(size), (len(part), 1, 1))
        upper[:, above, right] = cells[:, 4 * size :]
        squared = _squared(totals, cells[:, 3 * size : 4 * size], upper)
        new[start : start + step] = np.hstack([part, squared])
    return new


def _squared(totals: Any, pivots: Any, upper: Any) -> Any:
    """For each factor, Σd²/Σd times its own moments: what version 1 took the squared ones to be."""
    count, size = pivots.shape
    overlap = totals[:, 3] / np.where(totals[:, 2] > 0, totals[:, 2], 1.0)
    root = upper * np.sqrt(overlap[:, None] * pivots)[:, :, None]
    blank = SquaredMoments(size)
    squared = np.tile(blank.data, (count, 1))
    squared[:, 0] = overlap * totals[:, 0]
    above, right = np.triu_indices(size)
    squared[:, blank.length - len(above) :] = root[:, above, right]
    return squared
