"""What an adaptive model reports about itself."""

from __future__ import annotations

from typing import Any

import msgspec


class Coverage(msgspec.Struct, frozen=True):
    """The share of targets inside the interval at `level`: of the last 1,000 rows, and of all `n`.

    Each interval is the one from before its row was learned. Infinite ones are not counted.
    """

    level: float
    n: int
    rolling: float
    total: float


class Move(msgspec.Struct, frozen=True):
    """A coefficient's average since the previous event, and its value at this one."""

    feature: Any
    before: float
    after: float
    effect: float
    """The change times the feature's mean absolute deviation: its size in the target's units."""


class Drift(msgspec.Struct, frozen=True):
    """A model's `number`th drift event, found when it had learned `row` rows."""

    number: int
    row: int
    shift: float
    """How far the prediction for an average row has moved."""
    moved: tuple[Move, ...]
    """The five coefficients that moved most, by effect."""
