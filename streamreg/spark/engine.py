"""The engine with Spark as its reader: the same checkpoints, sinks and snapshots."""

from __future__ import annotations

import copy
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, cast

from streamreg.engine.config import values
from streamreg.engine.config.models import build_model
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import open_source, reads_topics
from streamreg.engine.feeds.reader import Reader
from streamreg.engine.loop import Engine, OpenSource
from streamreg.errors import UsageError
from streamreg.sources.source import Fields, Position, Source
from streamreg.spark.files import SparkFiles
from streamreg.spark.partial import check_mergeable, learn_apart, merged
from streamreg.spark.session import session_on
from streamreg.spark.tasks import Lesson, Mark, Outcome, add_counts
from streamreg.spark.topics import SparkTopics
from streamreg.training.trainer import coefficients

log = logging.getLogger("streamreg")


class SparkEngine(Engine):
    """Scores each micro-batch with the model from before it, merges it in, and checkpoints.

    A new run first looks at its source itself, until a row shows which features are text: all
    tasks have to agree on that. It leaves that row to Spark too.
    """

    def __init__(
        self, settings: Settings, closing: ExitStack, open_source: OpenSource = open_source
    ) -> None:
        check_mergeable(build_model(settings, Fields(settings.target)))
        if settings.sample:
            log.warning("--sample keeps no rows with --spark, as they stay on the executors")
        settings = replace(settings, sample=0)
        if not reads_topics(settings):
            settings = replace(settings, sources=tuple(map(_shared_path, settings.sources)))
        super().__init__(settings, closing, open_source)
        if self.trainer.model is not None:
            check_mergeable(self.trainer.model)
        assert settings.spark is not None
        session = session_on(settings.spark, dict(settings.spark_conf), reads_topics(settings))
        self._spark = closing.enter_context(session)
        self._closing = closing
        self._batches: SparkFiles | SparkTopics | None = None

    def _read(self, wait: float) -> None:
        if self._batches is None:
            self._look_at_source(wait)
            return
        try:
            outcome = self._batches.outcome(wait)
        except EOFError:
            self._reader.ended = True
            return
        if outcome is not None:
            self._commit(self._batches, outcome)

    def _look_at_source(self, wait: float) -> None:
        if not self.source.fields.settled:
            batch = self._reader.wait(wait)
            if batch is None:
                return
            if not len(batch.x):
                self._learn(self._reader.take(1))
                return
        settings, fields, start = self.settings, self.source.fields, self._reader.position()
        self.source.close()
        with self.trainer.lock:
            self.trainer.counts.rejected -= self._reader.held_back()
            if self.trainer.model is None:
                self.trainer.model = build_model(settings, fields)
        resumed = self._start.position.identity if self._start.position else {}
        self._marks = _Marks(self.source, self._sinks.keep_rejects, resumed.get("batch", -1))
        self._batches = (
            SparkTopics(self._spark, settings, fields, start, self._teach, self._start.group)
            if reads_topics(settings)
            else SparkFiles(self._spark, settings, fields, start, self._teach)
        )
        self._closing.callback(self._batches.close)
        self.source = self._marks.source = cast(Source, self._batches)
        self._reader = self._reporter.reader = self._marks

    def _teach(self, job: Callable[[Lesson], Any]) -> Outcome | None:
        """Called in Spark's thread, while the loop has no outcome to merge."""
        trainer = self.trainer
        with trainer.lock:
            model, scores = copy.deepcopy(trainer.model), trainer.scores
            warm = model.n > 0 and not scores.unscored(coefficients(model))
            began = scores.branch()
            if warm:
                began.warmup = 0
            lesson = Lesson(
                blank=None,
                before=model if warm else None,
                scores=began,
                fields=self.source.fields,
                streaks={part: mark.streaks for part, mark in self._marks.open.items()},
                predictions=self._sinks.take_predictions,
                dead_letters=self._sinks.keep_rejects,
            )
        outcome: Outcome | None = learn_apart(
            model, lambda blank: job(replace(lesson, blank=blank))
        )
        return outcome

    def _commit(self, batches: SparkFiles | SparkTopics, outcome: Outcome) -> None:
        """Model and position move together, and Spark goes on only after the checkpoint."""
        trainer = self.trainer
        with trainer.lock:
            merged(trainer.model, outcome.partial.model)
            trainer.scores.merge(outcome.scores, outcome.scores_began)
            add_counts(trainer.counts, outcome.counts)
            trainer.sample.rows += outcome.scores.rows
        batches.advance(outcome)
        self._marks.follow(outcome.marks)
        for scored in outcome.output:
            self._sinks.write(scored)
        self._diagnostics.after_batch(outcome.shown)
        self._try_checkpoint()
        self._publish()
        if not self._reader.halted:
            batches.go_on()


class _Marks(Reader):
    """Where the tasks have left each part, in place of a reader's own account."""

    def __init__(self, source: Source, rejects_are_kept: bool, batch: int) -> None:
        super().__init__(source, True, rejects_are_kept)
        self.open: dict[str, Mark] = {}
        """The parts that end in a run of unreadable records."""
        self._batch = batch

    def follow(self, marks: dict[str, Mark]) -> None:
        self._batch += 1
        self.open = {part: m for part, m in (self.open | marks).items() if m.streaks.length}
        self.problem = next((mark.problem for mark in self.open.values() if mark.problem), None)
        self.ended = self.halted = any(mark.halted for mark in marks.values())

    def position(self) -> Position:
        held: dict[str, int] = {}
        for mark in self.open.values() if self._holds_back else ():
            held |= mark.streaks.first_offsets()
        position = self.source.position(held)
        return Position(position.offsets, position.identity | {"batch": self._batch})

    def held_back(self) -> Counter[str]:
        marks = self.open.values() if self._holds_back else ()
        return sum((mark.streaks.reasons() for mark in marks), Counter())


def _shared_path(source: str) -> str:
    path = values.path(source)
    if source == "-" or path.is_fifo() or path.is_char_device():
        raise UsageError("Spark's executors cannot read a pipe; give --spark files or a topic")
    return str(path.absolute())
