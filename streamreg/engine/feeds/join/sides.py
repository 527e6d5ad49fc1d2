"""One of the join's two sources: that of the rows, or that of the labels."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, cast

from streamreg.engine.feeds.feed import Take
from streamreg.engine.feeds.reader import Reader
from streamreg.engine.scheduler import Monotonic
from streamreg.sources.source import Batch, Source

if TYPE_CHECKING:
    from streamreg.sources.kafka.in_order import InOrder

# A source that is behind and brings nothing for this long no longer holds the other up.
PATIENCE = 3.0


class Side:
    """One of the two sources, and what is at hand of it."""

    def __init__(self, source: Source, rejects_are_kept: bool, clock: Monotonic) -> None:
        self.source, self._clock, self.traits = source, clock, source.traits
        self._in_order = cast("InOrder", source) if self.traits.partitioned else None
        self.reader = Reader(source, rejects_are_kept)
        self.ready: Batch | None = None
        """The records that `take` draws on."""
        self.has_begun = False
        self._fed_at = self._clock()

    def poll(self, timeout: float) -> None:
        if self.ready is None and not self.reader.ended and self.reader.wait(timeout) is not None:
            self.ready = self.reader.peek()
        if self.ready is not None or not self.behind:
            self._fed_at = self._clock()

    def take(self, take: Take, rows: int) -> Batch:
        taken, self.has_begun = take(self.reader, rows), True
        self.ready = None if self.reader.halted or not self.reader.batch else self.reader.peek()
        return taken.without_excluded()

    @property
    def size(self) -> int:
        return 0 if self.ready is None else len(self.ready.x)

    @property
    def behind(self) -> bool:
        """Whether there are records to take, or may be: a pipe has none until they come."""
        if self.ready is not None or self.reader.ended:
            return self.ready is not None
        return self.next_time() < math.inf if self._in_order else self.source.progress() is not None

    @property
    def awaited(self) -> bool:
        """Whether its next records are worth waiting for."""
        patient = self.source.healthy and self._clock() < self._fed_at + PATIENCE
        return self.ready is not None or (patient and self.behind)

    def next_time(self) -> float:
        """No record that is yet to be taken from a topic was sent before this."""
        if self.ready is not None and self.ready.arrived is not None and self.size:
            return float(self.ready.arrived[0])
        return math.inf if not self._in_order or self.reader.ended else self._in_order.next_time()
