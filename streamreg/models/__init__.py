"""The estimators. They do no I/O."""

from river import base as river_base

from streamreg.errors import require_hooks
from streamreg.models.adaptive import AdaptiveRegression
from streamreg.models.fixed_effects import FixedEffects
from streamreg.models.forecast.forecaster import Forecaster
from streamreg.models.linear import LinearRegression
from streamreg.models.lms import LMS
from streamreg.models.moments import Moments
from streamreg.models.multi_target import MultiTargetRegression
from streamreg.models.per_key import PerKey
from streamreg.models.simple import SimpleRegression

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
