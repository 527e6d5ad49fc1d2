"""A topic's partitions merged by their records' timestamps, however unevenly they are fetched."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from streamreg.sources.batches import gathered
from streamreg.sources.source import Batch, Fields, Position

if TYPE_CHECKING:
    from streamreg.sources.kafka.source import KafkaSource

Integers = NDArray[np.int64]

# A partition is paused while it holds over its share of the first, or the second if that is more.
HELD_RECORDS = 60_000
HELD_BY_ONE = 10_000

_NANOSECONDS = 1_000_000_000
_NEVER = np.iinfo(np.int64).max


@dataclass
class _Run:
    """Records of one batch and partition. Item i is row i of the batch, or else reject ~i."""

    batch: Batch
    items: Integers
    offsets: Integers
    stamps: Integers


class InOrder:
    """A `Source` whose batches, with `arrived` set, follow the order in which records were sent.

    A record is held back until every partition that is behind has reached its time. Its position
    is before all that it holds.
    """

    def __init__(self, source: KafkaSource) -> None:
        self._source = source
        source.stamps_rows = True
        self._runs: dict[str, list[_Run]] = {}
        self._latest: dict[str, int] = {}
        self._ignored: Counter[str] = Counter()
        self._ended = False

    @property
    def fields(self) -> Fields:
        return self._source.fields

    @property
    def fields_seen(self) -> Collection[str]:
        return self._source.fields_seen

    @property
    def healthy(self) -> bool:
        return self._source.healthy

    def read(self, timeout: float) -> Batch | None:
        deadline = time.monotonic() + timeout
        while (batch := self._release()) is None:
            if self._ended:
                raise EOFError
            if not self._fetch(max(0.0, deadline - time.monotonic())):
                return self._release()
        return batch

    def next_time(self) -> float:
        """No record that is yet to be read is older than this. Infinite if none is known of."""
        behind = self._source.parts_behind() if self.healthy else self._source.position().offsets
        stamps = [self._latest.get(part, 0) for part in behind if part not in self._runs]
        stamps += [int(runs[0].stamps[0]) for runs in self._runs.values()]
        return min(stamps) / _NANOSECONDS if stamps else math.inf

    def _fetch(self, timeout: float) -> bool:
        held = self._held()
        share = max(HELD_BY_ONE, HELD_RECORDS // max(1, len(self._latest)))
        paused = self._source.paused
        # Resuming costs a fetch, so a paused partition waits until it is half empty.
        self._source.pause({p for p, n in held.items() if n > share // (2 if p in paused else 1)})
        try:
            batch = self._source.read(timeout)
        except EOFError:
            self._ended = True
            return True
        if batch is not None:
            self._hold(batch)
        return batch is not None

    def _hold(self, batch: Batch) -> None:
        assert batch.arrived is not None
        self._ignored.update(batch.ignored)
        # A clock that is ahead, or a record with no time, must not hold its partition up.
        now = time.time()
        seconds = np.where(batch.arrived >= 0, np.minimum(batch.arrived, now), now)
        stamps = np.rint(seconds * 1000).astype(np.int64) * (_NANOSECONDS // 1000)
        rejects: dict[str, list[int]] = {}
        for index, reject in enumerate(batch.rejects):
            rejects.setdefault(reject.part, []).append(index)
        labels, codes = batch.parts.labels, batch.parts.codes
        rows = {labels[code]: np.flatnonzero(codes == code) for code in np.unique(codes).tolist()}
        for part in {**rows, **rejects}:
            items = rows.get(part, np.empty(0, dtype=np.int64))
            run = _Run(batch, items, batch.offsets[items], stamps[items])
            if part in rejects:
                run = _with_rejects(run, rejects[part])
            run.stamps = _rising(run.stamps, self._latest.get(part, 0))
            self._latest[part] = int(run.stamps[-1])
            self._runs.setdefault(part, []).append(run)

    def _horizon(self) -> int:
        """The time up to which every partition has been fetched."""
        behind = () if self._ended else self._source.parts_behind()
        return min((self._latest.get(part, 0) for part in behind), default=_NEVER)

    def _release(self) -> Batch | None:
        horizon, due = self._horizon(), list[_Run]()
        for part, runs in list(self._runs.items()):
            while runs and runs[0].stamps[0] <= horizon:
                run = runs.pop(0)
                count = int(run.stamps.searchsorted(horizon, side="right"))
                due.append(_part_of(run, slice(count)))
                if count < len(run.items):
                    runs.insert(0, _part_of(run, slice(count, None)))
            if not runs:
                del self._runs[part]
        if not due and not self._ignored:
            return None
        ignored, self._ignored = dict(self._ignored), Counter()
        stamps = np.concatenate([np.empty(0, np.int64), *(run.stamps for run in due)])
        order = np.argsort(stamps, kind="stable")
        batch, is_row = gathered([(run.batch, run.items) for run in due], order)
        return replace(batch, arrived=stamps[order][is_row] / _NANOSECONDS, ignored=ignored)

    def _held(self) -> dict[str, int]:
        return {part: sum(len(run.items) for run in runs) for part, runs in self._runs.items()}

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        first = {part: int(runs[0].offsets[0]) for part, runs in self._runs.items()}
        return self._source.position(first | (offsets or {}))

    def lag(self) -> int | None:
        return (self._source.lag() or 0) + sum(self._held().values())

    def progress(self) -> float | None:
        return self._source.progress()

    def acknowledge(self, position: Position) -> None:
        self._source.acknowledge(position)

    def close(self) -> None:
        self._source.close()


def _part_of(run: _Run, items: slice) -> _Run:
    return _Run(run.batch, run.items[items], run.offsets[items], run.stamps[items])


def _with_rejects(run: _Run, rejects: list[int]) -> _Run:
    """Each reject takes the time of the row after it, or of the one before if there is none."""
    offsets = np.append(run.offsets, [run.batch.rejects[index].offset for index in rejects])
    order = np.argsort(offsets, kind="stable")
    stamps = np.append(run.stamps, np.full(len(rejects), run.stamps.max(initial=0)))
    items = np.append(run.items, ~np.array(rejects))
    return _Run(run.batch, items[order], offsets[order], stamps[order])


def _rising(stamps: Integers, after: int) -> Integers:
    """A record came no later than those behind it, and just after the one before it.

    The steps of a nanosecond make partitions take turns while their timestamps are equal.
    """
    stamps = np.minimum.accumulate(stamps[::-1])[::-1]
    steps = np.arange(1, len(stamps) + 1)
    return np.maximum.accumulate(np.maximum(stamps - steps, after)) + steps
