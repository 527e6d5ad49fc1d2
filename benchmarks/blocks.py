"""Blocks of rows, beside the fastest batch and rolling tools."""

import subprocess
from datetime import timedelta
from pathlib import Path

import numpy as np
from sklearn.linear_model import SGDRegressor
from statsmodels.regression.rolling import RollingOLS

import streamreg as sr
from benchmarks.timing import Race, make_rows, time_each


def polars_ols(method, rows, features):
    packages = [f"--with={name}" for name in ("polars-ols==0.3.5", "polars<1.10", "numpy")]
    peer = ["python", "-m", "benchmarks.polars_ols_peer", method, str(rows), str(features)]
    command = ["uv", "run", "--quiet", "--no-project", "--isolated", *packages, *peer]
    return float(subprocess.check_output(command, cwd=Path(__file__).parent.parent))


def scored(X, y, **options):
    return time_each(len(y), lambda: sr.LinearRegression(**options).predict_learn_many(X, y))[0]


def recursive(rows, features):
    ours, theirs = scored(*make_rows(rows, features)), polars_ols("rls", rows, features)
    return Race(f"`predict_learn_many`, D={features}", "polars-ols `rls`", ours, theirs, 6)


def windowed():
    X, y = make_rows(1_000_000, 10)
    few = np.column_stack([np.ones(20_000), X[:20_000]])
    rolling = RollingOLS(y[:20_000], few, window=500)
    (statsmodels,) = time_each(20_000, lambda: rolling.fit(params_only=True), repeats=3)
    peers = {
        "polars-ols `rolling_ols`": polars_ols("rolling_ols", 200_000, 10),
        "statsmodels `RollingOLS`": statsmodels,
    }
    ours = scored(X[:200_000], y[:200_000], window=500)
    for peer, theirs in peers.items():
        yield Race("`predict_learn_many`, `window=500`", peer, ours, theirs, 10)
    long, short = scored(X, y, window=100_000), scored(X, y, window=100)
    yield Race("`predict_learn_many`, `window=100_000`", "`window=100`", long, short)
    plain, fading = scored(X, y), scored(X, y, half_life=500)
    yield Race("`predict_learn_many`, `half_life`", "the plain row", fading, plain, 1 / 1.3)


def by_shop():
    X, y = make_rows(400_000, 10)
    t = 1.7e9 + 3600.0 * np.tile(np.arange(1000), 400)
    model = sr.LinearRegression(window=timedelta(days=365))
    in_order = np.sort(t)
    times = time_each(
        len(y),
        lambda: model.clone().learn_many(X, y, t=t),
        lambda: model.clone().learn_many(X, y, t=in_order),
    )
    return Race("`learn_many`, a window in time, sorted by shop", "sorted by time", *times)


def batch(features):
    X, y = make_rows(1_000_000, features)
    design = np.column_stack([np.ones(len(y)), X])
    times = time_each(
        len(y),
        lambda: sr.LinearRegression().learn_many(X, y),
        lambda: np.linalg.lstsq(design, y),
        repeats=3,
    )
    return Race(f"`learn_many`, 1e6 rows, D={features}", "`numpy.linalg.lstsq`", *times, 4)


def gradient_descent():
    X, y = make_rows(1_000_000, 10)
    ours, default, in_order = time_each(
        len(y),
        lambda: sr.LMS().learn_many(X, y),
        lambda: SGDRegressor().partial_fit(X, y),
        lambda: SGDRegressor(shuffle=False).partial_fit(X, y),
    )
    yield Race("`LMS.learn_many`", "scikit-learn `SGDRegressor.partial_fit`", ours, default, 2)
    yield Race("`LMS.learn_many`", "the same with `shuffle=False`", ours, in_order, 2)


def races():
    yield recursive(500_000, 10)
    yield recursive(20_000, 100)
    yield from windowed()
    yield by_shop()
    yield batch(10)
    yield batch(100)
    yield from gradient_descent()
