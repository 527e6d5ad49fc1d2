"""The join itself: what waits, for how long, and what became of every record."""

from __future__ import annotations

import math
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from streamreg.join.settled import Settled
from streamreg.join.waiting import Columns, Waiting, rows_of
from streamreg.kernels.base.clock import Clock
from streamreg.state import Count, Stateful, typed
from streamreg.table import Floats

DEFAULT_MAX_PENDING = 200_000


class JoinCounts(msgspec.Struct):
    """Each row is in one of the first five counts. Each label is `joined` or in one of the rest."""

    joined: int = 0
    pending: int = 0
    """Rows that wait for their label."""
    expired: int = 0
    """Rows whose label did not come within the time-out."""
    evicted: int = 0
    """Rows that were dropped to make room."""
    repeated: int = 0
    """Rows with the id of an earlier row, which is the one that counts."""
    early: int = 0
    """Labels that wait for their row."""
    duplicate: int = 0
    """Labels with the id of an earlier label, which is the one that counts."""
    late: int = 0
    """Labels whose row had expired or been evicted."""
    unmatched: int = 0
    """Labels that were dropped, by the time-out or for room, before their row came."""


class Joined(NamedTuple):
    """Rows and their labels, in the order in which they met. With no ids, there are no columns."""

    ids: list[Any]
    rows: Columns
    labels: Columns


class LabelJoin(Stateful, kind="LabelJoin", version=2):
    """Pairs each row with the first label of its id, whichever of them comes first.

    They join if they come within `timeout` of each other, on whatever clock the caller's times
    use. After each `advance`, at most `max_pending` rows wait, and as many labels.

    Examples
    --------
    >>> join = LabelJoin(timeout=60)
    >>> _ = join.add_rows(["A", "B", "C"], {"predicted": np.array([1.0, 2.0, 3.0])}, 0)
    >>> ids, rows, labels = join.add_labels(["C", "A"], {"y": np.array([3.5, 0.5])}, 10)
    >>> ids, (labels["y"] - rows["predicted"]).tolist()
    (['C', 'A'], [0.5, -0.5])
    >>> join.advance(61)
    >>> join.counts.joined, join.counts.expired
    (2, 1)
    """

    def __init__(self, timeout: float = math.inf, max_pending: int = DEFAULT_MAX_PENDING) -> None:
        if not timeout >= 0:
            raise ValueError(f"the time-out is {timeout!r}; expected a span that is not negative")
        if not (isinstance(max_pending, int) and max_pending > 0):
            raise ValueError(f"max_pending is {max_pending!r}; expected a positive whole number")
        self._timeout = timeout
        self.max_pending = max_pending
        self.now = -math.inf
        """The time of the last `advance`."""
        self._clock = Clock.with_span(timeout)
        self.pending, self.early = Waiting(), Waiting()
        self._settled = Settled()
        self._counts = JoinCounts()

    @property
    def timeout(self) -> float:
        return self._timeout

    @timeout.setter
    def timeout(self, timeout: float) -> None:
        clock = Clock.with_span(timeout)
        clock.set_state(self._clock.get_state())
        self._timeout, self._clock = timeout, clock

    @property
    def latest(self) -> float:
        """The latest time that the records bear out, which one stray time does not move."""
        return self._clock.now if self._clock.rows else -math.inf

    @property
    def counts(self) -> JoinCounts:
        return replace(self._counts, pending=len(self.pending), early=len(self.early))

    def room(self, waiting: Waiting) -> int:
        """How many more records `pending` or `early` may hold."""
        return min(self.max_pending, waiting.most) - len(waiting)

    def add_rows(self, ids: list[Any], rows: Columns, times: Floats | float) -> Joined:
        """Take rows in the order of their arrival. Returns those whose label was waiting."""
        times = self._arrivals(times, len(ids))
        found, labels, label_times = self.early.pop(ids)
        gaps = times[found] - label_times
        # A label that has waited too long is gone, and its row may still get another.
        found[found] = kept = gaps <= self.timeout
        self._counts.unmatched += int(np.count_nonzero(~kept))
        joined = self._meet(ids, found, -gaps[kept], rows_of(rows, found), rows_of(labels, kept))
        self._counts.repeated += len(self._keep(self.pending, ids, ~found, rows, times))
        return joined

    def add_labels(self, ids: list[Any], labels: Columns, times: Floats | float) -> Joined:
        """Take labels in the order of their arrival. Returns those whose row was waiting."""
        times = self._arrivals(times, len(ids))
        found, rows, row_times = self.pending.pop(ids)
        joined = self._meet(ids, found, times[found] - row_times, rows, rows_of(labels, found))
        for id in self._keep(self.early, ids, ~found, labels, times):
            if self._settled.was_joined(id) is False:
                self._counts.late += 1
            else:
                self._counts.duplicate += 1
        return joined

    def advance(self, now: float) -> None:
        """Hear that all which came before `now` has been added, and drop what cannot stay."""
        self.now = now = max(self.now, float(now))
        self._settled.age(now, self.timeout, self.max_pending)
        expired = self.pending.drop_before(now - self.timeout)
        evicted = self.pending.drop_oldest(-self.room(self.pending))
        self._settled.add(expired + evicted, joined=False)
        self._counts.expired += len(expired)
        self._counts.evicted += len(evicted)
        self._counts.unmatched += len(self.early.drop_before(now - self.timeout))
        self._counts.unmatched += len(self.early.drop_oldest(-self.room(self.early)))

    def _arrivals(self, times: Floats | float, count: int) -> Floats:
        """A record came no sooner than `now`, whatever its time says."""
        arrivals: Floats = np.maximum(times, np.full(count, self.now))
        self._clock.presents(arrivals)
        return arrivals

    def _meet(
        self,
        ids: list[Any],
        found: NDArray[np.bool_],
        waits: Floats,
        rows: Columns,
        labels: Columns,
    ) -> Joined:
        met = list(compress(ids, found.tolist()))
        if (late := waits > self.timeout).any():
            missed = list(compress(met, late.tolist()))
            self._settled.add(missed, joined=False)
            self._counts.expired += len(missed)
            self._counts.late += len(missed)
            met = list(compress(met, (~late).tolist()))
            rows, labels = rows_of(rows, ~late), rows_of(labels, ~late)
        self._settled.add(met, joined=True)
        self._counts.joined += len(met)
        return Joined(met, rows, labels) if met else Joined([], {}, {})

    def _keep(
        self,
        waiting: Waiting,
        ids: list[Any],
        chosen: NDArray[np.bool_],
        columns: Columns,
        times: Floats,
    ) -> list[Any]:
        """Let the chosen records wait, but for those whose id has been seen, which it returns."""
        rows, ids = np.flatnonzero(chosen), list(compress(ids, chosen.tolist()))
        seen: list[Any] = []
        distinct = len(set(ids)) == len(ids) and waiting.slots.keys().isdisjoint(ids)
        if not distinct or self._settled.has_any(ids):
            fresh: dict[Any, int] = {}
            for id, row in zip(ids, rows.tolist(), strict=True):
                if id in fresh or id in waiting.slots or self._settled.was_joined(id) is not None:
                    seen.append(id)
                else:
                    fresh[id] = row
            ids, rows = list(fresh), np.array(list(fresh.values()), dtype=np.intp)
        waiting.add(ids, rows_of(columns, rows), times[rows])
        return seen

    def _get_state(self) -> dict[str, Any]:
        return {
            "pending": self.pending.get_state(),
            "early": self.early.get_state(),
            "settled": self._settled.get_state(),
            "counts": asdict(self._counts),
            "now": self.now,
            "clock": self._clock.get_state(),
        }

    def _set_state(self, state: dict[str, Any]) -> None:
        self.pending, self.early = Waiting(), Waiting()
        self.pending.set_state(state["pending"])
        self.early.set_state(state["early"])
        self._settled.set_state(state["settled"])
        self._counts = JoinCounts(**typed(state["counts"], {str: Count}))
        self.now = float(state["now"])
        self._clock.set_state(state["clock"])
