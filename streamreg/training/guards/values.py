"""The guard on values: wild ones, codes for no value, and lasting changes of level."""

from __future__ import annotations

import logging
import math
from numbers import Real
from typing import Any

from streamreg.errors import UsageError
from streamreg.sources.missing import NONE, spell_number
from streamreg.sources.source import Batch, Fields
from streamreg.state import Count, Stateful, typed
from streamreg.training.guards.column import KEPT, Column, Entry, Span, count_nines
from streamreg.training.guards.history import History
from streamreg.training.guards.keys import KeyRows
from streamreg.training.guards.levels import LevelChange, Levels
from streamreg.training.rejects import BadRows

log = logging.getLogger("streamreg")

# In its first rows a key may lie this many times further out than would be wild.
_NEW_KEY_ROWS, _NEW_KEY_LEEWAY = 3, 1e5
_FIRST_REVIEW = 64
# Before a file's end the rest of a column is not known, so it takes more to stop the run.
_EARLY_STOP_ROWS, _EARLY_STOP_REPEATS = 1000, 10
_MOST_NAMED = 5


class ValueGuard(Stateful, kind="ValueGuard", version=1):
    """Judges each number of a row by the rows before it, however they were cut into batches.

    With `rejects`, a wild value or a code costs its row. Without, a wild value is learned and
    logged, and a code stops the run unless that is `in_topic`.
    """

    def __init__(self, rejects: bool = True, in_topic: bool = True) -> None:
        self.rejects, self.in_topic = rejects, in_topic
        self.history = History()
        self.levels = Levels()
        self.rejected_in_a_row = 0
        self.follows_levels = True
        """Whether wild values that come close together become the new level."""
        self._rejected = 0
        self._named: dict[str, list[float]] = {}
        self._keys = KeyRows()

    def judge(self, batch: Batch, fields: Fields) -> BadRows:
        """The rows to reject. The others are taken to be learned."""
        size = len(batch.x)
        if not size:
            return {}
        self.history.load(batch, fields)
        self._keys.load(batch.tags.get(fields.tags[0]) if fields.tags else None)
        extremes, row = self.history.extremes, 0
        rejected: BadRows = {}
        while row < size:
            before, review = extremes.rows, max(_FIRST_REVIEW, 1 << extremes.rows.bit_length())
            watched = list(self.levels.leaps)
            stop = row + 1 if watched else min(size, row + review - before)
            row = extremes.advance(row, stop)
            if extremes.rows > before:
                self.rejected_in_a_row = 0
            if row < stop:
                rejected |= self._judge_row(batch, row, fields)
                row += 1
            for name in watched:
                self._watch_leap(name)
            if extremes.rows == review:
                self.review(fields)
        self._keys.advance()
        return rejected

    def review(self, fields: Fields, final: bool = False) -> None:
        """Look back at the values that came when too little was known to judge them."""
        for name, column, entry in self.history.outlying():
            place = self.history.first_place(entry)
            if entry.rows >= 2 and (final or _is_overwhelming(column, entry)):
                rest = column.code_beside(entry.value, entry.rows, entry.runs)
                if rest and _may_hold_codes(name, fields):
                    self._stop_at_code(name, entry, rest, fields)
            if rest := _wild_beside(column, entry.value, name, fields):
                self._name(name, entry.value, rest, *place)

    def merge(self, later: ValueGuard, began: ValueGuard) -> None:
        """Add what `later` has seen since it was a copy of `began`."""
        self.history.merge(later.history, began.history)
        self._rejected = max(self._rejected, later._rejected)
        self.rejected_in_a_row = later.rejected_in_a_row
        self.levels.merge(later.levels, began.levels)
        self._keys = KeyRows(self._keys.counts() | later._keys.counts())

    def log_change(self, change: LevelChange) -> None:
        log.warning(
            "%s has changed its level or unit: it lay from %g to %g, and is now about %g. "
            "The new values are learned from %s on",
            *(change.column, change.low, change.high, change.level),
            self._place(change.part, change.offset),
        )

    def _judge_row(self, batch: Batch, row: int, fields: Fields) -> BadRows:
        """Every doubtful value is judged, so that columns which change together are followed so."""
        extremes = self.history.extremes
        verdicts = [
            self._judge_value(j, value, batch, row, fields) for j, value in extremes.doubtful()
        ]
        if verdict := next(filter(None, verdicts), None):
            self._rejected += 1
            self.rejected_in_a_row += 1
            return {row: verdict}
        self.rejected_in_a_row = 0
        extremes.admit(row)
        return {}

    def _judge_value(
        self, j: int, value: float, batch: Batch, row: int, fields: Fields
    ) -> tuple[str, str] | None:
        """The reason and the detail, if the value costs its row."""
        name, column = self.history.names[j], self.history.column(j)
        key, rows_of_key = self._keys.at(row)
        if key is not None and rows_of_key < _NEW_KEY_ROWS and _may_open_a_key(column, value):
            self.history.vouch(name, value, value)
            return None
        known = column.entry(value)
        rows = known.rows + 1 if known else 1
        runs = known.runs + (known.last_row != column.rows - 1) if known else 1
        if _may_hold_codes(name, fields) and (rest := column.code_beside(value, rows, runs)):
            if self.rejects:
                return f"wild {name}", _describe_code(name, value, rest, fields)
            if known and _is_overwhelming(column, known):
                self._stop_at_code(name, known, rest, fields)
        place = batch.parts.labels[batch.parts.codes[row]], int(batch.offsets[row])
        rest = _wild_beside(column, value, name, fields)
        if rest and self.rejects and not self.follows_levels:
            return f"wild {name}", _describe_wild(name, value, rest)
        if rest and self.rejects:
            wild = LevelChange(name, *rest, value, *place)
            clocks = {key: rows_of_key} | {None: column.rows + self._rejected}
            lasted = (self.levels.add_wild(wild, *clock, column) for clock in clocks.items())
            if change := next(filter(None, lasted), None):
                self._follow(change)
                rest = self.history.column(j).wild_beside(value)
            return (f"wild {name}", _describe_wild(name, value, rest)) if rest else None
        if rest:
            self._name(name, value, rest, *place)
        if name not in self.levels.leaps and (rest := column.leaps_from(value)):
            self.levels.leaps[name] = LevelChange(name, *rest, value, *place), []
        return None

    def _watch_leap(self, name: str) -> None:
        value = self.history.extremes.value(self.history.names.index(name))
        watched = name in self.levels.leaps and not math.isnan(value)
        if watched and (change := self.levels.add_after_leap(name, value)):
            self._follow(change)

    def _follow(self, change: LevelChange) -> None:
        self.history.vouch(change.column, change.level, change.level)
        self.log_change(change)

    def _stop_at_code(self, name: str, entry: Entry, rest: Span, fields: Fields) -> None:
        if not (self.in_topic or self.rejects):
            place = self._place(*self.history.first_place(entry))
            raise UsageError(f"{place}: {_describe_code(name, entry.value, rest, fields)}")

    def _name(self, name: str, value: float, rest: Span, part: str, offset: int) -> None:
        named = self._named.setdefault(name, [])
        if value in named or len(named) >= _MOST_NAMED:
            return
        named.append(value)
        cure = "--wild reject sets such rows aside"
        if self.rejects:
            cure = (
                "Too little came before it to judge by; to be rid of it, begin a new model after it"
            )
        log.warning(
            "%s: %s. It is learned, and may outweigh all other rows. %s",
            *(self._place(part, offset), _describe_wild(name, value, rest), cure),
        )

    def _place(self, part: str, offset: int) -> str:
        return f"{part} {'offset' if self.in_topic else 'line'} {offset}"

    def _get_state(self) -> dict[str, Any]:
        return {
            "history": self.history.get_state(),
            "levels": self.levels.get_state(),
            "rejected": self._rejected,
            "rejected_in_a_row": self.rejected_in_a_row,
            "named": {name: list(values) for name, values in self._named.items()},
            "keys": self._keys.counts(),
        }

    def _set_state(self, state: dict[str, Any]) -> None:
        self.history.set_state(state["history"])
        self.levels.set_state(state["levels"])
        self._rejected, self.rejected_in_a_row = state["rejected"], state["rejected_in_a_row"]
        self._named, self._keys = typed(state["named"], {str: [Real]}), KeyRows(state["keys"])
        typed([self._rejected, self.rejected_in_a_row, *state["keys"].values()], [Count])


def _may_hold_codes(name: str, fields: Fields) -> bool:
    return name != fields.weight and NONE not in fields.missing_values


def _is_overwhelming(column: Column, entry: Entry) -> bool:
    return column.rows >= _EARLY_STOP_ROWS and entry.rows >= _EARLY_STOP_REPEATS


def _wild_beside(column: Column, value: float, name: str, fields: Fields) -> Span | None:
    """A tiny weight does no harm."""
    rest = column.wild_beside(value)
    return None if rest and name == fields.weight and value < rest[0] else rest


def _may_open_a_key(column: Column, value: float) -> bool:
    """A key may have a level of its own, which its first rows show."""
    return (
        count_nines(value) < 3
        and not (value < 0 and column.code_beside(value, KEPT, KEPT))
        and not column.wild_beside(value, _NEW_KEY_LEEWAY)
    )


def _describe_wild(name: str, value: float, rest: Span) -> str:
    return f"{name} is {value:g}, wildly far from its other values, {rest[0]:g} to {rest[1]:g}"


def _describe_code(name: str, value: float, rest: Span, fields: Fields) -> str:
    code = spell_number(value)
    option = "--missing-values=" + "".join(f"{item}," for item in fields.missing_values)
    return (
        f"{name} is {code}, which looks like a code for no value: the other values lie from "
        f"{rest[0]:g} to {rest[1]:g}. If it is one, give {option}{code}; "
        f"if it is real, {option}{NONE}"
    )
