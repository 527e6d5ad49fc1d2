"""`--absorb` on 4,000 keys beside the same run without them, and the table of 100,000 keys."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import streamreg as sr
from benchmarks.files import frame_of, run
from benchmarks.processes import quickest
from benchmarks.timing import Race, make_rows, time_each

ROWS, KEYS, TABLE_KEYS = 3_000_000, 4_000, 100_000


def absorbed():
    rng, frame = np.random.default_rng(0), frame_of(ROWS, 4)
    shops = pl.Series([f"shop-{key}" for key in range(KEYS)]).gather(rng.integers(KEYS, size=ROWS))
    with tempfile.TemporaryDirectory() as folder:
        plain, keyed = Path(folder) / "plain.csv", Path(folder) / "keyed.csv"
        frame.write_csv(plain)
        frame.with_columns(shop=shops).write_csv(keyed)
        ours, theirs = quickest([*run(keyed), "--absorb", "shop"], 3), quickest(run(plain), 3)
    assert ours.snapshot["keys"]["count"] == KEYS
    times = [finished.seconds * 1e9 / ROWS for finished in (ours, theirs)]
    return Race("`run --absorb` on a CSV with 4,000 keys", "without that column", *times, 0.5)


def races():
    yield absorbed()
    rng = np.random.default_rng(0)
    model, (X, y) = sr.PerKey(sr.LinearRegression()), make_rows(TABLE_KEYS, 10)
    for _ in range(15):
        model.learn_many(X, y, key=rng.permutation(TABLE_KEYS))
    table, errors = time_each(1e9, model.to_frame, lambda: model.summary(cov="cluster"), repeats=3)
    yield f"100,000 keys: `to_frame()` takes {table:.2f} s, and clustered errors {errors:.2f} s"
