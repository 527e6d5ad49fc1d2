"""Finds the line that names a table's columns, and the delimiter, among a file's first lines."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from streamreg.errors import UsageError
from streamreg.kernels.text.record_cells import is_missing
from streamreg.sources.files.numbers import is_number
from streamreg.sources.files.options import FileOptions

DELIMITERS = ",;\t|"
ALIGNED = "  "
"""The delimiter that stands for any run of spaces and tabs."""
MAX_LINES_ABOVE = 100
_ROWS_COMPARED = 20


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    delimiter: str
    above: tuple[str, ...]
    """The lines of titles and notes."""
    lines: int
    """Up to and including the header."""
    most_cells: int
    """More than the names if most rows end with a delimiter. A longer row has shifted cells."""
    written: tuple[str, ...]
    """The names that the file has, or would have if it had a header."""

    def split(self, line: str) -> list[str]:
        try:
            return list(map(tidy, next(_reader([line], self.delimiter), [])))
        except csv.Error:
            return [line]

    def is_repeated_by(self, cells: Sequence[str]) -> bool:
        return _keys(cells) == _keys(self.written)


def _keys(cells: Sequence[str]) -> list[str]:
    return [loosely(cell) for cell in cells[: _width(cells)]]


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a sign that one is missing."""
    return not is_number(cell)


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
    hint = re.fullmatch(rf'\W?"?sep=([{DELIMITERS}])"?\s*', lines[0]) if lines else None
    first_sign, *signs = list(options.delimiter or (hint[1] if hint else DELIMITERS))
    delimiters = [first_sign, *(sign for sign in signs if any(sign in line for line in lines))]
    aligned = [] if options.delimiter or hint else [ALIGNED]
    first = options.header_line - 1 if options.header_line else int(bool(hint))
    given = tuple(options.columns)
    header, fits = _best(lines, first, delimiters, given or wanted, options)
    if aligned and not fits:
        other, fits = _best(lines, first, aligned, given or wanted, options)
        header = other if fits else header
    if header is None and options.header_line:
        raise UsageError(f"--header-line is {options.header_line}, but no names are on that line")
    if not given or (header and {*map(loosely, given)} <= {*map(loosely, header.names)}):
        return header
    if header and options.header_line and _width(header.names) == len(given):
        return replace(header, names=given)
    return _with_given_names(lines, first, [*delimiters, *aligned], given)


def _with_given_names(
    lines: list[str], first: int, delimiters: list[str], names: tuple[str, ...]
) -> Header | None:
    """The rows begin at the first line that has a number and a cell for each name."""
    best, most_numbers = None, 0
    for delimiter in delimiters:
        header = Header(names, delimiter, (), 0, len(names), names)
        rows = [header.split(line) for line in lines[first:]]
        filled = [cells for cells in rows if any(cells) and not cells[0].startswith("#")]
        fitting = [cells for cells in filled if _width(cells) <= len(names) <= len(cells)]
        numbers = [sum(map(has_value, cells)) for cells in fitting]
        if sum(numbers) > most_numbers and 2 * len(fitting) >= len(filled):
            most_numbers = sum(numbers)
            start = rows.index(fitting[next(at for at, count in enumerate(numbers) if count)])
            # A row that has no values is still a row, to be rejected.
            while start and rows[start - 1] in fitting and any(map(is_number, rows[start - 1][1:])):
                start -= 1
            written = next((cells for cells in rows[:start][::-1] if cells in fitting), names)
            usual = Counter(map(len, fitting)).most_common(1)[0][0]
            above = tuple(lines[: first + start - (written is not names)])
            best = Header(names, delimiter, above, first + start, usual, tuple(written))
    return best


def has_value(cell: str) -> bool:
    return is_number(cell) and not is_missing(cell)


def _best(
    lines: list[str],
    first: int,
    delimiters: list[str],
    wanted: Collection[str],
    options: FileOptions,
) -> tuple[Header | None, bool]:
    """A header, and whether it has several names that fit the rows below."""
    keys = {loosely(name) for name in wanted}
    best, best_score = None, None
    for delimiter in delimiters:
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
    return best, best_score is not None and best_score[2]


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == ALIGNED:
        # numpy's savetxt writes its header as a comment.
        lines = (line.replace("\t", " ").strip().removeprefix("# ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter[0], skipinitialspace=delimiter != " ")


def _candidates(
    lines: list[str], first: int, delimiter: str
) -> Iterator[tuple[Header, list[list[str]]]]:
    data_width = 0
    for above in range(first, min(len(lines), first + MAX_LINES_ABOVE + 1)):
        reader = _reader(lines[above:], delimiter)
        below: list[list[str]] = []
        try:
            names = tuple(map(tidy, next(reader)))
        except csv.Error:
            continue
        size = reader.line_num
        if not any(names):
            continue
        with suppress(StopIteration, csv.Error):
            while len(below) < _ROWS_COMPARED:
                if "".join(row := next(reader)).strip():
                    below.append(row)
        # A row of data is no header, even if one of its numbers is a wanted name.
        is_data = 2 * sum(map(is_number, filter(None, names))) > sum(map(bool, names))
        if not (is_data and data_width == len(names)):
            usual = Counter(map(len, below or [[]])).most_common(1)[0][0]
            most_cells = max(usual, len(names))
            titles = tuple(lines[:above])
            yield Header(names, delimiter, titles, above + size, most_cells, names), below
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
