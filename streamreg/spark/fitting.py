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
from streamreg.errors import UsageError, as_usage_error
from streamreg.features import OneHot, Pipeline
from streamreg.models import LinearRegression, MultiTargetRegression, PerKey
from streamreg.models.protocol import Model, estimator_of, takes_gaps, takes_keys
from streamreg.sources.rows import Names, OnBad, as_names
from streamreg.sources.time_parts import time_columns
from streamreg.spark.columns import Roles, check_key, kinds_of, roles_of
from streamreg.spark.partial import Partial, check_mergeable, learn_apart, merged
from streamreg.spark.tree import over_frame
from streamreg.table import Table
from streamreg.training.predictions import key_of

if TYPE_CHECKING:
    from pyarrow import RecordBatch
    from pyspark.sql import DataFrame

log = logging.getLogger("streamreg")


def fit(
    df: DataFrame,
    *,
    target: Names,
    features: Names | None = None,
    model: Any = None,
    categorical: Names = (),
    weight: str | None = None,
    time: Names | None = None,
    key: str | None = None,
    on_bad: OnBad = "raise",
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
    if not targets or not inputs:
        raise UsageError(f"fit needs a target and a feature. Columns: {', '.join(kinds)}")
    if both := [name for name in targets if name in inputs]:
        raise UsageError(f"{both[0]!r} is both the target and a feature; take it off the features")
    roles = roles_of(kinds, inputs, targets=targets, weight=weight, time=time, key=key)
    rows = df.selectExpr(*(f"{sql} AS c{n}" for n, sql in enumerate(roles.columns(df))))
    result = _model_for(roles, codes, model)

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
        y = Table(roles.targets, batch.y) if hasattr(model, "target_names") else batch.y[:, 0]
        with as_usage_error():
            model.learn_many(batch.x, y, batch.w, batch.t, **key_of(model, batch, slice(None)))
    return _Fitted(Partial(model), skipped)


def _default_features(kinds: dict[str, str], taken: set[Any], codes: Sequence[str]) -> list[str]:
    free = {name: kind for name, kind in kinds.items() if name not in taken}
    features = [name for name, kind in free.items() if kind == "number"]
    if rest := [name for name in free if name not in (*features, *codes)]:
        log.warning("Left out, as they are not numbers: %s. features= takes text", ", ".join(rest))
    return features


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
        if roles.key is not None and not takes_keys(estimator):
            estimator = PerKey(estimator)
        one_hots = [step for step in steps if isinstance(step, OneHot)]
        declared = {name for step in one_hots for name in step.columns or roles.text}
        if rest := [name for name in (*roles.text, *codes) if name not in declared]:
            steps.append(OneHot(as_names(rest)))
        model = Pipeline(steps, estimator) if steps else estimator
    check_key(model, roles.key)
    return model
