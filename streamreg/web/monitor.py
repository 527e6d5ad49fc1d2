"""What requests read in place of the model: views that the loop makes between batches.

A view never changes, so no request waits for the loop or sees half of an update.
"""

from __future__ import annotations

import time
from collections import deque
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import scipy.special  # noqa: F401  (or the first band would stall the loop to load it)

from streamreg.engine.loop import Engine
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.metrics.snapshot import Scores
from streamreg.models.protocol import is_exact, is_forecaster
from streamreg.table import Floats
from streamreg.training.trainer import Scored
from streamreg.web.outlook import Outlook

PERIOD = timedelta(seconds=1)
SPANS = (300, 3600, 86_400)
"""The seconds that each history covers."""
POINTS = 300
RECENT_ROWS = 500
MAX_TRACKED = 2000
"""The coefficients, over all targets, that have a history and bands."""
MAX_BANDED = 1000
"""For one target: bands cost O(D³), and the loop waits for them."""
STALL_SECONDS = 60.0

# A wide model's views come less often, so that they take this share of the loop's time at most.
_TIME_SHARE = 0.02
# Beyond so many coefficients, bands are worked out only while a dashboard is open.
_ALWAYS_BANDED = 64
_WATCHED_SECONDS = 60.0
_INTERCEPT = "(intercept)"


@dataclass(frozen=True, slots=True)
class Point:
    """What is kept of a view."""

    time: float
    """Epoch seconds."""
    rows: int
    rejected: int
    lag: int | None
    rolling: Scores
    fit: Floats
    """By target and coefficient, for the first few: the value, and the ends of its 95% band."""


@dataclass(frozen=True, slots=True)
class View:
    snapshot: RunSnapshot
    targets: tuple[str, ...]
    names: list[str]
    """Of the coefficients, the intercept first. A new one joins at the end."""
    fit: Floats
    """Like a point's, for all of `names`. The ends are NaN where the fit has no band."""
    recent: Floats
    """The latest scored rows, by row and target: the actual value and the predicted one."""
    histories: dict[int, tuple[Point, ...]]
    forecast: dict[str, Any] | None = None


class Monitor:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._histories = {span: deque[Point](maxlen=POINTS) for span in SPANS}
        self._recent = np.empty((0, len(engine.trainer.targets), 2))
        self._heard = self._due = self.engine.clock()
        self._watched_until = 0.0
        self._outlook = Outlook()
        self.view = self._look()
        engine.on_scored.append(self._remember)
        engine.timers.every(PERIOD, self._refresh)

    def problem(self) -> str | None:
        """Why the run is not healthy, or None if it is."""
        silence = self.engine.clock() - self._heard
        if silence > STALL_SECONDS and not self.engine.feed.idle:
            return f"the learning loop has stood still for {silence:.0f} s"
        return self.engine.problem()

    def watch(self) -> View:
        """The view, for a dashboard that will ask again."""
        self._watched_until = self.engine.clock() + _WATCHED_SECONDS
        return self.view

    def _remember(self, scored: Scored) -> None:
        if not len(scored.predicted):
            return
        if scored.bounds is not None:
            self._outlook.remember(scored.batch)
        # Looking further back allows for rows that have no label.
        tail = slice(-4 * RECENT_ROWS, None)
        pairs = np.stack([scored.batch.y[tail], scored.predicted[tail]], axis=2)
        if (gaps := np.isnan(pairs)).any():
            pairs = pairs[~gaps.any(axis=(1, 2))]
        self._recent = np.concatenate([self._recent, pairs])[-RECENT_ROWS:]

    def _refresh(self) -> None:
        self._heard = self.engine.clock()
        if self._heard >= self._due:
            started = time.thread_time()
            self.view = self._look()
            self._due = self._heard + (time.thread_time() - started) / _TIME_SHARE

    def _look(self) -> View:
        snapshot, trainer = self.engine.describe(), self.engine.trainer
        names, fit = _coefficients(snapshot, trainer.targets)
        tracked = MAX_TRACKED // len(trainer.targets)
        banded = MAX_BANDED if self.engine.clock() < self._watched_until else _ALWAYS_BANDED
        if snapshot.rows and len(names) <= min(tracked, banded):
            with trainer.lock:
                _add_bands(fit, trainer.model, trainer.targets)
        # The warm-up's wild fits and errors would flatten the pictures, so they are left out.
        now, kept = snapshot.time.timestamp(), fit[:, : tracked if snapshot.total.n else 0].copy()
        point = Point(now, snapshot.rows, snapshot.rejected, snapshot.lag, snapshot.rolling, kept)
        for span, points in self._histories.items():
            # The newest point stands in for its stretch of time until that is over.
            if len(points) > 1 and points[-1].time - points[-2].time < span / POINTS - 0.1:
                points.pop()
            points.append(point)
        histories = {span: tuple(points) for span, points in self._histories.items()}
        recent = self._recent[max(0, len(self._recent) - snapshot.total.n) :]
        forecast = self._outlook.describe(trainer.model) if is_forecaster(trainer.model) else None
        return View(snapshot, trainer.targets, names, fit, recent, histories, forecast)


def _coefficients(snapshot: RunSnapshot, targets: tuple[str, ...]) -> tuple[list[str], Floats]:
    fits = [(snapshot.intercept, snapshot.weights)]
    if isinstance(snapshot.intercept, dict):
        fits = [(snapshot.intercept[name], snapshot.weights[name]) for name in targets]
    names = [_INTERCEPT, *map(str, fits[0][1])]
    fit = np.full((len(targets), len(names), 3), np.nan)
    fit[:, :, 0] = [[intercept, *weights.values()] for intercept, weights in fits]
    return names, fit


def _add_bands(fit: Floats, model: Any, targets: tuple[str, ...]) -> None:
    if not is_exact(model):
        return
    found = model.summary()
    summaries = [found[name] for name in targets] if isinstance(found, dict) else [found]
    for bands, summary in zip(fit, summaries, strict=True):
        # A fit through the origin has no interval for the intercept.
        bands[len(bands) - len(summary.ci) :, 1:] = summary.ci
