"""The loops that the steps of a pipeline run for every row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from streamreg.kernels.base.columns import in_entry_order

if TYPE_CHECKING:
    from collections import deque
    from collections.abc import Container, Iterable, Sequence


class RowInput:
    """What a term reads: a row, its one-hot features, its updates so far and its time."""

    def __init__(self, x: dict[Any, Any], sparse: dict[Any, Any], updates: Any, t: Any) -> None:
        self.x, self.sparse, self.updates, self.t = x, sparse, updates, t


def add_terms(
    terms: Sequence[Any], given: RowInput, row: dict[Any, Any], sparse: dict[Any, Any]
) -> dict[str, float] | None:
    """Add each term's number to `row`, or its features to `sparse`. Returns any that clash."""
    for term in terms:
        name = term.name
        value = given.x.get(name)
        if type(value) is not float:
            value = term._of_row(given)
        if type(value) is not dict:
            row[name] = value
            continue
        size = len(sparse)
        sparse.update(value)
        if len(sparse) < size + len(value):
            return value
    return None


def add_known_categories(
    x: dict[Any, Any], names: dict[Any, dict[str, str]], coded: bool, sparse: dict[Any, Any]
) -> dict[Any, Any] | None:
    """Set the feature of each column's label, and return the other columns. None if one is new.

    `names` has the features by column and label. If `coded`, a label may be a whole number.
    """
    for column, by_label in names.items():
        label = x.get(column)
        if coded and type(label) is int:
            label = str(label)
        name = by_label.get(label) if type(label) is str else None
        if name is None:
            return None
        sparse[name] = 1.0
    if len(x) == len(names):
        return {}
    others = x.copy()
    for column in names:
        del others[column]
    return others


def add_products(
    row: dict[Any, Any], factors: list[Any], names: list[str], pairs: list[tuple[int, int]]
) -> list[float]:
    """Add under each name the product of a pair of earlier values. Returns all the values."""
    values = [float(row[name]) for name in factors]
    for k in range(min(len(names), len(pairs))):
        left, right = pairs[k]
        row[names[k]] = product = values[left] * values[right]
        values.append(product)
    return values


def calls_to_learn(updates: list[tuple[Any, Any]], y: Any) -> list[tuple[Any, ...]] | None:
    """The calls by which the steps take these updates, if all are compiled."""
    calls: list[tuple[Any, ...]] = []
    for step, seen in updates:
        try:
            own = step._calls_to_learn(seen, y)
        except (TypeError, ValueError, OverflowError):
            # The row is bad, and it is the estimator's to say how.
            return None
        if own is None:
            return None
        calls += own
    return calls


def call_all(calls: list[tuple[Any, ...]]) -> None:
    """Call each function with what follows it. No signal handler can run between two of them."""
    for call in calls:
        call[0](*call[1:])


def all_in(x: dict[Any, Any], known: Container[Any]) -> bool:
    for name in x:  # noqa: SIM110 - all() would cost a generator on every row.
        if name not in known:
            return False
    return True


def has_text(x: dict[Any, Any]) -> bool:
    for value in x.values():  # noqa: SIM110
        if type(value) is str:
            return True
    return False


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
