"""`summary`: what a saved model has learned."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from streamreg.cli import formatting
from streamreg.cli.logs import plain
from streamreg.engine.checkpoint.saved import open_saved
from streamreg.errors import UsageError
from streamreg.metrics.snapshot import health_of, keys_of
from streamreg.models.protocol import estimator_of, is_keyed, pooled_of


def show_summary(path: Path, as_json: bool, key: str | None = None) -> None:
    saved = open_saved(path)
    estimator = pooled_of(saved.model) if key is None else _model_of(key, saved.model, path)
    if hasattr(estimator, "summary"):
        found = estimator.summary()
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
        text = "\n".join([formatting.aligned(cells), "", *formatting.health(**health), note])
    if key is None and (keys := keys_of(saved.model)):
        worst = formatting.aligned(formatting.key_cells(keys))
        text = f"Pooled over all the keys; --key VALUE shows one.\n\n{text}\n\n{worst}".rstrip()
    if as_json:
        text = msgspec.json.encode(found, enc_hook=lambda numbers: numbers.tolist()).decode()
    print(text)


def _model_of(key: str, model: Any, path: Path) -> Any:
    if not is_keyed(model):
        raise UsageError(f"{path} has no model for each key; leave out --key")
    models = estimator_of(model).models
    if key not in models:
        some = ", ".join(map(repr, islice(models, 5)))
        raise UsageError(f"{path} has no key {key!r}. Among its {len(models):,} keys are {some}")
    return models[key]
