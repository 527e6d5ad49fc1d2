"""Times polars-ols. It needs an old polars, so `blocks` runs this in an environment of its own."""

import sys

import polars as pl
import polars_ols  # noqa: F401

from benchmarks.timing import PANEL_WINDOW, feature_names, make_panel, time_each

method, rows, features = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
frame, inputs = make_panel(rows, features), [pl.col(name) for name in feature_names(features)]
target = pl.col("y").least_squares
if method == "by_key":
    options = {"window_size": PANEL_WINDOW, "mode": "coefficients"}
    query = target.rolling_ols(*inputs, add_intercept=True, **options).over("key")
else:
    options = {"window_size": 500} if method == "rolling_ols" else {}
    query = getattr(target, method)(*inputs, add_intercept=True, mode="predictions", **options)
print(*time_each(rows, lambda: frame.select(query), repeats=3))
