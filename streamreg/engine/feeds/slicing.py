"""Cuts batches into pieces short enough for the loop to keep its appointments.

A row costs anything from 100 ns to many milliseconds, and a signal, a snapshot or a request has
to wait for the piece in hand.
"""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from streamreg.kernels.limits import MAX_EXACT_FEATURES
from streamreg.sources.source import Batch

_PIECE_SECONDS = 0.1
_PIECE_OPERATIONS = 500_000_000
# While requests come. Fewer rows than this would leave a wide model only its overheads.
_BRIEF_SECONDS, _BRIEF_ROWS = 0.004, 256


class Pace:
    """How many rows to take next, judged by how long the last ones took."""

    def __init__(self) -> None:
        self._rows = 64
        self._brief_rows = _BRIEF_ROWS

    def rows(self, features: int, brief: bool = False) -> int:
        """`features` is what the model may have by then: new categories can come all at once."""
        rows = min(self._rows, self._brief_rows) if brief else self._rows
        return min(rows, _PIECE_OPERATIONS // min(features, MAX_EXACT_FEATURES) ** 2)

    def note(self, rows: int, seconds: float) -> None:
        self._brief_rows = max(_BRIEF_ROWS, int(rows * _BRIEF_SECONDS / max(seconds, 1e-6)))
        if seconds > _PIECE_SECONDS:
            self._rows = max(1, min(self._rows, int(rows * _PIECE_SECONDS / seconds)))
        elif seconds < _PIECE_SECONDS / 4:
            self._rows = max(self._rows, rows * 4)


class Remainder:
    """The records of a batch that the loop has yet to take."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._row = self._reject = 0

    def __bool__(self) -> bool:
        return self._row < len(self.batch.x) or self._reject < len(self.batch.rejects)

    def rows_left(self) -> int:
        return len(self.batch.x) - self._row

    def peek(self, rows: int) -> Batch:
        """The next `rows` rows at most, with the rejects that came among them."""
        batch, start, stop = self.batch, self._row, self._row + rows
        if not start and not self._reject and stop >= len(batch.x):
            return batch
        end = len(batch.rejects)
        if stop < len(batch.x):
            end = bisect_left(batch.rejects, stop, key=lambda reject: reject.rows_before)
        rejects = batch.rejects[self._reject : end]
        taken = slice(start, stop)
        return Batch(
            x=batch.x.take(taken),
            y=batch.y[taken],
            parts=batch.parts.take(taken),
            offsets=batch.offsets[taken],
            raw=lambda row: batch.raw(start + row),
            w=None if batch.w is None else batch.w[taken],
            t=None if batch.t is None else batch.t[taken],
            arrived=None if batch.arrived is None else batch.arrived[taken],
            tags={name: column.take(taken) for name, column in batch.tags.items()},
            rejects=[reject.after(reject.rows_before - start) for reject in rejects],
            ignored=batch.ignored if stop >= len(batch.x) else {},
        )

    def advance(self, piece: Batch) -> None:
        self._row += len(piece.x)
        self._reject += len(piece.rejects)

    def first_offsets(self) -> dict[str, int]:
        """For each part that has a record left, the offset of its first."""
        parts, offsets = self.batch.parts, self.batch.offsets[self._row :]
        codes, rows = np.unique(parts.codes[self._row :], return_index=True)
        first = {parts.labels[c]: int(offsets[r]) for c, r in zip(codes, rows, strict=True)}
        for reject in self.batch.rejects[self._reject :]:
            first[reject.part] = min(reject.offset, first.get(reject.part, reject.offset))
        return first
