"""`summary`: what a saved model has learned."""

from __future__ import annotations

from pathlib import Path

import msgspec

from streamreg.cli import words
from streamreg.cli.logs import plain
from streamreg.engine.models import estimator_of
from streamreg.engine.saved import open_saved
from streamreg.metrics.snapshot import health_of


def show_summary(path: Path, as_json: bool) -> None:
    saved = open_saved(path)
    estimator = estimator_of(saved.model)
    if hasattr(estimator, "summary"):
        found = estimator.summary()
        if isinstance(found, dict):
            text = "\n\n".join(f"Target {plain(name)}\n{table}" for name, table in found.items())
        else:
            text = str(found)
    else:
        found = {"n": estimator.n, "intercept": estimator.intercept, "weights": estimator.weights}
        cells = words.weight_cells(estimator.intercept, estimator.weights, saved.fields.targets)
        note = f"n {estimator.n}. Only an exact model has standard errors."
        health = health_of(estimator)
        found |= health
        text = "\n".join([words.aligned(cells), "", *words.health(**health), note])
    if as_json:
        text = msgspec.json.encode(found, enc_hook=lambda numbers: numbers.tolist()).decode()
    print(text)
