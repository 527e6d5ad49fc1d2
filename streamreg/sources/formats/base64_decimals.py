"""Tells the base64 in which Kafka Connect writes a decimal from the names of categories."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection

_BASE64 = re.compile(r"(?:[A-Za-z\d+/]{4}){0,8}[A-Za-z\d+/]{2}(?:[A-Za-z\d+/]{2}|\w=|==)", re.ASCII)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
# People write in one case, as in SKU7, or capitalise whole words, as in iPad, SanDiego and LotA.
_NAME = re.compile(r"[a-z\d]+|[A-Z\d]+|[a-z]?(?:[A-Z][a-z]{2,})+[A-Z\d]*|[A-Z][a-z]\d+")


def may_be_decimals(words: Collection[str]) -> bool:
    return all(map(_BASE64.fullmatch, words)) and not all(map(_WORD.fullmatch, words))


def are_decimals(words: Counter[str]) -> bool:
    """A decimal of 3, 6 or 9 bytes has no padding. But its low bits are arbitrary, so over half of
    such values mix their capitals in a way that names do not."""
    padded = sum(n for word, n in words.items() if word.endswith("=") and _BASE64.fullmatch(word))
    jumbled = sum(not _NAME.fullmatch(word.replace("/", "", 1)) for word in words)
    # Two names may be odd, as IPv4 and IPv6 are, but then they repeat.
    enough = max(2 if len(words) == words.total() else 3, len(words) / 4)
    return padded > 1 or (jumbled >= enough and may_be_decimals(words))
