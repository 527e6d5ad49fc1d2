"""The dashboard's picture of a forecaster: the latest steps, and the forecast ahead of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamreg.models.forecast.scores import REPORTED_LEVEL
from streamreg.models.protocol import is_keyed
from streamreg.table import Labels
from streamreg.training.trainer import Scored

# The past that is shown, in horizons and at most in steps.
_HORIZONS_BACK, _MOST_STEPS = 4, 1000
_MOST_ASKED = 25_000


class Outlook:
    """A model with inputs can forecast only the times of the records that asked for a forecast,
    so the latest of those are kept."""

    def __init__(self) -> None:
        self._asked: dict[tuple[str | None, float], dict[Any, Any]] = {}

    def remember(self, scored: Scored, keys: Labels | None) -> None:
        batch = scored.batch
        if scored.bounds is None or batch.t is None or not (batch.x.names or batch.x.text):
            return
        rows = np.flatnonzero(np.isnan(batch.y[:, 0]))[-_MOST_ASKED:]
        owners: Sequence[str | None] = keys.take(rows).tolist() if keys else [None] * len(rows)
        asked = zip(owners, batch.t[rows].tolist(), strict=True)
        self._asked.update(zip(asked, batch.x.take(rows).dicts(), strict=True))
        if len(self._asked) > 2 * _MOST_ASKED:
            self._asked = dict(list(self._asked.items())[-_MOST_ASKED:])

    def describe(self, model: Any, key: str | None) -> dict[str, Any] | None:
        """Of that series, or else of the first. Times are epoch seconds.

        The forecast is that of now, whenever it was first asked for.
        """
        if is_keyed(model):
            key = key if key is not None and key in model.models else next(iter(model.models), None)
            model = None if key is None else model.models[key]
        else:
            key = None
        if model is None or not model.n:
            return None
        times, actual = model.history()
        past, ahead, x = _seconds(times), _seconds(model.next_times()), None
        shown = min(max(_HORIZONS_BACK * len(ahead), 2 * model.seasons[0]), _MOST_STEPS)
        if model.input_names:
            asked = self._asked.copy()  # as the loop adds to it
            ahead = sorted(time for own, time in asked if own == key and time > past[-1])
            ahead = ahead[:_MOST_STEPS]
            x = [asked[key, time] for time in ahead]
        bands = model.forecast(x, ahead, REPORTED_LEVEL) if ahead else np.empty((3, 0))
        return {
            "key": key,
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
