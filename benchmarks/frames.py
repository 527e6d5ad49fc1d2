"""Blocks of every size and form, beside peers that are given the same block."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import sklearn.linear_model
from river.linear_model import BayesianLinearRegression

import streamreg as sr
from benchmarks.timing import WIDTHS, Race, feature_names, make_rows, time_each

LARGEST_BLOCK_VALUES = 1e7


def block_forms(X):
    columns = dict(zip(feature_names(X.shape[1]), np.asfortranarray(X).T, strict=True))
    yield "numpy", X
    yield "Fortran order", np.asfortranarray(X)
    yield "float32", X.astype(np.float32)
    yield "integers", (3 * X).astype(int)
    for library, frame in [("pandas", pd.DataFrame), ("polars", pl.DataFrame), ("arrow", pa.table)]:
        yield library, frame(columns)


def repeated(calls, method, *block):
    def job():
        for _ in range(calls):
            method(*block)

    job()
    return job


def contests(block, y, history):
    """Each method, its peer and both calls. `history` is earlier rows, in the block's form."""
    exact, fading, lms = sr.LinearRegression(), sr.LinearRegression(half_life=500), sr.LMS()
    for model in (exact, fading, lms):
        model.learn_many(*history)
    batch = sklearn.linear_model.LinearRegression().fit(*history)
    calls = (exact.predict_many, block), (batch.predict, block)
    yield "`predict_many`", "scikit-learn `predict`", calls
    sgd = sklearn.linear_model.SGDRegressor(shuffle=False, eta0=1e-5)
    calls = (lms.learn_many, block, y), (sgd.partial_fit, block, y)
    yield "`LMS.learn_many`", "scikit-learn `partial_fit`", calls
    # river takes no arrays.
    frame = pl.DataFrame(block, orient="row") if isinstance(block, np.ndarray) else block
    for model, smoothing in [(exact, None), (fading, 0.5 ** (1 / 500))]:
        peer = BayesianLinearRegression(smoothing=smoothing)
        calls = (model.learn_many, block, y), (peer.learn_many, frame, pl.Series(y))
        yield f"`{model!r}.learn_many`", "river Bayesian", calls


def races():
    for features in WIDTHS:
        earlier, earlier_y = make_rows(features + 50, features, seed=5)
        histories = {form: (block, earlier_y) for form, block in block_forms(earlier)}
        for size in (1, 100, 10_000, 1_000_000):
            if size * features > LARGEST_BLOCK_VALUES:
                continue
            X, y = make_rows(size, features, seed=3)
            calls = max(1, min(20, 20_000 // (size * features + features**2)))
            timed = partial(time_each, calls * size, repeats=2)
            for form, block in block_forms(X):
                for work, peer, sides in contests(block, y, histories[form]):
                    times = timed(*(repeated(calls, *side) for side in sides))
                    yield Race(f"{work}, {size:,} rows, D={features}, {form}", peer, *times)
