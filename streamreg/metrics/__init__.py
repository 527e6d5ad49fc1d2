"""Regression metrics that forget as models do, and the scores of a run."""

from streamreg.metrics.decomposition import BiasVariance, bias_variance
from streamreg.metrics.errors import MAE, MAPE, MSE, MSPE, R2, RMSE, RMSLE, RSS, SMAPE, Metric
from streamreg.metrics.sample import Sample
from streamreg.metrics.scoreboard import Scoreboard
from streamreg.metrics.snapshot import Scores, Snapshot

__all__ = [
    "MAE",
    "MAPE",
    "MSE",
    "MSPE",
    "R2",
    "RMSE",
    "RMSLE",
    "RSS",
    "SMAPE",
    "BiasVariance",
    "Metric",
    "Sample",
    "Scoreboard",
    "Scores",
    "Snapshot",
    "bias_variance",
]
