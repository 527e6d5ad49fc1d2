"""The latest scored rows, with their places in the source and their keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreg.engine.journal.journal import as_text
from streamreg.sources.source import Traits
from streamreg.table import Floats, Labels, Rows
from streamreg.training.trainer import Scored

SHOWN_ROWS = 500
KEYED_ROWS = 20_000
"""With keys so many are kept, so that one key has some of its own among them."""
_MOST_CHUNKS = 64


class _Chunk(NamedTuple):
    actual: Floats
    predicted: Floats
    offsets: NDArray[np.int64]
    parts: Labels
    keys: Labels | None

    def take(self, rows: Rows) -> _Chunk:
        numbers = self.actual[rows], self.predicted[rows], self.offsets[rows]
        return _Chunk(*numbers, self.parts.take(rows), self.keys and self.keys.take(rows))

    def of_key(self, key: str) -> _Chunk:
        if self.keys is None or key not in self.keys.labels:
            return self.take(np.empty(0, np.intp))
        is_own = np.array([label == key for label in self.keys.labels])
        return self.take(np.flatnonzero(is_own[self.keys.codes]))


class RecentRows:
    """The loop replaces the chunks and never changes them, so any thread may read."""

    def __init__(self, traits: Traits) -> None:
        self._unit = traits.unit
        self._chunks: tuple[_Chunk, ...] = ()

    def remember(self, scored: Scored, keys: Labels | None) -> None:
        batch = scored.batch
        scoreable = ~np.isnan(batch.y[:, 0] - scored.predicted[:, 0])
        room = SHOWN_ROWS if keys is None else KEYED_ROWS
        if not scoreable.any():
            return
        whole = len(scoreable) <= room and scoreable.all()
        rows = slice(None) if whole else np.flatnonzero(scoreable)[-room:]
        new = _Chunk(batch.y, scored.predicted, batch.offsets, batch.parts, keys).take(rows)
        chunks = _last((*self._chunks, new), room)
        self._chunks = chunks if len(chunks) <= _MOST_CHUNKS else (_joined(chunks, room),)

    def latest(self, target: int, key: str | None = None) -> dict[str, Any]:
        """Of all rows, or of those of one key."""
        chunks = self._chunks if key is None else tuple(c.of_key(key) for c in self._chunks)
        if not chunks:
            return {"actual": [], "predicted": [], "places": [], "keys": None}
        found = _joined(_last(chunks, SHOWN_ROWS), SHOWN_ROWS)
        parts = found.parts.labels
        spelled = {part: f"{as_text(part)} {self._unit} " for part in set(parts)}
        places = zip(parts, found.offsets.tolist(), strict=True)
        return {
            "actual": found.actual[:, target].tolist(),
            "predicted": found.predicted[:, target].tolist(),
            "places": [f"{spelled[part]}{offset}" for part, offset in places],
            "keys": found.keys and found.keys.labels,
        }

    def rmse_by_key(self) -> dict[str, float]:
        if not (chunks := self._chunks) or (found := _joined(chunks, KEYED_ROWS)).keys is None:
            return {}
        numbers: dict[str, int] = {}
        codes = [numbers.setdefault(key, len(numbers)) for key in found.keys.labels]
        squares = ((found.actual - found.predicted) ** 2).mean(axis=1)
        rmse = np.sqrt(np.bincount(codes, squares) / np.bincount(codes))
        return dict(zip(numbers, rmse.tolist(), strict=True))


def _last(chunks: tuple[_Chunk, ...], rows: int) -> tuple[_Chunk, ...]:
    """As few of the last chunks as hold so many rows."""
    first = len(chunks)
    while first and rows > 0:
        first -= 1
        rows -= len(chunks[first].offsets)
    return chunks[first:]


def _joined(chunks: Sequence[_Chunk], rows: int) -> _Chunk:
    """Their last `rows` rows as one chunk, whose labels are one for each row."""

    def texts(columns: Sequence[Labels]) -> Labels:
        labels = [text for column in columns for text in column.take(np.s_[-rows:]).tolist()]
        return Labels(np.arange(min(len(labels), rows)), labels[-rows:])

    *numbers, parts, keys = zip(*chunks, strict=True)
    actual, predicted, offsets = (np.concatenate(column)[-rows:] for column in numbers)
    return _Chunk(actual, predicted, offsets, texts(parts), keys[0] and texts(keys))
