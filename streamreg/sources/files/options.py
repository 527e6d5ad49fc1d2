"""How a file is written, where the file itself does not show it."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass

from streamreg.errors import UsageError
from streamreg.sources.times import TimeReader

FORMATS = ("auto", "csv", "jsonl", "parquet")


@dataclass(frozen=True)
class FileOptions:
    format: str = "auto"
    """`csv` (with any delimiter), `jsonl` or `parquet`. `auto` goes by the first bytes."""
    encoding: str = "utf-8"
    delimiter: str | None = None
    """By default the one of comma, semicolon, tab and `|` that splits the header, or else
    the runs of spaces that align the columns."""
    decimal: str | None = None
    """`.` or `,`. By default each column's own numbers show which."""
    header_line: int | None = None
    """The line that names the columns, counted from 1."""
    columns: Sequence[str] = ()
    """The names of the columns, in order, for a file that has no header or other names in it."""
    time_format: str | None = None
    """A `strptime` pattern, or the unit of numbers, such as `ms`, `days`, `year` or `excel`."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February. By default the file's other dates show it."""

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise UsageError(f"--format is {self.format!r}; files are {', '.join(FORMATS)}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise UsageError(
                f"--encoding is {self.encoding!r}; expected a name such as utf-8, cp1252 or utf-16"
            ) from None
        if self.delimiter in ("\\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and self.delimiter not in set(",;\t| ~^#!$@&*=/\x01\x1f"):
            raise UsageError(
                f"--delimiter is {self.delimiter!r}; expected one sign such as ';', '|' or 'tab'"
            )
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal is {self.decimal!r}; expected '.' or ','")
        if self.header_line is not None and self.header_line < 1:
            raise UsageError(f"--header-line is {self.header_line}; lines count from 1")
        if isinstance(self.columns, str) or len(set(self.columns)) < len(self.columns):
            raise UsageError(f"--columns is {self.columns!r}; expected a list of distinct names")
        TimeReader(self.time_format)  # refuses a wrong format
