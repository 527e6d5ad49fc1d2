"""Reads a JSON record that is an earlier one but for its values, as most in a stream are."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import cython
import msgspec
import numpy as np

if not cython.compiled:
    from math import isinf
    from math import nan as NAN

    from cython.cimports.libc.string import strncmp

    from streamreg.kernels.decimals import read_decimal
    from streamreg.kernels.vectors import doubles, indices

if TYPE_CHECKING:
    from collections.abc import Callable

_decode = msgspec.json.Decoder().decode
# A key is matched only to be stepped over.
_SCALAR = re.compile(
    rb'"(?:[^"\\]|\\.)*+"\s*:|("(?:[^"\\]|\\.)*+"|-?\d[\d.eE+-]*|true|false|null)', re.DOTALL
)


def cut_stencil(record: bytes, start: int, cells_of: Callable[[bytes], list[Any]]) -> Any:
    """The stencil of a sound record whose JSON begins at `start`, or None if it has none.

    Its values are replaced by their own numbers, and `cells_of`, the general reader, then shows
    which of them each column takes. So the rules of paths and names stay in that one place.
    """
    spans = [match.span(1) for match in _SCALAR.finditer(record, start) if match[1]]
    edges = [0, *[edge for span in spans for edge in span], len(record)]
    pieces = [record[left:right] for left, right in zip(edges[::2], edges[1::2], strict=True)]
    numbered = b"".join([piece + b"%d" % k for k, piece in enumerate(pieces[: len(spans)])])
    holes = cells_of(numbered + pieces[len(spans)])
    if holes and all(type(hole) is int and 0 <= hole < len(spans) for hole in holes):
        return Stencil(pieces, holes)
    return None


class Stencil:
    """Fixed text with a hole for each value. Column j is in hole `holes[j]`.

    It takes only what is plainly valid: a number of up to 19 digits, printable ASCII text with no
    escape, or a word. For anything else `fits` says no, and the general reader decides.
    """

    def __init__(self, pieces: list[bytes], holes: list[int]) -> None:
        self.count = len(pieces) - 1
        self.text = b"".join(pieces)
        ends = np.cumsum([len(piece) for piece in pieces])
        self.index_data = np.concatenate([ends, holes, np.zeros(2 * self.count)]).astype(np.intp)
        self.piece_ends = indices(self.index_data)
        self.holes = self.piece_ends + self.count + 1
        self.spans = self.holes + len(holes)
        self.number_data = np.zeros(self.count + 1)
        self.numbers = doubles(self.number_data)

    def fits(self, record: bytes) -> bool:
        """If so, `numbers` has each hole's value, or NaN where that is not a number."""
        data, fixed, size = record, self.text, len(record)
        at = matched = 0
        for hole in range(self.count + 1):
            length = self.piece_ends[hole] - matched
            if length > size - at:
                return False
            differs = 0
            for k in range(length):
                differs |= data[at + k] ^ fixed[matched + k]
            if differs:
                return False
            at, matched = at + length, matched + length
            if hole < self.count:
                self.spans[2 * hole] = at
                at = self.read_value(data, at, size, hole)
                if at == 0:
                    return False
                self.spans[2 * hole + 1] = at
        self.record = record
        return at == size

    def read_value(self, data: Any, at: int, size: int, hole: int) -> int:
        """Where the value at `at` ends, or 0. The zero byte after the text stops every loop."""
        first = at + (data[at] == ord("-"))
        if ord("0") <= data[first] <= ord("9"):
            # JSON has no 007, and no point without a digit after it.
            if data[first] == ord("0") and ord("0") <= data[first + 1] <= ord("9"):
                return 0
            first += 1
            while ord("0") <= data[first] <= ord("9"):
                first += 1
            if data[first] == ord(".") and not ord("0") <= data[first + 1] <= ord("9"):
                return 0
            at = read_decimal(data, at, size, ord("."), self.numbers + hole)
            return 0 if isinf(self.numbers[hole]) else at
        self.numbers[hole] = NAN
        if data[at] == ord('"'):
            at += 1
            while ord(" ") <= data[at] <= ord("~") and data[at] not in b'"\\':
                at += 1
            return at + 1 if data[at] == ord('"') else 0
        if strncmp(cython.cast(cython.p_char, data + at), b"false", 5) == 0:
            return at + 5
        is_null = strncmp(cython.cast(cython.p_char, data + at), b"null", 4) == 0
        if is_null or strncmp(cython.cast(cython.p_char, data + at), b"true", 4) == 0:
            return at + 4
        return 0

    def cell(self, column: int) -> Any:
        """A column of the record that last fitted, as the general reader would give it."""
        hole = self.holes[column]
        return _decode(self.record[self.spans[2 * hole] : self.spans[2 * hole + 1]])
