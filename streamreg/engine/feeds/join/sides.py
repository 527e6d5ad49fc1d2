"""The source of rows and the source of labels, with one position for both."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, cast

from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import reads_topics
from streamreg.engine.feeds.reader import Reader
from streamreg.engine.loop import OpenSource
from streamreg.join import LabelJoin
from streamreg.sources.source import Batch, Fields, Position, Source

if TYPE_CHECKING:
    from streamreg.sources.kafka import KafkaSource
    from streamreg.sources.kafka.in_order import InOrder

LABELS = "labels"
# A source that is behind and brings nothing for this long no longer holds the other up.
PATIENCE = 3.0

_ALL = 1 << 40


class Side:
    """One of the two sources, and what is at hand of it."""

    def __init__(self, source: Source, in_topic: bool, rejects_are_kept: bool) -> None:
        self._in_order: InOrder | None = None
        if in_topic:
            from streamreg.sources.kafka import in_order

            source = self._in_order = in_order.InOrder(cast("KafkaSource", source))
        self.source, self.in_topic = source, in_topic
        self.reader = Reader(source, in_topic, rejects_are_kept)
        self.ready: Batch | None = None
        """The records that `take` draws on."""
        self._fed_at = time.monotonic()

    def poll(self, timeout: float) -> None:
        if self.ready is None and not self.reader.ended and self.reader.wait(timeout) is not None:
            self.ready = self.reader.peek(_ALL)
        if self.ready is not None or not self.behind:
            self._fed_at = time.monotonic()

    def take(self, rows: int) -> Batch:
        piece = self.reader.take(rows)
        self.ready = None if self.reader.halted else self.reader.peek(_ALL)
        return piece

    @property
    def size(self) -> int:
        return 0 if self.ready is None else len(self.ready.x)

    @property
    def behind(self) -> bool:
        """Whether there are records to take, or may be: a pipe has none until they come."""
        if self.ready is not None or self.reader.ended:
            return self.ready is not None
        return self.next_time() < math.inf if self.in_topic else self.source.progress() is not None

    @property
    def awaited(self) -> bool:
        """Whether its next records are worth waiting for."""
        patient = self.source.healthy and time.monotonic() < self._fed_at + PATIENCE
        return self.ready is not None or (patient and self.behind)

    def next_time(self) -> float:
        """No record that is yet to be taken from a topic was sent before this."""
        if self.ready is not None and self.ready.arrived is not None and self.size:
            return float(self.ready.arrived[0])
        return math.inf if not self._in_order or self.reader.ended else self._in_order.next_time()


class Sources:
    """Stands for both as the engine's source. The labels' position is kept in `identity`."""

    def __init__(
        self,
        settings: Settings,
        fields: Fields,
        start: Position | None,
        group: str | None,
        open_source: OpenSource,
    ) -> None:
        self.id = fields.old_name(settings.id) or ""
        self._tags, label_start = fields.tags, None
        if start is not None and LABELS in start.identity:
            identity = dict(start.identity)
            label_start = Position(**identity.pop(LABELS)["position"])
            start = Position(start.offsets, identity)
        of_rows = replace(fields, tags=tuple(dict.fromkeys([*fields.tags, self.id])))
        of_labels = Fields(
            fields.targets, (), tags=(self.id,), renamed=fields.renamed, settled=True
        )
        columns = (self.id, *fields.targets) if settings.columns else ()
        labelling = replace(
            settings, sources=settings.labels, labels=(), partitions=None, columns=columns
        )
        kept = bool(settings.dead_letters)
        with ExitStack() as on_failure:
            source = open_source(settings, of_rows, start, group)
            on_failure.callback(source.close)
            self.rows = Side(source, reads_topics(settings), kept)
            source = open_source(labelling, of_labels, label_start, group)
            self.labels = Side(source, reads_topics(labelling), kept)
            on_failure.pop_all()
        self.sides = self.rows, self.labels

    @property
    def fields(self) -> Fields:
        """What a prediction needs, so without the id."""
        return replace(self.rows.source.fields, tags=self._tags)

    @property
    def fields_seen(self) -> Collection[str]:
        """Those of the labels, which is where the target has to be."""
        return getattr(self.labels.source, "fields_seen", ())

    @property
    def healthy(self) -> bool:
        return all(side.source.healthy for side in self.sides)

    def read(self, timeout: float) -> Batch | None:
        raise NotImplementedError("each side is read by itself")

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        rows, labels = (side.reader.position() for side in self.sides)
        return Position(rows.offsets, rows.identity | {LABELS: {"position": asdict(labels)}})

    def lag(self) -> int | None:
        known = [lag + s.size for s in self.sides if (lag := s.source.lag()) is not None]
        return sum(known) if known else None

    def progress(self) -> float | None:
        rows, labels = (side.source.progress() for side in self.sides)
        return None if rows is None or labels is None else (rows + labels) / 2

    def acknowledge(self, position: Position) -> None:
        self.rows.source.acknowledge(position)
        self.labels.source.acknowledge(Position(**position.identity[LABELS]["position"]))

    def close(self) -> None:
        with ExitStack() as both:
            for side in self.sides:
                both.callback(side.source.close)


class BothReaders(Reader):
    """The account of the two readers, in place of one."""

    def __init__(self, sources: Sources, join: LabelJoin) -> None:
        super().__init__(sources, False, True)
        self._readers = [side.reader for side in sources.sides]
        self._join = join

    def follow(self) -> None:
        readers = self._readers
        self.problem = next((reader.problem for reader in readers if reader.problem), None)
        self.halted = any(reader.halted for reader in readers)
        self.ended = self.halted or all(reader.ended for reader in readers)

    def offsets(self) -> dict[str, int]:
        rows, labels = self._readers
        return labels.offsets() | rows.offsets()

    def position(self) -> Position:
        position, counts = self.source.position(), self._join.counts
        # Records expire while no offset moves, and that is worth a checkpoint too.
        position.identity[LABELS]["waiting"] = counts.pending + counts.early
        return position

    def held_back(self) -> Counter[str]:
        rows, labels = (reader.held_back() for reader in self._readers)
        return rows + Counter({of_label(reason): count for reason, count in labels.items()})


def of_label(reason: str) -> str:
    return f"label: {reason}"
