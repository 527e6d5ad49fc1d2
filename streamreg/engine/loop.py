"""The engine: the schedule of a run, and the order of its commit."""

from __future__ import annotations

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from streamreg.engine.checkpoint.protocol import CheckpointStore, Document, StoreFailure
from streamreg.engine.checkpoint.resume import Start, checkpoint_document, save_model
from streamreg.engine.checkpoint.rewind import keep_rewind
from streamreg.engine.feeds.feed import Feed, Output
from streamreg.engine.feeds.reader import Reader
from streamreg.engine.journal.recorder import Recorder
from streamreg.engine.output.diagnostics import Diagnostics
from streamreg.engine.output.sinks import Sinks
from streamreg.engine.output.snapshot import Reporter, RunSnapshot
from streamreg.engine.scheduler import Monotonic, Pace, Requests, Timers
from streamreg.errors import Gap, StreamregError
from streamreg.sources.source import Batch, Position
from streamreg.training.trainer import Scored, Trainer

if TYPE_CHECKING:
    from streamreg.engine.feeds.redrive.redrive import Redrive

log = logging.getLogger("streamreg")

_LONGEST_WAIT = 0.2
# How long output may take to be delivered: at a checkpoint, at the end, and after a signal.
_PATIENCE, _LAST_PATIENCE, _PATIENCE_WHEN_STOPPED = 3.0, 120.0, 2.0
# A batch is cut where the sample's history wants to see the fit, but not into slices under this.
_SHORTEST_CUT = 16
_HEALTH_PERIOD = timedelta(seconds=1)


class Engine:
    """One run, from `start`. With no `store` it keeps no checkpoints.

    All of its work is done by the thread that calls `run`. Any other may call `stop` and
    `problem`, read `snapshot` and `journal`, and use `trainer` while it holds `trainer.lock`.
    """

    def __init__(
        self,
        feed: Feed,
        trainer: Trainer,
        store: CheckpointStore | None,
        sinks: Sinks,
        start: Start,
        clock: Monotonic = time.monotonic,
        redrive: Redrive | None = None,
    ) -> None:
        self.feed, self.trainer, self.settings, self.clock = feed, trainer, start.settings, clock
        self._store, self._sinks, self._start, self._redrive = store, sinks, start, redrive
        self.on_scored: list[Callable[[Scored], None]] = []
        self.on_snapshot: list[Callable[[RunSnapshot], object]] = []
        self.stop_when: Callable[[], bool] = bool
        self.journal = start.journal
        self._recorder = Recorder(self.journal, trainer, start.guards, feed.traits)
        self.timers = Timers(clock)
        self.timers.every(_HEALTH_PERIOD, lambda: self._recorder.follow(self.problem()))
        self.timers.every(self.settings.every, self._publish)
        self.timers.every(self.settings.checkpoint_every, self._try_checkpoint)
        self.requests = Requests(clock)
        self._pace = Pace()
        self._rows_taken = 0
        self._stopped_at = math.inf
        self._awaiting_sinks = False
        self._checkpoint_problem: str | None = None
        self.saved_at = start.written or (time.time() if store else None)
        """When the checkpoint was last known to be up to date, in epoch seconds."""
        self._doubt: str | None = None
        self._unpublished: deque[Output] = deque()
        self._committed: tuple[Position, int, int] | None = None
        self._diagnostics = Diagnostics(self.settings, trainer, feed, self.journal)
        self._reporter = Reporter(self.settings.model_name, trainer, start.guards, feed, clock)
        self.snapshot = self.describe()
        """The latest one published."""

    def run(self) -> RunSnapshot:
        """Learn until the feed ends or `stop` is called. Returns the final snapshot."""
        self._recorder.begin(resumed=self._start.position is not None)
        if self._start.position is None and self.feed.traits.live:
            # Or "latest" would mean somewhere else after a crash.
            self._write_checkpoint(self.feed.position())
        try:
            while not self.stopping and not self.feed.ended:
                self.step()
            self._finish()
        except StreamregError as error:
            if isinstance(error, Gap):
                # From an older checkpoint, a restart might not meet the gap, and would say nothing.
                with suppress(StreamregError):
                    self._checkpoint(_PATIENCE)
            if not self.snapshot.final and (self.snapshot.seq or self.trainer.counts.rows):
                with suppress(StreamregError):  # it may be a sink that failed
                    self._publish(final=True)
            raise
        return self.snapshot

    def step(self) -> None:
        """One turn of `run`: a slice of records if any come soon, and then the timers."""
        wait = min(_LONGEST_WAIT, self.timers.seconds_to_next())
        if not self._leads():
            time.sleep(wait)
        elif self._awaiting_sinks or self._sinks.full:
            # A full sink is normal; only a checkpoint's flush decides that one is stuck.
            if self._sinks.flush(wait):
                self._awaiting_sinks = False
        elif self._redrive and not self._redrive.ended:
            self._train(self._redrive.step)
        elif self.feed.wait(wait):
            self._train(lambda: self.feed.train(self._take))
        self.timers.fire_due()

    def stop(self) -> None:
        """End `run` soon, with a checkpoint. A signal handler may call this."""
        self._stopped_at = min(self._stopped_at, self.clock())

    @property
    def stopping(self) -> bool:
        return self._stop_time() != math.inf

    def describe(self) -> RunSnapshot:
        """How things stand now. It is not published, and only the running thread may ask."""
        return self._reporter.describe()

    def problem(self) -> str | None:
        """Why the run is not healthy, or None if it is."""
        if self._doubt:
            return self._doubt
        if not self.feed.healthy:
            return "the source is lost; waiting for it to come back"
        if self._awaiting_sinks:
            return "output is waiting to be delivered"
        learning = self.feed.problem or self._start.guards.problem or self.trainer.problem
        return learning or self._checkpoint_problem

    def _stop_time(self) -> float:
        if self.stop_when():
            self.stop()
        return self._stopped_at

    def _leads(self) -> bool:
        """Whether the lease is surely ours. Output that waited for that is then written."""
        doubt = self._store.doubt() if self._store else None
        if doubt and not self._doubt:
            log.warning("%s Learning and output wait, in case another has taken over.", doubt)
        elif self._doubt and not doubt:
            log.warning("The lease on %s is renewed; learning again", self.settings.state)
        self._doubt = doubt
        while self._unpublished and not doubt:
            self._sinks.write(self._unpublished.popleft())
        return not doubt

    def _train(self, outputs: Callable[[], Iterable[Output]]) -> None:
        started, self._rows_taken = self.clock(), 0
        for output in outputs():
            if self._redrive:
                self._redrive.note(output)
            # The process may have been frozen, and its lease taken, since this step began.
            self._unpublished.append(output)
            self._leads()
            for watch in self.on_scored:
                watch(output.scored)
            self._recorder.after_batch(output.scored.batch, output.traits)
            self._diagnostics.after_batch(output)
        self._recorder.after_step()
        if self.feed.commits_each_step:
            self._try_checkpoint()
            self._publish()
        if self._rows_taken:
            seconds = self.clock() - started
            self._pace.note(self._rows_taken, seconds)
            self.requests.give_way(seconds)

    def _take(self, reader: Reader, rows: int) -> Batch:
        batch, sample = reader.batch, self.trainer.sample
        assert batch is not None
        rows = min(rows, self._pace.rows(self.trainer.widest(batch), self.requests.expected))
        if sample and (self._store or self.settings.save):
            rows = min(rows, max(sample.rows_to_next_point, _SHORTEST_CUT))
        if self._store and batch.open_ended:
            rows = min(rows, max(1, reader.rows_left() - 1))
            if reader.rows_left() == 1:
                side, before = self.feed.cursors.index(reader), self._document(self.feed.position())
                keep_rewind(self._store, side, before, batch, reader.source.position())
        taken = reader.take(rows)
        self._rows_taken += len(taken.x)
        return taken

    def _publish(self, final: bool = False) -> None:
        if not self._leads():
            return
        with self.trainer.lock:
            self.trainer.add_to_history()
        self.snapshot = snapshot = self._reporter.next(final)
        self._diagnostics.after_snapshot(snapshot)
        for watch in self.on_snapshot:
            watch(snapshot)
        self._sinks.write_snapshot(snapshot)

    def _try_checkpoint(self) -> None:
        if self._awaiting_sinks or not self._leads():
            return
        try:
            self._awaiting_sinks = not self._checkpoint(_PATIENCE)
        except StoreFailure as error:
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
        if self._unpublished or not self._wait_for(self._sinks.flush, patience):
            return False
        # Until a row is learned the settings may be wrong, and the records needed again.
        if self._store and self.trainer.counts.rows:
            position = self.feed.position()
            self._write_checkpoint(position)
            self.feed.acknowledge(position)
        if self._store:
            self.saved_at = time.time()
        return True

    def _wait_for(self, flush: Callable[[float], bool], patience: float) -> bool:
        deadline = self.clock() + patience
        while not flush(_LONGEST_WAIT):
            if self.clock() > min(deadline, self._stop_time() + _PATIENCE_WHEN_STOPPED):
                return False
        return True

    def _await_lease(self, seconds: float) -> bool:
        if not (leads := self._leads()):
            time.sleep(seconds)
        return leads

    def _finish(self) -> None:
        if not self._wait_for(self._await_lease, _LAST_PATIENCE):
            raise StoreFailure(f"{self._doubt} The next run goes on from the last checkpoint.")
        if self.feed.ended and not self.feed.halted:
            self._start.guards.finish(self.feed.fields)
        self._publish(final=True)
        if not self._wait_for(self._sinks.flush_snapshots, _LAST_PATIENCE):
            log.warning("the last snapshots were not delivered to their topic")
        if self.journal.timeline.points:
            self._committed = None  # the history has grown, even if no record has come
        if not self._checkpoint(_LAST_PATIENCE):
            raise StreamregError(
                "some output could not be delivered, so no checkpoint was written past it. "
                "Start again when the broker is back."
            )
        if self.feed.ended:
            self._diagnostics.at_end()
        save_model(self._start, self.feed.fields, self.feed.position())

    def _write_checkpoint(self, position: Position) -> None:
        progress = position, self.journal.noted, self._start.ledger.removed
        if self._store and progress != self._committed:
            self._store.write(self._document(position))
            self._committed = progress

    def _document(self, position: Position) -> Document:
        feed = self.feed
        return checkpoint_document(self._start, feed.fields, position, feed.held_back(), feed.join)
