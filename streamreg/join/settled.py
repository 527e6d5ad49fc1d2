"""The ids that have stopped waiting, so that a repeat or a late label is known for one."""

from __future__ import annotations

import math
from itertools import repeat
from typing import Any

import numpy as np


class Settled:
    """What became of the latest ids, in two generations. The older is dropped all at once."""

    def __init__(self) -> None:
        self._newer: dict[Any, bool] = {}
        self._older: dict[Any, bool] = {}
        self._since = -math.inf

    def add(self, ids: list[Any], joined: bool) -> None:
        self._newer.update(zip(ids, repeat(joined)))

    def was_joined(self, id: Any) -> bool | None:
        """None if the id is not remembered."""
        return self._newer.get(id, self._older.get(id))

    def has_any(self, ids: list[Any]) -> bool:
        return not (self._newer.keys().isdisjoint(ids) and self._older.keys().isdisjoint(ids))

    def age(self, now: float, span: float, count: int) -> None:
        """An id is remembered until `span` has passed or `count` more have come, at least."""
        if len(self._newer) >= count or now - self._since >= span:
            self._newer, self._older, self._since = {}, self._newer, now

    def age_by_count(self, count: int) -> bool:
        """`age` for ids that never time out. Returns whether some were forgotten."""
        forgets = len(self._newer) >= count and bool(self._older)
        self.age(0.0, math.inf, count)
        return forgets

    def get_state(self) -> dict[str, Any]:
        generations = self._newer, self._older
        fates = [np.fromiter(ids.values(), bool, len(ids)) for ids in generations]
        return {"ids": list(map(list, generations)), "joined": fates, "since": self._since}

    def set_state(self, state: dict[str, Any]) -> None:
        pairs = zip(state["ids"], state["joined"], strict=True)
        self._newer, self._older = (dict(zip(i, j.tolist(), strict=True)) for i, j in pairs)
        self._since = float(state["since"])
