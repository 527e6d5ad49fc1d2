"""Score, then learn: the one place where a run's model changes."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.engine.config.keys import key_of
from streamreg.engine.config.models import lags_of
from streamreg.join import LabelJoin
from streamreg.metrics import Sample, Scoreboard
from streamreg.metrics.scoreboard import lag_allowance
from streamreg.models import AdaptiveRegression
from streamreg.models.protocol import pooled_of
from streamreg.sources.source import Batch, Reject
from streamreg.table import Floats, Rows, Table
from streamreg.training.rejects import sparing_others

# An unlabelled row is predicted by a model that lacks at most this many of the rows before it,
# and at most a sixteenth of them. Stopping at each such row would make a mixed batch a row loop.
MAX_STALE_ROWS = 256


@dataclass
class Counts:
    """What became of the records, across restarts."""

    rows: int = 0
    inherited: int = 0
    """Those of `rows` that came with the model of --init."""
    unlabelled: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    ignored: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True, slots=True)
class Scored:
    """A batch with its predictions, none of which saw its own row or a later one."""

    batch: Batch
    predicted: Floats
    """Shaped like `batch.y`. NaN where the model refused the row."""
    rejects: list[Reject]
    """The source's and the model's."""


class Trainer:
    """A model with its scores and counts. Other threads hold `lock` to read any of them."""

    def __init__(
        self,
        model: Any,
        scores: Scoreboard,
        counts: Counts,
        targets: tuple[str, ...],
        sample: Sample,
    ) -> None:
        self.model = model
        """None until the first row has shown which columns are text."""
        self.scores = scores
        self.counts = counts
        self.targets = targets
        self.sample = sample
        self.join: LabelJoin | None = None
        """What waits, in a run with late labels."""
        self.lock = threading.Lock()

    def learn(self, batch: Batch, predict_unlabelled: bool) -> Scored:
        scored = Scored(batch, np.full(batch.y.shape, np.nan), list(batch.rejects))
        size = len(batch.x)
        with self.lock:
            if not np.isnan(batch.y).any():
                self._learn(scored, slice(0, size))
            else:
                self._learn_mixed(scored, predict_unlabelled)
            self.count_others(scored.rejects, batch.ignored)
        return scored

    def learn_late(self, batch: Batch, predicted: Floats, warm: NDArray[np.bool_]) -> Scored:
        """Score what was predicted earlier, if that was after the warm-up, and learn the rows."""
        scored = Scored(batch, np.full(batch.y.shape, np.nan), [])
        with self.lock:
            self._learn(scored, slice(0, len(batch.x)), predicted, warm)
            self.count_others(scored.rejects, {})
        return scored

    def count_others(self, rejects: Sequence[Reject], ignored: dict[str, int]) -> None:
        if rejects:
            self.counts.rejected.update(reject.reason for reject in rejects)
        if ignored:
            self.counts.ignored.update(ignored)

    def widest(self, batch: Batch) -> int:
        """About the most coefficients that the model can have after `batch`."""
        categories = sum(len(column.labels) for column in batch.x.text.values())
        return categories + (1 if self.model is None else coefficients(self.model))

    def _learn_mixed(self, scored: Scored, predict_unlabelled: bool) -> None:
        missing = np.asarray(np.isnan(scored.batch.y).any(axis=1))
        # Lags move on over every row, so with them each must be taken in its turn.
        lags = lags_of(self.model)
        advancing = lags is not None and not lags.target
        # An adaptive model, too, leans on the row just before.
        adaptive = isinstance(pooled_of(self.model), AdaptiveRegression)
        stale = 0 if lags or adaptive else MAX_STALE_ROWS
        labelled, unlabelled = np.flatnonzero(~missing), np.flatnonzero(missing)
        self.counts.unlabelled += len(unlabelled)
        learned = predicted = 0
        while (predict_unlabelled or advancing) and predicted < len(unlabelled):
            before = int(unlabelled[predicted]) - predicted
            self._learn(scored, labelled[learned:before])
            learned = before
            horizon = learned + min(stale, self.counts.rows // 16)
            stop = labelled[horizon] if horizon < len(labelled) else len(missing)
            upto = int(unlabelled.searchsorted(stop))
            self._predict(scored, unlabelled[predicted:upto], advancing)
            predicted = upto
        self._learn(scored, labelled[learned:])

    def _learn(
        self,
        scored: Scored,
        labelled: Rows,
        earlier: Floats | None = None,
        warm: NDArray[np.bool_] | None = None,
    ) -> None:
        batch = scored.batch

        def learn(rows: Rows) -> None:
            y = batch.y[rows, 0] if batch.y.shape[1] == 1 else batch.y[rows]
            if not len(y):
                return
            w = None if batch.w is None else batch.w[rows]
            t = None if batch.t is None else batch.t[rows]
            named = y if y.ndim == 1 else Table(self.targets, y)
            x, key = batch.x.take(rows), key_of(batch, rows, bool(batch.tags))
            if earlier is None:
                predicted = self.model.predict_learn_many(x, named, w, t, **key)
            else:
                self.model.learn_many(x, named, w, t, **key)
                predicted = earlier[rows].reshape(y.shape)
            learned.append((rows, x, y, predicted, w, t))
            scored.predicted[rows] = predicted.reshape(len(y), -1)

        learned: list[tuple[Rows, Table, Floats, Floats, Floats | None, Floats | None]] = []
        scored.rejects.extend(sparing_others(learn, batch, labelled))
        # Outside `learn`, which is called again for rows that it failed on.
        for rows, x, y, predicted, w, t in learned:
            self.counts.rows = self.model.n
            scoring = None if warm is None else warm[rows]
            self.scores.update_many(y, predicted, w, t, coefficients(self.model), scoring)
            self.sample.update_many(x, y, predicted, w, t, self.model, self.scores)

    def _predict(self, scored: Scored, unlabelled: Rows, advancing: bool) -> None:
        method = self.model.predict_advance_many if advancing else self.model.predict_many

        def predict(rows: Rows) -> None:
            batch = scored.batch
            x, key = batch.x.take(rows), key_of(batch, rows, bool(batch.tags))
            scored.predicted[rows] = method(x, **key).reshape(len(x), -1)

        refused = sparing_others(predict, scored.batch, unlabelled)
        self.counts.unlabelled -= len(refused)
        scored.rejects.extend(refused)


def coefficients(model: Any) -> int:
    return len(model.feature_names) + 1 + lag_allowance(model)
