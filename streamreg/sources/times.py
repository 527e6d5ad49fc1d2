"""Turns the times that people write into epoch seconds. A time without a zone is in UTC."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from streamreg.errors import UsageError
from streamreg.kernels.base.limits import LATEST_BARE_TIME
from streamreg.kernels.text.dates import DIRECTIVES, DateReader
from streamreg.table import Floats

_PER_SECOND = {"seconds": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
# The epoch second from which each count of days starts.
_DAY_ZERO = {"days": 0.0, "excel": -2209161600.0}
UNITS = (*_PER_SECOND, *_DAY_ZERO, "year")
# From 1989 on, a count of smaller units is too large to be seconds, and too small for the next.
_EARLIEST_BY_SIZE = 6e8
# The years that a bare number may well stand for.
_FIRST_YEAR, _LAST_YEAR = 1500, 2200
_COMPACT_DATES = {"%Y%m%d": 8, "%d%m%Y": 8, "%m%d%Y": 8, "%Y%j": 7}
_COMPACT_DATES |= {"%Y%m": 6, "%y%m%d": 6, "%m%Y": 6, "%Y%W": 6}
_ORDERS = {"day first": True, "month first": False}
_MAX_DATE_LENGTH = 50

_MONTH_NAMES = "january february march april may june july august september october november"
MONTHS = {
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
    r"(?:(?:t|_|,? (?:at )?)(\d\d?)(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?)? ?(?:([ap])\.?m\.?)?"
    r"|(?=z$|[-+]\d\d:\d\d$| utc$| gmt$))"
    r" ?(?:z|utc|gmt)?(?:([-+])(\d\d?):?(\d\d)?)?",
    re.ASCII,
)
_DOTTED_CLOCK = re.compile(r"(?<![\d:.])(\d\d?)\.(\d\d)\.(?=\d\d)", re.ASCII)
_PERIOD = re.compile(r"(\d{4})[-/ ]?(q[1-4]|m\d\d?|[a-z]{3,9}|(?<=[-/])\d\d?)", re.ASCII)
_PERIOD_BEFORE_YEAR = re.compile(r"(q[1-4]|[a-z]{3,9}|\d\d?(?=[-/]))[-/ ](\d{4})", re.ASCII)
_VERSION = re.compile(r"(?:\d\.\d+|\d+\.\d)\.\d\d")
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

    @classmethod
    def of_spelling(cls, spelling: str, day_first: bool | None = None) -> TimeReader:
        """A reader that goes on from another's `spelling`, unless `day_first` overrules it."""
        if "%" in spelling:
            return cls(spelling)
        return cls(None, _ORDERS.get(spelling) if day_first is None else day_first)

    @property
    def spelling(self) -> str:
        """What is known of how the dates are written: their pattern, their order, or nothing."""
        orders = (name for name, day_first in _ORDERS.items() if day_first == self.day_first)
        return self.pattern or next(orders, "")

    @property
    def counts_dates(self) -> bool:
        """Whether numbers are known to stand for dates, so that no bounds need catch a slip."""
        return self.pattern is not None or self.unit not in (None, *_PER_SECOND)

    def seconds(self, value: str | float | datetime) -> float:
        """Raises `ValueError` if `value` is not a time."""
        if isinstance(value, datetime):
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        try:
            if self.pattern is not None:
                text = str(value).strip()
                text = text.removesuffix(".0") if isinstance(value, float) else text
                return self.seconds(parsed(text, self.pattern))
            if isinstance(value, str):
                return self._from_text(value)
            return float(self.from_numbers(np.array([float(value)]))[0])
        except (OverflowError, re.error) as error:
            raise ValueError(f"{value!r} is not a time: {error}") from None

    def feature_seconds(self, number: float) -> float:
        """A bare number in a feature of dates. A small one is more likely a slip than a time."""
        if not number >= _EARLIEST_BY_SIZE:
            raise ValueError(f"{number!r} is not a date")
        return self.seconds(number)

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
        if self.unit == "year":
            return _from_years(numbers)
        if self.unit in _DAY_ZERO:
            with np.errstate(over="ignore"):
                return numbers * 86_400 + _DAY_ZERO[self.unit]
        if self.unit is not None:
            return numbers / _PER_SECOND[self.unit]
        seconds = numbers
        if (numbers > LATEST_BARE_TIME).any():
            for per_second in (1e3, 1e6, 1e9):
                scaled = numbers / per_second
                fits = (scaled >= _EARLIEST_BY_SIZE) & (scaled <= LATEST_BARE_TIME)
                seconds = np.where(fits, scaled, seconds)
        return seconds

    def check_numbers(self, numbers: Floats) -> None:
        """Refuse a column's first numbers if they are as likely to be dates as seconds."""
        numbers = np.sort(numbers[np.isfinite(numbers)])
        if self.unit or self.pattern or not len(numbers):
            return
        # A few strays, such as a 0 for no time, must not hide what the others are.
        strays = len(numbers) // 50
        numbers = numbers[strays : len(numbers) - strays]
        low, high, whole = numbers[0], numbers[-1], not (numbers % 1).any()
        if low >= 25_569 and high < 60_000:
            other = "a spreadsheet's count of days. Pass --time-format excel"
        elif low >= _FIRST_YEAR and high <= _LAST_YEAR:
            other = "a year. Pass --time-format year" + " or --time-format %Y" * whole
        elif whole and (patterns := _compact_patterns(numbers)):
            other = "a date. Pass " + " or ".join(f"--time-format {each}" for each in patterns)
        elif whole and low >= 3652 and high < 25_569:
            other = "a count of days since 1970. Pass --time-format days"
        else:
            return
        raise AmbiguousTime(f"{low:.15g} may be seconds or {other} or --time-format seconds")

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
        if period := _PERIOD.fullmatch(text):
            return _date_seconds(period[1], _first_month(period[2]), "1")
        if period := _PERIOD_BEFORE_YEAR.fullmatch(text):
            return _date_seconds(period[2], _first_month(period[1]), "1")
        date = _DATE.match(text)
        if date is None:
            return self.seconds(datetime.fromisoformat(text.upper()))
        if self.day_first is None and len(date[1]) <= 2:
            self.observe([text])
        try:
            return since_midnight(text[date.end() :]) + self._midnight(date)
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


def bare_number(cell: object) -> float:
    """The value of a cell that is just a number, or its text; else NaN."""
    if isinstance(cell, str):
        cell = cell.strip().lower()
        return float(cell) if _NUMBER.fullmatch(cell) else np.nan
    if isinstance(cell, int | float) and not isinstance(cell, bool) and abs(cell) < 1e300:
        return float(cell)
    return np.nan


def spelling_of_dates(counts: Mapping[str, int], time_format: str | None) -> str | None:
    """The `spelling` of a column that has these texts so many times; None unless they are dates.

    Nearly all must be, since some codes, such as the season 2011-12, are dates by chance.
    """
    total = sum(counts.values())
    for pattern in [time_format, None] if time_format and "%" in time_format else [None]:
        spare = max(total // 10, int(total > 2))
        for text, count in counts.items():
            spare -= 0 if _is_date(text, pattern) else count
            if spare < 0:
                break
        if total and spare >= 0:
            return pattern or ""
    return None


def _is_date(text: str, pattern: str | None) -> bool:
    if len(text) > _MAX_DATE_LENGTH or _NUMBER.fullmatch(text) or _VERSION.fullmatch(text):
        return False
    try:
        TimeReader(pattern).seconds(text)
    except ValueError as error:
        return isinstance(error, AmbiguousTime)
    return True


def parsed(text: str, pattern: str) -> datetime:
    """As `strptime`, which would pass over a week's number unless a weekday came with it."""
    if re.search("%[UWV]", pattern) and not re.search("%[aAuwdj]", pattern):
        text, pattern = f"{text} {0 if '%U' in pattern else 1}", pattern + " %w"
    return datetime.strptime(text, pattern)


def _first_month(period: str) -> str:
    if period[1:].isdigit() and period[0] in "qm":
        return period[1:] if period[0] == "m" else str(3 * int(period[1]) - 2)
    return period


def _from_years(years: Floats) -> Floats:
    """2015.5 is half way through 2015."""
    whole = np.clip(np.floor(np.nan_to_num(years)), 0, 10_000)
    first = (whole - 1970).astype(np.int64).astype("datetime64[Y]")
    start, end = (year.astype("datetime64[s]").astype(np.int64) for year in (first, first + 1))
    with np.errstate(over="ignore"):
        seconds: Floats = start + (years - whole) * (end - start)
    return seconds


def _sign(date: re.Match[str]) -> str:
    return date.string[date.end(1)]


def _compact_patterns(numbers: Floats) -> list[str]:
    """The patterns by which all of `numbers`, which are sorted, are dates such as 20240131."""
    if numbers[0] < 10_000 or numbers[-1] >= 1e8:
        return []
    distinct = np.unique(numbers).astype(int).tolist()
    found = [
        pattern
        for pattern, digits in _COMPACT_DATES.items()
        # A single number of six digits is too often such a date by chance.
        if len(distinct) > 1 or digits > 6 or pattern == "%Y%m"
        if all(_spells(f"{number:0{digits}}", pattern) for number in distinct)
    ]
    # Months would pass for weeks, and so would a short count within one year.
    may_be_weeks = "%Y%m" not in found and distinct[-1] // 100 > distinct[0] // 100
    return [pattern for pattern in found if pattern != "%Y%W" or may_be_weeks]


def _spells(digits: str, pattern: str) -> bool:
    try:
        moment = parsed(digits, pattern)
    except ValueError:
        return False
    return _FIRST_YEAR <= moment.year <= _LAST_YEAR and moment.strftime(pattern) == digits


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
    number = MONTHS.get(month) or int(month)
    return datetime(century + int(year), number, int(day), tzinfo=UTC).timestamp()


@lru_cache(maxsize=4096)
def since_midnight(text: str) -> float:
    """The seconds that the rest of a time, in lower case, adds to its date."""
    if not text:
        return 0.0
    clock = _CLOCK.fullmatch(_DOTTED_CLOCK.sub(r"\1:\2:", text))
    if clock is None:
        raise ValueError(f"{text.strip()!r} is not a time of day in UTC or with a numeric offset")
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = clock.groups()
    hour, minute = int(hours or 0), int(minutes or 0)
    second = float((seconds or "0").replace(",", "."))
    since = (hour % 12 + 12 * (half == "p") if half else hour) * 3600 + minute * 60 + second
    offset = int(zone_hours or 0) * 3600 + int(zone_minutes or 0) * 60
    if minute > 59 or second >= 61 or since > 86_400 or offset >= 86_400 or (half and hour > 12):
        raise ValueError(f"{text.strip()!r} is not a time of day")
    return since + (offset if sign == "-" else -offset)
