"""Finds the rows of a spreadsheet that sum up a group of others."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from streamreg.errors import StreamregError
from streamreg.sources.files.cells import Cells, RejectReason
from streamreg.sources.files.csv.scanning import Scan, Scanned
from streamreg.sources.files.csv.totals import ColumnTotals, agree, are_sums
from streamreg.sources.files.stream import HEAD_BYTES, Stream
from streamreg.table import Floats

# These count only where the numbers bear them out.
_SUM_WORDS = ("total", "sum")
_GROUP_WORDS = (*_SUM_WORDS, "average", "mean")
_GROUP_WORD = re.compile(rf"\b(?:sub)?({'|'.join(_GROUP_WORDS)})s?\b", re.IGNORECASE)
_SUM_CELL = re.compile(r"\b(?:(?:sub)?totals?|sum):?$", re.IGNORECASE)
_GROUPS_JUDGED = 100
_ROWS_SUMMED = 2000
_PROOF = 3
_TOWER = 20

Label = tuple[int, str]
"""A column, and the word by which it marks the rows of subtotals."""


class Subtotals:
    """The head of a file shows how its subtotals are labelled, wherever reading began."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._first = stream.mark
        self._mentions = 0
        self._labels: set[Label] | None = None

    def reject(self, block: Scanned, scan: Scan) -> None:
        """Add them to the faults of `block`, which the stream has yet to take."""
        room = HEAD_BYTES - len(self._stream.head)
        is_open = room and self._mentions < _GROUPS_JUDGED
        more = len(_mentions(block.data[:room])) if is_open else 0
        self._mentions += more
        if self._labels is None or more:
            is_plain_start = not more and self._stream.mark == self._first
            head = block if is_plain_start else self._head(block.data[:room], scan)
            self._labels = set() if is_plain_start else _proven_labels(head)
            _reject_labelled(head, self._labels)
            if lines := _unlabelled_subtotals(head.cells):
                raise StreamregError(
                    f"{self._stream.name}:{lines[0]} holds the totals of the rows above it, and so "
                    f"does line {lines[1]}. Remove such rows, or write Total in a cell of each"
                )
        _reject_labelled(block, self._labels)

    def _head(self, more: bytes, scan: Scan) -> Scanned:
        data = bytes(self._stream.head[self._first.size :]) + more
        data = data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1] or b"\n"
        return replace(scan, time_slot=-1).of(data, len(data), False, self._first.line, len(data))


def _labelled(block: Scanned) -> Iterator[tuple[int, set[Label]]]:
    """The rows that have a word for totals."""
    starts = _mentions(block.data[: block.records[-1, 0]])
    for row in np.unique(block.records[:, 0].searchsorted(starts, "right") - 1).tolist():
        found = enumerate(map(_GROUP_WORD.search, block.texts(row)))
        if labels := {(place, word[1].lower()) for place, word in found if word}:
            yield row, labels


def _mentions(data: bytes) -> list[int]:
    """Where a word for totals may be. One search for each word is the quickest."""
    text = data.lower()
    words = [word.encode() for word in _GROUP_WORDS if word.encode() in text]
    return [found.start() for word in words for found in re.finditer(word + rb"s?\b", text)]


@np.errstate(all="ignore")
def _proven_labels(head: Scanned) -> set[Label]:
    """The labels of which most rows sum up the group above them, or the group below."""
    values = head.cells.values.copy()
    values[list(head.cells.faults)] = np.nan
    labelled = dict(islice(_labelled(head), _GROUPS_JUDGED))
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
    summary = ColumnTotals.of(group)
    sums, means = summary.summed_by(row), summary.averaged_by(row)
    agreeing = sums if says_sum else means
    if not agreeing.any():
        return 0
    # A column that is zero in all but one of the rows agrees too easily.
    is_exact = (row % 1 != 0) | (says_sum & (np.abs(row) >= 100))
    is_exact &= (row != summary.high) & (row != summary.low)
    signs = [is_exact, summary.dwarfed_by(row)]
    points = sum(bool((agreeing & sign).any()) for sign in signs)
    if (sums | means).sum() < 2:
        return points
    return _PROOF if points and says_sum else 1 + points


def _reject_labelled(block: Scanned, labels: set[Label]) -> None:
    for row, own in _labelled(block) if labels else ():
        for place, _ in own & labels:
            detail = f"it says {block.texts(row)[place][:60]!r}, as do rows that sum up a group"
            block.cells.faults[row] = RejectReason("totals row", detail)


def reject_towering(block: Scanned, slot: int) -> None:
    """A group too long for the head to show its sum has a total that towers over all its rows."""
    sizes = np.abs(block.cells.values[:, slot])
    sizes[list(block.cells.faults)] = np.nan
    largest = int((sizes == np.fmax.reduce(sizes)).argmax())
    if len(sizes) < _TOWER**2 or not any(map(_SUM_CELL.search, block.texts(largest))):
        return
    rows = [row for row, _ in _labelled(block) if any(map(_SUM_CELL.search, block.texts(row)))]
    others = np.fmax.reduce(np.delete(sizes, rows), initial=0)
    for row in rows if len(rows) * _TOWER**2 <= len(sizes) else ():
        if sizes[row] > _TOWER * others > 0:
            detail = "it says that it is a total, and is far larger than the rows around it"
            block.cells.faults[row] = RejectReason("totals row", detail)


@np.errstate(all="ignore")
def _unlabelled_subtotals(cells: Cells) -> list[int]:
    """The lines of the first two rows in turn that hold the sums of the rows above, or none."""
    faults = [row for row in cells.faults if row < _ROWS_SUMMED]
    values = np.delete(cells.values[:_ROWS_SUMMED], faults, axis=0)
    lines = np.delete(cells.offsets[:_ROWS_SUMMED], faults)
    found = []
    for _ in range(2):
        sums, largest = np.nancumsum(values[:-1], axis=0), np.fmax.accumulate(np.abs(values[:-1]))
        rows = values[1:]
        hits = np.flatnonzero(are_sums(agree(rows, sums), np.abs(rows) > 2 * largest))
        if not len(hits):
            return []
        found.append(int(lines[hits[0] + 1]))
        values, lines = values[hits[0] + 2 :], lines[hits[0] + 2 :]
    return found
