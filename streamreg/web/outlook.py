"""The dashboard's picture of a forecaster: the latest steps, and the forecast ahead of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamreg.models.forecast.scores import REPORTED_LEVEL
from streamreg.models.protocol import is_keyed
from streamreg.sources.source import Batch

# The past that is shown, in horizons and at most in steps.
_HORIZONS_BACK, _MOST_STEPS = 4, 1000


class Outlook:
    """Of several series, it shows the first. A model with inputs can forecast only the times of
    the records that asked for a forecast, so the latest of those are kept."""

    def __init__(self) -> None:
        self._key: str | None = None
        self._asked: dict[float, dict[Any, Any]] = {}

    def remember(self, batch: Batch) -> None:
        if batch.t is None or not len(batch.t):
            return
        asking = np.isnan(batch.y[:, 0])
        for keys in batch.tags.values():
            self._key = keys.labels[keys.codes[0]] if self._key is None else self._key
            asking &= np.array([label == self._key for label in keys.labels])[keys.codes]
        rows = np.flatnonzero(asking)[-_MOST_STEPS:]
        x = batch.x.take(rows)
        names, text = (*x.names, *x.text), [column.tolist() for column in x.text.values()]
        for time, numbers, *labels in zip(batch.t[rows], x.values.tolist(), *text, strict=True):
            self._asked[float(time)] = dict(zip(names, [*numbers, *labels], strict=True))
        for time in list(self._asked)[:-_MOST_STEPS]:
            del self._asked[time]

    def describe(self, model: Any) -> dict[str, Any] | None:
        """Times are epoch seconds. The forecast is that of now, whenever it was first asked for."""
        if is_keyed(model):
            self._key = next(iter(model.models), None) if self._key is None else self._key
            model = model.models.get(self._key) if self._key is not None else None
        if model is None or not model.n:
            return None
        times, actual = model.history()
        past, ahead, x = _seconds(times), _seconds(model.next_times()), None
        shown = min(max(_HORIZONS_BACK * len(ahead), 2 * model.seasons[0]), _MOST_STEPS)
        if model.input_names:
            ahead = sorted(time for time in self._asked if time > past[-1])
            x = [self._asked[time] for time in ahead]
        bands = model.forecast(x, ahead, REPORTED_LEVEL) if ahead else np.empty((3, 0))
        return {
            "key": self._key,
            "past": past[-shown:],
            "actual": actual[-shown:].tolist(),
            "ahead": ahead,
            **{
                name: band.tolist()
                for name, band in zip(("mean", "low", "high"), bands, strict=True)
            },
        }


def _seconds(times: Any) -> list[float]:
    return (times.astype(float) / 1e6).tolist()  # type: ignore[no-any-return]
