"""One row at a time, beside river."""

import json

from river import linear_model, metrics, utils

import streamreg as sr
from benchmarks.timing import Race, feature_names, make_rows, time_each

SHARED, FRESH, CACHED = "", ", keys parsed afresh", ", keys parsed afresh and in cache"
CACHED_ROWS = 200


def dict_rows(rows, features, fresh_keys=False):
    X, y = make_rows(rows, features)
    names = feature_names(features)
    dicts = [dict(zip(names, x, strict=True)) for x in X.tolist()]
    if fresh_keys:
        dicts = [json.loads(json.dumps(x)) for x in dicts]
    return list(zip(dicts, y.tolist(), strict=True))


def stream_of(rows, features, keys):
    """A few rows over and over stay in the processor's cache, as one does that was just parsed."""
    distinct = CACHED_ROWS if keys == CACHED else rows
    return dict_rows(distinct, features, keys != SHARED) * (rows // distinct)


def learn(model, stream):
    for x, y in stream:
        model.learn_one(x, y)


def step(model, stream):
    for x, y in stream:
        model.predict_one(x)
        model.learn_one(x, y)


def score(model, rmse, r2, stream):
    for x, y in stream:
        predicted = model.predict_one(x)
        rmse.update(y, predicted)
        r2.update(y, predicted)
        model.learn_one(x, y)


def learning(features, keys):
    stream = stream_of(100_000 // features, features, keys)
    work = f"`learn_one(dict)`, D={features}{keys}"
    ours, sgd = time_each(
        len(stream),
        lambda: learn(sr.LinearRegression(), stream),
        lambda: learn(linear_model.LinearRegression(), stream),
        repeats=15,
    )
    yield Race(work, "river SGD", ours, sgd, 10 if features == 10 else 3)
    if features == 10:
        (exact,) = time_each(
            len(stream), lambda: learn(linear_model.BayesianLinearRegression(), stream)
        )
        yield Race(work, "river `BayesianLinearRegression`", ours, exact, 40)


def scoring(keys):
    stream = stream_of(10_000, 10, keys)

    def ours():
        rolling = [metric(window=1000) for metric in (sr.metrics.RMSE, sr.metrics.R2)]
        score(sr.LinearRegression(), *rolling, stream)

    def river():
        rolling = [utils.Rolling(metric, window_size=1000) for metric in (metrics.RMSE, metrics.R2)]
        score(linear_model.LinearRegression(), *rolling, stream)

    work = "predict, rolling RMSE and R², learn" + keys
    return Race(work, "river SGD, `utils.Rolling`", *time_each(10_000, ours, river, repeats=15), 10)


def options():
    stream = dict_rows(10_000, 10)
    plain, fading, plain_step, ridge, lasso, river_l1 = time_each(
        len(stream),
        lambda: learn(sr.LinearRegression(), stream),
        lambda: learn(sr.LinearRegression(half_life=500), stream),
        lambda: step(sr.LinearRegression(), stream),
        lambda: step(sr.LinearRegression(l2=10.0), stream),
        lambda: step(sr.LinearRegression(l1=100.0), stream),
        lambda: step(linear_model.LinearRegression(l1=0.01), stream),
        repeats=15,
    )
    yield Race("`learn_one` with `half_life`", "the plain row", fading, plain, 1 / 1.3)
    yield Race("predict and learn with `l2`", "the plain step", ridge, plain_step, 1 / 2)
    yield Race("predict and learn with `l1`", "river SGD with `l1`", lasso, river_l1, 1)


def races():
    for features, keys in [(10, SHARED), (10, FRESH), (10, CACHED), (100, SHARED), (100, FRESH)]:
        yield from learning(features, keys)
    yield from map(scoring, [SHARED, FRESH, CACHED])
    yield from options()
