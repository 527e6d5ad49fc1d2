"""`fit`: the model of a Spark frame's rows."""

from __future__ import annotations

import copy
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from streamreg.engine.config.models import inputs_of
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.terms import term_steps
from streamreg.errors import UsageError, as_usage_error
from streamreg.features import OneHot, Pipeline, Terms, TransformTarget
from streamreg.models import LinearRegression, MultiTargetRegression, PerKey
from streamreg.models.protocol import (
    Model,
    estimator_of,
    has_terms,
    steps_of,
    takes_gaps,
    takes_keys,
)
from streamreg.sources.rows import Names, OnBad, as_names
from streamreg.sources.source import Batch, Fields
from streamreg.sources.terms import for_source, with_terms
from streamreg.sources.time_parts import time_columns
from streamreg.spark.columns import Roles, check_key, kinds_of, roles_of
from streamreg.spark.partial import Partial, check_mergeable, learn_apart, merged
from streamreg.spark.tree import over_frame
from streamreg.table import Rows, Table
from streamreg.training.predictions import key_of
from streamreg.training.rejects import sparing_others

if TYPE_CHECKING:
    from pyarrow import RecordBatch
    from pyspark.sql import DataFrame

log = logging.getLogger("streamreg")


def fit(
    df: DataFrame,
    *,
    target: Names,
    features: Names | None = None,
    model: Model | None = None,
    categorical: Names = (),
    weight: str | None = None,
    time: Names | None = None,
    key: str | None = None,
    timezone: str | None = None,
    holidays: str | None = None,
    on_bad: OnBad = "raise",
) -> Any:
    """The model that one process would learn from the rows of `df`.

    Parameters
    ----------
    target
        The column to predict, or several.
    features
        By default the numeric columns that have no other role. Text becomes one-hot, and so do
        the codes in `categorical`. They may be terms, whose calendar takes `timezone` and
        `holidays`.
    model
        An exact estimator or pipeline; by default plain least squares. It is left as it is, and
        the result also holds whatever it had learned.
    weight, time, key
        The columns of each row's weight, of its time for a `half_life`, and of its key for a
        `PerKey` or `FixedEffects`. A time may be joined from several, such as a date and an hour.
    on_bad
        A null, or a number out of range, raises. `"skip"` leaves such rows out and logs how many.
    """
    if on_bad not in ("raise", "skip"):
        raise UsageError(f"on_bad is {on_bad!r}; expected 'raise' or 'skip'")
    if df.isStreaming:
        raise UsageError("fit needs a frame that ends; for a topic use `streamreg run --spark`")
    targets, codes, kinds = as_names(target), as_names(categorical), kinds_of(df)
    time = None if time is None else ",".join(as_names(time))
    if features is None:
        parts = time_columns(time) if time and time not in kinds else ()
        features = _default_features(kinds, {*targets, weight, time, *parts, key}, codes)
    inputs = as_names([*as_names(features), *codes])
    fields = with_terms(Fields(targets, inputs, codes, time=time), as_names(features))
    fields = for_source(fields, "the frame", kinds, kinds.__contains__)
    targets, inputs = fields.targets, fields.features or ()
    if not targets or not (inputs or fields.terms):
        raise UsageError(f"fit needs a target and a feature. Columns: {', '.join(kinds)}")
    if both := [name for name in targets if name in inputs]:
        raise UsageError(f"{both[0]!r} is both the target and a feature; take it off the features")
    roles = roles_of(kinds, inputs, targets=targets, weight=weight, time=time, key=key)
    rows = df.selectExpr(*(f"{sql} AS c{n}" for n, sql in enumerate(roles.columns(df))))
    terms = term_steps(
        Settings(timezone=timezone, holidays=holidays), fields, _has_own_steps(model)
    )
    result = _model_for(roles, codes, model, terms)

    task = partial(_fit, roles, on_bad)
    fitted = learn_apart(result, lambda blank: over_frame(rows, partial(task, blank)))
    skipped = fitted.skipped if fitted else Counter()
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped.most_common())
    if fitted is None or not fitted.partial.model.n:
        raise UsageError(f"nothing was learned: {reasons or 'the frame has no rows'}")
    if skipped:
        log.warning("Skipped %s rows: %s", f"{skipped.total():,}", reasons)
    return merged(result, fitted.partial.model)


@dataclass
class _Fitted:
    partial: Partial
    skipped: Counter[str]

    def merge(self, later: Self) -> Self:
        self.partial.merge(later.partial)
        self.skipped += later.skipped
        return self


def _fit(roles: Roles, on_bad: str, model: Model, partition: Iterator[RecordBatch]) -> _Fitted:
    """The task that turns a partition into a state."""
    skipped: Counter[str] = Counter()
    for arrow in partition:
        batch = roles.read(arrow.columns, skipped, takes_gaps(model))
        if skipped and on_bad == "raise":
            raise UsageError(
                f"the frame has a bad row: {next(iter(skipped))}. Mend it, or pass on_bad='skip' "
                "to count such rows and leave them out"
            )
        learn, rows = partial(_learn, model, roles, batch), slice(0, len(batch.x))
        if on_bad == "skip":
            # A term may refuse a row, as a logarithm does 0.
            skipped.update(reason for reason, _ in sparing_others(learn, rows).values())
        else:
            learn(rows)
    return _Fitted(Partial(model), skipped)


def _learn(model: Model, roles: Roles, batch: Batch, rows: Rows) -> None:
    part = batch.take(rows)
    y = Table(roles.targets, part.y) if hasattr(model, "target_names") else part.y[:, 0]
    with as_usage_error():
        model.learn_many(part.x, y, part.w, part.t, **key_of(model, batch, rows))


def _default_features(kinds: dict[str, str], taken: set[Any], codes: Sequence[str]) -> list[str]:
    free = {name: kind for name, kind in kinds.items() if name not in taken}
    features = [name for name, kind in free.items() if kind == "number"]
    if rest := [name for name in free if name not in (*features, *codes)]:
        log.warning("Left out, as they are not numbers: %s. features= takes text", ", ".join(rest))
    return features


def _has_own_steps(model: Model | None) -> bool:
    """Whether it has any but those that an earlier `fit` has added."""
    added = OneHot, Terms, TransformTarget
    return not all(isinstance(step, added) for step in steps_of(model))


def _model_for(roles: Roles, codes: tuple[str, ...], model: Model | None, terms: list[Any]) -> Any:
    """A copy of `model`, with the `terms`, and the `OneHot` and `PerKey` that its columns need."""
    several = len(roles.targets) > 1
    if model is None:
        model = MultiTargetRegression(target_names=roles.targets) if several else LinearRegression()
    check_mergeable(model)
    model = copy.deepcopy(model)
    if several and not hasattr(model, "target_names"):
        raise UsageError(f"{model!r} takes one target; pass a MultiTargetRegression")
    if model.n:
        if not set(map(repr, terms)) <= set(map(repr, steps_of(model))):
            raise UsageError("the model has learned other terms; name those, or pass model.clone()")
        known = set(inputs_of(model).features or ())
        if odd := sorted(known ^ {*roles.numeric, *roles.text}):
            raise UsageError(
                f"the model has learned from other columns, so {odd[0]!r} would count as 0 in "
                "some rows. Name the same features, or pass model.clone()"
            )
    else:
        steps, estimator = steps_of(model), estimator_of(model)
        if roles.key is not None and not takes_keys(estimator):
            estimator = PerKey(estimator)
        one_hots = [step for step in steps if isinstance(step, OneHot)]
        declared = {name for step in one_hots for name in step.columns or roles.text}
        if rest := [name for name in (*roles.text, *codes) if name not in declared]:
            # Terms take the categories of an earlier OneHot.
            steps.insert(0 if has_terms(model) else len(steps), OneHot(as_names(rest)))
        model = Pipeline([*steps, *terms], estimator) if steps or terms else estimator
        check_mergeable(model)
    check_key(model, roles.key)
    return model
