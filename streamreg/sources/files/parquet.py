"""Reads Parquet in blocks of cells. Rows count from 1, and stand in for lines."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

import msgspec
import numpy as np
import polars as pl
import polars.selectors as cs

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.files.cells import CellChunk, Cells, Texts
from streamreg.sources.files.header import tidy
from streamreg.sources.files.notation import Notation
from streamreg.sources.files.options import FileOptions
from streamreg.sources.files.resume import Bookmark, changed, skip_to
from streamreg.sources.files.stream import Stream
from streamreg.sources.source import Batch
from streamreg.table import Floats, Labels

# Each load decodes whole pages of each column, so a wide file's loads are as long as memory allows.
_CELLS_LOADED, _ROWS_LOADED = 5_000_000, 300_000
_PLAIN = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8}
_CELLS_IN_BLOCK = 400_000
_DATED = (pl.Date, pl.Datetime, pl.Time)


class ParquetFile:
    """Such a file is rewritten and never appended to, so a bookmark vouches for all of it."""

    def __init__(self, stream: Stream, options: FileOptions) -> None:
        if not stream.can_reopen:
            raise UsageError(f"{stream.name} is Parquet, which cannot be piped. Pass it as a file")
        self.name = stream.name
        self.notation = Notation(self.name, options)
        skip_to(stream, sys.maxsize)
        self._whole = {"size": stream.mark.size, "checksum": stream.mark.checksum}
        # Arrow allows an offset, such as +05:30, for a zone. Without this, polars panics at one.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        with self._reading():
            self._scan = pl.scan_parquet(
                stream.path, glob=False, hive_partitioning=False, cache=False
            )
            schema = self._scan.collect_schema()
            self.names, kinds = tuple(map(tidy, schema.names())), schema.dtypes()
            self._size: int = self._scan.select(pl.len()).collect().item()
        self._scan = self._scan.with_columns(
            pl.nth(place).dt.convert_time_zone("UTC")
            for place, kind in enumerate(kinds)
            if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-"))
        )
        self.dated = {
            place: str(kind.base_type()) for place, kind in enumerate(kinds) if kind in _DATED
        }
        self._opaque = {place: kind for place, kind in enumerate(kinds) if _is_opaque(kind)}
        self._plain = {
            place: type(kind) for place, kind in enumerate(kinds) if type(kind) in _PLAIN
        }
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
        return _cells(self._load(places, max_rows), self._row, self._groups(places, ()), (), {})

    def wait_for_more(self, seconds: float) -> bool:
        return False

    def read(
        self, places: Sequence[int], text_slots: Collection[int], time_slot: int, max_rows: int
    ) -> CellChunk | None:
        first = self._row
        frame = self._take(places, max_rows)
        if frame is None:
            return None
        for place in filter(self._opaque.__contains__, places):
            what = f"{self._opaque[place]} in {self.names[place]}"
            raise UsageError(f"{self.name} holds {what}; expected numbers or text")
        learned = self.notation.learned
        # Text is cast only to what reads the same by the column's decimal mark.
        casts = {
            slot: pl.Float64 if self.notation.mark(place) == "." else pl.Int64
            for slot, place in enumerate(places)
            if slot not in text_slots
        }
        return CellChunk(
            _cells(frame, first, self._groups(places, text_slots), text_slots, casts),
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

    def _groups(self, places: Sequence[int], text_slots: Collection[int]) -> list[list[int]]:
        """The slots of plain numbers by type, so that each type is converted in one call."""
        groups: dict[type, list[int]] = {}
        for slot, place in enumerate(places):
            if place in self._plain and slot not in text_slots:
                groups.setdefault(self._plain[place], []).append(slot)
        return list(groups.values())

    def _take(self, places: Sequence[int], max_rows: int) -> pl.DataFrame | None:
        """The next rows; None at the end."""
        if self._row >= self._size:
            return None
        if self._loaded.is_empty() or places != self._loaded_places:
            self._loaded = self._load(places, min(_ROWS_LOADED, _CELLS_LOADED // len(places) + 1))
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
    names = cache(lambda: frame.columns)
    return lambda row: msgspec.json.encode(dict(zip(names(), printable().row(row), strict=True)))


def _cells(
    frame: pl.DataFrame,
    first: int,
    groups: list[list[int]],
    text_slots: Collection[int],
    casts: Mapping[int, type[pl.DataType]],
) -> Cells:
    values = np.empty(frame.shape, order="F")
    texts = {}
    for slots in groups:
        numbers = (frame if len(slots) == frame.width else frame[:, slots]).to_numpy()
        values[:, slots] = numbers
        for slot in np.compress(np.isnan(numbers).any(axis=0), slots).tolist():
            texts[slot] = _gaps(values[:, slot])
    for slot in sorted(set(range(frame.width)).difference(*groups)):
        column = frame.to_series(slot)
        kind = column.dtype
        if kind == pl.Duration:
            column = column.dt.total_microseconds() / 1e6
        elif kind in _DATED and slot not in text_slots:
            column = column.cast(pl.Int64) / 1e9 if kind == pl.Time else column.dt.epoch("us") / 1e6
        elif _is_opaque(kind):
            column = pl.repeat(f"<{kind.base_type()}>", len(frame), eager=True)
        if slot not in text_slots and (column.dtype.is_numeric() or kind == pl.Boolean):
            values[:, slot] = column.cast(pl.Float64).to_numpy()
            if np.isnan(values[:, slot]).any():
                texts[slot] = _gaps(values[:, slot])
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


def _gaps(numbers: Floats) -> Texts:
    rows = np.flatnonzero(np.isnan(numbers))
    return Texts(rows, Labels(np.zeros(len(rows), dtype=np.int32), [""]))


def _labels(column: pl.Series) -> Labels:
    labels = column.unique(maintain_order=True)
    codes = column.cast(pl.Enum(labels)).to_physical().to_numpy().astype(np.int32)
    return Labels(codes, list(map(tidy, labels.to_list())))
