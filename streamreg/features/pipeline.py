"""Steps and an estimator as one model."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, Self

import numpy as np
from river import base

from streamreg import frames
from streamreg.features import gaps
from streamreg.features.blocks import Mode
from streamreg.features.chain import Chain
from streamreg.features.dummies import Input, encoded_row, encoded_table, read_block
from streamreg.features.inputs import Row, named_row, named_table, part_of
from streamreg.features.names import Names
from streamreg.features.passage import Passage, RowPassage
from streamreg.features.step import Step, Updates, joined, preceded_by
from streamreg.features.time_columns import block_in_seconds, row_in_seconds
from streamreg.features.wrapper import PipelineWrapper
from streamreg.kernels.base.columns import is_named
from streamreg.kernels.base.dummy_names import decoded_row, split_dummy
from streamreg.kernels.base.estimator import RowEstimator
from streamreg.kernels.base.limits import MAX_EXACT_FEATURES
from streamreg.kernels.base.lock import Lock
from streamreg.kernels.base.step_rows import all_in, call_all, calls_to_learn
from streamreg.state import Stateful
from streamreg.table import Floats, Table


class Pipeline(PipelineWrapper, base.Regressor, kind="Pipeline", version=2):
    """What `step | step | estimator` gives: a model with the interface of an estimator.

    A refused row or block changes neither the steps nor the estimator, and nor does predicting.
    Its predictions take `t=` for the steps. Further keywords, such as `key=`, go to the estimator.

    Examples
    --------
    >>> from streamreg import LinearRegression
    >>> from streamreg.features import Polynomial
    >>> model = Polynomial(2) | LinearRegression()
    >>> model.learn_many({"x": [0, 1, 2, 3]}, [0, 3, 10, 21])
    >>> {name: round(weight, 9) for name, weight in model.weights.items()}
    {'x': 1.0, 'x^2': 2.0}
    """

    def __init__(self, steps: Iterable[Step], estimator: Any) -> None:
        if hasattr(estimator, "forecast"):
            raise ValueError("a forecaster makes its own terms and takes no steps; give it columns")
        self._assemble(steps, estimator)
        self._names = Names((), (), False, ())

    def _assemble(self, steps: Iterable[Step], estimator: Any) -> None:
        self._chain = Chain(steps)
        self.steps = self._chain.steps
        self.estimator = estimator
        self._call_lock = Lock(*self.steps, estimator)
        # A lone step needs no chain around it on the path of a row.
        self._for_rows = self.steps[0] if len(self.steps) == 1 else self._chain
        self._lags_target = any(lags.target for lags in self._chain._lags) or any(
            lag._target_name is not None for lag in self._chain._lag_terms
        )
        self._remembers, self._target = bool(self._chain._memories), self._chain._target
        self._dated = self._chain._time_columns
        self._is_compiled = getattr(type(estimator), "learn_one", None) is RowEstimator.learn_one
        self._unweighted = 0

    def learn_one(self, x: Any, y: Any, w: float = 1.0, t: Any = None, **extra: Any) -> None:
        """Learn one row. A bad row raises ValueError and changes nothing."""
        names, named = self._names, type(x) is dict or is_named(x)
        # The steps remember the row as it was read, whatever a value's __float__ does to it.
        row = x.copy() if type(x) is dict else named_row(x)
        row, encoded = decoded_row(row, names.encoded, names.numeric)
        if self._dated:
            row = row_in_seconds(row, self._dated)
        if getattr(self.estimator, "_gaps", None) is not None:
            y, w = gaps.marked_target(y), gaps.marked_target(w)
            row = gaps.marked_row(row, *self._expect_gaps(row))
        updates: Updates = RowPassage() if self._remembers else []
        features = self._features(row if named else x, extra, updates, t, encoded)
        new = not (all_in(features, names.outputs) and all_in(row, names.inputs))
        new = new or encoded is not names.encoded
        usual = updates and type(y) is float and self._is_compiled and not (new or extra)
        calls = calls_to_learn(updates, y) if usual else None
        if new or (updates and calls is None):
            self._call_lock.begin_change()
        # A dict's new names would enter the estimator sorted; a block's keep the steps' order.
        in_order = new and len(names.outputs) < MAX_EXACT_FEATURES
        incomplete = type(updates) is RowPassage and not updates.complete
        if in_order or incomplete or (self._chain.lead_in and self._chain._rows_until_ready()):
            self._call_lock.begin_change()
            target, times = [dict(y.items()) if is_named(y) else y], None if t is None else [t]
            extra = {name: None if value is None else [value] for name, value in extra.items()}
            try:
                block = Input(named_table([row]), named, encoded)
                self._learn(block, target, [w], times, extra, predict=False)
            except ValueError as error:
                raise ValueError(str(error).replace(" in row 0", "")) from None
            return
        if self._remembers and self._lags_target:
            self._for_rows._check_target(y)
        target = y if self._target is None else self._target._forward_row(y)
        if calls is not None:
            call_all([(self.estimator.learn_one, features, target, w, t), *calls])
            return
        if extra:
            self.estimator.learn_one(features, target, w=w, t=t, **extra)
        else:
            self.estimator.learn_one(features, target, w, t)
        if self._lags_target and not isinstance(y, float) and np.ndim(y) and not is_named(y):
            table = self._as_estimator_reads([y], 1)
            y = dict(zip(table.names, table.values[0], strict=True)) if type(table) is Table else y
        for step, seen in updates:
            step._learn_row(seen, y)
        if new:
            names.add(row, features, named, encoded)

    def predict_one(self, x: Any, t: Any = None, **extra: Any) -> Any:
        """The prediction for the next row."""
        features = self._features(x, extra, [], t)
        if extra or self._target is not None:
            return self._back(self.estimator.predict_one(features, **extra))
        return self.estimator.predict_one(features)

    def predict_interval(
        self, x: Any, level: float = 0.95, w: float = 1.0, t: Any = None, **extra: Any
    ) -> Any:
        features = self._features(x, extra, [], t)
        return self._back(self.estimator.predict_interval(features, level, w, **extra))

    def _back(self, values: Any) -> Any:
        """The estimator's predictions in the target's own units."""
        return values if self._target is None else self._target._back(values)

    def _features(
        self, x: Any, extra: Row, updates: Updates, t: Any, encoded: frozenset[str] | None = None
    ) -> Row:
        """`encoded` is given with a row that has been decoded already."""
        names = self._names
        if type(x) is not dict or names.positional:
            named, x = is_named(x), named_row(x)
            names.check_form(named, len(x))
        if encoded is None:
            x, encoded = decoded_row(x, names.encoded, names.numeric)
        if extra:
            self._check_keys(extra)
            if self._remembers:
                passage = updates if type(updates) is RowPassage else RowPassage()
                updates = passage.keyed(extra.get("key"))
        if self._dated:
            x = row_in_seconds(x, self._dated)
        has_gaps = getattr(self.estimator, "_gaps", None) is not None
        if has_gaps:
            x = gaps.marked_row(x, *self._expect_gaps(x))
        sparse: Row = {}
        features = self._for_rows._row(x, sparse, updates, t)
        if sparse:
            features = joined(features, sparse) if features else sparse
        if encoded:
            features = encoded_row(features, encoded)
        if names.ambiguous or not names.derived.isdisjoint(x):
            names.check_clashes(x, features)
        return gaps.row_with_gaps(features, self.estimator) if has_gaps else features

    @property
    def _takes_gaps(self) -> bool:
        return getattr(self.estimator, "_gaps", None) is not None

    def _expect_gaps(self, present: Collection[Any]) -> tuple[Callable[[Any], bool], list[Any]]:
        """Let gaps pass the steps. Returns `_reads_as_text`, and the columns that are left out."""
        for step in (self._chain, *self.steps):
            for part in (step, *getattr(step, "_all_terms", ())):
                part._passes_gaps = True
        inputs = (
            () if self._names.positional or not self.estimator._gaps.imputes else self._names.inputs
        )
        absent = [name for name in inputs if name not in present and not split_dummy(name)]
        return self._reads_as_text, list(filter(self._needs, absent))

    def _reads_as_text(self, column: Any) -> bool:
        if any(column in step._category_columns for step in self.steps):
            return True
        return any(f"*{column}=" in f"*{name}" for name in self._names.outputs)

    def _check_keys(self, extra: Row) -> None:
        if self._chain._lags and extra.get("key") is not None:
            raise ValueError("Lags before a model for each key would mix the rows of all the keys")

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None, **extra: Any) -> None:
        """Learn a block of rows, or none of them if one is bad."""
        self._learn(self._input(X, y=y, w=w, t=t, **extra), y, w, t, extra, predict=False)

    def predict_learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None, **extra: Any) -> Any:
        """Each row's prediction from the rows before it. All of them are then learned."""
        parts = self._learn(self._input(X, y=y, w=w, t=t, **extra), y, w, t, extra, predict=True)
        return self._output(X, parts)

    def predict_many(self, X: Any, **extra: Any) -> Any:
        """`predict_one` for each row. With lags, each is taken as the next row of the stream."""
        return self._output(X, self._predict(X, None, Mode.PREDICT, extra, self._point))

    def predict_interval_many(
        self, X: Any, level: float = 0.95, w: Any = None, **extra: Any
    ) -> Any:
        """`predict_interval` for each row of a block."""

        def bounds(features: Table, **columns: Any) -> Any:
            return self.estimator.predict_interval_many(features, level, **columns)

        parts = self._predict(X, None, Mode.PREDICT, {"w": w, **extra}, bounds)
        return tuple(self._output(X, side) for side in zip(*parts, strict=True))

    def predict_advance_many(
        self, X: Any, y: Any = None, level: float | None = None, **extra: Any
    ) -> Any:
        """Predict consecutive rows and move the lags on over them, but learn nothing.

        Only lags of the target need `y`. With a `level` it returns `(predictions, low, high)`.
        """

        def results(features: Table, **columns: Any) -> Any:
            interval = self.estimator.predict_interval_many if level is not None else None
            bounds = interval(features, level, **columns) if interval else ()
            return self._point(features, **columns), *bounds

        with self._chain._undone_on_error():
            parts = self._predict(X, y, Mode.ADVANCE, extra, results)
        outputs = tuple(self._output(X, kind) for kind in zip(*parts, strict=True))
        return outputs[0] if level is None else outputs

    def _point(self, features: Table, **extra: Any) -> Any:
        return self.estimator.predict_many(features, **extra)

    def _predict(self, X: Any, y: Any, mode: Mode, extra: Row, do: Callable[..., Any]) -> list[Any]:
        return self._each_slice(self._input(X, y=y, **extra), y, mode, extra, do)

    def _input(self, X: Any, **beside: Any) -> Input:
        X = block_in_seconds(X, self._dated)
        block = read_block(X, self._names.encoded, self._names.numeric, self._takes_gaps, **beside)
        if self._takes_gaps:
            table = block.table
            table = gaps.marked_table(table, *self._expect_gaps({*table.names, *table.text}))
            block = block._replace(table=table)
        if not self._names.positional:
            frames.check_complete(X, block.table, self._names.inputs, self._needs)
        return block

    def _needs(self, column: Any) -> bool:
        # Numbers pass through every step under their own names.
        return any(part._needs(column) for part in (self.estimator, *self.steps))

    def _learn(
        self, block: Input, y: Any, w: Any, t: Any, extra: Row, predict: bool
    ) -> list[Floats]:
        estimator, waiting = self.estimator, self._chain._rows_until_ready()
        learn = estimator.predict_learn_many if predict else estimator.learn_many
        before: dict[str, Any] | None = None
        unweighted = self._unweighted
        names, (table, named, encoded) = self._names, block
        inputs = (*table.names, *table.text)

        def learn_slice(features: Table, **columns: Any) -> Any:
            nonlocal before, waiting
            sliced = len(features) < len(table)
            if sliced and self._names is names:
                self._names = Names(names.inputs, names.outputs, names.positional, names.encoded)
            if sliced and before is None and not waiting:
                before = estimator._get_state()
            outputs = () if waiting else features.names
            if self._target is not None:
                columns["y"] = self._target._forward_block(columns["y"])
            if waiting:
                # Rows without all their lags are only checked, by a model that is thrown away.
                waiting -= len(features)
                estimator.clone().learn_many(features, **columns)
                result = self._point(features) if predict else None
            else:
                result = learn(features, **columns)
            if self._takes_gaps:
                # Those of skipped rows must still count as new when a whole row brings them.
                outputs = tuple(filter(set(estimator.feature_names).__contains__, outputs))
            if len(features):
                self._names.add(inputs, outputs, named, encoded)
            return result

        columns = {"y": y, "w": w, "t": t, **extra}
        step = estimator._part_rows(predict)
        with self._chain._undone_on_error():
            try:
                return self._each_slice(block, y, Mode.LEARN, columns, learn_slice, step)
            except BaseException:
                if before is not None:
                    estimator._set_state(before)
                self._names, self._unweighted = names, unweighted
                raise

    def _each_slice(
        self,
        block: Input,
        y: Any,
        mode: Mode,
        columns: Row,
        do: Callable[..., Any],
        most_rows: int | None = None,
    ) -> list[Any]:
        """The results of `do` on each slice of the features, with that slice of `columns`."""
        table, named, encoded = block
        rows, inputs = len(table), (*table.names, *table.text)
        if rows:
            self._names.check_form(named, len(inputs))
        self._check_keys(columns)
        if self._lags_target and y is not None:
            y = self._as_estimator_reads(y, rows)
        t, columns = columns.get("t"), dict(columns)
        key, notes, passage = columns.get("key"), columns.pop("lag_notes", None), None
        if self._remembers:
            passage = Passage.of(rows, key, self._chain._lag_terms, notes)
        if mode is not Mode.LEARN:
            # Only the steps need the times of rows that are predicted.
            columns.pop("t", None)
        results, start, cut = [], 0, self._chain._rows_until_ready()
        try:
            for features in self._chain._tables(table, y, t, mode, cut, most_rows, passage):
                features = encoded_table(features, encoded)
                self._names.check_clashes(inputs, features.names)
                if self._takes_gaps:
                    features = gaps.table_with_gaps(features, self.estimator)
                stop = start + len(features)
                part = {k: part_of(k, column, start, stop, rows) for k, column in columns.items()}
                if passage and mode is Mode.LEARN:
                    part["w"] = self._weights(features, part, passage.complete[start:stop])
                results.append(do(features, **part))
                start = stop
        except ValueError as error:
            if start and " in row " in str(error):
                raise ValueError(f"counting from row {start:,} of the block, {error}") from None
            raise
        return results

    def _weights(self, features: Table, columns: Row, complete: Any) -> Any:
        """`w`, but 0 for the rows that came before their lags, or before a spline's knots."""
        if complete.all():
            return columns["w"]
        weights = frames.read_weights(columns["w"], len(complete), self._takes_gaps)
        if self._unweighted == self.estimator.n:
            taken = gaps.taken_rows(features, columns["y"], weights) if self._takes_gaps else None
            counted = complete if taken is None else complete[taken]
            self._unweighted += int(np.append(counted, True).argmax())
        return complete * (1.0 if weights is None else weights)

    def _as_estimator_reads(self, y: Any, rows: int) -> Any:
        """A block of targets under the estimator's names for them, which their lags will take."""
        names = getattr(self.estimator, "target_names", None)
        if names is None:
            return frames.as_vector(y, rows, "the target y", self._takes_gaps)
        table = frames.as_table(y, "target", self._takes_gaps)
        declared = len(names) == len(table.names) and tuple(names) != table.names
        return Table(tuple(names), table.values) if declared and not frames.has_names(y) else y

    def _output(self, X: Any, parts: Iterable[Floats]) -> Any:
        *earlier, last = parts
        # Until the first row is learned, a model may not know how many targets it has.
        known = [p if p.size else np.zeros((len(p), *last.shape[1:])) for p in earlier]
        values = np.concatenate([*known, last]) if known else last
        return frames.like(X, self._back(values), getattr(self.estimator, "target_names", ()))

    @property
    def input_names(self) -> list[Any]:
        """The columns, numeric and text, that the learned rows had."""
        return list(self._names.inputs)

    @property
    def lead_in(self) -> int:
        """The rows at the start of a stream that only fill the lags, and are not learned."""
        return self._chain.lead_in + self._unweighted

    def merge(self, other: Self) -> Self:
        """Take in what `other` has learned, where that equals one pipeline over both streams."""
        if not isinstance(other, Pipeline):
            raise ValueError(f"a Pipeline cannot merge with a {type(other).__name__}")
        if reason := self._chain._merge_obstacle(other._chain):
            raise ValueError(f"cannot merge exactly: {reason}")
        theirs = other._names
        self._names.check_merge(theirs)
        self.estimator.merge(other.estimator)
        self._chain._merge(other._chain)
        if theirs.inputs:
            self._names.add(
                list(theirs.inputs), theirs.outputs, not theirs.positional, theirs.encoded
            )
        return self

    def _merge_obstacle(self) -> str | None:
        return self._chain._merge_obstacle() or self.estimator._merge_obstacle()

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        """A pipeline that has learned nothing.

        `new_params` holds the estimator's options, and those of a part under its class name:
        `{"l2": 1.0, "Polynomial": {"degree": 3}}`.
        """
        options = dict(new_params or {})
        chain = Chain(map(_built, options.pop("steps", self.steps)))
        estimator = _built(options.pop("estimator", self.estimator))
        kinds = {type(step).__name__ for step in chain.steps} & options.keys()
        chain = chain.clone({kind: options.pop(kind) for kind in kinds}, include_attributes)
        options |= options.pop(type(estimator).__name__, {})
        result = type(self)(chain.steps, estimator.clone(options, include_attributes))
        if include_attributes:
            result._set_state(self._get_state())
        return result

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from streamreg.models import LinearRegression

        yield {"steps": [], "estimator": LinearRegression()}

    def _unit_test_skips(self) -> set[str]:
        return set(self.estimator._unit_test_skips())

    def _get_params(self) -> dict[str, Any]:
        steps = [(type(step), step._get_params()) for step in self.steps]
        return {"steps": steps, "estimator": (type(self.estimator), self.estimator._get_params())}

    def _get_state(self) -> dict[str, Any]:
        # The steps and the estimator are options, and carry their own state.
        return self._names.get_state() | {"unweighted": self._unweighted}

    def _set_state(self, state: dict[str, Any]) -> None:
        if not hasattr(self.estimator, "predict_one"):
            raise ValueError("the pipeline ends in no estimator")
        names = dict(state)
        self._unweighted = names.pop("unweighted", 0)
        self._names = Names(**names)

    def __repr__(self) -> str:
        return " | ".join(map(repr, [*self.steps, self.estimator]))

    __str__ = __repr__


def _built(part: Any) -> Any:
    """A step or an estimator, which river's tools describe as `(class, options)`."""
    if not (isinstance(part, tuple) and part and isinstance(part[0], type)):
        return part
    return part[0](**{name: _built(value) for name, value in part[1].items()})


@preceded_by.register
def _pipeline(later: Stateful, step: Step) -> Pipeline | None:
    if isinstance(later, Pipeline):
        return Pipeline([step, *later.steps], later.estimator)
    return Pipeline([step], later) if hasattr(later, "predict_learn_many") else None
