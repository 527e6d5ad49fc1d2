"""A model's coefficients as one array, with the bands of its summary."""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np
import scipy.special  # noqa: F401  (or the first band would stall the loop to load it)

from streamreg.engine.journal.timeline import MAX_TRACKED
from streamreg.models.protocol import is_exact
from streamreg.table import Floats

INTERCEPT = "(intercept)"
MAX_BANDED = 1000
"""For one target: bands cost O(D³), and the loop waits for them."""


class Errors(msgspec.Struct, frozen=True):
    """Which standard errors one target's bands have, and why."""

    kind: str
    """A summary's `cov_type`, or `penalised`, or `too wide`, for which there are no bands."""
    reason: str = ""
    aliased: frozenset[str] = frozenset()


def coefficients_of(fitted: Any, targets: tuple[str, ...]) -> tuple[list[str], Floats]:
    """Of a model or a snapshot: the names, and by target and name a value and two empty places."""
    intercept, weights = fitted.intercept, fitted.weights
    fits = [(intercept, weights)]
    if isinstance(intercept, dict):
        fits = [(intercept[name], weights[name]) for name in targets]
    names = [INTERCEPT, *map(str, fits[0][1])]
    fit = np.full((len(targets), len(names), 3), np.nan)
    fit[:, :, 0] = [[intercept, *weights.values()] for intercept, weights in fits]
    return names, fit


def add_bands(fit: Floats, model: Any, targets: tuple[str, ...], widest: int) -> list[Errors]:
    """Fill the empty places with the ends of the 95% bands. Only an exact model has any."""
    if not is_exact(model):
        return []
    if fit.shape[1] > min(widest, MAX_TRACKED // len(targets)):
        return [Errors("too wide")] * len(targets)
    found, errors = model.summary(), []
    summaries = [found[name] for name in targets] if isinstance(found, dict) else [found]
    for bands, summary in zip(fit, summaries, strict=True):
        # A fit through the origin has no interval for the intercept.
        bands[len(bands) - len(summary.ci) :, 1:] = summary.ci
        kind = "penalised" if summary.l1 or summary.l2 else summary.cov_type
        errors.append(Errors(kind, summary.cov_reason, frozenset(map(str, summary.aliased))))
    return errors
