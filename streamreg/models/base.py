"""What every estimator shares beside its compiled row methods: blocks, the fit and its state."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from river import base

from streamreg import frames
from streamreg.kernels.base.columns import Columns
from streamreg.kernels.base.estimator import RowEstimator
from streamreg.kernels.base.gaps import Gaps
from streamreg.kernels.base.learner import Learner
from streamreg.kernels.base.limits import MAX_EXACT_FEATURES
from streamreg.kernels.base.signals import let_signals_in
from streamreg.models.gaps import complete_rows, with_absent, without_unlearned
from streamreg.models.interface import ModelInterface
from streamreg.spans import as_span
from streamreg.state import option_names
from streamreg.table import Floats, Table

# Between slices of this many values a long block lets other threads run.
SLICE_VALUES = 1 << 18
# A block is learned in parts of this many values, and Ctrl-C comes in between two of them.
PART_VALUES = 1 << 21
# A copy of this many values stays in the processor's cache.
CACHED_VALUES = 1 << 16
# A matrix product repays its calls from about this many values, and may lose this much accuracy.
PRODUCT_VALUES = 20_000
MOST_CANCELLED = 1e3


class Block(NamedTuple):
    """Checked rows, in the order of `RowEstimator._run_rows`' arguments."""

    values: Floats
    slots: NDArray[np.intp]
    sparse_from: int
    y: Floats | None = None
    w: Floats | None = None
    t: Floats | None = None

    def rows(self, start: int, stop: int) -> Block:
        return self.take(slice(start, stop))

    def take(self, rows: slice | NDArray[np.intp]) -> Block:
        y, w, t = (None if part is None else part[rows] for part in self[3:])
        return Block(self.values[rows], self.slots, self.sparse_from, y, w, t)


class Estimator(RowEstimator, ModelInterface, base.Estimator):
    """A linear model behind river's interface, for rows and for blocks.

    A block `X` is an array, or a pandas, polars or arrow frame, whose columns are matched by name.
    It gives the result of the loop over its rows, and a bad row in it leaves the model unchanged.
    """

    _skips: list[NDArray[np.bool_]] | None = None
    """If a list, it gets for each block that is learned which of its rows were skipped."""

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """Learn a block of rows."""
        with self._learning(X, y, w, t) as block:
            for part in self._parts(self._without_gaps(block), predicting=False):
                self._learn_block(part)

    def predict_many(self, X: Any) -> Any:
        """The prediction for each row: an array for an array, and a series for a frame."""
        narrow = (
            type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu" and X.dtype != float
        )
        if narrow and X.size > 2 * SLICE_VALUES:
            # In slices, whose copies as float64 stay in the cache. An error is for all of `X`.
            parts = np.array_split(X, min(X.size // SLICE_VALUES, len(X)))
            with suppress(ValueError):
                found = [self._predict_block(self._known_columns(part)) for part in parts]
                return self._output(X, np.concatenate(found))
        return self._output(X, self._predict_block(self._known_columns(X)))

    def predict_learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> Any:
        """Each row's prediction from the rows before it. All of them are then learned."""
        with self._learning(X, y, w, t) as block:
            parts = [self._predict_block(part) for part in self._parts(block, predicting=True)]
        return self._output(X, parts[0] if len(parts) == 1 else np.concatenate(parts))

    @property
    def n(self) -> int:
        """The number of rows learned."""
        return self._learner.rows

    @property
    def skipped(self) -> int:
        """The number of rows that were not learned because a value was missing."""
        return 0 if self._gaps is None else self._gaps.skipped

    @property
    def feature_names(self) -> list[Any]:
        return list(self._features.names)

    @property
    def coef(self) -> Floats:
        """The coefficients in the order of `feature_names`, in the units of the data."""
        coef = self._learner.coefficients()[0]
        return coef[0] if self._targets is None else coef

    @property
    def weights(self) -> dict[Any, Any]:
        """The coefficients by name."""
        rows = self._learner.coefficients()[0].tolist()
        return self._by_target([dict(zip(self._features.names, r, strict=True)) for r in rows])  # type: ignore[no-any-return]

    @property
    def intercept(self) -> Any:
        return self._by_target(self._learner.coefficients()[1].tolist())

    def _needs(self, column: Any) -> bool:
        return self._features.is_needed(column)

    def _complete_rows(self, block: Block) -> NDArray[np.bool_] | None:
        """Which rows have no gap, or None if that is all of them."""
        return None if self._gaps is None else complete_rows(block.values, block.y, block.w)

    def _without_gaps(self, block: Block) -> Block:
        complete = self._complete_rows(block)
        return block if complete is None else block.take(np.flatnonzero(complete))

    def _by_target(self, results: list[Any]) -> Any:
        if self._targets is None:
            return results[0]
        return dict(zip(self._targets.names, results, strict=True))

    def _parts(self, block: Block, predicting: bool) -> Iterator[Block]:
        """A block's rows, for the caller to learn. Between two parts the model is whole."""
        rows, step = len(block.values), self._part_rows(predicting)
        for start in range(0, rows or 1, step):
            if start:
                let_signals_in()
            part = block if rows <= step else block.rows(start, start + step)
            self._expect(self._without_gaps(part))
            yield part

    def _expect(self, block: Block) -> None:
        """Hear of the rows that are about to be learned."""
        self._features.note_block(block.values, block.slots)

    def _part_rows(self, predicting: bool) -> int:
        """About as many rows as take a second at worst."""
        return PART_VALUES // (min(self._learner.features, MAX_EXACT_FEATURES) + 1) + 1

    def _learn_block(self, block: Block) -> None:
        self._run(block, None)

    def _predict_block(self, block: Block) -> Floats:
        if block.y is None and (product := self._predict_by_product(block)) is not None:
            return product
        predictions = np.empty((len(block.values), self._learner.targets))
        self._run(block, predictions)
        return predictions

    def _predict_by_product(self, block: Block) -> Floats | None:
        """X·β + intercept for a long block, unless features far from zero would cancel in it."""
        learner, (rows, width) = self._learner, block.values.shape
        repays = rows * (width + 16) > PRODUCT_VALUES + 50 * learner.features
        location = learner.location() if repays else None
        if location is None:
            return None
        coef, intercepts = self._predicting_coefficients()
        with np.errstate(over="ignore", invalid="ignore"):
            offsets, spreads = np.abs(location) @ np.abs(coef.T)
            if not (offsets <= MOST_CANCELLED * spreads).all():
                return None
            predictions: Floats = block.values @ coef.T[block.slots]
            predictions += intercepts
        return predictions

    def _predicting_coefficients(self) -> tuple[Floats, Floats]:
        return self._learner.coefficients()

    def _run(self, block: Block, predictions: Floats | None) -> None:
        step = SLICE_VALUES // (len(block.slots) + 1) + 1
        if len(block.values) <= step:
            self._run_slice(block, predictions)
            return
        for start in range(0, len(block.values), step):
            out = None if predictions is None else predictions[start : start + step]
            self._run_slice(block.rows(start, start + step), out)

    def _run_slice(self, block: Block, predictions: Floats | None) -> None:
        self._run_rows(*block, predictions)

    def _output(self, X: Any, predictions: Floats) -> Any:
        if self._targets is None:
            return frames.like(X, predictions[:, 0])
        return frames.like(X, predictions, self._targets.names)

    def _known_columns(self, X: Any, **beside: Any) -> Block:
        """The columns of `X` that are features. Any other has coefficient 0."""
        frames.check_aligned(X=X, **beside)
        table, new = _read(X, self._features, self._gaps)
        if not new:
            return _block(table, self._features)
        known = [k for k, name in enumerate(table.names) if name in self._features.slots]
        names = tuple(table.names[k] for k in known)
        return _block(Table(names, table.values[:, known]), self._features)

    @contextmanager
    def _learning(
        self, X: Any, y: Any, w: Any, t: Any, check: Callable[[int, list[Any]], None] | None = None
    ) -> Iterator[Block]:
        """Check the whole block, also by `check(rows, new names)`, then make room for the names."""
        features, targets, learner = self._features, self._targets, self._learner
        frames.check_aligned(X=X, y=y, w=w, t=t)
        table, new = _read(X, features, self._gaps)
        rows, gaps = len(table), self._gaps is not None
        if targets is None:
            target_values = frames.as_vector(y, rows, "the target y", gaps)
            frames.check_range(target_values, "the target y", gaps=gaps)
        else:
            target_table, new_targets = _read(y, targets, self._gaps)
            target_values = target_table.values
            if len(target_table) != rows or not target_table.names:
                shape = target_table.values.shape
                raise ValueError(f"the targets have shape {shape}; expected {rows} rows")
        weights = frames.read_weights(w, rows, gaps)
        times = frames.read_times(t, rows, learner.needs_time)
        complete = complete_rows(table.values, target_values, weights) if gaps else None
        if complete is not None:
            table, new = without_unlearned(table, new, complete)
        if check is not None:
            check(rows, new)
        if rows == 0:
            yield Block(np.empty((0, 0)), np.empty(0, np.intp), 0, np.empty((0, learner.targets)))
            return
        if new:
            learner.check_width(new)

        before = self._get_state() if learner.may_refuse(rows) else None
        if targets is None:
            target_values = target_values[:, None]
        else:
            targets.adopt(new_targets, frames.has_names(y))
            targets.fixed = True
            target_values = target_values[:, np.argsort(targets.slots_of(target_table.names))]
        if new or target_values.shape[1] != learner.targets:
            self._resize(len(features.names) + len(new), target_values.shape[1])
        # Only now, so that no name has a slot that the learner lacks.
        features.adopt(new, frames.has_names(X))
        try:
            block = _block(table, features, target_values, weights, times)
            yield block if complete is None else _marked(block, complete)
        except ValueError:
            if before is not None:
                self._set_state(before)
            raise
        if self._skips is not None:
            self._skips.append(np.zeros(rows, dtype=bool) if complete is None else ~complete)
        if self._gaps is not None and complete is not None:
            self._gaps.skipped += rows - int(np.count_nonzero(complete))

    def _get_options(self) -> dict[str, Any]:
        return {name: self._option(name) for name in option_names(type(self))}

    def _option(self, name: str) -> Any:
        # The attribute of this name lists the features so far; the option is what was declared.
        if name in ("feature_names", "target_names"):
            return getattr(self, "_declared_" + name, None)
        return getattr(self, name)

    def _set_options(self, **options: Any) -> None:
        for name, value in options.items():
            if name in ("feature_names", "target_names"):
                name, value = "_declared_" + name, _listed(value)
            elif name in ("half_life", "window"):
                value = as_span(value, name)
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and name in option_names(type(self)):
            raise AttributeError(f"{name} cannot be assigned; use clone({{{name!r}: ...}})")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        defaults = type(self).__init__.__kwdefaults__ or {}
        options = self._get_options().items()
        shown = [f"{k}={v!r}" for k, v in options if k not in defaults or v != defaults[k]]
        return f"{type(self).__name__}({', '.join(shown)})"

    def _unit_test_skips(self) -> set[str]:
        # This check of river's drops columns from a frame, which is refused here.
        return {"check_learn_many_matches_learn_one"}

    def _get_state(self) -> dict[str, Any]:
        state = self._state_with(self._learner)
        return state | {"skipped": self.skipped} if self.skipped else state

    def _state_with(self, learner: Learner) -> dict[str, Any]:
        return {
            "features": self._features.get_state(),
            "binary": bytes(self._features.binary),
            "targets": None if self._targets is None else self._targets.get_state(),
            "learner": learner.get_state(),
        }

    def _set_state(self, state: dict[str, Any]) -> None:
        self._features.set_state(state["features"])
        if self._targets is not None:
            self._targets.set_state(state["targets"])
        self._learner.set_state(state["learner"])
        sizes = len(self._features.names), 1 if self._targets is None else len(self._targets.names)
        if sizes != (self._learner.features, self._learner.targets):
            raise ValueError("the names do not match the state")
        self._resize(*sizes)
        if self._gaps is not None:
            self._gaps.skipped = state.get("skipped", 0)
        binary = state["binary"]
        self._features.set_binary(_may_be_binary(self._learner) if binary is None else binary)


def _may_be_binary(learner: Learner) -> bytes:
    """For each feature, whether its mean and spread could be those of zeros and ones."""
    location = learner.location()
    if location is None:
        return bytes([1] * learner.features)
    mean, deviation = location
    return bytes(np.maximum(np.abs(mean - 0.5), deviation) < 0.501)


def _listed(names: Iterable[Hashable] | None) -> Any:
    return names if names is None or isinstance(names, str) else list(names)


def _read(block: Any, columns: Columns, gaps: Gaps | None) -> tuple[Table, list[Any]]:
    """A checked table under the model's names, and those of its names that are new."""
    table = frames.as_table(block, columns.role, gaps is not None)
    if isinstance(block, list) and not len(table):
        table = Table(tuple(columns.names), np.empty((0, len(columns.names))))
    elif not frames.has_names(block):
        if np.ndim(block) == 1 and len(columns.names) > 1:
            raise ValueError(f"the {columns.role}s are one vector; expected rows by columns")
        columns.check_positional(len(table.names))
        if columns.names and list(table.names) != columns.names:
            table = Table(tuple(columns.names), table.values)
    frames.numbers_of(table, columns.role, gaps is not None)
    if list(table.names) == columns.names:
        return table, []
    if len(set(table.names)) < len(table.names):
        raise ValueError(f"the block repeats a name among its {columns.role}s")
    if gaps is not None and gaps.imputes and columns.role == "feature":
        table = with_absent(table, columns)
    new = [name for name in table.names if name not in columns.slots]
    if columns.fixed and (new or len(table.names) != len(columns.names)):
        columns.check_names(table.names)
    frames.check_complete(block, table, columns.names, columns.is_needed)
    return table, frames.entry_order(block, new)


def _marked(block: Block, complete: NDArray[np.bool_]) -> Block:
    """`block` with no targets in its incomplete rows, as their gap may be in a column left out."""
    assert block.y is not None
    return block._replace(y=np.where(complete[:, None], block.y, np.nan))


def _block(table: Table, features: Columns, *labelling: Floats | None) -> Block:
    slots = features.slots_of(table.names)
    return Block(table.values, slots, len(slots) - table.sparse, *labelling)
