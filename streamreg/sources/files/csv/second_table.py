"""Tells a second table under the first from files that were joined end to end."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from streamreg.errors import StreamregError
from streamreg.kernels.text.record_cells import is_missing
from streamreg.sources.files.cells import Cells
from streamreg.sources.files.csv.scanning import Scan, Scanned
from streamreg.sources.files.header import MAX_LINES_ABOVE, Header, has_value, is_word, loosely
from streamreg.sources.files.stream import TAIL_BYTES, Stream


def check_for_second_table(stream: Stream, block: Scanned, scan: Scan, slots: list[int]) -> None:
    """`block` has yet to be taken from `stream`, and holds numbers in `slots`."""
    places = [scan.places[slot] for slot in slots]
    for row in _rows_under_names(block.cells, slots):
        start, end = block.records[row, :2].tolist()
        above = stream.tail + block.data[max(0, start - TAIL_BYTES) : start]
        lines = [*above[-TAIL_BYTES:].splitlines()[-MAX_LINES_ABOVE:], block.data[start:end]]
        if line := _second_table_line(block.header, places, lines, int(block.cells.offsets[row])):
            raise StreamregError(
                f"{stream.name}:{line} is the header of a second table, whose rows may not belong "
                "with those above. Save each table as a file of its own, and name those that are "
                "to be learned"
            )


def _rows_under_names(cells: Cells, slots: Sequence[int]) -> Iterator[int]:
    """The rows that may begin a table: the first, and those under a row of words."""
    rows = [0]
    if texts := cells.texts.get(slots[0]):
        words = [not label[:1].isdigit() and is_word(label) for label in texts.cells.labels]
        above = texts.rows[np.array(words)[texts.cells.codes]]
        above = above[np.isnan(cells.values[above][:, slots]).all(axis=1)]
        # A row of units may lie between.
        rows += np.union1d(above + 1, above + 2).tolist()
    return (row for row in rows if row < len(cells.offsets) and row not in cells.faults)


def _second_table_line(
    header: Header, places: Sequence[int], lines: Sequence[bytes], last_line: int
) -> int | None:
    """The line of the names of another table, if the last of `lines` is its first row.

    Joined files repeat the header, and the titles above it if they have any. Another table has
    a title of its own, or other names after a blank line. `places` are the columns of numbers.
    """
    rows = (header.split(line.decode(errors="replace").lstrip("\ufeff")) for line in lines[::-1])
    if not _is_data(next(rows), places):
        return None
    between: list[list[str]] = []
    for cells in rows:
        if last_line - len(between) - 1 <= header.lines:
            return None
        if _is_data(cells, places):
            break
        between.insert(0, cells)

    own = [at for at, cells in enumerate(between) if header.is_repeated_by(cells)]
    others = [at for at, cells in enumerate(between) if _are_names(cells, places)]
    if own:
        at = own[-1]
        lead = [cells for cells in between[:at] if not header.is_repeated_by(cells)]
        titles = set(map(_wording, lead))
        usual = {_wording(header.split(line)) for line in header.above} - {""}
        is_second = _has_title(lead, places) and not (usual and usual <= titles)
    elif others:
        at = others[0]
        is_second = _has_title(between[:at], places) or not all(map(any, between[:at]))
    else:
        return None
    return last_line - len(between) + at if is_second else None


def _is_data(cells: list[str], places: Sequence[int]) -> bool:
    return len(cells) > max(places) and any(has_value(cells[place]) for place in places)


def _are_names(cells: list[str], places: Sequence[int]) -> bool:
    filled = list(filter(None, cells))
    fits = len(cells) > max(places) and len(set(filled)) == len(filled) > 1
    return fits and all(is_word(cells[place]) for place in places)


def _has_title(lines: list[list[str]], places: Sequence[int]) -> bool:
    """A row that is cut off, or has no values, is no title."""
    after_blank = False
    for cells in lines:
        filled = [place for place, cell in enumerate(cells) if not is_missing(cell)]
        if filled and after_blank:
            return True
        out_of_place = len(filled) == 1 and (filled[0] in places or len(cells) <= max(places))
        if out_of_place and is_word(cells[filled[0]]):
            return True
        after_blank |= not any(cells)
    return False


def _wording(cells: list[str]) -> str:
    """The titles of joined files may differ in a date or a number."""
    return re.sub(r"\d+", "0", loosely(" ".join(cells)))
