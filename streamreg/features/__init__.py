"""Steps that reshape rows on their way to an estimator. `|` joins them."""

from streamreg.features.function import Function
from streamreg.features.lags import Lags
from streamreg.features.one_hot import OneHot
from streamreg.features.pipeline import Pipeline
from streamreg.features.polynomial import Polynomial
from streamreg.features.step import Step

__all__ = ["Function", "Lags", "OneHot", "Pipeline", "Polynomial", "Step"]
