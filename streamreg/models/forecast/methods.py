"""The calls that a forecaster of one series and one of many have in common."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from river import base

from streamreg import frames
from streamreg.models.forecast.inputs import Given, check_order, index_times, read_block, read_row
from streamreg.models.forecast.scores import HorizonScore, horizon_scores
from streamreg.models.forecast.tracker import Tracker
from streamreg.models.interface import ModelInterface
from streamreg.table import Floats, Rows

Groups = list[tuple[Tracker, Rows, Given]]


class Forecasting(ModelInterface, base.Estimator):
    """`key=` is for `PerKey(Forecaster())`. A block with a bad row leaves the model unchanged."""

    def learn_one(self, x: Any, y: Any, w: float = 1.0, t: Any = None, *, key: Any = None) -> None:
        """Learn a row. `x` may be None, and a target of None or NaN is a missing one."""
        given = read_row(x, y, w, t)
        self._call_lock.begin_change()
        for tracker, _, part in self._groups(given, key, learning=True):
            tracker.learn(part)

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None, *, key: Any = None) -> None:
        """Learn a block of rows, from the oldest to the newest. `X` may be None."""
        for tracker, _, part in self._groups(_labelled(X, y, w, t), key, learning=True):
            tracker.learn(part)

    def forecast(
        self, X: Any = None, t: Any = None, level: float | None = None, *, key: Any = None
    ) -> Any:
        """The forecast for each time `t`, given the inputs `X` at that time.

        With a `level` it is (mean, low, high). Without `t` the times are those of the index of
        `X`, if it has times, or else those of `next_times`. No row bears on another's forecast.
        """
        _check_level(level)
        if t is None and index_times(X) is None:
            steps = None if X is None else len(frames.as_table(X, gaps=True))
            t = self._tracker_of(key).next_seconds(steps)
        found = self._forecast(read_block(X, None, None, t), key, level)
        return tuple(found) if level else found[0]

    def forecast_learn_many(
        self, X: Any, y: Any, t: Any, level: float | None = None, *, key: Any = None
    ) -> Any:
        """Learn a block, and return what had been forecast of it: a backtest.

        Entry [i, h − 1] is the forecast of row i from h steps before it, or NaN if there was none.
        With a `level` there are three such arrays, as in `forecast`.
        """
        found = self._forecast_learn(_labelled(X, y, None, t), key, level, every_lead=True)
        return tuple(found) if level else found[0]

    def predict_learn_many(
        self, X: Any, y: Any, w: Any = None, t: Any = None, level: Any = None, *, key: Any = None
    ) -> Any:
        """Each row's forecast from the rows before it, NaN for the first. They are then learned."""
        found = self._forecast_learn(_labelled(X, y, w, t), key, level, every_lead=False)
        results = tuple(frames.like(X, part[:, 0]) for part in found)
        return results if level else results[0]

    def predict_one(self, x: Any, *, t: Any = None, key: Any = None) -> float:
        """The forecast for the time `t`, or else for the next step."""
        t = self._tracker_of(key).next_seconds(1)[0] if t is None else t
        return float(self._forecast(read_row(x, None, None, t), key, None)[0, 0])

    def predict_many(self, X: Any, *, t: Any = None, key: Any = None) -> Any:
        """`forecast`, as a series for a frame."""
        return frames.like(X, self.forecast(X, t, key=key))

    def predict_interval_many(
        self, X: Any, level: float = 0.95, *, t: Any = None, key: Any = None
    ) -> Any:
        """The bounds of `forecast`, as series for a frame."""
        return tuple(frames.like(X, side) for side in self.forecast(X, t, level, key=key)[1:])

    def next_times(self, *, key: Any = None) -> Any:
        """The times of the steps after the last row, up to the horizon, as numpy times in UTC."""
        if (tracker := self._tracker_of(key)).series is None:
            raise ValueError("nothing has been learned, so there is no next step")
        return as_times(tracker.next_seconds())

    def scores(self) -> list[HorizonScore]:
        """At each horizon, the errors of all the forecasts since the first two seasons."""
        sums: dict[int, Floats] = {}
        for series in filter(None, (tracker.series for tracker in self._trackers())):
            for lead, row in zip(series.leads.leads.tolist(), series.all_scores(), strict=True):
                sums[int(lead)] = sums.get(int(lead), 0.0) + row
        return horizon_scores(sums)

    @property
    def n(self) -> int:
        """The number of rows learned, which leaves out those with no target."""
        return sum(tracker.rows for tracker in self._trackers())

    @property
    def feature_names(self) -> list[Any]:
        """The inputs, with one `column=category` for each category of a text column."""
        return list(dict.fromkeys(name for t in self._trackers() for name in t.inputs.names))

    @property
    def input_names(self) -> list[Any]:
        """The columns that it reads."""
        columns = [column for tracker in self._trackers() for column in tracker.inputs.columns]
        return list(dict.fromkeys(name for name, _ in columns if name is not None))

    @property
    def categories(self) -> dict[Any, list[str]]:
        """For each column of text, the categories that are inputs."""
        found: dict[Any, list[str]] = {}
        for tracker in self._trackers():
            for name, labels in tracker.inputs.categories.items():
                found[name] = list(dict.fromkeys([*found.get(name, ()), *labels]))
        return found

    def _merge_obstacle(self) -> str:
        return "a forecaster depends on the order of its rows"

    def _trackers(self) -> list[Tracker]:
        raise NotImplementedError

    def _tracker_of(self, key: Any) -> Tracker:
        """That of one key, or a blank one."""
        raise NotImplementedError

    def _groups(self, given: Given, key: Any, learning: bool) -> Groups:
        """Each series with the places of its rows, and those rows, once all are checked."""
        raise NotImplementedError

    @staticmethod
    def _checked(tracker: Tracker, given: Given, learning: bool) -> Given:
        if learning and len(given.y) > 5:
            check_order(given.seconds[~np.isnan(given.y)])
        return given._replace(table=tracker.inputs.checked(given, learning))

    def _forecast(self, given: Given, key: Any, level: float | None) -> Floats:
        found = np.empty((3 if level else 1, len(given.y)))
        for tracker, rows, part in self._groups(given, key, learning=False):
            found[:, rows] = tracker.forecast(part, level)
        return found

    def _forecast_learn(self, given: Given, key: Any, level: Any, every_lead: bool) -> Floats:
        _check_level(level)
        groups = self._groups(given, key, learning=True)
        parts = [(rows, t.forecast_learn(part, level, every_lead)) for t, rows, part in groups]
        width = max((part.shape[2] for _, part in parts), default=1)
        found = np.full((3 if level else 1, len(given.y), width), np.nan)
        for rows, part in parts:
            found[:, rows, : part.shape[2]] = part
        return found


def as_times(seconds: Floats) -> Any:
    return np.rint(seconds * 1e6).astype("datetime64[us]")


def _labelled(X: Any, y: Any, w: Any, t: Any) -> Given:
    if y is None:
        raise ValueError("the target y is None; expected a value a row, with NaN for a missing one")
    return read_block(X, y, w, t)


def _check_level(level: Any) -> None:
    if level is not None and not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level is {level!r}; expected a share between 0 and 1, such as 0.95")
