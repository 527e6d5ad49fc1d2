"""Stops a fit that takes the last rows for the latest, when the files run the other way."""

from __future__ import annotations

from dataclasses import asdict, astuple, dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from streamreg.errors import UsageError
from streamreg.sources.source import Batch, Fields
from streamreg.state import Stateful, typed
from streamreg.table import Floats

# Before a file's end it takes this many steps back in time to stop the run.
_EARLY_STOP_FALLS = 1000


@dataclass
class _File:
    name: str
    key: str | None
    """That of its first row."""
    first: float
    last: float
    earliest: float
    latest: float
    rises: int = 0
    falls: int = 0


class OrderGuard(Stateful, kind="OrderGuard", version=1):
    """`option` names what depends on the order of the rows. Rows in no order pass."""

    def __init__(self, option: str) -> None:
        self.option = option
        self._previous: _File | None = None
        self._file: _File | None = None

    def check(self, batch: Batch, fields: Fields) -> None:
        if fields.forecasts:
            # Records that ask for a forecast lie ahead of the others, in any order.
            batch = batch.without(np.flatnonzero(np.isnan(batch.y[:, 0])))
        if batch.t is None or not len(batch.t):
            return
        codes, keys = batch.parts.codes, batch.tags[fields.tags[0]] if fields.tags else None
        cuts = np.flatnonzero(codes[1:] != codes[:-1]) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(codes)]):
            key = None if keys is None else keys.labels[keys.codes[start]]
            self._follow(batch.parts.labels[codes[start]], batch.t[start:stop], key)

    def finish(self) -> None:
        """Judge the present file as a whole."""
        file, previous = self._file, self._previous
        if file is None:
            return
        if _mostly_fall(file.rises, file.falls) and (file.key is None or file.last < file.first):
            raise self._newest_first(file.name)
        # Files of different keys may well cover different times.
        if previous and previous.key == file.key and file.latest < previous.earliest:
            raise UsageError(
                f"the newest file is first: all the rows of {previous.name} are newer than those "
                f"of {file.name}, but {self.option} takes the last rows for the latest. Name the "
                "files from the oldest to the newest, or give --keep-order"
            )

    def check_columns(self, name: str, dates: dict[str, Floats]) -> None:
        """Judge a file by the first dates of all its columns, if no column is the run's time."""
        steps = {column: np.diff(times) for column, times in dates.items()}
        counts = {column: ((each > 0).sum(), (each < 0).sum()) for column, each in steps.items()}
        if any(_mostly_fall(falls, rises) for rises, falls in counts.values()):
            return
        for column, (rises, falls) in counts.items():
            if _mostly_fall(rises, falls):
                raise self._newest_first(f"{name}, by its column {column}")

    def _follow(self, name: str, times: Floats, key: str | None) -> None:
        """Take the times of a file's next rows."""
        if self._file is None or self._file.name != name:
            self.finish()
            first = times.item(0)
            self._previous, self._file = self._file, _File(name, key, first, first, first, first)
        file, steps = self._file, np.diff(times, prepend=self._file.last)
        rising, falling = steps > 0, steps < 0
        if falling.any():
            rises, falls = file.rises + rising.cumsum(), file.falls + falling.cumsum()
            backwards = (falls >= _EARLY_STOP_FALLS) & _mostly_fall(rises, falls)
            # Keys that take turns may each run forwards, on clocks that differ.
            if (backwards & ((times < file.first) | (file.key is None))).any():
                raise self._newest_first(file.name)
        file.rises += int(np.count_nonzero(rising))
        file.falls += int(np.count_nonzero(falling))
        file.last = times.item(-1)
        file.earliest = min(file.earliest, float(times.min()))
        file.latest = max(file.latest, float(times.max()))

    def _newest_first(self, where: str) -> UsageError:
        return UsageError(
            f"{where}: the newest row is first, but {self.option} takes the last rows for the "
            "latest. Sort the rows from the oldest to the newest, or give --keep-order"
        )

    def _get_state(self) -> dict[str, Any]:
        return {"files": [file and asdict(file) for file in (self._previous, self._file)]}

    def _set_state(self, state: dict[str, Any]) -> None:
        files = [None if file is None else _File(**file) for file in state["files"]]
        for file in filter(None, files):
            typed(astuple(file)[2:], [Real])
        self._previous, self._file = files


def _mostly_fall(rises: Any, falls: Any) -> Any:
    """In shuffled rows, falls less rises has a deviation of √(steps / 3), so this is seven."""
    clear = (falls >= 2 * rises) & (falls - rises > 4 * (falls + rises) ** 0.5)
    return clear | ((rises == 0) & (falls >= 3))
