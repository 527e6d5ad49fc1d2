"""The feed of an engine that only answers requests: a standby's, or one whose source is shut."""

from __future__ import annotations

from collections.abc import Iterator

from streamreg.engine.feeds.feed import Feed, Output, Take
from streamreg.join import LabelJoin
from streamreg.sources.source import FILES, Fields, Position, Traits


class IdleFeed(Feed):
    """It stays at `position`. Whoever waits on its behalf says in `trouble` what is wrong."""

    idle = True
    cursors = ()

    def __init__(self, fields: Fields, position: Position | None, join: LabelJoin | None) -> None:
        self._fields, self._position, self.join = fields, position or Position({}), join
        self.trouble: str | None = None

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
