"""Exact linear regression on endless streams."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from streamreg.models import (
    LMS,
    AdaptiveRegression,
    LinearRegression,
    Moments,
    MultiTargetRegression,
    PerKey,
    SimpleRegression,
)

if TYPE_CHECKING:
    from streamreg import features, metrics
    from streamreg import plots as plots
    from streamreg.loading import load
    from streamreg.metrics import Sample, Snapshot, bias_variance
    from streamreg.models import FixedEffects, Forecaster
    from streamreg.models.rolling import rolling
    from streamreg.persist import save
    from streamreg.runner import run
    from streamreg.sources.files import iter_file
    from streamreg.sources.kafka import iter_kafka
    from streamreg.training.evaluation import evaluate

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

# All but the common models wait for their first use, which keeps the import short.
_ON_FIRST_USE = {
    "FixedEffects": "models",
    "Forecaster": "models",
    "Sample": "metrics",
    "Snapshot": "metrics",
    "bias_variance": "metrics",
    "evaluate": "training.evaluation",
    "iter_file": "sources.files",
    "iter_kafka": "sources.kafka",
    "load": "loading",
    "rolling": "models.rolling",
    "run": "runner",
    "save": "persist",
}


def __getattr__(name: str) -> Any:
    # plots and sklearn are not in __all__, or `import *` would need the extras.
    if name in ("features", "join", "metrics", "plots", "sklearn"):
        return importlib.import_module(f"streamreg.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("streamreg")
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'streamreg' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"streamreg.{_ON_FIRST_USE[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
