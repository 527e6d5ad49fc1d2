"""The options and the output columns of a rolling regression, whatever holds its rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from streamreg.kernels.base.clock import Clock
from streamreg.kernels.exact.rolling import Rolling, Series
from streamreg.models.rolling.groups import Codes
from streamreg.spans import Span, as_span
from streamreg.table import Floats

STATS = ("stderr", "r2", "prediction", "residual")


class OutOfOrder(Exception):
    """The time of `row` is earlier than that of the row before it in its series."""

    def __init__(self, row: int) -> None:
        self.row = row


class RollingFits:
    """It checks the options of `rolling`, and then fits the rows that it is given."""

    def __init__(
        self,
        features: Sequence[Hashable],
        window: Span | None,
        half_life: Span | None,
        min_rows: int | None,
        stats: Iterable[str],
    ) -> None:
        self.clock = Clock(as_span(half_life, "half_life"), as_span(window, "window"))
        self._features = len(features)
        self._stats = _checked_stats(stats)
        self._min_rows = None if min_rows is None else _checked_min_rows(min_rows, self.clock)
        self.names = _output_names(features, self._stats)
        Series(self.clock, 0).check_width(list(features))

    def new_series(self) -> Series:
        return Series(self.clock, self._features)

    def fit(
        self,
        columns: Sequence[Floats],
        w: Floats | None,
        t: Floats | None,
        order: Codes,
        ends: Codes,
        continued: list[Series] | None = None,
    ) -> dict[Any, Any]:
        """The output columns. `columns` are the features and the target, with NaN for no value.

        `order` and `ends` are as `group_rows` gives them, and a row that they leave out has no fit.
        Each group is a whole series, or else goes on from its place in `continued`.
        """
        rows, count_at = len(columns[0]), self._features + 1
        out = np.empty((len(self.names), rows))
        if len(order) < rows:
            out.fill(np.nan)
            out[count_at] = 0
        least = self._min_rows or self._features + 1
        weighted, timed, waits = w is not None, t is not None, self._min_rows is None
        kernel = Rolling(self.clock, self._features, weighted, timed, least, waits, self._stats)
        given = [np.require(c, float, "A") for c in (*columns, w, t) if c is not None]
        if rows and (early := kernel.run(given, order, ends, continued, out)) >= 0:
            raise OutOfOrder(early)
        return dict(zip(self.names, out, strict=True)) | {"n": out[count_at].astype(np.int64)}


def _checked_stats(stats: Iterable[str]) -> list[str]:
    asked = [stats] if isinstance(stats, str) else list(stats)
    for stat in asked:
        if stat not in STATS:
            raise ValueError(f"stats has {stat!r}; expected some of {', '.join(STATS)}")
    return [stat for stat in STATS if stat in asked]


def _checked_min_rows(min_rows: Any, clock: Clock) -> int:
    if not isinstance(min_rows, Integral) or isinstance(min_rows, bool) or int(min_rows) < 1:
        raise ValueError(f"min_rows is {min_rows!r}; expected a whole number of at least 1")
    if not clock.window_in_time and 0 < clock.window < int(min_rows):
        raise ValueError(
            f"min_rows is {min_rows}, which a window of {clock.window:.0f} rows never holds; "
            "lower it, or lengthen the window"
        )
    return int(min_rows)


def _output_names(features: Sequence[Hashable], stats: Sequence[str]) -> list[Hashable]:
    coefficients = ["intercept", *features]
    errors = [f"stderr_{name}" for name in coefficients] if "stderr" in stats else []
    names = [*coefficients, "n", *errors, *(stat for stat in stats if stat != "stderr")]
    uses = Counter(names)
    for name, count in Counter(features).items():
        if count > 1:
            raise ValueError(f"features has {name!r} twice; name it once")
        if uses[name] > 1:
            raise ValueError(f"the result has a column {name!r} of its own; rename that feature")
    return names
