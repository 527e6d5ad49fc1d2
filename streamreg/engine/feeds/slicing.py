"""Cuts a batch into slices, each with the rejects that came among its rows."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from streamreg.sources.source import Batch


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
        return replace(
            batch.take(slice(start, stop)),
            rejects=[r.after(r.rows_before - start) for r in batch.rejects[self._reject : end]],
            ignored=batch.ignored if stop >= len(batch.x) else {},
        )

    def advance(self, taken: Batch) -> None:
        self._row += len(taken.x)
        self._reject += len(taken.rejects)

    def first_offsets(self) -> dict[str, int]:
        """For each part that has a record left, the offset of its first."""
        parts, offsets = self.batch.parts, self.batch.offsets[self._row :]
        codes, rows = np.unique(parts.codes[self._row :], return_index=True)
        first = {parts.labels[c]: int(offsets[r]) for c, r in zip(codes, rows, strict=True)}
        for reject in self.batch.rejects[self._reject :]:
            first[reject.part] = min(reject.offset, first.get(reject.part, reject.offset))
        return first
