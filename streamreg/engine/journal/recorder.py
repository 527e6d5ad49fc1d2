"""Watches a run, and writes in its journal what has happened."""

from __future__ import annotations

import re
import time

import msgspec

from streamreg.engine.journal.journal import Journal, Learned, as_text
from streamreg.models.protocol import is_adaptive, pooled_of
from streamreg.sources.source import Batch, Traits
from streamreg.training.guards import Guards
from streamreg.training.trainer import Trainer


class Recorder:
    def __init__(self, journal: Journal, trainer: Trainer, guards: Guards, traits: Traits) -> None:
        self._journal, self._trainer, self._traits = journal, trainer, traits
        self._levels = guards.values.levels
        self._changes = self._levels.changes
        self._drifts = self._count_drifts()
        self._rows = trainer.counts.rows
        self._rejects_after_rows = 0
        self._problem = ""
        if self._rows and journal.learned.time is None:
            self._mark_learned(None)

    def begin(self, resumed: bool) -> None:
        """A takeover has been noted by now, and says more."""
        if resumed and not self._journal.noted:
            self._journal.note("restart", f"It went on from its checkpoint of {self._rows:,} rows")

    def after_batch(self, batch: Batch, traits: Traits) -> None:
        if batch.rejects:
            self._journal.add_rejects(batch.rejects, traits)
        if rows := len(batch.x):
            self._rejects_after_rows = sum(reject.rows_before >= rows for reject in batch.rejects)

    def after_step(self) -> None:
        counts = self._trainer.counts
        if counts.rows > self._rows:
            self._mark_learned(time.time())
            self._note_drifts()
        self._rows, self._rejects_after_rows = counts.rows, 0
        if self._levels.changes is not self._changes:
            self._note_level_changes()

    def follow(self, problem: str | None) -> None:
        """A problem is an event when it begins, and not again as the counts in it grow."""
        gist = re.sub(r"[\d,]+", "", problem or "")
        if gist != self._problem:
            self._problem = gist
            self._journal.note("problem" if problem else "recovery", problem or "")

    def _mark_learned(self, when: float | None) -> None:
        counts = self._trainer.counts
        rejected = counts.rejected.total() - self._rejects_after_rows
        self._journal.learned = Learned(when, rejected, counts.unlabelled, counts.ignored.total())

    def _count_drifts(self) -> int:
        model = self._trainer.model
        return int(pooled_of(model)._learner.drift.count) if is_adaptive(model) else 0

    def _note_drifts(self) -> None:
        if (new := self._count_drifts() - self._drifts) > 0:
            self._drifts += new
            for drift in pooled_of(self._trainer.model).drifts[-new:]:
                moved = [[as_text(str(m.feature)), m.before, m.after] for m in drift.moved]
                facts = {"row": drift.row, "shift": drift.shift, "moved": moved}
                self._journal.note("drift", facts=facts)

    def _note_level_changes(self) -> None:
        for change in self._levels.changes:
            if change not in self._changes:
                facts = msgspec.structs.asdict(change)
                place = f"{facts.pop('part')} {self._traits.unit} {facts.pop('offset')}"
                self._journal.note("level", facts=facts | {"place": as_text(place)})
        self._changes = self._levels.changes
