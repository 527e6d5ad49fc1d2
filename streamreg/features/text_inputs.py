"""Gives a model that learned `column=category` features the `OneHot` that makes them from text."""

from __future__ import annotations

import math
from typing import Any

from streamreg.features.names import Names
from streamreg.features.one_hot import OTHER, OneHot
from streamreg.features.pipeline import Pipeline
from streamreg.features.term import TermStep
from streamreg.kernels.base.dummy_names import find_dummies
from streamreg.models.protocol import Model, pooled_of


def reading_text(model: Model) -> Any:
    """A pipeline round the same estimator, which reads their text columns; or else `model`."""
    features = model.feature_names
    groups = find_dummies(features)[0]
    if isinstance(model, Pipeline):
        steps, estimator, inputs = model.steps, model.estimator, model.input_names
        encoded = model._names.encoded
        taken = {column for step in steps for column in getattr(step, "categories", ())}
        columns = sorted(groups.keys() & encoded - taken)
        terms = [step for step in steps if isinstance(step, TermStep)]
        columns = [column for column in columns if all(step._keeps(column) for step in terms)]
    else:
        steps, estimator = [], model
        columns = sorted(c for c in groups if c not in features and _is_text(model, groups[c]))
        encoded, dummies = frozenset(columns), {slot for c in columns for slot in groups[c]}
        inputs = [name for slot, name in enumerate(features) if slot not in dummies] + columns
    if not columns:
        return model
    labels = {c: [features[slot].removeprefix(f"{c}=") for slot in groups[c]] for c in columns}
    cap = max(OneHot().max_categories, *map(len, labels.values()))
    one_hot = OneHot(columns, max_categories=cap)
    categories = [(c, [label for label in labels[c] if label != OTHER]) for c in columns]
    one_hot._set_state({"categories": categories, "overflow": [], "numeric": []})
    pipeline = Pipeline([*steps, one_hot], estimator)
    pipeline._names = Names(inputs, features, False, encoded)
    return pipeline


def _is_text(model: Any, slots: list[int]) -> bool:
    """Whether these features have only been 0 or 1 and, as far as it knows, have summed to 1."""
    features, moments = model.feature_names, getattr(pooled_of(model), "moments", None)
    if moments is not None and moments.weight and not math.isclose(moments.mean_x[slots].sum(), 1):
        return False
    return not any(model._needs(features[slot]) for slot in slots)
