"""Parsers for the values of settings. Each raises ValueError with what it expected."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from ipaddress import IPv6Address
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from streamreg.errors import UsageError
from streamreg.sources.missing import finite_number
from streamreg.spans import SECONDS, as_span, duration

Span = int | timedelta

_MOST_ROWS = 10**15
_SHORTEST_TOKEN = 16
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_MOST_PARTITIONS = 1_000_000


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class StoreUrl:
    """A folder, or one object, in an object store."""

    scheme: str
    bucket: str
    path: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.path}".rstrip("/")


Place = Path | StoreUrl


def model(text: str) -> str:
    if not re.fullmatch(r"ols|lms|adaptive|forecast|\w[\w.]*:\w[\w.]*", text):
        raise ValueError(
            "one of ols, lms, adaptive, forecast, or your own model as package.module:name"
        )
    return text


def run_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise ValueError("up to 100 letters, digits, dots, dashes and underscores, as in rides-eu")
    return text


def as_text(value: Any) -> str:
    """A Python value as it would be typed, with nothing rounded away."""
    if isinstance(value, (timedelta, np.timedelta64)):
        value = as_span(value)
        return spelled(value) if isinstance(value, timedelta) else str(value)
    return value.isoformat() if isinstance(value, date) else str(value)


def span(text: str) -> Span:
    """
    >>> span("500"), span("15m")
    (500, datetime.timedelta(seconds=900))
    """
    try:
        return duration(text) if text[-1:].isalpha() else whole(1, _MOST_ROWS)(text)
    except ValueError:
        raise ValueError("a number of rows, such as 500, or a duration, such as 15m") from None


def whole(least: int, most: int = _MOST_ROWS) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (least <= (number := finite_number(text)) <= most and number.is_integer()):
            upper = " up" if most == _MOST_ROWS else f" to {most:,}"
            raise ValueError(f"a whole number from {least}{upper}")
        return int(number)

    return parse


def positive(text: str) -> float:
    if not (number := finite_number(text)) > 0:
        raise ValueError("a number above 0")
    return number


def level(text: str) -> float:
    if not 0 < (number := finite_number(text)) < 1:
        raise ValueError("a level between 0 and 1, such as 0.95")
    return number


def penalty(text: str) -> float | str:
    if text == "auto":
        return text
    if not (number := finite_number(text)) >= 0:
        raise ValueError("a number from 0 up, or auto")
    return number


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text

    return parse


def switch(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return text.lower() in ("true", "yes", "on", "1")


def path(text: str) -> Path:
    if is_url(text):
        raise ValueError("a path on this machine, not a URL")
    # Path.expanduser raises for ~name if there is no such user, yet a file may be called that.
    return Path(os.path.expanduser(words(text)))  # noqa: PTH111


def place(text: str) -> Place:
    """
    >>> print(place("s3://models/rides/"), place("rides.state"))
    s3://models/rides rides.state
    """
    if not is_url(text):
        return path(text)
    match = re.fullmatch(r"(s3|gs|az)://([a-z\d][\w.-]*)((?:/[\w.=+-]+)*)/?", text, re.ASCII)
    if not match or {".", ".."} & set(match[3].split("/")):
        raise ValueError(
            "a path, or s3://, gs:// or az:// and then BUCKET/PATH in letters, digits and ._=+-; "
            "not a URL of another kind, or one with a login, which belongs in the environment"
        )
    return StoreUrl(match[1], match[2], match[3].lstrip("/"))


def named_place(name: str, text: str) -> Place:
    """For an argument that is no setting. It is not shown, as it may hold a password."""
    try:
        return place(text)
    except ValueError as error:
        raise UsageError(f"{name} is wrong; expected {error}") from None


def size(text: str) -> int:
    """
    >>> size("1.5GB"), size("0")
    (1500000000, 0)
    """
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)b", text.lower(), re.ASCII)
    if not match and text != "0":
        raise ValueError("a size such as 500MB or 2GB, or 0")
    return int(float(match[1]) * _BYTES[match[2]]) if match else 0


def is_url(text: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]+://", text))


def words(text: str) -> str:
    if not text:
        raise ValueError("some text")
    return text


def column_or_none(text: str) -> str | Literal[False]:
    return False if text == "none" else words(text)


def character(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1:
        raise ValueError("one character, or tab")
    return text


def renaming(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not (old and new):
        raise ValueError("OLD=NEW")
    return old, new


def address(text: str) -> Address | Literal[False]:
    """
    >>> print(address("8000"), address("[::1]:80"), address("off"))
    127.0.0.1:8000 [::1]:80 False
    """
    if text == "off":
        return False
    match = re.fullmatch(
        r"(?:(?:\[([\w:.%]+)\]|((?:[\w-]{1,63}(?:\.|(?=:)))*)):)?(\d{1,5})", text, re.ASCII
    )
    if match and int(match[3]) <= 65_535:
        with suppress(ValueError):
            host = str(IPv6Address(match[1])) if match[1] else match[2]
            return Address(host or "127.0.0.1", int(match[3]))
    raise ValueError("PORT or HOST:PORT, such as 8000 or 0.0.0.0:8000, or off")


def token(text: str) -> str:
    # One that was read from a file often ends with a line break.
    if not re.fullmatch(f"[!-~]{{{_SHORTEST_TOKEN},1000}}", text.strip()):
        raise ValueError(
            f"{_SHORTEST_TOKEN} to 1,000 ASCII characters with no space, "
            "as from `openssl rand -hex 16`"
        )
    return text.strip()


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError("NAME=VALUE")
    return name, value


def spelled(value: object) -> str:
    """A value as it would be typed.

    >>> spelled(timedelta(minutes=90)), spelled(("a", "b")), spelled(None)
    ('90m', 'a,b', 'not set')
    """
    if isinstance(value, timedelta):
        for unit, seconds in SECONDS.items():
            if not value % timedelta(seconds=seconds):
                return f"{value // timedelta(seconds=seconds)}{unit}"
        return f"{value / timedelta(milliseconds=1)}ms"
    if value is None or value is False or value == ():
        return "not set"
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return "set" if value is True else f"{value:g}" if isinstance(value, float) else str(value)


def share(text: str) -> Collection[int]:
    """The partitions that `--partitions` names.

    >>> sorted(share("0-2,5")), list(share("2/3"))[:3]
    ([0, 1, 2, 5], [1, 4, 7])
    """
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if match and 1 <= int(match[1]) <= int(match[2]):
        return range(int(match[1]) - 1, _MOST_PARTITIONS, int(match[2]))
    runs = [re.fullmatch(r" *(\d{1,6})(?:-(\d{1,6}))? *", item) for item in text.split(",")]
    ranges = [range(int(run[1]), int(run[2] or run[1]) + 1) if run else () for run in runs]
    if not all(ranges):
        raise ValueError("partitions, such as 0,1 or 4-7, or one of N shares, from 1/N to N/N")
    return frozenset().union(*ranges)
