"""Finds the rows of a spreadsheet that sum up others: at its end, and under each group."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.sources.files.cells import Cells, Fault
from streamreg.table import Floats

_CLOSING_WORD = re.compile(r"((?:grand )?totals?|sum|average):?", re.IGNORECASE)
# These count only where the numbers bear them out.
_SUM_WORDS = ("total", "sum")
_GROUP_WORDS = (*_SUM_WORDS, "average", "mean")
_GROUP_WORD = re.compile(rf"\b(?:sub)?({'|'.join(_GROUP_WORDS)})s?\b", re.IGNORECASE)
_SUM_CELL = re.compile(r"\b(?:(?:sub)?totals?|sum):?$", re.IGNORECASE)
_TOWER = 20
_PROOF = 3
_FOOTER_ROWS = 5
_ROWS_SUMMED = 2000
GROUPS_JUDGED = 100
_SPREADSHEET_LINES = 1 << 20
# A spreadsheet adds up its numbers before it rounds them for the file.
_TOLERANCE = 1e-3
_MEAN_TOLERANCE = 0.02

Label = tuple[int, str]
"""A column, and the word by which it marks the rows of subtotals."""


@dataclass(frozen=True)
class Scanned:
    """Some records' cells, and the text that `records` gives their places in."""

    cells: Cells
    data: bytes
    records: Any
    split: Callable[[str], list[str]]

    def texts(self, row: int) -> list[str]:
        line = self.data[self.records[row, 0] : self.records[row, 1]]
        return self.split(line.decode(errors="replace"))

    def labelled(self) -> Iterator[tuple[int, set[Label]]]:
        """The rows that have a word for totals."""
        starts = mentions(self.data[: self.records[-1, 0]])
        for row in np.unique(self.records[:, 0].searchsorted(starts, "right") - 1).tolist():
            found = enumerate(map(_GROUP_WORD.search, self.texts(row)))
            if labels := {(place, word[1].lower()) for place, word in found if word}:
                yield row, labels


def mentions(data: bytes) -> list[int]:
    """Where a word for totals may be. One search for each word is the quickest."""
    text = data.lower()
    words = [word.encode() for word in _GROUP_WORDS if word.encode() in text]
    return [found.start() for word in words for found in re.finditer(word + rb"s?\b", text)]


@dataclass(frozen=True)
class _Summary:
    """Of some rows' values, by column."""

    sum: Floats
    count: NDArray[np.int64]
    low: Floats
    high: Floats

    @classmethod
    def of(cls, values: Floats) -> _Summary:
        low = np.fmin.reduce(values, axis=0, initial=np.inf)
        high = np.fmax.reduce(values, axis=0, initial=-np.inf)
        return cls(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0), low, high)

    def merge(self, other: _Summary) -> _Summary:
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return _Summary(self.sum + other.sum, self.count + other.count, low, high)

    def summed_by(self, row: Floats) -> NDArray[np.bool_]:
        return _agree(row, self.sum)

    def averaged_by(self, row: Floats) -> NDArray[np.bool_]:
        """Whether each number is the mean, to as many decimals as it has."""
        decimals = sum(row != np.round(row, places) for places in range(8))
        tolerance = np.fmin(0.51 * 10.0**-decimals, _MEAN_TOLERANCE * (self.high - self.low))
        return np.abs(row - self.sum / self.count) < tolerance

    def dwarfed_by(self, row: Floats) -> NDArray[np.bool_]:
        largest = np.where(self.count, np.fmax(np.abs(self.low), np.abs(self.high)), 0)
        return np.abs(row) > 2 * largest


def _agree(values: Floats, sums: Floats) -> NDArray[np.bool_]:
    return np.abs(values - sums) < _TOLERANCE * np.abs(values)


def _are_sums(agree: NDArray[np.bool_], stand_out: NDArray[np.bool_]) -> Any:
    """Two columns or more must agree, and one stand out, as small numbers can agree by chance."""
    return (agree.sum(axis=-1) >= 2) & (agree & stand_out).any(axis=-1)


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
    def before() -> _Summary:
        blocks = earlier if cells.offsets[-1] <= _SPREADSHEET_LINES else ()
        return reduce(_Summary.merge, map(_Summary.of, blocks), _Summary.of(sound[:0]))

    def near(end: int) -> _Summary:
        return _Summary.of(sound[: end - sum(fault < end for fault in cells.faults)])

    final = cells.values[row]
    if row not in words and row not in cells.faults and near(row).dwarfed_by(final).any():
        above = near(row).merge(before())
        if _are_sums(above.summed_by(final), above.dwarfed_by(final)):
            words[row] = ""
    if not words:
        return None

    first = min(words)
    above = near(first).merge(before())
    if all(word.lower() == "average" for word in words.values()):
        # Unlike a total, an average among the rows does a fit no harm, so it must prove itself.
        agree = above.averaged_by(cells.values[first]).sum()
        varying = ((above.high > above.low) & ~np.isnan(cells.values[first])).sum()
        if agree < max(1, min(varying, 2), varying / 2):
            return None
    for row, word in words.items():
        why = (
            f"says {word!r}, so it sums up other rows" if word else "holds the sums of those above"
        )
        cells.faults[row] = Fault("totals row", f"it closes the file and {why}")
    is_sure = any(above.summed_by(cells.values[row]).any() for row in words)
    return None if is_sure else int(cells.offsets[first])


@np.errstate(all="ignore")
def subtotal_labels(head: Scanned) -> set[Label]:
    """The labels of which most rows sum up the group above them, or the group below."""
    values = head.cells.values.copy()
    values[list(head.cells.faults)] = np.nan
    labelled = dict(islice(head.labelled(), GROUPS_JUDGED))
    edges = [-1, *labelled, len(values)]
    groups = [values[start + 1 : end] for start, end in pairwise(edges)]
    found = set()
    for step in 1, -1:
        evidence: defaultdict[Label, list[int]] = defaultdict(list)
        group = values[:0]
        for row, nearest in zip(list(labelled)[::step], groups[::step], strict=False):
            # A total and an average may follow the same group.
            group = nearest if len(nearest) else group
            for label in labelled[row] if len(group) > 1 else ():
                evidence[label].append(_evidence(values[row], group, label[1] in _SUM_WORDS))
        found |= {
            label
            for label, points in evidence.items()
            if sum(points) >= _PROOF and 2 * np.count_nonzero(points) > len(points)
        }
    return found


def _evidence(row: Floats, group: Floats, says_sum: bool) -> int:
    """Points towards `_PROOF`. Small whole numbers, and one column alone, often agree by chance."""
    summary = _Summary.of(group)
    sums, means = summary.summed_by(row), summary.averaged_by(row)
    agree = sums if says_sum else means
    if not agree.any():
        return 0
    # A column that is zero in all but one of the rows agrees too easily.
    is_exact = (row % 1 != 0) | (says_sum & (np.abs(row) >= 100))
    is_exact &= (row != summary.high) & (row != summary.low)
    signs = [is_exact, summary.dwarfed_by(row)]
    points = sum(bool((agree & sign).any()) for sign in signs)
    if (sums | means).sum() < 2:
        return points
    return _PROOF if points and says_sum else 1 + points


def reject_subtotals(block: Scanned, labels: set[Label]) -> None:
    for row, own in block.labelled():
        for place, _ in own & labels:
            detail = f"it says {block.texts(row)[place][:60]!r}, as do rows that sum up a group"
            block.cells.faults[row] = Fault("totals row", detail)


def reject_towering(block: Scanned, slot: int) -> None:
    """A group too long for the head to show its sum has a total that towers over all its rows."""
    sizes = np.abs(block.cells.values[:, slot])
    sizes[list(block.cells.faults)] = np.nan
    largest = int((sizes == np.fmax.reduce(sizes)).argmax())
    if len(sizes) < _TOWER**2 or not any(map(_SUM_CELL.search, block.texts(largest))):
        return
    rows = [row for row, _ in block.labelled() if any(map(_SUM_CELL.search, block.texts(row)))]
    others = np.fmax.reduce(np.delete(sizes, rows), initial=0)
    for row in rows if len(rows) * _TOWER**2 <= len(sizes) else ():
        if sizes[row] > _TOWER * others > 0:
            detail = "it says that it is a total, and is far larger than the rows around it"
            block.cells.faults[row] = Fault("totals row", detail)


@np.errstate(all="ignore")
def unlabelled_subtotals(cells: Cells) -> list[int]:
    """The lines of the first two rows in turn that hold the sums of the rows above, or none."""
    faults = [row for row in cells.faults if row < _ROWS_SUMMED]
    values = np.delete(cells.values[:_ROWS_SUMMED], faults, axis=0)
    lines = np.delete(cells.offsets[:_ROWS_SUMMED], faults)
    found = []
    for _ in range(2):
        sums, largest = np.nancumsum(values[:-1], axis=0), np.fmax.accumulate(np.abs(values[:-1]))
        rows = values[1:]
        are_sums = np.flatnonzero(_are_sums(_agree(rows, sums), np.abs(rows) > 2 * largest))
        if not len(are_sums):
            return []
        found.append(int(lines[are_sums[0] + 1]))
        values, lines = values[are_sums[0] + 2 :], lines[are_sums[0] + 2 :]
    return found
