"""The feed of an engine that only answers requests: a standby's, or one whose source is shut."""

from __future__ import annotations

from collections.abc import Iterator

from streamreg.engine.checkpoint.resume import Start
from streamreg.engine.feeds.feed import Feed, Output, Role, Take
from streamreg.sources.source import FILES, Fields, Position, Traits


class IdleFeed(Feed):
    """It stays at `start`. Whoever waits on its behalf says in `trouble` what is wrong."""

    cursors = ()

    def __init__(self, start: Start, role: Role, trouble: str | None = None) -> None:
        self._fields, self._position = start.fields, start.position or Position({})
        self.join, self.written = start.join, start.written
        self.role, self.trouble = role, trouble

    def wait(self, timeout: float) -> bool:
        return False

    def train(self, take: Take) -> Iterator[Output]:
        return iter(())

    @property
    def fields(self) -> Fields:
        return self._fields

    @property
    def traits(self) -> Traits:
        return FILES

    @property
    def problem(self) -> str | None:
        return self.trouble

    def progress(self) -> float | None:
        return None

    def offsets(self) -> dict[str, int]:
        return dict(self._position.offsets)

    def position(self) -> Position:
        return self._position
