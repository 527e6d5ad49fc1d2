"""Finds a layout's columns in a JSON record in one pass, and builds no object for the rest.

It takes only a record that is plainly valid and has no envelope. For any other `fits` says no,
and the general reader decides what it holds or what is wrong with it.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.limits import MAX_RECORD_BYTES

if not cython.compiled:
    from math import isinf
    from math import nan as NAN

    from cython.cimports.libc.string import memcmp, memcpy

    from streamreg.kernels.base.vectors import doubles, indices
    from streamreg.kernels.text.decimals import read_decimal, word_at

if TYPE_CHECKING:
    from streamreg.kernels.text.protocols import Layout

_EACH_BYTE = 0x0101010101010101
_SCATTER = 0x9E3779B97F4A7C15
_MAX_DEPTH = 32
_UNUSED = -1
_KEY_HASHES = 1 << 16
# An entry of the table of keys. _NEXT is where the entry of the key that last followed it starts.
_ENTRY_SIZE, _BRANCH, _SLOT, _NAME, _LENGTH, _NEXT = 5, 0, 1, 2, 3, 4


def _is_digit(byte: int) -> bool:
    return ord("0") <= byte <= ord("9")


def _stops(word: int) -> int:
    """A word whose lowest bit tops the first byte that is not printable ASCII, or is \\ or "."""
    quotes, escapes = word ^ (ord('"') * _EACH_BYTE), word ^ (ord("\\") * _EACH_BYTE)
    under = (word - 0x20 * _EACH_BYTE) | (quotes - _EACH_BYTE) | (escapes - _EACH_BYTE)
    return (under | word) & (0x80 * _EACH_BYTE)


class PlainJson:
    """Each key of each of the layout's objects has a slot, and column j is in slot `found[j]`.

    `columns` are those of the layout that are wanted, and `marks` those that may show an
    envelope. `numbers` has each slot's value, or NaN. `has_new_key` is set by any other key whose
    hash has not been met before.
    """

    def __init__(self, layout: Layout, marks: list[int], columns: range) -> None:
        firsts = np.cumsum([0, *map(len, layout.keys)])
        self.absent = slots = int(firsts[len(layout.keys)])
        starts = layout.starts[0]
        places = [layout.places[starts[c] : starts[c + 1]] for c in [*marks, *columns]]
        children = np.full(slots, _UNUSED)
        for branch, (parent, index) in enumerate(layout.parents[1:], start=1):
            children[firsts[parent] + index] = branch
        self._marks, self._columns = len(marks), len(places)
        self._mask = (8 << slots.bit_length()) - 1
        self._arrays: list[Any] = []
        self._starts = self._kept(np.cumsum([0, *map(len, places)]))
        # A place in the record's key or timestamp counts as absent from its text.
        self._places = self._kept([min(firsts[b] + k, slots) for own in places for b, k in own])
        self._children = self._kept(children)
        self._table = self._kept(np.zeros(_ENTRY_SIZE * (self._mask + 1)))
        self._stamps, self._spans = self._kept([0] * (slots + 1)), self._kept([0] * 2 * slots)
        self.found = self._kept([0] * self._columns) + self._marks
        self._number_data = np.full(slots + 1, NAN)
        self.numbers = doubles(self._number_data)
        # A record is copied here, and ended with a zero byte that stops every loop.
        self._text_data = bytearray(MAX_RECORD_BYTES + 16)
        self._text: Any = self._text_data
        self._stamp = 0
        self._met_data = bytearray(_KEY_HASHES)
        self._met: Any = self._met_data
        self.has_new_key = False
        self._name_data = bytearray()
        for branch, keys in enumerate(layout.keys):
            for slot, key in enumerate(keys, start=firsts[branch]):
                for escaped in [False] if key.isascii() else [False, True]:
                    name = json.dumps(key, ensure_ascii=escaped)[1:]
                    self._add_key(branch, name.encode(errors="surrogatepass"), slot)
        self._name_data += bytes(8)
        self._names: Any = self._name_data
        self._last = self._table

    def _kept(self, values: Any) -> Any:
        self._arrays.append(array := np.array(values, dtype=np.intp))
        return indices(array)

    def _add_key(self, branch: int, name: bytes, slot: int) -> None:
        """`name` has its closing quote."""
        if (
            len(name) <= MAX_RECORD_BYTES
            and self._load(name, len(name))
            and self._string(0, branch)
        ):
            bucket = self._hash
            while self._table[_ENTRY_SIZE * (bucket & self._mask) + _LENGTH]:
                bucket += 1
            entry = self._table + _ENTRY_SIZE * (bucket & self._mask)
            entry[_BRANCH], entry[_SLOT] = branch, slot
            entry[_NAME], entry[_LENGTH] = len(self._name_data), len(name)
            self._name_data += name

    def _load(self, record: Any, size: int) -> bool:
        memcpy(self._text, record, size)
        self._text[size], self._size = 0, size
        return size > 0

    def fits(self, record: Any, size: int) -> bool:
        """Read the `size` bytes of JSON at `record`, which are at most MAX_RECORD_BYTES."""
        self._stamp += 1
        at = self._past_spaces(0) if self._load(record, size) else 0
        at = self._object(at, 0, 1) if self._text[at] == ord("{") else 0
        if at == 0 or self._past_spaces(at) != self._size:
            return False
        for column in range(self._columns):
            slot = self.absent
            for place in range(self._starts[column], self._starts[column + 1]):
                if self._stamps[self._places[place]] == self._stamp:
                    slot = self._places[place]
                    # In small letters, [ is {.
                    if column < self._marks or self._text[self._spans[2 * slot]] | 32 == ord("{"):
                        return False
                    break
            self.found[column - self._marks] = slot
        return True

    def text_of(self, slot: int) -> bytes:
        """The JSON of a slot that is not absent."""
        text: bytes = self._text[self._spans[2 * slot] : self._spans[2 * slot + 1]]
        return text

    def _entry(self, at: int, branch: int) -> Any:
        """That of the key at `at`, which `_string` has just read; or else an empty one."""
        bucket = self._hash
        while True:
            entry = self._table + _ENTRY_SIZE * (bucket & self._mask)
            if entry[_LENGTH] == 0 or self._is_at(entry, at, branch):
                return entry
            bucket += 1

    def _is_at(self, entry: Any, at: int, branch: int) -> bool:
        name, text, left = self._names + entry[_NAME], self._text + at, entry[_LENGTH]
        if left == 0 or entry[_BRANCH] != branch:
            return False
        while left > 8:
            if memcmp(name, text, 8):
                return False
            name, text, left = name + 8, text + 8, left - 8
        return not (word_at(name, 0) ^ word_at(text, 0)) << (64 - 8 * left)

    # Each of the following returns where its part of the text ends, or 0 if that is not plain.

    def _object(self, at: int, branch: int, depth: int) -> int:
        text = self._text
        at = self._past_spaces(at + 1)
        if text[at] == ord("}"):
            return at + 1
        while text[at] == ord('"'):
            # Most streams keep the order of their keys, which saves looking them up.
            entry = self._table + self._last[_NEXT]
            if self._is_at(entry, at + 1, branch):
                end = at + 1 + entry[_LENGTH]
            else:
                end = self._string(at + 1, branch)
                entry = self._entry(at + 1, branch)
                # With escapes it may be a wanted key in a spelling that the table lacks.
                if end == 0 or (self._escaped and branch >= 0 and not entry[_LENGTH]):
                    return 0
            slot = _UNUSED
            if entry[_LENGTH]:
                self._last[_NEXT] = entry - self._table
                self._last, slot = entry, entry[_SLOT]
            elif not self._met[self._hash & (_KEY_HASHES - 1)]:
                self._met[self._hash & (_KEY_HASHES - 1)] = self.has_new_key = True
            at = self._past_spaces(end)
            if text[at] != ord(":"):
                return 0
            at = self._past_spaces(at + 1)
            at = self._value(at, _UNUSED, depth) if slot < 0 else self._cell(at, slot, depth)
            if at == 0:
                return 0
            at = self._past_spaces(at)
            if text[at] != ord(","):
                return at + 1 if text[at] == ord("}") else 0
            at = self._past_spaces(at + 1)
        return 0

    def _cell(self, at: int, slot: int, depth: int) -> int:
        if self._stamps[slot] == self._stamp:
            return 0
        self._stamps[slot] = self._stamp
        text, number = self._text, self.numbers + slot
        first = at + (text[at] == ord("-"))
        if _is_digit(text[first]):
            end = read_decimal(text, at, self._size, ord("."), number)
            whole = self._whole_part(first)
            bare_point = text[whole] == ord(".") and not _is_digit(text[whole + 1])
            if whole == 0 or bare_point or isinf(number[0]):
                return 0
        else:
            end = self._value(at, self._children[slot], depth)
            if text[at] != ord('"'):
                number[0] = 1.0 if text[at] == ord("t") else 0.0 if text[at] == ord("f") else NAN
            elif read_decimal(text, at + 1, self._size, ord("."), number) != end - 1:
                number[0] = NAN
        self._spans[2 * slot], self._spans[2 * slot + 1] = at, end
        return end

    def _value(self, at: int, branch: int, depth: int) -> int:
        text = self._text
        first = at + (text[at] == ord("-"))
        if _is_digit(text[first]):
            at = self._whole_part(first)
            if at and text[at] == ord("."):
                at = self._digits(at + 1)
            if at and text[at] | 32 == ord("e"):
                at = self._digits(at + 1 + (text[at + 1] == ord("+") or text[at + 1] == ord("-")))
            return at
        if text[at] == ord('"'):
            return self._string(at + 1, _UNUSED)
        if depth < _MAX_DEPTH and text[at] == ord("{"):
            return self._object(at, branch, depth + 1)
        if depth < _MAX_DEPTH and text[at] == ord("["):
            return self._array(at, depth + 1)
        if memcmp(text + at, b"true", 4) == 0 or memcmp(text + at, b"null", 4) == 0:
            return at + 4
        return at + 5 if memcmp(text + at, b"false", 5) == 0 else 0

    def _array(self, at: int, depth: int) -> int:
        at = self._past_spaces(at + 1)
        if self._text[at] == ord("]"):
            return at + 1
        while True:
            at = self._value(at, _UNUSED, depth)
            if at == 0:
                return 0
            at = self._past_spaces(at)
            if self._text[at] != ord(","):
                return at + 1 if self._text[at] == ord("]") else 0
            at = self._past_spaces(at + 1)

    def _string(self, at: int, branch: int) -> int:
        """From after its opening quote, eight bytes at a time. Leaves its hash with `branch`."""
        mixed, self._escaped = branch * _SCATTER, False
        while True:
            word = word_at(self._text, at)
            stops = _stops(word)
            before = ((stops & (~stops + 1)) >> 7) - 1
            mixed = (mixed ^ (word & before)) * _SCATTER
            at += ((before & _EACH_BYTE) * _EACH_BYTE) >> 56
            if not stops:
                continue
            if self._text[at] == ord('"'):
                self._hash = ((mixed ^ mixed >> 32) * _SCATTER) >> 33
                return at + 1
            at = self._escape(at + 1) if self._text[at] == ord("\\") else self._wide_letter(at)
            if at == 0:
                return 0

    def _escape(self, at: int) -> int:
        self._escaped = True
        if self._text[at] != ord("u"):
            return at + 1 if self._text[at] in b'"\\/bfnrt' else 0
        code = self._hexadecimal(at + 1)
        if 0xD800 <= code < 0xDC00 and memcmp(self._text + at + 5, b"\\u", 2) == 0:
            return at + 11 if 0xDC00 <= self._hexadecimal(at + 7) < 0xE000 else 0
        return 0 if code < 0 or 0xD800 <= code < 0xE000 else at + 5

    def _wide_letter(self, at: int) -> int:
        """One character of UTF-8 in its shortest form."""
        lead = self._text[at]
        if not 0xC2 <= lead <= 0xF4:
            return 0
        more = 1 + (lead >= 0xE0) + (lead >= 0xF0)
        code = lead & (0x3F >> more)
        for k in range(1, more + 1):
            if self._text[at + k] >> 6 != 2:
                return 0
            code = code << 6 | (self._text[at + k] & 0x3F)
        too_long = more > 1 and code < (0x800 if more == 2 else 0x10000)
        return 0 if too_long or code > 0x10FFFF or 0xD800 <= code < 0xE000 else at + more + 1

    def _whole_part(self, at: int) -> int:
        """JSON has no 007."""
        end = self._digits(at)
        return 0 if self._text[at] == ord("0") and end > at + 1 else end

    def _digits(self, at: int) -> int:
        end = at
        while _is_digit(self._text[end]):
            end += 1
        return end if end > at else 0

    def _past_spaces(self, at: int) -> int:
        while self._text[at] <= ord(" ") and self._text[at] in b" \t\r\n":
            at += 1
        return at

    def _hexadecimal(self, at: int) -> int:
        """The value of four such digits, or -1."""
        code = 0
        for k in range(4):
            byte = self._text[at + k]
            if not (_is_digit(byte) or ord("a") <= byte | 32 <= ord("f")):
                return -1
            code = 16 * code + (byte & 15) + 9 * (byte > ord("9"))
        return code
