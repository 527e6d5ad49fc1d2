"""The slot of each key."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from streamreg.kernels.pointers import PyList_GET_ITEM, prefetch, uint64_t

if TYPE_CHECKING:
    from collections.abc import Iterable

MIX = 0x9E3779B97F4A7C15
LOW = 0xFFFFFFFF
EARLY = 16


class KeyIndex:
    """`slots[keys[i]]` is i.

    In a large dict each look-up waits for memory three times in turn. So `find` first asks
    `table`, a cache whose loads can be started early. An entry holds the high half of a key's
    hash and its slot plus 1, and a hit is checked against `keys`.
    """

    def __init__(self, keys: Iterable[Any] = ()) -> None:
        self.slots: dict[Any, int] = {}
        self.keys: list[Any] = []
        self.table: Any = np.zeros(16, dtype=np.uint64)
        self.extend(list(keys))

    def extend(self, keys: list[Any]) -> None:
        before, count = len(self.keys), len(self.keys) + len(keys)
        self.slots.update(zip(keys, range(before, count), strict=True))
        self.keys.extend(keys)
        if 2 * count > len(self.table):
            self.table = np.zeros(2 << len(self.keys).bit_length(), dtype=np.uint64)

    def truncate(self, count: int) -> None:
        if count < len(self.keys):
            for key in self.keys[count:]:
                del self.slots[key]
            del self.keys[count:]
            self.table[:] = 0

    def find(self, labels: list[Any]) -> Any:
        """The slot of each label, or −1."""
        count, table, keys = len(labels), self.table, self.keys
        mask = len(table) - 1
        hashes = np.zeros(count + EARLY, dtype=np.uint64)
        found = result = np.full(count + EARLY, -1, dtype=np.intp)
        for i in range(count):
            hashes[i] = cython.cast(uint64_t, hash(labels[i])) * MIX
        for i in range(count):
            prefetch(cython.address(table[(hashes[i + EARLY] >> 32) & mask]))
            found[i] = cython.cast(cython.Py_ssize_t, table[self.place_of(hashes[i])] & LOW) - 1
        for i in range(count):
            if found[i + EARLY] >= 0:
                prefetch(PyList_GET_ITEM(keys, found[i + EARLY]))
            slot, label = found[i], labels[i]
            if slot < 0 or not (keys[slot] is label or keys[slot] == label):
                slot = self.slots.get(label, -1)
                found[i] = slot
                if slot >= 0:
                    table[self.place_of(hashes[i])] = (hashes[i] & ~LOW) + slot + 1
        return result[:count]

    def place_of(self, mixed: int) -> int:
        """The entry with this hash, or the empty one where it would go."""
        mask = self.table.shape[0] - 1
        place = (mixed >> 32) & mask
        while self.table[place] != 0 and (self.table[place] ^ mixed) > LOW:
            place = (place + 1) & mask
        return place  # type: ignore[no-any-return]
