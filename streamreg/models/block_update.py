"""Learns a long block through matrix products, with the result of the row loop."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from streamreg.kernels import blocks
from streamreg.kernels.factor import Factor
from streamreg.models.base import MOST_CANCELLED, Block
from streamreg.table import Floats

# A chunk and its whitened copy stay in the processor's cache.
CHUNK_VALUES = 1 << 16
# The products lose about this factor in accuracy, so no pivot may grow by more in one step.
MOST_GROWTH = 8.0
FEW_COLUMNS = 14


def worth_it(rows: int, size: int) -> bool:
    """Whether the products repay their O(size³) and their calls from Python."""
    return rows >= 2 * size and rows * (size + 8) ** 2 > 400_000


def learn_block(state: Factor, block: Block, learn_rows: Callable[[Block], None]) -> None:
    """Add `block` to `state`, passing to `learn_rows` the chunks that need rotations.

    With E = (Z − mean)·U⁻¹, the new scatter is Uᵀ(D + EᵀWE)U. The middle matrix is close to
    diagonal while the rows resemble earlier ones, so that its Cholesky factor loses nothing,
    however ill-conditioned the data. The first rows, outliers and a change of rank do not.
    """
    rows, size = len(block.values), state.size
    longest = max(CHUNK_VALUES // size, 4 * size)
    start = 0
    while start < rows:
        step = min(longest, max(2 * int(state.count), 2 * size + 200), rows - start)
        taken = 0
        if state.count >= 2 * size and worth_it(rows - start, size):
            with np.errstate(over="ignore", invalid="ignore"):
                taken = _learn_whitened(state, block.rows(start, rows), step)
        if not taken:
            learn_rows(block.rows(start, start + step))
        start += taken or step


def _learn_whitened(state: Factor, block: Block, step: int) -> int:
    """Learn leading chunks for as long as the present factor whitens them. Returns their rows."""
    size = state.size
    spread, pivots = state.arrays()[2:4]
    closed = (pivots == 0).nonzero()[0].tolist()
    # A last column of √w makes the same product yield the weighted sums.
    whiten = np.eye(size + 1)
    blocks.invert(state, whiten)
    # With little to cancel, whitening the Gram matrix is as good as the rows, at half the cost.
    mild = not closed and (spread @ whiten[:size, :size] ** 2 <= MOST_CANCELLED * pivots).all()
    limit = MOST_GROWTH * (spread if mild else np.where(pivots > 0, pivots, np.inf))
    # Rows of a length that is a power of two would compete for the same cache lines.
    centred, whitened = np.empty((2, size + 1, step | 1))
    gram = np.zeros((size + 1, size + 1))
    taken = 0
    while taken < len(block.values):
        chunk = block.rows(taken, taken + step)
        count = len(chunk.values)
        assert chunk.y is not None
        values, y = _aligned(chunk.values), _aligned(chunk.y)
        blocks.deviations(state, values, chunk.slots, y, chunk.w, centred)
        if not mild:
            np.matmul(whiten.T, centred[:, :count], out=whitened[:, :count])
        grown = _gram((centred if mild else whitened)[:, :count])
        squares = grown.diagonal()
        if not all(squares[j] == 0 or state.is_noise(j, squares[j], squares[size]) for j in closed):
            break
        grown += gram
        if not (grown.diagonal()[:size] <= limit).all():
            break
        gram = grown
        taken += count
    if taken:
        w = None if block.w is None else block.w[:taken]
        _absorb(state, whiten.T @ gram @ whiten if mild else gram, taken, w)
    return taken


def _aligned(values: Floats) -> Floats:
    """A field of a packed record array is not."""
    return values if values.flags.aligned else values.copy()


def _gram(columns: Floats) -> Floats:
    if len(columns) > FEW_COLUMNS:
        return columns @ columns.T
    # OpenBLAS has a quicker kernel for narrow products, but not for those it sees are symmetric.
    gram = np.empty((len(columns), len(columns)))
    gram[0, 0] = np.square(columns[0]).sum()
    gram[1:] = columns[1:] @ columns.T
    gram[0, 1:] = gram[1:, 0]
    return gram


def _absorb(state: Factor, gram: Floats, rows: int, w: Floats | None) -> None:
    size = state.size
    spread, pivots, upper = state.arrays()[2:]
    weight = gram[size, size]
    shift = gram[size, :size] / (state.weight + weight)
    kept = slice(None) if pivots.all() else pivots.nonzero()[0]
    middle = (gram[:size, :size] - gram[size, :size, None] * shift)[kept][:, kept]
    diagonal = slice(None, None, len(middle) + 1)
    middle.flat[diagonal] += pivots[kept]
    root = np.linalg.cholesky(middle)
    mean_shift = shift @ upper
    pivots[kept] = root.diagonal() ** 2
    correction = root / root.diagonal()
    correction.flat[diagonal] = 0.0
    upper[kept] += correction.T @ upper[kept]
    spread[:] = pivots @ np.square(upper)
    state.absorb(weight, rows, w, mean_shift)
