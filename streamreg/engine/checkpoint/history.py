"""The checkpoints that a store keeps: their names, and how they thin with age."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

MAX_KEPT = 100
DEFAULT_BYTES = 10**9
MAX_AGE = timedelta(days=30)
ALWAYS_KEPT = 2
"""The newest, and the one to fall back to if that is damaged."""

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_STAMP = re.compile(r"(\d{8}T\d{6}\.\d{3}Z)-(\d+)(-rollback)?")


class Stamp(NamedTuple):
    """What tells one checkpoint from another. As text it is fit for the name of a file.

    >>> print(stamp := Stamp(datetime(2027, 1, 4, 9, 30, tzinfo=UTC), 1200, False))
    20270104T093000.000Z-1200
    >>> Stamp.parse(str(stamp)) == stamp
    True
    """

    written: datetime
    rows: int
    rollback: bool

    def __str__(self) -> str:
        when = f"{self.written:%Y%m%dT%H%M%S}.{self.written.microsecond // 1000:03}Z"
        return f"{when}-{self.rows}{'-rollback' * self.rollback}"

    @classmethod
    def parse(cls, text: object) -> Stamp | None:
        match = _STAMP.fullmatch(text) if isinstance(text, str) else None
        try:
            return match and cls(datetime.fromisoformat(match[1]), int(match[2]), bool(match[3]))
        except ValueError:
            return None

    @classmethod
    def at(cls, seconds: float, document: dict[str, Any], rollback: bool = False) -> Stamp:
        return cls(_EPOCH + int(seconds * 1000) * _MILLISECOND, rows_in(document), rollback)


class Entry(NamedTuple):
    stamp: Stamp
    size: int
    name: str
    """Its path within the store."""


def next_stamp(document: dict[str, Any], before: Sequence[Entry], rollback: bool) -> Stamp:
    """Times rise from one checkpoint to the next, even if a successor's clock is behind."""
    stamp = Stamp.at(time.time(), document, rollback)
    earliest = before[-1].stamp.written + _MILLISECOND if before else stamp.written
    return stamp._replace(written=max(stamp.written, earliest))


def rows_in(document: dict[str, Any]) -> int:
    """0 for a saved model, and for a document that is not as streamreg writes it."""
    rows = run.get("rows") if isinstance(run := document.get("run"), dict) else None
    return max(0, rows) if isinstance(rows, int) else 0


def written_at(document: dict[str, Any]) -> float | None:
    """In epoch seconds. A saved model does not say."""
    stamp = Stamp.parse(document.get("stamp"))
    return stamp.written.timestamp() if stamp else None


def thinned(entries: Sequence[Entry], most_bytes: int) -> list[Entry]:
    """Those of `entries`, the oldest first, that stay. `most_bytes` is for all but the newest two.

    The one to go is always that whose neighbours are nearest in the ratio of their ages, so the
    gaps grow in proportion to age. The two on either side of a rollback go last, as they undo it.
    """
    kept, now = list(entries), entries[-1].stamp.written
    # A checkpoint stands for all the time until the next, which on an idle topic is long.
    while len(kept) > ALWAYS_KEPT and now - kept[1].stamp.written > MAX_AGE:
        del kept[0]

    def age(i: int) -> timedelta:
        return now - kept[i].stamp.written + _MILLISECOND

    def worth(i: int) -> tuple[bool, float]:
        if kept[i].stamp.rollback or kept[i + 1].stamp.rollback:
            return True, i
        return False, age(i - 1) / age(i + 1) if i else math.inf

    while len(kept) > MAX_KEPT or sum(entry.size for entry in kept[:-ALWAYS_KEPT]) > most_bytes:
        del kept[min(range(len(kept) - ALWAYS_KEPT), key=worth)]
    return kept
