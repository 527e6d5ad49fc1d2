"""A stretch of the timeline, as the series that the page's charts draw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamreg.engine.journal.timeline import (
    COUNTS,
    POINTS,
    SCORES,
    Point,
    Timeline,
    fits_of,
    thinned,
)
from streamreg.table import Floats

RATE_SECONDS = 5.0


class RecentPoints:
    """The last `span` seconds, or as many as there are. With no `span`, every point."""

    def __init__(self, timeline: Timeline, target: int, span: int | None) -> None:
        points, self._slots, self._target = timeline.points, timeline.slots, target
        seconds, rows, _ = _growth(points, RATE_SECONDS)
        self.rate = rows / seconds if seconds else None
        """The rows learned a second just now, whatever the span."""
        self.last_minute = dict(zip(COUNTS, _growth(points, 60.0)[1:], strict=False))
        if span and points:
            points = tuple(point for point in points if point.time >= points[-1].time - span)
            if len(points) > POINTS:
                points = thinned(points, (points[-1].time - points[0].time) / POINTS)
        self._points = points
        self._restarts = np.flatnonzero(np.diff([point.process for point in points])) + 1

    def series(self) -> dict[str, Any]:
        times = np.array([point.time for point in self._points])
        between = (times[self._restarts - 1] + times[self._restarts]) / 2
        times = np.insert(times, self._restarts, between)
        rows, rejected, lag = self._columns([point.counts for point in self._points], len(COUNTS))
        scores = self._columns([point.scores[self._target] for point in self._points], len(SCORES))
        found = {"time": times, "lag": lag, **dict(zip(SCORES, scores, strict=True))}
        for name, counts in ("row_rate", rows), ("reject_rate", rejected):
            found[name] = np.diff(counts, prepend=np.nan) / np.diff(times, prepend=np.nan)
        return {name: values.tolist() for name, values in found.items()}

    def paths(self, names: Sequence[str]) -> dict[str, Any]:
        """For each of these coefficients that has a history: its values, lows and highs."""
        tracked = [name for name in names if name in self._slots]
        if not self._points:
            return {}
        fits = fits_of(self._points, [self._slots[name] for name in tracked])[:, self._target]
        return {name: self._columns(fits[:, i], 3).tolist() for i, name in enumerate(tracked)}

    def _columns(self, rows: Any, width: int) -> Floats:
        """With a gap at each restart, so that no line is drawn through the time between runs."""
        return np.insert(np.reshape(rows, (-1, width)), self._restarts, np.nan, axis=0).T


def _growth(points: Sequence[Point], seconds: float) -> tuple[float, float, float]:
    """How the time, the rows and the rejects have grown in about the last `seconds`."""
    own = [point for point in points[-POINTS:] if point.process == points[-1].process]
    if len(own) < 2:
        return 0.0, 0.0, 0.0
    *earlier, last = own
    first = next((point for point in earlier if point.time >= last.time - seconds), earlier[-1])
    rows, rejected, _ = (last.counts - first.counts).tolist()
    return last.time - first.time, rows, rejected
