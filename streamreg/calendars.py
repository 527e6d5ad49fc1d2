"""The clock time in a zone, and a country's public holidays, for times in epoch seconds."""

from __future__ import annotations

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

from streamreg.table import Floats

DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The library fills in each year as it is asked for it, so two threads must not ask at once.
_asking = threading.Lock()


def check_timezone(name: str) -> str:
    """Raises ValueError with what was expected."""
    try:
        ZoneInfo(name)
    except (LookupError, OSError, TypeError, ValueError):
        hint = _nearest(name, available_timezones())
        raise ValueError(f"a time zone such as Europe/Paris or UTC{hint}") from None
    return name


def check_country(code: str) -> str:
    """`US`, or with a region `US-CA`. Raises ValueError with what was expected."""
    try:
        _holidays(code)
    except (NotImplementedError, AttributeError):
        raise ValueError(
            "a country that the holidays library knows, such as US, or one of its regions, "
            "such as US-CA"
        ) from None
    return code


def checked_option(name: str, value: Any, check: Callable[[str], str]) -> str:
    try:
        return check(value)
    except ValueError as error:
        raise ValueError(f"{name} is {value!r}; expected {error}") from None


def local_seconds(t: Floats, timezone: str | None) -> Floats:
    """What a clock in the zone shows, as seconds since it showed 1970-01-01 00:00. None is UTC."""
    if timezone is None or not len(t):
        return t
    days, places = np.unique(np.floor(t / DAY), return_inverse=True)
    before, change, after = np.array([_offsets(timezone, int(day)) for day in days.tolist()]).T
    local: Floats = t + np.where(t < change[places], before[places], after[places])
    return local


@lru_cache(maxsize=16)  # Each calendar term of a row asks, to predict it and again to learn it.
def local_second(t: float, timezone: str | None) -> float:
    """`local_seconds` for one time."""
    if timezone is None:
        return t
    before, change, after = _offsets(timezone, int(t // DAY))
    return t + (before if t < change else after)


def are_holidays(local: Floats, country: str) -> NDArray[np.bool_]:
    """Which of these `local_seconds` fall on a public holiday, or on a day off in place of one."""
    days, places = np.unique(np.floor(local / DAY), return_inverse=True)
    return np.array([is_holiday(int(day), country) for day in days.tolist()], dtype=bool)[places]


@lru_cache(maxsize=1 << 14)
def is_holiday(day: int, country: str) -> bool:
    """`day` counts from 1970-01-01."""
    with _asking:
        return date_of(day) in _holidays(country)


def date_of(day: int) -> date:
    return date.fromordinal(_EPOCH.toordinal() + day)


@lru_cache(maxsize=1 << 14)
def _offsets(timezone: str, day: int) -> tuple[float, float, float]:
    """A zone's offset as a day of UTC begins, the second at which it changes, and the new one."""
    zone, start = ZoneInfo(timezone), day * DAY

    def offset(second: int) -> float:
        moment = (_EPOCH + timedelta(seconds=start + second)).astimezone(zone)
        return (moment.utcoffset() or timedelta()).total_seconds()

    before, after = offset(0), offset(DAY)
    if before == after:
        return before, start, after
    return before, start + bisect_left(range(DAY), True, key=lambda s: offset(s) != before), after


@cache
def _holidays(code: str) -> Any:
    import holidays

    country, _, region = code.upper().partition("-")
    return holidays.country_holidays(country, subdiv=region or None)


def _nearest(name: object, known: Iterable[str]) -> str:
    import difflib

    by_city = {zone.rpartition("/")[2]: zone for zone in sorted(known)} | {z: z for z in known}
    nearest = difflib.get_close_matches(str(name), by_city, n=1)
    return f". Did you mean {by_city[nearest[0]]!r}?" if nearest else ""
