"""One value of a record or a file, as a number or a label."""

from __future__ import annotations

import unicodedata
from datetime import UTC, date, datetime, time
from typing import Any

import msgspec

ABSENT = msgspec.UNSET
_NAN = float("nan")
_Struct = msgspec.Struct
_read_float = msgspec.json.Decoder(float).decode
_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)

MISSING = frozenset(
    ("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil")
) | {"missing", "\\n", "-", "--", "–", "—", ".", "?"}
"""How people write, in lower case, that a number has no value."""
WORDS = _WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(MISSING, _NAN)
"""The words that a column of numbers may hold. The second name is a C variable."""


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def to_number(cell: Any) -> float:
    """A cell's value, or NaN if it has none. Raises ValueError if it is not a number."""
    if isinstance(cell, str):
        text = cell
        if len(text) > 15:
            # Past 15 digits this is several times faster than `float`, and as exact.
            try:
                return _read_float(text)
            except ValueError:
                pass
        if "_" not in text:
            try:
                return float(text)
            except ValueError:
                word = _WORDS.get(text.strip().lower())
                if word is not None:
                    return word
    elif cell is None or cell is ABSENT:
        return _NAN
    elif isinstance(cell, (int, float)):
        try:
            return float(cell)
        except OverflowError:
            return float("inf" if cell > 0 else "-inf")
    elif isinstance(cell, datetime):
        return (cell - (_EPOCH if cell.tzinfo is None else _EPOCH_UTC)).total_seconds()
    elif isinstance(cell, date):
        return (cell - _EPOCH.date()).total_seconds()
    elif isinstance(cell, time):
        return (datetime.combine(_EPOCH, cell) - _EPOCH).total_seconds()
    raise ValueError("not a number")


def to_label(cell: Any, category: bool) -> str | None:
    """A cell as text, or None if it has no value. Raises ValueError for an object or an array.

    A category has one spelling however it is typed: 3, 3.0 and " 3.0" are all "3". Other text,
    such as an id, is kept as it is. "NA" and "None" are fair names for categories.
    """
    if isinstance(cell, bytes):
        cell = cell.decode("utf-8", "backslashreplace")
    if cell is None or cell is ABSENT:
        return None
    if isinstance(cell, (dict, list, _Struct)):
        raise ValueError("not text")
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        number = float(cell)
        if number != number:
            return None
        return str(int(number)) if number.is_integer() and abs(number) < 1e16 else repr(number)
    text = str(cell)
    if category:
        text = text.strip()
        if not text.isascii():
            text = unicodedata.normalize("NFC", text)
        return without_zeros(text) or None
    return text or None


def without_zeros(text: str) -> str:
    """The "3" of "3.0", so that a code names one category however it was saved."""
    whole, _, fraction = text.partition(".")
    is_whole = fraction and not fraction.strip("0") and whole.removeprefix("-").isdecimal()
    return whole if is_whole else text


def emptied(cell: Any) -> Any:
    """What is kept of a cell until its batch ends. An array is many times larger than its text."""
    return [] if isinstance(cell, list) else {} if isinstance(cell, (dict, _Struct)) else cell
