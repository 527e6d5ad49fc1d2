"""Spark as the engine's feed: each micro-batch is learned apart, and then merged in."""

from __future__ import annotations

import copy
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from streamreg.engine.checkpoint.resume import Start, run_fields
from streamreg.engine.config import values
from streamreg.engine.config.models import build_model
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import OpenSource, is_pipe, reads_topics
from streamreg.engine.feeds.feed import Feed, Output, Take
from streamreg.engine.feeds.single import SourceFeed
from streamreg.errors import UsageError
from streamreg.sources.source import Fields, Position
from streamreg.sources.terms import resolved
from streamreg.spark.files import SparkFiles
from streamreg.spark.partial import check_mergeable, learn_apart, merged
from streamreg.spark.session import session_on
from streamreg.spark.tasks import Outcome, TaskEnd, TaskInput, add_counts
from streamreg.spark.topics import SparkTopics

log = logging.getLogger("streamreg")


def for_spark(settings: Settings) -> Settings:
    """The settings as the executors can follow them. Raises if they cannot."""
    wanted = resolved(run_fields(settings, {}), lambda name: False)
    # Building adds steps to a user's own pipeline, which the run will do once more.
    trial = replace(settings, own_model=copy.deepcopy(settings.own_model))
    check_mergeable(build_model(trial, replace(wanted, features=None, categorical=())))
    if settings.sample:
        log.warning("--sample keeps no rows with --spark, as they stay on the executors")
    sources = settings.sources if reads_topics(settings) else map(_shared_path, settings.sources)
    return replace(settings, sample=0, sources=tuple(sources))


class SparkFeed(Feed):
    """Scores each micro-batch with the model from before it. Spark goes on after the checkpoint.

    A new run first looks at its source itself, until a row shows which features are text: all
    tasks have to agree on that. It leaves that row to Spark too.
    """

    def __init__(self, start: Start, open_source: OpenSource, closing: ExitStack) -> None:
        self._start, self._trainer, self._closing = start, start.trainer, closing
        self._guard = start.guards.values
        if self._trainer.model is not None:
            check_mergeable(self._trainer.model)
        self._first_look = SourceFeed(start, open_source, closing)
        self.cursors = self._first_look.cursors
        settings = start.settings
        assert settings.spark is not None
        session = session_on(settings.spark, dict(settings.spark_conf), self.traits.partitioned)
        self._spark = closing.enter_context(session)
        self._marks: _Marks | None = None
        self._outcome: Outcome | None = None

    def wait(self, timeout: float) -> bool:
        if self._marks is None:
            if not self.fields.settled:
                batch = self._first_look.reader.wait(timeout)
                if batch is None or not len(batch.x):
                    return batch is not None
            self._marks = self._start_spark()
        if self._outcome is not None:
            self._outcome = None
            self._marks.source.go_on()
        try:
            self._outcome = self._marks.source.outcome(timeout)
        except EOFError:
            self._marks.ended = True
        return self._outcome is not None

    def train(self, take: Take) -> Iterator[Output]:
        """The model and the position move together."""
        trainer, marks, outcome = self._trainer, self._marks, self._outcome
        if marks is None or outcome is None:
            yield from self._first_look.train(take)
            return
        self._merge_guard(outcome)
        with trainer.lock:
            merged(trainer.model, outcome.partial.model)
            trainer.scores.merge(outcome.scores, outcome.scores_began)
            add_counts(trainer.counts, outcome.counts)
            if trainer.sample:
                trainer.sample.rows += outcome.scores.rows
        marks.source.advance(outcome)
        marks.follow(outcome.marks)
        for scored in outcome.output:
            yield Output(scored, self.traits)

    def _merge_guard(self, outcome: Outcome) -> None:
        """What the executors logged is not seen here, so it is said again."""
        guard = self._guard
        guard.merge(outcome.guard, outcome.guard_began)
        for change in guard.levels.changes:
            if change not in outcome.guard_began.levels.changes:
                guard.log_change(change)
        guard.review(self.fields, final=True)

    def _start_spark(self) -> _Marks:
        start, fields, position = self._start, self.fields, self.position()
        self._first_look.reader.source.close()
        with self._trainer.lock:
            self._trainer.counts.rejected -= self.held_back()
            self._trainer.prepare(fields)
        resumed = start.position.identity if start.position else {}
        marks = _Marks(bool(start.settings.dead_letters), resumed.get("batch", -1))
        run_job = partial(self._run_job, fields, marks)
        marks.source = (
            SparkTopics(self._spark, start.settings, fields, position, run_job, start.group)
            if self.traits.partitioned
            else SparkFiles(self._spark, start.settings, fields, position, run_job)
        )
        self._closing.callback(marks.source.close)
        self.cursors, self.commits_each_step = [marks], True
        return marks

    def _run_job(
        self, fields: Fields, marks: _Marks, job: Callable[[TaskInput], Any]
    ) -> Outcome | None:
        """Called in Spark's thread, while the loop has no outcome to merge."""
        trainer, settings = self._trainer, self._start.settings
        with trainer.lock:
            model, began = copy.deepcopy(trainer.model), trainer.scores.branch()
            if warm := trainer.counts.rows > 0 and not trainer.warmup_left(0):
                began.warmup = 0
            task_input = TaskInput(
                blank=None,
                before=model if warm else None,
                scores=began,
                guard=copy.deepcopy(self._guard),
                fields=fields,
                streaks={part: mark.streaks for part, mark in marks.open.items()},
                predictions=bool(settings.predictions),
                dead_letters=bool(settings.dead_letters),
                level=trainer.level,
            )
        outcome: Outcome | None = learn_apart(
            model, lambda blank: job(replace(task_input, blank=blank))
        )
        return outcome


class _Marks:
    """A `Cursor` made of where the tasks have left each part."""

    source: SparkFiles | SparkTopics

    def __init__(self, rejects_are_kept: bool, batch: int) -> None:
        self.ended = self.halted = False
        self.problem: str | None = None
        self.open: dict[str, TaskEnd] = {}
        """The parts that end in a run of unreadable records."""
        self._holds_back = not rejects_are_kept
        self._batch = batch

    def follow(self, marks: dict[str, TaskEnd]) -> None:
        self._batch += 1
        self.open = {part: m for part, m in (self.open | marks).items() if m.streaks.length}
        self.problem = next((mark.problem for mark in self.open.values() if mark.problem), None)
        self.ended = self.halted = any(mark.halted for mark in marks.values())

    def rows_left(self) -> int:
        return 0

    def offsets(self) -> dict[str, int]:
        return self.source.position().offsets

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
    if is_pipe(source):
        raise UsageError("Spark's executors cannot read a pipe; give --spark files or a topic")
    return str(values.path(source).absolute())
