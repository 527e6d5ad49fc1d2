"""What requests read in place of the model: views that the loop makes between batches.

A view never changes, so no request waits for the loop or sees half of an update.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from streamreg.engine.journal import Learned
from streamreg.engine.journal.timeline import COUNTS, SCORES
from streamreg.engine.loop import Engine
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.table import Floats
from streamreg.web.fits import MAX_BANDED, Errors, add_bands, coefficients_of

PERIOD = timedelta(seconds=1)
STALL_SECONDS = 60.0

# A wide model's views come less often, so that they take this share of the loop's time at most.
_TIME_SHARE = 0.01
# Beyond so many coefficients, bands are worked out only while a dashboard is open.
_ALWAYS_BANDED = 64
_WATCHED_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class View:
    snapshot: RunSnapshot
    learned: Learned
    targets: tuple[str, ...]
    names: list[str]
    """Of the coefficients, the intercept first. A new one joins at the end."""
    fit: Floats
    """By target and name: the value, and the ends of its 95% band, which are NaN if it has none."""
    errors: list[Errors]
    """By target, if the model is exact."""


class Monitor:
    def __init__(self, engine: Engine, watched: bool = False) -> None:
        self.engine = engine
        self._heard = self._due = engine.clock()
        self._watched_until = self._heard + _WATCHED_SECONDS * watched
        self._look()
        engine.timers.every(PERIOD, self._refresh)
        engine.on_snapshot.append(self._look_at_end)

    def problem(self) -> str | None:
        """Why the run is not healthy, or None if it is."""
        return self.stall() or self.engine.problem()

    def unready(self) -> str | None:
        """Why /predict cannot answer, or None if it can."""
        return self.stall() if self.engine.trainer.counts.rows else "the model has learned no row"

    def stall(self) -> str | None:
        """The one problem that a restart might cure, if the run has it."""
        silence = self.engine.clock() - self._heard
        if silence > STALL_SECONDS and not self.engine.feed.idle:
            return f"the learning loop has stood still for {silence:.0f} s"
        return None

    def watch(self) -> View:
        """The view, for a dashboard that will ask again."""
        self._watched_until = self.engine.clock() + _WATCHED_SECONDS
        return self.view

    def add_point(self, view: View, time: float) -> None:
        now = view.snapshot
        counts = np.array([getattr(now, name) for name in COUNTS], dtype=float)
        each = now.rolling.per_target or [now.rolling] * len(view.targets)
        scores = np.array([[getattr(one, name) for name in SCORES] for one in each], dtype=float)
        # The warm-up's wild fits would flatten the pictures, so they are left out.
        names = view.names if now.total.n else []
        self.engine.journal.timeline.add(time, counts, scores, names, view.fit)

    def _look(self) -> None:
        engine, trainer = self.engine, self.engine.trainer
        snapshot, errors = engine.describe(), []
        names, fit = coefficients_of(snapshot, trainer.targets)
        if snapshot.rows:
            with trainer.lock:
                widest = MAX_BANDED if engine.clock() < self._watched_until else _ALWAYS_BANDED
                errors = add_bands(fit, trainer.model, trainer.targets, widest)
        view = View(snapshot, engine.journal.learned, trainer.targets, names, fit, errors)
        if not engine.feed.idle:
            self.add_point(view, snapshot.time.timestamp())
        self.view = view

    def _look_at_end(self, snapshot: RunSnapshot) -> None:
        if snapshot.final:
            self._look()

    def _refresh(self) -> None:
        self._heard = self.engine.clock()
        if self._heard >= self._due:
            started = time.thread_time()
            self._look()
            self._due = self._heard + (time.thread_time() - started) / _TIME_SHARE
