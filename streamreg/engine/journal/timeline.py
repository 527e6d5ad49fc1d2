"""The counts, scores and coefficients of the last day, at a resolution that falls with age."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamreg.table import Floats

SPANS = np.array([300, 3600, 86_400])
"""Each of these ages, in seconds, has `POINTS` points up to it."""
POINTS = 300
COUNTS = ("rows", "rejected", "lag")
SCORES = ("rmse", "r2", "mean_rmse", "last_rmse")
MAX_TRACKED = 2000
"""The coefficients, over all targets, that have a history."""
# A checkpoint is written every few seconds, so it holds less: 200 KB at most for one target.
SAVED_POINTS, SAVED_COEFFICIENTS = 100, 20
_SHARP_RESTARTS = 20


@dataclass(frozen=True, slots=True)
class Point:
    """Whatever is unknown is NaN."""

    time: float
    """Epoch seconds."""
    process: int
    """It changes with each restart."""
    counts: Floats
    scores: Floats
    """By target, the rolling `SCORES`."""
    fit: Floats
    """By target and slot: a coefficient, and the ends of its band. Later slots may be absent."""


class Timeline:
    """Each attribute is replaced and never changed in place, so any thread may read it."""

    def __init__(self) -> None:
        self.points: tuple[Point, ...] = ()
        self.slots: dict[str, int] = {}
        """The place of each coefficient in a point's `fit`."""
        self._process = 0

    @property
    def end(self) -> float:
        """The time of the last point, or 0."""
        return self.points[-1].time if self.points else 0.0

    def add(
        self, time: float, counts: Floats, scores: Floats, names: Sequence[str], fit: Floats
    ) -> None:
        """`fit` is by target and name."""
        slots, room = dict(self.slots), MAX_TRACKED // len(fit)
        for name in names[:room]:
            if len(slots) < room:
                slots.setdefault(name, len(slots))
        columns = [column for column, name in enumerate(names[:room]) if name in slots]
        kept = np.full((len(fit), len(slots), 3), np.nan)
        kept[:, [slots[names[column]] for column in columns]] = fit[:, columns]
        # The clock may have been set back, and a run that had learned nothing may change targets.
        earlier = [p for p in self.points if p.time < time and len(p.scores) == len(scores)]
        self.slots = slots
        self.points = _by_age([*earlier, Point(time, self._process, counts, scores, kept)], POINTS)

    def get_state(self) -> dict[str, Any] | None:
        if not self.points:
            return None
        points = _by_age(self.points, SAVED_POINTS)
        names = list(self.slots)[: SAVED_COEFFICIENTS // len(points[0].fit)]
        return {
            "names": names,
            "time": np.array([point.time for point in points]),
            "process": np.array([point.process for point in points]),
            "counts": np.array([point.counts for point in points]),
            "scores": np.array([point.scores for point in points]),
            "fit": fits_of(points, range(len(names))),
        }

    def set_state(self, state: dict[str, Any] | None) -> None:
        if state:
            times, processes = state["time"].tolist(), state["process"].tolist()
            figures = state["counts"], state["scores"], state["fit"]
            self.points = tuple(map(Point, times, processes, *figures))
            self.slots = {name: slot for slot, name in enumerate(state["names"])}
            self._process = processes[-1] + 1


def fits_of(points: Sequence[Point], slots: Sequence[int]) -> Floats:
    """By point, target and each of `slots`: a coefficient, and the ends of its band."""
    wanted = np.array(slots, dtype=np.intp)
    fits = np.full((len(points), len(points[0].fit), len(wanted), 3), np.nan)
    for found, point in zip(fits, points, strict=True):
        known = wanted < point.fit.shape[1]
        found[:, known] = point.fit[:, wanted[known]]
    return fits


def thinned(points: Sequence[Point], steps: Any) -> tuple[Point, ...]:
    """The last point in each step of the clock, the first of all, and those round a restart.

    `steps` may differ by point.
    """
    stretches = np.array([point.time for point in points]) // steps
    kept = np.append(stretches[:-1] != stretches[1:], True)
    restarts = np.flatnonzero(np.diff([point.process for point in points]))[-_SHARP_RESTARTS:]
    kept[0] = kept[restarts] = kept[restarts + 1] = True
    return tuple(points[place] for place in np.flatnonzero(kept).tolist())


def _by_age(points: Sequence[Point], count: int) -> tuple[Point, ...]:
    points = [point for point in points if points[-1].time - point.time <= SPANS[-1]]
    ages = points[-1].time - np.array([point.time for point in points])
    return thinned(points, SPANS[SPANS.searchsorted(ages)] / count)
