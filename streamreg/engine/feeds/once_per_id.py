"""Learns each id once, from the first of its records that has a target and is accepted."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from streamreg.join.learned_ids import LearnedIds
from streamreg.sources.reasons import REPEATED_ID
from streamreg.sources.source import Batch
from streamreg.training.gaps import lacks_a_value
from streamreg.training.trainer import Scored, Trainer

log = logging.getLogger("streamreg")

# Records that get a turn because an earlier one of their id was rejected go in slices of this many.
_RETRIED_TOGETHER = 64


@dataclass
class _Sorted:
    """The rows of a batch, by what their ids make of them."""

    first: dict[Any, int] = field(default_factory=dict)
    """For each id that is yet to be learned, its first row with a target."""
    later: list[int] = field(default_factory=list)
    repeated: list[int] = field(default_factory=list)
    unknown: list[int] = field(default_factory=list)
    """Updates of rows that may have been learned, as their ids are not remembered."""
    unlabelled: set[Any] = field(default_factory=set)


class OncePerId:
    """The ids are in the tag `column`, or else those that change events bring."""

    def __init__(self, ids: LearnedIds, column: str | None, trainer: Trainer) -> None:
        self._ids, self._column, self._trainer = ids, column, trainer
        self._has_explained = self._has_warned = False

    def note_inserts(self, batch: Batch) -> None:
        """A row whose insert is rejected or not selected may yet be learned from an update."""
        met = [reject.inserted for reject in batch.rejects if reject.inserted is not None]
        if batch.changes is not None and batch.excluded is not None:
            changes = batch.changes[batch.excluded > 0].tolist()
            met += [change.id for change in changes if change and not change.is_update]
        if met:
            self._ids.add([], met)

    def train(self, batch: Batch, learn: Callable[[Batch], Scored]) -> Iterator[Scored]:
        if self._column is None and batch.changes is None:
            yield learn(batch)
            return
        batches = deque(self._cut_after_gaps(batch))
        while batches:
            batch = batches.popleft()
            ids = self._ids_of(batch)
            rows = self._sorted(batch, ids)
            others = np.array([*rows.later, *rows.repeated, *rows.unknown], dtype=np.intp)
            scored = learn(batch.without(others) if len(others) else batch)
            rejected = _rejected(rows.first, batch, scored)
            learned = [id for id in rows.first if id not in rejected]
            self._ids.add(learned, [*rows.unlabelled, *rejected])
            again = np.array([row for row in rows.later if ids[row] in rejected], dtype=np.intp)
            self._count(batch, len(others) - len(again) - len(rows.unknown), len(rows.unknown))
            for start in reversed(range(0, len(again), _RETRIED_TOGETHER)):
                batches.appendleft(batch.take(again[start : start + _RETRIED_TOGETHER]))
            yield scored

    def _cut_after_gaps(self, batch: Batch) -> list[Batch]:
        """A row with a gap is seldom learned, so the next of its id must come in its own turn."""
        doubtful = lacks_a_value(batch.x) & ~np.isnan(batch.y).any(axis=1)
        if not doubtful.any():
            return [batch]
        cuts = []
        waiting: set[Any] = set()
        for row, (id, has_gap) in enumerate(zip(self._ids_of(batch), doubtful, strict=True)):
            if id in waiting:
                cuts.append(row)
                waiting.clear()
            if has_gap and id is not None:
                waiting.add(id)
        if not cuts:
            return [batch]
        first = batch.without(np.arange(cuts[0], len(doubtful)))
        return [first, *(batch.take(slice(*ends)) for ends in pairwise([*cuts, len(doubtful)]))]

    def _ids_of(self, batch: Batch) -> list[Any]:
        if self._column is not None:
            return batch.tags[self._column].tolist() if len(batch.x) else []
        assert batch.changes is not None
        return [change and change.id for change in batch.changes.tolist()]

    def _sorted(self, batch: Batch, ids: list[Any]) -> _Sorted:
        known, labelled = self._ids, ~np.asarray(np.isnan(batch.y).any(axis=1))
        changes = None if known.complete else batch.changes
        if changes is None and labelled.all() and not known.knows_any(ids):
            first = dict(zip(ids, range(len(ids)), strict=True))
            if len(first) == len(ids) and None not in first:
                return _Sorted(first)
        rows = _Sorted()
        for row, (id, has_target) in enumerate(zip(ids, labelled.tolist(), strict=True)):
            if id is None:
                continue
            if not has_target:
                rows.unlabelled.add(id)
            elif was_learned := known.was_learned(id):
                rows.repeated.append(row)
            elif id in rows.first:
                rows.later.append(row)
            elif (
                was_learned is None
                and id not in rows.unlabelled
                and (changes is not None and changes[row] and changes[row].is_update)
            ):
                rows.unknown.append(row)
            else:
                rows.first[id] = row
        return rows

    def _count(self, batch: Batch, repeated: int, unknown: int) -> None:
        ignored = {why: n for why, n in ((REPEATED_ID, repeated), ("update", unknown)) if n}
        if ignored:
            with self._trainer.lock:
                self._trainer.count(replace(batch, rejects=(), ignored=ignored))
        if repeated and self._column is None and not self._has_explained:
            self._has_explained = True
            log.info(
                "Change events with the key of a row that was learned are ignored, as repeated "
                "ids. If these keys do not tell rows apart, give --id COLUMN or --id none"
            )
        if self._ids.forgotten and not self._has_warned:
            self._has_warned = True
            log.warning(
                "there are more ids than --max-pending (%s), so the oldest are forgotten. If such "
                "a row is sent again it is learned again, and its updates are ignored",
                f"{self._ids.most:,}",
            )


def _rejected(first: dict[Any, int], batch: Batch, scored: Scored) -> set[Any]:
    """The ids whose row a guard or the model has turned away."""
    if len(scored.batch.rejects) == len(batch.rejects):
        return set()
    places = {(reject.part, reject.offset) for reject in scored.batch.rejects}
    parts, offsets = batch.parts.tolist(), batch.offsets.tolist()
    return {id for id, row in first.items() if (parts[row], offsets[row]) in places}
