"""Places that take lines of output: a file that is appended to, and a Kafka topic."""

from __future__ import annotations

import logging
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import msgspec

from streamreg.engine.output.truncation import truncated
from streamreg.errors import StreamregError, UsageError
from streamreg.kernels.text.byte_slices import as_slices, lines_of

if TYPE_CHECKING:
    from streamreg.sources.kafka import KafkaWriter

log = logging.getLogger("streamreg")

_LONGEST_CUT_LINE = 16 << 20

Keys = Callable[[], Sequence[bytes | None]]
"""Makes a key for each line, which only a topic needs."""


class Writer(Protocol):
    @property
    def full(self) -> bool:
        """Whether `write` would block until a flush."""

    def write(self, lines: bytes, keys: Keys) -> None:
        """Publish whole lines at once."""

    def flush(self, timeout: float) -> bool:
        """Whether all that was written is now safe from a crash."""

    def close(self) -> None: ...


class FileWriter:
    """Appends, so that a restart adds to the output of the run before it."""

    full = False

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explained():
            self._file = path.open("ab", buffering=0)
        self._on_disk = stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
        self._unsynced = False
        if self._on_disk and path.suffix.lower() != ".csv":
            self._mend_json()

    def begins_with(self, header: bytes) -> bool:
        return self._start(len(header)) == header

    def begin_csv(self, header: bytes) -> None:
        """Write the header, or check that the file already has it."""
        found = self._start(len(header))
        if self._on_disk:
            if not header.startswith(found):
                raise UsageError(
                    f"{self._path} holds other columns than this run writes. Move it away, "
                    "or name another file."
                )
            self._drop(self._unfinished_line())
        if found != header:
            self.write(header)

    def write(self, lines: bytes, keys: Keys = list) -> None:
        self._unsynced = self._on_disk
        rest = memoryview(lines)
        with self._explained():
            while rest:
                rest = rest[self._file.write(rest) :]

    def flush(self, timeout: float) -> bool:
        if self._unsynced:
            with self._explained():
                os.fsync(self._file.fileno())
            self._unsynced = False
        return True

    def close(self) -> None:
        self._file.close()

    def _start(self, size: int) -> bytes:
        if not self._on_disk:
            return b""
        with self._path.open("rb") as file:
            return file.read(size)

    def _mend_json(self) -> None:
        tail = self._unfinished_line()
        if tail.startswith(b"{") and not _is_json(tail):
            self._drop(tail)
        elif tail:
            self.write(b"\n")

    def _unfinished_line(self) -> bytes:
        with self._path.open("rb") as file:
            file.seek(max(0, self._path.stat().st_size - _LONGEST_CUT_LINE))
            return file.read().rpartition(b"\n")[2]

    def _drop(self, tail: bytes) -> None:
        # It was written after the last checkpoint, so its record is about to be read again.
        if tail:
            log.info("%s ended in a line that was cut short; removed it", self._path)
            self._file.truncate(self._path.stat().st_size - len(tail))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise StreamregError(
                f"cannot write {self._path}: {error.strerror}. Check its folder and its disk."
            ) from error


class TopicWriter:
    """Each line becomes one record. It has a key, which a compacted topic demands, and fits."""

    def __init__(self, writer: KafkaWriter) -> None:
        self._writer = writer
        self._has_cut = False

    @property
    def full(self) -> bool:
        return self._writer.full

    def write(self, lines: bytes, keys: Keys) -> None:
        values, made = lines_of(lines), as_slices(keys())
        room = self._writer.max_record_bytes - int(made.sizes.max())
        if values.sizes.max() > room:
            whole = lines.splitlines()
            values = as_slices(
                line if len(line) <= room else truncated(line, room) for line in whole
            )
            if not self._has_cut:
                self._has_cut = True
                log.warning(
                    "a record is too large for %s, so it is cut to %s bytes and has "
                    '"truncated": true. To keep such records whole, raise the topic\'s '
                    "max.message.bytes or write to a file",
                    self._writer.url,
                    f"{room:,}",
                )
        self._writer.send(values, made)

    def flush(self, timeout: float) -> bool:
        return self._writer.flush(timeout)

    def close(self) -> None:
        self._writer.close()


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text)
    except ValueError:
        return False
    return True
