"""Diagnostic plots. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from streamreg.errors import MissingExtra

try:
    import matplotlib  # noqa: F401
except ImportError:
    raise MissingExtra("plots need matplotlib; run pip install 'streamreg[plot]'") from None

from streamreg.plots.fits import bias_variance, coefficients, regularization_path, rolling_metrics
from streamreg.plots.forecasts import effects, forecast
from streamreg.plots.rows import predicted_vs_actual, residuals, residuals_over_time

__all__ = [
    "bias_variance",
    "coefficients",
    "effects",
    "forecast",
    "predicted_vs_actual",
    "regularization_path",
    "residuals",
    "residuals_over_time",
    "rolling_metrics",
]
