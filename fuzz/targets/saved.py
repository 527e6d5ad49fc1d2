"""A saved model with a changed body is refused, or opens as one that is safe to use."""

import pickle
import warnings
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import numpy as np

import streamreg as sr
from fuzz.choices import Choices
from fuzz.damage import write_damaged
from streamreg.features import Lags, OneHot, Polynomial
from streamreg.metrics.errors import Metric
from streamreg.persist import DamagedFile

PATH = Path("damaged.model")
MINUTE = timedelta(minutes=1)
ESTIMATORS = [
    sr.LinearRegression(l2=1.0),
    sr.LinearRegression(l1=0.1, half_life=MINUTE),
    sr.LinearRegression(window=50),
    sr.LinearRegression(window=MINUTE, huber=True),
    sr.MultiTargetRegression(),
    sr.MultiTargetRegression(window=9),
    sr.LMS(l1=0.01, huber=True),
    sr.AdaptiveRegression(),
]
MODELS = [
    *ESTIMATORS,
    *(sr.PerKey(model, expire_after=200, min_rows=2) for model in ESTIMATORS),
    Lags(2, target=1) | OneHot(["b"], max_categories=3) | Polynomial() | sr.LinearRegression(),
    sr.metrics.R2(window=20, half_life=5),
    sr.metrics.MAE(),
]
SEEDS = [bytes([k, 0, 0, 9, 4, 0]) for k in range(len(MODELS))]
A, NOISE = np.random.default_rng(0).normal(size=(2, 90))
X, Y, T = {"a": A, "b": np.arange(90) % 4}, 2 * A + NOISE, 1.7e9 + np.arange(90)


def calls(model):
    if isinstance(model, Metric):
        return [model.get, lambda: (model.update_many(Y, A, t=T), model.get())]
    keyed = isinstance(model, sr.PerKey)
    one, many = ({"key": 1}, {"key": np.arange(90) % 2}) if keyed else ({}, {})
    several = isinstance(model.model if keyed else model, sr.MultiTargetRegression)
    y, ys = ({"p": 1.0, "q": 2.0}, {"p": Y, "q": A}) if several else (1.0, Y)
    many_targets = dict.fromkeys(range(99), 1.0)
    return [
        lambda: model.predict_one({"a": 1.0, "b": 2.0}, **one),
        lambda: several and model.learn_one({"a": 1.0}, many_targets, t=T[0], **one),
        lambda: model.learn_one({"a": 1.0, "b": 2.0, "c": 3.0}, y, t=T[-1], **one),
        lambda: model.predict_many(X, **many),
        lambda: (model.weights, model.intercept, model.n, repr(model), pickle.dumps(model)),
        lambda: [getattr(model, name, None) for name in ("drifts", "coverage", "expired")],
        lambda: keyed and (model.worst(), dict(model.models)),
        lambda: model.predict_learn_many(X, ys, t=T, **many),
    ]


def saved(model) -> bytes:
    calls(model)[-1]()
    sr.save(model, PATH)
    return PATH.read_bytes()


FILES = [saved(model) for model in MODELS]


def check(data: bytes) -> None:
    choose = Choices(data)
    write_damaged(PATH, choose.pick(*FILES), choose)
    # Numbers that were changed give wrong results, and numpy may say so.
    with warnings.catch_warnings(action="ignore"):
        try:
            model = sr.load(PATH)
        except DamagedFile:
            return
        for call in calls(model) if isinstance(model, tuple(map(type, MODELS))) else ():
            with suppress(ValueError):
                call()
