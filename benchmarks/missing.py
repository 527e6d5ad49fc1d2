"""Rows with a gap under `missing="impute"`, beside complete rows under the default."""

import numpy as np

import streamreg as sr
from benchmarks.timing import make_rows, time_each

ROWS, CALLS = 200_000, 20_000


def races():
    X, y = make_rows(ROWS, 10)
    gaps, names = X.copy(), list("abcdefghij")
    gaps[np.arange(ROWS), np.arange(ROWS) % 10] = np.nan
    plain, imputing = (
        sr.LinearRegression(missing=m, feature_names=names) for m in ("raise", "impute")
    )
    plain.learn_many(X, y)
    imputing.learn_many(X, y)

    def loop(model, values):
        rows = [dict(zip(names, row, strict=True)) for row in values[:CALLS].tolist()]
        return lambda: list(map(model.predict_one, rows))

    rows = time_each(CALLS, loop(imputing, gaps), loop(plain, X))
    blocks = time_each(ROWS, lambda: imputing.predict_many(gaps), lambda: plain.predict_many(X))
    for call, (ours, whole) in ("predict_one", rows), ("predict_many", blocks):
        yield f"`{call}` takes {ours:.0f} ns for a row with a gap, and {whole:.0f} ns without"
