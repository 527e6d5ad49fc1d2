"""The option `missing`, and the intervals of rows that lack features."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from streamreg.kernels.base.gaps import Gaps
from streamreg.kernels.exact.huber import HuberExact
from streamreg.kernels.exact.imputer import Imputer, SubModel
from streamreg.kernels.keyed.within import Within
from streamreg.models.hypotheses import check_level
from streamreg.table import Floats

Missing = Literal["raise", "skip", "impute"]


def make_gaps(missing: str, skipped: int = 0) -> Gaps | None:
    if missing not in ("raise", "skip", "impute"):
        raise ValueError(f"missing is {missing!r}; expected 'raise', 'skip' or 'impute'")
    if missing == "raise":
        return None
    gaps = Imputer() if missing == "impute" else Gaps()
    gaps.skipped = skipped
    return gaps


def margins(
    model: Any, rows: Floats, level: float, weights: Floats | None, of: Callable[..., Floats]
) -> Floats:
    """Half the width of each row's interval, for rows of which some have gaps.

    `of(estimator, values, numbers, weights)` gives that of the rows `numbers`, which have none.
    """
    check_level(level)
    found = np.full((len(rows), model._learner.targets), np.nan)

    def fill(numbers: Any, estimator: Any, values: Floats) -> None:
        own = None if weights is None else weights[numbers]
        found[numbers] = of(estimator, np.ascontiguousarray(values), numbers, own)

    weighed = np.full(len(rows), True) if weights is None else ~np.isnan(weights)
    lacking = np.isnan(rows).any(axis=1)
    if len(complete := np.flatnonzero(weighed & ~lacking)):
        fill(complete, model, rows[complete])
    if isinstance(model._gaps, Imputer):
        others = np.flatnonzero(weighed & lacking)
        for sub_model, places in model._gaps.group(model._learner, rows[others]).items():
            sub_model.estimator = sub_model.estimator or _as_estimator(sub_model, model)
            numbers, features = others[places], sub_model.column_data[: sub_model.features]
            fill(numbers, sub_model.estimator, rows[numbers][:, features])
    return found


def _as_estimator(sub_model: SubModel, model: Any) -> Any:
    """A model of only the sub-model's columns of the state. It is read, and never taught."""
    columns, whole = sub_model.column_data[:-1].tolist(), model._learner
    names = [model._features.names[j] for j in columns[: sub_model.features]]
    estimator = model.clone()
    estimator._features.set_state({"names": names, "fixed": False, "positional": False})
    estimator._resize(len(names), whole.targets)
    learner = estimator._learner
    learner.state.assign(whole.state.select(columns))
    learner.rows = whole.rows
    learner.restart_fit(whole.solver)
    if isinstance(whole, Within):
        learner.keys = whole.keys.select(columns)
    if isinstance(whole, HuberExact):
        learner.tail.set_state(whole.tail.get_state())
    return estimator
