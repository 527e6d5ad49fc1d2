"""A table's cells as the values that JSON would hold: numbers, text and None."""

from __future__ import annotations

import math
import re

import numpy as np

from streamreg.kernels.text.record_cells import is_missing
from streamreg.sources.files.cells import Cells
from streamreg.sources.files.notation import Notation
from streamreg.sources.source import Objects

# Digits that a float would not keep: a leading zero, or too many.
CODE = re.compile(r"0\d+|-?\d{16,}", re.ASCII)
_INTEGER = re.compile(r"0|-?[1-9]\d{0,18}", re.ASCII)


def cell_values(cells: Cells, slot: int, place: int, notation: Notation | None) -> Objects:
    """With no `notation` the column holds words. Numbers keep their precision, and `NA` is None."""
    texts = cells.texts.get(slot)
    if notation is None:
        column = np.full(len(cells.offsets), None)
        read: list[object] = [label or None for label in texts.cells.labels] if texts else []
    else:
        values = cells.values[:, slot]
        column = values.astype(object)
        with np.errstate(invalid="ignore"):
            whole = (values == np.floor(values)) & (np.abs(values) <= 2.0**53)
        column[whole] = values[whole].astype(np.int64)
        numbers = notation.numbers(place, slot, cells) if texts else []
        read = list(map(_as_json, texts.cells.labels, numbers)) if texts else []
    if texts:
        column[texts.rows] = np.array(read, dtype=object)[texts.cells.codes]
    return column


def _as_json(text: str, value: float | None) -> object:
    if _INTEGER.fullmatch(text):
        return int(text)
    if is_missing(text):
        return None
    if text.lower() in ("true", "false"):
        return bool(value)
    return text if value is None or math.isinf(value) or CODE.fullmatch(text) else value
