"""Reads Parquet in blocks of cells. Rows count from 1, and stand in for lines."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

import msgspec
import numpy as np
import polars as pl
import polars.selectors as cs

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.files.cells import Block, Cells, Texts
from streamreg.sources.files.header import tidy
from streamreg.sources.files.notation import Notation
from streamreg.sources.files.options import FileOptions
from streamreg.sources.files.resume import Bookmark, changed, skip_to
from streamreg.sources.files.stream import Stream
from streamreg.sources.source import Batch
from streamreg.table import Labels

_CELLS_LOADED = 3_000_000
_CELLS_IN_BLOCK = 400_000


class ParquetFile:
    """Such a file is rewritten and never appended to, so a bookmark vouches for all of it."""

    def __init__(self, stream: Stream, options: FileOptions) -> None:
        if not stream.can_reopen:
            raise UsageError(f"{stream.name} is Parquet, which cannot be piped. Pass it as a file")
        self.name = stream.name
        self.notation = Notation(self.name, options)
        skip_to(stream, sys.maxsize)
        self._whole = {"size": stream.mark.size, "checksum": stream.mark.checksum}
        with self._reading():
            self._scan = pl.scan_parquet(
                stream.path, glob=False, hive_partitioning=False, cache=False
            )
            self.names = tuple(map(tidy, self._scan.collect_schema().names()))
            self._size: int = self._scan.select(pl.len()).collect().item()
        self._row = 0
        self._loaded = pl.DataFrame()
        self._loaded_places: Sequence[int] = ()

    def resume(self, bookmark: Bookmark) -> None:
        if any(bookmark[key] != value for key, value in self._whole.items()):
            raise changed(self.name)
        self._row = bookmark["line"] - 1
        self.notation.recall(bookmark["notation"])

    def sample(self, places: Sequence[int], max_rows: int) -> Cells | None:
        if self._row >= self._size:
            return None
        return _cells(self._load(places, max_rows), self._row, (), -1, {})

    def wait_for_more(self, seconds: float) -> bool:
        return False

    def read(
        self, places: Sequence[int], text_slots: Collection[int], time_slot: int, max_rows: int
    ) -> Block | None:
        first = self._row
        frame = self._take(places, max_rows)
        if frame is None:
            return None
        for name, kind in frame.schema.items():
            if _is_opaque(kind):
                raise UsageError(f"{self.name} holds {kind} in {name}; expected numbers or text")
        learned = self.notation.learned
        # Text is cast only to what reads the same by the column's decimal mark.
        casts = {
            slot: pl.Float64 if self.notation.mark(place) == "." else pl.Int64
            for slot, place in enumerate(places)
            if slot not in text_slots
        }
        return Block(
            _cells(frame, first, text_slots, time_slot, casts),
            raw=_as_json(frame),
            bookmark=lambda line, _: {"line": line, **self._whole, "notation": learned()},
            next_line=self._row + 1,
            share_read=self._row / self._size,
        )

    def without_headers(self, batch: Batch) -> Batch:
        return batch

    def records(self, spelled: Callable[[Sequence[str]], list[str]]) -> Iterator[list[bytes]]:
        """The rows as JSON, with the names and durations that `read` gives."""
        names = spelled(self.names)
        while (frame := self._take(range(len(self.names)), 1 << 14)) is not None:
            frame = frame.with_columns(cs.duration().dt.total_microseconds() / 1e6)
            if len(set(names)) == len(names):
                frame.columns = names
            yield frame.write_ndjson().encode().splitlines()

    def _take(self, places: Sequence[int], max_rows: int) -> pl.DataFrame | None:
        """The next rows; None at the end."""
        if self._row >= self._size:
            return None
        if self._loaded.is_empty() or places != self._loaded_places:
            self._loaded = self._load(places, _CELLS_LOADED // len(places) + 1)
            self._loaded_places = places
        size = min(max_rows, _CELLS_IN_BLOCK // len(places) + 1)
        frame, self._loaded = self._loaded.head(size), self._loaded.slice(size)
        self._row += len(frame)
        return frame

    def _load(self, places: Sequence[int], rows: int) -> pl.DataFrame:
        with self._reading():
            return self._scan.select(pl.nth(places)).slice(self._row, rows).collect()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).partition("\n")[0]
            raise StreamregError(
                f"{self.name} is not a whole Parquet file ({cause}). Fetch or write it again"
            ) from None


def _is_opaque(kind: pl.DataType) -> bool:
    return kind.is_nested() or kind in (pl.Binary, pl.Object)


def _as_json(frame: pl.DataFrame) -> Callable[[int], bytes]:
    """Gives a row as JSON. polars' own writer takes 100 µs to start, too long for each reject."""
    printable = cache(lambda: frame.with_columns(cs.temporal().dt.to_string()))
    return lambda row: msgspec.json.encode(printable().row(row, named=True))


def _cells(
    frame: pl.DataFrame,
    first: int,
    text_slots: Collection[int],
    time_slot: int,
    casts: Mapping[int, type[pl.DataType]],
) -> Cells:
    values = np.empty(frame.shape, order="F")
    texts = {}
    for slot, column in enumerate(frame):
        kind = column.dtype
        if kind == pl.Duration:
            column = column.dt.total_microseconds() / 1e6
        elif slot == time_slot and kind in (pl.Datetime, pl.Date):
            column = column.dt.epoch("us") / 1e6
        elif _is_opaque(kind):
            column = pl.repeat(f"<{kind.base_type()}>", len(frame), eager=True)
        if slot not in text_slots and (column.dtype.is_numeric() or kind == pl.Boolean):
            values[:, slot] = column.cast(pl.Float64).to_numpy()
            rows = np.flatnonzero(np.isnan(values[:, slot]))
            if len(rows):
                texts[slot] = Texts(rows, Labels(np.zeros(len(rows), dtype=np.int32), [""]))
            continue
        column = column.cast(pl.String).fill_null("")
        values[:, slot] = np.nan
        if slot in casts:
            values[:, slot] = column.cast(casts[slot], strict=False).cast(pl.Float64).to_numpy()
        rows = np.flatnonzero(~np.isfinite(values[:, slot]))
        if len(rows):
            values[rows, slot] = np.nan
            texts[slot] = Texts(rows, _labels(column.gather(rows)))
    return Cells(values, texts, np.arange(first + 1, first + 1 + len(frame)))


def _labels(column: pl.Series) -> Labels:
    labels = column.unique(maintain_order=True)
    codes = column.cast(pl.Enum(labels)).to_physical().to_numpy().astype(np.int32)
    return Labels(codes, list(map(tidy, labels.to_list())))
