"""Exact linear regression on endless streams."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from streamreg import features, metrics
from streamreg.metrics import Sample, Snapshot, bias_variance
from streamreg.models import (
    LMS,
    AdaptiveRegression,
    FixedEffects,
    Forecaster,
    LinearRegression,
    Moments,
    MultiTargetRegression,
    PerKey,
    SimpleRegression,
)
from streamreg.persist import load, save
from streamreg.training.evaluation import evaluate

if TYPE_CHECKING:
    from streamreg import plots as plots
    from streamreg.models.rolling import rolling
    from streamreg.runner import run
    from streamreg.sources.files import iter_file
    from streamreg.sources.kafka import iter_kafka

    __version__: str

__all__ = [
    "LMS",
    "AdaptiveRegression",
    "FixedEffects",
    "Forecaster",
    "LinearRegression",
    "Moments",
    "MultiTargetRegression",
    "PerKey",
    "Sample",
    "SimpleRegression",
    "Snapshot",
    "bias_variance",
    "evaluate",
    "features",
    "iter_file",
    "iter_kafka",
    "load",
    "metrics",
    "rolling",
    "run",
    "save",
]

# These bring in libraries that are slow to import, so they wait for their first use.
_ON_FIRST_USE = {
    "iter_file": "sources.files",
    "iter_kafka": "sources.kafka",
    "rolling": "models.rolling",
    "run": "runner",
}


def __getattr__(name: str) -> Any:
    if name in ("plots", "sklearn"):  # Not in __all__, or `import *` would need the extras.
        return importlib.import_module(f"streamreg.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("streamreg")
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'streamreg' has no attribute {name!r}")
    return getattr(importlib.import_module(f"streamreg.{_ON_FIRST_USE[name]}"), name)
