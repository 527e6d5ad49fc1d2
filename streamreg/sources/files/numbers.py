"""Numbers as people write them: with either decimal mark, grouped digits, or as TRUE and FALSE."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Collection, Iterable

from streamreg.kernels.text.record_cells import WORDS

_WORDS = WORDS | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_CURRENCY = re.compile(r"^([-+(]?)[$€£¥₹] ?| ?[$€£¥₹](?=\)?$)")
_BARE = re.compile(r"-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?", re.ASCII)
# Only such a bare number reads by either mark: 1.234 or 1,234.
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}(?:[eE].*)?")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\d.,]{1,8})")


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}([{other} '’])\d{{3}}(?:\1\d{{3}})*|[1-9]\d?(?:[{other}]\d\d)+"
    whole = rf"(?:\d+|{grouped}[{other}]\d{{3}})"
    return re.compile(rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def read_number(text: str, mark: str) -> float | None:
    """The value of `text` if `mark` is its decimal mark; NaN for `NA` and its kin; else None.

    >>> read_number("1.234,5", ","), read_number("(1,200)", "."), read_number("1,2", ".")
    (1234.5, -1200.0, None)
    """
    text = text.lower()
    if not _PATTERNS[mark].fullmatch(text):
        if text in _WORDS:
            return _WORDS[text]
        text = _plain_signs(text)
        if not _PATTERNS[mark].fullmatch(text):
            return None
    return float(text.translate(_TO_PLAIN[mark]))


def _plain_signs(text: str) -> str:
    # Full normalisation would also turn 10² into 102.
    if not text.isascii() and not any(unicodedata.category(sign) == "No" for sign in text):
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    text, currencies = _CURRENCY.subn(r"\1", text)
    if currencies and text.strip() == "-":
        return "0"  # as a spreadsheet's accounting format writes it
    if text[:1] == "(" and text[-1:] == ")":
        return "-" + text[1:-1]
    return "-" + text[:-1] if text[-1:] == "-" else text


def all_plain(texts: Iterable[str]) -> bool:
    """Whether all are bare numbers, which is much quicker to tell than `is_number` of each."""
    return all(map(_BARE.fullmatch, texts))


def is_number(text: str) -> bool:
    return read_number(text, ".") is not None or read_number(text, ",") is not None


def mark_shown(texts: Iterable[str]) -> tuple[str | None, str | None]:
    """The decimal mark that most of `texts` prove, and one text that reads differently by each."""
    votes = []
    doubtful = None
    for text in texts:
        if "." in text or "," in text:
            if _BARE.fullmatch(text) and not _GROUPED.fullmatch(text):
                votes.append("." if "." in text else ",")
            elif ((point := read_number(text, ".")) is None) != (read_number(text, ",") is None):
                votes.append("," if point is None else ".")
            elif point is not None and not math.isnan(point):
                doubtful = doubtful or text
            if len(votes) == 25:
                break
    return (max(".,", key=votes.count) if votes else None), doubtful


def are_thousands(texts: Iterable[str], whole: Collection[float]) -> bool:
    """Whether `texts` such as 1.020 would be odd as decimals in a column with `whole` numbers.

    Whoever writes 980 without decimals does not write 1.020 for 1.02, nor has much under 10.
    """
    grouped = list(filter(_GROUPED.fullmatch, texts))
    whole = [number for number in whole if number > 0]
    if len(whole) < 2 or max(whole) >= 1000 or not grouped:
        return False
    largest = max(abs(float(text.replace(",", "."))) for text in grouped)
    return any(text.endswith("0") for text in grouped) or largest < max(whole) / 10


def unit_of(text: str) -> str | None:
    """The `kg` of `12 kg`."""
    match = _WITH_UNIT.fullmatch(text)
    return match[1] if match else None
