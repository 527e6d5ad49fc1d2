"""The sums of squares of each segment of a learner's stream, from its marks or its window."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from streamreg.kernels.exact.rls import Exact
from streamreg.kernels.exact.segments import mark_of, most_marks
from streamreg.models.exact.marks import (
    COUNT,
    COUNT2,
    HEAD,
    SIZE,
    TICK,
    WEIGHT,
    factors_of,
    places_of,
    stacks,
)
from streamreg.table import Floats


class Sums(NamedTuple):
    """For each segment, oldest first: Σ d·w·v·vᵀ of its transformed rows v, Σd and Σd²."""

    grams: Floats
    decay: Floats
    decay2: Floats


@dataclass(frozen=True)
class History:
    """The rows of `learner`, as those of a state whose column j is its column `columns[j]`.

    Without `means`, each segment has only its share of the scatter, and not its distance from them.
    """

    learner: Exact
    columns: list[int]
    means: bool = True

    def select(self, columns: list[int]) -> Self:
        return replace(self, columns=[self.columns[j] for j in columns])

    @property
    def obstacle(self) -> str | None:
        """Why there are no segments to read, if there are none."""
        learner = self.learner
        if not most_marks(learner.state.size):
            return "the model is too wide to keep segments of its stream"
        if not learner.clock.window and not learner.segments.count and learner.state.count > 8:
            return "the model was saved without segments of its stream, or is a key's and has none"
        return None

    def widened(self, transform: Floats) -> Floats:
        """A transform of [z − m, 1] for the chosen columns z, as one for all of the learner's."""
        full = np.zeros((self.learner.state.size + 1, transform.shape[1]))
        full[[*self.columns, -1]] = transform
        return full

    def sums(self, transform: Floats) -> Sums:
        """Of the rows v = [z − m, 1]·`transform`, about the present means m."""
        full = self.widened(transform)
        return self._of_window(full) if self.learner.clock.window else self._of_marks(full)

    def window_rows(self, full: Floats) -> tuple[Floats, Floats, Floats]:
        """Each transformed row of the window, its weight and its decay."""
        state, clock = self.learner.state, self.learner.clock
        ticks, weights, values = self.learner.remembered_rows()
        high, low = state.arrays()[:2]
        values -= high
        values -= low
        return values @ full[:-1] + full[-1], weights, decays(clock, state.tick - ticks)

    def _of_window(self, full: Floats) -> Sums:
        rows, weights, decay = self.window_rows(full)
        rows *= np.sqrt(weights * decay)[:, None]
        # Segments of equal variance, which under a half-life are longer the older they are.
        starts = equal_shares(decay * decay, most_marks(self.learner.state.size))
        grams = np.array([part.T @ part for part in np.split(rows, starts[1:])])
        return Sums(grams, np.add.reduceat(decay, starts), np.add.reduceat(decay * decay, starts))

    def _of_marks(self, full: Floats) -> Sums:
        learner, state = self.learner, self.learner.state
        marks = [*learner.segments.marks(), mark_of(state, learner.rows)]
        heads = np.array([mark[:HEAD] for mark in marks])
        decay = decays(learner.clock, state.tick - heads[:, TICK])
        grams, done = np.empty((len(marks), full.shape[1], full.shape[1])), 0
        for _, alike in groupby(marks, len):
            same_size = list(alike)
            for part in stacks(len(same_size), state.size):
                roots = self._roots(np.array(same_size[part]), full)
                np.matmul(roots.transpose(0, 2, 1), roots, out=grams[done : done + len(roots)])
                done += len(roots)
        grams *= decay[:, None, None]
        for part in reversed(list(stacks(len(marks) - 1, state.size))):
            grams[1:][part] -= grams[:-1][part]
        count, count2 = heads[:, COUNT] * decay, heads[:, COUNT2] * decay * decay
        return Sums(grams, np.diff(count, prepend=0.0), np.diff(count2, prepend=0.0))

    def _roots(self, marks: Floats, full: Floats) -> Floats:
        """For each mark of one size, transformed rows that have the same sums as all of its own."""
        state, size = self.learner.state, int(marks[0, SIZE])
        places = places_of(size, self.learner)
        high, low = state.arrays()[:2]
        pivots, upper = factors_of(marks, size)
        upper *= np.sqrt(pivots)[:, :, None]
        if not self.means:
            return upper @ full[places]
        offsets = np.tile(-high, (len(marks), 1))
        offsets[:, places] += marks[:, HEAD : HEAD + size]
        offsets -= low
        offsets[:, places] += marks[:, HEAD + size : HEAD + 2 * size]
        centres = np.sqrt(marks[:, WEIGHT, None]) * (offsets @ full[:-1] + full[-1])
        return np.concatenate([upper @ full[places], centres[:, None]], axis=1)


def decays(clock: Any, ages: Floats) -> Floats:
    return np.exp2(-np.maximum(ages, 0.0) / (clock.half_life or np.inf))


def equal_shares(amounts: Floats, groups: int) -> Any:
    """Where each of at most so many consecutive groups starts, for sums that are about equal."""
    # The 1e-6 keeps an exact tie from turning on rounding.
    middles = (np.cumsum(amounts) - amounts / 2) / amounts.sum()
    return np.flatnonzero(np.diff(np.floor(middles * groups + 1e-6), prepend=-1.0))
