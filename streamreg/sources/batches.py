"""Batches that are taken a slice at a time, or made from the records of several."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamreg.sources.source import Batch, Source
from streamreg.table import Labels

Integers = NDArray[np.int64]


def batches_of(source: Source, timeout: float) -> Iterator[Batch | None]:
    """What each `read` gives until the end, at which the source is closed."""
    with closing(source), suppress(EOFError):
        while True:
            yield source.read(timeout)


def first_offsets(batch: Batch, row: int, reject: int) -> dict[str, int]:
    """For each part, the offset of its first record from this row and this reject on."""
    codes, first = batch.parts.codes[row:], {}
    for code, part in enumerate(batch.parts.labels if len(codes) else ()):
        if codes[at := (codes == code).argmax()] == code:
            first[part] = int(batch.offsets[row + at])
    for each in batch.rejects[reject:]:
        first[each.part] = min(each.offset, first.get(each.part, each.offset))
    return first


def offsets_by_part(parts: Labels, offsets: Integers) -> dict[str, list[int]]:
    codes = np.unique(parts.codes).tolist()
    return {parts.labels[code]: offsets[parts.codes == code].tolist() for code in codes}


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
