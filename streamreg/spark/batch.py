"""`fit` and `predict` on a Spark frame."""

from __future__ import annotations

import copy
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from streamreg.engine.models import estimator_of, inputs_of
from streamreg.errors import UsageError
from streamreg.features import OneHot, Pipeline
from streamreg.models import LinearRegression, MultiTargetRegression, PerKey
from streamreg.spark.columns import Block, Roles, kinds_of
from streamreg.spark.partial import Partial, check_mergeable, learn_apart, merged
from streamreg.spark.tree import over_frame

if TYPE_CHECKING:
    from pyarrow import Array, RecordBatch
    from pyspark import Broadcast
    from pyspark.sql import DataFrame

log = logging.getLogger("streamreg")

Names = str | Sequence[str]


def fit(
    df: DataFrame,
    *,
    target: Names,
    features: Names | None = None,
    model: Any = None,
    categorical: Names = (),
    weight: str | None = None,
    time: str | None = None,
    key: str | None = None,
    on_bad: Literal["raise", "skip"] = "raise",
) -> Any:
    """The model that one process would learn from the rows of `df`.

    Parameters
    ----------
    target
        The column to predict, or several.
    features
        By default the numeric columns that have no other role. Text becomes one-hot, and so do
        the codes in `categorical`.
    model
        An exact estimator or pipeline; by default plain least squares. It is left as it is, and
        the result also holds whatever it had learned.
    weight, time, key
        The columns of each row's weight, of its time for a `half_life`, and of its key for a
        `PerKey` model.
    on_bad
        A null, or a number out of range, raises. `"skip"` leaves such rows out and logs how many.
    """
    if on_bad not in ("raise", "skip"):
        raise UsageError(f"on_bad is {on_bad!r}; expected 'raise' or 'skip'")
    if df.isStreaming:
        raise UsageError("fit needs a frame that ends; for a topic use `streamreg run --spark`")
    targets, codes, kinds = _names(target), _names(categorical), kinds_of(df)
    if features is None:
        taken = {*targets, weight, time, key}
        features = [name for name, kind in kinds.items() if kind == "number" and name not in taken]
    inputs = _names([*_names(features), *codes])
    if not targets or not inputs:
        raise UsageError(f"fit needs a target and a feature. Columns: {', '.join(kinds)}")
    for name in set(targets) & set(inputs):
        raise UsageError(f"{name!r} is both the target and a feature; take it off the features")
    roles = _roles(kinds, inputs, targets=targets, weight=weight, time=time, key=key)
    rows = df.selectExpr(*(f"{sql} AS c{n}" for n, sql in enumerate(roles.columns(df))))
    result = _model_for(roles, codes, model)

    fitted = learn_apart(result, lambda blank: over_frame(rows, _Fit(blank, roles, on_bad)))
    skipped = fitted.skipped if fitted else Counter()
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped.most_common())
    if fitted is None or not fitted.partial.model.n:
        raise UsageError(f"nothing was learned: {reasons or 'the frame has no rows'}")
    if skipped:
        log.warning("Skipped %s rows: %s", f"{skipped.total():,}", reasons)
    return merged(result, fitted.partial.model)


def predict(
    df: DataFrame, model: Any, *, column: str = "prediction", key: str | None = None
) -> DataFrame:
    """`df`, which may be a stream, with the model's prediction in a new `column`.

    Several targets give a `<column>_<target>` each. A row with a null feature gets null.
    """
    from pyspark.sql.functions import arrow_udf, expr

    fields, kinds = inputs_of(model), kinds_of(df)
    if fields.features is None:
        raise UsageError("the model has no named features; learn it from dicts or frames first")
    if any(type(step).__name__ == "Lags" for step in getattr(model, "steps", ())):
        raise UsageError("lags depend on the order of the rows, which a Spark frame does not keep")
    _check_key(model, key)
    if key in kinds and key is not None:
        known = next(iter(estimator_of(model).models), None)
        if known is not None and isinstance(known, str) != (kinds[key] == "text"):
            raise UsageError(
                f"the model's keys are like {known!r}, but {key!r} holds {kinds[key]}; cast it"
            )
    names = [f"{column}_{target}" for target in fields.targets] or [column]
    for name in names:
        if name.lower() in map(str.lower, kinds):
            raise UsageError(f"the frame already has a column {name!r}; name another in column=")
    roles = _roles(kinds, fields.features, key=key)
    inputs = [expr(sql) for sql in roles.columns(df)]
    shared = df.sparkSession.sparkContext.broadcast(model)

    def predictions(target: int) -> Any:
        def call(*arrays):  # type: ignore[no-untyped-def]  # Spark would interpret type hints
            return _predictions(shared, roles, target, arrays)

        return arrow_udf(call, "double")(*inputs)

    return df.withColumns({name: predictions(target) for target, name in enumerate(names)})


def _predictions(shared: Broadcast, roles: Roles, target: int, arrays: Sequence[Array]) -> Array:
    import pyarrow as pa

    block = roles.read(arrays)
    bad = np.zeros(len(block.x), dtype=bool)
    for _, rows in roles.faults(block):
        bad |= rows
    values = np.zeros(len(bad))
    if not bad.all():
        block = block.take(~bad if bad.any() else slice(None))
        predicted = shared.value.predict_many(block.x, **block.keyed)
        values[~bad] = predicted.reshape(len(block.x), -1)[:, target]
    return pa.array(values, mask=bad)


@dataclass
class _Fitted:
    partial: Partial
    skipped: Counter[str]

    def merge(self, later: Self) -> Self:
        self.partial.merge(later.partial)
        self.skipped += later.skipped
        return self


@dataclass
class _Fit:
    """The task that turns a partition into a state."""

    model: Any
    roles: Roles
    on_bad: str

    def __call__(self, batches: Iterator[RecordBatch]) -> _Fitted:
        skipped: Counter[str] = Counter()
        several = hasattr(self.model, "target_names")
        for batch in batches:
            block = self._sound(self.roles.read(batch.columns), skipped)
            y = block.y if several else block.y.values[:, 0]
            try:
                self.model.learn_many(block.x, y, block.w, block.t, **block.keyed)
            except ValueError as error:
                raise UsageError(str(error)) from error
        return _Fitted(Partial(self.model), skipped)

    def _sound(self, block: Block, skipped: Counter[str]) -> Block:
        keep = np.ones(len(block.x), dtype=bool)
        for reason, rows in self.roles.faults(block):
            if count := int(np.count_nonzero(rows & keep)):
                if self.on_bad == "raise":
                    raise UsageError(
                        f"the frame has a bad row: {reason}. Mend it, or pass on_bad='skip' to "
                        "count such rows and leave them out"
                    )
                skipped[reason] += count
                keep &= ~rows
        return block if keep.all() else block.take(keep)


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


def _roles(kinds: dict[str, str], inputs: Sequence[str], **others: Any) -> Roles:
    text = tuple(name for name in inputs if kinds.get(name) == "text")
    return Roles(tuple(name for name in inputs if name not in text), text, **others)


def _model_for(roles: Roles, codes: tuple[str, ...], model: Any) -> Any:
    """A copy of `model`, with the `OneHot` and `PerKey` that the columns call for."""
    several = len(roles.targets) > 1
    if model is None:
        model = MultiTargetRegression(target_names=roles.targets) if several else LinearRegression()
    check_mergeable(model)
    model = copy.deepcopy(model)
    if several and not hasattr(model, "target_names"):
        raise UsageError(f"{model!r} takes one target; pass a MultiTargetRegression")
    if model.n:
        known = set(inputs_of(model).features or ())
        if odd := sorted(known ^ {*roles.numeric, *roles.text}):
            raise UsageError(
                f"the model has learned from other columns, so {odd[0]!r} would count as 0 in "
                "some rows. Name the same features, or pass model.clone()"
            )
    else:
        steps, estimator = list(getattr(model, "steps", ())), estimator_of(model)
        if roles.key is not None and not isinstance(estimator, PerKey):
            estimator = PerKey(estimator)
        one_hots = [step for step in steps if isinstance(step, OneHot)]
        declared = {name for step in one_hots for name in step.columns or roles.text}
        if rest := [name for name in (*roles.text, *codes) if name not in declared]:
            steps.append(OneHot(_names(rest)))
        model = Pipeline(steps, estimator) if steps else estimator
    _check_key(model, roles.key)
    return model


def _check_key(model: Any, key: str | None) -> None:
    if isinstance(estimator_of(model), PerKey) != (key is not None):
        raise UsageError("a PerKey model needs key=, the column of its keys, and no other takes it")
