"""Late labels: predict a row when it comes, and score and learn it with its label."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace

import numpy as np

from streamreg.engine.checkpoint.resume import Start
from streamreg.engine.checkpoint.saved import LABELS, positions_in
from streamreg.engine.config.ids import id_of
from streamreg.engine.config.sources import OpenSource
from streamreg.engine.feeds.feed import Feed, Output, Take
from streamreg.engine.feeds.join import pending
from streamreg.engine.feeds.join.scheduler import JoinScheduler
from streamreg.engine.feeds.join.sides import Side
from streamreg.engine.scheduler import Monotonic
from streamreg.errors import UsageError
from streamreg.join import LabelJoin
from streamreg.join.label_join import Joined
from streamreg.models.protocol import lags_of
from streamreg.persist import incompatible
from streamreg.sources.reasons import NO_VALUE, OF_LABEL, reject_reasons
from streamreg.sources.source import Batch, Fields, Position
from streamreg.table import Floats
from streamreg.training.trainer import Scored

_LONGEST_WAIT = 0.03


class JoinFeed(Feed):
    """The model, the rows and labels that wait, and both positions share one checkpoint."""

    join: LabelJoin

    def __init__(
        self, start: Start, open_source: OpenSource, closing: ExitStack, clock: Monotonic
    ) -> None:
        settings, fields, self._trainer = start.settings, start.fields, start.trainer
        self._guards = start.guards
        if lags_of(self._trainer.model):
            raise UsageError("a model with lags needs its rows in order, which late labels are not")
        self.join = start.join or LabelJoin()
        if not pending.is_readable(self.join):
            raise incompatible(settings.state, "its waiting rows are not as streamreg writes them")
        self.join.timeout = settings.label_timeout.total_seconds()
        self.join.max_pending = settings.max_pending
        self._id, self._tags = id_of(settings, fields) or "", fields.tags
        of_features = fields.selection.of_columns(lambda name: name not in fields.targets)
        of_rows = replace(fields.with_tag(self._id), selection=of_features)
        of_labels = Fields(
            fields.targets,
            (),
            tags=(self._id,),
            renamed=fields.renamed,
            settled=True,
            missing_values=fields.missing_values,
            selection=fields.selection.of_columns(fields.targets.__contains__),
        )
        columns = (self._id, *fields.targets) if settings.columns else ()
        labelling = replace(
            settings, sources=settings.labels, labels=(), partitions=None, columns=columns
        )

        self.settings_of, self._sides = (settings, labelling), list[Side]()
        positions = positions_in(start.position)
        for own in zip(self.settings_of, (of_rows, of_labels), positions, strict=True):
            source = open_source(*own, start.group)
            closing.callback(source.close)
            self._sides.append(Side(source, bool(settings.dead_letters), clock))
        self._rows, self._labels = self._sides
        self._labels.reader.needs_target = self._labels.traits.live
        self.cursors = [side.reader for side in self._sides]
        self._scheduler = JoinScheduler(self._rows, self._labels, self._id, self.join, clock)
        self._idle = False

    @property
    def fields(self) -> Fields:
        """What a prediction needs, so without the id."""
        return replace(super().fields, tags=self._tags)

    def wait(self, timeout: float) -> bool:
        """Only one source can be waited on: that which is behind, or else that of the rows."""
        empty = [side for side in self._sides if side.ready is None and not side.reader.ended]
        if empty and self._idle:
            max(empty, key=lambda side: side.awaited).poll(min(timeout, _LONGEST_WAIT))
        for side in self._sides:
            side.poll(0)
        # Time passes in the join, and rows expire, even while no record comes.
        return True

    def train(self, take: Take) -> Iterator[Output]:
        self._idle = True
        if batch := self._take(self._rows, take, self._scheduler.rows_due(self._trainer)):
            yield from self._predict(batch)
        self._rows.poll(0)
        if not self.halted and (
            batch := self._take(self._labels, take, self._scheduler.labels_due())
        ):
            yield from self._label(batch)
        if not self.halted:
            self._scheduler.advance()

    def learn(self, batch: Batch, side: int) -> Iterator[Output]:
        return (self._label if side else self._predict)(batch.without_excluded())

    def position(self) -> Position:
        rows, labels = (cursor.position() for cursor in self.cursors)
        # Records expire while no offset moves, and that is worth a checkpoint too.
        waiting = len(self.join.pending) + len(self.join.early)
        more = {LABELS: {"position": asdict(labels), "waiting": waiting}}
        return Position(rows.offsets, rows.identity | more)

    def held_back(self) -> Counter[str]:
        rows, labels = (cursor.held_back() for cursor in self.cursors)
        return rows + Counter({OF_LABEL + reason: count for reason, count in labels.items()})

    def reasons(self, most_columns: int) -> tuple[list[str], list[str]]:
        rejected, ignored = super().reasons(most_columns)
        of_labels = reject_reasons(self._labels.source.fields, most_columns)
        rejected += [OF_LABEL + reason for reason in of_labels]
        return rejected, [*ignored, *(OF_LABEL + reason for reason in ignored), NO_VALUE]

    def acknowledge(self, position: Position) -> None:
        for cursor, own in zip(self.cursors, positions_in(position), strict=True):
            assert own is not None
            cursor.source.acknowledge(own)

    def _take(self, side: Side, take: Take, due: int) -> Batch | None:
        if side.ready is None or (side.size and not due):
            return None
        self._idle = False
        return side.take(take, max(1, due))

    def _predict(self, batch: Batch) -> Iterator[Output]:
        self._guards.check_order(batch, self.fields)
        self._trainer.prepare(self.fields)
        # A target among the features is no label: those come from their own source.
        unlabelled = np.full((len(batch.x), len(self.fields.targets)), np.nan)
        scored, issued = self._trainer.issue(replace(batch, y=unlabelled))
        yield Output(scored, self.traits)
        if len(scored.batch.x):
            ids, times = self._arrivals(scored.batch)
            columns = pending.to_columns(scored.batch, self.fields, issued)
            yield from self._learn(self.join.add_rows(ids, columns, times))

    def _label(self, batch: Batch) -> Iterator[Output]:
        kept = ~np.asarray(np.isnan(batch.y).any(axis=1))
        ignored = {OF_LABEL + reason: count for reason, count in batch.ignored.items()}
        if not kept.all():
            ignored[NO_VALUE] = len(kept) - int(kept.sum())
        if ignored or batch.rejects:
            rejects = [replace(reject, reason=OF_LABEL + reject.reason) for reject in batch.rejects]
            others = replace(batch.take(slice(0)), rejects=rejects, ignored=ignored)
            with self._trainer.lock:
                self._trainer.count(others)
            yield Output(Scored(others, others.y), self._labels.traits)
        if kept.any():
            batch = batch if kept.all() else batch.take(kept)
            ids, times = self._arrivals(batch)
            yield from self._learn(self.join.add_labels(ids, {"y": batch.y}, times))

    def _arrivals(self, batch: Batch) -> tuple[list[str], Floats | float]:
        timed = self._scheduler.timed and batch.arrived is not None
        return batch.tags[self._id].tolist(), batch.arrived if timed else self.join.now  # type: ignore[return-value]

    def _learn(self, joined: Joined) -> Iterator[Output]:
        if joined.ids:
            batch = pending.to_batch(joined, self.fields, self._id)
            issued = pending.to_issued(joined)
            if wild := self._guards.wild_rows(batch, self.fields):
                issued = issued.take(np.delete(np.arange(len(batch.x)), list(wild)))
            scored = self._trainer.train_late(batch.rejecting(wild), issued)
            yield Output(scored, self.traits, publish=False)
