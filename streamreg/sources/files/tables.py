"""The batches of a file with named columns."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from streamreg.errors import UsageError
from streamreg.sources.files.cells import Cells
from streamreg.sources.files.columns import Columns, Kinds, kind_of
from streamreg.sources.files.convert import Converter
from streamreg.sources.files.resume import Bookmark, Chunk
from streamreg.sources.files.table_file import TableFile
from streamreg.sources.kinds import Content, Kind, with_dates
from streamreg.sources.source import Fields
from streamreg.sources.terms import for_source
from streamreg.sources.time_parts import TimeParts

SAMPLE_ROWS = 1000
MAX_ROWS = 1 << 16
_FEW_ROWS = 100
_ENOUGH_ROWS = 10


def judge(
    file: TableFile, places: Sequence[int], features: Collection[int] = ()
) -> tuple[Kinds, int]:
    """What the columns at `places` hold in the next rows, and how many rows show it.

    A slow pipe gets some time to show more of the `features` that are in doubt.
    """
    size = _FEW_ROWS
    while sample := file.sample(places, size):
        kinds = {place: _content(file, sample, slot, place) for slot, place in enumerate(places)}
        plain = all(content.kind is Kind.NUMBERS for content in kinds.values())
        if len(sample.offsets) == size < SAMPLE_ROWS and not plain:
            size = SAMPLE_ROWS
            continue
        rows = len(sample.offsets) - len(sample.faults)
        unsure = any(
            file.names[place] and (kind is Kind.EMPTY or (kind is not Kind.NUMBERS and rows < 2))
            for place, (kind, _, _) in kinds.items()
            if place in features
        )
        if not (unsure and rows < _ENOUGH_ROWS and file.wait_for_more(1.0)):
            for slot, texts in sample.texts.items():
                if kinds[places[slot]].kind is Kind.NUMBERS:
                    file.notation.observe(places[slot], texts)
            return kinds, rows
    return {}, 0


def _content(file: TableFile, sample: Cells, slot: int, place: int) -> Content:
    if kind := file.dated.get(place):
        return Content(Kind.DATES, kind, spelling=None if kind == "Time" else "")
    return kind_of(sample, slot, file.notation.time_format)


def table_chunks(
    file: TableFile, fields: Fields, bookmark: Bookmark | None, optional_targets: bool
) -> Iterator[Chunk]:
    header = Columns(file.name, file.names, Fields((), renamed=fields.renamed), False)
    fields = for_source(fields, file.name, file.names, lambda name: header.find(name) is not None)
    columns = Columns(file.name, file.names, fields, optional_targets)
    kinds, rows = judge(file, columns.to_judge(fields), columns.undecided(fields))
    time = TimeParts(columns.times, file.notation.time_format) if columns.times else None
    if time:
        file.notation.read_times_as(time.first_format)
    if bookmark is not None:
        file.resume(bookmark)
    if rows >= 3 and not optional_targets:
        columns.check_targets(fields, kinds)
    coded = {place for place, content in kinds.items() if content.kind is Kind.NUMBERS}
    converter = None
    while kinds:
        if not fields.settled:
            if fields.features is None and not rows:
                raise UsageError(
                    f"None of the first lines of {file.name} has the {len(file.names)} cells of "
                    "its header. Check --delimiter and --header-line; in R, write with "
                    "row.names=FALSE"
                )
            fields, converter = columns.settle(fields, kinds), None
        if converter is None:
            fields = with_dates(fields, columns.contents(fields.features or (), kinds))
            converter = Converter(file, columns, fields, time, coded, bookmark is not None)
        max_rows = MAX_ROWS if fields.settled else SAMPLE_ROWS
        block = file.read(converter.places, converter.text_slots, converter.time_slot, max_rows)
        if block is None:
            return
        batch = file.without_headers(converter.batch(block.cells, block.raw))
        if "" in fields.dates.values():
            fields = replace(fields, dates=converter.spellings())
        if block.open_ended and block.cells.offsets[-1] in batch.offsets[-1:]:
            batch = replace(batch, open_ended=True)
        yield Chunk(batch, fields, block.bookmark, block.next_line, block.share_read)
        if not fields.settled:
            kinds, rows = judge(file, columns.to_judge(fields))
