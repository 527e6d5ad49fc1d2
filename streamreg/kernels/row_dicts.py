"""The rows of a block as dicts."""

from typing import Any


def as_dicts(names: tuple[Any, ...], values: Any) -> list[dict[Any, float]]:
    """Copying a dict that has the keys is several times faster than growing each from empty."""
    if len(names) != values.shape[1]:
        raise ValueError(f"{len(names)} names for {values.shape[1]} columns")
    pattern, rows = dict.fromkeys(names, 0.0), []
    for i in range(values.shape[0]):
        row = pattern.copy()
        for j in range(values.shape[1]):
            row[names[j]] = values[i, j]
        rows.append(row)
    return rows
