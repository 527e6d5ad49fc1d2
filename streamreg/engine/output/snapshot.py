"""How a run stands, as published."""

from __future__ import annotations

import secrets
from datetime import UTC, datetime

from streamreg.engine.feeds.feed import Feed
from streamreg.engine.scheduler import Monotonic
from streamreg.metrics.snapshot import Snapshot
from streamreg.models.protocol import overflow_of
from streamreg.training.guards import Guards
from streamreg.training.guards.levels import LevelChange
from streamreg.training.trainer import Trainer


class RunSnapshot(Snapshot, kw_only=True):
    """`run` is new for each process.

    `rows_per_s` is since the snapshot before; in the final one, since the process began to read.
    """

    name: str
    rejected_by_reason: dict[str, int]
    ignored: dict[str, int]
    overflow: dict[str, int]
    """For each text column, the rows that went to `column=<other>`."""
    level_changes: list[LevelChange]
    lags: dict[str, int]
    """The offsets that wait in each partition."""
    progress: float | None


class Reporter:
    """Makes the snapshots of one process."""

    def __init__(
        self, name: str, trainer: Trainer, guards: Guards, feed: Feed, clock: Monotonic
    ) -> None:
        self._trainer, self._guards, self._feed, self._clock = trainer, guards, feed, clock
        self._name, self._run = name, secrets.token_hex(6)
        self._seq = 0
        self._first = self._last = clock(), trainer.counts.rows

    def next(self, final: bool) -> RunSnapshot:
        self._seq += 1
        snapshot = self.describe(final)
        self._last = self._clock(), snapshot.rows
        return snapshot

    def describe(self, final: bool = False) -> RunSnapshot:
        trainer, feed, counts = self._trainer, self._feed, self._trainer.counts
        since, rows_then = self._first if final else self._last
        with trainer.lock:
            return RunSnapshot(
                name=self._name,
                run=self._run,
                seq=self._seq,
                time=datetime.now(UTC),
                final=final,
                rows=counts.rows,
                rejected=counts.rejected.total(),
                unlabelled=counts.unlabelled,
                rejected_by_reason=dict(counts.rejected),
                ignored=dict(counts.ignored),
                overflow=overflow_of(trainer.model),
                level_changes=self._guards.values.levels.changes,
                rows_per_s=round((counts.rows - rows_then) / (self._clock() - since + 1e-9), 1),
                lag=feed.lag(),
                lags=feed.lags(),
                progress=feed.progress(),
                position=feed.offsets(),
                labels=feed.join.counts if feed.join else None,
                **trainer.figures(),
            )
