"""Checksums along a pipe, which show at once if a resumed run is sent other data."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

from crc32c import crc32c

# Each of the first lines has a checksum, and then there is one for each 3% of growth.
_GROWTH = 32


class Trail:
    """Some 650 checksums cover a gigabyte. `expected` are those of an earlier reading."""

    def __init__(self, expected: Sequence[int] = ()) -> None:
        self._expected = expected
        self._sizes: list[int] = []
        self._checksums: list[int] = []
        self._size = self._checksum = self._lines = self._due = 0

    def add(self, data: bytes) -> int | None:
        """Take the pipe's next bytes. Returns the line by which they differ, if they do."""
        start = 0
        while end := data.find(b"\n", start + max(0, self._due - self._size)) + 1:
            self._pass(data, start, end)
            start, count = end, len(self._checksums)
            if count < len(self._expected) and self._expected[count] != self._checksum:
                return self._lines
            self._checksums.append(self._checksum)
            self._sizes.append(self._size)
            self._due = self._size + self._size // _GROWTH - _GROWTH
        self._pass(data, start, len(data))
        return None

    def _pass(self, data: bytes, start: int, end: int) -> None:
        self._checksum = crc32c(memoryview(data)[start:end], self._checksum)
        self._size += end - start
        if len(self._checksums) < len(self._expected):
            self._lines += data.count(b"\n", start, end)

    def up_to(self, size: int) -> list[int]:
        return self._checksums[: bisect_right(self._sizes, size)]
