"""What every step shares: river's transformer interface, and `|`."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, Self

import numpy as np
from river import base

from streamreg import frames
from streamreg.atomic import Atomic
from streamreg.features import blocks
from streamreg.features.blocks import Block, Mode
from streamreg.features.dummies import encoded_row, encoded_table, read_block
from streamreg.features.inputs import Row, named_row, numeric_names, part_of
from streamreg.kernels.dummy_names import decoded_row
from streamreg.kernels.signals import let_signals_in
from streamreg.state import Stateful
from streamreg.table import Table

# `transform_many` returns its whole result at once; a pipeline never holds it.
MAX_TRANSFORMED_BYTES = 2 << 30


# The steps that would remember something of a row, each with the row as it reached them.
Lessons = list[tuple["Step", Row]]


class Step(Atomic, base.Transformer):
    """A transformer for rows and blocks. A subclass writes `_row` and `_block`, which must agree.

    One-hot columns travel beside the others, in `sparse`, so later steps can tell them apart.
    """

    def _row(self, x: Row, sparse: Row, lessons: Lessons) -> Row:
        """The new row. It may add to `sparse` and `lessons`, but changes nothing else."""
        raise NotImplementedError

    def _learn_row(self, x: Row, y: Any) -> None:
        """Take one of the lessons, once the estimator has accepted its row. It never raises."""

    def _block(self, block: Block, y: Any, mode: Mode) -> Block:
        raise NotImplementedError

    def _width(self, columns: int) -> int:
        """About how many values a row has after this step, if it had `columns` before."""
        return columns

    def _rows_apart(self, table: Table) -> int:
        """How many of a block's first rows lack some features, and so are learned one by one."""
        return 0

    def _needs(self, column: Any) -> bool:
        """Whether the step has seen anything but 0 and 1 in this column."""
        return False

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

    def transform_one(self, x: Any) -> Row:
        """The features of one row. It changes nothing."""
        sparse: Row = {}
        row, encoded = decoded_row(named_row(x), frozenset(), ())
        return encoded_row(joined(self._row(row, sparse, []), sparse), encoded)

    def learn_one(self, x: Any, y: Any = None) -> None:
        """Remember one row: its categories, or its values for later lags."""
        row = decoded_row(named_row(x).copy(), frozenset(), ())[0]
        sparse: Row = {}
        lessons: Lessons = []
        joined(self._row(row, sparse, lessons), sparse)
        numeric_names(row)
        self._check_target(y)
        if lessons:
            self._call_lock.begin_change()
        for step, seen in lessons:
            step._learn_row(seen, y)

    def _check_target(self, y: Any) -> None:
        """Raise if the step would remember `y`, and it is bad."""

    def transform_many(self, X: Any, y: Any = None) -> Any:
        """The features of consecutive rows, in the form of `X`. It changes nothing.

        Only lags of the target need `y`.
        """
        table, _, encoded = read_block(X, y=y)
        mark = self._mark()
        try:
            block = self._block(Block(table), y, Mode.LEARN)
        finally:
            self._rewind(mark)
        width = len(block.table.names) + sum(len(group.names) for group in block.sparse)
        _check_size(len(block.table), width)
        return _in_form_of(X, encoded_table(blocks.spread(block, slice(None)), encoded))

    def learn_many(self, X: Any, y: Any = None) -> None:
        """Remember a block of rows, or none of them if one is bad."""
        table = read_block(X, y=y).table
        frames.check_range(table.values, "feature", table.names)
        with self._undone_on_error():
            for _ in self._tables(table, y, Mode.LEARN):
                pass

    def _tables(
        self, table: Table, y: Any, mode: Mode, cut: int = 0, most_rows: int | None = None
    ) -> Iterator[Table]:
        """The transformed rows, in slices of bounded size. None of them crosses row `cut`.

        A signal handler may run when the next is asked for.
        """
        rows = len(table)
        step = blocks.SLICE_VALUES // (self._width(len(table.names) + len(table.text)) + 1) + 1
        step = min(step, most_rows or step)
        learning = mode is Mode.LEARN and rows > 1
        apart = self._rows_apart(table) if learning else 0
        singles = range(min(apart + 1, rows))
        starts = sorted({*range(0, rows or 1, step), cut if cut < rows else 0, *singles})
        for start, stop in pairwise([*starts, rows]):
            if start:
                let_signals_in()
            part = Block(table.take(slice(start, stop)))
            yield from blocks.tables_of(self._block(part, part_of("y", y, start, stop, rows), mode))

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
        from streamreg.features.chain import Chain
        from streamreg.features.pipeline import Pipeline

        if isinstance(other, Step):
            return Chain([self, other])
        if isinstance(other, Pipeline):
            return Pipeline([self, *other.steps], other.estimator)
        if isinstance(other, Stateful) and hasattr(other, "predict_learn_many"):
            return Pipeline([self], other)
        return super().__or__(other)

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
