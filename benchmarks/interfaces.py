"""Every estimator, option and metric, through each way in, beside a peer that does the same job."""

import random
import time
from functools import partial

import numpy as np
from river import linear_model, metrics, multioutput, preprocessing, utils
from sklearn.linear_model import LassoLarsIC, Ridge, RidgeCV

import streamreg as sr
from benchmarks import frames, operations
from benchmarks.rows import step
from benchmarks.timing import WIDTHS, Race, feature_names, make_rows, time_each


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
    scaled_exact = (
        "river scaler and Bayesian",
        lambda: preprocessing.StandardScaler() | exact[1](),
    )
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
        (sr.LinearRegression(l2=1, standardize=True), scaled_exact),
        (sr.LinearRegression(l1=30), l1),
        (sr.LinearRegression(solver="svd"), exact),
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


def refits():
    """No streaming peer has these options, so the peer fits its 2,000 rows again."""
    peers = [
        ({"l2": "auto"}, RidgeCV()),
        ({"l1": "auto"}, LassoLarsIC("bic")),
        ({"solver": "cg"}, Ridge(alpha=0, solver="sparse_cg")),
        ({"solver": "gmres"}, Ridge(alpha=0, solver="sparse_cg")),
    ]
    for features in (10, 100):
        X, y = make_rows(2000, features, seed=2)
        for option, peer in peers:
            model = sr.LinearRegression(**option)
            model.learn_many(X, y)
            times = time_each(1, partial(step, model, [(X[0], y[0])]), partial(peer.fit, X, y))
            yield Race(f"`{model!r}` step, D={features}", f"scikit-learn `{peer!r}`", *times)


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
    for part in (rows, options, refits, errors, frames.races, operations.races):
        yield from part()
