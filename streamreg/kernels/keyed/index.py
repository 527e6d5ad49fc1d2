"""The slot of each key."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.base.pointers import PyList_GET_ITEM, prefetch, uint64_t

if TYPE_CHECKING:
    from collections.abc import Iterable

    from streamreg.kernels.base.pointers import Doubles, Indices

MIX = 0x9E3779B97F4A7C15
LOW = 0xFFFFFFFF
# Rows that take each step of a look-up together, so that they wait for memory together.
TILE = 128
# A whole number from 0 up to this is its own hash.
OWN_HASH = sys.hash_info.modulus


class KeyIndex:
    """`keys[i]` has slot i.

    In a large dict each look-up waits for memory three times in turn, whereas the loads from
    `table` can be started early. An entry holds the high half of a key's hash and its slot plus 1.
    Of keys that share that half, the first has the entry and the others are in `spilled`. A hit is
    checked against `keys`, or without touching an object against `numbers`, which holds each key
    that is its own hash.
    """

    def __init__(self, keys: Iterable[Any] = ()) -> None:
        self.spilled: dict[Any, int] = {}
        self.keys: list[Any] = []
        self.table: Any = np.zeros(16, dtype=np.uint64)
        self.numbers: Any = np.zeros(8, dtype=np.intp)
        self.hashes: Any = np.zeros(TILE, dtype=np.uint64)
        for key in keys:
            self.add(key)

    def add(self, key: Any) -> int:
        slot, code = len(self.keys), hash(key)
        if slot == self.numbers.shape[0]:
            self.grow()
        if not self.enter(mixed(code) + slot + 1):
            self.spilled[key] = slot
        self.keys.append(key)
        self.numbers[slot] = code if type(key) is int and code >= 0 and key == code else -1
        return slot

    def enter(self, entry: int) -> bool:
        place = self.place_of(entry)
        if self.table[place] != 0:
            return False
        self.table[place] = entry
        return True

    def slot_of(self, key: Any) -> int:
        """−1 for a key that has none."""
        slot = self.slot_at(self.place_of(mixed(hash(key))))
        return -1 if slot < 0 else self.confirm(key, slot, 0)

    def has_repeats(self) -> bool:
        """Whether it was made from keys of which some are equal."""
        found = self.find(self.keys, np.arange(len(self.keys)))
        return bool((found != np.arange(len(self.keys))).any())

    def grow(self) -> None:
        old = self.table
        self.numbers = np.resize(self.numbers, old.shape[0])
        self.table = np.zeros(2 * old.shape[0], dtype=np.uint64)
        for place in range(old.shape[0]):
            if old[place] != 0:
                self.enter(old[place])

    def place_of(self, entry: int) -> int:
        """The entry with this hash, or the empty one where it would go."""
        place = self.home_of(entry)
        while self.table[place] != 0 and (self.table[place] ^ entry) > LOW:
            place = (place + 1) & (self.table.shape[0] - 1)
        return place

    def home_of(self, entry: int) -> int:
        return ((entry >> 32) * self.table.shape[0]) >> 32  # type: ignore[no-any-return]

    def slot_at(self, place: int) -> int:
        return cython.cast(cython.Py_ssize_t, self.table[place] & LOW) - 1  # type: ignore[no-any-return]

    def find(self, labels: Any, codes: Any, room: int = 0) -> Any:
        """The slot of each `labels[code]`, or with no labels of each code itself, or −1.

        Unknown keys are added, in order, until there are `room` keys.
        """
        count = codes.shape[0]
        found = result = np.empty(count, dtype=np.intp)
        for tile in range((count + TILE - 1) // TILE):
            first, size = tile * TILE, min(TILE, count - tile * TILE)
            self.look_ahead(labels, cython.address(codes[first]), size)
            for i in range(size):
                code = codes[first + i]
                slot = self.slot_at(self.place_of(self.hashes[i]))
                if slot < 0:
                    if len(self.keys) < room:
                        slot = self.add(code if labels is None else labels[code])
                elif not self.plainly_holds(slot, labels, code):
                    slot = self.confirm(code if labels is None else labels[code], slot, room)
                found[first + i] = slot
        return result

    def plainly_holds(self, slot: int, labels: Any, code: int) -> bool:
        """Whether the slot has this very object or number, which is seen without touching one."""
        if labels is None:
            return code >= 0 and self.numbers[slot] == code
        return PyList_GET_ITEM(labels, code) == PyList_GET_ITEM(self.keys, slot)  # type: ignore[no-any-return]

    def look_ahead(self, labels: Any, codes: Indices, size: int) -> None:
        """Fill `hashes`, and start to load what the look-ups will read."""
        if labels is not None:
            for i in range(size):
                start: Doubles = cython.cast(cython.p_double, PyList_GET_ITEM(labels, codes[i]))
                # A string's hash may lie in the cache line after its type.
                prefetch(start)
                prefetch(start + 3)
        for i in range(size):
            code = codes[i]
            if labels is not None or not 0 <= code < OWN_HASH:
                code = hash(code if labels is None else labels[code])
            self.hashes[i] = mixed(code)
            prefetch(cython.address(self.table[self.home_of(self.hashes[i])]))
        for i in range(size if self.keys else 0):
            slot = max(0, self.slot_at(self.home_of(self.hashes[i])))
            if labels is None:
                prefetch(cython.address(self.numbers[slot]))
            else:
                prefetch(PyList_GET_ITEM(self.keys, slot))

    def confirm(self, key: Any, slot: int, room: int) -> int:
        if self.keys[slot] is key or self.keys[slot] == key:
            return slot
        slot = self.spilled.get(key, -1)
        return self.add(key) if slot < 0 and len(self.keys) < room else slot


def mixed(code: int) -> int:
    """A hash, stirred into the high half of an entry."""
    return (cython.cast(uint64_t, code) * MIX) & ~LOW  # type: ignore[no-any-return]


def are_plain(labels: Any, codes: Any) -> bool:
    """Whether each `labels[code]` is text or a whole number, which any key may be."""
    for i in range(codes.shape[0]):
        label = labels[codes[i]]
        if type(label) is not str and type(label) is not int:
            return False
    return True
