"""One row at a time, beside river."""

import json

from river import linear_model, metrics, utils

import streamreg as sr
from benchmarks.timing import Race, feature_names, make_rows, time_each


def dict_rows(rows, features, fresh_keys=False):
    X, y = make_rows(rows, features)
    names = feature_names(features)
    dicts = [dict(zip(names, x, strict=True)) for x in X.tolist()]
    if fresh_keys:
        dicts = [json.loads(json.dumps(x)) for x in dicts]
    return list(zip(dicts, y.tolist(), strict=True))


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


def learning(features, fresh_keys):
    stream = dict_rows(100_000 // features, features, fresh_keys)
    work = f"`learn_one(dict)`, D={features}" + (", keys parsed afresh" if fresh_keys else "")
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


def scoring(fresh_keys):
    stream = dict_rows(10_000, 10, fresh_keys)

    def ours():
        rolling = [metric(window=1000) for metric in (sr.metrics.RMSE, sr.metrics.R2)]
        score(sr.LinearRegression(), *rolling, stream)

    def river():
        rolling = [utils.Rolling(metric, window_size=1000) for metric in (metrics.RMSE, metrics.R2)]
        score(linear_model.LinearRegression(), *rolling, stream)

    work = "predict, rolling RMSE and R², learn" + (", keys parsed afresh" if fresh_keys else "")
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
    for features, fresh_keys in [(10, False), (10, True), (100, False), (100, True)]:
        yield from learning(features, fresh_keys)
    yield scoring(fresh_keys=False)
    yield scoring(fresh_keys=True)
    yield from options()
