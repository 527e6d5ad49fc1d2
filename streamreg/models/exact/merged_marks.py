"""The segments of two streams, as those of one.

Streams that ran side by side, as a topic's partitions do, share their slow swings. Their segments
are joined by time, since those of one would not be independent of those of the other.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from streamreg.kernels.exact.factor import Factor
from streamreg.kernels.exact.rls import Exact
from streamreg.kernels.exact.segments import mark_of
from streamreg.kernels.keyed.within import Within, merge_scatters
from streamreg.models.exact.history import decays
from streamreg.models.exact.marks import AT, COUNT2, HEAD, SIZE, TICK, WEIGHT, places_of, state_of
from streamreg.table import Floats

# Two streams' means are compared over this many stretches. A column is slow if they vary this many
# times as much as independent rows would make them. Between streams that ran side by side they
# differ by no more than that, and by a share of their swing where the stretches are out of step.
STRETCHES, SLOW, OUT_OF_STEP = 12, 2.0, 0.05


def merge_with_segments(ours: Exact, theirs: Exact, columns: list[int]) -> None:
    """`ours.merge(theirs, columns)`, whose marks then cover both streams."""
    segments = ours.segments
    if not (segments.capacity and theirs.clock.established):
        ours.merge(theirs, columns)
        return
    own, other = _marks(ours) if ours.clock.established else [], _marks(theirs)
    own_heads, other_heads = _heads(own), _heads(other)
    if ours.clock.half_life_in_time:
        moments = [np.maximum.accumulate(heads[1:, TICK]) for heads in (own_heads, other_heads)]
    else:
        moments = [heads[1:, AT] / max(heads[-1, AT], 1.0) for heads in (own_heads, other_heads)]
        moments[1] += not _side_by_side(ours, own, theirs, other, columns)
    own_done, other_done = _paired(*moments)
    rows = own_heads[own_done, AT] + other_heads[other_done, AT]
    now = max(ours.state.tick if own else -np.inf, theirs.state.tick)
    counts = sum(
        (heads[:, COUNT2] * decays(ours.clock, now - heads[:, TICK]) ** 2)[done]
        for heads, done in ((own_heads, own_done), (other_heads, other_done))
    )
    start = 0.0
    if ours.clock.half_life_in_time:
        start = rows[counts <= segments.faded_share() * np.max(counts)].max(initial=0.0)
    length = segments.length_for(ours.rows + theirs.rows - start)
    marks = []
    passes_multiple = np.diff(np.floor(rows / length), prepend=0.0) > 0
    for k in np.flatnonzero(passes_multiple & (rows > start))[-segments.capacity :]:
        mark = own[own_done[k] - 1] if own_done[k] else None
        if other_done[k]:
            state = state_of(other[other_done[k] - 1], theirs)
            state = state if columns == list(range(state.size)) else state.select(columns)
            if mark is not None:
                state = _joined(state_of(mark, ours), state, ours)
            mark = mark_of(state, rows[k])
        assert mark is not None
        marks.append(mark.copy())
    ours.merge(theirs, columns)
    due = int((ours.rows // length + 1) * length)
    merged = {"marks": marks, "schedule": [due, length, float(start)]}
    segments.set_state(merged, ours.state.size, ours.targets, ours.rows)


def _paired(own: Floats, other: Floats) -> tuple[Any, Any]:
    """For each cut that the merged stream may have, how many of each stream's marks precede it.

    The marks were taken at these moments. While both streams run, a cut joins two that are closest.
    """
    is_other = np.argsort(np.concatenate([own, other]), kind="stable") >= len(own)
    i, j = np.cumsum(~is_other), np.cumsum(is_other)
    both = (i > 0) & (i < len(own)) & (j > 0) & (j < len(other))
    gaps = np.full(len(i) + 2, np.inf)
    gaps[1:-1][both] = np.abs(own[i[both] - 1] - other[j[both] - 1])
    kept = ~both | (gaps[1:-1] <= np.minimum(gaps[:-2], gaps[2:]))
    return i[kept], j[kept]


def _marks(learner: Exact) -> list[Floats]:
    """Those before the present, and the present."""
    earlier = [mark for mark in learner.segments.marks() if mark[AT] < learner.rows]
    return [*earlier, mark_of(learner.state, learner.rows)] if learner.rows else []


def _heads(marks: list[Floats]) -> Floats:
    """With that of an empty state first."""
    return np.array([np.zeros(HEAD), *(mark[:HEAD] for mark in marks)])


def _joined(first: Factor, second: Factor, learner: Exact) -> Factor:
    clock, tick = learner.clock, max(first.tick, second.tick)
    for state in first, second:
        state.decay(clock.decay(tick - state.tick))
        state.tick = tick
    if isinstance(learner, Within):
        merge_scatters(first, second)
    else:
        first.merge(second)
    return first


def _side_by_side(
    ours: Exact, own: list[Floats], theirs: Exact, other: list[Floats], columns: list[int]
) -> bool:
    """Whether at least half of the slow columns have the same means in both, all the way along."""
    stretches = min(STRETCHES, len(own), len(other))
    if stretches < STRETCHES // 2 or not ours.state.weight * theirs.state.weight > 0:
        return False
    shared = np.array(columns) >= 0
    first, first_noise = (part[..., shared] for part in _stretch_means(ours, own, stretches))
    places = np.array(columns)[shared]
    second, second_noise = (part[..., places] for part in _stretch_means(theirs, other, stretches))
    with np.errstate(all="ignore"):
        swings = np.sqrt(first.var(axis=0) / first_noise * second.var(axis=0) / second_noise)
        gaps = np.square(first - second).mean(axis=0) / (first_noise + second_noise)
    slow, alike = swings > SLOW, gaps < np.minimum(SLOW + OUT_OF_STEP * swings, swings / 2)
    # Rows that are dealt out in turn give each stream other categories, such as other hours.
    mean, _, spread, _, _ = (part[..., shared] for part in ours.state.arrays())
    slow &= ~np.isclose(spread / ours.state.weight, mean * (1 - mean), rtol=1e-6, atol=0)
    return bool(slow.any() and alike[slow].mean() >= 0.5)


@np.errstate(all="ignore")
def _stretch_means(learner: Exact, marks: list[Floats], stretches: int) -> tuple[Floats, Floats]:
    """Each column's mean in equal stretches, and its variance if the rows were independent."""
    state = learner.state
    mean, _, spread, _, _ = state.arrays()
    heads, means = _heads(marks), np.zeros((len(marks) + 1, state.size))
    for row, mark in zip(means[1:], marks, strict=True):
        size = int(mark[SIZE])
        row[places_of(size, learner)] = mark[HEAD : HEAD + size]
    sums = (means - mean) * (heads[:, WEIGHT, None] / state.weight)
    # Each end lies between two marks, and its sums between theirs.
    ends = np.interp(np.linspace(0, learner.rows, stretches + 1), heads[:, AT], range(len(heads)))
    before = np.minimum(ends.astype(int), len(marks) - 1)
    at_ends = sums[before] + (ends - before)[:, None] * (sums[before + 1] - sums[before])
    variances = np.maximum(spread / state.weight, np.square(state.noise()))
    return mean + stretches * np.diff(at_ends, axis=0), variances * stretches / state.count
