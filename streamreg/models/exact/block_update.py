"""Learns a long block through matrix products, with the result of the row loop."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamreg.kernels.base.clock import Clock
from streamreg.kernels.exact import blocks
from streamreg.kernels.exact.block_marks import finish_marks
from streamreg.kernels.exact.factor import Factor
from streamreg.kernels.exact.rls import Exact
from streamreg.kernels.exact.segments import mark_length
from streamreg.models.base import CACHED_VALUES, MOST_CANCELLED, Block
from streamreg.models.exact.marks import AT, COUNT, COUNT2, TICK
from streamreg.table import Floats

# A chunk and its whitened copy stay in the processor's cache.
CHUNK_VALUES = CACHED_VALUES
# The products lose about this factor in accuracy, so no pivot may grow by more in one step.
MOST_GROWTH = 8.0
# Up to this many, a loop is quicker than BLAS.
FEW_COLUMNS = 14
# A stretch of rows, in multiples of those remembered. Only under a half-life can it be long.
LONG_REACH, SHORT_REACH = 40, 2
LONGEST = 1 << 17
# Older rows go through the loop, which knows when a weight has faded to nothing.
LEAST_DECAY = 1e-50
# So many rows go through the loop from a leap in time on, as it may take several to settle.
ROWS_AFTER_LEAP = 256


class Leading(NamedTuple):
    """The Gram matrices of a stretch up to each of its cuts."""

    grams: Floats
    whitened: bool


def worth_it(rows: int, size: int) -> bool:
    """Whether the products repay their O(size³) and their calls from Python."""
    return rows >= 2 * size and rows * (size + 8) ** 2 > 400_000


def learn_block(learner: Exact, block: Block, learn_rows: Callable[[Block], None]) -> None:
    """Add `block` to the state, passing to `learn_rows` the chunks that need rotations.

    With E = (Z − mean)·U⁻¹, the new scatter is Uᵀ(D + EᵀWE)U. The middle matrix is close to
    diagonal while the rows resemble earlier ones, so that its Cholesky factor loses nothing,
    however ill-conditioned the data. The first rows, outliers and a change of rank do not.
    """
    state = learner.state
    rows, size = len(block.values), state.size
    start = 0
    while start < rows:
        step, taken = min(_chunk(state), _stretch(state, SHORT_REACH)), 0
        if state.count >= 2 * size and worth_it(rows - start, size):
            cuts = learner.segments.upcoming(learner.rows, rows - start)
            gram, _, taken, at_cuts = _whitened_gram(state, block.rows(start, rows), step, cuts)
        if taken:
            w = block.rows(start, start + taken).w
            if len(at_cuts.grams):
                learner.segments.offer(_marks(learner, state, at_cuts, cuts, w))
            _absorb(state, gram, taken, w)
            learner.rows += taken
        else:
            learn_rows(block.rows(start, start + step))
        start += taken or step


def learn_fading_block(learner: Exact, block: Block, learn_rows: Callable[[Block], None]) -> None:
    """The same under a half-life. Each stretch of rows is weighted as of its end."""
    state, clock = learner.state, learner.clock
    rows, size = len(block.values), state.size
    start, reach = 0, LONG_REACH
    while start < rows:
        part = block.rows(start, start + _stretch(state, reach))
        expected = _expected_rows(clock, part)
        if expected < len(part.values) and not worth_it(expected, size):
            part = part.rows(0, expected + ROWS_AFTER_LEAP)
            learn_rows(part)
            start += len(part.values)
            continue
        part = part.rows(0, expected)
        now, decays = _decays(clock, part)
        if decays.sum() > MOST_GROWTH / 2 * state.count:
            part = part.rows(0, _stretch(state, SHORT_REACH))
            now, decays = _decays(clock, part)
        if state.count < 2 * size or not worth_it(len(decays), size):
            learn_rows(part)
        elif _learn_faded(learner, part, decays, clock.decay(now - state.tick)):
            if clock.needs_time and part.t is not None:
                clock.advance_while_expected(part.t)
            else:
                clock.rows += len(decays)
            state.tick = now
            learner.rows += len(decays)
        else:
            reach = SHORT_REACH
            learn_rows(part)
        start += len(decays)


def _expected_rows(clock: Clock, block: Block) -> int:
    """How many rows come before one that leaps in time, or that bears on a leap."""
    if not clock.needs_time or block.t is None:
        return len(block.values)
    return clock.duplicate().advance_while_expected(block.t)


def _decays(clock: Clock, block: Block) -> tuple[float, Floats]:
    """The clock's tick after the block, and each row's decay by then."""
    ticks = block.t if clock.half_life_in_time else None
    if ticks is None:
        ticks = clock.rows + np.arange(1.0, len(block.values) + 1)
    now = _now(clock, len(ticks), block.t)
    return now, np.exp2((ticks - now) / clock.half_life)


def _now(clock: Clock, rows: int, t: Floats | None) -> float:
    return (
        max(clock.tick(), t.max())
        if clock.half_life_in_time and t is not None
        else clock.rows + rows
    )


def _learn_faded(learner: Exact, block: Block, decays: Floats, state_decay: float) -> bool:
    """Learn all the rows, unless a pivot would rise or fall too far."""
    weights = decays if block.w is None else decays * block.w
    state, cuts = learner.state, learner.segments.upcoming(learner.rows, len(decays))
    weighted = block._replace(w=weights)
    gram, squared, taken, at_cuts = _whitened_gram(state, weighted, _chunk(state), cuts, decays)
    if taken < len(decays) or min(state_decay, decays.min()) < LEAST_DECAY:
        return False
    grown = state.duplicate()
    grown.decay(state_decay)
    if grown.weight == 0:
        return False
    try:
        marks = None
        if len(at_cuts.grams):
            marks = _marks(learner, grown, at_cuts, cuts, block.w, decays, block.t)
        shift = _absorb(grown, gram, taken, block.w, decays)
    except np.linalg.LinAlgError:
        return False
    if not (MOST_GROWTH * grown.arrays()[3] >= state.arrays()[3]).all():
        return False
    _absorb_squared(grown, squared, shift, state)
    state.assign(grown)
    if marks is not None:
        learner.segments.offer(marks)
    return True


def _marks(
    learner: Exact,
    state: Factor,
    at_cuts: Leading,
    cuts: range,
    w: Floats | None,
    decays: Floats | None = None,
    t: Floats | None = None,
) -> Floats:
    """Those of a stretch that `state` is about to take in, each as of its own last row."""
    clock, grams = learner.clock, at_cuts.grams
    if not at_cuts.whitened:
        state = _unfactored(state, grams)
    ends = np.arange(cuts.start, cuts.stop, cuts.step)[: len(grams)]
    marks, faded = np.zeros((len(ends), mark_length(state.size))), np.ones(len(ends))
    marks[:, AT], marks[:, COUNT], marks[:, COUNT2] = learner.rows + ends, ends, ends
    if decays is not None:
        ticks = clock.rows + ends
        if clock.half_life_in_time and t is not None:
            ticks = np.maximum(np.maximum.accumulate(t)[ends - 1], clock.tick())
        now = _now(clock, len(decays), t)
        marks[:, TICK], faded = ticks, np.exp2((ticks - now) / clock.half_life)
    if w is not None or decays is not None:
        counted = (1.0 if decays is None else decays) * (True if w is None else w > 0)
        starts, counted = np.append(0, ends[:-1]), np.asarray(counted)[: ends[-1]]
        marks[:, COUNT] = np.add.reduceat(counted, starts).cumsum()
        marks[:, COUNT2] = np.add.reduceat(np.square(counted), starts).cumsum()
    if not finish_marks(state, grams, faded, marks):
        raise np.linalg.LinAlgError("the scatter at a mark is not positive definite")
    return marks


def _unfactored(state: Factor, grams: Floats) -> Factor:
    """`state` with only the diagonal of its scatter. The rest is added to each of the `grams`.

    Its U is the identity, which spares whitening every one of them.
    """
    plain = state.duplicate()
    pivots, upper = plain.arrays()[3:]
    root = np.sqrt(pivots)[:, None] * upper
    scatter = root.T @ root
    pivots[:], upper[:] = scatter.diagonal(), np.eye(state.size)
    np.fill_diagonal(scatter, 0.0)
    grams[:, :-1, :-1] += scatter
    return plain


def _chunk(state: Factor) -> int:
    return max(CHUNK_VALUES // state.size, 4 * state.size)


def _stretch(state: Factor, reach: int) -> int:
    return max(min(reach * int(state.count), LONGEST), 2 * state.size + 200)


@np.errstate(over="ignore", invalid="ignore")
def _whitened_gram(
    state: Factor, block: Block, step: int, cuts: range, decays: Floats | None = None
) -> tuple[Floats, Floats, int, Leading]:
    """EᵀWE of the leading chunks, for as long as the present factor whitens them.

    With it come the same with each weight decayed again, which is whitened only if the state is
    delicate, their rows, and what leads up to each of the `cuts` among them.
    """
    size = state.size
    spread, pivots = state.arrays()[2:4]
    closed = (pivots == 0).nonzero()[0].tolist()
    # A last column of √w makes the same product yield the weighted sums.
    whiten = np.eye(size + 1)
    blocks.invert(state, whiten)
    # With little to cancel, whitening the Gram matrix is as good as the rows, at half the cost.
    mild = not closed and (spread @ whiten[:size, :size] ** 2 <= MOST_CANCELLED * pivots).all()
    limit = MOST_GROWTH * (spread if mild else np.where(pivots > 0, pivots, np.inf))
    # An odd number of cache lines, or the rows would compete for the same ones.
    length = 8 * ((min(step, len(block.values)) + 7) // 8 | 1)
    centred, whitened = np.empty((2, size + 1, length))
    gram, squared = np.zeros((2, size + 1, size + 1))
    leading, taken, passed = np.empty((len(cuts) + 1, size + 1, size + 1)), 0, 0
    while taken < len(block.values):
        chunk = block.rows(taken, taken + step)
        count = len(chunk.values)
        assert chunk.y is not None
        values, y = _aligned(chunk.values), _aligned(chunk.y)
        blocks.deviations(state, values, chunk.slots, y, chunk.w, centred)
        if not mild:
            np.matmul(whiten.T, centred[:, :count], out=whitened[:, :count])
        ends = range(cuts.start - taken, min(cuts.stop - taken, count + 1), cuts.step)[passed:]
        own = leading[passed : passed + len(ends) + 1]
        grown = _grams((centred if mild else whitened)[:, :count], ends, own)
        squares = grown.diagonal()
        if not all(squares[j] == 0 or state.is_noise(j, squares[j], squares[size]) for j in closed):
            break
        grown += gram
        if not (grown.diagonal()[:size] <= limit).all():
            break
        own[:-1] += gram
        gram, passed = grown, passed + len(ends)
        if decays is not None:
            columns = (whitened if state.delicate() else centred)[:, :count]
            columns *= np.sqrt(decays[taken : taken + count])
            squared += _gram(columns)
        taken += count
    at_cuts = Leading(leading[:passed], not mild)
    return whiten.T @ gram @ whiten if mild else gram, squared, taken, at_cuts


def _grams(columns: Floats, ends: range, leading: Floats) -> Floats:
    """The Gram matrix of all the columns. `leading` gets those of the first so many."""
    if not ends:
        return _gram(columns)
    if len(columns) <= FEW_COLUMNS:
        blocks.leading_grams(columns, ends.start, ends.step, leading)
    else:
        for k, (start, stop) in enumerate(pairwise([0, *ends, columns.shape[1]])):
            np.add(_gram(columns[:, start:stop]), leading[k - 1] if k else 0.0, out=leading[k])
    return leading[-1].copy()  # type: ignore[no-any-return]


def _aligned(values: Floats) -> Floats:
    """A field of a packed record array is not."""
    return values if values.flags.aligned else values.copy()


def _gram(columns: Floats) -> Floats:
    if len(columns) > FEW_COLUMNS:
        return columns @ columns.T
    grams = np.empty((1, len(columns), len(columns)))
    blocks.leading_grams(columns, 0, 0, grams)
    return grams[0]  # type: ignore[no-any-return]


def _absorb(
    state: Factor, gram: Floats, rows: int, w: Floats | None, decays: Floats | None = None
) -> Floats:
    """Returns how far the means have moved."""
    size = state.size
    spread, pivots, upper = state.arrays()[2:]
    weight = gram[size, size]
    shift = gram[size, :size] / (state.weight + weight)
    kept = slice(None) if pivots.all() else pivots.nonzero()[0]
    middle = (gram[:size, :size] - gram[size, :size, None] * shift)[kept][:, kept]
    diagonal = slice(None, None, len(middle) + 1)
    middle.flat[diagonal] += pivots[kept]
    root = np.linalg.cholesky(middle)
    mean_shift: Floats = shift @ upper
    pivots[kept] = root.diagonal() ** 2
    correction = root / root.diagonal()
    correction.flat[diagonal] = 0.0
    upper[kept] += correction.T @ upper[kept]
    spread[:] = pivots @ np.square(upper)
    state.absorb(mean_shift, weight, *_totals(rows, w, decays))
    return mean_shift


def _absorb_squared(state: Factor, gram: Floats, shift: Floats, before: Factor) -> None:
    """Add a block's squared moments, which are about the means `before` they moved by `shift`."""
    assert state.squared is not None
    weight, offset, scatter, root = state.squared.read()
    added, sums = gram[-1, -1], gram[-1, :-1]
    share, centre = (added / (weight + added), sums / added) if added > 0 else (0.0, sums)
    within = gram[:-1, :-1] - np.outer(sums, centre)
    if before.delicate():
        upper, units = before.arrays()[4], np.sqrt(np.maximum(within.diagonal(), 1e-300))
        values, vectors = np.linalg.eigh(within / units / units[:, None])
        rows = (vectors * np.sqrt(np.maximum(values, 0.0))).T * units
        root, centre = np.vstack([root, rows @ upper]), centre @ upper
    else:
        scatter += within
    between = centre - offset
    root = np.vstack([root, np.sqrt(weight * share) * between])
    state.squared.write(weight + added, offset + share * between - shift, scatter, root)


def _totals(
    rows: int, w: Floats | None, decays: Floats | None
) -> tuple[float, float, float, float]:
    """Of the rows that have any weight: the heaviest, Σd, Σd² and Σd·log w, for their decays d."""
    if w is None and decays is None:
        return 1.0, rows, rows, 0.0
    d = np.ones(rows) if decays is None else decays
    if w is None:
        return d.max(), d.sum(), np.square(d).sum(), 0.0
    d, w = d[w > 0], w[w > 0]
    return (d * w).max(initial=0.0), d.sum(), np.square(d).sum(), (d * np.log(w)).sum()
