"""Joins columns of encoded cells into lines, with no object for a cell."""

from typing import Any

import numpy as np
from cython.cimports.libc.string import memcpy


def joined(glue: list[bytes], columns: list[Any], rows: int) -> bytes:
    """Each line is `glue[0]`, a cell of the first column, `glue[1]`, and so on.

    A column is either its cells with commas between them, or a list of texts with each row's
    index in it.
    """
    if len(glue) != len(columns) + 1:
        raise ValueError("expected glue before each column and after the last")
    texts = [column if isinstance(column, bytes) else column[0] for column in columns]
    size = rows * sum(map(len, glue))
    # A column's indices, or in its first place how far its commas have been read.
    places = np.zeros((len(columns), rows + 1), dtype=np.intp)
    for j, column in enumerate(columns):
        if isinstance(column, bytes):
            size += len(column)
        elif rows:
            if len(column[1]) != rows or np.min(column[1]) < 0:
                raise ValueError("expected an index from 0 up for each row")
            size += np.array([len(text) for text in column[0]])[column[1]].sum()
            places[j, :rows] = column[1]
    lines = bytearray(size)
    return bytes(memoryview(lines)[: _fill(lines, glue, texts, places, rows)])


def _fill(out: Any, glue: list[bytes], texts: list[Any], places: Any, rows: int) -> int:
    at = 0
    for row in range(rows):
        for j in range(len(texts)):
            at += _put(out + at, glue[j])
            if type(texts[j]) is not bytes:
                labels = texts[j]
                at += _put(out + at, labels[places[j, row]])
                continue
            cells, k = texts[j], places[j, 0]
            while cells[k] != ord(",") and cells[k]:
                out[at] = cells[k]
                at, k = at + 1, k + 1
            places[j, 0] = k + (cells[k] != 0)
        at += _put(out + at, glue[len(texts)])
    return at


def _put(out: Any, text: bytes) -> int:
    data = text
    memcpy(out, data, len(text))
    return len(text)
