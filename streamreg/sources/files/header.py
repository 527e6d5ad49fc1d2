"""Finds the line that names a table's columns, and the delimiter, among a file's first lines."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from streamreg.errors import UsageError
from streamreg.sources.files.numbers import is_number
from streamreg.sources.files.options import FileOptions

DELIMITERS = ",;\t|"
MAX_LINES_ABOVE = 100
_ROWS_COMPARED = 20


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    delimiter: str
    lines_above: int
    lines: int
    """Up to and including the header."""
    most_cells: int
    """More than the names if most rows end with a delimiter. A longer row has shifted cells."""


def tidy(text: str) -> str:
    """A cell without its padding, and with its accents composed."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff").strip())


def loosely(name: str) -> str:
    """What two spellings of a name share when they differ only in case and spacing."""
    return " ".join(tidy(name).casefold().split())


class Spellings:
    """The names that earlier files gave their columns."""

    def __init__(self) -> None:
        self._exact: set[str] = set()
        self._first: dict[str, str] = {}

    def of(self, names: Sequence[str]) -> list[str]:
        """A file's names as they were first spelled, unless two of them would become one."""
        spelled = [n if n in self._exact else self._first.get(loosely(n), n) for n in names]
        if len(set(spelled)) < len(names):
            spelled = list(names)
        self._exact.update(spelled)
        self._first = {loosely(name): name for name in spelled} | self._first
        return spelled


def find_header(lines: list[str], wanted: Collection[str], options: FileOptions) -> Header | None:
    """The line with most of the `wanted` names; among equals, the first that fits the rows below.

    Titles, notes and group names above a table have fewer names than the table has columns.
    """
    keys = {loosely(name) for name in wanted}
    hint = re.fullmatch(rf'\W?"?sep=([{DELIMITERS}])"?\s*', lines[0]) if lines else None
    delimiters = options.delimiter or (hint[1] if hint else DELIMITERS)
    best, best_score = None, None
    for delimiter in delimiters:
        if delimiter != delimiters[0] and not any(delimiter in line for line in lines):
            continue
        first = options.header_line - 1 if options.header_line else int(bool(hint))
        for header, below in _candidates(lines, first, delimiter):
            names = [name for name in header.names if name]
            found = len(keys.intersection(map(loosely, names)))
            if best_score is not None and found < best_score[0]:
                continue
            fits = _fits(header.names, below) and not _is_comment(header.names, below)
            score = (found, fits, fits and len(names) > 1, -header.lines, len(names))
            if best_score is None or score > best_score:
                best, best_score = header, score
            if options.header_line or (found == len(keys) and score[2]):
                break
    if best is None and options.header_line:
        raise UsageError(f"--header-line is {options.header_line}, but no names are on that line")
    return best


def _candidates(
    lines: list[str], first: int, delimiter: str
) -> Iterator[tuple[Header, list[list[str]]]]:
    data_width = 0
    for above in range(first, min(len(lines), first + MAX_LINES_ABOVE + 1)):
        reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=delimiter != " ")
        below: list[list[str]] = []
        try:
            names = tuple(map(tidy, next(reader)))
        except csv.Error:
            continue
        size = reader.line_num
        if not any(names):
            continue
        try:
            while len(below) < _ROWS_COMPARED:
                if "".join(row := next(reader)).strip():
                    below.append(row)
        except (StopIteration, csv.Error):
            pass
        # A row of data is no header, even if one of its numbers is a wanted name.
        is_data = 2 * sum(map(is_number, filter(None, names))) > sum(map(bool, names))
        if not (is_data and data_width == len(names)):
            usual = Counter(map(len, below or [[]])).most_common(1)[0][0]
            yield Header(names, delimiter, above, above + size, max(usual, len(names))), below
        data_width = len(names) if is_data else 0


def _fits(names: tuple[str, ...], below: list[list[str]]) -> bool:
    named = [name for name in names if name]
    if all(map(is_number, named)):
        return False
    if not below:
        return True
    widths = Counter(_width(row) for row in below)
    # The first column may be an index without a name.
    enough = len(named) + (not names[0]) >= widths.most_common(1)[0][0]
    return enough and 2 * sum(len(row) >= _width(names) for row in below) >= len(below)


def _is_comment(names: tuple[str, ...], below: list[list[str]]) -> bool:
    """A header too may begin with #, but then no line of names comes between it and the numbers."""
    if names[0][:1] != "#":
        return False
    numbers = [any(map(is_number, filter(None, row))) for row in below if row[0][:1] != "#"]
    return any(numbers) and not numbers[0]


def _width(cells: Collection[str]) -> int:
    return max((place for place, cell in enumerate(cells, start=1) if cell.strip()), default=0)
