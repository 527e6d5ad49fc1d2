"""A made-up town's demand for power, hour by hour, for trying the forecaster."""

from __future__ import annotations

import time

import numpy as np

from streamreg.sources.demo import DemoSource
from streamreg.sources.source import Batch, Fields
from streamreg.table import Floats, Labels, Table

FIELDS = Fields(("demand",), ("temperature",), time="hour", settled=True, forecasts=True)
HORIZON = 24
_START = np.datetime64("2024-01-01T00", "s").astype(float)
_HOURS_A_SECOND = 3
_FIRST_HOURS = 8 * 168


class DemandSource(DemoSource):
    """Each hour brings its demand, and a record with no demand for the hour a day later.

    Demand peaks in the morning and the evening, is lower on weekends, and rises in cold and heat.
    An endless stream starts with eight weeks, and goes on at a pace that can be watched.
    """

    fields = FIELDS

    def __init__(self, rows: int | None) -> None:
        super().__init__(rows)
        self._mood = 0.0

    def _due(self) -> int:
        return _FIRST_HOURS + int((time.monotonic() - self._started) * _HOURS_A_SECOND)

    def _make(self, count: int) -> Batch:
        hours = np.arange(self._made, self._made + count, dtype=float)
        self._made += count
        of_day, weekend, temperature = hours % 24, hours // 24 % 7 >= 5, _temperature(hours)
        peaks = np.where(weekend, 6, 22) * _bump(of_day, 8.5) + 28 * _bump(of_day, 18.5)
        usual = 60 + peaks + 14 * _bump(of_day, 13, width=6) + 0.07 * (temperature - 17) ** 2
        moods = np.empty(count)
        for k, shock in enumerate(self._random.normal(0, 0.015, count).tolist()):
            moods[k] = self._mood = 0.93 * self._mood + shock
        # Column 0 is this hour, and column 1 the hour that is to be forecast.
        both = np.column_stack([hours, hours + HORIZON]).ravel()
        demand = np.column_stack([usual * np.exp(moods), np.full(count, np.nan)])
        return Batch(
            x=Table(FIELDS.features or (), _temperature(both)[:, None]),
            y=demand.reshape(-1, 1),
            t=_START + 3600.0 * both,
            parts=Labels(np.zeros(2 * count, dtype=np.intp), ["demo"]),
            offsets=np.arange(2 * (self._made - count), 2 * self._made),
            raw=lambda _: b"",
        )


def _temperature(hours: Floats) -> Floats:
    turns = 2 * np.pi * hours
    fronts = 4 * np.sin(turns / 131) + 3 * np.sin(turns / 317)
    usual = 12 - 10 * np.cos(turns / 8766) - 3 * np.cos((turns - 6 * np.pi) / 24)
    return np.asarray(usual + fronts)


def _bump(of_day: Floats, centre: float, width: float = 2.5) -> Floats:
    return np.exp(-(((of_day - centre) / width) ** 2))
