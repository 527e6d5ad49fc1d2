"""Applies a run's `Selection` to a block of records, before any of them has been rejected."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamreg.kernels.base.limits import NO_FIELD_BITS
from streamreg.sources.missing import codes_of, spell_number
from streamreg.sources.selection import FAILS, NO_FIELD
from streamreg.sources.source import EXCLUSIONS, NOT_SELECTED, SKIPPED, Batch, Fields, Why
from streamreg.table import Floats


def only_ranged(fields: Fields) -> tuple[str, ...]:
    """The columns that are read as numbers for their range alone."""
    numeric = set(fields.features or ()) - set(fields.categorical)
    read = {*numeric, *fields.targets, fields.weight, fields.time}
    return tuple(name for name in fields.selection.ranged if name not in read)


def select(
    batch: Batch,
    fields: Fields,
    numbers: Mapping[str, Floats],
    verdicts: Mapping[str, NDArray[np.int8]],
    unread: Collection[int],
) -> tuple[Batch, dict[int, Why]]:
    """`batch`, which has a row for every record, with its `excluded`; and the rows to reject.

    `numbers` are the columns of `only_ranged`, and `verdicts` those of the conditions. The `unread`
    rows are of records that have no cells, so no condition can tell what they were.
    """
    selection = fields.selection
    bad = _out_of_range(batch, fields, numbers)
    if not (selection.conditions or selection.skips):
        return batch, bad
    excluded = np.zeros(len(batch.x), np.int8)
    for name, verdict in verdicts.items():
        excluded[verdict == FAILS] = EXCLUSIONS.index(NOT_SELECTED)
        bad |= _lacking(name, verdict == NO_FIELD)
    excluded[list(unread)] = 0
    codes = {part: code for code, part in enumerate(batch.parts.labels)}
    for part, first, last in selection.skips:
        if part in codes:
            within = (batch.offsets >= first) & (batch.offsets <= last)
            excluded[within & (batch.parts.codes == codes[part])] = EXCLUSIONS.index(SKIPPED)
    return replace(batch, excluded=excluded), bad


def _out_of_range(batch: Batch, fields: Fields, numbers: Mapping[str, Floats]) -> dict[int, Why]:
    """An empty cell lies outside no range, and nor does a code that stands for one."""
    bad: dict[int, Why] = {}
    for each in reversed(fields.selection.ranges):
        name = each.column
        if name in numbers:
            values = numbers[name]
            bad |= _lacking(name, values.view(np.uint64) == NO_FIELD_BITS)
        elif (found := _column(batch, fields, name)) is not None:
            values = found
        else:
            continue  # The features are not settled, so no record gives a row.
        rows = np.flatnonzero((values < each.low) | (values > each.high))
        rows = rows[~np.isin(values[rows], codes_of(name, fields))]
        reason, expected = f"out of range {name}", f"expected a value within --range {each}"
        for row, value in zip(rows.tolist(), values[rows].tolist(), strict=True):
            bad[row] = reason, f"{name} is {spell_number(value)}; {expected}"
    return bad


def _column(batch: Batch, fields: Fields, name: str) -> Floats | None:
    if name in batch.x.names:
        return batch.x.values[:, batch.x.names.index(name)]
    if name in fields.targets:
        return batch.y[:, fields.targets.index(name)]
    return batch.w if name == fields.weight else batch.t if name == fields.time else None


def _lacking(name: str, rows: NDArray[np.bool_]) -> dict[int, Why]:
    """As for any other field, so that a mistyped or renamed one lets nothing through."""
    why = f"missing {name}", f"the record has no field {name!r}", True
    return dict.fromkeys(np.flatnonzero(rows).tolist(), why)
