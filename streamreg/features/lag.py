"""One earlier value of a column or of the target, by rows or by time, for each key."""

from __future__ import annotations

import math
from datetime import timedelta
from typing import Any

import numpy as np

from streamreg import frames
from streamreg.features.blocks import Mode, StepBlock
from streamreg.features.inputs import check_count, number_of
from streamreg.features.passage import NOTED, RowPassage
from streamreg.features.term import BlockInput, Column, RowInput, Term, as_term
from streamreg.formula import MAX_LAG, TARGET, spelled
from streamreg.frames import seconds_of
from streamreg.kernels.base.columns import is_named
from streamreg.kernels.base.history import History
from streamreg.kernels.base.limits import MAX_VALUE
from streamreg.spans import Span, as_span
from streamreg.table import Floats, Table


class Lag(Term, kind="Lag", version=1):
    """Adds the last value that was known so many rows before a row, or so long before its `t`.

    Each key has its own history. A gap in the times, or a row without a value, gives the value
    before it. A row whose history does not reach back that far is predicted, with the latest
    value in place of its lag, and is given no weight in the fit.

    Parameters
    ----------
    column
        A column, or the target. "y" is the target, unless the rows have such a column.
    span
        A number of rows, or a duration such as "1d".
    target
        Says that `column` is the name of the target, or of one of several.

    Examples
    --------
    >>> lag = Lag("y", "1h")
    >>> lag.learn_one({}, 80.0, t=0)
    >>> lag.learn_one({}, 95.0, t=1800)
    >>> lag.transform_one({}, t=3600)
    {'lag(y,1h)': 80.0}
    """

    _remembers = True

    def __init__(self, column: Any, span: Span = 1, *, target: bool = False) -> None:
        self.column, self._parts, self.target = column, (as_term(column),), bool(target)
        length = as_span(span, "span")
        self._needs_time = isinstance(length, timedelta)
        if self._needs_time and length < timedelta(milliseconds=1):
            raise ValueError(f"span is {span!r}; expected a duration from 1ms on")
        size = (
            length.total_seconds() if self._needs_time else check_count("span", length, 1, MAX_LAG)
        )
        self.span = span if isinstance(span, str) else length if self._needs_time else size
        shown = f"{size:.15g}s" if isinstance(self.span, timedelta) else self.span
        self.name = spelled("lag", [self._parts[0].name], [shown])
        self._history = History(size, self._needs_time)
        inside = list(self._parts[0]._walk())
        if any(term._remembers for term in inside):
            raise ValueError(f"{self.name} cannot hold another lag or a spline; lag a column")
        names = {term.name for term in inside if isinstance(term, Column)}
        self._target_name = None
        if len(names) == 1 and (target or names == {TARGET}):
            [self._target_name] = names
        elif target:
            raise ValueError(f"{self.name} mixes the target with a column; multiply their lags")

    def _made_for_row(self, given: RowInput) -> float:
        updates, history = given.updates, self._history
        passage = updates if type(updates) is RowPassage else RowPassage()
        if self._needs_time and given.t is None:
            raise self._no_time()
        key = passage.key
        position = history.position(key, seconds_of(given.t) if self._needs_time else 0.0)
        of_target = self._target_name is not None and self._target_name not in given.x
        value = None if of_target else self._checked(self._number_of_row(given))
        updates.append((self, (key, position, value)))
        lag: float = history.lag(key, position)
        if lag != lag:
            passage.complete, lag = False, history.guess(key)
        return lag if lag == lag else 0.0

    def _calls_to_learn(self, seen: Any, y: Any) -> list[tuple[Any, ...]]:
        key, position, value = seen
        return [
            (self._history.enter, key, position, self._of_target(y) if value is None else value)
        ]

    def _check_own_target(self, y: Any) -> None:
        if self._target_name is not None and type(self._parts[0]) is not Column:
            self._of_target(y)

    def _of_target(self, y: Any) -> float:
        if y is None:
            return math.nan
        if type(y) is not float:
            y = self._target_column([dict(y.items()) if is_named(y) else y], 1).item()
        return self._checked(self._number_of_row(RowInput({self._target_name: y}, {}, [], None)))

    def _checked(self, value: float) -> float:
        """NaN is a value that is missing."""
        if abs(value) > MAX_VALUE:
            number_of(value, "feature", self._parts[0].name)
        return value

    def _made_for_block(self, given: BlockInput) -> Floats:
        table, _, t, passage = given.block
        rows, moving = len(table), given.mode is not Mode.PREDICT
        keys = (passage and passage.keys) or [None] * rows
        noted = passage.notes.get(self) if passage else None
        of_target = self._target_name is not None and self._target_name not in table.names
        values = self._target_values(given) if of_target else self._numbers_of_block(given)
        self._check_range(np.where(np.isnan(values), 0.0, values))
        if noted is not None and given.mode is Mode.LEARN:
            # The label came late, so the row is learned with the lag that it was predicted with.
            if of_target:
                self._history.put_rows(keys, noted[:, 1], values)
            lags = guesses = noted[:, 0]
        else:
            if self._needs_time and t is None:
                raise self._no_time()
            found = np.empty((rows, NOTED + 1))
            self._history.pass_rows(keys, values if t is None else t, values, found, moving)
            lags, guesses = found[:, 0], found[:, NOTED]
            if noted is not None:
                noted[:] = found[:, :NOTED]
        if passage:
            passage.complete[np.isnan(lags)] = False
        return np.where(np.isnan(guesses), 0.0, guesses)

    def _target_values(self, given: BlockInput) -> Floats:
        rows = len(given.block.table)
        if given.y is None or given.mode is Mode.PREDICT:
            return np.full(rows, np.nan)
        targets = Table((self._target_name,), self._target_column(given.y, rows)[:, None])
        return self._numbers_of_block(given._replace(block=StepBlock(targets)))

    def _target_column(self, y: Any, rows: int) -> Floats:
        table = frames.as_table(y, "target", gaps=True)
        values = frames.numbers_of(table, "target", gaps=True)
        if len(table) != rows:
            raise ValueError(f"y has {len(table)} rows; expected {rows}, as the features have")
        if len(table.names) > 1 and self._target_name not in table.names:
            raise ValueError(f"{self.name} must name one of the targets: {table.names}")
        return values[:, table.names.index(self._target_name) if len(table.names) > 1 else 0]

    def _no_time(self) -> ValueError:
        return ValueError(f"{self.name} needs each row's time; give t=")

    def _order_matters(self) -> str:
        return f"{self.name} depends on the order of all the rows"

    def _own_mark(self) -> Any:
        return self._history.mark()

    def _own_rewind(self, mark: Any) -> None:
        self._history.rewind(mark)

    def _own_state(self) -> dict[str, Any]:
        return self._history.get_state()

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self._history.set_state(state)
