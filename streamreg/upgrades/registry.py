"""The steps that take a saved object from one version of its class to the next."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

Upgrade = Callable[[dict[str, Any], dict[str, Any]], None]

STEPS: list[tuple[frozenset[str], int, Upgrade]] = []


def upgrades(*kinds: str, from_version: int) -> Callable[[Upgrade], Upgrade]:
    """Register `step(options, state)`, which changes both in place.

    Objects nested in them are already built and up to date. One version may have several steps.
    """

    def register(step: Upgrade) -> Upgrade:
        STEPS.append((frozenset(kinds), from_version, step))
        return step

    return register


def upgrade(
    lineage: Collection[str | None], versions: range, options: dict[str, Any], state: dict[str, Any]
) -> None:
    for version in versions:
        for kinds, from_version, step in STEPS:
            if from_version == version and not kinds.isdisjoint(lineage):
                step(options, state)
