"""`rolling`: a frame in, and a frame of its fits out."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from streamreg.models.rolling.columns import FrameColumns
from streamreg.models.rolling.fits import OutOfOrder, RollingFits
from streamreg.models.rolling.groups import combined, group_rows
from streamreg.spans import Span

Names = Hashable | Iterable[Hashable]


def rolling(
    frame: Any,
    target: Hashable,
    features: Names,
    by: Names | None = None,
    window: Span | None = None,
    half_life: Span | None = None,
    time: Hashable | None = None,
    weight: Hashable | None = None,
    min_rows: int | None = None,
    stats: Iterable[str] = (),
) -> Any:
    """The least-squares fit after every row, that row included, at O(D²) a row.

    The result is the same kind of frame with the same index. Its columns are `intercept`, each
    feature, and `n`, the number of rows in the fit. A row with a missing value ages the window and
    is not learned. A coefficient that the rows do not determine is NaN.

    Parameters
    ----------
    frame
        A pandas or polars frame, or an arrow table.
    target, features
        Names of columns.
    by
        One or more columns. Each of their values has a fit, and a window, of its own.
    window, half_life
        A number of rows, or a duration such as `"90d"`. With neither, the fit is expanding.
    time
        The column of times, in whose order the rows are taken. A duration needs it, unless a
        pandas frame has a DatetimeIndex.
    weight
        The column of weights.
    min_rows
        Show a fit once it has this many rows. By default it needs a row for each coefficient, and
        is NaN until the window has first filled.
    stats
        Any of `"stderr"` (textbook errors, as `stderr_NAME`), `"r2"`, and `"prediction"` and
        `"residual"`, which come from the fit before the row.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"x": [0, 1, 2, 3, 4], "y": [1, 3, 5, 10, 15]})
    >>> rolling(frame, "y", ["x"], window=3).round(2)
       intercept    x  n
    0        NaN  NaN  1
    1        NaN  NaN  2
    2        1.0  2.0  3
    3       -1.0  3.5  3
    4       -5.0  5.0  3
    """
    columns, names = FrameColumns(frame), _listed(features)
    if not isinstance(target, Hashable):
        raise ValueError(f"target is {target!r}; expected the name of one column")
    if target in names:
        raise ValueError(f"{target!r} is both the target and a feature; take it off the features")
    fits = RollingFits(names, window, half_life, min_rows, stats)
    values = [columns.numbers(name, "feature") for name in names]
    values.append(columns.numbers(target, "the target"))
    w = None if weight is None else columns.weights(weight)
    t = columns.times(time) if time is not None or fits.clock.needs_time else None
    codes = combined([columns.codes(name) for name in _listed(by)], len(frame))
    if t is not None:
        codes = np.where(np.isnan(t), -1, codes)
    order, ends = group_rows(codes)
    try:
        return columns.like(fits.fit(values, w, t, order, ends))
    except OutOfOrder:
        assert t is not None
        by_time = np.argsort(t, kind="stable")
        order = by_time[group_rows(codes[by_time])[0]]
    return columns.like(fits.fit(values, w, t, order, ends))


def _listed(names: Any) -> list[Hashable]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
