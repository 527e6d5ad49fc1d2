"""The estimators. They do no I/O."""

import importlib
from typing import TYPE_CHECKING, Any

from river import base as river_base

from streamreg.errors import require_hooks
from streamreg.models.adaptive import AdaptiveRegression
from streamreg.models.linear import LinearRegression
from streamreg.models.lms import LMS
from streamreg.models.moments import Moments
from streamreg.models.multi_target import MultiTargetRegression
from streamreg.models.per_key import PerKey
from streamreg.models.simple import SimpleRegression

if TYPE_CHECKING:
    from streamreg.models.fixed_effects import FixedEffects
    from streamreg.models.forecast.forecaster import Forecaster

__all__ = [
    "LMS",
    "AdaptiveRegression",
    "FixedEffects",
    "Forecaster",
    "LinearRegression",
    "Moments",
    "MultiTargetRegression",
    "PerKey",
    "SimpleRegression",
]

require_hooks("river", river_base.Estimator, "_get_params", "_mutable_attributes", "_supervised")

_ON_FIRST_USE = {"FixedEffects": "fixed_effects", "Forecaster": "forecast.forecaster"}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
