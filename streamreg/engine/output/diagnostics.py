"""Watches a run for signs that it is not learning what its user meant it to."""

from __future__ import annotations

import logging
from collections.abc import Iterable

import numpy as np

from streamreg.engine.config.settings import Settings
from streamreg.engine.feeds.feed import Feed, Output
from streamreg.engine.journal import Journal
from streamreg.engine.output.reject_log import RejectLog
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.errors import StreamregError, UsageError, no_such_column
from streamreg.join import LabelJoin
from streamreg.models.protocol import stray_times
from streamreg.sources.reasons import NO_VALUE
from streamreg.sources.source import METADATA, NOT_SELECTED
from streamreg.training.rejects import REFUSED, TOO_OLD
from streamreg.training.trainer import Trainer

log = logging.getLogger("streamreg")

FIRST_RECORDS = 1000
_PERFECT_R2 = 1 - 1e-9
_FEW_SCORES = 10
_JOIN_LOSSES = {
    "expired": "some rows got no label within --label-timeout, and are not learned",
    "evicted": "more rows wait for a label than --max-pending allows, so the oldest are dropped",
    "unmatched": "some labels found no row within --label-timeout or --max-pending",
    "repeated": "some rows have the --id of an earlier row, and are predicted but not learned",
}


class Diagnostics:
    def __init__(self, settings: Settings, trainer: Trainer, feed: Feed, journal: Journal) -> None:
        self._settings = settings
        self._trainer = trainer
        self._feed = feed
        self._journal = journal
        self._rejects = RejectLog()
        self._suspects_leak = not settings.features and not settings.init
        self._said: set[str] = set()
        self._warned = False
        self._rows, self._unlabelled = trainer.counts.rows, trainer.counts.unlabelled
        self._at_start, self._unselected = self._predicted(), trainer.counts.ignored[NOT_SELECTED]

    def after_batch(self, output: Output) -> None:
        if rejects := output.scored.batch.rejects:
            self._rejects.show(rejects, output.traits)
        counts = self._trainer.counts
        if counts.ignored[NO_VALUE] >= FIRST_RECORDS:
            self._require_target()
        if rejects and not counts.rows and counts.rejected[REFUSED] >= FIRST_RECORDS:
            # Not a stray row, then, but settings that no row can meet.
            raise UsageError(f"the model refuses every row: {rejects[-1].detail}")
        none_chosen = self._settings.where and self._predicted() == self._at_start
        if counts.ignored[NOT_SELECTED] - self._unselected >= FIRST_RECORDS and none_chosen:
            self._warn_once(
                "where", "none of this run's first records is chosen by --where; check its value"
            )
        if counts.rows > self._rows:
            self._rows, self._unlabelled, self._warned = counts.rows, counts.unlabelled, False
        elif counts.unlabelled - self._unlabelled >= FIRST_RECORDS and not self._warned:
            self._warned = True
            self._require_target()
            log.warning(
                "%s records in a row have no value for %s; they are predicted, not learned",
                f"{counts.unlabelled - self._unlabelled:,}",
                ", ".join(self._settings.target),
            )

    def _predicted(self) -> int:
        counts, join = self._trainer.counts, self._feed.join
        return counts.rows + counts.unlabelled + (len(join.pending) if join else 0)

    def after_snapshot(self, snapshot: RunSnapshot) -> None:
        for column, rows in snapshot.overflow.items():
            if rows:
                self._warn_once(
                    f"overflow {column}",
                    f"{column} has more categories than are kept; {rows:,} rows so far went to "
                    f"{column}=<other>. Raise --max-categories, or leave the column out",
                )
        for time in stray_times(self._trainer.model)[:1]:
            self._warn_once(
                "stray time",
                f"a row's time, {np.datetime64(int(time), 's')}Z, is far ahead of the rows around "
                "it. Such a row stays out of the fit until the stream reaches its time",
            )
        if self._feed.join:
            self._watch_join(self._feed.join, snapshot.final)
        scores = snapshot.rolling
        if self._suspects_leak and scores.n >= _FEW_SCORES and (scores.r2 or 0) > _PERFECT_R2:
            self._suspects_leak = False
            self._warn_once(
                "leak",
                "the fit is perfect, which is likely a leak: some features may be made from the "
                "target. Choose the columns that are known in advance with --features",
            )

    def _watch_join(self, join: LabelJoin, final: bool) -> None:
        counts, id = join.counts, self._settings.id
        if not counts.joined and min(counts.pending, counts.early) >= (final or FIRST_RECORDS):
            row, label = next(iter(join.pending.slots)), next(iter(join.early.slots))
            self._warn_once(
                "ids",
                f"no label has matched a row yet. A row's {id} is {row!r}, and a label's "
                f"{label!r}; check --id",
            )
        for loss, message in _JOIN_LOSSES.items():
            if getattr(counts, loss):
                self._warn_once(loss, f"{message}; labels.{loss} in the snapshots counts them")

    def _warn_once(self, subject: str, message: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            log.warning("%s", message)
            self._journal.note("warning", message)

    def at_end(self) -> None:
        """Raise if the feed halted, or gave the model nothing."""
        if self._feed.halted:
            self._require_features()
            if self._feed.join:
                self._require_target()
            raise StreamregError(
                f"{self._feed.problem}. No checkpoint has passed them: mend the settings "
                "(--rename OLD=NEW, --format, --columns for CSV in a topic) and start again, or "
                "set them aside with --dead-letters."
            )
        counts = self._trainer.counts
        join = self._feed.join and self._feed.join.counts
        predicted = counts.unlabelled or (join and join.pending)
        if 0 < counts.rows <= getattr(self._trainer.model, "_unweighted", 0):
            log.warning(
                "no row has counted in the fit yet: all %s came before the lags reached back far "
                "enough, or before a spline had its knots",
                f"{counts.rows:,}",
            )
        if counts.rows > counts.inherited or (counts.inherited and predicted):
            return
        if counts.unlabelled or (join and not join.early):
            self._require_target()
        self._require_features()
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
        time, counts = self._feed.fields.time, self._trainer.counts
        if counts.ignored[NOT_SELECTED] > counts.rejected.total():
            return "Check --where"
        for reason, _ in counts.rejected.most_common(1):
            if reason in (f"out of range {name}" for name in self._feed.fields.selection.ranged):
                return "Check --range"
            if time and reason in (f"unreadable {time}", f"out of range {time}"):
                return "Give the pattern or the unit of the times in --time-format"
            if reason == TOO_OLD:
                return "Check the times, or use a longer --window"
            if reason == "undecodable" and self._feed.traits.partitioned:
                return "Check --format; lines of CSV need --columns"
        return "Check --target and --features"

    def _require_target(self) -> None:
        self._require(self._feed.fields.targets)

    def _require_features(self) -> None:
        missed = self._trainer.counts.rejected
        named = *(self._feed.fields.features or ()), *self._feed.fields.selection.columns
        in_records = (name for name in named if name not in METADATA)
        self._require(name for name in in_records if missed[f"missing {name}"])

    def _require(self, names: Iterable[str]) -> None:
        """A file's header vouches for its columns; records have to show theirs."""
        seen = self._feed.fields_seen
        if self._trainer.counts.rows or not seen:
            return
        for name in names:
            if name not in seen and self._feed.fields.renamed.get(name) not in seen:
                raise no_such_column("the stream", name, seen)
