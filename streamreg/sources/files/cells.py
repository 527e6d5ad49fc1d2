"""A block of a table's cells, as a CSV or Parquet reader hands it over."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from streamreg.table import Floats, Labels

if TYPE_CHECKING:
    from streamreg.sources.files.notation import Notation
    from streamreg.sources.files.resume import Bookmark
    from streamreg.sources.source import Batch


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


@dataclass(frozen=True, slots=True)
class Fault:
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
    faults: dict[int, Fault] = field(default_factory=dict)
    """The records that have no cells to speak of."""


@dataclass(frozen=True, slots=True)
class Block:
    """Cells that have been taken from a file, and where that leaves it."""

    cells: Cells
    raw: Callable[[int], bytes]
    bookmark: Callable[[int, Batch], Bookmark]
    next_line: int
    share_read: float
    open_ended: bool = False


class TableFile(Protocol):
    """A file with named columns. `places` count them from 0, and give the order of the slots."""

    name: str
    names: tuple[str, ...]
    notation: Notation
    dated: dict[int, str]
    """The type of each column of dates or times. Unless asked for as text, they are seconds."""

    def resume(self, bookmark: Bookmark) -> None: ...

    def sample(self, places: Sequence[int], max_rows: int) -> Cells | None:
        """The next records' cells, without moving on; None at the end."""

    def wait_for_more(self, seconds: float) -> bool:
        """Whether a pipe gave more data within `seconds`."""

    def read(
        self, places: Sequence[int], text_slots: Collection[int], time_slot: int, max_rows: int
    ) -> Block | None:
        """Take the next records; None at the end. `time_slot` may come as epoch seconds."""

    def without_headers(self, batch: Batch) -> Batch: ...
