"""How one file writes its numbers and dates, as far as its cells have shown."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from streamreg.errors import UsageError
from streamreg.kernels.record_cells import is_missing
from streamreg.sources.files.cells import Cells, Texts
from streamreg.sources.files.numbers import is_number, mark_shown, read_number
from streamreg.sources.files.options import FileOptions
from streamreg.sources.times import AmbiguousTime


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
        self.times = options.time_reader()
        self._owner = owner
        self._decimal = options.decimal
        self._look_ahead = look_ahead
        self._point_is_usual = point_is_usual
        self._marks: dict[int, str] = {}

    def learned(self) -> dict[str, Any]:
        """What a resumed run must know to read the rest of the file in the same way."""
        marks = {str(column): mark for column, mark in self._marks.items()}
        return {"marks": marks, "day_first": self.times.day_first}

    def recall(self, learned: dict[str, Any]) -> None:
        self._marks = {int(column): mark for column, mark in learned["marks"].items()}
        if self.times.day_first is None:
            self.times.day_first = learned["day_first"]

    def mark(self, column: int) -> str | None:
        return self._decimal or self._marks.get(column)

    def observe(self, column: int, texts: Texts) -> str | None:
        """Learn a column's decimal mark. Returns a cell that cannot be read without it."""
        if self.mark(column):
            return None
        mark, doubtful = mark_shown(texts.cells.labels)
        if mark:
            self._marks[column] = mark
        return None if mark else doubtful

    def numbers(self, column: int, texts: Texts, cells: Cells) -> list[float | None]:
        """For each label its value, NaN if it is missing, or None if it is unreadable."""
        doubtful = self.observe(column, texts)
        if doubtful is not None and not self._settle_mark(column, doubtful):
            raise UsageError(
                f"{self._owner}:{texts.offset_of(doubtful, cells.offsets)}: {doubtful!r} is "
                f"{read_number(doubtful, '.'):g} with a decimal point and "
                f"{read_number(doubtful, ','):g} with a decimal comma. "
                "Pass --decimal . or --decimal ,"
            )
        mark = self.mark(column) or "."
        return [read_number(label, mark) for label in texts.cells.labels]

    def seconds(self, column: int, texts: Texts, cells: Cells) -> list[float | None]:
        """The same for times."""
        labels = list(texts.cells.labels)
        label = labels[0]
        if is_number(label) and not is_missing(label):
            self.observe(column, texts)
        plain = self.times.plain_seconds(labels)
        seconds: list[float | None] = plain.tolist()
        others = np.flatnonzero(np.isnan(plain)).tolist()
        try:
            self.times.observe(labels[code] for code in others)
        except AmbiguousTime as error:
            raise AmbiguousTime(f"{self._owner}: {error}") from None
        try:
            for code in others:
                label = labels[code]
                seconds[code] = self._time(column, label)
        except AmbiguousTime as error:
            offset = texts.offset_of(label, cells.offsets)
            raise AmbiguousTime(f"{self._owner}:{offset}: {error}") from None
        return seconds

    def _settle_mark(self, column: int, doubtful: str) -> bool:
        elsewhere = set(self._marks.values())
        if "." in doubtful and self._point_is_usual:
            elsewhere.add(".")
        if len(elsewhere) == 1:
            self._marks[column] = elsewhere.pop()
            return True
        for later in self._look_ahead(column):
            self.observe(column, later)
            if self.mark(column):
                return True
        return False

    def _time(self, column: int, text: str) -> float | None:
        try:
            return self.times.seconds(text)
        except AmbiguousTime:
            if self.times.day_first is None:
                for later in self._look_ahead(column):
                    self.times.observe(later.cells.labels)
                    if self.times.day_first is not None:
                        return self._time(column, text)
            raise
        except ValueError:
            if is_missing(text):
                return math.nan
            number = read_number(text, ",") if self.mark(column) == "," else None
            return None if number is None or self.times.pattern else self.times.seconds(number)
