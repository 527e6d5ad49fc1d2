"""What a CSV or Parquet reader offers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Protocol

from streamreg.sources.files.cells import CellChunk, Cells
from streamreg.sources.files.notation import Notation
from streamreg.sources.files.resume import Bookmark
from streamreg.sources.source import Batch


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
    ) -> CellChunk | None:
        """Take the next records; None at the end. `time_slot` may come as epoch seconds."""

    def without_headers(self, batch: Batch) -> Batch: ...
