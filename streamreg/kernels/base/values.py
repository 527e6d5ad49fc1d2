"""Reads one number, weight or time from Python, and words the refusal of a bad one."""

from __future__ import annotations

from datetime import UTC, date, datetime
from typing import Any

import cython
import numpy as np

from streamreg.kernels.base import limits

if not cython.compiled:
    from math import fabs
    from math import nan as NAN

LARGEST = limits.MAX_VALUE
HEAVIEST = limits.MAX_WEIGHT
EARLIEST = limits.EARLIEST_TIME
LATEST = limits.LATEST_TIME

_NOT_NUMBERS = (str, bytes, bytearray, complex, np.complexfloating, np.datetime64, np.timedelta64)


def as_number(value: Any) -> float:
    """`value` as a float, or NaN if it is not a number. Text is never parsed."""
    if isinstance(value, float):
        return value
    if not isinstance(value, int) and isinstance(value, _NOT_NUMBERS):
        return NAN
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return NAN
    return number


def read_number(value: Any, role: str, name: Any) -> float:
    number = value if type(value) is float else as_number(value)
    if not fabs(number) <= LARGEST:
        refuse_number(value, role, name)
    return number


def refuse_number(value: Any, role: str, name: Any) -> None:
    # Apart, so that a sound number does not pay for setting up the call.
    raise bad_number(value, role, name)


def check_number(value: Any) -> None:
    read_number(value, "a value", None)


def read_weight(w: Any) -> float:
    weight = w if type(w) is float else as_number(w)
    if not 0 <= weight <= HEAVIEST:
        raise bad_weight(w)
    return weight


def as_seconds(t: Any) -> float:
    """Epoch seconds, or NaN if `t` is not a time. A datetime without a zone is taken as UTC."""
    if isinstance(t, datetime):
        # pandas' NaT is a datetime that differs from itself.
        return (t if t.tzinfo else t.replace(tzinfo=UTC)).timestamp() if t == t else NAN
    if isinstance(t, (date, np.datetime64)):
        return float(epoch_seconds(np.datetime64(t)))
    return as_number(t)


def read_time(t: Any, needed: bool) -> float:
    """Epoch seconds, or NaN for no time."""
    if t is None and not needed:
        return NAN
    seconds = as_number(t) if isinstance(t, (float, int)) else as_seconds(t)
    if not EARLIEST <= seconds <= LATEST:
        raise bad_time(t)
    return seconds


def epoch_seconds(times: Any) -> Any:
    return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def bad_number(value: Any, role: str, name: Any, where: str = "") -> ValueError:
    what = role if name is None else f"{role} {name!r}"
    cure = " (features.OneHot encodes text)" if isinstance(value, str) and role == "feature" else ""
    return ValueError(
        f"{what} is {_shown(value)}{where}; expected a finite number within ±{LARGEST:g}{cure}"
    )


def bad_weight(w: Any, where: str = "") -> ValueError:
    return ValueError(f"the weight w is {_shown(w)}{where}; expected 0 to {HEAVIEST:g}")


def bad_time(t: Any, where: str = "") -> ValueError:
    if t is None:
        return ValueError(f"t is missing{where}; a half_life or window in time needs each row's t")
    cure = ""
    for unit, power in [("nanoseconds", 9), ("microseconds", 6), ("milliseconds", 3)]:
        if LATEST * 10.0 ** (power - 3) < as_number(t) <= LATEST * 10.0**power:
            cure = f". It looks like {unit}: divide it by 1e{power}"
    return ValueError(
        f"the time t is {_shown(t)}{where}; expected a datetime or epoch seconds "
        f"from the year 1 to 9998{cure}"
    )


def _shown(value: Any) -> str:
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an integer of {value.bit_length()} bits"
    text = repr(value.item() if isinstance(value, (np.number, np.str_)) else value)
    return text if len(text) <= 60 else text[:57] + "..."
