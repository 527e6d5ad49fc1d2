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
from streamreg.kernels.delimited import INTEGERS_ONLY, TEXT, UNCLOSED, Scanner
from streamreg.sources.files import totals
from streamreg.sources.files.cells import Block, Cells, Fault, Texts
from streamreg.sources.files.header import (
    ALIGNED,
    MAX_LINES_ABOVE,
    Header,
    find_header,
    loosely,
    tidy,
)
from streamreg.sources.files.notation import Notation
from streamreg.sources.files.options import FileOptions
from streamreg.sources.files.resume import Bookmark, Span, resume, skip_to
from streamreg.sources.files.second_table import rows_under_names, second_table_line
from streamreg.sources.files.stream import HEAD_BYTES, TAIL_BYTES, Stream, not_text
from streamreg.sources.source import Batch
from streamreg.table import Labels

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
        self._mentions = 0
        self._subtotals: set[totals.Label] | None = None
        self._head, self._head_start = stream.data, stream.mark.size
        self._needed = max(place for place, name in enumerate(self.names, start=1) if name)
        self._sizes = range(self._needed, header.most_cells + 1)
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
        scanned = self._scan(self._stream, places, [TEXT] * len(places), -1, max_rows)
        return scanned[0] if scanned else None

    def wait_for_more(self, seconds: float) -> bool:
        return self._stream.wait_for_more(seconds)

    def read(
        self, places: Sequence[int], text_slots: Collection[int], time_slot: int, max_rows: int
    ) -> Block | None:
        stream = self._stream
        # A row may end before the last columns if they have no names, unless they are read.
        self._sizes = range(max(self._needed, max(places) + 1), self._sizes.stop)
        marks = [
            TEXT if slot in text_slots else ord(self.notation.mark(place) or chr(INTEGERS_ONLY))
            for slot, place in enumerate(places)
        ]
        scanned = self._scan(stream, places, marks, time_slot, max_rows)
        if scanned is None:
            return None
        cells, records = scanned
        data, first_line = stream.data, stream.mark.line
        starts, lines = records[:, 0], records[:, 2].astype(np.int64) + first_line

        def locate(line: int) -> tuple[int, int]:
            row = min(int(lines.searchsorted(line)), len(lines) - 1)
            return int(starts[row]), int(lines[row])

        self._warn_of_joined_rows(data, records, cells)
        block = totals.Scanned(cells, data, records, self._header.split)
        self._reject_subtotals(block, places, marks)
        if slots := [slot for slot, mark in enumerate(marks) if mark != TEXT and slot != time_slot]:
            self._check_for_second_table(block, places, slots)
            totals.reject_towering(block, slots[-1])
        span = Span(stream, locate)
        open_ended = stream.ended and int(starts[-1]) >= len(data) and data[-1] not in b"\r\n"
        span.open_line = int(cells.offsets[-1]) if open_ended else None
        before = range(self._head_start, stream.mark.size)
        stream.take(int(starts[-1]), int(records[-1, 2]))
        if stream.ended and not stream.data:
            earlier = map(totals.sound_values, self._read_again(before, places, marks, time_slot))
            span.closing = totals.reject_closing(self._head[: len(before)], block, earlier)
        learned = self.notation.learned
        return Block(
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

    def _check_for_second_table(
        self, block: totals.Scanned, places: Sequence[int], slots: list[int]
    ) -> None:
        for row in rows_under_names(block.cells, slots):
            start, end = block.records[row, :2].tolist()
            above = (self._stream.tail + block.data[max(0, start - TAIL_BYTES) : start])[
                -TAIL_BYTES:
            ]
            lines = [*above.splitlines()[-MAX_LINES_ABOVE:], block.data[start:end]]
            numeric, last = [places[slot] for slot in slots], int(block.cells.offsets[row])
            if line := second_table_line(self._header, numeric, lines, last):
                raise StreamregError(
                    f"{self.name}:{line} is the header of a second table, whose rows may not "
                    "belong with those above. Save each table as a file of its own, and name "
                    "those that are to be learned"
                )

    def _reject_subtotals(
        self, block: totals.Scanned, places: Sequence[int], marks: list[int]
    ) -> None:
        """The head of the file shows how its subtotals are labelled, wherever reading began."""
        stream = self._stream
        room = HEAD_BYTES - len(stream.head)
        is_open = room and self._mentions < totals.GROUPS_JUDGED
        more = len(totals.mentions(block.data[:room])) if is_open else 0
        self._mentions += more
        if self._subtotals is None or more:
            is_plain_start = not more and stream.mark.size == self._head_start
            head = block if is_plain_start else self._scan_head(block, places, marks)
            self._subtotals = set() if is_plain_start else totals.subtotal_labels(head)
            if self._subtotals:
                totals.reject_subtotals(head, self._subtotals)
            if lines := totals.unlabelled_subtotals(head.cells):
                raise StreamregError(
                    f"{self.name}:{lines[0]} holds the totals of the rows above it, and so does "
                    f"line {lines[1]}. Remove such rows, or write Total in a cell of each"
                )
        if self._subtotals:
            totals.reject_subtotals(block, self._subtotals)

    def _scan_head(
        self, block: totals.Scanned, places: Sequence[int], marks: list[int]
    ) -> totals.Scanned:
        taken = bytes(self._stream.head)
        data = taken[self._head_start :] + block.data[: HEAD_BYTES - len(taken)]
        data = data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1] or b"\n"
        end, first_line = len(data), self._header.lines + 1
        cells, records = self._cells(data, end, False, first_line, places, marks, -1, end)
        return replace(block, cells=cells, data=data, records=records)

    def _scan(
        self, stream: Stream, places: Sequence[int], marks: list[int], time_slot: int, max_rows: int
    ) -> tuple[Cells, Any] | None:
        more = False
        while True:
            data, end = stream.lines(more)
            if not end:
                return None
            cells, records = self._cells(
                data, end, stream.ended, stream.mark.line, places, marks, time_slot, max_rows
            )
            if len(cells.offsets):
                return cells, records
            # Only blank lines, or the start of a record whose quotes enclose a line end.
            stream.take(int(records[0, 0]), int(records[0, 2]))
            more = records[0, 0] < end

    def _cells(
        self,
        data: bytes,
        end: int,
        final: bool,
        first_line: int,
        places: Sequence[int],
        marks: list[int],
        time_slot: int,
        max_rows: int,
    ) -> tuple[Cells, Any]:
        delimiter, dates = self._header.delimiter, self.notation.times.plain_dates()
        scanner = Scanner(data, end, ord(delimiter[0]), final, dates, delimiter == ALIGNED)
        room = min(max_rows, end // self._needed + 1)
        values, records, spans, firsts = scanner.scan(
            len(self.names), self._sizes, list(places), marks, time_slot, room
        )
        offsets = records[:-1, 2].astype(np.int64) + first_line
        bad = np.flatnonzero(records[:, 3])
        faults = dict(zip(bad.tolist(), map(self._fault, records[bad, 3].tolist()), strict=True))
        return Cells(values, _texts(scanner, spans, firsts), offsets, faults), records

    def _fault(self, count: int) -> Fault:
        if count == UNCLOSED:
            return Fault("undecodable", "a quote opens and does not close", structural=True)
        detail = f"the line has {count} cell{'s' * (count != 1)}; the header has {self._needed}"
        if count == self._sizes[-1] == len(self.names) + 1:
            detail += ". If these are R's row names, write the file with row.names=FALSE"
        return Fault("wrong number of cells", detail, structural=True)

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
        for cells in self._read_again(rest, [place], [TEXT], -1):
            yield from cells.texts.values()

    def _read_again(
        self, span: range, places: Sequence[int], marks: list[int], time_slot: int
    ) -> Iterator[Cells]:
        """The records that start in a `span` of the file's bytes. A pipe gives none."""
        if not (span and self._stream.can_reopen):
            return
        with closing(self._stream.reopened()) as stream:
            skip_to(stream, span.start)
            while scanned := self._scan(stream, places, marks, time_slot, 1 << 16):
                rows = int(np.searchsorted(scanned[1][:-1, 0], span.stop - stream.mark.size))
                if 0 < rows < len(scanned[0].offsets):
                    scanned = self._scan(stream, places, marks, time_slot, rows)
                if not (rows and scanned):
                    return
                yield scanned[0]
                stream.take(int(scanned[1][-1, 0]), 0)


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


def _unquoted(text: str) -> str:
    if text[:1] == '"' == text[1:][-1:]:
        return text[1:-1].replace('""', '"')
    return text


def _tidied(cell: bytes) -> str:
    return tidy(_unquoted(cell.decode(errors="surrogateescape")))


def _texts(scanner: Scanner, spans: Any, firsts: Any) -> dict[int, Texts]:
    """The scanner's text cells by slot. Each distinct one is decoded once."""
    texts = {}
    slots = spans[:, 1]
    counts = np.bincount(slots)
    order = np.argsort(slots.astype(np.min_scalar_type(len(counts))), kind="stable")
    ends = counts.cumsum()
    codes = np.empty(len(spans), dtype=np.int32)
    for slot in np.flatnonzero(counts).tolist():
        own = order[ends[slot] - counts[slot] : ends[slot]]
        first = firsts[own]
        distinct = own[first == own]
        codes[distinct] = np.arange(len(distinct))
        labels = scanner.texts(spans[distinct], _tidied)
        texts[slot] = Texts(spans[:, 0][own], Labels(codes[first], labels))
    return texts
