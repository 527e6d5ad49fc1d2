"""The scores in a snapshot: rolling and total, after a warm-up, beside two naive predictions."""

from __future__ import annotations

import math
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg import frames
from streamreg.kernels.metrics.scores import TargetScores, summarise
from streamreg.kernels.metrics.tally import Tally
from streamreg.metrics.snapshot import Scores
from streamreg.models.protocol import Model, estimator_of, is_adaptive, is_exact
from streamreg.spans import Span, as_span
from streamreg.state import Count, Stateful, typed
from streamreg.table import Floats

LEAST_WARMUP = 20
WARMUP_PER_COEFFICIENT = 3


class Scoreboard(Stateful, kind="Scoreboard", version=2):
    """Scores predictions from row `warmup` on: by default three rows a coefficient, at least 20.

    An exact fit predicts wildly while it has about as many rows as coefficients, and those few
    errors would swamp the total for good.
    """

    def __init__(self, window: Span | None = 1000, warmup: int | None = None) -> None:
        if warmup is not None and not (isinstance(warmup, int) and warmup >= 0):
            raise ValueError(f"warmup is {warmup!r}; expected a number of rows")
        self.window = window = as_span(window, "window")
        self.warmup = warmup
        self.rows = 0
        """The rows seen, scored or not. Set it to start from a model that has already learned."""
        self.is_scoring = False
        self._targets = [TargetScores(window)]

    def unscored(self, coefficients: int) -> int:
        """How many more rows the warm-up lasts. Once it is over, new features do not reopen it."""
        default = max(LEAST_WARMUP, WARMUP_PER_COEFFICIENT * coefficients)
        warmup = default if self.warmup is None else self.warmup
        return 0 if self.is_scoring else max(0, warmup - self.rows)

    def update_many(
        self,
        y: Floats,
        predicted: Floats,
        w: Floats | None = None,
        t: Floats | None = None,
        coefficients: int = 0,
        warm: NDArray[np.bool_] | None = None,
        baselines: Floats | None = None,
    ) -> None:
        """Score rows that a model has accepted. `y` has a column for each target, or is one.

        With late labels, `warm` marks the rows that were predicted after the warm-up, and
        `baselines` has for each row what the method of that name gave when it was predicted.
        """
        rows = len(y)
        if rows == 0:
            return
        y, predicted = y.reshape(rows, -1), predicted.reshape(rows, -1)
        if predicted.shape != y.shape or (w is not None and len(w) != rows):
            raise ValueError(f"y has shape {y.shape}, and the predictions or weights do not match")
        if y.shape[1] < len(self._targets):
            raise ValueError(f"y has {y.shape[1]} targets; expected {self.targets}, as before")
        timed = isinstance(self.window, timedelta)
        times = frames.read_times(t, rows, True) if timed else None
        self._widen(y.shape[1])
        unscored = self.unscored(coefficients) if warm is None else 0
        flags = None if warm is None else warm.astype(np.uint8).reshape(rows)
        for k, scores in enumerate(self._targets):
            known = None if baselines is None else baselines.reshape(*y.shape, 2)[:, k]
            scores.add_rows(y[:, k], predicted[:, k], w, times, unscored, flags, known)
        self.is_scoring |= rows > unscored if warm is None else bool(warm.any())
        self.rows += rows

    def baselines(self, targets: int) -> Floats:
        """For each target its running mean and its last value, which are NaN before any row."""
        self._widen(targets)
        return np.array([target.naive.predictions() for target in self._targets])

    def branch(self) -> Scoreboard:
        """An empty board that goes on with this one's naive predictions."""
        branch = Scoreboard(self.window, self.warmup)
        branch._widen(len(self._targets))
        for ours, theirs in zip(self._targets, branch._targets, strict=True):
            theirs.set_state(theirs.get_state() | {"naive": ours.get_state()["naive"]})
        return branch

    def merge(self, later: Scoreboard, began: Scoreboard) -> None:
        """Take in `later`, a `branch` of `began`, as if its rows came after this one's."""
        for board in self, began:
            board._widen(len(later._targets))
        for ours, theirs, start in zip(self._targets, later._targets, began._targets, strict=False):
            ours.merge(theirs, start)
        self.is_scoring |= later.is_scoring
        self.rows += later.rows

    @property
    def targets(self) -> int:
        return len(self._targets)

    def _widen(self, targets: int) -> None:
        while len(self._targets) < targets:
            self._targets.append(TargetScores(self.window))

    def rolling(self) -> Scores:
        return _scores([target.rolling for target in self._targets])

    def total(self) -> Scores:
        return _scores([target.total for target in self._targets])

    def _get_state(self) -> dict[str, Any]:
        targets = [target.get_state() for target in self._targets]
        return {"rows": self.rows, "scoring": self.is_scoring, "targets": targets}

    def _set_state(self, state: dict[str, Any]) -> None:
        self.rows, self.is_scoring = typed(state["rows"], Count), bool(state["scoring"])
        self._targets = [TargetScores(self.window) for _ in state["targets"]]
        for target, saved in zip(self._targets, state["targets"], strict=True):
            target.set_state(saved)


def warmup_coefficients(model: Model | None, width: int = 0) -> int:
    """The coefficients that set the length of a model's warm-up, on rows of `width` inputs."""
    # LMS has no wild start, and its features may outnumber the rows for good.
    wild = is_exact(model) or is_adaptive(model)
    features = len(estimator_of(model).feature_names) if wild else width
    # The warm-up also covers the first rows, which lags keep unlearned.
    return 1 + features + math.ceil(getattr(model, "lead_in", 0) / WARMUP_PER_COEFFICIENT)


def _scores(tallies: list[Tally]) -> Scores:
    each = [summarise(tally) for tally in tallies]
    counts, *figures = zip(*each, strict=True)
    means = (sum(figure) / len(each) for figure in figures)
    rmse, mae, r2, mean, last = (figure if math.isfinite(figure) else None for figure in means)
    per_target = tuple(_scores([tally]) for tally in tallies) if len(tallies) > 1 else ()
    return Scores(counts[0], rmse, mae, r2, mean, last, per_target)
