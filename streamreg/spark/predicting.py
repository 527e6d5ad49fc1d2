"""`predict`: a model's predictions as columns of a Spark frame."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streamreg.engine.config.models import inputs_of
from streamreg.errors import UsageError
from streamreg.features import Pipeline
from streamreg.features.text_inputs import reading_text
from streamreg.models.protocol import (
    absorbs,
    estimator_of,
    imputes,
    lag_terms_of,
    lags_of,
    steps_of,
)
from streamreg.spark.columns import Roles, check_key, kinds_of, roles_of
from streamreg.training.predictions import predict_batch

if TYPE_CHECKING:
    from pyarrow import Array
    from pyspark import Broadcast
    from pyspark.sql import DataFrame


def predict(
    df: DataFrame,
    model: Any,
    *,
    column: str = "prediction",
    key: str | None = None,
    time: str | None = None,
) -> DataFrame:
    """`df`, which may be a stream, with the model's prediction in a new `column`.

    Several targets give a `<column>_<target>` each. A row with a null feature gets null,
    unless the model imputes. `time` is the column that it learned as `t`, if its steps read that.
    """
    from pyspark.sql.functions import arrow_udf, expr

    kinds = kinds_of(df)
    if isinstance(model, Pipeline) or not kinds.keys() >= set(model.feature_names):
        model = reading_text(model)
    fields = inputs_of(model)
    if fields.features is None:
        raise UsageError("the model has no named features; learn it from dicts or frames first")
    if lags_of(model) or lag_terms_of(model):
        raise UsageError("lags depend on the order of the rows, which a Spark frame does not keep")
    for step in steps_of(model):
        for name in set(step._time_columns).difference(fields.features) if time is None else ():
            raise UsageError(f"the model reads the calendar of {name}; give that column as time=")
    check_key(model, key)
    if key in kinds and key is not None:
        estimator = estimator_of(model)
        known = next(iter(estimator.effects if absorbs(model) else estimator.models), None)
        if known is not None and isinstance(known, str) != (kinds[key] == "text"):
            raise UsageError(
                f"the model's keys are like {known!r}, but {key!r} holds {kinds[key]}; cast it"
            )
    names = [f"{column}_{target}" for target in fields.targets] or [column]
    for name in names:
        if name.lower() in map(str.lower, kinds):
            raise UsageError(f"the frame already has a column {name!r}; name another in column=")
    roles = roles_of(kinds, fields.features, key=key, time=time)
    inputs = [expr(sql) for sql in roles.columns(df)]
    shared = df.sparkSession.sparkContext.broadcast(model)

    def predictions(target: int) -> Any:
        def call(*arrays):  # type: ignore[no-untyped-def]  # Spark would interpret type hints
            return _predictions(shared, roles, target, arrays)

        return arrow_udf(call, "double")(*inputs)

    return df.withColumns({name: predictions(target) for target, name in enumerate(names)})


def _predictions(shared: Broadcast, roles: Roles, target: int, arrays: Sequence[Array]) -> Array:
    import pyarrow as pa

    batch = roles.read(arrays, Counter(), imputes(shared.value))
    values, null = np.zeros(len(arrays[0])), np.ones(len(arrays[0]), dtype=bool)
    if len(batch.x):
        # A term may refuse a row, as a logarithm does 0.
        targets = max(1, len(getattr(shared.value, "target_names", ())))
        batch, found = predict_batch(shared.value, batch, None, targets)
        values[batch.offsets], null[batch.offsets] = found["prediction"][:, target], False
    return pa.array(values, mask=null)
