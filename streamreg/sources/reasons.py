"""Every reason for which a record is rejected or ignored, for counters that exist beforehand."""

from __future__ import annotations

from streamreg.sources.source import NOT_SELECTED, SKIPPED, Fields

OF_RECORDS = (
    "undecodable", "empty", "too large", "too deep", "unknown schema", "no features",
    "ambiguous time", "wrong number of cells", "totals row", "refused by model", "too old",
    "missing feature",
)  # fmt: skip
OF_COLUMNS = ("missing", "unreadable", "out of range", "too long", "wild")
"""Each is followed by the column's name."""
OF_LABEL = "label: "
"""It comes before the reason of a record that should have been a late label."""
NO_VALUE = "label without a value"
REPEATED_ID = "repeated id"
IGNORED = (
    "tombstone", "update", "delete", "truncate", "message", "header", "repeated header",
    SKIPPED, NOT_SELECTED, REPEATED_ID,
)  # fmt: skip


def reject_reasons(fields: Fields, most_columns: int) -> list[str]:
    named = [*fields.targets, fields.weight, fields.time, *fields.tags, *fields.selection.columns]
    named += fields.features or ()
    columns = list(dict.fromkeys(filter(None, named)))[:most_columns]
    of_columns = (f"{reason} {name}" for name in columns for reason in OF_COLUMNS)
    return list(dict.fromkeys([*OF_RECORDS, *of_columns]))
