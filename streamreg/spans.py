"""Lengths of memory, in rows or in time, however they are written."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Any

import numpy as np

Span = float | timedelta | np.timedelta64 | str

SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_AMOUNT = r"(\d+(?:\.\d+)?)(ms|[wdhms])"
_LONGEST = timedelta(days=36_500)


def duration(text: str) -> timedelta:
    """
    >>> duration("1h30m")
    datetime.timedelta(seconds=5400)
    """
    if re.fullmatch(f"(?:{_AMOUNT})+", text):
        seconds = sum(float(n) * SECONDS[unit] for n, unit in re.findall(_AMOUNT, text))
        if 0.001 <= seconds <= _LONGEST.total_seconds():
            return timedelta(seconds=seconds)
    raise ValueError("a duration from 1ms to 100 years, such as 500ms, 5s, 15m, 2h or 7d")


def as_span(span: Any, name: str = "the span") -> Any:
    """Text and numpy's durations as a number of rows or a `timedelta`, and the rest as it is.

    >>> as_span("90d"), as_span(np.timedelta64(5, "m")), as_span("500")
    (datetime.timedelta(days=90), datetime.timedelta(seconds=300), 500)
    """
    try:
        if isinstance(span, str):
            return int(span) if span.isdecimal() else duration(span)
        if not isinstance(span, np.timedelta64):
            return span
        if np.isnat(span) or np.datetime_data(span.dtype)[0] in ("Y", "M", "generic"):
            raise ValueError("a duration in weeks or in a shorter unit")
        return timedelta(seconds=float(span / np.timedelta64(1, "s")))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name} is {span!r}; expected a number of rows or {error}") from None
