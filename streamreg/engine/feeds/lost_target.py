"""Tells records that ask for a prediction from a stream whose target has been renamed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamreg.engine.feeds.reader import no_target
from streamreg.engine.feeds.streaks import MAX_UNREADABLE
from streamreg.sources.source import TOPICS, Batch, Position, Reject, Source
from streamreg.training.trainer import Counts

COUNTED = "counted"
"""The key in a position's `identity` that says how far past its offsets records were counted."""


class LostTarget:
    """Follows, in each partition, the latest records that have no field for the target.

    They are unlabelled, but a checkpoint stays before them until a record has the field again.
    A restart reads them once more, and learns those in which --rename now finds the target. It
    passes over the others, which were counted and predicted.
    """

    def __init__(
        self,
        counts: Counts,
        saved: Position,
        opened: Position,
        rejects_are_kept: bool,
        watches: bool,
    ) -> None:
        self._counts = counts
        self._rejects_are_kept, self._watches = rejects_are_kept, watches
        # A source opens before its saved offset in a log that was replaced, which has new records.
        self._counted: dict[str, int] = {
            part: offset
            for part, offset in saved.identity.get(COUNTED, {}).items()
            if opened.offsets.get(part, 0) >= saved.offsets[part]
        }
        self._streaks: dict[str, list[Reject]] = {}
        self._seen = counts.rows > counts.inherited
        self._lost: set[str] = set()
        """The partitions whose records go to the dead letters until the target is back."""
        self.problem: str | None = None

    @property
    def halted(self) -> bool:
        return bool(self.problem) and not self._rejects_are_kept

    def without_counted_exclusions(self, batch: Batch) -> Batch:
        """`batch` without the excluded records that a restart reads for the second time."""
        if not self._counted:
            return batch
        batch = replace(batch, rejects=self._uncounted(batch.rejects))
        if batch.excluded is None:
            return batch
        return batch.without(np.flatnonzero(self._read_again(batch) & (batch.excluded > 0)))

    def screen(self, batch: Batch, targets: tuple[str, ...]) -> Batch:
        lacking = batch.lacks_target()
        if not (self._streaks or self._lost or self._counted or lacking.any()):
            self._seen = self._seen or len(lacking) > 0
            return batch
        name, why = ", ".join(targets), no_target(targets)
        self._seen = self._seen or not lacking.all()
        if self._seen and self._watches:
            self._follow(batch, lacking, why)
        batch = self._without_counted(batch, lacking)
        if sum(map(len, self._streaks.values())) >= MAX_UNREADABLE:
            first = max(self._streaks.values(), key=len)[0]
            self.problem = (
                f"over {MAX_UNREADABLE - 1:,} records in a row have no field {name!r}, which "
                f"earlier ones had, from {TOPICS.place(first)} on (a record to be predicted "
                "should have the field as null)"
            )
        elif not self._lost:
            self.problem = None
        return self._set_aside(batch) if self.problem and self._rejects_are_kept else batch

    def held_back(self, position: Position, source: Source) -> Position:
        """`position` moved back to the first record of each streak, with how far it had counted."""
        firsts = {part: streak[0].offset for part, streak in self._streaks.items()}
        offsets = {part: min(at, firsts.get(part, at)) for part, at in position.offsets.items()}
        earlier = source.position(offsets)
        counted = {
            part: ahead
            for part, offset in earlier.offsets.items()
            if (ahead := max(position.offsets.get(part, 0), self._counted.get(part, 0))) > offset
        }
        return Position(earlier.offsets, earlier.identity | ({COUNTED: counted} if counted else {}))

    def _follow(self, batch: Batch, lacking: NDArray[np.bool_], why: tuple[str, str]) -> None:
        for code in np.unique(batch.parts.codes).tolist():
            part, rows = batch.parts.labels[code], np.flatnonzero(batch.parts.codes == code)
            if len(having := np.flatnonzero(~lacking[rows])):
                self._streaks.pop(part, None)
                self._lost.discard(part)
                rows = rows[having[-1] + 1 :]
            if len(rows):
                rejects = (batch.reject_of(row, *why) for row in rows.tolist())
                self._streaks.setdefault(part, []).extend(rejects)

    def _without_counted(self, batch: Batch, lacking: NDArray[np.bool_]) -> Batch:
        if not self._counted:
            return batch
        again, rejects = self._read_again(batch), self._uncounted(batch.rejects)
        self._counts.unlabelled -= min(self._counts.unlabelled, int((again & ~lacking).sum()))
        for code in np.unique(batch.parts.codes[~again]).tolist():
            self._counted.pop(batch.parts.labels[code], None)
        return replace(batch, rejects=rejects).without(np.flatnonzero(again & lacking))

    def _read_again(self, batch: Batch) -> NDArray[np.bool_]:
        limits = np.array([self._counted.get(part, 0) for part in batch.parts.labels], np.int64)
        return np.asarray(batch.offsets < limits[batch.parts.codes])

    def _uncounted(self, rejects: Sequence[Reject]) -> list[Reject]:
        return [reject for reject in rejects if reject.offset >= self._counted.get(reject.part, 0)]

    def _set_aside(self, batch: Batch) -> Batch:
        """Turn the streaks into rejects, those of their records that came earlier too."""
        lost = [reject for streak in self._streaks.values() for reject in streak]
        self._lost |= self._streaks.keys()
        self._streaks = {}
        places = {(reject.part, reject.offset) for reject in lost}
        here = zip(batch.parts.tolist(), batch.offsets.tolist(), strict=True)
        rows = np.flatnonzero([place in places for place in here])
        self._counts.unlabelled -= len(lost) - len(rows)
        batch = batch.without(rows)
        return replace(batch, rejects=[*(reject.after(0) for reject in lost), *batch.rejects])
