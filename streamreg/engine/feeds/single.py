"""The feed of one source, whose records bring their own labels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from streamreg.engine.checkpoint.resume import Start
from streamreg.engine.config.sources import OpenSource
from streamreg.engine.feeds.feed import Feed, Output, Take
from streamreg.engine.feeds.lost_target import LostTarget
from streamreg.engine.feeds.once_per_id import OncePerId
from streamreg.engine.feeds.reader import ALL, Reader
from streamreg.sources.source import Batch, Fields, Position
from streamreg.training.trainer import Scored


class SourceFeed(Feed):
    def __init__(self, start: Start, open_source: OpenSource, closing: ExitStack) -> None:
        self._trainer, self._guards, self._settings = start.trainer, start.guards, start.settings
        id, self._tags = start.fields.selection.id, start.fields.tags
        fields = start.fields.with_tag(id) if id else start.fields
        source = open_source(start.settings, fields, start.position, start.group)
        closing.callback(source.close)
        rejects_are_kept = bool(start.settings.dead_letters)
        self.reader = Reader(source, rejects_are_kept)
        self.cursors, self.settings_of = [self.reader], [start.settings]
        self._once = start.ids and OncePerId(start.ids, id, start.trainer)
        saved, opened = start.position or Position({}), source.position()
        # With an id, it is usual for many records to come before their targets do.
        watches, counts = id is None, start.trainer.counts
        self._lost_target = LostTarget(counts, saved, opened, rejects_are_kept, watches)

    @property
    def fields(self) -> Fields:
        """What a prediction needs, so without the id."""
        fields = self.reader.source.fields
        return fields if fields.tags == self._tags else replace(fields, tags=self._tags)

    @property
    def problem(self) -> str | None:
        return self.reader.problem or self._lost_target.problem

    @property
    def halted(self) -> bool:
        return self.reader.halted or self._lost_target.halted

    def position(self) -> Position:
        position, source = self.reader.position(), self.reader.source
        return self._lost_target.held_back(position, source) if self.traits.live else position

    def wait(self, timeout: float) -> bool:
        return self.reader.wait(timeout) is not None

    def train(self, take: Take) -> Iterator[Output]:
        batch = self._lost_target.without_counted_exclusions(take(self.reader, ALL))
        batch = self._without_excluded(batch)
        if self.traits.live:
            batch = self._lost_target.screen(batch, self.fields.targets)
        return self._outputs(batch)

    def learn(self, batch: Batch, side: int) -> Iterator[Output]:
        return self._outputs(self._without_excluded(batch))

    def _without_excluded(self, batch: Batch) -> Batch:
        if self._once:
            self._once.note_inserts(batch)
        return batch.without_excluded()

    def _outputs(self, batch: Batch) -> Iterator[Output]:
        each = self._once.train(batch, self._scored) if self._once else [self._scored(batch)]
        yield from (Output(scored, self.traits) for scored in each)

    def _scored(self, batch: Batch) -> Scored:
        fields = self.fields
        batch = self._guards.screen(batch, fields)
        self._trainer.prepare(fields)
        return self._trainer.train(batch, bool(self._settings.predictions))
