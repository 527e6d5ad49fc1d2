"""Finds the rows that close a spreadsheet by summing up the others."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamreg.sources.files.cells import Cells, Fault
from streamreg.table import Floats

_TOTALS = re.compile(
    rb'(?:^|[,;\t|])[ "]*((?:grand )?totals?|sum|average):?[ "]*(?=[,;\t|]|$)', re.IGNORECASE
)
_FOOTER_ROWS = 5
_SPREADSHEET_LINES = 1 << 20
# A spreadsheet adds up its numbers before it rounds them for the file.
_TOLERANCE = 1e-3


def reject_totals(
    head: bytes, data: bytes, records: Any, cells: Cells, earlier: Iterable[Floats]
) -> None:
    """Add them to the faults of a file's last `cells`. `earlier` gives the values before those.

    A row may say Total, unless rows near it or at the file's `head` do, or just hold the sums.
    """
    for row in range(len(cells.offsets))[: -_FOOTER_ROWS - 1 : -1]:
        word = _TOTALS.search(data[records[row, 0] : records[row, 1]])
        others = head + data[: records[row, 0]]
        if word and others and word[1] not in others:
            detail = f"it closes the file and says {word[1].decode()!r}, so it sums up other rows"
            cells.faults[row] = Fault("totals row", detail)
        elif row not in cells.faults and not np.isnan(cells.values[row]).all():
            if cells.offsets[row] <= _SPREADSHEET_LINES and _holds_sums(cells, row, earlier):
                detail = "it closes the file and holds the sums of the rows above"
                cells.faults[row] = Fault("totals row", detail)
            return


def sound_values(cells: Cells) -> Floats:
    return np.delete(cells.values, list(cells.faults), axis=0)


def _holds_sums(cells: Cells, row: int, earlier: Iterable[Floats]) -> bool:
    """Two columns or more must agree, and one stand out, as small numbers can agree by chance."""
    last = cells.values[row]
    above = sound_values(cells)[: row - sum(fault < row for fault in cells.faults)]
    with np.errstate(all="ignore"):
        stands_out = np.abs(last) > 2 * np.fmax.reduce(np.abs(above), axis=0, initial=0)
        if not stands_out.any():
            return False
        sums = np.nansum(above, axis=0)
        for values in earlier:
            sums += np.nansum(values, axis=0)
            stands_out &= np.abs(last) > 2 * np.fmax.reduce(np.abs(values), axis=0, initial=0)
        agree = np.abs(last - sums) < _TOLERANCE * np.abs(last)
    return bool(agree.sum() >= 2 and (agree & stands_out).any())
