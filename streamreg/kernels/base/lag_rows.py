"""The two loops that `Lags` runs for every row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from streamreg.kernels.base.columns import in_entry_order

if TYPE_CHECKING:
    from collections import deque
    from collections.abc import Iterable


def lagged_name(column: Any, lag: int) -> str:
    return f"{column}[t-{lag}]"


def add_lags(
    row: dict[Any, Any], history: deque[dict[Any, Any]], names_by_lag: dict[int, dict[Any, str]]
) -> str | None:
    """Add the earlier values to `row`. Returns a lagged name that it already had, if any."""
    for lag, names in names_by_lag.items():
        if lag > len(history):
            break
        past = history[len(history) - lag]
        for column, value in past.items():
            name = names.get(column) or names.setdefault(column, lagged_name(column, lag))
            if name in row:
                return name
            row[name] = value
    return None


def numbers_in(x: dict[Any, Any], columns: Iterable[Any]) -> dict[Any, float]:
    """Those of the columns that are not text, sorted."""
    numbers = {}
    for column in in_entry_order(columns):
        value = x[column]
        if not isinstance(value, str):
            numbers[column] = float(value)
    return numbers
