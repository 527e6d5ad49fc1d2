"""Tests and trains the keys' models and the pooled one on a block, on two cores where that pays."""

from __future__ import annotations

import os
from threading import Thread
from typing import Any

import numpy as np

from streamreg.kernels.router import Router
from streamreg.kernels.sweep import Sweep, can_sweep
from streamreg.models.base import Block, Estimator
from streamreg.table import Floats

# Fewer rows than this do not repay starting a thread.
THREAD_ROWS = 4096
# A model's first rows need solves, which a `Sweep` stops at.
FIRST_ROWS = 64


def predict_learn(keys: Estimator, pooled: Estimator, block: Block) -> Floats:
    """The keys' predictions, and the pooled model's for the rows that they decline.

    The pooled model predicts up to the last row that is declined or was expected to be, and learns
    the rest faster without. The number of cores changes no bit of the result.
    """
    rows, router = len(block.values), keys._learner
    assert isinstance(router, Router)
    long = rows >= THREAD_ROWS and can_sweep(pooled._learner)
    expected = router.rows_until_ready(block.sparse_from) if long else 0
    fallback = np.empty((rows, router.targets))
    if expected >= THREAD_ROWS and _cores() > 1:
        predictions, done = _side_by_side(keys, pooled, block, fallback[:expected])
    else:
        predictions, done = keys._predict_block(block), 0
    declined = np.isnan(predictions)
    stop = max(expected, rows - int(declined[::-1, 0].argmax()) if declined.any() else 0)
    pooled._run(block.rows(done, stop), fallback[done:stop])
    np.copyto(predictions[:stop], fallback[:stop], where=declined[:stop])
    pooled._learn_block(block.rows(stop, rows))
    return predictions


def _side_by_side(keys: Estimator, pooled: Any, block: Block, out: Floats) -> tuple[Floats, int]:
    """The keys' predictions, and how many rows the pooled model has meanwhile put in `out`."""
    first = 0 if pooled.n >= FIRST_ROWS else FIRST_ROWS
    pooled._run(block.rows(0, first), out[:first])
    sweep, part = Sweep(pooled._learner), block.rows(first, len(out))
    thread = Thread(target=sweep.run, args=(part.values, part.slots, part.y, part.w, out[first:]))
    try:
        thread.start()
    except RuntimeError:
        # The process may have no more threads, or be shutting down.
        return keys._predict_block(block), first
    try:
        predictions = keys._predict_block(block)
    finally:
        thread.join()
    return predictions, first + sweep.hand_back()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
