"""What every step shares: river's transformer interface, and `|`."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import singledispatch
from itertools import pairwise
from typing import Any, Self

import numpy as np
from river import base

from streamreg import frames
from streamreg.atomic import Atomic
from streamreg.errors import UsageError
from streamreg.features import blocks
from streamreg.features.blocks import Mode, StepBlock
from streamreg.features.dummies import encoded_row, encoded_table, read_block
from streamreg.features.inputs import Row, named_row, named_table, numeric_names, part_of
from streamreg.features.passage import Passage
from streamreg.features.time_columns import block_in_seconds, row_in_seconds
from streamreg.kernels.base.dummy_names import decoded_row
from streamreg.kernels.base.signals import let_signals_in
from streamreg.kernels.base.step_rows import call_all
from streamreg.state import Stateful, option_names
from streamreg.table import Floats, Table
from streamreg.user_code import name_of

# `transform_many` returns its whole result at once; a pipeline never holds it.
MAX_TRANSFORMED_BYTES = 2 << 30


# The steps that would remember something of a row, each with the row as it reached them.
Updates = list[tuple["Step", Row]]


class Step(Atomic, base.Transformer):
    """A transformer for rows and blocks. A step of your own needs only `transform_block`.

    Keep each argument of `__init__` in an attribute of the same name, so that it can be cloned.

    Examples
    --------
    >>> class Speed(Step):
    ...     def transform_block(self, x, t):
    ...         return x | {"speed": x["km"] / x["hours"]}
    >>> Speed().transform_one({"km": 30, "hours": 0.5})
    {'hours': 0.5, 'km': 30.0, 'speed': 60.0}
    """

    def transform_block(self, x: dict[Any, Any], t: Floats | None) -> Mapping[Any, Any]:
        """The new columns, from those of some rows: arrays of floats, or of text as objects.

        `t` has their times in epoch seconds, or is None. A row's result must depend on that row
        alone, and the step must remember nothing. Any error rejects the rows, as a ValueError.
        """
        raise NotImplementedError

    # streamreg's own steps write `_row` and `_block` instead, which must agree. One-hot columns
    # travel beside the others, in `sparse`, so that later steps can tell them apart.

    _passes_gaps = False
    """Set by a pipeline whose estimator takes gaps, so that the step lets them through."""

    @property
    def _category_columns(self) -> Collection[Any]:
        """The columns that the step is known to read as categories."""
        return ()

    @property
    def _reads_time(self) -> bool:
        return type(self)._block is Step._block

    @property
    def _time_columns(self) -> Collection[Any]:
        """The columns that may hold datetimes."""
        return ()

    @property
    def _code_name(self) -> str | None:
        """What saved files call the step, if it is a user's code."""
        if type(self)._block is not Step._block:
            return None
        options = {name: getattr(self, name, None) for name in option_names(type(self))}
        return name_of(type(self), options)

    def _saved_form(self) -> Stateful:
        return SavedStep(name) if (name := self._code_name) else self

    def _row(self, x: Row, sparse: Row, updates: Updates, t: Any) -> Row:
        """The new row. It may add to `sparse` and `updates`, but changes nothing else."""
        block = StepBlock(named_table([x]), (), frames.read_times(t, 1, False))
        return self._block(block, None, Mode.PREDICT).table.dicts()[0]

    def _learn_row(self, x: Row, y: Any) -> None:
        """Take one of the updates, once the estimator has accepted its row. It never raises."""
        call_all(self._calls_to_learn(x, y) or [])

    def _calls_to_learn(self, x: Row, y: Any) -> list[tuple[Any, ...]] | None:
        """`_learn_row` as compiled functions with their arguments, if the step can say it so.

        A pipeline then need not hold signals back, which would cost more than the row.
        """

    def _block(self, block: StepBlock, y: Any, mode: Mode) -> StepBlock:
        table = block.table
        # Copies, so that a step which works in place cannot change the caller's rows.
        x: dict[Any, Any] = dict(zip(table.names, table.values.T.copy(), strict=True))
        x |= {name: np.array(column.tolist(), object) for name, column in table.text.items()}
        with failing_as_bad_row(self):
            columns = dict(self.transform_block(x, None if block.t is None else block.t.copy()))
        return StepBlock(frames.from_columns(columns, len(table), "feature"))

    def _width(self, columns: int) -> int:
        """About how many values a row has after this step, if it had `columns` before."""
        return columns

    def _rows_apart(self, block: StepBlock) -> int:
        """How many of a block's first rows lack some features, and so are learned one by one."""
        return 0

    def _needs(self, column: Any) -> bool:
        """Whether the step has seen anything but 0 and 1 in this column."""
        return self._code_name is not None

    def _mark(self) -> Any:
        """What `_rewind` needs to undo the blocks that follow."""

    def _rewind(self, mark: Any) -> None:
        pass

    def _merge_obstacle(self, other: Self | None = None) -> str | None:
        return None

    def _merge(self, other: Self) -> None:
        pass

    def _get_state(self) -> dict[str, Any]:
        return {}

    def _set_state(self, state: dict[str, Any]) -> None:
        pass

    def transform_one(self, x: Any, t: Any = None) -> Row:
        """The features of one row. It changes nothing."""
        sparse: Row = {}
        x = row_in_seconds(named_row(x), self._time_columns)
        row, encoded = decoded_row(x, frozenset(), ())
        return encoded_row(joined(self._row(row, sparse, [], t), sparse), encoded)

    def learn_one(self, x: Any, y: Any = None, t: Any = None) -> None:
        """Remember one row: its categories, or its values for later lags."""
        x = row_in_seconds(named_row(x).copy(), self._time_columns)
        row = decoded_row(x, frozenset(), ())[0]
        sparse: Row = {}
        updates: Updates = []
        joined(self._row(row, sparse, updates, t), sparse)
        numeric_names(row)
        self._check_target(y)
        if updates:
            self._call_lock.begin_change()
        for step, seen in updates:
            step._learn_row(seen, y)

    def _check_target(self, y: Any) -> None:
        """Raise if the step would remember `y`, and it is bad."""

    def transform_many(self, X: Any, y: Any = None, t: Any = None) -> Any:
        """The features of consecutive rows, in the form of `X`. It changes nothing.

        Only lags of the target need `y`.
        """
        table, _, encoded = read_block(block_in_seconds(X, self._time_columns), y=y, t=t)
        mark = self._mark()
        try:
            block = self._block(self._timed(table, t), y, Mode.LEARN)
        finally:
            self._rewind(mark)
        width = len(block.table.names) + sum(len(group.names) for group in block.sparse)
        _check_size(len(block.table), width)
        return _in_form_of(X, encoded_table(blocks.spread(block, slice(None)), encoded))

    def learn_many(self, X: Any, y: Any = None, t: Any = None) -> None:
        """Remember a block of rows, or none of them if one is bad."""
        table = read_block(block_in_seconds(X, self._time_columns), y=y, t=t).table
        frames.check_range(table.values, "feature", table.names)
        with self._undone_on_error():
            for _ in self._tables(table, y, t, Mode.LEARN):
                pass

    def _tables(
        self,
        table: Table,
        y: Any,
        t: Any,
        mode: Mode,
        cut: int = 0,
        most_rows: int | None = None,
        passage: Passage | None = None,
    ) -> Iterator[Table]:
        """The transformed rows, in slices of bounded size. None of them crosses row `cut`.

        A signal handler may run when the next is asked for.
        """
        rows, whole = len(table), self._timed(table, t)
        step = blocks.SLICE_VALUES // (self._width(len(table.names) + len(table.text)) + 1) + 1
        step = min(step, most_rows or step)
        learning = mode is Mode.LEARN and rows > 1
        apart = self._rows_apart(whole) if learning else 0
        singles = range(min(apart + 1, rows))
        starts = sorted({*range(0, rows or 1, step), cut if cut < rows else 0, *singles})
        for start, stop in pairwise([*starts, rows]):
            if start:
                let_signals_in()
            times = None if whole.t is None else whole.t[start:stop]
            carried = passage.part(start, stop) if passage else None
            part = StepBlock(table.take(slice(start, stop)), (), times, carried)
            yield from blocks.tables_of(self._block(part, part_of("y", y, start, stop, rows), mode))

    def _timed(self, table: Table, t: Any) -> StepBlock:
        return StepBlock(
            table, (), frames.read_times(t, len(table), False) if self._reads_time else None
        )

    @contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        mark = self._mark()
        try:
            yield
        except BaseException:
            self._rewind(mark)
            raise

    def __or__(self, other: Any) -> Any:
        """Our own steps and estimators give a `Pipeline`; anything else gives river's."""
        combined = preceded_by(other, self)
        return super().__or__(other) if combined is None else combined

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        """A step with the same options, but for `new_params`, that has seen nothing."""
        if include_attributes and new_params:
            raise ValueError("what a step has seen cannot be kept under other options")
        if include_attributes:
            return copy.deepcopy(self)
        return type(self)(**{**self._get_options(), **(new_params or {})})

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._get_options().items())
        return f"{type(self).__name__}({options})"


@singledispatch
def preceded_by(later: Any, step: Step) -> Any:
    """`step | later`, or None if that is river's to make. Chains and pipelines register here."""


class SavedStep(Step, kind="SavedStep", version=1):
    """Stands for a user's step in a saved model, which holds only its name."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def _code_name(self) -> str:
        return self.name

    def _block(self, block: StepBlock, y: Any, mode: Mode) -> StepBlock:
        raise UsageError(f"{self.name} is your own code, which is not saved; use load(path, model)")

    def __repr__(self) -> str:
        return self.name


@contextmanager
def failing_as_bad_row(step: Step) -> Iterator[None]:
    """A user's code that fails on one record, as a logarithm does on 0, must cost no other."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{step._code_name} raised {type(error).__name__}: {error}") from error


def joined(dense: Row, sparse: Row) -> Row:
    if not sparse:
        return dense
    row = dense | sparse
    if len(row) < len(dense) + len(sparse):
        raise blocks.collision(dense.keys() & sparse.keys())
    return row


def new_matrix(table: Table, names: Iterable[Any]) -> Table:
    """`table` with further columns, yet to be filled. Each column is contiguous."""
    names = (*table.names, *names)
    blocks.check_distinct((*names, *table.text))
    _check_size(len(table), len(names))
    values = np.empty((len(table), len(names)), order="F")
    values[:, : len(table.names)] = table.values
    return Table(names, values, table.text)


def _check_size(rows: int, width: int) -> None:
    if 8 * rows * width > MAX_TRANSFORMED_BYTES:
        raise ValueError(
            f"{rows:,} rows of {width:,} features would take over {MAX_TRANSFORMED_BYTES >> 30} "
            f"GiB; transform fewer at a time, or use a pipeline, which works in slices"
        )


def _in_form_of(X: Any, table: Table) -> Any:
    if isinstance(X, Table):
        return table
    if not frames.has_names(X):
        return table.values
    columns: dict[Any, Any] = dict(zip(table.names, table.values.T, strict=True))
    for name, text in table.text.items():
        columns[name] = [text.labels[code] for code in text.codes.tolist()]
    if not frames.is_frame(X):
        return columns
    import narwhals as nw

    backend = nw.from_native(X, eager_only=True).implementation
    frame = nw.from_dict(columns, backend=backend).to_native()
    if backend.is_pandas_like():
        frame.index = X.index
    return frame
