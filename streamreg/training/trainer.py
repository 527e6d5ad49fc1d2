"""Score, then learn: the one place where the model of a run or an evaluation changes."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreg.metrics import Sample, Scoreboard
from streamreg.metrics.scoreboard import warmup_coefficients
from streamreg.metrics.snapshot import health_of, keys_of
from streamreg.models.protocol import (
    Model,
    is_adaptive,
    is_forecaster,
    lag_terms_of,
    lags_of,
    noting_too_old,
    pooled_of,
)
from streamreg.models.river_model import RiverModel
from streamreg.sources.source import Batch, Fields
from streamreg.table import Floats, Rows, Table
from streamreg.training.forecasts import forecast_and_learn
from streamreg.training.gaps import gap_reasons, noting_gaps
from streamreg.training.intervals import can_learn_by_rows, learn_by_rows
from streamreg.training.issued import Issuer
from streamreg.training.predictions import key_of, predict_batch, predict_some, time_of
from streamreg.training.rejects import INCOMPLETE, REFUSED, TOO_OLD, BadRows, sparing_others

# An unlabelled row is predicted by a model that lacks at most this many of the rows before it,
# and at most a sixteenth of them. Stopping at each such row would make a mixed batch a row loop.
MAX_STALE_ROWS = 256
# Fewer rows than this that are too old, one after another, are only stragglers.
MAX_STRAGGLERS = 10
MAX_INCOMPLETE_IN_A_ROW = 1000


@dataclass
class Counts:
    """What became of the records, across restarts."""

    rows: int = 0
    inherited: int = 0
    """Those of `rows` that the model had learned before the run."""
    unlabelled: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    ignored: Counter[str] = field(default_factory=Counter)


class Scored(NamedTuple):
    """A batch with its predictions, none of which saw its own row or a later one."""

    batch: Batch
    """The rows that the model rejected are among its rejects."""
    predicted: Floats
    """Shaped like `batch.y`. NaN during the warm-up."""
    bounds: Floats | None = None
    """The intervals, if there are any: each target's lower bound, and then each one's upper."""
    rows: NDArray[np.int64] | None = None
    """If they are published, how many rows the model had learned when it made each prediction."""

    def without(self, rows: list[int], batch: Batch) -> Scored:
        """The same for `batch`, which lacks these rows."""
        columns: list[Any] = [
            np.delete(column, rows, axis=0) if rows and column is not None else column
            for column in self[1:]
        ]
        return Scored(batch, *columns)


class Issued(NamedTuple):
    """What was said of some rows before their labels came."""

    predicted: Floats
    warm: NDArray[np.bool_]
    """Whether the warm-up was over, so that the prediction is scored."""
    baselines: Floats
    notes: Floats | None
    """The `Issuer`'s."""

    def take(self, rows: Rows) -> Issued:
        notes = None if self.notes is None else self.notes[rows]
        return Issued(self.predicted[rows], self.warm[rows], self.baselines[rows], notes)


class Trainer:
    """A model with its scores and counts. Other threads hold `lock` to read any of them.

    `model` is None until `prepare` has had `build` make it, as only the first row shows which
    columns are text. If there is a `scorer`, it makes the predictions, and `model` only learns.
    With a `level`, each prediction gets its interval.
    """

    def __init__(
        self,
        model: Model | None,
        scores: Scoreboard,
        sample: Sample | None = None,
        counts: Counts | None = None,
        targets: tuple[str, ...] = (),
        build: Callable[[Fields], Model] | None = None,
        scorer: Model | None = None,
        level: float | None = None,
    ) -> None:
        self.model = model
        self.scores = scores
        self.sample = sample
        self.counts = counts or Counts()
        self.targets = targets
        self.lock = threading.Lock()
        self._build = build
        self._scorer = scorer
        self.level = level
        self._too_old_in_a_row, self._rows_at_start = 0, self.counts.rows
        self._incomplete_in_a_row = 0

    @property
    def problem(self) -> str | None:
        """Why the model is not learning, if the rows that it gets are all too old or incomplete."""
        if self._incomplete_in_a_row >= MAX_INCOMPLETE_IN_A_ROW:
            return (
                f"the last {self._incomplete_in_a_row:,} rows each lacked a feature, and were not "
                "learned; if a field has a new name, give --rename OLD=NEW"
            )
        has_learned = self.counts.rows > self._rows_at_start
        if self._too_old_in_a_row < (MAX_STRAGGLERS if has_learned else 1):
            return None
        return (
            f"the last {self._too_old_in_a_row:,} rows were too old for the window, and were not "
            "learned; check their times, or use a longer --window"
        )

    def prepare(self, fields: Fields) -> None:
        if self.model is None and self._build and fields.settled:
            self.model, self.targets = self._build(fields), fields.targets

    def train(self, batch: Batch, publish: bool) -> Scored:
        """Predict and score each labelled row, and then learn it.

        Only predictions that are to be published are made for unlabelled rows too.
        """
        predicted = np.full(batch.y.shape, np.nan)
        has_bounds = self.level is not None or is_forecaster(self.model)
        bounds = np.hstack([predicted, predicted]) if has_bounds else None
        said = Scored(batch, predicted, bounds, np.full(len(predicted), -1) if publish else None)
        with self.lock:
            before = self.counts.rows
            if is_forecaster(self.model):
                bad = self._train_forecaster(said, publish)
            elif np.isnan(batch.y).any():
                bad = self._train_mixed(said, publish)
            else:
                bad = self._train_rows(said, slice(0, len(batch.x)))
            if said.rows is not None:
                self._note_rows(said.rows, batch, bad, before)
            if bounds is not None:
                bounds[np.isnan(predicted[:, 0])] = np.nan
            return self._counted(said, bad)

    def issue(self, batch: Batch) -> tuple[Scored, Issued]:
        """Predict rows whose labels will come later, and go to `train_late` with the `Issued`."""
        with self.lock:
            targets, width = len(self.targets), _width(batch.x)
            predicted, bounds, notes = np.empty((0, targets)), None, None
            if len(batch.x):
                # Lags move on over the rows for good when they are noted.
                with Issuer(self._predictor).rehearsing():
                    batch, found = predict_batch(self._predictor, batch, self.level, targets, True)
                predicted, *sides = found.values()
                bounds = self._once_warm(np.hstack(sides), width) if sides else None
            if rows := len(predicted):
                key = key_of(self._predictor, batch, slice(rows))
                notes = Issuer(self._predictor).note_many(
                    batch.x, targets, **key, **time_of(self._predictor, batch.t)
                )
            self.count(batch)
            baselines = np.tile(self.scores.baselines(targets), (rows, 1, 1))
            issued = Issued(predicted, np.full(rows, not self.warmup_left(width)), baselines, notes)
            learned = np.full(rows, self.counts.rows)
            return Scored(batch, self._once_warm(predicted, width), bounds, learned), issued

    def train_late(self, batch: Batch, issued: Issued) -> Scored:
        """Score what was issued for these rows, and learn them."""
        said = Scored(batch, np.full(batch.y.shape, np.nan))
        with self.lock:
            return self._counted(said, self._train_part(said, slice(0, len(batch.x)), issued))

    def count(self, batch: Batch) -> None:
        """Count the records of `batch` that are not rows."""
        if batch.rejects:
            self.counts.rejected.update(reject.reason for reject in batch.rejects)
        if batch.ignored:
            self.counts.ignored.update(batch.ignored)

    def learn(
        self,
        x: Table,
        y: Floats,
        w: Floats | None,
        t: Floats | None,
        issued: Issued | None = None,
        **key: Any,
    ) -> Floats:
        """Learn a block whole or not at all. Returns the predictions to `score`."""
        assert self.model is not None
        named, before = Table(self.targets, y) if y.ndim > 1 and self.targets else y, self.model.n
        predicted: Floats
        if issued is not None:
            predicted = issued.predicted
            Issuer(self.model).learn_many(x, named, w, t, issued.notes, **key)
        elif self._scorer is None:
            predicted = self.model.predict_learn_many(x, named, w, t, **key)
        else:
            predicted = self._scorer.predict_many(x, **key, **time_of(self._scorer, t))
            self.model.learn_many(x, named, w, t, **key)
        self.counts.rows += self.model.n - before
        return predicted.reshape(y.shape)

    def score(
        self,
        x: Table | list[Any] | None,
        y: Floats,
        predicted: Floats,
        w: Floats | None,
        t: Floats | None,
        width: int,
        warm: NDArray[np.bool_] | None = None,
        baselines: Floats | None = None,
    ) -> None:
        """Add rows that the model has learned to the scores and the sample."""
        coefficients = warmup_coefficients(self._predictor, width)
        self.scores.update_many(y, predicted, w, t, coefficients, warm, baselines)
        if self.sample:
            self.sample.update_many(x, y, predicted, w, t, self.model, self.scores)

    def warmup_left(self, width: int) -> int:
        """How many more rows of `width` columns are learned before one is scored."""
        return self.scores.unscored(warmup_coefficients(self._scorer or self.model, width))

    def widest(self, batch: Batch) -> int:
        """About the most coefficients that the model can have after `batch`."""
        categories = sum(len(column.labels) for column in batch.x.text.values())
        return categories + 1 + (len(self.model.feature_names) if self.model else 0)

    def add_to_history(self) -> None:
        """Have the sample keep the scores and the fit as they are now."""
        if self.sample:
            self.sample.record(self.model, self.scores)

    def figures(self) -> dict[str, Any]:
        """The fields of a snapshot that describe the model."""
        return {
            "rolling": self.scores.rolling(),
            "total": self.scores.total(),
            "intercept": getattr(self.model, "intercept", 0.0),
            "weights": getattr(self.model, "weights", {}),
            "baseline_categories": getattr(pooled_of(self.model), "baselines", []),
            "keys": keys_of(self.model),
            **health_of(self.model),
        }

    @property
    def _predictor(self) -> Model:
        assert self.model is not None
        return self._scorer or self.model

    def _note_rows(self, rows: NDArray[np.int64], batch: Batch, bad: BadRows, before: int) -> None:
        """Fill in those of `Scored.rows` whose predictions were made in their turn."""
        if self._scorer is not None:
            rows[:] = self._scorer.n
            return
        learned = ~np.asarray(np.isnan(batch.y).any(axis=1))
        learned[list(bad)] = False
        # Counted back from the end, because the first rows may only have filled the lags.
        in_turn = np.maximum(self.counts.rows - learned[::-1].cumsum()[::-1], before)
        np.copyto(rows, in_turn, where=rows < 0)

    def _counted(self, said: Scored, bad: BadRows) -> Scored:
        batch = said.batch
        # A row that is too old or incomplete has still been predicted, so it is a row and a reject.
        unlearned = {
            row: why for row, why in bad.items() if why[0].startswith((TOO_OLD, INCOMPLETE))
        }
        if unlearned:
            bad = {row: why for row, why in bad.items() if row not in unlearned}
            added = [batch.reject_of(row, *why) for row, why in unlearned.items()]
            rejects = sorted([*batch.rejects, *added], key=lambda reject: reject.rows_before)
            batch = replace(batch, rejects=rejects)
        batch = batch.rejecting(bad)
        self.count(batch)
        return said.without(list(bad), batch)

    def _once_warm(self, predicted: Floats, width: int) -> Floats:
        cold = self.warmup_left(width) or not self.counts.rows
        return np.full_like(predicted, np.nan) if cold else predicted

    def _train_forecaster(self, said: Scored, predict_unlabelled: bool) -> BadRows:
        batch, predicted, bounds, _ = said
        assert bounds is not None
        found, bad = forecast_and_learn(self.model, batch, predict_unlabelled, self.level)
        missing, width = np.isnan(batch.y[:, 0]), _width(batch.x)
        refused = np.isin(np.arange(len(missing)), list(bad))
        self.counts.rows += int(np.count_nonzero(~missing & ~refused))
        self.counts.unlabelled += int(np.count_nonzero(missing & ~refused))
        scored = ~missing & ~np.isnan(found[:, 0])
        cold = scored.cumsum() - scored < self.warmup_left(width)
        if scored.any():
            y, w, t = _labelling(batch, scored)
            self.score(batch.x.take(scored), y, found[scored, 0], w, t, width)
        found[cold] = np.nan
        predicted[:], bounds[:] = found[:, :1], found[:, 1:]
        return bad

    def _train_mixed(self, said: Scored, predict_unlabelled: bool) -> BadRows:
        batch, predicted, bounds, rows_learned = said
        missing, width = np.asarray(np.isnan(batch.y).any(axis=1)), _width(batch.x)
        # Lags move on over every row, so with them each must be taken in its turn.
        lags = lags_of(self.model)
        advancing = not lags.target if lags else bool(lag_terms_of(self.model))
        # An adaptive model, too, leans on the row just before.
        stale = 0 if lags or advancing or is_adaptive(self.model) else MAX_STALE_ROWS

        def predict(rows: Rows) -> None:
            level = self.level if warm else None
            found, *sides = predict_some(self._predictor, batch, rows, level, advancing)
            predicted[rows] = found if warm else np.nan
            if bounds is not None and sides:
                bounds[rows] = np.hstack(sides)
            if rows_learned is not None:
                rows_learned[rows] = self.counts.rows

        labelled, unlabelled = np.flatnonzero(~missing), np.flatnonzero(missing)
        bad: BadRows = {}
        learned = done = warm = 0
        while (predict_unlabelled or advancing) and done < len(unlabelled):
            before = int(unlabelled[done]) - done
            bad |= self._train_rows(said, labelled[learned:before])
            learned = before
            warm = warm or (self.counts.rows and not self.warmup_left(width))
            horizon = learned + (min(stale, self.counts.rows // 16) if warm else 0)
            stop = labelled[horizon] if horizon < len(labelled) else len(missing)
            upto = int(unlabelled.searchsorted(stop))
            bad |= sparing_others(predict, unlabelled[done:upto])
            done = upto
        self.counts.unlabelled += len(unlabelled) - int(missing[list(bad)].sum())
        return bad | self._train_rows(said, labelled[learned:])

    def _train_rows(self, said: Scored, labelled: Rows) -> BadRows:
        """New features lengthen the warm-up, so it is taken in parts that cannot pass its end."""
        bad: BadRows = {}
        if not self.scores.is_scoring:
            labelled = np.arange(len(said.batch.x))[labelled]
            while len(labelled) and not self.scores.is_scoring:
                rows = self.warmup_left(_width(said.batch.x)) or 1
                bad |= self._train_part(said, labelled[:rows])
                labelled = labelled[rows:]
        return bad | self._train_part(said, labelled)

    def _train_part(self, said: Scored, labelled: Rows, issued: Issued | None = None) -> BadRows:
        batch, predicted, bounds, _ = said
        learned: list[tuple[Rows, Table, Floats, list[int], list[int]]] = []
        bad: BadRows = {}

        def learn(rows: Rows) -> None:
            x = batch.x.take(rows)
            with noting_too_old(self.model) as too_old:
                found, failed, gaps = self._learn_rows(said, rows, x, issued)
            if failed:
                numbers = np.arange(len(batch.x))[rows]
                bad.update({int(numbers[row]): (REFUSED, why) for row, why in failed.items()})
                rows, found = np.delete(numbers, list(failed)), np.delete(found, list(failed))
                x, gaps = batch.x.take(rows), np.searchsorted(rows, numbers[gaps]).tolist()
            learned.append((rows, x, found, too_old, gaps))

        # What a model says before its first row is no prediction, even with no warm-up.
        blind = int(not self.counts.rows)
        if bounds is not None and self._scorer is None:
            labelled = np.arange(len(batch.x))[labelled]
            while len(labelled) and not can_learn_by_rows(self._predictor):
                bad |= sparing_others(learn, labelled[:1])
                labelled = labelled[1:]
        bad |= sparing_others(learn, labelled)
        # Outside `learn`, which is called again for rows that it failed on.
        for rows, x, found, too_old, gaps in learned:
            width = _width(x)
            if gaps:
                numbers, places = np.arange(len(batch.x))[rows], np.array(gaps)
                bad |= zip(numbers[places].tolist(), gap_reasons(x.take(places)), strict=True)
                given = places - np.arange(len(places)) >= max(blind, self.warmup_left(width))
                predicted[numbers[places[given]]] = found.reshape(len(x), -1)[places[given]]
                rows, found = np.delete(numbers, places), np.delete(found, places, axis=0)
                x, streak = batch.x.take(rows), self._incomplete_in_a_row + len(places)
                self._incomplete_in_a_row = int((numbers > rows[-1]).sum()) if len(rows) else streak
            else:
                self._incomplete_in_a_row = 0
            if too_old:
                numbers = np.arange(len(batch.x))[rows]
                old, rows = numbers[too_old], np.delete(numbers, too_old)
                bad |= self._set_aside(batch, old, rows)
                predicted[old] = self._once_warm(found[too_old].reshape(len(old), -1), width)
                x, found = batch.x.take(rows), np.delete(found, too_old, axis=0)
            else:
                self._too_old_in_a_row = 0
            if len(found):
                y, w, t = _labelling(batch, rows)
                _, warm, baselines, _ = issued.take(rows) if issued else (None,) * 4
                cold = slice(max(blind, self.warmup_left(width))) if warm is None else ~warm
                self.score(x, y, found, w, t, width, warm, baselines)
                found[cold] = np.nan
                predicted[rows], blind = found.reshape(len(y), -1), 0
        return bad

    def _learn_rows(
        self, said: Scored, rows: Rows, x: Table, issued: Issued | None
    ) -> tuple[Floats, dict[int, str], list[int]]:
        """`learn`, which fills in any bounds. Also returns the refused rows and the skipped."""
        batch, _, bounds, _ = said
        model = self._predictor
        if bounds is not None and self.level is not None and model.n:
            if self._scorer is None and can_learn_by_rows(model):
                before = model.n
                found, refused, skipped = learn_by_rows(model, batch, rows, self.level)
                self.counts.rows += model.n - before
                bounds[rows] = found[:, 1:]
                return found[:, 0], refused, skipped
            bounds[rows] = np.hstack(predict_some(model, batch, rows, self.level)[1:])
        key, before_label = key_of(model, batch, rows), issued.take(rows) if issued else None
        y, w, t = _labelling(batch, rows)
        with noting_gaps(self.model, len(x)) as skipped:
            found = self.learn(x, y, w, t, before_label, **key)
        return found, model.rejected if isinstance(model, RiverModel) else {}, skipped

    def _set_aside(self, batch: Batch, old: NDArray[np.intp], others: NDArray[np.intp]) -> BadRows:
        """Count the `old` rows as too old for the window. The `others` were learned."""
        assert batch.t is not None
        self.counts.rows -= len(old)
        if len(others):
            self._too_old_in_a_row = int(np.count_nonzero(old > others[-1]))
        else:
            self._too_old_in_a_row += len(old)
        times = np.datetime_as_string(batch.t[old].astype("datetime64[s]"), timezone="UTC").tolist()
        return {
            row: (TOO_OLD, f"it is too old to learn: its time, {time}, is before the window")
            for row, time in zip(old.tolist(), times, strict=True)
        }


def _labelling(batch: Batch, rows: Rows) -> tuple[Floats, Floats | None, Floats | None]:
    """The targets, weights and times of these rows."""
    w, t = (None if column is None else column[rows] for column in (batch.w, batch.t))
    return batch.y[rows, 0] if batch.y.shape[1] == 1 else batch.y[rows], w, t


def _width(x: Table) -> int:
    return len(x.names) + len(x.text)
