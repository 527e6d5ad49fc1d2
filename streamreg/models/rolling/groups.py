"""Sorts a table's rows into the series of its keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.kernels.exact.rolling import grouped
from streamreg.kernels.keyed.index import KeyIndex

Codes = NDArray[np.intp]


def renumbered(numbers: NDArray[Any]) -> Codes:
    """Equal numbers get equal codes, from 0 to at most as many as there are rows."""
    numbers = np.ascontiguousarray(numbers, np.intp)
    if numbers.min(initial=0) >= 0 and numbers.max(initial=0) <= len(numbers):
        return numbers
    return KeyIndex().find(None, numbers, len(numbers))  # type: ignore[no-any-return]


def combined(columns: Sequence[Codes], rows: int) -> Codes:
    """A code for each combination of these codes, and −1 where one of them is."""
    codes = columns[0] if columns else np.zeros(rows, np.intp)
    for more in columns[1:]:
        pairs = codes.astype(np.intp) * (int(more.max(initial=0)) + 1) + more
        codes = np.where((codes < 0) | (more < 0), -1, renumbered(pairs))
    return codes


def group_rows(codes: Codes) -> tuple[Codes, Codes]:
    """The rows, code by code and otherwise in order, and where each code's end. −1 is no code."""
    return grouped(np.ascontiguousarray(codes, np.intp), int(codes.max(initial=-1)) + 1)
