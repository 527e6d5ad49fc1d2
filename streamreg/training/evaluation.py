"""Test-then-train evaluation of a model on any stream of rows."""

from __future__ import annotations

import copy
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import numpy as np

from streamreg import frames
from streamreg.join import DEFAULT_MAX_PENDING
from streamreg.kernels.metrics.scores import Baselines
from streamreg.metrics.sample import Sample
from streamreg.metrics.scoreboard import Scoreboard
from streamreg.metrics.snapshot import Snapshot
from streamreg.models.protocol import as_model, lags_of, reads_time, takes_gaps
from streamreg.models.river_model import RiverModel
from streamreg.spans import Span
from streamreg.training.delays import Case, Delay, Delays
from streamreg.training.issued import Issuer
from streamreg.training.trainer import Trainer

# Rows of a plain iterator are scored together, at most this many at a time.
SCORED_TOGETHER = 4096


def evaluate(
    model: Any,
    stream: Iterable[tuple[Any, ...]],
    *,
    every: int = 1000,
    window: Span | None = 1000,
    warmup: int | None = None,
    sample: Sample | None = None,
    delay: Delay | None = None,
    label_timeout: Span | None = None,
    max_pending: int = DEFAULT_MAX_PENDING,
) -> Iterator[Snapshot]:
    """Predict each row, then learn it. Yields a snapshot after `every` rows, and a final one.

    `model` is one of streamreg's, or any river regressor.
    `stream` yields `(x, y)`, or `(x, y, {"w": ..., "t": ...})` as in river. `iter_file` and
    `iter_kafka` are read in blocks. `window` is the span of the rolling scores, and the first
    `warmup` rows are not scored: by default three for each coefficient, and at least 20.
    A `sample` is filled on the way, for `streamreg.plots`. A `PerKey` model takes each row's key
    from `"key"` beside `"w"` and `"t"`.

    With a `delay`, each label comes that many rows after its features, or that `timedelta` of `t`
    later. It scores the prediction made then, and trains the model. A function `delay(x, y)`
    gives each row its own, or None for never. `label_timeout` and `max_pending` bound the rows
    that wait, and the snapshots' `labels` count what became of them.

    Examples
    --------
    >>> from streamreg import LinearRegression
    >>> rows = (({"x": i % 7}, 2 * (i % 7) + i % 2) for i in range(2500))
    >>> for snapshot in evaluate(LinearRegression(), rows):
    ...     print(snapshot.rows, snapshot.final, f"{snapshot.rolling.rmse:.2f}")
    1000 False 0.50
    2000 False 0.50
    2500 True 0.50
    """
    model = as_model(model)
    if not (isinstance(every, int) and every > 0):
        raise ValueError(f"every is {every!r}; expected a positive number of rows")
    if delay is None and label_timeout is not None:
        raise ValueError("label_timeout is for late labels; give a delay as well")
    if delay not in (None, 0) and lags_of(model):
        raise ValueError(
            "Lags move on only as rows are learned, so with a delay a row would be predicted from "
            "other lags than it is learned with; use Lag, which keeps what was known"
        )
    if frames.is_frame(stream) and hasattr(stream, "shape"):
        raise TypeError("the stream is a frame; expected (x, y) rows, or use predict_learn_many")
    evaluation = _Evaluation(model, stream, every, Scoreboard(window, warmup), sample)
    if delay is not None:
        evaluation.delays = Delays(delay, label_timeout, max_pending)
    return evaluation.snapshots()


class _Evaluation:
    def __init__(
        self, model: Any, stream: Any, every: int, board: Scoreboard, sample: Sample | None
    ) -> None:
        self.model, self.stream, self.every, self.sample = model, stream, every, sample
        self._asked = ("key", "t") if reads_time(model) else ("key",)
        self.trainer = Trainer(model, board, sample)
        self.delays: Delays | None = None
        self.run = os.urandom(4).hex()
        self.seq = self.rows = 0
        self.earlier_rows = board.rows = getattr(model, "n", 0)
        self._skipped_before = self._skipped = getattr(model, "skipped", 0)
        self.started = time.perf_counter()

    def snapshots(self) -> Iterator[Snapshot]:
        in_blocks = hasattr(self.stream, "batches") and not isinstance(self.model, RiverModel)
        prompt = self._blocks if in_blocks else self._rows
        for rows in self._late_rows(self.delays) if self.delays else prompt():
            self.rows += rows
            if self.rows % self.every == 0:
                yield self._snapshot(final=False)
        self.trainer.add_to_history()
        yield self._snapshot(final=True)

    @property
    def _until_pause(self) -> int:
        rows = self.every - self.rows % self.every
        return min(rows, self.sample.rows_to_next_point) if self.sample else rows

    def _blocks(self) -> Iterator[int]:
        while True:
            # A new iterator each time, so that the stream's position never passes a snapshot.
            block = next(iter(self.stream.batches(self._until_pause)), None)
            if block is None:
                return
            x, y, w, t, *keys = block
            key = {"key": keys[0]} if keys else {}
            if len(x):
                self.trainer.score(x, y, self.trainer.learn(x, y, w, t, **key), w, t, len(x.names))
                yield len(x)

    def _rows(self) -> Iterator[int]:
        predict, learn = self.model.predict_one, self.model.learn_one
        rows, may_skip = iter(self.stream), takes_gaps(self.model)
        while True:
            targets: list[Any] = []
            predictions, extras = [], {}
            inputs: list[Any] | None = [] if self.sample else None
            row = None
            for row in islice(rows, min(SCORED_TOGETHER, self._until_pause)):
                x, y = row[0], row[1]
                if len(row) == 2:
                    predictions.append(predict(x))
                    learn(x, y)
                else:
                    predictions.append(predict(x, **self._asking(row[2])))
                    learn(x, y, **row[2])
                    extras[len(targets)] = row[2]
                if may_skip and self._has_skipped():
                    predictions.pop()
                    extras.pop(len(targets), None)
                    continue
                if inputs is not None:
                    inputs.append(copy.copy(x))
                targets.append(y if type(y) is float else _copied(y))
            if row is None:
                return
            if targets:
                self._score(inputs, targets, predictions, extras, _width(x))
                yield len(targets)

    def _has_skipped(self) -> bool:
        """Whether the model has left out the row that it was just given, which is not scored."""
        before, self._skipped = self._skipped, self.model.skipped
        return bool(self._skipped > before)

    def _late_rows(self, delays: Delays) -> Iterator[int]:
        cases: list[Case] = []
        warm, pause = False, min(SCORED_TOGETHER, self._until_pause)
        # The board hears of labels some thousands at a time, and so cannot say what was known.
        issuer, naive, known = Issuer(self.model), list[Baselines](), None
        may_skip = takes_gaps(self.model)
        for case, labelled in delays.events(self.stream):
            if not labelled:
                key = self._asking(case.extra) if case.extra else {}
                case.predicted, case.baselines = self.model.predict_one(case.x, **key), known
                if not delays.is_prompt:
                    case.note = issuer.note_one(case.x, case.predicted, **key)
                case.warm = warm = warm or self.trainer.warmup_left(_width(case.x)) <= len(cases)
                continue
            issuer.learn_one(case.x, case.y, case.note, **case.extra)
            if may_skip and self._has_skipped():
                continue
            targets = issuer.in_order(case.y)
            naive = naive or [Baselines() for _ in targets]
            known = []
            for k, baselines in enumerate(naive):
                baselines.add(targets[k], case.extra.get("w", 1.0))
                known += baselines.predictions()
            cases.append(case)
            if len(cases) == pause:
                yield self._score_late(cases, len(naive))
                cases, pause = [], min(SCORED_TOGETHER, self._until_pause)
        if cases:
            yield self._score_late(cases, len(naive))

    def _score_late(self, cases: list[Case], count: int) -> int:
        """`count` is the number of targets."""
        targets, predictions = [_copied(c.y) for c in cases], [c.predicted for c in cases]
        extras = {i: case.extra for i, case in enumerate(cases) if case.extra}
        warm = np.array([case.warm for case in cases])
        unknown = [np.nan, np.nan] * count
        baselines = np.array([case.baselines or unknown for case in cases]).reshape(-1, count, 2)
        self._score([case.x for case in cases], targets, predictions, extras, 0, warm, baselines)
        return len(cases)

    def _score(
        self,
        inputs: list[Any] | None,
        targets: list[Any],
        predictions: list[Any],
        extras: dict[int, Any],
        width: int,
        warm: Any = None,
        baselines: Any = None,
    ) -> None:
        if not isinstance(targets[0], float):
            names = getattr(self.model, "target_names", None) or list(targets[0])
            targets = [_ordered(y, names) for y in targets]
            predictions = [_ordered(p, names) for p in predictions]
        w = t = None
        if extras:
            each = [extras.get(i, {}) for i in range(len(targets))]
            w = np.array([extra.get("w", 1.0) for extra in each], dtype=float)
            times = [extra.get("t") for extra in each]
            if isinstance(self.trainer.scores.window, timedelta) or (
                self.sample and None not in times
            ):
                t = frames.read_times(times, len(each), True)
        y, predicted = np.array(targets, dtype=float), np.array(predictions, dtype=float)
        self.trainer.score(inputs, y, predicted, w, t, width, warm, baselines)

    def _asking(self, extra: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a row's keywords that its prediction needs."""
        return {name: extra[name] for name in self._asked if name in extra}

    def _snapshot(self, final: bool) -> Snapshot:
        self.seq += 1
        position = getattr(self.stream, "position", {})
        return Snapshot(
            run=self.run,
            seq=self.seq,
            time=datetime.now(UTC),
            final=final,
            rows=self.earlier_rows + self.rows,
            rejected=getattr(self.stream, "skipped", 0) + self._skipped - self._skipped_before,
            unlabelled=getattr(self.stream, "unlabelled", 0),
            rows_per_s=self.rows / (time.perf_counter() - self.started),
            position=position.get("offsets", position) if isinstance(position, dict) else {},
            **self.trainer.figures(),
            labels=self.delays.join.counts if self.delays else None,
        )


def _width(x: Any) -> int:
    return len(x) if hasattr(x, "__len__") else 1


def _copied(y: Any) -> Any:
    """The target as it is now: a stream may hand out the same dict or array again."""
    if type(y) is float:
        return y
    if hasattr(y, "items"):
        return dict(y.items())
    return list(y) if np.ndim(y) else float(y)


def _ordered(values: Any, names: list[Any]) -> Any:
    return [values.get(name, 0.0) for name in names] if isinstance(values, Mapping) else values
