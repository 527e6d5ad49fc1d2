"""How a run stands, as published."""

from __future__ import annotations

import secrets
import time
from datetime import UTC, datetime

from streamreg.engine.config.models import overflow_of
from streamreg.engine.feeds.reader import Reader
from streamreg.metrics.snapshot import Snapshot, health_of, keys_of
from streamreg.training.trainer import Trainer


class RunSnapshot(Snapshot, kw_only=True):
    """`run` is new for each process.

    `rows_per_s` is since the snapshot before; in the final one, since the process began to read.
    """

    rejected_by_reason: dict[str, int]
    ignored: dict[str, int]
    overflow: dict[str, int]
    """For each text column, the rows that went to `column=<other>`."""
    progress: float | None


class Reporter:
    """Makes the snapshots of one process."""

    def __init__(self, trainer: Trainer, reader: Reader) -> None:
        self._trainer = trainer
        self.reader = reader
        self._run = secrets.token_hex(6)
        self._seq = 0
        self._first = self._last = time.monotonic(), trainer.counts.rows

    def next(self, final: bool) -> RunSnapshot:
        self._seq += 1
        snapshot = self.describe(final)
        self._last = time.monotonic(), snapshot.rows
        return snapshot

    def describe(self, final: bool = False) -> RunSnapshot:
        trainer, source = self._trainer, self.reader.source
        model, counts = trainer.model, trainer.counts
        since, rows_then = self._first if final else self._last
        with trainer.lock:
            return RunSnapshot(
                run=self._run,
                seq=self._seq,
                time=datetime.now(UTC),
                final=final,
                rows=counts.rows,
                rejected=counts.rejected.total(),
                unlabelled=counts.unlabelled,
                rejected_by_reason=dict(counts.rejected),
                ignored=dict(counts.ignored),
                overflow=overflow_of(model),
                rows_per_s=round((counts.rows - rows_then) / (time.monotonic() - since + 1e-9), 1),
                lag=source.lag(),
                progress=source.progress(),
                position=self.reader.offsets(),
                rolling=trainer.scores.rolling(),
                total=trainer.scores.total(),
                intercept=0.0 if model is None else model.intercept,
                weights={} if model is None else model.weights,
                **health_of(model),
                keys=keys_of(model),
                labels=trainer.join.counts if trainer.join else None,
            )
