"""Steps that reshape rows on their way to an estimator. `|` joins them."""

from streamreg.features.lags import Lags
from streamreg.features.one_hot import OneHot
from streamreg.features.pipeline import Pipeline
from streamreg.features.polynomial import Polynomial

__all__ = ["Lags", "OneHot", "Pipeline", "Polynomial"]
