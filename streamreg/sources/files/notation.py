"""How one file writes its numbers and dates, as far as its cells have shown."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from streamreg.errors import UsageError
from streamreg.kernels.text.record_cells import is_missing
from streamreg.sources.files.cells import Cells, Texts
from streamreg.sources.files.numbers import are_thousands, is_number, mark_shown, read_number
from streamreg.sources.files.options import FileOptions
from streamreg.sources.times import AmbiguousTime, TimeReader, bare_number
from streamreg.table import Floats


class Notation:
    """Reads cells by column, and never guesses at one that has two readings.

    `look_ahead` reads a column through the rest of the file, to settle what is still open.
    `point_is_usual` lets 1.234 be a decimal in a file that shows no decimal comma.
    """

    def __init__(
        self,
        owner: str,
        options: FileOptions,
        look_ahead: Callable[[int], Iterable[Texts]] = lambda column: (),
        point_is_usual: bool = True,
    ) -> None:
        self.times = TimeReader(options.time_format, options.day_first)
        self.time_format = options.time_format
        self._day_first = options.day_first
        self._dates: dict[int, TimeReader] = {}
        self._orders: dict[int, bool | None] = {}
        self._owner = owner
        self._decimal = options.decimal
        self._look_ahead = look_ahead
        self._point_is_usual = point_is_usual
        self._marks: dict[int, str] = {}
        self._inferred: set[int] = set()
        """The columns whose own cells did not show their mark."""
        self._whole: dict[int, list[float]] = {}
        """The largest whole numbers that have been seen in a column whose mark is open."""

    def learned(self) -> dict[str, Any]:
        """What a resumed run must know to read the rest of the file in the same way."""
        marks = {str(column): mark for column, mark in self._marks.items()}
        orders = self._orders | {column: dates.day_first for column, dates in self._dates.items()}
        return {
            "marks": marks,
            "day_first": self.times.day_first,
            "orders": {str(column): order for column, order in orders.items()},
        }

    def recall(self, learned: dict[str, Any]) -> None:
        self._marks = {int(column): mark for column, mark in learned["marks"].items()}
        self._orders = {int(column): order for column, order in learned.get("orders", {}).items()}
        if self.times.day_first is None:
            self.times.day_first = learned["day_first"]

    def read_times_as(self, time_format: str | None) -> None:
        self.times = TimeReader(time_format, self._day_first)

    def date_reader(self, column: int, spelling: str) -> TimeReader:
        """That of a feature. Each file shows its own order of day and month, if it can."""
        if column not in self._dates:
            pattern = spelling if "%" in spelling else None
            day_first = self._orders.get(column) if self._day_first is None else self._day_first
            self._dates[column] = TimeReader(pattern, day_first)
        return self._dates[column]

    def mark(self, column: int) -> str | None:
        return self._decimal or self._marks.get(column)

    def observe(self, column: int, texts: Texts) -> str | None:
        """Learn a column's decimal mark. Returns a cell that cannot be read without it."""
        if self.mark(column):
            return None
        mark, doubtful = mark_shown(texts.cells.labels)
        if mark:
            self._marks[column] = mark
            return None
        whole = map(float, filter(str.isdecimal, texts.cells.labels[:1000]))
        self._whole[column] = sorted({*self._whole.get(column, ()), *whole})[-2:]
        return doubtful

    def numbers(self, column: int, slot: int, cells: Cells) -> list[float | None]:
        """For each label its value, NaN if it is missing, or None if it is unreadable."""
        texts, others = cells.texts[slot], cells.values[:, slot]
        doubtful = self.observe(column, texts)
        if doubtful is not None and not self._settle_mark(column, texts, doubtful, others):
            raise UsageError(
                f"{self._owner}:{texts.offset_of(doubtful, cells.offsets)}: {doubtful!r} is "
                f"{read_number(doubtful, '.'):g} with a decimal point and "
                f"{read_number(doubtful, ','):g} with a decimal comma. "
                "Pass --decimal . or --decimal ,"
            )
        mark = self.mark(column) or "."
        return [read_number(label, mark) for label in texts.cells.labels]

    def seconds(self, column: int, texts: Texts, cells: Cells) -> list[float | None]:
        """The same for the rows' times."""
        label = texts.cells.labels[0]
        if is_number(label) and not is_missing(label):
            self.observe(column, texts)
        return self._read_times(self.times, column, texts, cells, self._time)

    def dates(self, column: int, texts: Texts, cells: Cells, spelling: str) -> list[float | None]:
        """The same for a feature of dates, which earlier rows wrote in this `spelling`."""
        reader = self.date_reader(column, spelling)

        def read(column: int, text: str) -> float | None:
            if not (reader.pattern or math.isnan(number := bare_number(text))):
                return reader.feature_seconds(number)
            return self._dated(reader, column, text, TimeReader.of_spelling(spelling).day_first)

        return self._read_times(reader, column, texts, cells, read)

    def _read_times(
        self,
        reader: TimeReader,
        column: int,
        texts: Texts,
        cells: Cells,
        read: Callable[[int, str], float | None],
    ) -> list[float | None]:
        labels = list(texts.cells.labels)
        plain = reader.plain_seconds(labels)
        seconds: list[float | None] = plain.tolist()
        others = np.flatnonzero(np.isnan(plain)).tolist()
        try:
            reader.observe(labels[code] for code in others)
        except AmbiguousTime as error:
            raise AmbiguousTime(f"{self._owner}: {error}") from None
        for code in others:
            try:
                seconds[code] = read(column, labels[code])
            except AmbiguousTime as error:
                offset = texts.offset_of(labels[code], cells.offsets)
                raise AmbiguousTime(f"{self._owner}:{offset}: {error}") from None
            except ValueError:
                seconds[code] = math.nan if is_missing(labels[code]) else None
        return seconds

    def _settle_mark(self, column: int, texts: Texts, doubtful: str, others: Floats) -> bool:
        """`others` are the column's plain numbers, which so far are all whole."""
        elsewhere = {mark for other, mark in self._marks.items() if other not in self._inferred}
        whole = {*self._whole.get(column, ()), *np.unique(others[~np.isnan(others)])[-2:].tolist()}
        if (
            "." in doubtful
            and self._point_is_usual
            and not are_thousands(texts.cells.labels, whole)
        ):
            elsewhere.add(".")
        if len(elsewhere) == 1:
            self._marks[column] = elsewhere.pop()
            self._inferred.add(column)
            return True
        for later in self._look_ahead(column):
            self.observe(column, later)
            if self.mark(column):
                return True
        return False

    def _time(self, column: int, text: str) -> float:
        has_comma = self.mark(column) == "," and not self.times.pattern
        if has_comma and (number := read_number(text, ",")) is not None:
            return self.times.seconds(number)
        return self._dated(self.times, column, text)

    def _dated(
        self, reader: TimeReader, column: int, text: str, usual_order: bool | None = None
    ) -> float:
        """`usual_order` serves if the rest of the file does not show whether days come first."""
        try:
            return reader.seconds(text)
        except AmbiguousTime:
            if reader.day_first is not None:
                raise
        for later in self._look_ahead(column):
            reader.observe(later.cells.labels)
            if reader.day_first is not None:
                break
        else:
            reader.day_first = usual_order
        return reader.seconds(text)
