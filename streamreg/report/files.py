"""Scores a saved model on files, keeping the rows that it has learned apart from the others."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreg.engine.checkpoint.saved import Saved
from streamreg.engine.config.selection import selection_of
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import file_batches
from streamreg.engine.output.reject_log import RejectLog
from streamreg.metrics import Sample, Scoreboard
from streamreg.metrics.reservoir import MAX_COLUMNS
from streamreg.models.protocol import (
    Model,
    estimator_of,
    imputes,
    is_exact,
    is_forecaster,
    is_keyed,
    lag_terms_of,
    lags_of,
    pooled_of,
    takes_keys,
)
from streamreg.models.river_model import RiverModel
from streamreg.report.keys import KeyErrors
from streamreg.report.learned import LearnedFiles
from streamreg.sources.files.stream import name_of
from streamreg.sources.source import Batch
from streamreg.table import Floats, Rows, Table
from streamreg.training.gaps import lacks_a_value
from streamreg.training.predictions import predict_some
from streamreg.training.rejects import REFUSED, sparing_others
from streamreg.training.trainer import Trainer
from streamreg.training.unseen import Unseen

SAMPLE_SIZE = 4000


@dataclass
class FileCounts:
    """What became of one file's records."""

    name: str
    first_new_line: int | None
    learned: int = 0
    """The rows that the model had learned, and `others` those that it had not, or may not have."""
    others: int = 0
    scored: int = 0
    rejected: int = 0
    unlabelled: int = 0
    unscored: int = 0
    """The rows of a warm-up."""


@dataclass
class Reason:
    records: int
    example: str


class ScoredRows:
    """The errors on some rows. A `trainer` learns each row after predicting it."""

    def __init__(self, saved: Saved, trainer: Trainer | None, is_replay: bool) -> None:
        self.trainer, self.is_replay = trainer, is_replay
        self.sample, self.with_gaps = Sample(SAMPLE_SIZE, warmup=0), Scoreboard(warmup=0)
        model, targets = saved.model, saved.fields.targets
        self.sample.target_names = list(targets) if isinstance(model.intercept, dict) else []
        self.keys = KeyErrors(len(targets)) if takes_keys(model) else None
        self._model = model

    def predict(self, batch: Batch) -> tuple[Batch, Floats]:
        """`batch` with the rows that the model refuses as rejects, and the others' predictions."""
        if self.trainer:
            said = self.trainer.train(batch, publish=False)
            # A row that is predicted and not learned is a reject as well, and counts once.
            rejects = [r for r in said.batch.rejects if r.reason == REFUSED]
            return replace(said.batch, rejects=rejects), said.predicted
        model, predicted = self._model, np.full(batch.y.shape, np.nan)

        def predict(rows: Rows) -> None:
            predicted[rows] = predict_some(model, batch, rows, advance=True)[0]

        # As in a run, lags of the features move on over unlabelled rows too.
        lags = lags_of(model)
        advancing = not lags.target if lags else bool(lag_terms_of(model))
        usable = _is_whole(batch.y) | advancing
        refused = sparing_others(
            predict, slice(0, len(usable)) if usable.all() else np.flatnonzero(usable)
        )
        return batch.rejecting(refused), np.delete(predicted, list(refused), axis=0)

    def add(self, batch: Batch, predicted: Floats) -> None:
        if imputes(self._model) and (lacking := lacks_a_value(batch.x)).any():
            part = batch.take(lacking)
            self.with_gaps.update_many(part.y, predicted[lacking], part.w)
            batch, predicted = batch.take(~lacking), predicted[~lacking]
        if not len(predicted):
            return
        x, previous, start = self._shown_inputs(batch.x), None, 0
        if self.keys:
            name, keys = next(iter(batch.tags.items()))
            previous = self.keys.add(keys, batch.y, predicted, batch.w)
            x = replace(x, text=x.text if name in x.names else {name: keys} | x.text)
        while start < len(x):
            rows = slice(start, start := start + self.sample.rows_to_next_point)
            w, t, before = (None if c is None else c[rows] for c in (batch.w, batch.t, previous))
            self.sample.update_many(
                x.take(rows), batch.y[rows], predicted[rows], w, t, previous=before
            )

    def _shown_inputs(self, x: Table) -> Table:
        """A sample keeps only its first columns, so a wide table leads with those that matter."""
        weights = self._model.weights if len(x.names) > MAX_COLUMNS else None
        if not weights or self.sample.target_names:
            return x
        if not self.sample.rows:
            sizes = np.abs([weights.get(name, 0.0) for name in x.names]) * x.values.std(axis=0)
            self._columns = np.argsort(-sizes, kind="stable")[:MAX_COLUMNS]
        return Table(tuple(x.names[k] for k in self._columns), x.values[:, self._columns], x.text)


@dataclass
class FileScores:
    files: list[FileCounts]
    unseen: Unseen
    learned: ScoredRows | None = None
    others: ScoredRows | None = None
    reasons: dict[str, Reason] = field(default_factory=dict)
    ignored: Counter[str] = field(default_factory=Counter)
    were_named: bool = True
    """False if they are the learned files, which the report found by itself."""

    def passed_over(self, model: Any) -> int:
        """The least number of rows in the learned files that the run cannot have learned."""
        rows = self.learned.sample.rows if self.learned else 0
        return max(0, rows - int(model.n) - getattr(model, "lead_in", 0))


def score_files(saved: Saved, settings: Settings, paths: Sequence[str]) -> FileScores:
    known, log = LearnedFiles(saved, settings.encoding), RejectLog()
    files = {name_of(path): FileCounts(name_of(path), known.first_new_line(path)) for path in paths}
    result = FileScores(list(files.values()), Unseen(saved.model))
    fields = saved.fields.for_gaps("impute" if imputes(saved.model) else None)
    old_names = {new: old for old, new in fields.renamed.items()}
    fields = replace(
        fields, selection=selection_of(replace(settings, sources=(*paths,)), old_names)
    )

    def note_rejects(batch: Batch) -> None:
        log.show(batch.rejects)
        for name, count in Counter(reject.part for reject in batch.rejects).items():
            files[name].rejected += count
        for reject in batch.rejects:
            if reject.reason not in result.reasons:
                example = f"{reject.part} line {reject.offset}: {reject.detail}"
                result.reasons[reject.reason] = Reason(0, example)
            result.reasons[reject.reason].records += 1

    def score(batch: Batch, group: ScoredRows, counts: FileCounts) -> None:
        batch, predicted = group.predict(batch)
        note_rejects(batch)
        unlabelled, scored = ~_is_whole(batch.y), _is_whole(batch.y - predicted)
        counts.unlabelled += int(unlabelled.sum())
        counts.unscored += int((~unlabelled & ~scored).sum())
        counts.scored += int(scored.sum())
        if not scored.all():
            batch, predicted = batch.take(scored), predicted[scored]
        group.add(batch, predicted)
        if group is result.others:
            result.unseen.count(batch)

    for batch in file_batches(paths, settings, fields):
        batch = batch.without_excluded()
        note_rejects(batch)
        result.ignored.update(batch.ignored)
        if not len(batch.x):
            continue
        counts = files[batch.parts.labels[batch.parts.codes[0]]]
        cut = int(batch.offsets.searchsorted(counts.first_new_line or 0))
        counts.learned, counts.others = counts.learned + cut, counts.others + len(batch.x) - cut
        if cut:
            result.learned = result.learned or _for_learned_rows(saved)
            score(batch.take(slice(0, cut)), result.learned, counts)
        if cut < len(batch.x):
            rest = batch.take(slice(cut, len(batch.x)))
            result.others = result.others or _for_other_rows(saved, rest)
            score(rest, result.others, counts)
    for group in filter(None, (result.learned, result.others)):
        # A replay's naive predictions have also had the rows of its warm-up, as in the run.
        group.sample.record(
            scores=group.trainer.scores if group.trainer and group.is_replay else None
        )
    return result


def _for_learned_rows(saved: Saved) -> ScoredRows:
    """A model that follows its stream is fit only for the end of it, so a blank copy is used."""
    model, estimator = saved.model, pooled_of(saved.model)
    lagged = lags_of(model) or lag_terms_of(model)
    expires = is_keyed(model) and estimator_of(model).expire_after
    if is_exact(model) and not (estimator.half_life or estimator.window or lagged or expires):
        return ScoredRows(saved, None, is_replay=False)
    blank = (
        RiverModel.of(model.regressor.clone()) if isinstance(model, RiverModel) else model.clone()
    )
    return ScoredRows(saved, _trainer(saved, blank, None), is_replay=True)


def _for_other_rows(saved: Saved, first: Batch) -> ScoredRows:
    """A forecaster needs the latest targets, so a copy of it learns on through the rows."""
    model = saved.model
    if not is_forecaster(model):
        return ScoredRows(saved, None, is_replay=False)
    keys = next(iter(first.tags.values()), None)
    series = model.models.get(keys.labels[keys.codes[0]]) if keys else model
    times = series.history()[0] if series else np.empty(0)
    if len(times) and first.t is not None and first.t[0] <= times[-1].astype(float) / 1e6:
        return _for_learned_rows(saved)
    return ScoredRows(saved, _trainer(saved, copy.deepcopy(model), 0), is_replay=False)


def _trainer(saved: Saved, model: Model, warmup: int | None) -> Trainer:
    return Trainer(model, Scoreboard(warmup=warmup), targets=saved.fields.targets)


def _is_whole(values: Floats) -> NDArray[np.bool_]:
    return np.asarray(~np.isnan(values).any(axis=1))
