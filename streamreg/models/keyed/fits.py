"""What is read from all the keys of a `PerKey` at once: their fits, and clustered errors."""

from __future__ import annotations

import math
from datetime import timedelta
from typing import Any

import numpy as np

from streamreg.kernels.exact.huber import HuberExact
from streamreg.kernels.exact.rls import Exact
from streamreg.kernels.keyed.fits import write_fits, write_scores
from streamreg.kernels.keyed.router import Router
from streamreg.models.exact.least_squares import LeastSquares
from streamreg.models.keyed.clusters import ClusterScores, clustered
from streamreg.models.keyed.table import KeyTable


def table_of(router: Router, pooled: Any) -> KeyTable:
    """The keys that have a model. Only exact ones have errors."""
    slots, learner = np.flatnonzero(router.live()), pooled._learner
    shape = learner.targets, len(slots), 1 + learner.features
    coef, stderr = np.empty(shape), None
    if isinstance(learner, Exact):
        stderr = np.empty(shape)
        for target in range(learner.targets):
            write_fits(router.store, slots, target, coef[target], stderr[target])
        if pooled.l1 or pooled.l2:
            stderr[:] = np.nan
        if isinstance(learner, HuberExact):
            stderr /= math.sqrt(math.erf(learner.huber.threshold / math.sqrt(2)))
    else:
        for row, slot in enumerate(slots.tolist()):
            coef[:, row, 1:], coef[:, row, 0] = router.store.take(slot).coefficients()
    keys, (rmse, rows) = router.index.keys, router.errors()
    targets = None if pooled._targets is None else pooled.target_names
    names = pooled.feature_names
    found = [keys[slot] for slot in slots.tolist()]
    return KeyTable(found, names, targets, coef, stderr, rows[slots], rmse[slots])


def clustered_summary(router: Router, pooled: Any, options: dict[str, Any]) -> Any:
    """The pooled model's summary, with the keys' own states as the clusters."""
    if reason := _obstacle(pooled):
        raise ValueError(f"errors cannot be clustered by key: {reason}")
    summaries, centred = [], pooled.fit_intercept
    for target, fit in enumerate(pooled._fits()):
        state, found = fit.problem.state, np.empty((len(router.index.keys), 2 + len(fit.coef)))
        write_scores(router.store, state, centred, target, np.append(fit.coef, 0.0), found)
        if router.overflow or not math.isclose(found[:, 0].sum(), state.weight, rel_tol=1e-6):
            raise ValueError(
                "errors cannot be clustered by key: the pooled model has rows that no key has, "
                "such as those of keys that expired or found no room"
            )
        textbook = fit.summary(pooled.feature_names, **options | {"cov": "classical"})
        scores = ClusterScores(found[:, 0], found[:, 1], found[:, 2:])
        summaries.append(clustered(textbook, fit.problem, scores))
    return pooled._by_target(summaries)


def _obstacle(pooled: Any) -> str | None:
    """Why the keys' states do not add up to the pooled one, if they do not."""
    if not isinstance(pooled, LeastSquares):
        return "only an exact model has standard errors"
    if pooled.window is not None:
        return "each key has a window of its own; use a half_life in time"
    if pooled.half_life is not None and not isinstance(pooled.half_life, timedelta):
        return "a half_life in rows counts each key's own rows; give it in time"
    if isinstance(pooled._learner, HuberExact):
        return "each key has Huber weights of its own"
    return None
