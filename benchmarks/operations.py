"""The rest of the library: other estimators, features, intervals, scoring, summaries and files."""

import random
from collections import defaultdict, deque
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import sklearn.metrics
import statsmodels.api as sm
from river import (
    covariance,
    evaluate,
    feature_extraction,
    linear_model,
    metrics,
    preprocessing,
    utils,
)
from sklearn.preprocessing import PolynomialFeatures

import streamreg as sr
from benchmarks.rows import dict_rows, step
from benchmarks.timing import Race, make_rows, time_each
from streamreg.features import Lags, OneHot, Polynomial

ROWS = 2000
SGD = partial(linear_model.LinearRegression, intercept_lr=1e-4)


def race(work, peer, ours, theirs, rows=ROWS):
    return Race(work, peer, *time_each(rows, ours, theirs, repeats=3))


def each(call, stream):
    return lambda: deque((call(x, y) for x, y in stream), maxlen=0)


def stepping(work, peer, ours, theirs, stream):
    return race(work, peer, partial(step, ours, stream), partial(step, theirs, stream), len(stream))


def estimators():
    stream, chance = dict_rows(ROWS, 10), random.Random(0)
    yield stepping(
        "`SimpleRegression` step", "river SGD", sr.SimpleRegression(), SGD(), dict_rows(ROWS, 1)
    )
    sparse = [({f"f{chance.randrange(10**6)}": 1.0 for _ in range(20)}, 1.0) for _ in range(50_000)]
    yield stepping("`LMS` step, 20 of a million features", "river SGD", sr.LMS(), SGD(), sparse)

    moments, matrix = sr.Moments(), covariance.EmpiricalCovariance()
    theirs = each(lambda x, y: matrix.update({**x, "y": y}), stream)
    yield race(
        "`Moments.update`", "river `EmpiricalCovariance`", each(moments.update, stream), theirs
    )

    keyed, models = sr.PerKey(sr.LinearRegression()), defaultdict(SGD)

    def our_key(x, y):
        keyed.predict_one(x, key=round(10 * y))
        keyed.learn_one(x, y, key=round(10 * y))

    def their_key(x, y):
        models[round(10 * y)].predict_one(x)
        models[round(10 * y)].learn_one(x, y)

    yield race(
        "`PerKey` step", "a dict of river SGD", each(our_key, stream), each(their_key, stream)
    )


def features():
    stream = dict_rows(ROWS, 4)
    ours, theirs = Polynomial(2) | sr.LMS(), feature_extraction.PolynomialExtender(2) | SGD()
    yield stepping("`Polynomial(2)` step", "river `PolynomialExtender`", ours, theirs, stream)
    earlier, sgd = deque(maxlen=2), SGD()

    def lagged_by_hand(x, y):
        lags = {(name, k): value for k, old in enumerate(earlier) for name, value in old.items()}
        step(sgd, [(x | lags, y)])
        earlier.appendleft(x)

    jobs = partial(step, Lags(2) | sr.LMS(), stream), each(lagged_by_hand, stream)
    yield race("`Lags(2)` step", "river SGD, lagged by hand", *jobs)
    text = [({name: f"c{round(value)}" for name, value in x.items()}, y) for x, y in stream]
    ours, theirs = OneHot() | sr.LMS(), preprocessing.OneHotEncoder(drop_zeros=True) | SGD()
    yield stepping("`OneHot` step", "river `OneHotEncoder`", ours, theirs, text)
    X, y = make_rows(100_000, 4)
    yield race(
        "`Polynomial(2)`, `learn_many`",
        "`PolynomialFeatures` and `lstsq`",
        lambda: (Polynomial(2) | sr.LinearRegression()).learn_many(X, y),
        lambda: np.linalg.lstsq(PolynomialFeatures(2).fit_transform(X), y),
        len(y),
    )


def intervals():
    stream, bayesian = dict_rows(ROWS, 10), linear_model.BayesianLinearRegression()

    def theirs(x, y):
        bayesian.predict_dist_one(x)
        bayesian.learn_one(x, y)

    def ours(model, x, y):
        model.predict_interval(x)
        model.learn_one(x, y)

    for model in (sr.LinearRegression(), sr.AdaptiveRegression()):
        jobs = each(partial(ours, model), stream), each(theirs, stream)
        yield race(f"`{model!r}`, interval and learn", "river `predict_dist_one`", *jobs)


def scoring():
    stream = dict_rows(10 * ROWS, 10)
    for delay in (None, 100):
        yield race(
            f"`evaluate(delay={delay})`",
            "river `progressive_val_score`",
            lambda delay=delay: list(sr.evaluate(sr.LinearRegression(), stream, delay=delay)),
            lambda delay=delay: evaluate.progressive_val_score(
                stream, SGD(), metrics.RMSE(), delay=delay
            ),
            len(stream),
        )
    hour, start = timedelta(hours=1), datetime(2027, 1, 1)
    timed = [(start + timedelta(minutes=i), y) for i, (_, y) in enumerate(stream[:ROWS])]

    def rolling(metric):
        each(lambda t, y: (metric.update(y, 0.0, t=t), metric.get()), timed)()

    yield race(
        "`RMSE` over an hour, update and get",
        "river `TimeRolling`",
        lambda: rolling(sr.metrics.RMSE(window=hour)),
        lambda: rolling(utils.TimeRolling(metrics.RMSE, period=hour)),
    )
    peers = {
        sr.metrics.MSE: sklearn.metrics.mean_squared_error,
        sr.metrics.R2: sklearn.metrics.r2_score,
    }
    for rows in (100, 1_000_000):
        pair = np.random.default_rng(0).normal(size=(2, rows))
        for metric, peer in peers.items():
            jobs = partial(metric().update_many, *pair), partial(peer, *pair)
            yield race(
                f"`{metric.__name__}.update_many`, {rows:,} rows", "scikit-learn", *jobs, rows
            )


def readings():
    for features in (10, 100):
        X, y = make_rows(ROWS, features)
        model, design = sr.LinearRegression(), sm.add_constant(X)
        model.learn_many(X, y)
        fit = sm.OLS(y, design).fit()
        for cov in "classical", "auto":
            yield race(
                f"`summary(cov={cov!r})`, D={features}",
                "statsmodels `summary`",
                lambda model=model, cov=cov: str(model.summary(cov)),
                lambda fit=fit: str(fit.summary()),
                1,
            )
        yield race(
            f"`predict_interval_many`, D={features}",
            "statsmodels `get_prediction`",
            partial(model.predict_interval_many, X),
            lambda fit=fit, design=design: fit.get_prediction(design).conf_int(obs=True),
        )


def races():
    for part in (estimators, features, intervals, scoring, readings):
        yield from part()
