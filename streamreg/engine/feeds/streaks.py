"""Tells stray garbage from a stream whose format has changed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from streamreg.sources.source import Batch, Reject, Traits

MAX_UNREADABLE = 1000


@dataclass
class _Streak:
    first: Reject
    reasons: Counter[str] = field(default_factory=Counter)


class Streaks:
    """The runs of unreadable records that no readable one has ended yet.

    A checkpoint stays before these, so that mending the settings loses none of them. Each
    partition of a topic has its own run, or one that is still behind a change of format would
    hide the change in the others. Files are one sequence, and share a run.
    """

    def __init__(self, traits: Traits) -> None:
        self._traits = traits
        self._open: dict[str, _Streak] = {}
        self.length = 0

    def follow(self, batch: Batch, stop: bool) -> int | None:
        """Go through `batch`. With `stop`, end at the reject that reaches the limit: its index."""
        row = 0
        for index, reject in enumerate(batch.rejects):
            self._pass_rows(batch, row, reject.rows_before)
            row = reject.rows_before
            if not reject.structural:
                self._end(reject.part)
                continue
            streak = self._open.setdefault(self._lane(reject.part), _Streak(reject))
            streak.reasons[reject.reason] += 1
            self.length += 1
            if stop and self.length >= MAX_UNREADABLE:
                return index
        self._pass_rows(batch, row, len(batch.x))
        return None

    def first_offsets(self) -> dict[str, int]:
        return {streak.first.part: streak.first.offset for streak in self._open.values()}

    def reasons(self) -> Counter[str]:
        return sum((streak.reasons for streak in self._open.values()), Counter())

    def problem(self) -> str | None:
        """What is wrong, once the limit has been reached."""
        if self.length < MAX_UNREADABLE:
            return None
        first = max(self._open.values(), key=lambda streak: streak.reasons.total()).first
        return (
            f"{self.length:,} records in a row could not be read, from "
            f"{self._traits.place(first)} on: {first.detail.rstrip('.')}"
        )

    def _lane(self, part: str) -> str:
        return part if self._traits.partitioned else ""

    def _end(self, part: str) -> None:
        if streak := self._open.pop(self._lane(part), None):
            self.length -= streak.reasons.total()

    def _pass_rows(self, batch: Batch, start: int, stop: int) -> None:
        if self._open and stop > start:
            for code in np.unique(batch.parts.codes[start:stop]).tolist():
                self._end(batch.parts.labels[code])
