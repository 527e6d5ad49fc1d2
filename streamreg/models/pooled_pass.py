"""Tests and trains the keys' models and the pooled one on a block, on two cores where that pays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from streamreg.kernels.sweep import Sweep, can_sweep
from streamreg.models import threads
from streamreg.models.base import Block, Estimator
from streamreg.models.key_runner import KeyRunner
from streamreg.table import Floats

# A model's first rows need solves, which a `Sweep` stops at.
FIRST_ROWS = 64


def learn(keys: KeyRunner, pooled: Estimator, block: Block) -> None:
    with threads.SecondThread(len(block.values)) as second:
        keys.learn(block, None, second)
    pooled._learn_block(block)


def predict_learn(keys: KeyRunner, pooled: Estimator, block: Block) -> Floats:
    """The keys' predictions, and the pooled model's for the rows that they decline.

    The pooled model predicts up to the last row that is declined or was expected to be, and learns
    the rest faster without. The number of cores changes no bit of the result.
    """
    rows, router = len(block.values), keys.router
    long = rows >= threads.THREAD_ROWS and can_sweep(pooled._learner)
    expected = router.rows_until_ready(block.sparse_from) if long else 0
    predictions, fallback = np.empty((rows, router.targets)), np.empty((rows, router.targets))
    with threads.SecondThread(rows) as second:
        rows_swept = _offer_sweep(pooled, block, fallback[:expected], second)
        keys.learn(block, predictions, second)
        done = rows_swept()
    declined = np.isnan(predictions)
    stop = max(expected, rows - int(declined[::-1, 0].argmax()) if declined.any() else 0)
    pooled._run(block.rows(done, stop), fallback[done:stop])
    np.copyto(predictions[:stop], fallback[:stop], where=declined[:stop])
    pooled._learn_block(block.rows(stop, rows))
    return predictions


def _offer_sweep(
    pooled: Any, block: Block, out: Floats, second: threads.SecondThread
) -> Callable[[], int]:
    """What waits for the pooled model, and tells how many rows it has put in `out`."""
    if len(out) < threads.THREAD_ROWS:
        return lambda: 0
    first = 0 if pooled.n >= FIRST_ROWS else FIRST_ROWS
    pooled._run(block.rows(0, first), out[:first])
    sweep, part = Sweep(pooled._learner), block.rows(first, len(out))
    finish = second.offer(partial(sweep.run, part.values, part.slots, part.y, part.w, out[first:]))

    def rows_swept() -> int:
        finish()
        return first + sweep.hand_back()

    return rows_swept
