"""`summary`: what a saved model has learned."""

from __future__ import annotations

from itertools import islice
from typing import Any

import msgspec
import numpy as np

from streamreg.cli import formatting
from streamreg.engine.checkpoint.saved import open_saved
from streamreg.engine.config.values import Place
from streamreg.engine.output import encoding
from streamreg.errors import UsageError, as_usage_error
from streamreg.logs import plain
from streamreg.metrics.snapshot import health_of, keys_of
from streamreg.models.protocol import (
    Model,
    absorbs,
    estimator_of,
    is_forecaster,
    is_keyed,
    pooled_of,
    takes_keys,
)
from streamreg.models.summary import aligned
from streamreg.table import Labels

KEYS_TOGETHER = 10_000


def show_summary(path: Place, as_json: bool, key: str | None, options: dict[str, Any]) -> None:
    saved = open_saved(path)
    estimator = pooled_of(saved.model) if key is None else _model_of(key, saved.model, path)
    if key is None and is_forecaster(saved.model):
        estimator = saved.model
    if hasattr(estimator, "summary"):
        with as_usage_error():
            found = (estimator_of(saved.model) if key is None else estimator).summary(**options)
        if isinstance(found, dict):
            text = "\n\n".join(f"Target {plain(name)}\n{table}" for name, table in found.items())
        else:
            text = str(found)
    else:
        found = {"n": estimator.n, "intercept": estimator.intercept, "weights": estimator.weights}
        cells = formatting.weight_cells(
            estimator.intercept, estimator.weights, saved.fields.targets
        )
        note = f"n {estimator.n}. Only an exact model has standard errors."
        health = health_of(estimator)
        found |= health
        lines = [aligned(cells), "", *formatting.health(**health), note]
        # A fleet's series share no coefficients.
        text = "\n".join(lines[2:-1] if is_keyed(estimator) else lines)
    if key is None and is_keyed(saved.model) and (keys := keys_of(saved.model)):
        worst = aligned(formatting.key_cells(keys))
        scope = "Scored" if is_forecaster(saved.model) else "Pooled"
        text = f"{scope} over all the keys; --key VALUE shows one.\n\n{text}\n\n{worst}".rstrip()
    if as_json:
        text = msgspec.json.encode(found, enc_hook=lambda numbers: numbers.tolist()).decode()
    print(text)


def show_keys(path: Place, as_json: bool, key: str | None, options: dict[str, Any]) -> None:
    """Every key's fit, as CSV or JSON Lines."""
    for name in ["key"] if key is not None else options:
        raise UsageError(f"--keys lists every key with its textbook errors; leave out --{name}")
    model = open_saved(path).model
    if not takes_keys(model):
        raise UsageError(f"{path} has no keys; leave out --keys")
    if is_forecaster(model):
        raise UsageError("each series has terms of its own; show one with --key VALUE")
    columns = estimator_of(model)._key_table().columns()
    for name, column in columns.items():
        if isinstance(column, list):
            columns[name] = Labels(np.arange(len(column)), column)
    for start in range(0, len(next(iter(columns.values())).codes) or 1, KEYS_TOGETHER):
        part = slice(start, start + KEYS_TOGETHER)
        cells = {n: c.take(part) if isinstance(c, Labels) else c[part] for n, c in columns.items()}
        encoding.print_lines(cells, as_json, first=not start)


def _model_of(key: str, model: Model, path: Place) -> Any:
    if absorbs(model):
        raise UsageError(f"the keys of {path} share their slopes; --keys lists their intercepts")
    if not is_keyed(model):
        raise UsageError(f"{path} has no model for each key; leave out --key")
    models = estimator_of(model).models
    if key not in models:
        some = ", ".join(map(repr, islice(models, 5)))
        raise UsageError(f"{path} has no key {key!r}. Among its {len(models):,} keys are {some}")
    return models[key]
