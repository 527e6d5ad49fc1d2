"""A file's rows as JSON objects, to be sent to a topic."""

from __future__ import annotations

import logging
import os
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import repeat

import msgspec

from streamreg.sources.files.cell_values import CODE, cell_values
from streamreg.sources.files.columns import Columns
from streamreg.sources.files.header import Spellings
from streamreg.sources.files.opening import check_exists, format_of, open_table
from streamreg.sources.files.options import FileOptions
from streamreg.sources.files.stream import Stream, not_text
from streamreg.sources.files.table_file import TableFile
from streamreg.sources.files.tables import SAMPLE_ROWS, judge
from streamreg.sources.kinds import Kind
from streamreg.sources.source import Fields

log = logging.getLogger("streamreg")

_CELLS_AT_ONCE = 100_000
_WORDS = (Kind.TEXT, Kind.DATES, Kind.UNITS)


def read_records(
    path: str | os.PathLike[str],
    options: FileOptions | None = None,
    spellings: Spellings | None = None,
    quiet: bool = False,
) -> Generator[list[bytes]]:
    """Yields lists of rows. Numbers keep their precision, `NA` is null and text stays text.

    Tables that share `spellings` name each of their columns as the first of them does. A line
    that cannot be split is left out, with a warning unless `quiet`.
    """
    spellings = spellings or Spellings()
    path, options = os.fspath(path), options or FileOptions()
    check_exists(path)
    with closing(Stream(path, options.encoding)) as stream:
        kind = format_of(stream, options)
        if kind == "jsonl":
            yield from _lines(stream)
        elif kind == "parquet":
            from streamreg.sources.files.parquet import ParquetFile

            yield from ParquetFile(stream, options).records(spellings.of)
        elif file := open_table(stream, kind, (), options):
            try:
                yield from _rows(file, spellings, quiet)
            except UnicodeEncodeError:
                raise not_text(stream.name, options.encoding, "a cell has other bytes") from None


def _lines(stream: Stream) -> Iterator[list[bytes]]:
    from streamreg.sources.files.json_lines import records_of, split_lines

    while (lines := stream.lines())[1]:
        data, end = lines
        split = split_lines(data, end)
        records, _ = records_of(split, stream.mark.line)
        stream.take(end, len(split))
        yield list(filter(None, records))


def _rows(file: TableFile, spellings: Spellings, quiet: bool) -> Iterator[list[bytes]]:
    columns = Columns(file.name, file.names, Fields(()), optional_targets=False)
    places = [columns.find(name) or 0 for name in file.names if name]
    kinds, _ = judge(file, places, places)
    sample = file.sample(places, SAMPLE_ROWS)
    if sample is None:
        return
    words = {s for s, place in enumerate(places) if kinds[place].kind in _WORDS}
    codes = {s for s, texts in sample.texts.items() if any(map(CODE.fullmatch, texts.cells.labels))}
    names = spellings.of([file.names[place] for place in places])
    encode = msgspec.json.Encoder().encode
    while block := file.read(places, words | codes, -1, _CELLS_AT_ONCE // len(places) + 1):
        cells = block.cells
        values = [
            cell_values(cells, slot, place, None if slot in words else file.notation).tolist()
            for slot, place in enumerate(places)
        ]
        for row, fault in () if quiet else cells.faults.items():
            log.warning("%s:%d is not sent: %s", file.name, cells.offsets[row], fault.detail)
        records = list(map(encode, map(dict, map(zip, repeat(names), zip(*values, strict=True)))))
        yield [record for row, record in enumerate(records) if row not in cells.faults]
