"""What may be a key, the keys of a block, and the view of the keys that have a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from itertools import compress
from numbers import Integral
from typing import Any, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamreg.atomic import reading
from streamreg.frames import is_frame
from streamreg.kernels.base.lock import Lock
from streamreg.kernels.keyed.index import KeyIndex, are_plain
from streamreg.kernels.keyed.router import Router
from streamreg.table import Labels

Codes = NDArray[np.intp]


class KeyScore(msgspec.Struct, frozen=True):
    """A key's test-then-train error with a half-life of 50 of its rows, and its count of rows."""

    key: Any
    rmse: float
    rows: int


def checked_key(key: Any, where: str = "") -> Any:
    """`key` as a plain value, which can be saved and is equal to itself."""
    if type(key) is str or type(key) is int:
        return key
    if isinstance(key, np.datetime64):
        key = _plain_time(key)
    elif isinstance(key, np.generic) and key.dtype.kind != "m":
        key = key.item()
    if isinstance(key, tuple):
        return tuple(checked_key(part, where) for part in key)
    if key is None or (isinstance(key, (float, date)) and key != key):
        raise ValueError(f"the key{where} is missing; every row needs one, given as key=")
    if type(key) in (str, int, bytes, bool, float) or isinstance(key, (date, np.datetime64)):
        return key
    raise ValueError(
        f"the key{where} is a {type(key).__name__}; expected text, a number, bytes, a date or a "
        f"tuple of those"
    )


def checked_count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} is {value!r}; expected a positive whole number")
    return int(value)


def _plain_time(time: np.datetime64) -> Any:
    """A date or a datetime, if either can hold it, or None for NaT."""
    plain = time.item()
    if isinstance(plain, int):
        coarse = time.astype("datetime64[us]")
        plain = coarse.item() if coarse == time else plain
    return time if isinstance(plain, int) else plain


def as_known(key: Any, index: KeyIndex) -> Any:
    """A numpy time as `index` has it. The first release kept one in nanoseconds as a number."""
    if not isinstance(key, np.datetime64):
        return key
    in_nanoseconds = np.datetime_data(key.dtype)[0] == "ns"
    return key.item() if in_nanoseconds and index.slot_of(key.item()) >= 0 else _plain_time(key)


def renamed(index: KeyIndex, rename: Callable[[Any], Any]) -> KeyIndex:
    index = KeyIndex(map(rename, index.keys))
    if index.has_repeats():
        raise ValueError("two keys would become one")
    return index


class HasIndex(Protocol):
    index: KeyIndex


class BlockKeys:
    """Each row's slot or −1, and in `unknown` the rows without one, whose keys are checked.

    Row i has the key `labels[codes[i]]`, or with no labels the number `codes[i]`.
    """

    def __init__(self, labels: list[Any] | None, codes: Codes, owner: HasIndex) -> None:
        index, rows = owner.index, len(codes)
        # Asking for every label in turn is quicker than for each row's, if there are no more.
        every = np.arange(len(labels)) if labels is not None and len(labels) <= rows else None
        try:
            found = index.find(labels, codes if every is None else every)
        except TypeError:
            _checked(labels, codes, np.arange(rows), index)
            raise
        self.slots: Codes = found if every is None else found[codes]
        self.unknown = np.flatnonzero(self.slots < 0)
        self.labels, self.codes = labels, codes[self.unknown]
        if labels is None or (every is not None and are_plain(labels, every[found < 0])):
            return
        if not are_plain(labels, self.codes):
            # A key may be known in its plain form.
            self.labels = _checked(labels, self.codes, self.unknown, index)
            found = index.find(self.labels, np.arange(len(self.unknown)))
            self.slots[self.unknown] = found
            self.codes = np.flatnonzero(found < 0)
            self.unknown = self.unknown[self.codes]

    def fill(self, complete: Any, admit: Callable[[Any, Codes], Codes], owner: Any) -> None:
        """Have `admit` add the new keys to `owner.index`. Only `complete` rows count, if given."""
        if not len(self.unknown):
            return
        if complete is None:
            self.slots[self.unknown] = admit(self.labels, self.codes)
        elif len(learned := self.codes[complete[self.unknown]]):
            admit(self.labels, learned)
            self.slots[self.unknown] = owner.index.find(self.labels, self.codes)

    def count_new(self) -> int:
        codes = np.unique(self.codes).tolist()
        return len(codes if self.labels is None else {self.labels[code] for code in codes})


def read_keys(key: Any, rows: int, index: KeyIndex) -> tuple[list[Any] | None, Codes]:
    """The labels and codes of what was given as `key=` with a block."""
    if isinstance(key, np.ndarray) and key.dtype.kind == "M" and key.ndim == 1:
        times, places = np.unique(key, return_inverse=True)
        key = Labels(places, [as_known(time, index) for time in times])
    labels, codes = _labels_and_codes(as_known(key, index), rows)
    if len(codes) != rows:
        raise ValueError(f"key has {len(codes)} rows; expected {rows}, as the features have")
    return labels, codes


def listed_keys(key: Any, rows: int) -> list[Any]:
    """Each row's key as a plain value."""
    labels, codes = read_keys(key, rows, KeyIndex())
    keys: list[Any] = codes.tolist()
    if labels is None:
        return keys
    keys = list(map(labels.__getitem__, keys))
    if are_plain(labels, codes):
        return keys
    return [checked_key(each, f" in row {row}") for row, each in enumerate(keys)]


def _checked(labels: Any, codes: Codes, rows: Codes, index: KeyIndex) -> list[Any]:
    pairs = zip(codes.tolist(), rows.tolist(), strict=True)
    return [checked_key(as_known(labels[code], index), f" in row {row}") for code, row in pairs]


def _labels_and_codes(key: Any, rows: int) -> tuple[list[Any] | None, Codes]:
    if isinstance(key, Labels):
        if len(key.codes) and not 0 <= key.codes.min() <= key.codes.max() < len(key.labels):
            raise ValueError("key has a code that is not one of its labels")
        labels = key.labels if type(key.labels) is list else _listed(key.labels)
        return labels, np.ascontiguousarray(key.codes, dtype=np.intp)
    if isinstance(key, (str, bytes, tuple)) or not hasattr(key, "__len__"):
        return [checked_key(key)], np.zeros(rows, dtype=np.intp)
    if getattr(key, "ndim", 1) != 1 or is_frame(key) or isinstance(key, (set, dict)):
        raise ValueError("key is not one column; for several, give a list of tuples")
    if str(getattr(key, "dtype", "")).lower().startswith(("int", "uint")):
        numbers = np.asarray(key)
        whole = numbers.dtype.kind in "iu" and not np.ma.is_masked(key)
        if whole and numbers.max(initial=0) <= np.iinfo(np.intp).max:
            return None, np.ascontiguousarray(numbers, dtype=np.intp)
    labels = _listed(key)
    return labels, np.arange(len(labels))


def _listed(column: Any) -> list[Any]:
    if type(column) is list:
        # The index reads it unchecked, while a key's __hash__ or another thread may change it.
        return column.copy()
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(column, method):
            column = getattr(column, method)()
    return column if type(column) is list else list(column)


class Models(Mapping[Any, Any]):
    """The keys that have a model, in the order of their first rows."""

    def __init__(self, router: Router, model_in: Callable[[int], Any], lock: Lock) -> None:
        self._call_lock = lock
        self._router, self._model_in = router, model_in

    @reading
    def __getitem__(self, key: Any) -> Any:
        slot = self._slot_of(key)
        if slot < 0:
            raise KeyError(key)
        return self._model_in(slot)

    @reading
    def __contains__(self, key: object) -> bool:
        return self._slot_of(key) >= 0

    def _slot_of(self, key: Any) -> int:
        return self._router.slot_of(as_known(key, self._router.index))

    @reading
    def __iter__(self) -> Iterator[Any]:
        return iter(list(compress(self._router.index.keys, self._router.live())))

    @reading
    def __len__(self) -> int:
        return int(np.count_nonzero(self._router.live()))

    def __repr__(self) -> str:
        return f"<the models of {len(self):,} keys>"
