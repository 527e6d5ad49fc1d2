"""A topic's partitions merged in the order of time, however unevenly they are fetched."""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from streamreg.sources.batches import gathered
from streamreg.sources.kafka.lanes import LOOKAHEAD, NANOSECONDS, ArrivalLane, Lane, TimeLane
from streamreg.sources.kafka.source import KafkaSource, Urls
from streamreg.sources.source import Batch, Fields, Position

# A partition is paused while it holds over its share of the first, or the second if that is more.
HELD_RECORDS = 60_000
HELD_BY_ONE = 10_000
# Wide rows and many partitions make the shares smaller.
_HELD_CELLS = 8_000_000
_CELLS_OF_BOOKKEEPING = 8

LOST_SECONDS = 10.0
"""How long the others wait for a partition with no leader. Kafka replaces a dead one in nine."""
# Times that outrun the wall clock by more than this are a backlog's.
_LEAP_SECONDS = 5.0


class InOrder(KafkaSource):
    """Its batches follow the rows' times or, without `by_time`, the order in which the
    records were sent; then they have `arrived`.

    A record is held back until every partition that is behind has reached its time. Each
    partition keeps its own order, and the position is before all that is held.
    """

    def __init__(self, urls: Urls, fields: Fields, *, by_time: bool, **options: Any) -> None:
        super().__init__(urls, fields, **options)
        self._by_time = by_time
        if not by_time:
            self._decoder.needs.add("timestamps")
        self._lanes: defaultdict[str, Lane] = defaultdict(TimeLane if by_time else ArrivalLane)
        self._ignored: Counter[str] = Counter()
        self._ended = False
        self._clock_offset = math.inf

    def read(self, timeout: float) -> Batch | None:
        deadline = time.monotonic() + timeout
        while (batch := self._release()) is None:
            if self._ended:
                raise EOFError
            if not self._fetch(max(0.0, deadline - time.monotonic())):
                return self._release()
        return batch

    def next_time(self) -> float:
        """No record that is yet to be read was sent before this. Infinite if none is known of."""
        behind = self._behind() if self.healthy else super().position().offsets
        stamps = [self._lanes[part].reached for part in behind if not self._lanes[part]]
        stamps += [int(lane.stamps[0]) for lane in self._lanes.values() if lane]
        return min(stamps) / NANOSECONDS if stamps else math.inf

    def _behind(self) -> list[str]:
        return [] if self._ended else self._fetcher.behind(LOST_SECONDS)

    def _fetch(self, timeout: float) -> bool:
        share, paused = self._share(), self._fetcher.paused
        # Resuming costs a fetch, so a paused partition waits until it is half empty.
        self._fetcher.pause(
            {p for p, lane in self._lanes.items() if len(lane) > share // (2 if p in paused else 1)}
        )
        try:
            batch = super().read(timeout)
        except EOFError:
            self._ended = True
            return True
        if batch is not None:
            self._hold(batch)
        return batch is not None

    def _share(self) -> int:
        lanes = max(1, len(self._lanes))
        cells = lanes * (len(self.fields.features or ()) + _CELLS_OF_BOOKKEEPING)
        return min(
            max(HELD_BY_ONE, HELD_RECORDS // lanes), max(4 * LOOKAHEAD, _HELD_CELLS // cells)
        )

    def _hold(self, batch: Batch) -> None:
        self._ignored.update(batch.ignored)
        times = batch.t if self._by_time else batch.arrived
        if times is None:
            assert not len(batch.x)
            times = np.empty(0)
        elif self._by_time and self.fields.forecasts:
            # A record that asks for a forecast is due with the one before it, not at its own time.
            times = np.where(np.isnan(batch.y[:, 0]), np.nan, times)
        rejects: dict[str, list[int]] = {}
        for index, reject in enumerate(batch.rejects):
            rejects.setdefault(reject.part, []).append(index)
        labels, codes = batch.parts.labels, batch.parts.codes
        present = np.flatnonzero(np.bincount(codes)).tolist()
        rows = {labels[code]: np.flatnonzero(codes == code) for code in present}
        for part in {**rows, **rejects}:
            own = rows.get(part, np.empty(0, dtype=np.int64))
            self._lanes[part].add(batch, own, rejects.get(part, []), times)
        if self._by_time and len(times):
            self._notice_backlog(float(times.max()))

    def _notice_backlog(self, newest: float) -> None:
        """After an outage or a burst, partitions may be behind that did not seem to be."""
        offset = newest - time.monotonic()
        if abs(offset - self._clock_offset) > _LEAP_SECONDS:
            self._clock_offset = offset
            self._fetcher.renew_ends()

    def _release(self) -> Batch | None:
        # Equal times go by the partition's name, so that the order never depends on the fetches.
        reached = [(self._lanes[part].reached, part) for part in self._behind()]
        horizon, slowest = min(reached, default=(None, ""))
        runs, stamps = [], []
        for part, lane in sorted(self._lanes.items()):
            count = len(lane)
            if count and horizon is not None:
                count = int(
                    lane.stamps.searchsorted(horizon, "right" if part <= slowest else "left")
                )
            if count:
                stamps.append(lane.stamps[:count])
                runs += lane.pop(count)
        if not runs and not self._ignored:
            return None
        ignored, self._ignored = dict(self._ignored), Counter()
        due = np.concatenate([np.empty(0, np.int64), *stamps])
        order = np.argsort(due, kind="stable")
        batch, is_row = gathered(runs, order)
        arrived = None if self._by_time else due[order][is_row] / NANOSECONDS
        return replace(batch, arrived=arrived, ignored=ignored)

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        first = {part: int(lane.offsets.min()) for part, lane in self._lanes.items() if lane}
        given = {part: min(at, first.get(part, at)) for part, at in (offsets or {}).items()}
        return super().position(first | given)

    def lag(self) -> int:
        return super().lag() + sum(map(len, list(self._lanes.values())))
