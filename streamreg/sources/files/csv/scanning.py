"""Delimited text to cells, through the compiled scanner."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamreg.kernels.text.delimited import UNCLOSED, Scanner
from streamreg.sources.files.cells import Cells, RejectReason, Texts
from streamreg.sources.files.header import ALIGNED, Header, tidy
from streamreg.sources.times import TimeReader
from streamreg.table import Labels


@dataclass(frozen=True)
class Scanned:
    """Some records' cells. A row of `records` begins with the start and the end in `data`."""

    header: Header
    cells: Cells
    data: bytes
    records: Any

    def texts(self, row: int) -> list[str]:
        line = self.data[self.records[row, 0] : self.records[row, 1]]
        return self.header.split(line.decode(errors="replace"))


@dataclass(frozen=True)
class Scan:
    """How to read the columns at `places`: each by its decimal mark, or as `TEXT`.

    A row must have `fewest` cells. The `time_slot` may hold the plain dates of `times`.
    """

    header: Header
    fewest: int
    places: Sequence[int]
    marks: list[int]
    times: TimeReader
    time_slot: int = -1

    def of(self, data: bytes, end: int, final: bool, first_line: int, max_rows: int) -> Scanned:
        header, dates = self.header, self.times.plain_dates()
        aligned = header.delimiter == ALIGNED
        scanner = Scanner(data, end, ord(header.delimiter[0]), final, dates, aligned)
        sizes, room = range(self.fewest, header.most_cells + 1), end // self.fewest + 1
        values, records, spans, firsts = scanner.scan(
            len(header.names),
            sizes,
            [*self.places],
            self.marks,
            self.time_slot,
            min(max_rows, room),
        )
        offsets = records[:-1, 2].astype(np.int64) + first_line
        bad = np.flatnonzero(records[:, 3])
        faults = dict(zip(bad.tolist(), map(self._fault, records[bad, 3].tolist()), strict=True))
        cells = Cells(values, _texts(scanner, spans, firsts), offsets, faults)
        return Scanned(header, cells, data, records)

    def _fault(self, count: int) -> RejectReason:
        if count == UNCLOSED:
            return RejectReason("undecodable", "a quote opens and does not close", structural=True)
        detail = f"the line has {count} cell{'s' * (count != 1)}; the header has {self.fewest}"
        if count == self.header.most_cells == len(self.header.names) + 1:
            detail += ". If these are R's row names, write the file with row.names=FALSE"
        return RejectReason("wrong number of cells", detail, structural=True)


def _tidied(cell: bytes) -> str:
    text = cell.decode(errors="surrogateescape")
    is_quoted = text[:1] == '"' == text[1:][-1:]
    return tidy(text[1:-1].replace('""', '"') if is_quoted else text)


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
