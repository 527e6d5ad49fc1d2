"""The values of earlier rows."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Collection, Hashable, Iterable
from typing import Any, Self

import numpy as np

from streamreg import frames
from streamreg.errors import no_such_column
from streamreg.features.blocks import Mode, StepBlock, collision
from streamreg.features.inputs import Row, check_count, listed, select
from streamreg.features.step import Step, Updates, new_matrix
from streamreg.kernels.base.columns import in_entry_order, is_named
from streamreg.kernels.base.step_rows import add_lags, lagged_name, numbers_in
from streamreg.table import Floats, Table

MAX_LAG = 10_000


class Lags(Step, kind="Lags", version=1):
    """Adds the values that columns, or the target, had some rows before: `temp[t-1]`, `y[t-24]`.

    A row enters the history when it is learned, after its own features were made, so the present
    target cannot reach them. A pipeline learns from the first row that has all its lags.

    Parameters
    ----------
    lags
        The lags of the features: n for 1 to n, a list such as `[1, 24]`, or 0 for none.
    columns
        The features to lag, which every row must have. By default, all the numeric ones.
    target
        The lags of the target, in the same form as `lags`.
    target_name
        The name of a target that has none of its own.

    Examples
    --------
    >>> lags = Lags(1, target=1)
    >>> lags.learn_one({"temp": 4.0}, 80.0)
    >>> lags.transform_one({"temp": 5.0})
    {'temp': 5.0, 'temp[t-1]': 4.0, 'y[t-1]': 80.0}
    """

    def __init__(
        self,
        lags: int | Iterable[int] = 1,
        *,
        columns: Iterable[Hashable] | None = None,
        target: int | Iterable[int] = 0,
        target_name: str = "y",
    ) -> None:
        self.lags, feature_lags = _read_lags("lags", lags)
        self.target, target_lags = _read_lags("target", target)
        self.columns = listed(columns)
        if not isinstance(target_name, str):
            raise ValueError(f"target_name is {target_name!r}; expected one name, as text")
        self.target_name = target_name
        if not (feature_lags or target_lags):
            raise ValueError("Lags has nothing to add; give it lags or target")
        self._depth = max(feature_lags + target_lags)
        self._features, self._targets = _History(feature_lags), _History(target_lags)
        self._rows = 0

    @property
    def _supervised(self) -> bool:
        # river lets a supervised step learn a row only after it has transformed it.
        return True

    def _check_columns(self, present: Collection[Any], text: Collection[Any]) -> None:
        for column in self.columns or ():
            if column in text:
                raise ValueError(f"Lags takes numbers, and feature {column!r} holds categories")
            if column not in present:
                raise no_such_column("Lags' input", column, present)

    def _row(self, x: Row, sparse: Row, updates: Updates, t: Any) -> Row:
        if self.columns:
            self._check_columns(x, [c for c in self.columns if isinstance(x.get(c), str)])
        updates.append((self, x))
        row = x.copy()
        for history in (self._features, self._targets):
            if history.lags and (clash := add_lags(row, history.rows, history.names)):
                raise collision([clash])
        return row

    def _calls_to_learn(self, x: Row, y: Any) -> list[tuple[Any, ...]]:
        calls: list[tuple[Any, ...]] = [(setattr, self, "_rows", self._rows + 1)]
        if self._features.lags:
            numbers = numbers_in(x, x if self.columns is None else self.columns)
            calls.append((self._features.rows.append, numbers))
        if self._targets.lags:
            calls.append((self._targets.rows.append, self._target_row(y)))
        return calls

    def _target_row(self, y: Any) -> Row:
        if type(y) is float:
            return {self.target_name: y}
        if not is_named(y):
            values = np.ravel(y).tolist()
            y = dict(zip(self._target_names(len(values)), values, strict=True))
        return {name: float(y[name]) for name in in_entry_order(y.keys())}

    def _target_names(self, count: int) -> tuple[str, ...]:
        name = self.target_name
        return (name,) if count == 1 else tuple(f"{name}{k}" for k in range(count))

    def _check_target(self, y: Any) -> None:
        if self._targets.lags:
            self._target_table(None if y is None else [dict(y.items()) if is_named(y) else y], 1)

    def _target_table(self, y: Any, rows: int) -> Table:
        if y is None:
            raise ValueError("lags of the target need y, the targets of these rows")
        table = frames.as_table(y, "target", self._passes_gaps)
        values = frames.numbers_of(table, "target", self._passes_gaps)
        if len(table) != rows:
            raise ValueError(f"y has {len(table)} rows; expected {rows}, as the features have")
        if frames.has_names(y):
            return select(table, in_entry_order(table.names))
        return Table(self._target_names(len(table.names)), values)

    def _block(self, block: StepBlock, y: Any, mode: Mode) -> StepBlock:
        table, moving = block.table, mode is not Mode.PREDICT
        if not len(table):
            return block
        self._check_columns(table.names, table.text)
        features = table if self.columns is None else select(table, self.columns)
        sources = [(self._features, features)] if self._features.lags else []
        if self._targets.lags:
            unknown = Table((), np.empty((len(table), 0)))
            targets = self._target_table(y, len(table)) if moving else unknown
            sources.append((self._targets, targets))
        lagged = [pair for history, now in sources for pair in history.columns(now, moving)]
        result = new_matrix(table, [name for name, _ in lagged])
        for k, (_, values) in enumerate(lagged, len(table.names)):
            result.values[:, k] = values
        if moving:
            for history, now in sources:
                history.extend(now)
            self._rows += len(table)
        return StepBlock(result, block.sparse)

    def _width(self, columns: int) -> int:
        lagged = columns if self.columns is None else len(self.columns)
        return columns + lagged * len(self._features.lags) + len(self._targets.lags)

    def _rows_apart(self, block: StepBlock) -> int:
        table = block.table
        # To LMS an absent feature is not the same as a 0, and a block has no absent ones.
        history, names = self._features, set(self.columns or table.names)
        return history.lags[-1] if any(row.keys() != names for row in history.rows) else 0

    def _needs(self, column: Any) -> bool:
        return any(row.get(column, 0) not in (0, 1) for row in self._features.rows)

    def _mark(self) -> Any:
        return self._features.rows.copy(), self._targets.rows.copy(), self._rows

    def _rewind(self, mark: Any) -> None:
        self._features.rows, self._targets.rows, self._rows = mark

    def _merge_obstacle(self, other: Self | None = None) -> str:
        return "lags depend on the order of all the rows"

    def _get_state(self) -> dict[str, Any]:
        features = [list(row.items()) for row in self._features.rows]
        targets = [list(row.items()) for row in self._targets.rows]
        return {"features": features, "targets": targets, "rows": self._rows}

    def _set_state(self, state: dict[str, Any]) -> None:
        for history, key in [(self._features, "features"), (self._targets, "targets")]:
            rows = ({name: float(value) for name, value in row} for row in state[key])
            history.rows = deque(rows, history.rows.maxlen)
        self._rows = operator.index(state["rows"])


class _History:
    """The last rows, oldest first, as far back as the longest lag. An absent key was 0.

    Keys are sorted, so that rows and blocks leave the same state: LMS sums in its row's order.
    """

    def __init__(self, lags: list[int]) -> None:
        self.lags = lags
        self.rows: deque[Row] = deque(maxlen=max(lags, default=0))
        self.names: dict[int, dict[Any, str]] = {lag: {} for lag in lags}

    def columns(self, now: Table, moving: bool) -> list[tuple[str, Floats]]:
        """The lagged columns of the rows `now`. Unless `moving`, each of them is the next row."""
        depth, count = self.lags[-1], len(now) if moving else 1
        # The row at `place` in the history is needed only if some lag reaches it from this block.
        places = {p for lag in self.lags for p in range(-lag, min(count - lag, 0))}
        past = {place: self.rows[place] for place in places if -place <= len(self.rows)}
        present = dict(zip(now.names, now.values.T, strict=True))
        gone = {name for row in past.values() for name in row} - present.keys()
        result = []
        for column in [*present, *in_entry_order(gone)]:
            series = np.zeros(depth + count)
            series[[depth + place for place in past]] = [r.get(column, 0) for r in past.values()]
            if column in present:
                series[depth:] = present[column][:count]
            for lag in self.lags:
                if count == 1 and -lag in past and column not in past[-lag]:
                    continue  # as in a dict row
                result.append((lagged_name(column, lag), series[depth - lag : depth - lag + count]))
        return result

    def extend(self, now: Table) -> None:
        last = select(now.take(slice(-self.lags[-1], None)), in_entry_order(now.names))
        self.rows.extend(dict(zip(last.names, row, strict=True)) for row in last.values.tolist())


def _read_lags(option: str, lags: Any) -> tuple[int | list[int], list[int]]:
    """The option in plain form, and the lags that it stands for."""
    if isinstance(lags, Iterable):
        each = sorted({check_count(f"a lag in {option}", lag, 1, MAX_LAG) for lag in lags})
        return each, each
    count = check_count(option, lags, 0, MAX_LAG)
    return count, list(range(1, count + 1))
