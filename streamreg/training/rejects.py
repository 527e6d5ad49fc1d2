"""Finds the rows that a model refuses, such as one that overflows only once it is squared."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from streamreg.sources.source import Batch, Reject
from streamreg.table import Rows

REFUSED = "refused by model"


def sparing_others(action: Callable[[Rows], None], batch: Batch, rows: Rows) -> list[Reject]:
    """Call `action` on `rows`, in order, but for those that make it raise ValueError.

    A model takes a block whole or not at all, so halving a refused block finds them.
    """
    try:
        action(rows)
    except ValueError as error:
        detail = str(error)
    else:
        return []
    numbers = np.arange(*rows.indices(len(batch.x))) if isinstance(rows, slice) else rows
    if len(numbers) > 1:
        first, second = np.array_split(numbers.astype(np.intp), 2)
        return sparing_others(action, batch, first) + sparing_others(action, batch, second)
    row = int(numbers[0])
    part, offset = batch.parts.labels[batch.parts.codes[row]], int(batch.offsets[row])
    return [Reject(REFUSED, detail, part, offset, batch.raw(row), row)]
