"""The knots of an input's curve, which follow its range with no loss of what was learned."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamreg.table import Floats

MOST_SEGMENTS = 7


@dataclass
class Knots:
    """The curve is a sum of ramps, clip(x, a, b) for each segment from knot a to knot b.

    A ramp beyond the range so far was constant in all earlier rows, and the ramp of two segments
    is the sum of theirs. So an exact state can take a new segment, and join two, exactly.
    """

    places: list[float]
    rows: list[float]
    """How many rows fell in each segment."""

    def segments(self) -> list[tuple[float, float]]:
        return list(pairwise(self.places))

    def cover(self, low: float, high: float) -> None:
        """Reach from `low` to `high`, joining the segments that are least missed."""
        if not self.places:
            self.places = [low]
        if low < self.places[0]:
            self.places, self.rows = [low, *self.places], [0.0, *self.rows]
        if high > self.places[-1]:
            self.places, self.rows = [*self.places, high], [*self.rows, 0.0]
        while len(self.rows) > MOST_SEGMENTS:
            widths, rows = np.diff(self.places), np.array(self.rows) + 1
            # A line's error grows as the square of its length, and these rows would feel it.
            harm = (rows[1:] + rows[:-1]) * (widths[1:] + widths[:-1]) ** 2
            least = int(harm.argmin())
            self.rows[least : least + 2] = [self.rows[least] + self.rows[least + 1]]
            del self.places[least + 1]

    def count(self, values: Floats) -> None:
        if self.rows:
            segments = np.searchsorted(self.places[1:-1], values)
            self.rows = (self.rows + np.bincount(segments, minlength=len(self.rows))).tolist()
