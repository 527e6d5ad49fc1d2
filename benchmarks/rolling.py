"""`sr.rolling` by key, beside polars-ols and statsmodels."""

import numpy as np
from statsmodels.api import add_constant
from statsmodels.regression.rolling import RollingOLS

import streamreg as sr
from benchmarks.blocks import polars_ols
from benchmarks.timing import PANEL_WINDOW, Race, feature_names, make_panel, time_each

ROWS = 500_000


def by_key(features):
    frame, names = make_panel(ROWS, features), feature_names(features)
    (ours,) = time_each(ROWS, lambda: sr.rolling(frame, "y", names, "key", PANEL_WINDOW))
    theirs = polars_ols("by_key", ROWS, features)
    return Race(f"`sr.rolling` by key, D={features}", "polars-ols `rolling_ols`", ours, theirs, 4)


def with_errors():
    frame, names = make_panel(100_000, 3).to_pandas(), feature_names(3)

    def ours():
        fits = sr.rolling(frame, "y", names, "key", PANEL_WINDOW, stats=["stderr"])
        return fits.filter(like="stderr_")

    def errors(rows):
        return RollingOLS(rows.y, add_constant(rows[names]), PANEL_WINDOW).fit().bse

    def theirs():
        return frame.groupby("key", group_keys=False).apply(errors).sort_index()

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-9)
    times = time_each(len(frame), ours, theirs, repeats=2)
    return Race("`sr.rolling` by key with `stderr`, D=3", "statsmodels `RollingOLS`", *times, 100)


def races():
    yield from map(by_key, (1, 3, 10))
    yield with_errors()
