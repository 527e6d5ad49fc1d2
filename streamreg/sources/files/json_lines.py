"""The batches of a file that has one JSON object on each line."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from streamreg.errors import no_such_column
from streamreg.kernels.text.byte_slices import ByteSlices, as_slices, filled, lines_of
from streamreg.sources.files.options import FileOptions
from streamreg.sources.files.resume import Bookmark, Chunk, Span, resume
from streamreg.sources.files.stream import CHUNK_BYTES, Stream
from streamreg.sources.formats import FormatOptions, RecordDecoder
from streamreg.sources.source import Fields
from streamreg.sources.terms import for_source
from streamreg.sources.times import TimeReader
from streamreg.table import Labels

_BOM = b"\xef\xbb\xbf"
_MAX_LINES = 1 << 15


def split_lines(data: bytes, end: int) -> ByteSlices:
    return as_slices(data[:end].splitlines()) if b"\r" in data else lines_of(data)


def records_of(lines: ByteSlices, first_line: int) -> tuple[ByteSlices, NDArray[np.int64]]:
    """The lines that are not blank, and their numbers."""
    if first_line == 1:
        lines = as_slices([lines[0].removeprefix(_BOM)]) + lines[1:]
    kept = np.flatnonzero(filled(lines))
    return lines if len(kept) == len(lines) else lines[kept], first_line + kept


def json_chunks(
    stream: Stream,
    fields: Fields,
    bookmark: Bookmark | None,
    options: FileOptions,
    optional_targets: bool,
    names_met: set[str],
) -> Iterator[Chunk]:
    """`names_met` is the decoder's, which a source keeps from one file to the next."""
    formats = FormatOptions(
        format="json",
        time_format=options.time_format,
        day_first=options.day_first,
        dates_ahead=partial(_telling_dates, stream),
    )
    decoder = RecordDecoder(fields, formats, choose_features=True, from_start=bookmark is None)
    decoder.names_met = names_met
    if bookmark is not None:
        resume(stream, bookmark)
    target_seen = optional_targets or bookmark is not None
    more = False
    while True:
        data, end = stream.lines(more)
        if not end:
            break
        lines, first_line = split_lines(data, end), stream.mark.line
        more = False
        if not (stream.ended or fields.settled or len(data) > CHUNK_BYTES):
            more = decoder.wants_more(records_of(lines[:_MAX_LINES], first_line)[0])
        # A pipe's first rows are worth a short wait, but no more, for others to judge them by.
        if more := more and stream.has_more(1.0):
            continue
        span = Span(stream, _locator(data, end, first_line))
        stream.take(end, len(lines))
        for start in range(0, len(lines), _MAX_LINES):
            some = lines[start : start + _MAX_LINES]
            values, offsets = records_of(some, first_line + start)
            parts = Labels(np.zeros(len(values), dtype=np.int32), (stream.name,))
            batch = decoder.decode(values, parts, offsets)
            fields = decoder.fields
            target_seen = target_seen or not np.isnan(batch.y).all()
            next_line = first_line + start + len(some)
            yield Chunk(batch, fields, span.bookmark, next_line, stream.share_read())
    # A term's column that never came is a slip, which this names.
    for_source(fields, stream.name, decoder.fields_seen, decoder.fields_seen.__contains__)
    needed = *fields.targets, *fields.selection.columns
    for name in () if target_seen or not decoder.fields_seen else needed:
        if name not in decoder.fields_seen:
            raise no_such_column(stream.name, name, decoder.fields_seen)


def _telling_dates(stream: Stream, name: str) -> tuple[str, ...]:
    """Dates that show the order of day and month, from as much of the file as that takes."""
    times = TimeReader()
    if not stream.can_reopen:
        return ()
    key = re.escape(name.rpartition(".")[2].encode())
    dates = re.compile(b'"' + key + rb'" *: *"(\d\d?[-/.]\d\d?[-/.]\d+)')
    with closing(stream.reopened()) as ahead:
        while times.day_first is None:
            data, end = ahead.lines()
            if not (found := set(dates.findall(data, 0, end))):
                return ()
            texts = tuple(date.decode() for date in sorted(found))
            times.observe(texts)
            ahead.take(end, 0)
    return texts


def _locator(data: bytes, end: int, first_line: int) -> Callable[[int], tuple[int, int]]:
    @cache
    def starts() -> NDArray[np.int64]:
        return np.cumsum([0, *map(len, data[:end].splitlines(keepends=True))])

    def locate(line: int) -> tuple[int, int]:
        place = min(max(line - first_line, 0), len(starts()) - 1)
        return int(starts()[place]), first_line + place

    return locate
