"""One batch made from the records of several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamreg.sources.source import Batch

Integers = NDArray[np.int64]


def gathered(
    parts: Sequence[tuple[Batch, Integers]], order: Integers
) -> tuple[Batch, NDArray[np.bool_]]:
    """The items of all the parts, taken in `order`, and which of them are rows.

    Item i of a batch is its row i, or else its reject ~i.
    """
    none = np.empty(0, dtype=np.int64)
    items = np.concatenate([none, *(chosen for _, chosen in parts)])
    owners = np.repeat(np.arange(len(parts)), [len(chosen) for _, chosen in parts])[order]
    is_row = items[order] >= 0
    places = (np.cumsum(items >= 0) - 1)[order][is_row]
    items = items[order]
    rejects = [
        parts[owners[at]][0].rejects[~items[at]].after(at - earlier)
        for earlier, at in enumerate(np.flatnonzero(~is_row).tolist())
    ]
    rows = Batch.concat([batch.take(chosen[chosen >= 0]) for batch, chosen in parts])
    return replace(rows.take(places), rejects=rejects), is_row
