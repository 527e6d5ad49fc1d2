"""A block of a table's cells, as a CSV or Parquet reader hands it over."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreg.sources.files.resume import Bookmark
from streamreg.sources.source import Batch
from streamreg.table import Floats, Labels


@dataclass(frozen=True, slots=True)
class Texts:
    """The cells of one column that were not read as numbers, and the rows that hold them."""

    rows: NDArray[np.integer]
    cells: Labels

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for label, count in zip(self.cells.labels, np.bincount(self.cells.codes), strict=False):
            counts[label] += int(count)
        return counts

    def offset_of(self, label: str, offsets: NDArray[np.int64]) -> int:
        code = list(self.cells.labels).index(label)
        return int(offsets[self.rows[(self.cells.codes == code).argmax()]])


class RejectReason(NamedTuple):
    reason: str
    detail: str
    structural: bool = False


@dataclass(frozen=True, slots=True)
class Cells:
    """Some records' cells in the columns that were asked for, which are numbered as slots."""

    values: Floats
    """By record and slot. NaN where a cell is missing or is in `texts`."""
    texts: dict[int, Texts]
    offsets: NDArray[np.int64]
    faults: dict[int, RejectReason] = field(default_factory=dict)
    """The records that have no cells to speak of."""


@dataclass(frozen=True, slots=True)
class CellChunk:
    """Cells that have been taken from a file, and where that leaves it."""

    cells: Cells
    raw: Callable[[int], bytes]
    bookmark: Callable[[int, Batch], Bookmark]
    next_line: int
    share_read: float
    open_ended: bool = False
