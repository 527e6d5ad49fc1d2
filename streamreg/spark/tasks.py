"""What an executor does with its part of a micro-batch: the engine's own reading and learning."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from streamreg.engine.feeds.reader import ALL, Reader
from streamreg.engine.feeds.streaks import Streaks
from streamreg.metrics import Scoreboard
from streamreg.sources.formats import FormatOptions, RecordDecoder
from streamreg.sources.kafka.address import part_name
from streamreg.sources.source import TOPICS, Batch, Fields, Position, Source
from streamreg.spark.partial import Partial
from streamreg.table import Labels, Table
from streamreg.training.guards import Guards, ValueGuard
from streamreg.training.trainer import Counts, Scored, Trainer

if TYPE_CHECKING:
    from pyarrow import RecordBatch

    from streamreg.sources.files import FileOptions

_REJECTS_SHOWN = 20


@dataclass(frozen=True)
class TaskEnd:
    """Where a task left its file or partition."""

    position: Position
    """Past all that it took, in a partition. In a file, where a restart would begin."""
    streaks: Streaks
    problem: str | None
    halted: bool


@dataclass
class Outcome:
    """All that some parts of a micro-batch add to the run."""

    partial: Partial
    scores: Scoreboard
    scores_began: Scoreboard
    guard: ValueGuard
    guard_began: ValueGuard
    counts: Counts = field(default_factory=Counts)
    marks: dict[str, TaskEnd] = field(default_factory=dict)
    output: list[Scored] = field(default_factory=list)
    """For the sinks, if there are any, and a few rejects for the log. It holds no features."""

    def merge(self, later: Self) -> Self:
        self.partial.merge(later.partial)
        self.scores.merge(later.scores, later.scores_began)
        self.guard.merge(later.guard, later.guard_began)
        add_counts(self.counts, later.counts)
        self.marks |= later.marks
        self.output += later.output
        return self


def add_counts(counts: Counts, more: Counts) -> None:
    counts.rows += more.rows - more.inherited
    counts.unlabelled += more.unlabelled
    counts.rejected += more.rejected
    counts.ignored += more.ignored


@dataclass(frozen=True)
class TaskInput:
    """What every task of a micro-batch starts from. Each works on a copy of its own."""

    blank: Any
    before: Any
    """The model that scores the batch. While it warms up it is None, and each task's own does."""
    scores: Scoreboard
    guard: ValueGuard
    fields: Fields
    streaks: dict[str, Streaks]
    predictions: bool
    dead_letters: bool
    level: float | None

    def on_file(self, start: Position, options: FileOptions, path: str) -> Outcome:
        from streamreg.sources.files import FileSource

        with closing(FileSource(path, self.fields, start=start, options=options)) as source:
            reader = Reader(source, self.dead_letters)
            return self._learn(reader, path, reader.position)

    def on_records(self, formats: FormatOptions, batches: Iterator[RecordBatch]) -> Outcome:
        """The connector gives each task consecutive records of one partition."""
        first = next(batches, None)
        if first is None:
            return self._blank_outcome()
        part = part_name(first["topic"][0].as_py(), first["partition"][0].as_py())
        records = _Records(part, RecordDecoder(self.fields, formats), chain([first], batches))
        reader = Reader(cast(Source, records), self.dead_letters, self.streaks.get(part))
        return self._learn(reader, part, lambda: Position(reader.offsets()))

    def _blank_outcome(self) -> Outcome:
        scores, guard = self.scores.branch(), copy.deepcopy(self.guard)
        return Outcome(Partial(self.blank), scores, self.scores, guard, self.guard)

    def _learn(self, reader: Reader, part: str, position: Callable[[], Position]) -> Outcome:
        rows = 0 if self.before is None else self.before.n
        counts, targets = Counts(rows, inherited=rows), self.fields.targets
        outcome = self._blank_outcome()
        trainer = Trainer(
            self.blank, outcome.scores, None, counts, targets, scorer=self.before, level=self.level
        )
        guards = Guards(outcome.guard)
        output: list[Scored] = []
        shown = 0
        while not reader.ended:
            if reader.wait(1.0) is None:
                continue
            batch = guards.screen(reader.take(ALL).without_excluded(), self.fields)
            said = trainer.train(batch, self.predictions)
            batch = said.batch
            rejects = batch.rejects[: None if self.dead_letters else _REJECTS_SHOWN - shown]
            shown += len(rejects)
            if self.predictions or rejects:
                sent = batch.take(slice(None if self.predictions else 0))
                no_features = Table((), np.empty((len(sent.y), 0)))
                sent = replace(sent, x=no_features, raw=bytes, w=None, t=None, rejects=rejects)
                output.append(
                    said._replace(batch=sent) if self.predictions else Scored(sent, sent.y)
                )
        outcome.marks[part] = TaskEnd(position(), reader.streaks, reader.problem, reader.halted)
        return replace(outcome, partial=Partial(self.blank), counts=counts, output=output)


class _Records:
    """A partition's Arrow batches, as much of a `Source` as a `Reader` needs."""

    traits = TOPICS

    def __init__(self, part: str, decoder: RecordDecoder, batches: Iterator[RecordBatch]) -> None:
        self._part = part
        self._decoder = decoder
        self._batches = batches
        self._next: dict[str, int] = {}

    def read(self, timeout: float) -> Batch:
        records, decoder = next(self._batches, None), self._decoder
        if records is None:
            raise EOFError
        offsets = records["offset"].to_numpy()
        self._next = {self._part: int(offsets[-1]) + 1}
        parts = Labels(np.zeros(len(offsets), dtype=np.int32), [self._part])
        extras = {name: _cells(records, name) for name in decoder.needs}
        return decoder.decode(_cells(records, "value"), parts, offsets, **extras)

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        return Position(self._next | (offsets or {}))


def _cells(records: RecordBatch, column: str) -> list[Any]:
    # Through numpy, which makes no Arrow scalar for each value.
    return list(records[column].to_numpy(zero_copy_only=False))
