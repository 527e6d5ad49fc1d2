"""The baseline: one regression of the target on the calendar and the inputs, for all horizons."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from streamreg.kernels.forecast.curves import blend, fill_products, fill_ramps
from streamreg.kernels.forecast.ridges import add_rows, empty_states, pack_state, unpack_state
from streamreg.models.forecast.calendar import Dates, calendar_for, waves
from streamreg.models.forecast.grid import DAY, Grid
from streamreg.models.forecast.knots import Knots
from streamreg.table import Floats

# The targets of the one state: y, its root, its logarithm, and its relative change in a step.
TARGETS = 4
# What each input is multiplied by, in steps of under a day. In longer ones, by the first alone.
MODIFIERS = ("weekend", "sin(hour)", "cos(hour)", "daily profile", "weekend's profile")
# The share of its usual size that is added to y before its logarithm is taken.
_OFFSET = 0.15
_HALF_LIFE_DAYS, _LEAST_HALF_LIFE_STEPS = 365, 1000
# Penalties, in rows: on a ramp's rise, and in seasons on a bend and on the two kinds of product.
_RISE, _BEND, _MODIFIED, _PAIRED = 0.2, 0.03, 2.0, 10.0
# This many of the first inputs are multiplied by each other.
_PAIRED_INPUTS = 10


@dataclass
class Design:
    """How times and inputs become terms: the calendar, the inputs' ramps, then their products."""

    step: float
    ramps: Floats
    """Each ramp's input and its two ends, as three rows."""
    varied: Any
    """The inputs that have taken more than one value."""
    centres: Floats
    """Each input's mean, which stands in for a missing value."""
    scales: Floats
    profiles: Floats
    """For each step of a weekday, then of a weekend: its usual level, and the weekend's excess."""

    def __post_init__(self) -> None:
        self._pairs = _pair_places(int(np.count_nonzero(self.varied < _PAIRED_INPUTS)))

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The inputs whose products are the last terms."""
        return list(zip(*self.varied[self._pairs].tolist(), strict=True))

    def modifiers(self, at: Dates) -> Floats:
        weekend = at.weekend[:, None] - 2 / 7
        if not calendar_for(self.step).within_day:
            return weekend
        profiles = self.profiles[_part_of_week(at, len(self.profiles) // 2)]
        return np.concatenate([weekend, waves(at.of_day, 1), profiles], axis=1)

    def input_terms(self, x: Floats, modifiers: Floats) -> Floats:
        ramps, crossed = self.ramps.shape[1], len(self.varied) * modifiers.shape[1]
        terms = np.empty((len(x), ramps + crossed + self._pairs.shape[1]))
        fill_ramps(x, self.centres, self.ramps, terms)
        rest = terms[:, ramps:]
        fill_products(x, self.centres, self.varied, self.scales, modifiers, self._pairs, rest)
        return terms

    def terms(self, at: Dates, x: Floats) -> Floats:
        calendar = calendar_for(self.step).terms(at)
        return np.concatenate([calendar, self.input_terms(x, self.modifiers(at))], axis=1)


@dataclass
class BaselineFit:
    """The baseline as it stood at one moment."""

    design: Design
    coef: Floats
    """Terms by targets."""
    intercept: Floats
    offset: float
    """What is added to y before its logarithm is taken."""
    highest: float
    signed: bool
    """Whether y has been negative, which leaves only its linear fit."""

    def of_times(self, at: Dates) -> Floats:
        """All that the times alone decide: the targets' sums so far, and the modifiers."""
        calendar = calendar_for(self.design.step).terms(at)
        sums = calendar @ self.coef[: calendar.shape[1]] + self.intercept
        return np.concatenate([sums, self.design.modifiers(at)], axis=1)

    def predict(self, of_times: Floats, x: Floats, out: Floats) -> None:
        """Fill four columns: the mean of the fits of y, the linear and the log one, the change."""
        sums = of_times[:, :TARGETS]
        if len(self.design.varied):
            terms = self.design.input_terms(x, of_times[:, TARGETS:])
            sums = sums + terms @ self.coef[len(self.coef) - terms.shape[1] :]
        blend(sums, self.offset, self.highest, self.signed, out)


@dataclass
class Baseline:
    """It learns each target less its `level`, a moving average of what the terms leave over.

    Without that, a trend would be put down to whichever input happened to rise with it.
    """

    grid: Grid
    offset: float
    level: Floats
    state: Floats
    """Packed, with `size` columns: the terms, and then the targets."""
    size: int
    profile_sums: Floats
    knots: list[Knots] = field(default_factory=list)
    moments: Floats = field(default_factory=lambda: np.zeros((3, 0)))
    """Each input's count, mean and sum of squared deviations."""
    highest: float = 0.0
    signed: bool = False

    @staticmethod
    def start(grid: Grid, first: float, magnitude: float) -> Baseline:
        """One that says `first`, for a target whose size is about `magnitude`."""
        calendar = calendar_for(grid.step)
        size, sums = len(calendar.names) + TARGETS, np.zeros((2, 2 * calendar.per_day))
        offset, state = _OFFSET * magnitude or 1.0, empty_states(1, size)
        baseline = Baseline(grid, offset, np.zeros(TARGETS), state, size, sums)
        baseline.level = baseline._targets(np.array([first]), np.zeros(1))[0]
        baseline.highest, baseline.signed = abs(first), first < 0
        return baseline

    def learn(self, at: Dates, x: Floats, y: Floats, change: Floats) -> Floats:
        """Returns the rows as the state took them."""
        if not self.highest and y.any():
            self.offset = _OFFSET * float(np.abs(y).mean())
        self.highest = max(self.highest, float(np.abs(y).max()))
        self.signed = self.signed or bool(y.min() < 0)
        self._follow_inputs(x)
        targets = self._targets(y, change)
        rows = np.concatenate([self._design().terms(at, x), targets - self.level], axis=1)
        half_life = max(_HALF_LIFE_DAYS * DAY / self.grid.step, _LEAST_HALF_LIFE_STEPS)
        decay = 0.5 ** (len(y) / half_life)
        add_rows(self.state, decay, np.zeros(len(y), np.intp), rows, np.ones(len(y)))
        parts = _part_of_week(at, self.profile_sums.shape[1] // 2)
        np.add.at(self.profile_sums[0], parts, 1.0)
        np.add.at(self.profile_sums[1], parts, targets[:, 1])
        return rows

    def fit(self, latest: Floats | None = None) -> BaselineFit:
        """Solve, and move the level towards what is left of the `latest` rows."""
        design = self._design()
        mean, _, _, pivots, upper = unpack_state(self.state, self.size).arrays()
        root = upper * np.sqrt(pivots)[:, None]
        scatter = root.T @ root
        coef = self._ridge(design, scatter[:-TARGETS, :-TARGETS], scatter[:-TARGETS, -TARGETS:])
        intercept = mean[-TARGETS:] - mean[:-TARGETS] @ coef
        if latest is not None:
            left = (latest[:, -TARGETS:] - latest[:, :-TARGETS] @ coef).mean(axis=0) - intercept
            half_life = self.grid.seasons[1] if self.grid.within_day else 14
            self.level[:3] += (1 - 0.5 ** (len(latest) / half_life)) * left[:3]
        intercept += self.level
        return BaselineFit(design, coef, intercept, self.offset, self.highest, self.signed)

    def _ridge(self, design: Design, scatter: Floats, with_targets: Floats) -> Floats:
        from scipy.linalg.lapack import dposv

        calendar, season = calendar_for(self.grid.step), min(self.grid.seasons[0], 48)
        inputs, low, high = design.ramps
        first, widths = len(calendar.names), high - low
        crossed = np.full(len(scatter) - first - len(widths), _MODIFIED * season)
        crossed[len(crossed) - len(design.pairs) :] = _PAIRED * season
        penalties = np.concatenate([calendar.penalties, _RISE * widths**2, crossed])
        # The two slopes at a knot are drawn together.
        bends = np.flatnonzero(inputs[1:] == inputs[:-1])
        scales = design.scales[np.searchsorted(design.varied, inputs[bends])]
        reach = np.minimum(scales, (widths[bends] + widths[bends + 1]) / 2)
        left, right, strength = first + bends, first + bends + 1, _BEND * season * reach**2
        penalties[left] += strength
        penalties[right] += strength
        matrix = scatter.copy()
        matrix[left, right] -= strength
        matrix[right, left] -= strength
        # The last two terms keep the matrix positive definite through rounding and underflow.
        matrix.flat[:: len(matrix) + 1] += penalties + 1e-10 * scatter.diagonal() + 1e-300
        return np.ascontiguousarray(dposv(matrix.T, with_targets, overwrite_a=True)[1])

    def _targets(self, y: Floats, change: Floats) -> Floats:
        sign, size = np.sign(y), np.abs(y)
        return np.column_stack(
            [y, sign * np.sqrt(size), sign * np.log1p(size / self.offset), change]
        )

    def _design(self) -> Design:
        ramps = [(j, *ends) for j, knots in enumerate(self.knots) for ends in knots.segments()]
        varied = np.array([j for j, knots in enumerate(self.knots) if knots.rows], np.intp)
        counts, centres, squares = self.moments
        # A rare flag would otherwise lie many deviations out, and escape its penalty.
        least = [0.4 * (k.places == [0, 1]) + 1e-150 for k in self.knots if k.rows]
        scales = np.maximum(np.sqrt(squares[varied] / counts[varied]), least)
        ends = np.array(ramps, float).reshape(-1, 3).T
        return Design(self.grid.step, ends, varied, centres.copy(), scales, self._profiles())

    def _profiles(self) -> Floats:
        counts, sums = self.profile_sums
        mean, half = sums.sum() / max(counts.sum(), 1), len(counts) // 2
        levels = np.where(counts > 0, sums / np.maximum(counts, 1) - mean, 0.0)
        levels /= levels.std() + 1e-6 * abs(mean) + 1e-150
        profiles = np.column_stack([levels, np.zeros(2 * half)])
        profiles[:half, 1] = 2 * (levels[half:] - levels[:half]) * (counts[half:] > 0)
        return profiles

    def _follow_inputs(self, x: Floats) -> None:
        """Make room for these values, and count them."""
        if added := x.shape[1] - len(self.knots):
            # An input that comes late was zero until now.
            rows = self.profile_sums[0].sum()
            self.knots += [Knots([0.0] if rows else [], []) for _ in range(added)]
            self.moments = np.column_stack([self.moments, *[[rows, 0.0, 0.0]] * added])
        if not self.knots:
            return
        before = [knots.places.copy() for knots in self.knots]
        ranges = zip(np.fmin.reduce(x).tolist(), np.fmax.reduce(x).tolist(), strict=True)
        known = ~np.isnan(x)
        for j, (knots, (low, high)) in enumerate(zip(self.knots, ranges, strict=True)):
            if low <= high:
                knots.cover(low, high)
                knots.count(x[known[:, j], j])
        if before != [knots.places for knots in self.knots]:
            self._rearrange(before)
        counts, centres, squares = self.moments
        # One impossible reading must not flatten its input for good.
        reach = np.where(
            (counts > 50) & (squares > 0), 10 * np.sqrt(squares / (counts + 1)), np.inf
        )
        apart = np.where(known, np.clip(x - centres, -reach, reach), 0.0)
        counts += known.sum(axis=0)
        moved = apart.sum(axis=0) / np.maximum(counts, 1)
        centres += moved
        squares += np.maximum((apart * (apart - moved)).sum(axis=0), 0.0)

    def _rearrange(self, before: list[list[float]]) -> None:
        """Turn the state of the ramps between the knots `before` into that of the present ones."""
        calendar, state = calendar_for(self.grid.step), unpack_state(self.state, self.size)
        mean, carry, spread, pivots, upper = state.arrays()
        columns, constants = list(range(len(calendar.names))), [0.0] * len(calendar.names)
        first = len(columns)
        for knots, old in zip(self.knots, before, strict=True):
            old = old or knots.places[:1]
            for low, high in knots.segments():
                inside = [k for k in range(len(old) - 1) if low <= old[k] < high]
                for k in inside[:-1]:
                    # Adding a column to a later one keeps U triangular.
                    for values in (mean, carry, upper.T):
                        values[first + inside[-1]] += values[first + k]
                columns.append(first + inside[-1] if inside else -1)
                joints = sum(old[k] for k in inside[1:])
                constants.append(-joints if inside else min(max(old[0], low), high))
            first += max(len(old) - 1, 0)
        spread[:] = pivots @ np.square(upper)
        each = len(MODIFIERS) if calendar.within_day else 1
        for knots, old in zip(self.knots, before, strict=True):
            if len(old) > 1:
                columns += range(first, first + each)
                first += each
            elif knots.rows:
                columns += [-1] * each
        pairs = _pairs_of(before)
        places = {pair: first + k for k, pair in enumerate(pairs)}
        columns += [places.get(pair, -1) for pair in _pairs_of([k.places for k in self.knots])]
        first += len(pairs)
        state = state.select([*columns, *range(first, first + TARGETS)])
        if state.weight:
            state.arrays()[0][: len(constants)] += constants
        self.state, self.size = pack_state(state), state.size


@cache
def _pair_places(count: int) -> Any:
    return np.array(list(combinations(range(count), 2)), np.intp).reshape(-1, 2).T.copy()


def _pairs_of(knots: list[list[float]]) -> list[tuple[int, int]]:
    varied = [j for j, places in enumerate(knots[:_PAIRED_INPUTS]) if len(places) > 1]
    return list(combinations(varied, 2))


def _part_of_week(at: Dates, per_day: int) -> Any:
    """The step of the day, counted on through a second day on weekends."""
    return np.rint(at.of_day * per_day).astype(np.intp) % per_day + per_day * (at.weekday >= 5)
