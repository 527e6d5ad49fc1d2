"""Every estimator, option and metric, through each way in, beside a peer that does the same job."""

import random
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from river import linear_model, metrics, multioutput, preprocessing, utils
from sklearn.linear_model import SGDRegressor

import streamreg as sr
from benchmarks.rows import step
from benchmarks.timing import Race, feature_names, make_rows, time_each

WIDTHS = (1, 10, 100, 1000)
LARGEST_BLOCK_VALUES = 2e7


def scaled_sgd(**options):
    return preprocessing.StandardScaler() | linear_model.LinearRegression(**options)


def row_forms(X):
    names, chance = feature_names(X.shape[1]), random.Random(0)
    dicts = [dict(zip(names, x, strict=True)) for x in X.tolist()]
    return {
        "dict": dicts,
        "dict in varying order": [dict(chance.sample(list(x.items()), len(x))) for x in dicts],
        "dict of integers": [{name: int(3 * value) for name, value in x.items()} for x in dicts],
        "dict of numpy floats": [dict(zip(names, x, strict=True)) for x in X],
        "list": X.tolist(),
        "array": list(X),
        "float32 array": list(X.astype(np.float32)),
    }


def steps(make_model, stream):
    """A job that goes on with one model, so that the first rows do not set the pace."""
    job = partial(step, make_model(), stream)
    job()
    return job


def rows():
    for features in WIDTHS:
        X, y = make_rows(1200, features, seed=1)
        forms = {form: list(zip(x, y.tolist(), strict=True)) for form, x in row_forms(X).items()}
        few = forms["dict"][: 20 if features == 1000 else 300]
        for ours, peer, make_peer in [
            (sr.LinearRegression, "river Bayesian", linear_model.BayesianLinearRegression),
            (sr.LMS, "river SGD", partial(linear_model.LinearRegression, intercept_lr=1e-4)),
        ]:
            (theirs,) = time_each(len(few), steps(make_peer, few), repeats=2)
            for form, stream in forms.items():
                (taken,) = time_each(len(stream), steps(ours, stream), repeats=2)
                yield Race(f"{ours.__name__} step, D={features}, {form}", peer, taken, theirs)


def options():
    exact = ("river Bayesian", linear_model.BayesianLinearRegression)
    fading = ("river Bayesian, smoothing", partial(exact[1], smoothing=0.999))
    sgd = ("river scaler and SGD", partial(scaled_sgd, intercept_lr=1e-3))
    l1 = ("river scaler and SGD with l1", partial(scaled_sgd, l1=0.01))
    models = [
        (sr.LinearRegression(fit_intercept=False), exact),
        (sr.LinearRegression(half_life=500), fading),
        (sr.LinearRegression(window=500), exact),
        (sr.LinearRegression(huber=True), exact),
        (sr.LinearRegression(l2=1), exact),
        (sr.LinearRegression(l2=1, half_life=500), fading),
        (sr.LinearRegression(l2=1, standardize=True), exact),
        (sr.LinearRegression(l1=30), l1),
        (sr.LinearRegression(l2="auto"), exact),
        (sr.LinearRegression(l1="auto"), l1),
        *[(sr.LinearRegression(solver=solver), exact) for solver in ("svd", "cg", "gmres")],
        (sr.LMS(l1=0.01, l2=0.01), l1),
        (sr.LMS(huber=True), sgd),
        (sr.AdaptiveRegression(), sgd),
    ]
    for features in (10, 100):
        X, y = make_rows(2000, features, seed=2)
        stream = list(zip(row_forms(X)["dict"], y.tolist(), strict=True))
        for template, (peer, make_peer) in models:
            model = template.clone()
            model.learn_many(dict(zip(feature_names(features), X.T, strict=True)), y)
            start = time.perf_counter()
            step(model, stream[:5])
            few = stream[: 500 if time.perf_counter() - start < 1e-3 else 10]
            times = time_each(len(few), partial(step, model, few), steps(make_peer, few), repeats=2)
            yield Race(f"`{template!r}` step, D={features}", peer, *times)
        several = [(x, {"a": target, "b": -target, "c": 1.0}) for x, target in stream[:500]]
        chain = partial(multioutput.RegressorChain, linear_model.BayesianLinearRegression())
        jobs = steps(sr.MultiTargetRegression, several), steps(chain, several)
        yield Race(f"three targets, step, D={features}", "river Bayesian", *time_each(500, *jobs))


def block_forms(X):
    columns = dict(zip(feature_names(X.shape[1]), np.asfortranarray(X).T, strict=True))
    yield "numpy", X
    yield "Fortran order", np.asfortranarray(X)
    yield "float32", X.astype(np.float32)
    yield "integers", (3 * X).astype(int)
    for library, frame in [("pandas", pd.DataFrame), ("polars", pl.DataFrame), ("arrow", pa.table)]:
        yield library, frame(columns)


def repeated(calls, learn, *block):
    def job():
        for _ in range(calls):
            learn(*block)

    job()
    return job


def blocks():
    for features in WIDTHS:
        for size in (1, 100, 10_000, 1_000_000):
            if size * features > LARGEST_BLOCK_VALUES:
                continue
            X, y = make_rows(size, features, seed=3)
            calls = max(1, min(50, 100_000 // (size * features)))
            timed = partial(time_each, calls * size, repeats=2)
            frame, series = pd.DataFrame(X, columns=feature_names(features)), pd.Series(y)
            bayesian = linear_model.BayesianLinearRegression().learn_many
            peers = {
                sr.LinearRegression: (
                    "river Bayesian `learn_many`, pandas",
                    *timed(repeated(calls, bayesian, frame, series)),
                ),
                sr.LMS: (
                    "scikit-learn `partial_fit`, numpy",
                    *timed(repeated(calls, SGDRegressor().partial_fit, X, y)),
                ),
            }
            for form, block in block_forms(X):
                for ours, (peer, theirs) in peers.items():
                    (taken,) = timed(repeated(calls, ours().learn_many, block, y))
                    work = f"{ours.__name__} block of {size:,}, D={features}, {form}"
                    yield Race(work, peer, taken, theirs)


def update(metric, pairs):
    for y, predicted in pairs:
        metric.update(y, predicted)
        metric.get()


def errors():
    pairs = np.random.default_rng(4).uniform(1, 9, (5000, 2)).tolist()
    nearest = {"MSPE": "MAPE", "RSS": "MSE"}
    for name in ("MSE", "RMSE", "MAE", "RMSLE", "MSPE", "MAPE", "SMAPE", "RSS", "R2"):
        peer = getattr(metrics, nearest.get(name, name))
        for window, theirs in [(None, peer()), (1000, utils.Rolling(peer, window_size=1000))]:
            ours = getattr(sr.metrics, name)(window=window)
            times = time_each(5000, partial(update, ours, pairs), partial(update, theirs, pairs))
            yield Race(
                f"`{name}(window={window})`, update and get", f"river {peer.__name__}", *times
            )


def races():
    for part in (rows, options, blocks, errors):
        yield from part()
