"""Times polars-ols. It needs an old polars, so `blocks` runs this in an environment of its own."""

import sys

import polars as pl
import polars_ols  # noqa: F401

from benchmarks.timing import feature_names, make_rows, time_each

method, rows, features = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
X, y = make_rows(rows, features)
names = feature_names(features)
frame = pl.DataFrame(X, schema=names, orient="row").with_columns(y=y)
options = {"window_size": 500} if method == "rolling_ols" else {}
fit = getattr(pl.col("y").least_squares, method)
query = fit(*map(pl.col, names), add_intercept=True, mode="predictions", **options)
print(*time_each(rows, lambda: frame.select(query), repeats=3))
