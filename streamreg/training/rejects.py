"""Finds the rows that a model rejects, such as one that overflows only once it is squared."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from streamreg.table import Rows

REFUSED = "refused by model"
TOO_OLD = "too old"
INCOMPLETE = "missing "
"""Followed by the column's name."""

BadRows = dict[int, tuple[str, str]]
"""The reason and the detail of each, as `Batch.rejecting` takes them."""


def sparing_others(action: Callable[[Rows], None], rows: Rows) -> BadRows:
    """Call `action` on `rows`, in order, but for those that make it raise ValueError.

    A model takes a block whole or not at all, so halving a rejected block finds them.
    """
    numbers = range(rows.start, rows.stop) if isinstance(rows, slice) else rows
    try:
        if len(numbers):
            action(rows)
    except ValueError as error:
        detail = str(error)
    else:
        return {}
    if len(numbers) == 1:
        return {int(numbers[0]): (REFUSED, detail)}
    first, second = np.array_split(np.asarray(numbers, np.intp), 2)
    return sparing_others(action, first) | sparing_others(action, second)
