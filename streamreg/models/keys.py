"""What may be a key, and the keys of a block."""

from __future__ import annotations

from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.table import Labels

Codes = NDArray[np.intp]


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


def keys_of_block(key: Any, rows: int) -> tuple[list[Any], Codes]:
    """`(labels, codes)`, where row i has the key `labels[codes[i]]`. One key serves all rows."""
    if isinstance(key, Labels):
        labels, codes = key.labels, key.codes.astype(np.intp, copy=False)
    elif isinstance(key, (str, bytes, tuple)) or not hasattr(key, "__len__"):
        labels, codes = [checked_key(key)], np.zeros(rows, dtype=np.intp)
    elif getattr(key, "ndim", 1) != 1 or hasattr(key, "columns") or isinstance(key, (set, dict)):
        raise ValueError("key is not one column; for several, give a list of tuples")
    else:
        labels, codes = _factorized(key)
    if len(codes) != rows:
        raise ValueError(f"key has {len(codes)} rows; expected {rows}, as the features have")
    return labels if type(labels) is list else list(labels), codes


def _factorized(column: Any) -> tuple[Any, Codes]:
    if str(getattr(column, "dtype", "")).lower().startswith(("int", "uint")):
        numbers = np.asarray(column)
        if numbers.dtype.kind in "iu" and len(numbers):
            least, most = int(numbers.min()), int(numbers.max())
            if most - least < len(numbers) and most < 1 << 63:
                return range(least, most + 1), numbers.astype(np.intp) - least
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            column = getattr(column, method)()
            break
    return column, np.arange(len(column))
