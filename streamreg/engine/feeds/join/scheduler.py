"""Which source is read next, so that a backlog joins as it would have done live.

Two topics are merged by their records' timestamps. Files have no such clock, so they are read in
step. Either way, nothing is dropped for room while the other source has records that may match.
"""

from __future__ import annotations

import math
import time

from streamreg.engine.feeds.join.sides import Side
from streamreg.engine.scheduler import Monotonic
from streamreg.join import LabelJoin
from streamreg.models.protocol import estimator_of, is_adaptive, is_keyed, lag_terms_of
from streamreg.training.trainer import Trainer

# In a backlog, a row is predicted by a model that lacks at most this many of the labels before
# it, and at most a sixteenth of them. Stopping at each label would make it a row loop.
MAX_STALE_LABELS = 1024
# An adaptive model leans on its latest rows. This many for each key.
MAX_STALE_WHEN_ADAPTIVE = 32
_PROBE = 1024


class JoinScheduler:
    def __init__(
        self, rows: Side, labels: Side, id: str, join: LabelJoin, clock: Monotonic
    ) -> None:
        self._rows, self._labels = rows, labels
        self._id, self._join, self._clock = id, join, clock
        self.timed = rows.traits.live and labels.traits.live
        self._waiting = {rows: join.pending, labels: join.early}
        self._favoured = self._rows
        self._ticked = self._clock()
        if not self.timed and join.now == -math.inf:
            join.advance(time.time())

    def rows_due(self, trainer: Trainer) -> int:
        rows, labels = self._rows, self._labels
        stale = min(MAX_STALE_LABELS, trainer.counts.rows // 16)
        models = estimator_of(trainer.model)._slots_used if is_keyed(trainer.model) else 1
        if is_adaptive(trainer.model):
            stale = min(stale, MAX_STALE_WHEN_ADAPTIVE * models)
        for lag in lag_terms_of(trainer.model):
            if lag._target_name is not None:
                # Or the row would get an older target for its lag than it would have had live.
                # Among many keys, few of the labels that it lacks are of its own.
                stale = min(stale, models // 16 + (0 if lag._needs_time else int(lag.span) - 1))
        due = rows.size
        if labels.awaited and not self.timed:
            due = min(due, stale + 1) if labels.size else 0
        elif labels.awaited:
            due = self._sent_by(rows, self._time_of(labels, stale), "right")
        return self._within_room(rows, due)

    def labels_due(self) -> int:
        rows, labels, join = self._rows, self._labels, self._join
        due = labels.size
        if rows.awaited and not self.timed:
            # A resumed run begins with a row, whichever file is quicker to open.
            due = min(due, max(0, len(join.pending) - len(join.early))) if rows.has_begun else 0
        elif rows.awaited:
            due = self._sent_by(labels, rows.next_time(), "left")
        return self._within_room(labels, due)

    def advance(self) -> None:
        """Move the join's clock: by the timestamps, and by the wall's while nothing is behind."""
        join, then, self._ticked = self._join, self._ticked, self._clock()
        sides = self._rows, self._labels
        if not any(side.behind for side in sides):
            join.advance(max(join.now + self._ticked - then, join.latest))
        else:
            sent = min(side.next_time() for side in sides) if self.timed else math.inf
            # The next record's timestamp may be a stray, which no other has borne out.
            join.advance(min(sent, join.latest) if sent < math.inf else join.now)

    def _time_of(self, side: Side, row: int) -> float:
        if side.ready is None or side.ready.arrived is None or not side.size:
            return side.next_time()
        last = row >= side.size and side.source.lag() == 0
        return math.inf if last else float(side.ready.arrived[min(row, side.size - 1)])

    def _sent_by(self, side: Side, limit: float, ties: str) -> int:
        if side.ready is None or side.ready.arrived is None:
            return 0
        return int(side.ready.arrived.searchsorted(limit, ties))  # type: ignore[call-overload]

    def _within_room(self, side: Side, due: int) -> int:
        """`due`, or what the room that is left calls for instead."""
        other = self._labels if side is self._rows else self._rows
        room, room_there = (self._join.room(self._waiting[each]) for each in (side, other))
        step = max(1, min(_PROBE, self._join.max_pending // 8))
        if not other.behind:
            # A file of labels can wait for rows that are yet to be sent.
            can_wait = side is self._labels and not (side.traits.live or other.reader.ended)
            if can_wait and room < step <= room_there:
                return min(due, step) if self._matches(side, other) else 0
            return min(due, max(room, step))
        if room >= step:
            return min(side.size if room_there < step else due, room)
        if room_there >= step or not (side.size and other.size):
            return 0
        # Both are full, one of them with records that will never match. Read what frees the other.
        ours, theirs = self._matches(side, other), self._matches(other, side)
        if ours != theirs:
            self._favoured = side if ours > theirs else other
        return min(side.size, step) if side is self._favoured else 0

    def _matches(self, side: Side, other: Side) -> int:
        if side.ready is None or not side.size:
            return 0
        ids = side.ready.tags[self._id].take(slice(_PROBE)).tolist()
        return sum(map(self._waiting[other].slots.__contains__, ids))
