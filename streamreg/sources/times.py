"""Turns the times that people write into epoch seconds. A time without a zone is in UTC."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from streamreg.errors import UsageError
from streamreg.kernels.dates import DIRECTIVES, DateReader
from streamreg.kernels.limits import LATEST_TIME
from streamreg.table import Floats

# For each unit: how many make a second, and the epoch second of its zero.
UNITS = {
    "seconds": (1.0, 0.0),
    "ms": (1e3, 0.0),
    "us": (1e6, 0.0),
    "ns": (1e9, 0.0),
    "excel": (1 / 86_400, -2209161600.0),
}
# From 1989 on, a count of smaller units is too large to be seconds, and too small for the next.
_EARLIEST_BY_SIZE = 6e8

_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    spelling: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], start=1)
    for spelling in (name, name[:3], name[:4])
}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}"
    r"(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}(\d{1,4})(?![\d:])",
    re.ASCII,
)
_CLOCK = re.compile(
    r"(?:t|_|,? (?:at )?)(\d\d?)(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:([-+])(\d\d?):?(\d\d)?)?",
    re.ASCII,
)
_MAY_BEGIN_WITH_YEAR = re.compile(r"\d\d[-/]\d\d[-/](?:[0-2]\d|3[01])")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", re.ASCII)
# The dates that are read in bulk whatever the order of day and month.
_PLAIN_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%a, %d %b %Y"),
)


class AmbiguousTime(UsageError):
    """A time with two readings, which only a setting can choose between."""


class TimeReader:
    """Reads one column of times, and remembers whether its days come before its months.

    >>> TimeReader().seconds("2 Jan 1970 1:00 AM")
    90000.0
    """

    def __init__(self, time_format: str | None = None, day_first: bool | None = None) -> None:
        if time_format is not None and time_format not in UNITS and "%" not in time_format:
            raise UsageError(
                f"--time-format is {time_format!r}; expected a pattern such as '%d/%m/%Y %H:%M' "
                f"or one of {', '.join(UNITS)}"
            )
        self.unit = time_format if time_format in UNITS else None
        self.pattern = None if self.unit else time_format
        self.day_first = day_first
        self._order_given = day_first is not None
        # The separators of the dates that showed the order. It may not hold for dates with others.
        self._signs: set[str] = set()

    def seconds(self, value: str | float | datetime) -> float:
        """Raises `ValueError` if `value` is not a time."""
        if isinstance(value, datetime):
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        try:
            if self.pattern is not None:
                return self.seconds(datetime.strptime(str(value).strip(), self.pattern))
            if isinstance(value, str):
                return self._from_text(value)
            return float(self.from_numbers(np.array([float(value)]))[0])
        except (OverflowError, re.error) as error:
            raise ValueError(f"{value!r} is not a time: {error}") from None

    def plain_dates(self) -> DateReader:
        """A fast reader that gives what `seconds` gives, for the texts that it takes at all."""
        if self.pattern is not None:
            return DateReader([self.pattern] if _is_plain(self.pattern) else [], False)
        patterns = list(_PLAIN_DATES)
        if self.day_first is not None:
            order = ("%d", "%m") if self.day_first else ("%m", "%d")
            signs = [sign for sign in "/.-" if sign in self._signs or not self._signs]
            patterns += [sign.join([*order, "%Y"]) for sign in signs]
            year_is_last = self._order_given or not self.day_first
            patterns += [sign.join([*order, "%y"]) for sign in signs if year_is_last or sign == "."]
        return DateReader(patterns, True)

    def plain_seconds(self, cells: list[Any]) -> Floats:
        """The times of the cells that `plain_dates` takes, and NaN for the others."""
        seconds: Floats = self.plain_dates().read_all(cells)
        return seconds

    def from_numbers(self, numbers: Floats) -> Floats:
        """Epoch seconds. Unless a unit is set, ms, µs and ns are told from seconds by size."""
        if self.unit is not None:
            per_second, zero = UNITS[self.unit]
            with np.errstate(over="ignore"):
                return numbers / per_second + zero
        seconds = numbers
        if (numbers > LATEST_TIME).any():
            for per_second in (1e3, 1e6, 1e9):
                scaled = numbers / per_second
                fits = (scaled >= _EARLIEST_BY_SIZE) & (scaled <= LATEST_TIME)
                seconds = np.where(fits, scaled, seconds)
        return seconds

    def check_numbers(self, numbers: Floats) -> None:
        """Refuse a column's first numbers if they are as likely to be dates as seconds."""
        if self.unit or self.pattern or not len(numbers):
            return
        low, high = numbers.min(), numbers.max()
        if low >= 25_569 and high < 60_000:
            other = "a spreadsheet's count of days. Pass --time-format excel"
        elif low >= 1900 and high <= 2200 and not (numbers % 1).any():
            other = "a year. Pass --time-format %Y"
        elif pattern := _compact_pattern(numbers):
            other = f"a date. Pass --time-format {pattern}"
        else:
            return
        raise AmbiguousTime(f"{numbers[0]:.15g} may be seconds or {other} or --time-format seconds")

    def observe(self, texts: Iterable[str]) -> None:
        """Learn the order of day and month from the dates in `texts` that allow only one."""
        if self.day_first is not None or self.pattern is not None:
            return
        proofs: dict[bool, str] = {}
        doubtful: dict[str, re.Match[str]] = {}
        signs = set()
        for text in texts:
            date = _DATE.match(text.strip())
            if date and len(date[1]) <= 2 and date[1].isdigit() and date[2].isdigit():
                first, second = int(date[1]), int(date[2])
                if 1 <= min(first, second) <= 12 < max(first, second) <= 31:
                    proofs.setdefault(first > second, text)
                    signs.add(_sign(date))
                elif first != second and max(first, second) <= 12:
                    doubtful.setdefault(_sign(date), date)
        if len(proofs) == 2:
            raise AmbiguousTime(
                f"{proofs[True]!r} has its day first and {proofs[False]!r} its month. "
                "Pass --day-first or --month-first to reject the others"
            )
        self.day_first, self._signs = next(iter(proofs), None), signs
        for date in doubtful.values():
            self._check_sign(date)

    def _check_sign(self, date: re.Match[str]) -> None:
        if self._signs and _sign(date) not in self._signs:
            raise AmbiguousTime(
                f"{date[0]!r} may have its day or its month first, as it is not written like the "
                "dates that show the order. Pass --day-first or --month-first"
            )

    def _from_text(self, original: str) -> float:
        text = " ".join(original.lower().split())
        if _NUMBER.fullmatch(text):
            return self.seconds(float(text))
        date = _DATE.match(text)
        if date is None:
            return self.seconds(datetime.fromisoformat(text.upper()))
        if self.day_first is None and len(date[1]) <= 2:
            self.observe([text])
        try:
            return _since_midnight(text[date.end() :]) + self._midnight(date)
        except ValueError:
            with suppress(ValueError):
                return self.seconds(datetime.fromisoformat(text.upper()))
            raise

    def _midnight(self, date: re.Match[str]) -> float:
        first, second, third = date.groups()
        if first.isdigit() and len(first) == 4:
            return _date_seconds(first, second, third)
        if len(third) not in (2, 4):
            raise ValueError(f"{date[0]!r} has no year")
        if first.isalpha() or second.isalpha():
            month, day = (first, second) if first.isalpha() else (second, first)
            return _date_seconds(third, month, day)
        month, day = (second, first) if self.day_first else (first, second)
        midnight = _date_seconds(third, month, day)
        if self.day_first is None and (int(month) != int(day) or len(third) == 2):
            raise AmbiguousTime(
                f"{date[0]!r} may have its day or its month first. "
                "Pass --day-first or --month-first"
            )
        if int(day) <= 12 and int(day) != int(month):
            self._check_sign(date)
        if self.day_first and not self._order_given and _MAY_BEGIN_WITH_YEAR.fullmatch(date[0]):
            raise AmbiguousTime(
                f"{date[0]!r} does not show which part is the year. "
                "Pass --day-first, or a pattern such as --time-format '%y/%m/%d %H:%M'"
            )
        return midnight


def _sign(date: re.Match[str]) -> str:
    return date.string[date.end(1)]


def _compact_pattern(numbers: Floats) -> str | None:
    """The pattern by which all of `numbers` are dates without signs, such as 20240131."""
    if numbers.min() < 10_000 or numbers.max() >= 1e8 or (numbers % 1).any():
        return None
    distinct = np.unique(numbers).astype(int).tolist()
    for pattern, digits in ("%Y%m%d", 8), ("%d%m%Y", 8), ("%m%d%Y", 8), ("%y%m%d", 6):
        seconds = DateReader([pattern], False).read_all([f"{n:0{digits}}" for n in distinct])
        # A single number of six digits is too often a date by chance.
        if not np.isnan(seconds).any() and (digits == 8 or len(distinct) > 1):
            return pattern
    return None


def _is_plain(pattern: str) -> bool:
    """Whether the pattern gives each part of a time once, in directives that the kernel knows."""
    directives = re.findall("%(.?)", pattern)
    parts = "".join(directives).translate(str.maketrans("ybBI", "YmmH"))
    return (
        pattern.isascii()
        and pattern.isprintable()
        and pattern == pattern.strip()
        and set(directives) <= set(DIRECTIVES)
        and len(set(parts)) == len(parts)
        and ("I" in directives) == ("p" in directives)
        and "%z" not in pattern[:-1]
    )


@lru_cache(maxsize=4096)
def _date_seconds(year: str, month: str, day: str) -> float:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    number = _MONTHS.get(month) or int(month)
    return datetime(century + int(year), number, int(day), tzinfo=UTC).timestamp()


@lru_cache(maxsize=4096)
def _since_midnight(text: str) -> float:
    if not text:
        return 0.0
    clock = _CLOCK.fullmatch(text)
    if clock is None:
        raise ValueError(f"{text.strip()!r} is not a time of day in UTC or with a numeric offset")
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = clock.groups()
    hour, minute = int(hours), int(minutes or 0)
    second = float((seconds or "0").replace(",", "."))
    since = (hour % 12 + 12 * (half == "p") if half else hour) * 3600 + minute * 60 + second
    offset = int(zone_hours or 0) * 3600 + int(zone_minutes or 0) * 60
    if minute > 59 or second >= 61 or since > 86_400 or offset >= 86_400 or (half and hour > 12):
        raise ValueError(f"{text.strip()!r} is not a time of day")
    return since + (offset if sign == "-" else -offset)
