"""The feed of one source, whose records bring their own labels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack

from streamreg.engine.checkpoint.resume import Start
from streamreg.engine.config.sources import OpenSource
from streamreg.engine.feeds.feed import Feed, Output, Take
from streamreg.engine.feeds.lost_target import LostTarget
from streamreg.engine.feeds.reader import ALL, Reader
from streamreg.sources.source import Position


class SourceFeed(Feed):
    def __init__(self, start: Start, open_source: OpenSource, closing: ExitStack) -> None:
        self._trainer, self._guards, self._settings = start.trainer, start.guards, start.settings
        source = open_source(start.settings, start.fields, start.position, start.group)
        closing.callback(source.close)
        rejects_are_kept = bool(start.settings.dead_letters)
        self.reader = Reader(source, rejects_are_kept)
        self.cursors = [self.reader]
        saved, opened = start.position or Position({}), source.position()
        self._lost_target = LostTarget(start.trainer.counts, saved, opened, rejects_are_kept)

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
        batch = take(self.reader, ALL)
        batch = self._lost_target.without_counted_exclusions(batch).without_excluded()
        if self.traits.live:
            batch = self._lost_target.screen(batch, self.fields.targets)
        batch = self._guards.screen(batch, self.fields)
        self._trainer.prepare(self.fields)
        yield Output(self._trainer.train(batch, bool(self._settings.predictions)), self.traits)
