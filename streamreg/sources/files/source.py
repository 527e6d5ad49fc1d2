"""Files and standard input as one source, read ahead in a thread while the model learns."""

from __future__ import annotations

import logging
import os
import queue
import sys
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.files.columns import named_columns
from streamreg.sources.files.header import loosely
from streamreg.sources.files.opening import check_exists, format_of, open_table
from streamreg.sources.files.options import FileOptions
from streamreg.sources.files.resume import Bookmark, Chunk, bookmarks_in, changed, former_name
from streamreg.sources.files.stream import PIPE_RESUMES, STDIN, Stream, name_of
from streamreg.sources.files.table_file import TableFile
from streamreg.sources.files.tables import table_chunks
from streamreg.sources.lookalikes import Lookalikes
from streamreg.sources.source import FILES, Batch, Fields, Position, Source
from streamreg.sources.time_parts import time_columns

log = logging.getLogger("streamreg")

PathLike = str | os.PathLike[str]


class FileSource(Source):
    """Reads `paths` in order, in constant memory. `-` is standard input.

    A position holds a checksum of what was read of each file. On resuming, a file that has grown
    goes on, and one whose read part differs is refused. With `optional_targets`, the rows of a
    file that lacks a target are unlabelled.
    """

    traits = FILES

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        fields: Fields,
        *,
        start: Position | None = None,
        options: FileOptions | None = None,
        optional_targets: bool = False,
    ) -> None:
        self.fields = fields
        self._paths = _checked_paths(paths)
        self._options = options or FileOptions()
        self._optional_targets = optional_targets
        self._bookmarks = _bookmarks_of(start)
        self._sizes = [Path(path).stat().st_size if _is_file(path) else 0 for path in self._paths]
        self._chooses_features = fields.features is None
        self._names_met: set[str] = set()
        self._file = 0
        self._chunk: Chunk | None = None
        self._end: BaseException | None = None
        self._closed = threading.Event()
        self._ahead: queue.Queue[tuple[int, Chunk] | BaseException] = queue.Queue(maxsize=2)
        chunks = self._chunks(fields, dict(self._bookmarks))
        self._reader = threading.Thread(
            target=self._read_ahead, args=[chunks], name="streamreg-files", daemon=True
        )

    def read(self, timeout: float) -> Batch | None:
        if self._end is not None:
            raise self._end
        if self._reader.ident is None:
            self._reader.start()
        try:
            item = self._ahead.get(timeout=max(timeout, 0))
        except queue.Empty:
            return None
        if isinstance(item, BaseException):
            self._end = item
            raise item
        if item[0] != self._file:
            self._bookmarks |= self._present({})
        self._file, self._chunk = item
        self.fields = self._chunk.fields
        return self._chunk.batch

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        bookmarks = self._bookmarks | self._present(offsets or {})
        lines = {name: bookmark["line"] for name, bookmark in bookmarks.items()}
        return Position(lines, {"files": bookmarks})

    def _present(self, offsets: dict[str, int]) -> dict[str, Bookmark]:
        """The bookmark of the file that gave the last batch, if there has been one."""
        if not (chunk := self._chunk):
            return {}
        name = name_of(self._paths[self._file])
        line = min(offsets.get(name, chunk.next_line), chunk.next_line)
        return {name: chunk.bookmark(line, chunk.batch)}

    def progress(self) -> float | None:
        if isinstance(self._end, EOFError):
            return 1.0
        if not sum(self._sizes) or STDIN in self._paths:
            return None
        within = self._chunk.share_read * self._sizes[self._file] if self._chunk else 0
        return (sum(self._sizes[: self._file]) + within) / sum(self._sizes)

    def close(self) -> None:
        self._closed.set()
        self._end = self._end or EOFError()
        with suppress(queue.Empty):
            while True:
                self._ahead.get_nowait()
        # A reader that waits on a silent pipe ends with the pipe, or with the process.
        can_wait = self._reader is not threading.current_thread() and not sys.is_finalizing()
        if can_wait and self._reader.is_alive():
            self._reader.join(2.0 if all(self._sizes) else 0.05)

    def _read_ahead(self, chunks: Generator[tuple[int, Chunk]]) -> None:
        end: BaseException = EOFError()
        try:
            with closing(chunks):
                for item in chunks:
                    self._ahead.put(item)
                    if self._closed.is_set():
                        return
        except OSError as error:
            end = StreamregError(f"Cannot read {error.filename or 'the input'}: {error.strerror}")
        except BaseException as error:
            end = error
        self._ahead.put(end)

    def _chunks(
        self, fields: Fields, bookmarks: dict[str, Bookmark]
    ) -> Generator[tuple[int, Chunk]]:
        names = [name_of(path) for path in self._paths]
        named = set(names)
        others = {name: bookmark for name, bookmark in bookmarks.items() if name not in named}
        spellings: dict[Path, list[str]] = {}
        for name in others:
            spellings.setdefault(Path(name).resolve(), []).append(name)
        lookalikes = Lookalikes()
        for number, path in enumerate(self._paths):
            bookmark = self._bookmark(path, bookmarks.get(names[number]), others, spellings)
            if bookmark and not _is_file(path):
                log.warning(
                    "Expecting %s to repeat the %s lines that were read before, which are checked "
                    "and not learned again. %s",
                    *(names[number], f"{bookmark['line'] - 1:,}", PIPE_RESUMES),
                )
            trail = bookmark.get("trail", ()) if bookmark else ()
            with closing(Stream(path, self._options.encoding, self._closed, trail)) as stream:
                for chunk in self._chunks_of(stream, fields, bookmark):
                    fields = chunk.fields
                    lookalikes.check(chunk.batch, stream.name)
                    yield number, chunk

    def _bookmark(
        self,
        path: str,
        own: Bookmark | None,
        others: dict[str, Bookmark],
        spellings: dict[Path, list[str]],
    ) -> Bookmark | None:
        """The furthest that the file has been read, under its own name or any other."""
        if not (others and _is_file(path)):
            return own
        respelled = [others[name] for name in spellings.get(Path(path).resolve(), ())]
        own = max(filter(None, [own, *respelled]), key=lambda mark: mark["line"], default=None)
        with closing(Stream(path, self._options.encoding, self._closed)) as stream:
            name = former_name(stream, others)
        if name is None or (own and own["line"] >= others[name]["line"]):
            return own
        log.info("%s is what was read as %s, and goes on from there", path, name)
        return others[name]

    def _chunks_of(
        self, stream: Stream, fields: Fields, bookmark: Bookmark | None
    ) -> Iterator[Chunk]:
        options, optional = self._options, self._optional_targets
        kind = format_of(stream, options)
        if kind == "jsonl":
            from streamreg.sources.files.json_lines import json_chunks

            yield from json_chunks(stream, fields, bookmark, options, optional, self._names_met)
            return
        times = [fields.time, *time_columns(fields.time)] if fields.time else []
        wanted = [*named_columns(fields, times), *fields.renamed.values()]
        if file := open_table(stream, kind, wanted, options):
            self._note_new_columns(file)
            yield from table_chunks(file, fields, bookmark, optional)
        elif bookmark is not None:
            raise changed(stream.name)

    def _note_new_columns(self, file: TableFile) -> None:
        if not self._chooses_features:
            return
        known = set(map(loosely, self._names_met))
        new = [name for name in file.names if name and loosely(name) not in known]
        if new and known:
            log.warning("Left out of %s, as the first file lacks it: %s", file.name, ", ".join(new))
        self._names_met.update(file.names)


def _is_file(path: str) -> bool:
    return path != STDIN and Path(path).is_file()


def _checked_paths(paths: PathLike | Sequence[PathLike]) -> list[str]:
    given = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not given:
        raise UsageError("No file is named. Pass at least one, or - for standard input")
    seen = set()
    for path in given:
        check_exists(path)
        if (real := Path(path).resolve()) in seen:
            raise UsageError(f"{name_of(path)} is named twice, so its rows would count twice")
        seen.add(real)
    return given


def _bookmarks_of(start: Position | None) -> dict[str, Bookmark]:
    if start is None:
        return {}
    bookmarks = bookmarks_in(start.identity)
    if bookmarks is None or start.offsets != {
        name: bookmark["line"] for name, bookmark in bookmarks.items()
    }:
        raise UsageError(
            f"The position {start.offsets} was not given by a file source. "
            "Resume from the source that it belongs to, or start afresh"
        )
    return bookmarks
