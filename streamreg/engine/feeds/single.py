"""The feed of one source, whose records bring their own labels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack

from streamreg.engine.checkpoint.resume import Start
from streamreg.engine.config.sources import OpenSource
from streamreg.engine.feeds.feed import Feed, Output, Take
from streamreg.engine.feeds.reader import ALL, Reader


class SourceFeed(Feed):
    def __init__(self, start: Start, open_source: OpenSource, closing: ExitStack) -> None:
        self._trainer, self._settings = start.trainer, start.settings
        source = open_source(start.settings, start.fields, start.position, start.group)
        closing.callback(source.close)
        self.reader = Reader(source, bool(start.settings.dead_letters))
        self.cursors = [self.reader]

    def wait(self, timeout: float) -> bool:
        return self.reader.wait(timeout) is not None

    def train(self, take: Take) -> Iterator[Output]:
        batch = take(self.reader, ALL)
        self._trainer.prepare(self.fields)
        yield Output(self._trainer.train(batch, bool(self._settings.predictions)), self.traits)
