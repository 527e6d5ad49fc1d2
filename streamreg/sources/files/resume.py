"""Bookmarks: what a position holds for one file, and how it is checked on reopening."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from streamreg.errors import StreamregError
from streamreg.sources.files.stream import STDIN, Mark, Stream, name_of, other_data
from streamreg.sources.source import Batch, Fields

log = logging.getLogger("streamreg")

Bookmark = dict[str, Any]


class _SavedMark(msgspec.Struct):
    line: Annotated[int, msgspec.Meta(ge=0, le=1 << 60)]
    size: Annotated[int, msgspec.Meta(ge=0, le=1 << 60)]
    checksum: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]


class _SavedNotation(msgspec.Struct):
    marks: dict[Annotated[str, msgspec.Meta(pattern=r"^\d+$")], Literal[".", ","]]
    day_first: bool | None
    orders: dict[str, bool | None] = {}


class _SavedBookmark(_SavedMark):
    notation: _SavedNotation | None = None


def bookmarks_in(identity: Any) -> dict[str, Bookmark] | None:
    """None unless they are as a file source writes them."""
    try:
        msgspec.convert(identity.get("files", {}), dict[str, _SavedBookmark])
    except (AttributeError, msgspec.ValidationError):
        return None
    return dict(identity.get("files", {}))


@dataclass(frozen=True, slots=True)
class Chunk:
    """A batch, and the state of its file."""

    batch: Batch
    fields: Fields
    bookmark: Callable[[int, Batch], Bookmark]
    """The bookmark at a line within the batch."""
    next_line: int
    share_read: float


class Span:
    """Some lines of a stream. `locate` gives the byte and line of the next record from a line."""

    def __init__(self, stream: Stream, locate: Callable[[int], tuple[int, int]]) -> None:
        self._data = memoryview(stream.data)
        self._locate = locate
        self._first = self._known = stream.mark
        self._trail = stream.trail
        self.open_line: int | None = None
        """The last line, if it has no end. A pipe that is resumed before it must still send it."""
        self.closing: int | None = None
        """The line from which the rest was rejected for closing the file, which may yet grow."""

    def mark(self, line: int) -> Mark:
        size, line = self._locate(line)
        # A loop that asks after every row then checksums each byte once.
        known = self._known if self._known.line <= line else self._first
        self._known = known.after(
            self._data[known.size - self._first.size : size], line - known.line
        )
        return self._known

    def bookmark(self, line: int, batch: Batch) -> Bookmark:
        mark = self.mark(line)
        bookmark = asdict(mark)
        if self._trail:
            bookmark["trail"] = self._trail.up_to(mark.size)
        if self._trail and mark.line == self.open_line:
            bookmark["open_line"] = asdict(self.mark(mark.line + 1))
        if self.closing and self.closing < mark.line and not (batch.offsets > self.closing).any():
            bookmark["closing"] = asdict(self.mark(self.closing))
        at_end = mark.size - self._first.size == len(self._data)
        if at_end and self._data[-1] not in b"\r\n" and batch.rejects:
            last = batch.rejects[-1]
            if last.offset == mark.line - 1:
                # Its writer may yet finish this line, and nothing was learned from it.
                bookmark["cut_off"] = asdict(self.mark(last.offset))
        return bookmark


def changed(name: str) -> StreamregError:
    if name == name_of(STDIN):
        return other_data(name, "differs")
    return StreamregError(
        f"{name} has changed in the part that was already read, so it cannot be resumed. "
        "Restore it, or start afresh with a new state or without start="
    )


def skip_to(stream: Stream, size: int) -> bytes:
    """Take what lies before byte `size`, without counting lines. Returns the last byte taken."""
    last = b"\n"
    while stream.mark.size < size and (stream.data or not stream.ended):
        if not stream.data:
            stream.fill()
        step = min(len(stream.data), size - stream.mark.size)
        last = stream.data[step - 1 : step]
        stream.take(step, 0)
    return last


def resume(stream: Stream, bookmark: Bookmark) -> None:
    """Move `stream` to `bookmark`, or refuse if what comes before is not what was read then."""
    if "closing" in bookmark:
        resume(stream, bookmark["closing"])
        end = bookmark["size"] - stream.mark.size
        while (byte := _peek(stream, end)).isspace():
            end += 1
        if byte:
            return
    if "cut_off" in bookmark:
        resume(stream, bookmark["cut_off"])
        if _peek(stream, bookmark["size"] - stream.mark.size) not in b"\r\n":
            return
    last = skip_to(stream, bookmark["size"])
    if not _is_at(stream, bookmark):
        raise changed(stream.name)
    if _line_goes_on(stream, last):
        rest = stream.lines()[0].splitlines()[0]
        stream.take(len(rest), 0)
        log.warning(
            "%s:%d was learned before its writer had added the last %d bytes, and stays as it was "
            "learned. To have it right, learn the file afresh",
            *(stream.name, bookmark["line"] - 1, len(rest)),
        )
    # The last line may since have got its line end, or the rest of that.
    for line_end in b"" if last == b"\n" else b"\n" if last == b"\r" else b"\r\n":
        if _peek(stream, 0) == bytes([line_end]):
            stream.take(1, 0)
    stream.mark = Mark(bookmark["line"], stream.mark.size, stream.mark.checksum)
    if ahead := bookmark.get("open_line"):
        size = ahead["size"] - stream.mark.size
        _peek(stream, size - 1)
        if stream.mark.after(stream.data[:size], 0).checksum != ahead["checksum"]:
            raise changed(stream.name)


def last_line_has_grown(path: str, encoding: str, bookmark: Bookmark) -> bool:
    """Whether the file is as it was read, but for more text on what was then its last line."""
    if path == STDIN or not Path(path).is_file():
        return False
    with closing(Stream(path, encoding)) as stream:
        last = skip_to(stream, bookmark["size"])
        return _is_at(stream, bookmark) and _line_goes_on(stream, last)


def begins_with(path: Path, size: int, checksum: int) -> bool:
    """Whether there is a file at `path` whose text begins with the part that a bookmark names."""
    if not path.is_file():
        return False
    with suppress(OSError, StreamregError), closing(Stream(str(path), "utf-8")) as stream:
        skip_to(stream, size)
        return _is_at(stream, {"size": size, "checksum": checksum})
    return False


def _is_at(stream: Stream, bookmark: Bookmark) -> bool:
    return (stream.mark.size, stream.mark.checksum) == (bookmark["size"], bookmark["checksum"])


def _line_goes_on(stream: Stream, last: bytes) -> bool:
    return last not in b"\r\n" and _peek(stream, 0) not in b"\r\n"


def _peek(stream: Stream, at: int) -> bytes:
    while len(stream.data) <= at and not stream.ended:
        stream.fill()
    return stream.data[at : at + 1]


def former_name(stream: Stream, bookmarks: dict[str, Bookmark]) -> str | None:
    """The name of the longest bookmark that fits `stream`: it is that file, moved or respelled."""
    found = None
    for name, bookmark in sorted(bookmarks.items(), key=lambda item: item[1]["size"]):
        skip_to(stream, bookmark["size"])
        if _is_at(stream, bookmark):
            found = name
    return found
