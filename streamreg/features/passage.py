"""What rows carry through the steps for terms with a memory, and what those terms say of them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreg.models.keys import checked_key, listed_keys
from streamreg.table import Floats

# The numbers that a lag notes of a row whose label will come late: its value and its position.
NOTED = 2


class RowPassage(list[Any]):
    """A row's `Updates`, with its key. A term that lacks the rows before it clears `complete`."""

    key: Any = None
    complete = True

    def keyed(self, key: Any) -> RowPassage:
        self.key = None if key is None else checked_key(key)
        return self


class Passage(NamedTuple):
    """The same for a block."""

    keys: list[Any] | None
    complete: NDArray[np.bool_]
    notes: dict[Any, Floats]
    """For each lag. It writes them when the rows advance, and reads them when they are learned."""

    @staticmethod
    def of(rows: int, key: Any, lags: list[Any], notes: Floats | None) -> Passage:
        """`notes` has `NOTED` columns for each of the `lags`."""
        keys = listed_keys(key, rows) if lags and key is not None else None
        parts = [] if notes is None else np.split(notes, len(lags), axis=1)
        return Passage(keys, np.ones(rows, dtype=bool), dict(zip(lags, parts, strict=False)))

    def part(self, start: int, stop: int) -> Passage:
        notes = {lag: noted[start:stop] for lag, noted in self.notes.items()}
        return Passage(self.keys and self.keys[start:stop], self.complete[start:stop], notes)
