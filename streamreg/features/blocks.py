"""A block between steps, where a one-hot column is still one code a row, and its way out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreg.features.passage import Passage
from streamreg.table import Floats, Table

# A block is expanded in slices of about this many values, which bounds its memory.
SLICE_VALUES = 1 << 21

Codes = NDArray[np.intp]


class Mode(Enum):
    """What a block does to the steps that it passes."""

    PREDICT = auto()  # Nothing: each row is a candidate for the next one.
    ADVANCE = auto()  # The rows follow one another, so lags move on.
    LEARN = auto()  # Categories are learned as well.


class Sparse(NamedTuple):
    """Columns of which a row has one: row i holds `values[i]`, or else 1, in `names[codes[i]]`."""

    codes: Codes
    names: Sequence[str]
    values: Floats | None = None


class StepBlock(NamedTuple):
    table: Table
    sparse: tuple[Sparse, ...] = ()
    t: Floats | None = None
    passage: Passage | None = None


def first_rows(codes: Codes, count: int, rows: Codes | None = None) -> tuple[Codes, Codes]:
    """The codes that occur, in order of first appearance, and the row at which each does."""
    never = np.iinfo(np.intp).max
    first = np.full(count, never)
    np.minimum.at(first, codes, np.arange(len(codes)) if rows is None else rows)
    used = np.flatnonzero(first < never)
    used = used[np.argsort(first[used])]
    return used, first[used]


def crossed(left: Sparse, right: Sparse) -> Sparse:
    """The pairs of categories that occur together."""
    count = len(right.names)
    pairs, codes = np.unique(left.codes * count + right.codes, return_inverse=True)
    names = [f"{left.names[pair // count]}*{right.names[pair % count]}" for pair in pairs.tolist()]
    return Sparse(codes, names)


def tables_of(block: StepBlock) -> Iterator[Table]:
    """The block's rows as tables of bounded size. An empty block gives one empty table."""
    rows = step = len(block.table)
    dense = len(block.table.names)

    def size(rows: int) -> int:
        return rows * (dense + sum(min(len(group.names), rows) for group in block.sparse))

    while block.sparse and step > 1 and size(step) > SLICE_VALUES:
        step = -(-step // 2)
    for start in range(0, rows or 1, step or 1):
        yield spread(block, slice(start, start + step))


def spread(block: StepBlock, rows: slice) -> Table:
    """These rows with a column for each sparse name that they use.

    The names come in order of first use, so that where a block is cut cannot change their order.
    """
    table = block.table.take(rows)
    if not block.sparse:
        check_distinct(table.names)
        return table
    every_row = np.arange(len(table))
    entries, firsts = [], []
    names: list[str] = []
    for group in block.sparse:
        at, codes = every_row, group.codes[rows]
        values: Floats | float = 1.0
        if group.values is not None:
            at = np.flatnonzero(group.values[rows])
            codes, values = codes[at], group.values[rows][at]
        used, first = first_rows(codes, len(group.names), at)
        place = np.zeros(len(group.names), np.intp)
        place[used] = len(names) + np.arange(len(used))
        entries.append((at, codes, place, values))
        names += [group.names[code] for code in used.tolist()]
        firsts.append(first)

    order = np.argsort(np.concatenate(firsts), kind="stable")
    all_names = (*table.names, *(names[k] for k in order.tolist()))
    check_distinct(all_names)
    dense, width = len(table.names), len(all_names)
    column = dense + np.argsort(order)
    matrix = np.zeros((len(table), width))
    matrix[:, :dense] = table.values
    for at, codes, place, values in entries:
        if len(at):
            matrix.ravel()[at * width + column[place][codes]] = values
    return Table(all_names, matrix, table.text, len(names))


def check_distinct(names: Sequence[Hashable]) -> None:
    if len(set(names)) < len(names):
        raise collision(name for name, count in Counter(names).items() if count > 1)


def collision(names: Iterable[Hashable]) -> ValueError:
    return ValueError(
        f"two different features would both be named {min(names, key=str)!r}; "
        f"rename the column or the category that looks like a derived name"
    )
