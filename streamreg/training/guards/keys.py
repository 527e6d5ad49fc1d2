"""How many rows each key has had before a given row."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from streamreg.table import Labels

# By then the keys that have been seen show what levels a key may have.
MAX_COUNTED_KEYS = 10_000


class KeyRows:
    """It counts the first keys to come. Call `load`, then `at` for some rows, then `advance`."""

    def __init__(self, counts: dict[str, int] | None = None) -> None:
        counts = counts or {}
        self._keys = list(counts)
        self._slots = {key: slot for slot, key in enumerate(counts)}
        self._counts = np.array(list(counts.values()), dtype=np.int64)
        self._labels: Sequence[str] = ()
        self._slot_of_label = self._slot_of_row = np.empty(0, dtype=np.intp)

    def counts(self) -> dict[str, int]:
        return dict(zip(self._keys, self._counts.tolist(), strict=True))

    def load(self, keys: Labels | None) -> None:
        if keys is None:
            return
        if keys.labels is not self._labels:  # the pieces of a batch share them
            self._look_up(keys.labels)
        self._slot_of_row = self._slot_of_label.take(keys.codes)
        room = MAX_COUNTED_KEYS - len(self._keys)
        if room and len(unknown := keys.codes[self._slot_of_row < 0]):
            new = list(dict.fromkeys(Labels(unknown, keys.labels).tolist()))[:room]
            self._slots |= {key: slot for slot, key in enumerate(new, len(self._keys))}
            self._keys += new
            self._counts = np.append(self._counts, np.zeros(len(new), dtype=np.int64))
            self._look_up(keys.labels)
            self._slot_of_row = self._slot_of_label.take(keys.codes)

    def at(self, row: int) -> tuple[str | None, int]:
        """The row's key, or None if it is not counted, and that key's rows before it."""
        if not self._keys or (slot := self._slot_of_row[row]) < 0:
            return None, 0
        earlier = np.count_nonzero(self._slot_of_row[:row] == slot)
        return self._keys[slot], int(self._counts[slot] + earlier)

    def advance(self) -> None:
        if self._keys:
            self._counts += np.bincount(self._slot_of_row + 1, minlength=len(self._keys) + 1)[1:]

    def _look_up(self, labels: Sequence[str]) -> None:
        self._labels = labels
        slots = map(self._slots.get, labels, repeat(-1))
        self._slot_of_label = np.fromiter(slots, np.intp, len(labels))
