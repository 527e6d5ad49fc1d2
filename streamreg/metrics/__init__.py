"""Regression metrics that forget as models do, and test-then-train scoring."""

from streamreg.metrics.errors import MAE, MAPE, MSE, MSPE, R2, RMSE, RMSLE, RSS, SMAPE, Metric
from streamreg.metrics.evaluation import evaluate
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
    "Metric",
    "Scoreboard",
    "Scores",
    "Snapshot",
    "evaluate",
]
