"""A source as the loop takes it: slice by slice, always knowing where it is safe to resume."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from dataclasses import replace
from typing import Protocol

import numpy as np

from streamreg.engine.feeds.streaks import Streaks
from streamreg.sources.batches import first_offsets
from streamreg.sources.source import Batch, Position, Source, SourceStatus

ALL = 1 << 40


class Cursor(Protocol):
    """How far a source has been taken."""

    ended: bool
    halted: bool
    """It has ended at a long run of unreadable records."""
    problem: str | None

    @property
    def source(self) -> SourceStatus: ...

    def rows_left(self) -> int:
        """Those that have been read, and not yet taken."""

    def offsets(self) -> dict[str, int]:
        """How far each part has been taken."""

    def position(self) -> Position:
        """Where a restart would begin."""

    def held_back(self) -> Counter[str]:
        """The rejects, by reason, that lie after `position` and will be read again."""


class Reader:
    """A `Cursor`. Unless rejects are kept elsewhere, it halts at a long run of unreadable ones."""

    def __init__(
        self, source: Source, rejects_are_kept: bool, streaks: Streaks | None = None
    ) -> None:
        self.source = source
        self.ended = False
        self.halted = False
        self.problem: str | None = None
        self.needs_target = False
        """Whether a record with no field for the target is unreadable, as a label is."""
        self._holds_back = not rejects_are_kept
        self.streaks = streaks or Streaks(source.traits)
        self.batch: Batch | None = None
        """The one that `wait` gave, until all of it is taken."""
        self._row = self._reject = 0
        self._held: dict[str, int] = {}
        self._held_in_file: Position | None = None

    def wait(self, timeout: float) -> Batch | None:
        """The batch that `take` will draw on, if there is one within `timeout` seconds."""
        if self.batch is None:
            try:
                batch = self.source.read(timeout)
            except EOFError:
                self.ended = True
                return None
            self.batch = self._with_targets(batch) if batch and self.needs_target else batch
            self._row = self._reject = 0
        return self.batch

    def peek(self, rows: int = ALL) -> Batch:
        """The next `rows` rows at most, with the rejects that came among them."""
        batch, start, stop = self.batch, self._row, self._row + rows
        assert batch is not None
        if not start and not self._reject and stop >= len(batch.x):
            return batch
        end = len(batch.rejects)
        if stop < len(batch.x):
            end = bisect_left(batch.rejects, stop, key=lambda reject: reject.rows_before)
        return replace(
            batch.take(slice(start, stop)),
            rejects=[r.after(r.rows_before - start) for r in batch.rejects[self._reject : end]],
            ignored=batch.ignored if stop >= len(batch.x) else {},
        )

    def rows_left(self) -> int:
        return 0 if self.batch is None else len(self.batch.x) - self._row

    def take(self, rows: int) -> Batch:
        assert self.batch is not None
        taken = self.peek(rows)
        last = self.streaks.follow(taken, stop=self._holds_back)
        if last is not None:
            before = self.peek(taken.rejects[last].rows_before)
            taken = replace(before, rejects=taken.rejects[: last + 1], ignored={})
            self.ended = self.halted = True
        self.problem = self.streaks.problem()
        if self._holds_back and (held := self.streaks.first_offsets()) != self._held:
            self._held = held
            # A file can give the position of a line only while that line's batch is at hand.
            in_file = held and not self.source.traits.partitioned
            self._held_in_file = self.source.position(held) if in_file else None
        self._row += len(taken.x)
        self._reject += len(taken.rejects)
        if not self.rows_left() and self._reject == len(self.batch.rejects):
            self.batch = None
        return taken

    def offsets(self) -> dict[str, int]:
        return self.source.position().offsets | self._untaken()

    def position(self) -> Position:
        return self._held_in_file or self.source.position(self._untaken() | self._held or None)

    def held_back(self) -> Counter[str]:
        return self.streaks.reasons() if self._holds_back else Counter()

    def _with_targets(self, batch: Batch) -> Batch:
        why = (*no_target(self.source.fields.targets), True)
        return batch.rejecting(dict.fromkeys(np.flatnonzero(batch.lacks_target()).tolist(), why))

    def _untaken(self) -> dict[str, int]:
        return {} if self.batch is None else first_offsets(self.batch, self._row, self._reject)


def no_target(targets: tuple[str, ...]) -> tuple[str, str]:
    name = ", ".join(targets)
    return f"missing {name}", f"the record has no field {name!r}"
