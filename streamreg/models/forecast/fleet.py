"""A forecaster for each key."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from streamreg.kernels.keyed.index import KeyIndex
from streamreg.models.forecast.forecaster import Forecaster
from streamreg.models.forecast.inputs import Given
from streamreg.models.forecast.methods import Forecasting, Groups
from streamreg.models.forecast.tracker import Tracker
from streamreg.models.keys import KeyScore, checked_count, checked_key, read_keys, renamed

# An hourly series takes a little over half a megabyte, so this many take over 2 GiB.
DEFAULT_MAX_SERIES = 4000


class Fleet(Forecasting, kind="Fleet", version=1):
    """What `PerKey(Forecaster())` makes: an independent forecaster for each key.

    Series differ in level and step, so there is no pooled model. A key with no rows is forecast
    as by a new forecaster, and a row whose key would pass `max_keys` is refused.
    """

    overflow = expired = 0
    expire_after = None
    model: Forecaster
    max_keys: int

    def __init__(self, model: Forecaster, *, max_keys: int = DEFAULT_MAX_SERIES) -> None:
        self.model, self.max_keys = model.clone(), checked_count("max_keys", max_keys)
        self._series: dict[Any, Tracker] = {}

    @property
    def pooled(self) -> Forecaster:
        """One that has learned nothing, and only tells what they all can do."""
        return self.model

    @property
    def models(self) -> Mapping[Any, Forecaster]:
        """By key, an ordinary forecaster: a copy of the key's as it is when looked up."""
        return _Models(self)

    def worst(self, count: int = 5) -> list[KeyScore]:
        """The keys whose recent forecasts of the next step were furthest off, the worst first."""
        scores = [
            KeyScore(key, math.sqrt(tracker.series.leads.variances[0, 0]), tracker.rows)
            for key, tracker in self._series.items()
            if tracker.series and tracker.series.leads.variances[1, 0]
        ]
        return sorted(scores, key=lambda score: -score.rmse)[:count]

    @property
    def weights(self) -> dict[Any, float]:
        """Empty, as the series share nothing. Each one's are in `models`."""
        return {}

    @property
    def intercept(self) -> float:
        return 0.0

    def _trackers(self) -> list[Tracker]:
        return list(self._series.values())

    def _tracker_of(self, key: Any) -> Tracker:
        return self._series.get(checked_key(key)) or self.model._new_tracker()

    def _groups(self, given: Given, key: Any, learning: bool) -> Groups:
        labels, codes = read_keys(key, len(given.y), KeyIndex())
        places: dict[Any, list[int]] = {}
        for row, code in enumerate(codes.tolist()):
            label = code if labels is None else checked_key(labels[code], f" in row {row}")
            places.setdefault(label, []).append(row)
        groups: Groups = []
        new = {}
        for label, listed in places.items():
            tracker, rows = self._tracker_of(label), np.array(listed)
            groups.append((tracker, rows, self._checked(tracker, given.take(rows), learning)))
            if learning and label not in self._series and not np.isnan(given.y[rows]).all():
                new[label] = tracker
        if new and len(self._series) + len(new) > self.max_keys:
            raise ValueError(
                f"there is no room for the key {list(new)[-1]!r}, as the limit is "
                f"{self.max_keys:,} series; raise max_keys"
            )
        self._series |= new
        return groups

    def _copy_of(self, key: Any) -> Forecaster:
        model = self.model.clone()
        model._set_state(copy.deepcopy(self._series[checked_key(key)].get_state()))
        return model

    def _rename_keys(self, rename: Callable[[Any], Any]) -> None:
        keys = renamed(KeyIndex(self._series), rename).keys
        self._series = dict(zip(keys, self._series.values(), strict=True))

    def _get_state(self) -> dict[str, Any]:
        return {"keys": list(self._series), "series": [t.get_state() for t in self._trackers()]}

    def _set_state(self, state: dict[str, Any]) -> None:
        self._series = {}
        for key, saved in zip(state["keys"], state["series"], strict=True):
            self._series[key] = self._tracker_of(key)
            self._series[key].set_state(saved)

    def __repr__(self) -> str:
        limit = "" if self.max_keys == DEFAULT_MAX_SERIES else f", max_keys={self.max_keys}"
        return f"PerKey({self.model!r}{limit})"


class _Models(Mapping[Any, Forecaster]):
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def __getitem__(self, key: Any) -> Forecaster:
        return self._fleet._call_lock.run(self._fleet._copy_of, key)

    def __contains__(self, key: object) -> bool:
        return checked_key(key) in self._fleet._series

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._fleet._series))

    def __len__(self) -> int:
        return len(self._fleet._series)
