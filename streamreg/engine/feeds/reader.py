"""A source as the loop takes it: slice by slice, always knowing where it is safe to resume."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Protocol

import numpy as np

from streamreg.engine.feeds.slicing import Remainder
from streamreg.engine.feeds.streaks import Streaks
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
        self._remainder: Remainder | None = None
        self._held: dict[str, int] = {}
        self._held_in_file: Position | None = None

    def wait(self, timeout: float) -> Batch | None:
        """The batch that `take` will draw on, if there is one within `timeout` seconds."""
        if self._remainder is None:
            try:
                batch = self.source.read(timeout)
            except EOFError:
                self.ended = True
                return None
            if batch is None:
                return None
            self._remainder = Remainder(self._with_targets(batch) if self.needs_target else batch)
        return self._remainder.batch

    @property
    def batch(self) -> Batch:
        """The one that `wait` gave."""
        assert self._remainder is not None
        return self._remainder.batch

    def peek(self) -> Batch | None:
        return None if self._remainder is None else self._remainder.peek(ALL)

    def rows_left(self) -> int:
        return 0 if self._remainder is None else self._remainder.rows_left()

    def take(self, rows: int) -> Batch:
        assert self._remainder is not None
        taken = self._remainder.peek(rows)
        last = self.streaks.follow(taken, stop=self._holds_back)
        if last is not None:
            before = self._remainder.peek(taken.rejects[last].rows_before)
            taken = replace(before, rejects=taken.rejects[: last + 1], ignored={})
            self.ended = self.halted = True
        self.problem = self.streaks.problem()
        if self._holds_back and (held := self.streaks.first_offsets()) != self._held:
            self._held = held
            # A file can give the position of a line only while that line's batch is at hand.
            in_file = held and not self.source.traits.partitioned
            self._held_in_file = self.source.position(held) if in_file else None
        self._remainder.advance(taken)
        if not self._remainder:
            self._remainder = None
        return taken

    def offsets(self) -> dict[str, int]:
        return self.source.position().offsets | self._untaken()

    def position(self) -> Position:
        return self._held_in_file or self.source.position(self._untaken() | self._held or None)

    def held_back(self) -> Counter[str]:
        return self.streaks.reasons() if self._holds_back else Counter()

    def _with_targets(self, batch: Batch) -> Batch:
        name = ", ".join(self.source.fields.targets)
        why = f"missing {name}", f"the record has no field {name!r}"
        return batch.rejecting(
            dict.fromkeys(np.flatnonzero(batch.lacks_target()).tolist(), why), True
        )

    def _untaken(self) -> dict[str, int]:
        return {} if self._remainder is None else self._remainder.first_offsets()
