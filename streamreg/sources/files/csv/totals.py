"""Finds the rows that close a spreadsheet by summing up the others."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.sources.files.cells import Cells, RejectReason
from streamreg.sources.files.csv.scanning import Scanned
from streamreg.table import Floats

_CLOSING_WORD = re.compile(r"((?:grand )?totals?|sum|average):?", re.IGNORECASE)
_FOOTER_ROWS = 5
_SPREADSHEET_LINES = 1 << 20
# A spreadsheet adds up its numbers before it rounds them for the file.
_TOLERANCE = 1e-3
_MEAN_TOLERANCE = 0.02


@dataclass(frozen=True)
class ColumnTotals:
    """Of some rows' values, by column."""

    sum: Floats
    count: NDArray[np.int64]
    low: Floats
    high: Floats

    @classmethod
    def of(cls, values: Floats) -> ColumnTotals:
        low = np.fmin.reduce(values, axis=0, initial=np.inf)
        high = np.fmax.reduce(values, axis=0, initial=-np.inf)
        return cls(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0), low, high)

    def merge(self, other: ColumnTotals) -> ColumnTotals:
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return ColumnTotals(self.sum + other.sum, self.count + other.count, low, high)

    def summed_by(self, row: Floats) -> NDArray[np.bool_]:
        return agree(row, self.sum)

    def averaged_by(self, row: Floats) -> NDArray[np.bool_]:
        """Whether each number is the mean, to as many decimals as it has."""
        decimals = sum(row != np.round(row, places) for places in range(8))
        tolerance = np.fmin(0.51 * 10.0**-decimals, _MEAN_TOLERANCE * (self.high - self.low))
        return np.abs(row - self.sum / self.count) < tolerance

    def dwarfed_by(self, row: Floats) -> NDArray[np.bool_]:
        largest = np.where(self.count, np.fmax(np.abs(self.low), np.abs(self.high)), 0)
        return np.abs(row) > 2 * largest


def agree(values: Floats, sums: Floats) -> NDArray[np.bool_]:
    return np.abs(values - sums) < _TOLERANCE * np.abs(values)


def are_sums(agreeing: NDArray[np.bool_], stand_out: NDArray[np.bool_]) -> Any:
    """Two columns or more must agree, and one stand out, as small numbers can agree by chance."""
    return (agreeing.sum(axis=-1) >= 2) & (agreeing & stand_out).any(axis=-1)


def sound_values(cells: Cells) -> Floats:
    return np.delete(cells.values, list(cells.faults), axis=0)


@np.errstate(all="ignore")
def reject_closing(head: bytes, last: Scanned, earlier: Iterable[Floats]) -> int | None:
    """Add the totals to the faults of a file's `last` cells. `earlier` gives the values before.

    A row may say Total, unless rows near it or at the file's `head` do, or just hold the sums.
    Returns the line from which rows were rejected on little more than their word, if any were.
    """
    cells, words = last.cells, dict[int, str]()
    for row in range(len(cells.offsets))[: -_FOOTER_ROWS - 1 : -1]:
        word = next(filter(None, map(_CLOSING_WORD.fullmatch, last.texts(row))), None)
        others = word and head + last.data[: last.records[row, 0]]
        if word and others and word[1].encode() not in others:
            words[row] = word[1]
        elif row not in cells.faults and not np.isnan(cells.values[row]).all():
            break
    sound = sound_values(cells)

    @cache
    def before() -> ColumnTotals:
        blocks = earlier if cells.offsets[-1] <= _SPREADSHEET_LINES else ()
        return reduce(ColumnTotals.merge, map(ColumnTotals.of, blocks), ColumnTotals.of(sound[:0]))

    def near(end: int) -> ColumnTotals:
        return ColumnTotals.of(sound[: end - sum(fault < end for fault in cells.faults)])

    final = cells.values[row]
    if row not in words and row not in cells.faults and near(row).dwarfed_by(final).any():
        above = near(row).merge(before())
        if are_sums(above.summed_by(final), above.dwarfed_by(final)):
            words[row] = ""
    if not words:
        return None

    first = min(words)
    above = near(first).merge(before())
    if all(word.lower() == "average" for word in words.values()):
        # Unlike a total, an average among the rows does a fit no harm, so it must prove itself.
        means = above.averaged_by(cells.values[first]).sum()
        varying = ((above.high > above.low) & ~np.isnan(cells.values[first])).sum()
        if means < max(1, min(varying, 2), varying / 2):
            return None
    for row, said in words.items():
        why = (
            f"says {said!r}, so it sums up other rows"
            if said
            else "holds the sums of the rows above"
        )
        cells.faults[row] = RejectReason("totals row", f"it closes the file and {why}")
    is_sure = any(above.summed_by(cells.values[row]).any() for row in words)
    return None if is_sure else int(cells.offsets[first])
