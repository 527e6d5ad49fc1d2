"""Steps that reshape rows on their way to an estimator. `|` joins them."""

from streamreg.features.calendar import Holiday, Hour, Month, Weekday
from streamreg.features.function import Function
from streamreg.features.lag import Lag
from streamreg.features.lags import Lags
from streamreg.features.one_hot import OneHot
from streamreg.features.pipeline import Pipeline
from streamreg.features.polynomial import Polynomial
from streamreg.features.power import Power
from streamreg.features.product import Product
from streamreg.features.spline import Spline
from streamreg.features.step import Step
from streamreg.features.target import TransformTarget
from streamreg.features.terms import Terms
from streamreg.features.transforms import Log, Log1p, Sqrt

__all__ = [
    "Function",
    "Holiday",
    "Hour",
    "Lag",
    "Lags",
    "Log",
    "Log1p",
    "Month",
    "OneHot",
    "Pipeline",
    "Polynomial",
    "Power",
    "Product",
    "Spline",
    "Sqrt",
    "Step",
    "Terms",
    "TransformTarget",
    "Weekday",
]
