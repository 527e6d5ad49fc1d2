"""A forecaster's rows as users give them, and its inputs as columns of numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from streamreg import frames
from streamreg.calendars import are_holidays
from streamreg.table import NO_LABEL, Floats, Rows, Table

# Each input takes up to a dozen terms.
MAX_INPUTS = 60
MAX_CATEGORIES = 20


class Given(NamedTuple):
    """Checked rows. A missing input or target is NaN."""

    table: Table
    y: Floats
    seconds: Floats
    zone: str | None
    block: Any
    """What the table was read from."""

    def take(self, rows: Rows) -> Given:
        return Given(self.table.take(rows), self.y[rows], self.seconds[rows], *self[3:])


def read_block(X: Any, y: Any, w: Any, t: Any) -> Given:
    """`y` is None for rows that are only to be forecast."""
    t = index_times(X, y) if t is None else t
    if t is None:
        raise ValueError("a forecaster needs each row's time; give it as t=")
    frames.check_aligned(X=X, y=y, t=t)
    table = None if X is None else frames.as_table(X, gaps=True)
    if table is None or not (table.names or table.text):
        table = Table((), np.empty((len(t) if np.ndim(t) else 1, 0)))
    frames.check_range(table.values, "feature", table.names, gaps=True)
    seconds = frames.read_times(t, len(table), True)
    assert seconds is not None
    if (weights := frames.read_weights(w, len(table))) is not None and (weights != 1).any():
        raise ValueError("a forecaster takes no weights; leave w out, and give the times as t=")
    if y is None:
        return Given(table, np.full(len(table), np.nan), seconds, None, X)
    if isinstance(y, list | tuple):
        y = [np.nan if value is None else value for value in y]
    targets = frames.as_vector(y, len(table), "the target y")
    frames.check_range(targets, "the target y", gaps=True)
    return Given(table, targets, seconds, _zone_of(t), X)


def index_times(*blocks: Any) -> Any:
    """The index of the first pandas argument that is indexed by time, or None."""
    indexes = [getattr(block, "index", None) for block in blocks]
    return next((i for i in indexes if getattr(getattr(i, "dtype", None), "kind", "") == "M"), None)


def read_row(x: Any, y: Any, w: Any, t: Any) -> Given:
    times = None if t is None else [t]
    if not isinstance(x, Mapping):
        return read_block(None if x is None else np.reshape(x, (1, -1)), [y], w, times)
    numbers = frames.entry_order(x, [name for name in x if not isinstance(x[name], str)])
    row = [np.nan if x[name] is None else x[name] for name in numbers]
    text = {name: frames.as_labels([x[name]]) for name in x if isinstance(x[name], str)}
    table = Table(tuple(numbers), frames.as_floats([row], "feature", numbers), text)
    return read_block(table, [y], w, times)


def check_order(seconds: Floats) -> None:
    steps = np.diff(seconds)
    falls = np.count_nonzero(steps < 0)
    if falls >= 5 and 2 * falls > np.count_nonzero(steps > 0):
        raise ValueError(
            f"the time goes back in {falls:,} of these {len(seconds):,} rows; a forecaster "
            "expects them from the oldest to the newest. Sort them by time, or for several "
            "series use PerKey"
        )


@dataclass
class Inputs:
    """A column of numbers is one input, and a column of text is one for each category."""

    columns: dict[tuple[Any, str | None], int] = field(default_factory=dict)
    """The place of each (name, category). Numbers have no category, and holidays no name."""

    @property
    def names(self) -> list[Any]:
        return [
            name if label is None else f"holiday({label})" if name is None else f"{name}={label}"
            for name, label in self.columns
        ]

    @property
    def numeric(self) -> list[Any]:
        return [name for name, label in self.columns if label is None]

    @property
    def categories(self) -> dict[Any, list[str]]:
        found: dict[Any, list[str]] = {}
        for name, label in self.columns:
            if name is not None and label is not None:
                found.setdefault(name, []).append(label)
        return found

    def checked(self, given: Given, learning: bool) -> Table:
        """The table under the names that it has here, unless it does not fit."""
        table, numeric, block = given.table, self.numeric, given.block
        if numeric and len(table) and not frames.has_names(block):
            if len(table.names) != len(numeric):
                raise ValueError(
                    f"X has {len(table.names)} columns; expected the {len(numeric)} that were "
                    f"learned, {numeric}. Give NaN where a value is not known"
                )
            return Table(tuple(numeric), table.values)
        if self._are_just(table):
            return table
        frames.check_complete(block, table, numeric, lambda _: True)
        if len(set(table.names)) < len(table.names):
            raise ValueError("the block repeats a name among its features")
        for name in table.text.keys() & numeric:
            raise ValueError(f"feature {name!r} is text; expected numbers, as it had before")
        for name in self.categories.keys() & table.names:
            if not np.isnan(table.values[:, table.names.index(name)]).all():
                raise ValueError(f"feature {name!r} is a number; expected text, as it had before")
        if learning and len(every := {*numeric, *table.names}) > MAX_INPUTS:
            raise ValueError(
                f"there are {len(every):,} inputs, and a forecaster takes {MAX_INPUTS}. Give those "
                "that matter most; it makes its own lags and calendar terms"
            )
        return table

    def adopt(self, table: Table, block: Any) -> None:
        """Add the new columns, and the new categories in the order of their first rows."""
        if self._are_just(table):
            return
        categories = self.categories
        new = [n for n in table.names if (n, None) not in self.columns and n not in categories]
        for name in frames.entry_order(block, new):
            self.columns[name, None] = len(self.columns)
        firsts = [
            (row, str(name), name, column.labels[code])
            for name, column in table.text.items()
            for code, row in zip(*np.unique(column.codes, return_index=True), strict=True)
            if (name, column.labels[code]) not in self.columns and column.labels[code] != NO_LABEL
        ]
        for *_, name, label in sorted(firsts, key=lambda first: first[:2]):
            known = categories.setdefault(name, [])
            if len(known) < MAX_CATEGORIES and len(self.columns) < MAX_INPUTS + MAX_CATEGORIES:
                known.append(label)
                self.columns[name, label] = len(self.columns)

    def values(self, table: Table, local: Floats, country: str | None) -> Floats:
        """An input that the table lacks is 0. An unknown column or category is left out."""
        if self._are_just(table):
            return table.values
        # The last column takes whatever is unknown.
        x, place = np.zeros((len(table), len(self.columns) + 1)), self.columns.get
        x[:, [place((name, None), -1) for name in table.names]] = table.values
        for name, column in table.text.items():
            places = np.array([place((name, label), -1) for label in column.labels], np.intp)
            x[np.arange(len(table)), places[column.codes]] = 1.0
        if country:
            x[:, self.columns[None, country]] = are_holidays(local, country)
        return x[:, :-1]

    def _are_just(self, table: Table) -> bool:
        """Whether the inputs are the table's columns, in order, as they usually are."""
        return not table.text and [(name, None) for name in table.names] == list(self.columns)


def _zone_of(times: Any) -> str | None:
    """The name of the zone that a column of times carries. A fixed offset is no zone."""
    first = times[0] if isinstance(times, list | tuple) and times else times
    kind = getattr(times, "dtype", getattr(times, "type", None))
    zone = getattr(first, "tzinfo", None) or getattr(kind, "tz", getattr(kind, "time_zone", None))
    try:
        return None if zone is None else ZoneInfo(str(zone)).key
    except (LookupError, OSError, ValueError):
        return None
