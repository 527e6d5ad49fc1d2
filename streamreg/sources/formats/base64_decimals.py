"""Tells the base64 in which Kafka Connect writes a decimal from the names of categories."""

from __future__ import annotations

import re

_BASE64 = re.compile(r"(?:[A-Za-z\d+/]{4}){0,8}[A-Za-z\d+/]{2}(?:[A-Za-z\d+/]{2}|\w=|==)", re.ASCII)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
# People write in one case, as in SKU7, or capitalise whole words, as in iPad, SanDiego and LotA.
_NAME = re.compile(r"[a-z\d]+|[A-Z\d]+|[a-z]?(?:[A-Z][a-z]{2,})+[A-Z\d]*|[A-Z][a-z]\d+")


class Base64Evidence:
    """What a field's text values suggest.

    A decimal of 3, 6 or 9 bytes has no padding. But its low bits are arbitrary, so over half of
    such values mix their capitals in a way that names do not.
    """

    def __init__(self) -> None:
        self._count = self._padded = 0
        self._all_fit = True
        self._distinct: set[str] = set()

    def add(self, cell: object) -> None:
        self._count += 1
        if isinstance(cell, str) and _BASE64.fullmatch(cell):
            self._padded += cell.endswith("=")
            self._distinct.add(cell)
        else:
            self._all_fit = False

    @property
    def is_possible(self) -> bool:
        return self._all_fit and not all(map(_WORD.fullmatch, self._distinct))

    @property
    def is_convincing(self) -> bool:
        jumbled = sum(not _NAME.fullmatch(text.replace("/", "", 1)) for text in self._distinct)
        # Two names may be odd, as IPv4 and IPv6 are, but then they repeat.
        enough = max(2 if len(self._distinct) == self._count else 3, len(self._distinct) / 4)
        return self._padded > 1 or (self._all_fit and jumbled >= enough)
