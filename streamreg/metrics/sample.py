"""What the diagnostic plots need of an endless stream, in bounded memory."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamreg import frames
from streamreg.atomic import Atomic
from streamreg.frames import seconds_of
from streamreg.kernels.base.limits import MAX_VALUE
from streamreg.metrics.reservoir import MAX_COLUMNS, Reservoir
from streamreg.metrics.scoreboard import Scoreboard, warmup_coefficients
from streamreg.metrics.snapshot import Scores
from streamreg.spans import as_span
from streamreg.state import Count, typed
from streamreg.table import Floats

MAX_SIZE = 100_000
MAX_POINTS = 200
# The history gains a point whenever the stream has grown by this share, or these few rows.
GROWTH, LEAST_GAP = 0.03, 10
SCORED_TOGETHER = 4096


class SampledRows(NamedTuple):
    """Scored rows in stream order. `y` and `predicted` have a column for each target."""

    row: NDArray[np.intp]
    """Each row's number in the stream, from 0."""
    inputs: dict[Any, NDArray[Any]]
    """Floats, or text as objects."""
    y: Floats
    predicted: Floats
    w: Floats
    t: Floats
    """Epoch seconds, or NaN."""


class Point(NamedTuple):
    """The rolling scores and the fit after `rows` rows."""

    rows: int
    rolling: Scores
    coef: Floats
    """A row for each target: the intercept, then the first of the sample's `feature_names`."""


class Sample(Atomic, kind="Sample", version=2):
    """Up to `size` random rows with their predictions, and a thinned history of scores and fits.

    Fill it by `evaluate(..., sample=sample)`, or by `update` in a loop; `streamreg.plots` draws it.
    `window` and `warmup` are as in `evaluate`, which uses its own in their place.

    Examples
    --------
    >>> from streamreg import LinearRegression
    >>> model, sample = LinearRegression(), Sample(100)
    >>> for i in range(5000):
    ...     x, y = {"x": i % 7}, 2 * (i % 7) + i % 2
    ...     predicted = model.predict_one(x)
    ...     model.learn_one(x, y)
    ...     sample.update(x, y, predicted, model=model)
    >>> 50 <= len(sample.scored().row) <= 100, round(sample.history[-1].rolling.rmse, 2)
    (True, 0.5)
    """

    def __init__(self, size: int = 2000, *, window: Any = 1000, warmup: int | None = None) -> None:
        if not (isinstance(size, int) and 0 <= size <= MAX_SIZE):
            raise ValueError(f"size is {size!r}; expected 0 to {MAX_SIZE:,} rows")
        self.size, self.window, self.warmup = size, as_span(window, "window"), warmup
        self.rows = 0
        """The rows seen."""
        self.scored_from: int | None = None
        """The first row after the warm-up, once there has been one."""
        self.history: list[Point] = []
        self.total: Scores | None = None
        """The scores over all the rows, at the history's last point."""
        self.feature_names: list[Any] = []
        self.target_names: list[Any] = []
        """Empty for one plain target."""
        self._reservoir = Reservoir(size)
        self._scores = Scoreboard(window, warmup)
        self._pending: list[tuple[Any, ...]] = []
        self._room = 0
        self._last: Floats | None = None

    @property
    def rows_to_next_point(self) -> int:
        """A block longer than this leaves a gap in the history, as the fit is seen at its end."""
        last = self.history[-1].rows if self.history else 0
        return max(1, last + max(LEAST_GAP, int(GROWTH * last)) - self.rows)

    def update(
        self, x: Any, y: Any, predicted: Any, w: float = 1.0, t: Any = None, model: Any = None
    ) -> None:
        """Take one row that was predicted and then learned. `model` adds its coefficients."""
        if not self._pending:
            self._room = min(self.rows_to_next_point, SCORED_TOGETHER)
        if isinstance(y, Mapping):
            names = self.target_names = self.target_names or list(y)
            y, predicted = [y[name] for name in names], [predicted.get(name, 0.0) for name in names]
        elif not isinstance(y, (float, int)) and np.ndim(y):
            y, predicted = np.array(y), np.array(predicted) if len(predicted) else np.zeros(len(y))
        # Rows are scored together later, so a bad one must be refused before it joins them.
        plain = isinstance(y, (float, int)) and isinstance(predicted, float)
        if not (plain and abs(y) <= MAX_VALUE and w == 1):
            self._checked(1, [y], [predicted], w, None)
        t = None if t is None else seconds_of(t)
        self._pending.append((x.copy() if type(x) is dict else copy.copy(x), y, predicted, w, t))
        if len(self._pending) >= self._room:
            self._flush(model)

    def _flush(self, model: Any = None) -> None:
        if self._pending:
            self._call_lock.begin_change()
            xs, y, predicted, w, t = map(list, zip(*self._pending, strict=True))
            self._pending = []
            self._take(xs, y, predicted, w, None if None in t else t, model, None)

    def update_many(
        self,
        X: Any,
        y: Any,
        predicted: Any,
        w: Any = None,
        t: Any = None,
        model: Any = None,
        scores: Scoreboard | None = None,
        previous: Floats | None = None,
    ) -> None:
        """Take a block. A caller that has already scored it passes its `scores`.

        Where several series take turns, `previous` gives what the method of that name returns.
        """
        frames.check_aligned(X=X, y=y, predicted=predicted, w=w, t=t)
        self._flush()
        self._take(X, y, predicted, w, t, model, scores, previous)

    def _take(
        self,
        X: Any,
        y: Any,
        predicted: Any,
        w: Any,
        t: Any,
        model: Any,
        scores: Scoreboard | None,
        previous: Floats | None = None,
    ) -> None:
        x = X if isinstance(X, list) else frames.as_table(X)
        rows = len(x)
        if rows == 0:
            return
        if scores is None:
            y, predicted, w, t = self._checked(rows, y, predicted, w, t)
            scores = self._scores
            scores.update_many(y, predicted, w, t, warmup_coefficients(model))
        due, start = rows >= self.rows_to_next_point, self.rows
        self.rows += rows
        if self.scored_from is None and (scored := scores.total().n):
            self.scored_from = max(0, self.rows - scored)
        reservoir = self._reservoir
        if self.rows > reservoir.next_pick and len(at := reservoir.wanted(start, self.rows)):
            reservoir.keep(
                [x[k] for k in at] if isinstance(x, list) else x.take(at),
                y=y[at].reshape(len(at), -1),
                predicted=predicted[at].reshape(len(at), -1),
                w=np.ones(len(at)) if w is None else w[at],
                t=np.full(len(at), np.nan) if t is None else t[at],
                previous=self._before(at, y, predicted) if previous is None else previous[at],
            )
        if self.size:
            self._last = np.array([y[-1], predicted[-1]], dtype=float).reshape(2, -1)
        if due:
            self._record(model, scores)

    def _before(self, at: NDArray[np.intp], y: Floats, predicted: Floats) -> Floats:
        pairs = np.stack([part[at - 1].reshape(len(at), -1) for part in (y, predicted)], axis=1)
        pairs = pairs.astype(float, copy=False)
        pairs[at == 0] = np.nan if self._last is None else self._last
        return pairs

    def _checked(self, rows: int, y: Any, predicted: Any, w: Any, t: Any) -> tuple[Any, ...]:
        targets = frames.as_table(y, "target")
        predictions = frames.as_table(predicted, "prediction")
        y, predicted = frames.numbers_of(targets, "target"), predictions.values
        if len(y) != rows or predicted.shape != y.shape:
            raise ValueError(
                f"y has shape {y.shape} and the predictions {predicted.shape}; "
                f"expected the same for both, with {rows} rows"
            )
        if set(targets.names) == set(predictions.names):
            y = y[:, [targets.names.index(name) for name in predictions.names]]
        return y, predicted, frames.read_weights(w, rows), frames.read_times(t, rows, False)

    def record(self, model: Any = None, scores: Scoreboard | None = None) -> None:
        """Add a point to the history now, as at the end of a stream."""
        self._flush(model)
        self._record(model, scores)

    def _record(self, model: Any, scores: Scoreboard | None) -> None:
        if self.history and self.history[-1].rows == self.rows:
            self.history.pop()
        scores = scores or self._scores
        self.history.append(Point(self.rows, scores.rolling(), self._coef(model)))
        self.total = scores.total()
        if len(self.history) > MAX_POINTS:
            # Dropping the point with the nearest neighbours keeps the rest about evenly spaced.
            rows = np.array([point.rows for point in self.history])
            del self.history[1 + int(np.argmin(rows[2:] - rows[:-2]))]

    def _coef(self, model: Any) -> Floats:
        weights, intercept = getattr(model, "weights", None), getattr(model, "intercept", 0.0)
        if weights is None or intercept is None:
            return np.empty((0, 0))
        fits = [(intercept, weights)]
        if isinstance(intercept, Mapping):
            self.target_names = self.target_names or list(intercept)
            fits = [(intercept[name], weights[name]) for name in self.target_names]
        names = self.feature_names
        if fits and len(names) < min(len(fits[0][1]), MAX_COLUMNS):
            names[:] = islice(dict.fromkeys([*names, *fits[0][1]]), MAX_COLUMNS)
        return np.array([[level, *(slopes.get(n, 0.0) for n in names)] for level, slopes in fits])

    def scored(self) -> SampledRows:
        """A copy of the sampled rows that came after the warm-up."""
        at, held = self._after_warmup(), self._reservoir
        if not held.parts:
            return SampledRows(at, {}, np.empty((0, 1)), np.empty((0, 1)), *np.empty((2, 0)))
        inputs = {name: column[at] for name, column in (held.numbers | held.text).items()}
        parts = (held.parts[name][at] for name in ("y", "predicted", "w", "t"))
        return SampledRows(held.picks[at], inputs, *parts)

    def previous(self) -> Floats:
        """For each row of `scored`, the targets and the predictions of the row just before it.

        The shape is (rows, 2, targets), and NaN stands for a row that is not known.
        """
        at, parts = self._after_warmup(), self._reservoir.parts
        return parts["previous"][at] if parts else np.empty((0, 2, 1))

    def _after_warmup(self) -> NDArray[np.intp]:
        self._flush()
        rows = self._reservoir.picks[: self._reservoir.count]
        return np.flatnonzero(rows >= (self.rows if self.scored_from is None else self.scored_from))

    def without_rows(self) -> Sample:
        """A copy that has the history of scores and fits, and none of the stream's rows."""
        sample = copy.deepcopy(self)
        sample.size, sample._reservoir, sample._last = 0, Reservoir(0), None
        return sample

    def _get_state(self) -> dict[str, Any]:
        self._flush()
        return {
            "rows": self.rows,
            "scored_from": self.scored_from,
            "history": [(p.rows, msgspec.to_builtins(p.rolling), p.coef) for p in self.history],
            "total": msgspec.to_builtins(self.total),
            "feature_names": list(self.feature_names),
            "target_names": list(self.target_names),
            "reservoir": self._reservoir.get_state(),
            "last": self._last,
            "scores": self._scores._get_state(),
        }

    def _set_state(self, state: dict[str, Any]) -> None:
        self.rows, self.scored_from, self._pending = state["rows"], state["scored_from"], []
        self.history = [Point(n, msgspec.convert(s, Scores), c) for n, s, c in state["history"]]
        self.feature_names, self.target_names = state["feature_names"], state["target_names"]
        self.total = state["total"] and msgspec.convert(state["total"], Scores)
        self._reservoir.set_state(state["reservoir"])
        self._last = typed(state["last"], np.ndarray | None)
        typed([self.rows, 0 if self.scored_from is None else self.scored_from], [Count])
        typed([self.feature_names, self.target_names], [list])
        if self._last is not None and self._last.shape[:-1] != (2,):
            raise ValueError("the saved sample's last row is not a target and a prediction")
        self._scores._set_state(state["scores"])
