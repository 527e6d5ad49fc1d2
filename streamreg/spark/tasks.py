"""What an executor does with its part of a micro-batch: the engine's own reading and learning."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from streamreg.engine.feeds.reader import Reader
from streamreg.engine.feeds.streaks import Streaks
from streamreg.metrics import Sample, Scoreboard
from streamreg.sources.formats import FormatOptions, RecordDecoder
from streamreg.sources.kafka.address import part_name
from streamreg.sources.source import Batch, Fields, Position, Reject, Source
from streamreg.spark.partial import Partial
from streamreg.table import Floats, Labels, Table
from streamreg.training.trainer import Counts, Scored, Trainer

if TYPE_CHECKING:
    from pyarrow import RecordBatch

    from streamreg.sources.files import FileOptions

_WHOLE_BATCH = 1 << 30
_REJECTS_SHOWN = 20


@dataclass(frozen=True)
class Mark:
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
    counts: Counts = field(default_factory=Counts)
    marks: dict[str, Mark] = field(default_factory=dict)
    shown: list[Reject] = field(default_factory=list)
    """A few of the rejects, for the log."""
    output: list[Scored] = field(default_factory=list)
    """For the sinks of predictions and dead letters, if there are any. It holds no features."""

    def merge(self, later: Self) -> Self:
        self.partial.merge(later.partial)
        self.scores.merge(later.scores, later.scores_began)
        add_counts(self.counts, later.counts)
        self.marks |= later.marks
        self.shown = (self.shown + later.shown)[:_REJECTS_SHOWN]
        self.output += later.output
        return self


def add_counts(counts: Counts, more: Counts) -> None:
    counts.rows += more.rows - more.inherited
    counts.unlabelled += more.unlabelled
    counts.rejected += more.rejected
    counts.ignored += more.ignored


@dataclass(frozen=True)
class Lesson:
    """What every task of a micro-batch starts from. Each works on a copy of its own."""

    blank: Any
    before: Any
    """The model that scores the batch. While it warms up it is None, and each task's own does."""
    scores: Scoreboard
    fields: Fields
    streaks: dict[str, Streaks]
    predictions: bool
    dead_letters: bool

    def on_file(self, start: Position, options: FileOptions, path: str) -> Outcome:
        from streamreg.sources.files import FileSource

        with closing(FileSource(path, self.fields, start=start, options=options)) as source:
            reader = Reader(source, False, self.dead_letters)
            outcome = self._learn(reader)
            outcome.marks[path] = _mark(reader, reader.position())
        return outcome

    def on_records(self, formats: FormatOptions, batches: Iterator[RecordBatch]) -> Outcome:
        """The connector gives each task consecutive records of one partition."""
        first = next(batches, None)
        if first is None:
            return Outcome(Partial(self.blank), self.scores.branch(), self.scores)
        part = part_name(first["topic"][0].as_py(), first["partition"][0].as_py())
        records = _Records(part, RecordDecoder(self.fields, formats), chain([first], batches))
        reader = Reader(cast(Source, records), True, self.dead_letters, self.streaks.get(part))
        outcome = self._learn(reader)
        outcome.marks[part] = _mark(reader, Position(reader.offsets()))
        return outcome

    def _learn(self, reader: Reader) -> Outcome:
        model = self.blank if self.before is None else _ScoredByEarlier(self.blank, self.before)
        rows = 0 if self.before is None else self.before.n
        counts, targets = Counts(rows, inherited=rows), self.fields.targets
        trainer = Trainer(model, self.scores.branch(), counts, targets, Sample(0))
        shown: list[Reject] = []
        output = []
        while not reader.ended:
            if reader.wait(1.0) is None:
                continue
            scored = trainer.learn(reader.take(_WHOLE_BATCH), self.predictions)
            shown += [replace(r, raw=b"") for r in scored.rejects[: _REJECTS_SHOWN - len(shown)]]
            if self.predictions or (self.dead_letters and scored.rejects):
                output.append(self._for_sinks(scored))
        partial = Partial(self.blank)
        return Outcome(partial, trainer.scores, self.scores, trainer.counts, {}, shown, output)

    def _for_sinks(self, scored: Scored) -> Scored:
        batch, rows = scored.batch, slice(None if self.predictions else 0)
        y = batch.y[rows]
        bare = Batch(
            Table((), np.empty((len(y), 0))),
            y,
            batch.parts.take(rows),
            batch.offsets[rows],
            raw=bytes,
            tags={name: column.take(rows) for name, column in batch.tags.items()},
        )
        return Scored(bare, scored.predicted[rows], scored.rejects if self.dead_letters else [])


def _mark(reader: Reader, position: Position) -> Mark:
    return Mark(position, reader.streaks, reader.problem, reader.halted)


class _ScoredByEarlier:
    """A model that learns into `state`, while the model from before the batch predicts."""

    def __init__(self, state: Any, earlier: Any) -> None:
        self._state = state
        self.feature_names = earlier.feature_names
        self.predict_many = earlier.predict_many
        self.n = earlier.n

    def predict_learn_many(self, X: Table, y: Any, w: Any, t: Any, **key: Any) -> Floats:
        predicted: Floats = self.predict_many(X, **key)
        self._state.learn_many(X, y, w, t, **key)
        self.n += len(X)
        return predicted


class _Records:
    """A partition's Arrow batches, as much of a `Source` as a `Reader` needs."""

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
        return decoder.decode(
            _bytes(records, "value"),
            Labels(np.zeros(len(offsets), dtype=np.int32), [self._part]),
            offsets,
            _bytes(records, "key") if decoder.needs_keys else None,
            records["timestamp"].to_numpy() if decoder.needs_timestamps else None,
            _bytes(records, "schema_id") if decoder.needs_schema_ids else (),
        )

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        return Position(self._next | (offsets or {}))


def _bytes(records: RecordBatch, column: str) -> list[bytes | None]:
    # Through numpy, which makes no Arrow scalar for each value.
    return list(records[column].to_numpy(zero_copy_only=False))
