"""Reads CSV and its relatives in blocks of cells."""

from __future__ import annotations

import codecs
import logging
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from streamreg.errors import StreamregError, UsageError
from streamreg.kernels.text.delimited import INTEGERS_ONLY, TEXT
from streamreg.sources.files.cells import CellChunk, Cells, Texts
from streamreg.sources.files.csv.scanning import Scan, Scanned
from streamreg.sources.files.csv.second_table import check_for_second_table
from streamreg.sources.files.csv.subtotals import Subtotals, reject_towering
from streamreg.sources.files.csv.totals import reject_closing, sound_values
from streamreg.sources.files.header import (
    MAX_LINES_ABOVE,
    Header,
    find_header,
    loosely,
)
from streamreg.sources.files.notation import Notation
from streamreg.sources.files.options import FileOptions
from streamreg.sources.files.resume import Bookmark, Span, resume, skip_to
from streamreg.sources.files.stream import Stream, not_text
from streamreg.sources.source import Batch

log = logging.getLogger("streamreg")

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")


class DelimitedFile:
    """An open file whose header has been read."""

    def __init__(self, stream: Stream, header: Header, options: FileOptions) -> None:
        self.name = stream.name
        self.names = header.names
        self.dated: dict[int, str] = {}
        # Spreadsheets turn to semicolons where the comma is the decimal mark.
        self.notation = Notation(self.name, options, self._look_ahead, header.delimiter != ";")
        self._stream = stream
        self._warned = False
        self._header = header
        self._subtotals = Subtotals(stream)
        self._head, self._head_start = stream.data, stream.mark.size
        self._needed = max(place for place, name in enumerate(self.names, start=1) if name)
        self._keys = [loosely(name) for name in header.written[: self._needed]]

    @classmethod
    def open(
        cls, stream: Stream, wanted: Collection[str], options: FileOptions
    ) -> DelimitedFile | None:
        """None if the file is blank."""
        count = (options.header_line or 0) + MAX_LINES_ABOVE + 30
        while True:
            raw_lines = _first_lines(stream, count, (options.header_line or 1) + 1)
            lines = [line.decode(errors="surrogateescape") for line in raw_lines]
            lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
            header = find_header(lines, wanted, options)
            found = header and {*map(loosely, header.names)} & {*map(loosely, wanted)}
            # What a pipe has given so far may be only a title.
            if found or not wanted or len(lines) == count or not stream.wait_for_more(1.0):
                break
        if header is None:
            if "".join(lines).strip() and options.columns:
                raise UsageError(
                    f"--columns has {len(options.columns)} names, but the first lines of "
                    f"{stream.name} are not rows of so many cells. Check --columns and --delimiter"
                )
            if "".join(lines).strip():
                raise StreamregError(f"{stream.name} has no line that names its columns")
            return None
        try:
            b"".join(raw_lines[len(header.above) : header.lines]).decode()
        except UnicodeDecodeError as error:
            raise not_text(stream.name, stream.encoding, error.reason) from None
        if any("\0" in name for name in header.names):
            raise not_text(stream.name, stream.encoding, "its header holds NUL bytes")
        if options.columns and header.lines:
            log.info("%s: the rows begin after line %d", stream.name, header.lines)
        elif "".join(header.above).strip():
            log.info("%s: the header is line %d", stream.name, len(header.above) + 1)
        if not header.lines and stream.data.startswith(codecs.BOM_UTF8):
            stream.take(len(codecs.BOM_UTF8), 0)
        stream.take(sum(map(len, raw_lines[: header.lines])), header.lines)
        return cls(stream, header, options)

    def resume(self, bookmark: Bookmark) -> None:
        resume(self._stream, bookmark)
        self.notation.recall(bookmark.get("notation") or self.notation.learned())

    def sample(self, places: Sequence[int], max_rows: int) -> Cells | None:
        scanned = _next_block(self._stream, self._as_text(places), max_rows)
        return scanned.cells if scanned else None

    def wait_for_more(self, seconds: float) -> bool:
        return self._stream.wait_for_more(seconds)

    def read(
        self, places: Sequence[int], text_slots: Collection[int], time_slot: int, max_rows: int
    ) -> CellChunk | None:
        stream = self._stream
        marks = [
            TEXT if slot in text_slots else ord(self.notation.mark(place) or chr(INTEGERS_ONLY))
            for slot, place in enumerate(places)
        ]
        # A row may end before the last columns if they have no names, unless they are read.
        fewest = max(self._needed, max(places) + 1)
        scan = Scan(self._header, fewest, places, marks, self.notation.times, time_slot)
        block = _next_block(stream, scan, max_rows)
        if block is None:
            return None
        cells, records = block.cells, block.records
        data, first_line = stream.data, stream.mark.line
        starts, lines = records[:, 0], records[:, 2].astype(np.int64) + first_line

        def locate(line: int) -> tuple[int, int]:
            row = min(int(lines.searchsorted(line)), len(lines) - 1)
            return int(starts[row]), int(lines[row])

        self._warn_of_joined_rows(data, records, cells)
        self._subtotals.reject(block, scan)
        if slots := [slot for slot, mark in enumerate(marks) if mark != TEXT and slot != time_slot]:
            check_for_second_table(stream, block, scan, slots)
            reject_towering(block, slots[-1])
        span = Span(stream, locate)
        open_ended = stream.ended and int(starts[-1]) >= len(data) and data[-1] not in b"\r\n"
        span.open_line = int(cells.offsets[-1]) if open_ended else None
        before = range(self._head_start, stream.mark.size)
        stream.take(int(starts[-1]), int(records[-1, 2]))
        if stream.ended and not stream.data:
            earlier = map(sound_values, self._read_again(before, scan))
            span.closing = reject_closing(self._head[: len(before)], block, earlier)
        learned = self.notation.learned
        return CellChunk(
            cells,
            raw=lambda row: stream.original(data[records.item(row, 0) : records.item(row, 1)]),
            bookmark=lambda line, batch: {**span.bookmark(line, batch), "notation": learned()},
            next_line=stream.mark.line,
            share_read=stream.share_read(),
            open_ended=open_ended,
        )

    def without_headers(self, batch: Batch) -> Batch:
        """Pass over the headers of files that were joined end to end, if their columns agree."""
        rejects, hint = [], self._keys[-1].partition(" ")[0]
        for reject in batch.rejects:
            text = reject.raw.decode(self._stream.encoding, "replace")
            if hint in (text.lower() if text.isascii() else loosely(text)):
                cells = self._header.split(text.lstrip("\ufeff"))
                if self._header.is_repeated_by(cells):
                    continue
                if set(map(loosely, cells)) >= set(self._keys) - {""} and len(self._keys) > 1:
                    raise StreamregError(
                        f"{self.name}:{reject.offset} is a second header, with its columns in "
                        "other places. Pass the files one by one, and not joined"
                    )
            rejects.append(reject)
        headers = len(batch.rejects) - len(rejects)
        if not headers:
            return batch
        return replace(batch, rejects=rejects, ignored={"repeated header": headers})

    def _as_text(self, places: Sequence[int]) -> Scan:
        return Scan(self._header, self._needed, places, [TEXT] * len(places), self.notation.times)

    def _warn_of_joined_rows(self, data: bytes, records: Any, cells: Cells) -> None:
        """Two stray quotes in one column may hide rows that have too few numbers to show it."""
        delimiter = self._header.delimiter.encode()
        for row in np.flatnonzero(np.diff(records[:, 2]) > 1)[:100].tolist():
            lines = data[records[row, 0] : records[row, 1]].splitlines()
            counts = {line.count(delimiter) + 1 for line in lines}
            if len(lines) > 1 and counts == {len(self.names)} and not self._warned:
                self._warned = True
                log.warning(
                    "%s:%d: quotes join %d lines into one row, though each looks like a row. "
                    "If they are rows, remove the quotes",
                    *(self.name, cells.offsets[row], len(lines)),
                )

    def _look_ahead(self, place: int) -> Iterator[Texts]:
        rest = range(self._stream.mark.size, sys.maxsize)
        for cells in self._read_again(rest, self._as_text([place])):
            yield from cells.texts.values()

    def _read_again(self, span: range, scan: Scan) -> Iterator[Cells]:
        """The records that start in a `span` of the file's bytes. A pipe gives none."""
        if not (span and self._stream.can_reopen):
            return
        with closing(self._stream.reopened()) as stream:
            skip_to(stream, span.start)
            while block := _next_block(stream, scan, 1 << 16):
                rows = int(np.searchsorted(block.records[:-1, 0], span.stop - stream.mark.size))
                if 0 < rows < len(block.cells.offsets):
                    block = _next_block(stream, scan, rows)
                if not (rows and block):
                    return
                yield block.cells
                stream.take(int(block.records[-1, 0]), 0)


def _next_block(stream: Stream, scan: Scan, max_rows: int) -> Scanned | None:
    """The next records, which are not yet taken; None at the end."""
    more = False
    while True:
        data, end = stream.lines(more)
        if not end:
            return None
        block = scan.of(data, end, stream.ended, stream.mark.line, max_rows)
        if len(block.cells.offsets):
            return block
        # Only blank lines, or the start of a record whose quotes enclose a line end.
        size, _, lines, _ = block.records[0].tolist()
        stream.take(size, lines)
        more = size < end


def _first_lines(stream: Stream, count: int, least: int) -> list[bytes]:
    """Up to `count` lines. From a pipe: at `least` so many, and those that follow at once."""
    more = False
    while True:
        data, end = stream.lines(more)
        found = zip(range(count), _LINE.finditer(data, 0, end), strict=False)
        lines = [match[0] for _, match in found]
        if stream.ended or len(lines) == count:
            return lines
        filled = sum(bool(line.strip()) for line in lines)
        if (
            filled >= 2
            and len(lines) >= least
            and (stream.size is not None or not stream.has_more(0.002))
        ):
            return lines
        more = True
