"""Splits delimited text into records, and reads its numbers and times, in one pass.

A general CSV reader tells neither a record's line nor why it was bad, and gives up on a block at
its first odd cell. Here an odd cell is handed back as a span of text, and costs no other cell.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython.cimports.libc.string import memcmp
from cython.cimports.streamreg.kernels.text.decimals import read_decimal, word_at

if not cython.compiled:
    from math import isnan
    from math import nan as NAN

if TYPE_CHECKING:
    from streamreg.kernels.text.dates import DateReader

_LF, _CR, _QUOTE, _SPACE, _TAB = b'\n\r" \t'
# A column's mark is the byte of its decimal mark, or one of these.
_NO_MARK = INTEGERS_ONLY = 256
_TEXT = TEXT = -1
# What stands for a record's count of cells if it leaves a quote open.
_UNCLOSED = UNCLOSED = -1
_UNFINISHED = -2
_MAX_QUOTED_LINES = MAX_QUOTED_LINES = 200

_LONGEST_AMOUNT = 32

_EACH_BYTE = 0x0101010101010101
_SCATTER = 0x9E3779B97F4A7C15


def _bytes_equal(word: int, byte: int) -> int:
    """A word with 1 in each byte where `word` has `byte`."""
    word ^= byte * _EACH_BYTE
    return ~(((word & (0x7F * _EACH_BYTE)) + 0x7F * _EACH_BYTE) | word) >> 7 & _EACH_BYTE


def _is_digit(byte: int) -> bool:
    return ord("0") <= byte <= ord("9")


def _currency_size(data: Any, at: int) -> int:
    """The bytes of a $, £ or € at `at`, or 0."""
    if data[at] == 0xE2 and data[at + 1] == 0x82 and data[at + 2] == 0xAC:
        return 3
    return 2 if data[at] == 0xC2 and data[at + 1] == 0xA3 else 1 if data[at] == ord("$") else 0


class Scanner:
    """Reads `data[:end]`, which ends a line. Unless it is `final`, more may follow.

    If it is `aligned`, the delimiter is a space, and any run of spaces and tabs counts as one.
    """

    def __init__(
        self,
        data: bytes,
        end: int,
        delimiter: int,
        final: bool,
        dates: DateReader,
        aligned: bool = False,
    ) -> None:
        # The closing line end stops every loop below, so that none needs a bound.
        if not (0 < end <= min(len(data), 2**30) and data[end - 1] in b"\r\n"):
            raise ValueError("expected up to 1 GiB of whole lines")
        if chr(delimiter).isalnum() or delimiter in b'\0\r\n".+-:':
            raise ValueError(f"{chr(delimiter)!r} cannot separate cells")
        self._owner = data
        self._data: Any = self._owner
        self._end = end
        self._delimiter = delimiter
        self._aligned = aligned
        self._end_table = bytearray(256)
        for byte in delimiter, _LF, _CR, _TAB if aligned else delimiter:
            self._end_table[byte] = 1
        self._ends: Any = self._end_table
        self._final = final
        self._count = 0
        self._dates = dates

    def scan(
        self, width: int, sizes: range, places: Any, marks: Any, time_slot: int, max_rows: int
    ) -> tuple[Any, Any, Any, Any]:
        """Read up to `max_rows` records, passing blank ones. A sound one has a count of cells in
        `sizes`, and nothing in those past `width`.

        Of `width` columns, `places[slot]` is read as `marks[slot]` says.
        Returns four arrays:
        - values, by record and slot, with NaN for a cell that is left as text;
        - records: start, end, line, and 0 if it is sound or else its count of cells. One more
          row has the start and line of what was not read;
        - those text cells: record, slot, start and end;
        - for each of them, the first of its slot that has the same bytes.
        """
        wanted = np.array(sorted(set(places)))
        if not (0 < len(wanted) == len(places) == len(marks) and wanted[0] >= 0 and max_rows > 0):
            raise ValueError("expected one column for each slot, and room for a record")
        # An unused column has minus its distance to the next that is used, or to the end.
        columns = np.arange(width)
        slots = columns - np.append(wanted, width)[wanted.searchsorted(columns)]
        slots[places] = np.arange(len(places))
        slot_view, mark_view = slots.astype(np.int32), np.array(marks, dtype=np.int32)
        self._fewest, self._most = min(sizes), max(sizes)
        values = np.empty((max_rows, len(marks)))
        records = np.empty((max_rows + 1, 4), dtype=np.int32)
        cells = np.empty((min(values.size, self._end + len(marks)), 4), dtype=np.int32)
        value_view, record_view, cell_view = values, records, cells
        with cython.nogil:
            rows, count = self._scan(
                slot_view, mark_view, time_slot, value_view, record_view, cell_view
            )
        cells, firsts = cells[:count], np.empty(count, dtype=np.int32)
        table = np.zeros(2 << len(cells).bit_length(), dtype=np.int32)
        cell_view, first_view = cells, firsts
        with cython.nogil:
            self._match(cell_view, table, first_view)
        return values[:rows], records[: rows + 1], cells, firsts

    def texts(self, cells: Any, tidied: Any) -> list[str]:
        """The text of some of `scan`'s cells. Those that are not bare ASCII go through `tidied`."""
        data, found = self._data, []
        for cell in range(cells.shape[0]):
            left, right = cells[cell, 2], cells[cell, 3]
            bare = left == right or data[right - 1] != _SPACE
            for at in range(left, right):
                bare &= _SPACE <= data[at] <= ord("~") and data[at] != _QUOTE
            bare &= left == right or data[left] != _SPACE
            found.append(data[left:right].decode("ascii") if bare else tidied(data[left:right]))
        return found

    def _scan(
        self,
        slots: Any,
        marks: Any,
        time_slot: int,
        values: Any,
        records: Any,
        cells: Any,
    ) -> tuple[int, int]:
        data, aligned = self._data, self._aligned
        at = row = line = count = 0
        while at < self._end and row < values.shape[0]:
            start, first_cell = at, count
            column = filled = self._breaks = closing = 0
            self._record_start = start
            if aligned:
                at = self._past_blanks(at)
            while True:
                slot = slots[column] if column < slots.shape[0] else -1
                if slot < -3 and not aligned:
                    at = self._skip_cells(at, -slot - 1)
                    column += self._count
                    filled = column if self._passed_text else filled
                    slot = -1
                mark = marks[slot] if slot >= 0 else _TEXT
                left = self._past_spaces(at)
                closing = self._closing_quote(left) if data[left] == _QUOTE else 0
                if closing < 0:
                    break
                quoted = closing > 0
                read = 0
                if mark != _TEXT:
                    usable = quoted or mark != self._delimiter
                    read = self._number(left + quoted, mark if usable else _NO_MARK)
                    if not (read and (read == closing if quoted else self._ends_cell(data[read]))):
                        read = self._odd_cell(left + quoted, closing, mark, slot == time_slot)
                at = self._past_spaces(closing + 1 if quoted else read if read else left)
                column += 1
                if read and (read == closing if quoted else self._ends_cell(data[at])):
                    values[row, slot] = self._value
                    filled = column
                else:
                    while not self._ends_cell(data[at]):
                        at += 1
                    right = closing + 1 if quoted else at
                    if right - left > 2 * quoted:
                        filled = column
                    if slot >= 0:
                        values[row, slot] = NAN
                        cells[count, 0], cells[count, 1] = row, slot
                        cells[count, 2], cells[count, 3] = left, right
                        count += 1
                if aligned:
                    at = self._past_blanks(at)
                    if data[at] == _LF or data[at] == _CR:
                        break
                elif data[at] != self._delimiter:
                    break
                else:
                    at += 1
            if closing == _UNFINISHED:
                at, count = start, first_cell
                break
            sound = (
                closing >= 0 and self._fewest <= column <= self._most and filled <= slots.shape[0]
            )
            if not (sound and filled):
                count = first_cell
            if closing < 0 or (self._breaks and not sound):
                # A stray quote costs its own line, and not the lines that it seemed to enclose.
                at, column, filled, self._breaks = start, _UNCLOSED, 1, 0
                while data[at] != _LF and data[at] != _CR:
                    at += 1
            if filled:
                records[row, 0], records[row, 1], records[row, 2] = start, at, line
                records[row, 3] = 0 if sound else column
                row += 1
            line += 1 + self._breaks
            at += 2 if data[at] == _CR and at + 1 < self._end and data[at + 1] == _LF else 1
        records[row, 0], records[row, 1], records[row, 2], records[row, 3] = at, at, line, 0
        return row, count

    def _skip_cells(self, at: int, most: int) -> int:
        """Pass up to `most` cells, eight bytes at a time, and leave their number in `_count`."""
        start, count, text = at, 0, 0
        while at + 8 <= self._end:
            word = word_at(self._data, at)
            ends = _bytes_equal(word, self._delimiter)
            more = (ends * _EACH_BYTE) >> 56
            stops = _bytes_equal(word, _LF) | _bytes_equal(word, _CR) | _bytes_equal(word, _QUOTE)
            if stops or count + more > most:
                break
            text |= (ends | _bytes_equal(word, _SPACE)) ^ _EACH_BYTE
            at, count = at + 8, count + more
        while at > start and self._data[at - 1] != self._delimiter:
            at -= 1
        self._count, self._passed_text = count, text != 0
        return at

    def _ends_cell(self, byte: int) -> bool:
        ends: bool = self._ends[byte]
        return ends

    def _past_spaces(self, at: int) -> int:
        while self._data[at] == _SPACE and self._delimiter != _SPACE:
            at += 1
        return at

    def _past_blanks(self, at: int) -> int:
        while self._data[at] == _SPACE or self._data[at] == _TAB:
            at += 1
        return at

    def _closing_quote(self, at: int) -> int:
        """Where the quote that opens at `at` closes its cell; 0 if it is just part of the text."""
        data = self._data
        breaks = 0
        at += 1
        while at < self._end and breaks <= _MAX_QUOTED_LINES:
            if data[at] == _QUOTE:
                if data[at + 1] != _QUOTE:
                    if not self._ends_cell(data[self._past_spaces(at + 1)]):
                        return _UNCLOSED if breaks else 0
                    if breaks and not self._breaks and self._encloses_rows(at):
                        return 0
                    self._breaks += breaks
                    return at
                at += 1
            elif data[at] == _CR or (data[at] == _LF and data[at - 1] != _CR):
                breaks += 1
            at += 1
        return _UNCLOSED if self._final or breaks > _MAX_QUOTED_LINES else _UNFINISHED

    def _encloses_rows(self, closing: int) -> bool:
        """Whether the record's lines up to `closing` are rows, so that its quotes are stray.

        Text that runs over several lines seldom has the cells and the numbers of a row on each.
        """
        at = self._measure_line(self._record_start)
        first, numbers, lines = self._numbers_in_line, 0, 0
        while at < closing and first > 0:
            at = self._measure_line(at + 1)
            if self._numbers_in_line >= 0:
                numbers, lines = numbers + self._numbers_in_line, lines + 1
        return 2 * numbers > first * lines

    def _measure_line(self, at: int) -> int:
        """Returns where it ends. `_numbers_in_line` is -1 if it is blank, and 0 if it is no row."""
        data = self._data
        start, cells, numbers = at, 0, 0
        while True:
            left = at = self._past_blanks(at) if self._aligned else self._past_spaces(at)
            is_number = False
            while not self._ends_cell(data[at]):
                is_number = _is_digit(data[at]) or (is_number and data[at] == _SPACE)
                at += 1
            cells += at > left or not self._aligned
            numbers += is_number and (_is_digit(data[left]) or data[left] in b"-+.$")
            if data[at] == _LF or data[at] == _CR:
                break
            at += 1
        is_row = self._fewest <= cells <= self._most
        self._numbers_in_line = -1 if at == start else numbers * is_row
        return at

    def _number(self, at: int, mark: int) -> int:
        end: int = read_decimal(self._data, at, self._end, mark, cython.address(self._value))
        return end

    def _odd_cell(self, at: int, closing: int, mark: int, is_time: bool) -> int:
        """Read a cell that is more than a plain number. Returns where its text ends, or else 0."""
        end = closing
        if not closing:
            end = at
            while not self._ends_cell(self._data[end]):
                end += 1
            while end > at and self._data[end - 1] == _SPACE:
                end -= 1
            if self._number(at, mark if mark != self._delimiter else _NO_MARK) == end:
                return end
        self._value = (
            self._dates.read(self._data, at, end) if is_time else self._amount(at, end, mark)
        )
        return 0 if isnan(self._value) else end

    def _amount(self, at: int, end: int, mark: int) -> float:
        """The value of `-$1,234.5` or `1.234,5 €`, or NaN. Groups need the column's mark."""
        data = self._data
        if not 0 < end - at < _LONGEST_AMOUNT:
            return NAN
        plain = cython.declare(cython.uchar[40])
        plain[0] = ord("-")
        size = data[at] == ord("-")
        at += size
        at += _currency_size(data, at)
        group = -1 if mark == _NO_MARK else ord(",") + ord(".") - mark
        first = at
        while at < end and _is_digit(data[at]):
            plain[size], size, at = data[at], size + 1, at + 1
        if at == first:
            return NAN
        if at - first <= 3 and data[first] != ord("0"):
            while at + 4 <= end and data[at] == group:
                for k in range(1, 4):
                    if not _is_digit(data[at + k]):
                        return NAN
                    plain[size], size = data[at + k], size + 1
                at += 4
        if at < end and data[at] == mark:
            plain[size], size, at = data[at], size + 1, at + 1
            while at < end and _is_digit(data[at]):
                plain[size], size, at = data[at], size + 1, at + 1
        if at < end:
            at += data[at] == _SPACE
            if at == end or at + _currency_size(data, at) != end:
                return NAN
        plain[size] = 0
        read = read_decimal(plain, 0, size, mark, cython.address(self._value))
        return self._value if read == size else NAN

    def _match(self, cells: Any, table: Any, firsts: Any) -> None:
        """Find equal cells through an open hash table, whose entries are cell numbers plus 1."""
        data = self._data
        mask = table.shape[0] - 1
        for cell in range(cells.shape[0]):
            left, size = cells[cell, 2], cells[cell, 3] - cells[cell, 2]
            key = (cells[cell, 1] + 1) * _SCATTER
            for at in range(left, left + size):
                key = (key ^ data[at]) * _SCATTER
            key >>= 32
            while True:
                other = table[key & mask] - 1
                if other < 0:
                    table[key & mask], other = cell + 1, cell
                    break
                if (
                    cells[other, 1] == cells[cell, 1]
                    and cells[other, 3] - cells[other, 2] == size
                    and memcmp(data + left, data + cells[other, 2], size) == 0
                ):
                    break
                key += 1
            firsts[cell] = other
