"""One batch made from the records of several."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.sources.source import Batch
from streamreg.table import Labels, Table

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
    if not len(places):
        x = Table((), np.empty((0, 0)))
        return Batch(x, np.empty((0, 1)), Labels(none, []), none, bytes, rejects=rejects), is_row

    taken = [(batch, rows) for batch, chosen in parts if len(rows := chosen[chosen >= 0])]
    first, owners, items = taken[0][0], owners[is_row], items[is_row]

    def numbers(columns: list[Any]) -> Any:
        if columns[0] is None:
            return None
        pieces = [column[rows] for column, (_, rows) in zip(columns, taken, strict=True)]
        return np.concatenate(pieces)[places]

    def text(columns: list[Labels], distinct: bool = True) -> Labels:
        pieces = [column.take(rows) for column, (_, rows) in zip(columns, taken, strict=True)]
        return _joined(pieces, distinct).take(places)

    batches = [batch for batch, _ in taken]
    categories = {name: text([b.x.text[name] for b in batches]) for name in first.x.text}
    batch = Batch(
        x=Table(first.x.names, numbers([b.x.values for b in batches]), categories),
        y=numbers([b.y for b in batches]),
        parts=text([b.parts for b in batches]),
        offsets=numbers([b.offsets for b in batches]),
        raw=lambda row: parts[owners[row]][0].raw(int(items[row])),
        w=numbers([b.w for b in batches]),
        t=numbers([b.t for b in batches]),
        tags={name: text([b.tags[name] for b in batches], False) for name in first.tags},
        rejects=rejects,
    )
    return batch, is_row


def _joined(columns: list[Labels], distinct: bool) -> Labels:
    """Ids are nearly all different, so for them it is not worth finding those that are not."""
    if not distinct:
        labels = [text for column in columns for text in column.tolist()]
        return Labels(np.arange(len(labels)), labels)
    codes: dict[str, int] = {}
    pieces = [
        np.array([codes.setdefault(label, len(codes)) for label in column.labels])[column.codes]
        for column in columns
    ]
    return Labels(np.concatenate(pieces), list(codes))
