"""The engine: read, score, learn, publish, and keep the appointments that the clock sets."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from streamreg.engine.checkpoint.resume import begin, checkpoint_document
from streamreg.engine.checkpoint.rewind import checkpoint_to_resume, keep_way_back
from streamreg.engine.checkpoint.saved import Saved, write_saved
from streamreg.engine.checkpoint.store import CheckpointFailed, StateFolder
from streamreg.engine.config.models import build_model
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import open_source, reads_topics
from streamreg.engine.feeds.reader import Reader
from streamreg.engine.feeds.slicing import Pace
from streamreg.engine.output.diagnostics import Diagnostics
from streamreg.engine.output.sinks import Sinks
from streamreg.engine.output.snapshot import Reporter, RunSnapshot
from streamreg.engine.scheduler import Requests
from streamreg.errors import StreamregError
from streamreg.sources.source import Batch, Fields, Position, Source
from streamreg.training.trainer import Scored

log = logging.getLogger("streamreg")

OpenSource = Callable[[Settings, Fields, Position | None, str | None], Source]

_LONGEST_WAIT = 0.2
# How long output may take to be delivered: at a checkpoint, at the end, and after a signal.
_PATIENCE, _LAST_PATIENCE, _PATIENCE_WHEN_STOPPED = 3.0, 120.0, 2.0
# A batch is cut where the sample's history wants to see the fit, but not into pieces under this.
_SHORTEST_CUT = 16


@dataclass
class _Appointment:
    action: Callable[[], object]
    period: float
    due: float


class Engine:
    """One run. Creating it opens the state, the sinks and the source; `closing` closes them.

    All of its work is done by the thread that calls `run`. Any other may call `stop` and
    `problem`, read `snapshot`, and use `trainer` while it holds `trainer.lock`.
    """

    def __init__(
        self, settings: Settings, closing: ExitStack, open_source: OpenSource = open_source
    ) -> None:
        self.settings = settings
        self.on_scored: list[Callable[[Scored], None]] = []
        self.on_snapshot: list[Callable[[RunSnapshot], None]] = []
        self._appointments: list[_Appointment] = []
        self._stopped_at = math.inf
        self._awaiting_sinks = False
        self._checkpoint_problem: str | None = None
        self._committed: Position | None = None
        self._pace = Pace()
        self.requests = Requests()

        self._folder = StateFolder(settings.state) if settings.state else None
        if self._folder:
            closing.callback(self._folder.close)
        elif reads_topics(settings):
            log.warning("no --state: nothing will be kept, and a restart learns from the start")
        checkpoint = checkpoint_to_resume(self._folder, settings) if self._folder else None
        self._start = begin(settings, checkpoint)
        self.trainer = self._start.trainer
        self._sinks = Sinks(settings, closing)
        self.source = open_source(
            settings, self._start.fields, self._start.position, self._start.group
        )
        closing.callback(self.source.close)
        self._reader = Reader(self.source, reads_topics(settings), self._sinks.keep_rejects)
        self._diagnostics = Diagnostics(settings, self.trainer, self.source)
        self._reporter = Reporter(self.trainer, self._reader)
        self.snapshot = self.describe()
        """The latest one published."""

    def run(self) -> RunSnapshot:
        """Learn until the source ends or `stop` is called. Returns the final snapshot."""
        if self._folder and self._start.position is None and reads_topics(self.settings):
            # Or "latest" would mean somewhere else after a crash.
            self._write_checkpoint(self._reader.position())
        self.every(self.settings.every, self._publish)
        self.every(self.settings.checkpoint_every, self._try_checkpoint)
        try:
            while self._stopped_at == math.inf and not self._reader.ended:
                self._step()
            self._finish()
        except StreamregError:
            if not self.snapshot.final and (self.snapshot.seq or self.trainer.counts.rows):
                with suppress(StreamregError):  # it may be a sink that failed
                    self._publish(final=True)
            raise
        return self.snapshot

    def stop(self) -> None:
        """End `run` soon, with a checkpoint. A signal handler may call this."""
        self._stopped_at = min(self._stopped_at, time.monotonic())

    def every(self, period: timedelta, action: Callable[[], object]) -> None:
        """Call `action` between batches, once a `period`, also while no record comes."""
        seconds = period.total_seconds()
        self._appointments.append(_Appointment(action, seconds, time.monotonic() + seconds))

    def describe(self) -> RunSnapshot:
        """How things stand now. It is not published, and only the running thread may ask."""
        return self._reporter.describe()

    def problem(self) -> str | None:
        """Why the run is not healthy, or None if it is."""
        if not self.source.healthy:
            return "the source is lost; waiting for it to come back"
        if self._awaiting_sinks:
            return "output is waiting to be delivered"
        return self._reader.problem or self._checkpoint_problem

    def _step(self) -> None:
        soonest = min(appointment.due for appointment in self._appointments)
        wait = min(_LONGEST_WAIT, max(0.0, soonest - time.monotonic()))
        if self._awaiting_sinks or self._sinks.full:
            # A full sink is normal; only a checkpoint's flush decides that one is stuck.
            if self._sinks.flush(wait):
                self._awaiting_sinks = False
        else:
            self._read(wait)
        for appointment in self._appointments:
            if time.monotonic() >= appointment.due:
                appointment.action()
                appointment.due = time.monotonic() + appointment.period

    def _read(self, wait: float) -> None:
        if batch := self._reader.wait(wait):
            rows = self._pace.rows(self.trainer.widest(batch), self.requests.expected)
            if self._folder or self.settings.save:
                rows = min(rows, max(self.trainer.sample.rows_to_next_point, _SHORTEST_CUT))
            if self._folder and batch.open_ended:
                rows = min(rows, max(1, self._reader.rows_left() - 1))
                if self._reader.rows_left() == 1:
                    file = batch.parts.labels[batch.parts.codes[-1]]
                    before = self._document(self._reader.position())
                    keep_way_back(self._folder, before, file, self.source.position())
            self._learn(self._reader.take(rows))

    def _learn(self, batch: Batch) -> None:
        if self.trainer.model is None and len(batch.x):
            self.trainer.model = build_model(self.settings, self.source.fields)
        started = time.monotonic()
        scored = self.trainer.learn(batch, self._sinks.take_predictions)
        seconds = time.monotonic() - started
        self._pace.note(len(batch.x), seconds)
        self._sinks.write(scored)
        for watch in self.on_scored:
            watch(scored)
        self._diagnostics.after_batch(scored.rejects)
        self.requests.give_way(seconds)

    def _publish(self, final: bool = False) -> None:
        with self.trainer.lock:
            self.trainer.sample.record(self.trainer.model, self.trainer.scores)
        self.snapshot = snapshot = self._reporter.next(final)
        self._diagnostics.after_snapshot(snapshot)
        for watch in self.on_snapshot:
            watch(snapshot)
        self._sinks.write_snapshot(snapshot)

    def _try_checkpoint(self) -> None:
        if self._awaiting_sinks:
            return
        try:
            self._awaiting_sinks = not self._checkpoint(_PATIENCE)
        except CheckpointFailed as error:
            # The last checkpoint still stands, so going on risks only work that can be redone.
            log.error("%s Trying again at the next checkpoint.", error)
            self._checkpoint_problem = str(error)
        else:
            self._checkpoint_problem = None
        if self._awaiting_sinks:
            log.warning("output is not being delivered; reading waits until it is")

    def _checkpoint(self, patience: float) -> bool:
        """The order of a commit. False if the output could not be made safe.

        A crash after the first step repeats some output, and one after the second leaves lag
        tools behind. Neither counts a record twice.
        """
        if not self._wait_for(self._sinks.flush, patience):
            return False
        # Until a row is learned the settings may be wrong, and the records needed again.
        if self._folder and self.trainer.counts.rows:
            position = self._reader.position()
            self._write_checkpoint(position)
            self.source.acknowledge(position)
        return True

    def _wait_for(self, flush: Callable[[float], bool], patience: float) -> bool:
        deadline = time.monotonic() + patience
        while not flush(_LONGEST_WAIT):
            if time.monotonic() > min(deadline, self._stopped_at + _PATIENCE_WHEN_STOPPED):
                return False
        return True

    def _finish(self) -> None:
        self._publish(final=True)
        if not self._wait_for(self._sinks.flush_snapshots, _LAST_PATIENCE):
            log.warning("the last snapshots were not delivered to their topic")
        if not self._checkpoint(_LAST_PATIENCE):
            raise StreamregError(
                "some output could not be delivered, so no checkpoint was written past it. "
                "Start again when the broker is back."
            )
        if self._reader.halted:
            self._diagnostics.require_features()
            raise StreamregError(
                f"{self._reader.problem}. No checkpoint has passed them: mend the settings "
                "(--rename OLD=NEW, --format, --columns for CSV in a topic) and start again, or "
                "set them aside with --dead-letters."
            )
        if self._reader.ended:
            self._diagnostics.at_end()
        if self.settings.save and self.trainer.counts.rows:
            model, sample = self.trainer.model, self.trainer.sample
            if self.settings.sample is None:
                # Saved models get passed around, so they hold rows of the data only on request.
                sample = sample.without_rows()
            position = self._reader.position()
            saved = Saved(model, self.source.fields, position, sample, self._start.origins)
            write_saved(self.settings.save, saved)
        elif self.settings.save:
            log.warning("nothing was learned, so %s was not written", self.settings.save)

    def _write_checkpoint(self, position: Position) -> None:
        assert self._folder
        if position != self._committed:
            self._folder.write(self._document(position))
            self._committed = position

    def _document(self, position: Position) -> dict[str, Any]:
        uncounted = self._reader.held_back()
        return checkpoint_document(self._start, self.source.fields, position, uncounted)
