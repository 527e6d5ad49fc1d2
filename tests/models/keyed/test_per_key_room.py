"""Keys that wait for the room of expired ones, and keys that cannot be."""

import pickle
from datetime import timedelta

import numpy as np
import pytest

import streamreg as sr


def churn(rows=400):
    """Keys that come, stay a while and go, at times that are a little out of order."""
    random = np.random.default_rng(0)
    X, key = random.normal(size=(rows, 1)), np.arange(rows) // 4 + random.integers(0, 6, rows)
    return X, key * X[:, 0], 1.7e9 + np.arange(rows) - random.integers(0, 5, rows), key


def test_a_block_gives_new_keys_the_room_of_those_that_expire_within_it():
    model = sr.PerKey(sr.LinearRegression(), max_keys=30, expire_after=20)
    model.learn_many(np.ones((500, 1)), np.arange(500), key=np.arange(500))
    assert (model.overflow, model.expired) == (0, 480)
    assert [own.intercept for own in model.models.values()] == list(range(480, 500))


@pytest.mark.parametrize("size", [7, 400])
@pytest.mark.parametrize("span", [3, 20, timedelta(seconds=21)])
@pytest.mark.parametrize("template", [sr.LinearRegression(), sr.LMS(normalize=False)], ids=repr)
def test_the_keys_that_find_room_are_those_of_the_loop(template, span, size):
    limits = {"min_rows": 1, "max_keys": 2 if span == 3 else 6, "expire_after": span}
    looped, blocked = (sr.PerKey(template, **limits) for _ in range(2))
    X, y, t, key = churn()
    expected, predicted = [], []
    for i in range(len(y)):
        expected.append(looped.predict_one(X[i], key=key[i]))
        looped.learn_one(X[i], y[i], t=t[i], key=key[i])
    for start in range(0, len(y), size):
        part = slice(start, start + size)
        predicted.extend(blocked.predict_learn_many(X[part], y[part], t=t[part], key=key[part]))
    np.testing.assert_allclose(predicted, expected, atol=1e-8)
    assert (blocked.overflow, blocked.expired) == (looped.overflow, looped.expired)
    assert looped.overflow > 0


def test_a_block_that_is_refused_after_keys_have_made_way_changes_nothing():
    model = sr.PerKey(sr.LMS(normalize=False), max_keys=6, expire_after=20)
    X, y, _, key = churn()
    model.learn_many({"a": X[:100, 0]}, y[:100], key=key[:100])
    before = pickle.dumps([model.pooled, dict(model.models), model.overflow, model.expired])
    X[350:] = 1e90
    with pytest.raises(ValueError, match="would overflow"):
        model.learn_many({"a": X[100:, 0], "b": y[100:] / 100}, y[100:], key=key[100:])
    assert pickle.dumps([model.pooled, dict(model.models), model.overflow, model.expired]) == before


@pytest.mark.parametrize("key", [[1], {}, (1, [2])])
def test_a_key_without_a_hash_is_refused_like_any_other_bad_key(key):
    model = sr.PerKey(sr.LinearRegression())
    with pytest.raises(ValueError, match="expected text, a number"):
        model.learn_one([1.0], 1.0, key=key)
    with pytest.raises(ValueError, match="expected text, a number"):
        model.predict_one([1.0], key=key)
    assert model.n == 0
