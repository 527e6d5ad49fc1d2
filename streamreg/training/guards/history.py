"""What is known of each numeric column from the rows that were learned."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamreg.kernels.metrics.extremes import Extremes
from streamreg.sources.source import Batch, Fields
from streamreg.state import typed
from streamreg.training.guards.column import KEPT, Column, Entry, Span


class History:
    """The extremes of the features, the targets and the weight, by name."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.vouched: dict[str, Span] = {}
        self.extremes = Extremes(1)
        self._parts: dict[str, int] = {}

    def load(self, batch: Batch, fields: Fields) -> None:
        if len(self.names) != len(batch.x.names) + len(fields.targets) + bool(fields.weight):
            weight = [fields.weight] if fields.weight else []
            self._lay_out([*map(str, batch.x.names), *fields.targets, *weight])
        numbers = list(map(self._number_of, batch.parts.labels))
        parts = np.array(numbers, dtype=np.int64).take(batch.parts.codes)
        self.extremes.load(batch.x.values, batch.y, batch.w, parts, batch.offsets)

    def vouch(self, name: str, low: float, high: float) -> None:
        """Take the values of a column from `low` to `high` as ordinary."""
        before = self.vouched.get(name, (low, high))
        self.vouched[name] = min(low, before[0]), max(high, before[1])

    def column(self, j: int) -> Column:
        entries, (_, moves, _, deviations, measured) = self.extremes.describe(j)
        deviation, vouched = deviations / max(measured, 1), self.vouched.get(self.names[j])
        rows = self.extremes.rows
        return Column(list(map(Entry._make, entries)), moves, deviation, rows, vouched)

    def outlying(self) -> Iterator[tuple[str, Column, Entry]]:
        for j, value in self.extremes.outlying():
            column = self.column(j)
            if entry := column.entry(value):
                yield self.names[j], column, entry

    def first_place(self, entry: Entry) -> tuple[str, int]:
        return list(self._parts)[int(entry.part)], int(entry.offset)

    def merge(self, later: History, began: History) -> None:
        """Add the rows that `later` has seen since it was a copy of `began`."""
        for name, span in later.vouched.items():
            self.vouch(name, *span)
        if later.names and not self.names:
            self._lay_out(later.names)
        for j in range(len(later.names)):
            start = began.column(j) if began.names else Column([], 0, 0, 0, None)
            entries = {entry.value: entry for entry in self.column(j).entries}
            for entry in later.column(j).entries:
                part = self._number_of(later.first_place(entry)[0])
                blank = entry._replace(rows=0, runs=0, part=part)
                own, shared = entries.get(entry.value, blank), start.entry(entry.value) or blank
                entries[entry.value] = own._replace(
                    rows=own.rows + entry.rows - shared.rows,
                    runs=own.runs + entry.runs - shared.runs,
                )
            kept = sorted(entry for entry in entries.values() if entry.rows)
            del kept[KEPT // 2 : -KEPT // 2]
            # The measures are sums around a centre, so those of more rows stand for both.
            fuller = max(self, later, key=lambda history: history.extremes.rows)
            self.extremes.restore(j, kept, fuller.extremes.describe(j)[1])
        self.extremes.rows = max(self.extremes.rows, later.extremes.rows)

    def get_state(self) -> dict[str, Any]:
        columns = {name: self.extremes.describe(j) for j, name in enumerate(self.names)}
        known = {"rows": self.extremes.rows, "vouched": dict(self.vouched)}
        return known | {"columns": columns, "parts": list(self._parts)}

    def set_state(self, state: dict[str, Any]) -> None:
        self._lay_out(list(typed(state["columns"], {str: list | tuple})))
        for j, column in enumerate(state["columns"].values()):
            self.extremes.restore(j, *column)
        self.extremes.rows = state["rows"]
        self.vouched = {name: (float(a), float(b)) for name, (a, b) in state["vouched"].items()}
        self._parts = {part: number for number, part in enumerate(state["parts"])}

    def _lay_out(self, names: list[str]) -> None:
        self.names, self.extremes = names, Extremes(max(1, len(names)))

    def _number_of(self, part: str) -> int:
        return self._parts.setdefault(part, len(self._parts))
