"""The records that are held back from one partition, and when each is due."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.sources.batches import Integers
from streamreg.sources.source import Batch
from streamreg.table import Floats

NANOSECONDS = 1_000_000_000
# Each range is a jury: so many records later, is the time earlier? The near one catches a small
# leap, and the far one a burst of wrong times.
_JURIES = range(1, 4), range(1, 16), range(16, 241, 16)
LOOKAHEAD = _JURIES[-1][-1]


class Lane(ABC):
    """A queue in the order of the offsets. `stamps` never fall, and say when each record is due.

    Item i of a batch is its row i, or else its reject ~i.
    """

    stamps: NDArray[Any]

    def __init__(self) -> None:
        self._runs: deque[tuple[Batch, Integers]] = deque()
        self.offsets: Integers = np.empty(0, dtype=np.int64)
        self._times: Floats = np.empty(0)

    def __len__(self) -> int:
        return len(self.offsets)

    def add(self, batch: Batch, rows: Integers, rejects: list[int], times: Floats) -> None:
        """`times` has one for each row of the batch. A reject gets NaN."""
        items, offsets, times = rows, batch.offsets[rows], times[rows]
        if rejects:
            offsets = np.append(offsets, [batch.rejects[index].offset for index in rejects])
            order = np.argsort(offsets, kind="stable")
            items, offsets = np.append(rows, ~np.array(rejects))[order], offsets[order]
            times = np.append(times, np.full(len(rejects), np.nan))[order]
        self._runs.append((batch, items))
        self.offsets = np.concatenate([self.offsets, offsets])
        self._times = np.concatenate([self._times, times])
        self._stamp(times)

    def pop(self, count: int) -> list[tuple[Batch, Integers]]:
        self.offsets, self.stamps = self.offsets[count:], self.stamps[count:]
        self._times = self._times[count:]
        taken = []
        while count:
            batch, items = self._runs.popleft()
            if len(items) > count:
                self._runs.appendleft((batch, items[count:]))
            taken.append((batch, items[:count]))
            count -= min(count, len(items))
        return taken

    @abstractmethod
    def _stamp(self, added: Floats) -> None: ...

    @property
    @abstractmethod
    def reached(self) -> float:
        """No record that is yet to be fetched will be due before this."""


class ArrivalLane(Lane):
    """Due as the records were sent, by their timestamps. Stamps are in nanoseconds.

    The last record's stamp is provisional: only the next record can show that it is a stray.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stamps = np.empty(0, dtype=np.int64)
        self._latest = 0  # the stamp of the record before the last
        self._last: Floats = np.empty(0)  # the seconds of the last

    def _stamp(self, added: Floats) -> None:
        # A clock that is ahead, or a record with no time, must not hold its partition up.
        now = time.time()
        seconds = np.append(self._last, np.where(added < 0, now, np.minimum(added, now)))
        seconds[np.isnan(seconds)] = np.fmax.reduce(seconds, initial=0)
        self._last = seconds[-1:]
        stamps = np.rint(seconds * 1000).astype(np.int64) * (NANOSECONDS // 1000)
        # A record came no later than those behind it, and just after the one before it.
        # The steps of a nanosecond make partitions take turns while their timestamps are equal.
        stamps = np.minimum.accumulate(stamps[::-1])[::-1]
        steps = np.arange(1, len(stamps) + 1)
        stamps = np.maximum.accumulate(np.maximum(stamps - steps, self._latest)) + steps
        self.stamps = np.concatenate([self.stamps[:-1], stamps])[-len(self) :]
        self._latest = int(stamps[-2]) if len(stamps) > 1 else 0

    @property
    def reached(self) -> float:
        return self._latest


class TimeLane(Lane):
    """Due at the rows' own times.

    A reject, a late row, and a row that the later ones do not bear out, are due with the record
    before them. So a stray time neither holds its partition back nor hurries it on.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stamps = np.empty(0)

    def _stamp(self, added: Floats) -> None:
        times = self._times
        if (times[1:] >= times[:-1]).all() and not math.isnan(times[0]):
            self.stamps = times
            return
        rows = np.flatnonzero(~np.isnan(times))
        rows = rows[~_ahead(times[rows])]
        due = np.full(len(times), -np.inf)
        due[rows] = times[rows]
        self.stamps = np.maximum.accumulate(due)

    @property
    def reached(self) -> float:
        return float(self.stamps[-1 - LOOKAHEAD]) if len(self) > LOOKAHEAD else -math.inf


def _ahead(times: Floats) -> NDArray[np.bool_]:
    """Which times are later than most of those that follow them, by any jury."""
    ahead = np.zeros(len(times), dtype=bool)
    for jury in _JURIES:
        majority = np.zeros(len(times), dtype=np.int8)
        for step in jury:
            earlier = (times[step:] < times[:-step]).view(np.int8)
            majority[:-step] += earlier + earlier - 1
        ahead |= majority > 0
    return ahead
