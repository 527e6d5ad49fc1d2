"""The places of the records that a state counts as rejected, and has sent to the dead letters.

Letters alone cannot say that: they are written at least once, and one that was written just before
a crash or a rollback may be about a record that has since been learned. The ledger is in the
checkpoint, so it always agrees with the model.
"""

from __future__ import annotations

import zlib
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamreg.sources.batches import Integers
from streamreg.sources.source import Reject

MAX_BYTES = 2 << 20
_PAGE_OFFSETS, _MOST_OPEN_PAGES, _PAGE_BYTES = 4096, 256, 40


class _Page(NamedTuple):
    """Offsets of one part and reason. Their steps are compressed, so a long run takes no room."""

    part: str
    reason: str
    low: int
    high: int
    published: bool
    """Whether these rows' predictions were, although the rows could not be learned."""
    steps: bytes

    @classmethod
    def of(
        cls, part: str, reason: str, published: bool, offsets: Sequence[int] | Integers
    ) -> _Page:
        ordered = np.sort(offsets)
        # With the bytes of each significance together, most of them are long runs of zeros.
        steps = np.diff(ordered).astype("<i8").view(np.uint8).reshape(-1, 8).T.tobytes()
        return cls(part, reason, int(ordered[0]), int(ordered[-1]), published, zlib.compress(steps))

    def offsets(self) -> Integers:
        planes = np.frombuffer(zlib.decompress(self.steps), np.uint8).reshape(8, -1)
        return np.append(self.low, np.ascontiguousarray(planes.T).view("<i8")).cumsum()

    @property
    def size(self) -> int:
        return len(self.part) + len(self.reason) + len(self.steps) + _PAGE_BYTES


class Ledger:
    """Past `MAX_BYTES` it forgets the oldest places, whose letters can then not be read again."""

    def __init__(self, state: Iterable[Sequence[Any]] = ()) -> None:
        self._pages = [_Page(*page) for page in state]
        self._bytes = sum(page.size for page in self._pages)
        self._open: dict[tuple[str, str, bool], list[int]] = {}
        self.removed = 0
        """In this process."""

    def add(self, rejects: Iterable[Reject], published: Container[tuple[str, int]] = ()) -> None:
        """`published` has the part and offset of each reject whose prediction went out."""
        for reject in rejects:
            key = reject.part, reject.reason, (reject.part, reject.offset) in published
            offsets = self._open.setdefault(key, [])
            offsets.append(reject.offset)
            if len(offsets) == _PAGE_OFFSETS:
                self._close([key])
        if len(self._open) > _MOST_OPEN_PAGES:
            self._close(list(self._open))

    def reasons(
        self, part: str, offsets: Sequence[int], remove: bool = False, only_published: bool = False
    ) -> dict[int, str]:
        """Why each of those `offsets` that it has was rejected."""
        self._close([key for key in self._open if key[0] == part])
        found: dict[int, str] = {}
        wanted = np.sort(np.array(offsets, dtype=np.int64))
        for number, page in reversed(list(enumerate(self._pages))):
            if page.part != part or not np.diff(wanted.searchsorted([page.low, page.high + 1])):
                continue
            if only_published and not page.published:
                continue
            own = page.offsets()
            met = np.isin(own, wanted)
            found |= dict.fromkeys(own[met].tolist(), page.reason)
            if remove and met.any():
                rest = [] if met.all() else [_Page.of(part, page.reason, page.published, own[~met])]
                self._pages[number : number + 1] = rest
                self._bytes += sum(each.size for each in rest) - page.size
        self.removed += len(found) if remove else 0
        return found

    def parts_beyond(self, offsets: Mapping[str, int]) -> set[str]:
        """Those of a saved ledger's parts that have a place at or after these offsets."""
        return {page.part for page in self._pages if page.high >= offsets.get(page.part, 0)}

    def get_state(self) -> list[list[Any]]:
        opened = (_Page.of(*key, offsets) for key, offsets in self._open.items())
        return [list(page) for page in (*self._pages, *opened)]

    def _close(self, keys: list[tuple[str, str, bool]]) -> None:
        for key in keys:
            self._pages.append(page := _Page.of(*key, self._open.pop(key)))
            self._bytes += page.size
        while self._bytes > MAX_BYTES:
            self._bytes -= self._pages.pop(0).size
