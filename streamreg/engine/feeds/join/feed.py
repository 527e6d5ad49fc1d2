"""The engine with late labels: predict a row when it comes, score and learn it with its label."""

from __future__ import annotations

import logging
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from streamreg.engine.config.models import build_model, lags_of
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import open_source
from streamreg.engine.feeds.join import pending
from streamreg.engine.feeds.join.scheduler import JoinScheduler
from streamreg.engine.feeds.join.sides import BothReaders, Side, Sources, of_label
from streamreg.engine.feeds.streaks import RejectLog
from streamreg.engine.loop import Engine, OpenSource
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.errors import UsageError
from streamreg.join import LabelJoin
from streamreg.join.label_join import Joined
from streamreg.join.waiting import rows_of
from streamreg.sources.source import Batch, Fields, Position, Source
from streamreg.table import Floats
from streamreg.training.predictions import predict_rows
from streamreg.training.trainer import Scored, coefficients

log = logging.getLogger("streamreg")

NO_VALUE = "label without a value"
FIRST_RECORDS = 1000
_LONGEST_WAIT = 0.03


class JoinEngine(Engine):
    """The model, the rows and labels that wait, and both positions share one checkpoint."""

    def __init__(
        self, settings: Settings, closing: ExitStack, open_source: OpenSource = open_source
    ) -> None:
        def open_both(
            settings: Settings, fields: Fields, start: Position | None, group: str | None
        ) -> Source:
            self._sources = Sources(settings, fields, start, group, open_source)
            return self._sources

        super().__init__(settings, closing, open_both)
        if lags_of(self.trainer.model):
            raise UsageError("a model with lags needs its rows in order, which late labels are not")
        self._join = self.trainer.join = self.trainer.join or LabelJoin()
        self._join.timeout = settings.label_timeout.total_seconds()
        self._join.max_pending = settings.max_pending
        self._both = self._reader = self._reporter.reader = BothReaders(self._sources, self._join)
        self._scheduler = JoinScheduler(self._sources, self._join)
        self._label_rejects = RejectLog(self._sources.labels.in_topic)
        self._warned: set[str] = set()
        self.snapshot = self.describe()
        self.on_snapshot.append(self._warn)

    def _read(self, wait: float) -> None:
        rows, labels = self._sources.sides
        rows.poll(0)
        labels.poll(0)
        busy = self._take(rows, self._scheduler.rows_due(self.trainer))
        rows.poll(0)
        if not rows.reader.halted:
            busy |= self._take(labels, self._scheduler.labels_due())
        self._both.follow()
        if not self._both.halted:
            self._scheduler.advance()
        if not busy and not self._both.ended:
            self._wait(wait)

    def _wait(self, seconds: float) -> None:
        """Only one source can be waited on: that which is behind, or else that of the rows."""
        sides = self._sources.sides
        empty = [side for side in sides if side.ready is None and not side.reader.ended]
        if empty:
            max(empty, key=lambda side: side.awaited).poll(min(seconds, _LONGEST_WAIT))

    def _take(self, side: Side, due: int) -> bool:
        if side.ready is None or (side.size and not due):
            return False
        batch = side.take(max(1, min(due, self._pace.rows(self.trainer.widest(side.ready)))))
        started = time.monotonic()
        if side is self._sources.rows:
            self._predict(batch)
        else:
            self._label(batch)
        self._pace.note(len(batch.x), time.monotonic() - started)
        return True

    def _predict(self, batch: Batch) -> None:
        trainer, fields = self.trainer, self.source.fields
        size, targets = len(batch.x), len(fields.targets)
        with trainer.lock:
            if trainer.model is None and size:
                trainer.model = build_model(self.settings, fields)
            found, refused = predict_rows(trainer.model, batch, None, targets)
            trainer.count_others([*batch.rejects, *refused], batch.ignored)
        # A target among the features is no label: those come from their own source.
        unlabelled = replace(batch, y=np.full((size, targets), np.nan))
        scored = Scored(unlabelled, found["prediction"], [*batch.rejects, *refused])
        self._sinks.write(scored)
        self._diagnostics.after_batch(scored.rejects)
        if size:
            warm = not trainer.scores.unscored(coefficients(trainer.model))
            columns = pending.to_columns(batch, fields, found["prediction"], warm)
            kept = ~np.isnan(found["prediction"][:, 0]) if refused else slice(None)
            ids, times = self._arrivals(batch, kept)
            self._learn_joined(self._join.add_rows(ids, rows_of(columns, kept), times))

    def _label(self, batch: Batch) -> None:
        rejects = [replace(reject, reason=of_label(reject.reason)) for reject in batch.rejects]
        kept = ~np.asarray(np.isnan(batch.y).any(axis=1))
        ignored = {of_label(reason): count for reason, count in batch.ignored.items()}
        if not kept.all():
            ignored[NO_VALUE] = len(kept) - int(kept.sum())
        with self.trainer.lock:
            self.trainer.count_others(rejects, ignored)
        self._sinks.write_rejects(rejects, self._sources.labels.in_topic)
        self._label_rejects.show(rejects)
        if self.trainer.counts.ignored[NO_VALUE] >= FIRST_RECORDS:
            self._diagnostics.require_target()
        if kept.any():
            ids, times = self._arrivals(batch, kept)
            self._learn_joined(self._join.add_labels(ids, {"y": batch.y[kept]}, times))

    def _arrivals(self, batch: Batch, rows: np.ndarray | slice) -> tuple[list[str], Floats | float]:
        ids = batch.tags[self._sources.id].take(rows).tolist()
        timed = self._scheduler.timed and batch.arrived is not None
        return ids, batch.arrived[rows] if timed else self._join.now  # type: ignore[index]

    def _learn_joined(self, joined: Joined) -> None:
        if not joined.ids:
            return
        batch = pending.to_batch(joined, self.source.fields, self._sources.id)
        scored = self.trainer.learn_late(batch, joined.rows["predicted"], joined.rows["warm"])
        self._sinks.write_rejects(scored.rejects, self._sources.rows.in_topic)
        for watch in self.on_scored:
            watch(scored)
        self._diagnostics.after_batch(scored.rejects)

    def _warn(self, snapshot: RunSnapshot) -> None:
        join, counts = self._join, self._join.counts
        enough = 1 if snapshot.final else FIRST_RECORDS
        if not counts.joined and min(counts.pending, counts.early) >= enough:
            row, label = next(iter(join.pending.slots)), next(iter(join.early.slots))
            self._once(
                "ids",
                f"no label has matched a row yet. A row's {self._sources.id} is {row!r}, and a "
                f"label's {label!r}; check --id",
            )
        if counts.expired:
            self._once(
                "expired",
                "some rows got no label within --label-timeout, and are not learned; "
                "labels.expired in the snapshots counts them",
            )
        if counts.evicted:
            self._once(
                "evicted",
                "more rows wait for a label than --max-pending allows, so the oldest are dropped "
                "and not learned; labels.evicted in the snapshots counts them",
            )
        if counts.unmatched:
            self._once(
                "unmatched",
                "some labels found no row within --label-timeout or --max-pending; "
                "labels.unmatched in the snapshots counts them",
            )
        if counts.repeated:
            self._once(
                "repeated",
                f"some rows have the {self._sources.id} of an earlier row, and are predicted but "
                f"not learned; --id must tell every row from the others",
            )

    def _once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("%s", message)
