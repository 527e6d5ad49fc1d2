"""A time that is spread over several columns, as `--time Date,Hour` names them."""

from __future__ import annotations

import re
from datetime import time, timedelta

import numpy as np

from streamreg.errors import UsageError
from streamreg.sources.times import MONTHS, bare_number, parsed, since_midnight
from streamreg.table import Floats

# The names that show which part a column is, from the largest part to the smallest.
_NAMES = {
    "date": r".*date",
    "year": r"(?:.*[ _])?(?:year|yr|yy|yyyy)",
    "quarter": r"(?:.*[ _])?(?:quarter|qtr)",
    "month": r"(?:.*[ _])?(?:month|mnth|mon|mo)",
    "day": r"(?:.*[ _])?(?:day|dy|dd|dayofmonth)",
    "hour": r"(?:.*[ _])?(?:hour|hr|hh|time)",
    "minute": r"(?:.*[ _])?(?:minute|min)",
    "second": r"(?:.*[ _])?(?:second|sec)",
}
_CLOCK_PARTS = ("hour", "minute", "second")
# For each part that is a number: its least value, its greatest, and its seconds.
_RANGES = {
    "quarter": (1, 4, 1),
    "month": (1, 12, 1),
    "day": (1, 31, 1),
    "hour": (0, 24, 3600),
    "minute": (0, 59, 60),
    "second": (0, 60, 1),
}


def time_columns(name: str) -> tuple[str, ...]:
    """The columns that a time's name lists, largest part first if their names show that.

    >>> time_columns("Time, Date"), time_columns("t")
    (('Date', 'Time'), ('t',))
    """
    names = tuple(part.strip() for part in name.split(","))
    if len(names) == 1 or not all(names):
        return (name,)
    parts = list(map(_part_named, names))
    if None in parts:
        return names
    return tuple(sorted(names, key=lambda name: list(_NAMES).index(_part_named(name) or "")))


def _part_named(name: str) -> str | None:
    return next((part for part in _NAMES if re.fullmatch(_NAMES[part], name.lower())), None)


class TimeParts:
    """A date and a time of day or an hour; or a year, and a quarter or a month and a day.

    Minutes and seconds may follow an hour. The first column is read as any time is, by
    `first_format`, and each later one by `read`.
    """

    def __init__(self, names: tuple[str, ...], time_format: str | None) -> None:
        self.names = names
        self.first_format, self._clock_pattern = time_format, None
        second = _part_named(names[1]) if len(names) > 1 else None
        parts: tuple[str, ...] = _CLOCK_PARTS
        if second == "quarter":
            parts, self.first_format = ("quarter",), "year"
        elif len(names) > 1 and (second == "month" or time_format in ("year", "%Y")):
            parts, self.first_format = ("month", "day", *parts), "year"
        elif len(names) > 1 and (clock := re.search("[ T_]?(%[HI].*)", time_format or "")):
            self.first_format = clock.string[: clock.start()] or None
            self._clock_pattern = clock[1] if len(names) == 2 else None
        self._parts = ("first", *parts[: len(names) - 1])
        named = map(_part_named, names[1:])
        if len(names) > len(self._parts) or any(
            name not in (part, None) for name, part in zip(named, parts, strict=False)
        ):
            raise UsageError(
                f"--time is {','.join(names)}; expected one column, a date and its time of day "
                "(Date,Time or Date,Hour,Minute), or year,month,day,hour or year,quarter"
            )

    def expected(self, place: int) -> str:
        part = self._parts[place]
        if part == "hour":
            return f"a time of day, as {self._clock_pattern or '13:30 or the hour 13'}"
        return f"a {part} from {_RANGES[part][0]} to {_RANGES[part][1]}"

    def read(self, place: int, cell: object) -> float:
        """The value for `join` of a cell in a later column. Raises `ValueError` if it has none."""
        part, number = self._parts[place], bare_number(cell)
        if part == "hour" and isinstance(cell, timedelta):
            return cell.total_seconds()
        if part == "hour" and self._clock_pattern and not isinstance(cell, time):
            # As a number, 0930 has lost its first zero.
            digits = len(self._clock_pattern) if re.fullmatch("(%.)+", self._clock_pattern) else 0
            cell = parsed(str(cell).strip().zfill(digits), self._clock_pattern).timetz()
        elif not np.isnan(number):
            least, most, seconds = _RANGES[part]
            # 9.30 may be half past nine, or 9.3 hours.
            if not least <= number <= most or (number % 1 and part != "second"):
                raise ValueError(f"{cell!r} is no {part}")
            return number * seconds
        text = " ".join(str(cell).lower().split())
        if part == "hour":
            return since_midnight(" " + text)
        if part == "month" and text in MONTHS:
            return MONTHS[text]
        if part == "quarter" and re.fullmatch("q[1-4]", text):
            return int(text[1])
        raise ValueError(f"{cell!r} is no {part}")

    def join(self, columns: list[Floats]) -> Floats:
        """Epoch seconds, or NaN for a day that its month lacks."""
        values = dict(zip(self._parts, columns, strict=True))
        seconds = columns[0]
        if "month" in values or "quarter" in values:
            months = values["month"] - 1 if "month" in values else 3 * (values["quarter"] - 1)
            days = values.get("day", 1) - 1
            sound = np.abs(seconds + months + days) < 1e12
            first = _whole(seconds, sound).astype("datetime64[s]").astype("datetime64[M]")
            month = first + _whole(months, sound)
            day = month.astype("datetime64[D]") + _whole(days, sound)
            sound &= day.astype("datetime64[M]") == month
            seconds = np.where(sound, day.astype(np.int64) * 86_400.0, np.nan)
        return sum((values[part] for part in _CLOCK_PARTS if part in values), seconds)


def _whole(values: Floats | int, sound: np.ndarray) -> np.ndarray:
    return np.where(sound, values, 0).astype(np.int64)
