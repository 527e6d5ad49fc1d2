"""Huber's first rows are weighed as a batch, at times that no column of zeros may shift."""

import pickle

import numpy as np

import streamreg as sr
from streamreg.features import OneHot

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 1))
Y = X[:, 0] + RANDOM.standard_t(1, len(X))


def test_a_block_whose_categories_come_one_by_one_equals_the_loop():
    zones = [f"zone {row // 10}" for row in range(len(X))]
    blocked, looped = (OneHot() | sr.LinearRegression(huber=True) for _ in range(2))
    expected = []
    for [x], zone, y in zip(X, zones, Y, strict=True):
        expected.append(looped.predict_one({"x": x, "zone": zone}))
        looped.learn_one({"x": x, "zone": zone}, y)
        looped = pickle.loads(pickle.dumps(looped))
    predicted = blocked.predict_learn_many({"x": X[:, 0], "zone": zones}, Y)
    np.testing.assert_allclose(predicted, expected, atol=1e-8)


def test_the_features_of_other_keys_do_not_change_a_keys_fit():
    alone = sr.LinearRegression(huber=True)
    keyed = sr.PerKey(alone)
    keyed.learn_one(dict.fromkeys("abcdef", 1.0), 1.0, key="wide")
    keyed.learn_many({"x": X[:, 0]}, Y, key="narrow")
    alone.learn_many({"x": X[:, 0]}, Y)
    np.testing.assert_allclose(keyed.models["narrow"].weights["x"], alone.weights["x"])
