"""Version 2 of an estimator notes which features have only ever been 0 or 1."""

from __future__ import annotations

from typing import Any

from streamreg.upgrades.registry import upgrades


@upgrades(
    "AdaptiveRegression",
    "LMS",
    "LinearRegression",
    "MultiTargetRegression",
    "SimpleRegression",
    from_version=1,
)
def leave_to_the_moments(options: dict[str, Any], state: dict[str, Any]) -> None:
    state["binary"] = None


@upgrades("PerKey", from_version=1)
def leave_to_the_pooled_moments(options: dict[str, Any], state: dict[str, Any]) -> None:
    state["pooled"] = {**state["pooled"], "binary": None}
