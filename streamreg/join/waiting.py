"""Records that wait for their other half.

Every step works on a block, with its loops inside dict, `map` and numpy.
"""

from __future__ import annotations

import math
from itertools import islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.table import Floats

Columns = dict[str, NDArray[Any]]
"""Arrays with a row for each record."""
Slots = NDArray[np.intp]

MAX_BYTES = 1 << 30


class Waiting:
    """Records by id, each with a time. They leave in the order in which they were added."""

    def __init__(self) -> None:
        self.slots: dict[Any, int] = {}
        self._columns: Columns = {}
        self._times: Floats = np.empty(0)
        self._free: list[int] = []
        self._earliest = math.inf  # `drop_before` has nothing to do up to this time
        self.most = MAX_BYTES
        """How many records of this width may be kept."""

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def layout(self) -> dict[str, tuple[str, int]]:
        """Each column's kind of dtype, and its number of dimensions."""
        return {name: (column.dtype.kind, column.ndim) for name, column in self._columns.items()}

    def add(self, ids: list[Any], columns: Columns, times: Floats) -> None:
        """`ids` are distinct, and none is here yet."""
        if not ids:
            return
        if len(self._times):
            self._widen(columns)
        if len(ids) > len(self._free):
            self._grow(columns, max(len(ids), len(self._times) // 2))
        free = self._free[-len(ids) :]
        del self._free[-len(ids) :]
        self.slots.update(zip(ids, free, strict=True))
        slots = np.array(free)
        for name, column in columns.items():
            self._columns[name][slots] = column
        self._times[slots] = times
        self._earliest = min(self._earliest, times.min())

    def _widen(self, like: Columns) -> None:
        """Add the columns that the records so far lack. Theirs are NaN."""
        for name in like.keys() - self._columns.keys():
            self._columns[name] = np.full((len(self._times), *like[name].shape[1:]), np.nan)

    def _grow(self, like: Columns, more: int) -> None:
        self._free.extend(range(len(self._times), len(self._times) + more))
        self._times = np.concatenate([self._times, np.empty(more)])
        for name, column in like.items():
            spare = np.empty((more, *column.shape[1:]), column.dtype)
            self._columns[name] = np.concatenate([self._columns.get(name, spare[:0]), spare])
        self.most = MAX_BYTES // (8 + sum(column[:1].nbytes for column in like.values()))

    def pop(self, ids: list[Any]) -> tuple[NDArray[np.bool_], Columns, Floats]:
        """Which of `ids` were here, with their records and times. An id counts once."""
        slots = np.fromiter(map(self.slots.pop, ids, repeat(-1)), np.intp, len(ids))
        found = slots >= 0
        slots = slots[found]
        self._free.extend(slots.tolist())
        return found, rows_of(self._columns, slots), self._times[slots]

    def drop_before(self, time: float) -> list[Any]:
        """Drop the first records, as far as they are from before `time`, and give their ids."""
        count = 16
        while self._earliest < time:
            times = np.maximum.accumulate(self._times[self._oldest(count)])
            old = int(times.searchsorted(time))
            if old < count:
                self._earliest = times[old] if old < len(times) else math.inf
                return self.drop_oldest(old)
            count *= 4
        return []

    def drop_oldest(self, count: int) -> list[Any]:
        ids = list(islice(self.slots, count)) if count > 0 else []
        self._free.extend(map(self.slots.pop, ids))
        return ids

    def _oldest(self, count: int) -> Slots:
        return np.fromiter(islice(self.slots.values(), count), np.intp)

    def get_state(self) -> dict[str, Any]:
        slots = self._oldest(len(self))
        columns = rows_of(self._columns, slots).items()
        saved = {name: c.tolist() if c.dtype == object else c for name, c in columns}
        return {"ids": list(self.slots), "times": self._times[slots], "columns": saved}

    def set_state(self, state: dict[str, Any]) -> None:
        saved = state["columns"].items()
        columns = {name: objects(c) if isinstance(c, list) else c for name, c in saved}
        ids, times = list(state["ids"]), state["times"]
        if times.ndim != 1 or {len(set(ids)), len(times), *map(len, columns.values())} != {
            len(ids)
        }:
            raise ValueError("the saved ids do not match their records")
        self.add(ids, columns, times)


def rows_of(columns: Columns, rows: Any) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def objects(items: Any) -> NDArray[Any]:
    """A column of any objects, even of tuples."""
    return np.fromiter(items, object, len(items))
