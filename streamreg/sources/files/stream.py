"""A file or a pipe as whole lines of UTF-8, with a checksum of those that have been taken."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import select
import stat
import sys
import threading
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from crc32c import crc32c

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.files.trail import Trail

CHUNK_BYTES = 2 << 20
MAX_LINE_BYTES = 16 << 20
HEAD_BYTES = 512 << 10
TAIL_BYTES = 32 << 10
STDIN = "-"
_GATHER_SECONDS = 0.02


@dataclass(frozen=True, slots=True)
class Mark:
    """A place in a file: the line that starts there, and the size and checksum of all before it."""

    line: int = 1
    size: int = 0
    checksum: int = 0

    def after(self, data: bytes | memoryview, lines: int) -> Mark:
        return Mark(self.line + lines, self.size + len(data), crc32c(data, self.checksum))


def name_of(path: str) -> str:
    return "stdin" if path == STDIN else path


class Stream:
    """`data` holds what has been read and not yet taken, and `mark` says where it starts.

    `head` and `tail` are the first and the last of what has been taken. A pipe must bear out the
    `trail` of checksums from an earlier reading.
    """

    def __init__(
        self,
        path: str,
        encoding: str,
        closed: threading.Event | None = None,
        trail: Sequence[int] = (),
    ) -> None:
        self._closed = closed
        self.path = path
        self.name = name_of(path)
        self.encoding = encoding
        self.data = self.tail = b""
        self.head = bytearray()
        self.mark = Mark()
        self.ended = False
        self._file = _open(path)
        self.size: int | None = None
        """The size on disk, or None for a pipe."""
        self._descriptor: int | None = None
        with suppress(io.UnsupportedOperation):
            self._descriptor = self._file.fileno()
            status = os.fstat(self._descriptor)
            if stat.S_ISREG(status.st_mode):
                self.size, self._descriptor = status.st_size, None
        self.can_reopen = self.size is not None and path != STDIN
        self.trail = None if self.can_reopen else Trail(trail)
        self.magic: bytes = self._file.peek(8)[:8]
        self._reader = gzip.open(self._file) if self.magic[:2] == b"\x1f\x8b" else self._file  # noqa: SIM115
        self._decoder = None
        if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
            self._decoder = codecs.getincrementaldecoder(encoding)()
        self._failure: Exception | None = None

    def close(self) -> None:
        self._file.close()

    def reopened(self) -> Stream:
        """The same file from its start."""
        return Stream(self.path, self.encoding, self._closed)

    def share_read(self) -> float:
        if not self.size:
            return 0.0
        read: int = self._file.tell()
        return min(1.0, read / self.size * self.mark.size / (self.mark.size + len(self.data) or 1))

    def has_more(self, seconds: float) -> bool:
        """Whether `fill` would return at once, after waiting up to `seconds` for that."""
        if self._descriptor is None or os.name == "nt":
            return self._descriptor is None
        return bool(select.select([self._descriptor], [], [], seconds)[0])

    def wait_for_more(self, seconds: float) -> bool:
        """Whether this is a pipe that gave more data within `seconds`."""
        if self.size is not None or self.ended or not self.has_more(seconds):
            return False
        self.fill()
        return True

    def fill(self) -> None:
        """Wait for more data, then add up to a chunk of whatever has arrived."""
        if self._closed is not None and self._closed.is_set():
            raise EOFError
        pieces, wanted = [self.data], CHUNK_BYTES
        deadline = time.monotonic() + _GATHER_SECONDS
        try:
            while not (self.ended or self._failure):
                # A file's last rows must come with the news that they are the last.
                if wanted <= 0 and (self.size is None or self._reader.peek(1)):
                    break
                piece = self._reader.read1(wanted)
                wanted -= len(piece)
                pieces.append(self._as_utf8(piece))
                if self.trail and (line := self.trail.add(pieces[-1])):
                    raise other_data(self.name, f"differs by line {line:,}")
                self.ended = not piece
                late = self.size is None and time.monotonic() > deadline
                if late or not self.has_more(0.001):
                    break
        except (EOFError, OSError, zlib.error) as error:
            self._failure = error
        # The lines before a failure are handed over first.
        if self._failure and len(pieces) == 1:
            raise StreamregError(
                f"{self.name} is cut off or damaged after line {self.mark.line - 1}: "
                f"{self._failure}. Fetch or write it again"
            )
        self.data = b"".join(pieces)

    def lines(self, more: bool = False) -> tuple[bytes, int]:
        """Wait for a line, or for `more` data. Returns data, and where its whole lines end.

        A last line that has no line end gets one here. At the end of the file, the end is 0.
        """
        while not self.ended:
            data = self.data
            # A return at the very end may be half of a line end.
            end = data.rfind(b"\n") + 1
            end = data.rfind(b"\r", end, -1) + 1 or end
            if end and not more:
                return data, end
            if len(data) > MAX_LINE_BYTES:
                raise StreamregError(
                    f"{self.name}:{self.mark.line} starts a record of over "
                    f"{MAX_LINE_BYTES >> 20} MiB; expected text with one record on each line"
                )
            self.fill()
            more = False
        data = self.data + b"\n" if self.data and self.data[-1] not in b"\r\n" else self.data
        return data, len(data)

    def take(self, size: int, lines: int) -> None:
        taken = memoryview(self.data)[:size]
        self.mark = self.mark.after(taken, lines)
        self.head += taken[: HEAD_BYTES - len(self.head)]
        self.tail = (self.tail + taken[-TAIL_BYTES:])[-TAIL_BYTES:]
        self.data = self.data[size:]

    def original(self, text: bytes) -> bytes:
        """Some of `data` as the file has it."""
        return text if self._decoder is None else text.decode().encode(self.encoding, "replace")

    def _as_utf8(self, piece: bytes) -> bytes:
        if self._decoder is None:
            return piece
        try:
            return self._decoder.decode(piece, not piece).encode()
        except UnicodeError as error:
            raise not_text(self.name, self.encoding, error) from None


PIPE_RESUMES = (
    "Send the same data again from its start, followed by the new rows. To learn only new rows, "
    "start from the saved model with --init, and name a new --state folder"
)


def other_data(name: str, how: str) -> StreamregError:
    return StreamregError(f"{name} {how} from what was read before. {PIPE_RESUMES}")


def not_text(where: str, encoding: str, cause: object) -> UsageError:
    return UsageError(
        f"{where} is not {encoding} text ({cause}). "
        "Pass its encoding, such as --encoding cp1252 or --encoding utf-16"
    )


def _open(path: str) -> Any:
    if path != STDIN:
        return open(path, "rb")  # noqa: PTH123
    try:
        # A thread that waits on sys.stdin itself would hold its lock when Python exits.
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except io.UnsupportedOperation:
        return io.BufferedReader(sys.stdin.buffer)
