"""What may be a key, the keys of a block, and the view of the keys that have a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from itertools import compress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamreg.frames import is_frame
from streamreg.kernels.router import Router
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
    if isinstance(key, np.generic) and key.dtype.kind not in "mM":
        key = key.item()
    if isinstance(key, tuple):
        return tuple(checked_key(part, where) for part in key)
    if key is None or (isinstance(key, (float, date)) and key != key):
        raise ValueError(f"the key{where} is missing; every row needs one, given as key=")
    if type(key) in (str, int, bytes, bool, float) or isinstance(key, date):
        return key
    raise ValueError(
        f"the key{where} is a {type(key).__name__}; expected text, a number, bytes, a date or a "
        f"tuple of those"
    )


class BlockKeys:
    """Each row's slot or −1, and in `new` the keys without one, in the order of their rows."""

    def __init__(self, key: Any, rows: int, router: Router) -> None:
        self._labels, self._codes = _labels_and_codes(key, rows)
        given = len(self._labels if self._codes is None else self._codes)
        if given != rows:
            raise ValueError(f"key has {given} rows; expected {rows}, as the features have")
        try:
            self.slots: Codes = router.look_up(self._labels, self._codes)
        except TypeError:
            self._checked(np.arange(rows))
            raise
        self._unknown = np.flatnonzero(self.slots < 0)
        self.new = list(dict.fromkeys(self._of(self._unknown)))
        if not set(map(type, self.new)) <= {str, int}:
            self.new = list(dict.fromkeys(self._checked(self._unknown)))

    def look_again(self, router: Router) -> None:
        self.slots[self._unknown] = router.index.find(self._of(self._unknown))

    def _of(self, rows: Codes) -> list[Any]:
        codes = rows if self._codes is None else self._codes[rows]
        return list(map(self._labels.__getitem__, codes.tolist()))

    def _checked(self, rows: Codes) -> list[Any]:
        pairs = zip(self._of(rows), rows.tolist(), strict=True)
        return [checked_key(key, f" in row {row}") for key, row in pairs]


def _labels_and_codes(key: Any, rows: int) -> tuple[list[Any], Codes | None]:
    """Row i has the key `labels[codes[i]]`, or with no codes `labels[i]`."""
    if isinstance(key, Labels):
        if len(key.codes) and not 0 <= key.codes.min() <= key.codes.max() < len(key.labels):
            raise ValueError("key has a code that is not one of its labels")
        return _listed(key.labels), key.codes.astype(np.intp, copy=False)
    if isinstance(key, (str, bytes, tuple)) or not hasattr(key, "__len__"):
        return [checked_key(key)], np.zeros(rows, dtype=np.intp)
    if getattr(key, "ndim", 1) != 1 or is_frame(key) or isinstance(key, (set, dict)):
        raise ValueError("key is not one column; for several, give a list of tuples")
    if str(getattr(key, "dtype", "")).lower().startswith(("int", "uint")):
        numbers = np.asarray(key)
        if numbers.dtype.kind in "iu" and len(numbers):
            least, most = int(numbers.min()), int(numbers.max())
            if most - least < len(numbers) // 2 and most < 1 << 63:
                return list(range(least, most + 1)), numbers.astype(np.intp) - least
    return _listed(key), None


def _listed(column: Any) -> list[Any]:
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            column = getattr(column, method)()
    return column if type(column) is list else list(column)


class Models(Mapping[Any, Any]):
    """The keys that have a model, in the order of their first rows."""

    def __init__(self, router: Router, model_in: Callable[[int], Any]) -> None:
        self._router, self._model_in = router, model_in

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            raise KeyError(key)
        return self._model_in(self._router.slot_of(key))

    def __contains__(self, key: object) -> bool:
        return self._router.slot_of(key) >= 0

    def __iter__(self) -> Iterator[Any]:
        return iter(list(compress(self._router.index.keys, self._router.live())))

    def __len__(self) -> int:
        return int(np.count_nonzero(self._router.live()))

    def __repr__(self) -> str:
        return f"<the models of {len(self):,} keys>"
