"""Reads the common spellings of a time to epoch seconds, and passes on whatever it is unsure of."""

from typing import Any

import cython
import numpy as np

if not cython.compiled:
    from math import nan as NAN

DIRECTIVES = "YymbBdaHIpMSfz"
"""Those of `strptime` that a pattern may have, in English."""

_MONTHS = b"january february march april may june july august september october november december "
_WEEKDAYS = b"mon tue wed thu fri sat sun "
_HALVES = b"am pm "
_WHOLE_NAME = 9


class DateReader:
    """Reads text that fits one of `patterns`, of which no two may fit the same text.

    With `any_clock`, they are dates, and a time of day and a zone may follow.
    """

    def __init__(self, patterns: list[str], any_clock: bool) -> None:
        self._pattern_data = "".join([pattern + "\0" for pattern in patterns]).encode()
        self._patterns: Any = self._pattern_data
        self._size = len(self._pattern_data)
        self._current = 0
        self._any_clock = any_clock

    def read_all(self, cells: list[Any]) -> Any:
        """NaN stands for each cell that is not such a text."""
        seconds = view = np.full(len(cells), NAN)
        for i in range(len(cells)):
            cell = cells[i]
            if type(cell) is str and cell.isascii():
                text = cell.encode("ascii")
                view[i] = self.read(text, 0, len(text))
        return seconds

    def read(self, data: Any, start: int, end: int) -> float:
        """The time that is all of `data[start:end]`, or NaN."""
        self._data, self._end = data, end
        tried = 0
        while tried < self._size:
            self._year = self._hour = self._minute = self._second = self._offset = 0
            self._month = self._day = 1
            self._half, self._fraction = -1, 0.0
            self._at = start
            if self._match(self._patterns + self._current):
                if self._any_clock:
                    self._clock()
                if self._at == end:
                    return self._seconds()
            # The next text begins with the pattern that fitted last.
            length = 1
            while self._patterns[self._current + length - 1]:
                length += 1
            tried += length
            self._current = (self._current + length) % self._size
        return NAN

    def _clock(self) -> None:
        if not (self._match(b" %H:%M") or self._match(b"T%H:%M")):
            self._hour = 0
            return
        if self._match(b":%S"):
            self._match(b".%f")
        if self._at < self._end and not self._match(b" %p"):
            self._match(b"%p")
        if self._at < self._end and not (self._match(b"%z") or self._match(b" %z")):  # noqa: SIM102
            if not self._match(b" UTC"):
                self._match(b" GMT")

    def _seconds(self) -> float:
        year, month, hour = self._year, self._month, self._hour
        leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
        if self._day > (28 + leap if month == 2 else 30 + (month + month // 8) % 2):
            return NAN
        if self._half >= 0:
            if not 1 <= hour <= 12:
                return NAN
            hour = hour % 12 + 12 * self._half
        # In years that begin in March, the leap day comes last.
        year -= month <= 2
        days = 365 * year + year // 4 - year // 100 + year // 400
        days += (153 * ((month + 9) % 12) + 2) // 5 + self._day - 719_469
        clock = 3600 * hour + 60 * self._minute + self._second - self._offset
        return 86_400.0 * days + (clock + self._fraction)

    def _match(self, pattern: Any) -> bool:
        """Move past `pattern` if it is next."""
        start, k = self._at, 0
        while pattern[k]:
            is_field = pattern[k] == ord("%")
            if not (self._field(pattern[k + 1]) if is_field else self._passes(pattern[k])):
                self._at = start
                return False
            k += 1 + is_field
        return True

    def _field(self, directive: int) -> bool:
        if directive == ord("Y"):
            self._year = value = self._number(4, 4, 1900, 2200)
        elif directive == ord("y"):
            value = self._number(2, 2, 0, 99)
            self._year = value + (1900 if value >= 69 else 2000)
        elif directive == ord("m"):
            self._month = value = self._number(1, 2, 1, 12)
        elif directive == ord("b") or directive == ord("B"):
            value = self._name(_MONTHS, 3 if directive == ord("b") else _WHOLE_NAME)
            self._month = value + 1
        elif directive == ord("d"):
            self._day = value = self._number(1, 2, 1, 31)
        elif directive == ord("a"):
            value = self._name(_WEEKDAYS, 3)
        elif directive == ord("H") or directive == ord("I"):
            self._hour = value = self._number(1, 2, 0, 23)
        elif directive == ord("p"):
            self._half = value = self._name(_HALVES, 2)
        elif directive == ord("M") or directive == ord("S"):
            value = self._number(2, 2, 0, 59)
            if value >= 0 and directive == ord("M"):
                self._minute = value
            elif value >= 0:
                self._second = value
        elif directive == ord("f"):
            start, scale = self._at, 1.0
            value = self._number(1, 9 if self._any_clock else 6, 0, 999_999_999)
            for _ in range(self._at - start):
                scale *= 10
            self._fraction = max(value, 0) / scale
        else:
            return directive == ord("z") and self._zone()
        return value >= 0

    def _zone(self) -> bool:
        if self._passes(ord("Z")):
            return True
        sign = 1 if self._passes(ord("+")) else -1 if self._passes(ord("-")) else 0
        hours = self._number(2, 2, 0, 23)
        if sign == 0 or hours < 0:
            return False
        minutes = 0
        if not (self._any_clock and self._at == self._end):
            self._passes(ord(":"))
            minutes = self._number(2, 2, 0, 59)
        self._offset = sign * (3600 * hours + 60 * minutes)
        return minutes >= 0

    def _passes(self, byte: int) -> bool:
        found: bool = self._at < self._end and self._data[self._at] == byte
        self._at += found
        return found

    def _number(self, fewest: int, most: int, low: int, high: int) -> int:
        """The value of `fewest` to `most` digits; -1 unless it is from `low` to `high`."""
        start = at = self._at
        value, stop = 0, min(self._end, at + most)
        while at < stop and ord("0") <= self._data[at] <= ord("9"):
            value = 10 * value + (self._data[at] - ord("0"))
            at += 1
        self._at = at
        return value if at - start >= fewest and low <= value <= high else -1

    def _name(self, names: Any, letters: int) -> int:
        """Which of `names`, cut to so many `letters`, is next in any case; or -1."""
        number = first = 0
        while names[first]:
            k = 0
            while self._at + k < self._end and k < letters and names[first + k] != ord(" "):
                if self._data[self._at + k] | 32 != names[first + k]:
                    break
                k += 1
            if k == letters or names[first + k] == ord(" "):
                self._at += k
                return number
            while names[first] != ord(" "):
                first += 1
            number, first = number + 1, first + 1
        return -1
