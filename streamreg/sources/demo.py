"""A made-up stream of taxi rides whose prices drift, for trying streamreg with no data at hand."""

from __future__ import annotations

import time

import numpy as np

from streamreg.sources.source import FILES, Batch, Fields, Position, Source
from streamreg.table import Labels, Table

FIELDS = Fields(("fare",), ("km", "minutes", "night", "rain"), settled=True)
NOISE = 1.0
ROWS_PER_SECOND = 2000

_BLOCK = 50_000
_TICK = 0.02


class DemoSource(Source):
    """fare = 3 + a·km + 0.35·minutes + 2·night + b·rain + noise.

    The price a swings between 1.2 and 2.2 every 120,000 rows, and the surcharge b jumps between
    0 and 4 every 30,000. An endless stream comes at a pace that can be watched.
    """

    fields = FIELDS
    traits = FILES

    def __init__(self, rows: int | None) -> None:
        self._rows = rows
        self._made = 0
        self._random = np.random.default_rng(0)
        self._started = time.monotonic()

    def read(self, timeout: float) -> Batch | None:
        if self._made == self._rows:
            raise EOFError
        due = self._rows
        if due is None:
            time.sleep(min(timeout, _TICK))
            due = self._due()
        return self._make(min(due - self._made, _BLOCK)) if due > self._made else None

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        return Position(offsets or {"demo": self._made})

    def progress(self) -> float | None:
        return self._made / self._rows if self._rows else None

    def _due(self) -> int:
        return int((time.monotonic() - self._started) * ROWS_PER_SECOND)

    def _make(self, count: int) -> Batch:
        random, row = self._random, np.arange(self._made, self._made + count)
        self._made += count
        km = random.gamma(2.0, 2.5, count)
        minutes = km * random.uniform(1.5, 4.0, count) + random.uniform(0, 5, count)
        night, rain = random.random(count) < 0.3, random.random(count) < 0.2
        price = 1.7 + 0.5 * np.sin(2 * np.pi * row / 120_000)
        surcharge = 4.0 * (row // 30_000 % 2)
        fare = 3 + price * km + 0.35 * minutes + 2 * night + surcharge * rain
        return Batch(
            x=Table(FIELDS.features or (), np.column_stack([km, minutes, night, rain])),
            y=(fare + random.normal(0, NOISE, count))[:, None],
            parts=Labels(np.zeros(count, dtype=np.intp), ["demo"]),
            offsets=row,
            raw=lambda _: b"",
        )
