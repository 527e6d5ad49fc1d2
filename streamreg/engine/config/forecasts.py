"""What `--model forecast` asks of the other settings, and the model that it stands for."""

from __future__ import annotations

from streamreg.engine.config.settings import Settings, flag
from streamreg.errors import UsageError, as_usage_error
from streamreg.models.protocol import Model

DEFAULT_HORIZON = 24
_TUNES_ITSELF = "it makes its own terms and has nothing to tune"
_REFUSED = {
    **dict.fromkeys(("l1", "l2", "standardize", "solver", "half_life", "window"), _TUNES_ITSELF),
    **dict.fromkeys(("huber", "no_intercept", "learning_rate", "lags"), _TUNES_ITSELF),
    **dict.fromkeys(("max_categories", "absorb", "poly"), _TUNES_ITSELF),
    "positive": "its forecasts never go below zero unless the target has",
    "weight": "each step counts alike",
    "labels": "send each target as a record with its own time",
    "id": "send each target as a record with its own time",
    "spark": "it needs its rows in order",
    "key_expiry": "it keeps each series",
}


def check_forecast(settings: Settings) -> None:
    if settings.model != "forecast":
        if settings.horizon and not settings.init:
            raise UsageError("--horizon is for --model forecast")
        return
    if not settings.time:
        raise UsageError("--model forecast needs the time of each row, as --time COLUMN")
    if len(settings.target) > 1:
        raise UsageError("--model forecast takes one target; start a run for each")
    for name, why in _REFUSED.items():
        if getattr(settings, name) and (name, settings.poly) != ("poly", 1):
            raise UsageError(f"--model forecast takes no {flag(name)}: {why}")


def build_forecaster(settings: Settings) -> Model:
    from streamreg.models.forecast.fleet import DEFAULT_MAX_SERIES, Fleet
    from streamreg.models.forecast.forecaster import Forecaster

    model: Forecaster | Fleet | None = settings.own_model
    if model is None:
        zone, country = settings.timezone, settings.holidays
        with as_usage_error():
            model = Forecaster(settings.horizon or DEFAULT_HORIZON, timezone=zone, holidays=country)
    if settings.key and isinstance(model, Forecaster):
        return Fleet(model, max_keys=settings.max_keys or DEFAULT_MAX_SERIES)
    return model
