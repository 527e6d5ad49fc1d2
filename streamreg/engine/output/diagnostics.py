"""Watches a run for signs that it is not learning what its user meant it to."""

from __future__ import annotations

import logging
from collections.abc import Iterable

from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import reads_topics
from streamreg.engine.feeds.streaks import RejectLog
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.errors import StreamregError, UsageError, no_such_column
from streamreg.sources.source import METADATA, Reject, Source
from streamreg.training.rejects import REFUSED
from streamreg.training.trainer import Trainer

log = logging.getLogger("streamreg")

FIRST_RECORDS = 1000
_PERFECT_R2 = 1 - 1e-9
_FEW_SCORES = 10


class Diagnostics:
    def __init__(self, settings: Settings, trainer: Trainer, source: Source) -> None:
        self._settings = settings
        self._trainer = trainer
        self._source = source
        self._rejects = RejectLog(reads_topics(settings))
        self._suspects_leak = not settings.features and not settings.init
        self._overflowed: set[str] = set()
        self._warned = False
        self._rows, self._unlabelled = trainer.counts.rows, trainer.counts.unlabelled

    def after_batch(self, rejects: list[Reject]) -> None:
        if rejects:
            self._rejects.show(rejects)
        counts = self._trainer.counts
        if not counts.rows and counts.rejected[REFUSED] >= FIRST_RECORDS:
            # Not a stray row, then, but settings that no row can meet.
            raise UsageError(f"the model refuses every row: {rejects[-1].detail}")
        if counts.rows > self._rows:
            self._rows, self._unlabelled, self._warned = counts.rows, counts.unlabelled, False
        elif counts.unlabelled - self._unlabelled >= FIRST_RECORDS and not self._warned:
            self._warned = True
            self.require_target()
            log.warning(
                "%s records in a row have no value for %s; they are predicted, not learned",
                f"{counts.unlabelled - self._unlabelled:,}",
                ", ".join(self._settings.target),
            )

    def after_snapshot(self, snapshot: RunSnapshot) -> None:
        for column, rows in snapshot.overflow.items():
            if rows and column not in self._overflowed:
                self._overflowed.add(column)
                log.warning(
                    "%s has more categories than are kept; %s rows so far went to %s=<other>. "
                    "Raise --max-categories, or leave the column out",
                    *(column, f"{rows:,}", column),
                )
        scores = snapshot.rolling
        if self._suspects_leak and scores.n >= _FEW_SCORES and (scores.r2 or 0) > _PERFECT_R2:
            self._suspects_leak = False
            log.warning(
                "the fit is perfect, which is likely a leak: some features may be made from the "
                "target. Choose the columns that are known in advance with --features"
            )

    def at_end(self) -> None:
        """Raise if the input gave the model nothing."""
        counts = self._trainer.counts
        predicted = counts.unlabelled or (self._trainer.join and self._trainer.join.counts.pending)
        if counts.rows > counts.inherited or (counts.inherited and predicted):
            return
        join = self._trainer.join and self._trainer.join.counts
        if counts.unlabelled or (join and not join.early):
            self.require_target()
        self.require_features()
        fates = [f"{n:,} rejected ({reason})" for reason, n in counts.rejected.most_common(3)]
        fates += [f"{n:,} ignored ({reason})" for reason, n in counts.ignored.most_common(3)]
        if counts.unlabelled:
            fates.append(f"{counts.unlabelled:,} with no value for the target")
        if join and (join.pending or join.early):
            fates.append(f"{join.pending:,} rows have no label and {join.early:,} labels no row")
        if self._settings.lags:
            fates.append(f"--lags needs more than {self._settings.lags:,} rows")
        if not fates:
            raise StreamregError("nothing was learned: the input has no records. Check the source.")
        raise StreamregError(f"nothing was learned: {', '.join(fates)}. {self._cure()}.")

    def _cure(self) -> str:
        time = self._source.fields.time
        for reason, _ in self._trainer.counts.rejected.most_common(1):
            if time and reason in (f"unreadable {time}", f"out of range {time}"):
                return "Give the pattern or the unit of the times in --time-format"
            if reason == "undecodable" and reads_topics(self._settings):
                return "Check --format; lines of CSV need --columns"
        return "Check --target and --features"

    def require_target(self) -> None:
        self._require(self._settings.target)

    def require_features(self) -> None:
        missed = self._trainer.counts.rejected
        in_records = (name for name in self._settings.features if name not in METADATA)
        self._require(name for name in in_records if missed[f"missing {name}"])

    def _require(self, names: Iterable[str]) -> None:
        """A file's header vouches for its columns; records have to show theirs."""
        seen = getattr(self._source, "fields_seen", None)
        if self._trainer.counts.rows or not seen:
            return
        for name in names:
            if name not in seen and self._source.fields.renamed.get(name) not in seen:
                raise no_such_column("the stream", name, seen)
