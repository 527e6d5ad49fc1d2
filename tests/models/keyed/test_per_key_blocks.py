"""Long blocks of interleaved keys."""

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from streamreg.models import base
from tests.models.test_per_key import TEMPLATES, fit, loop, lstsq, stream


@pytest.mark.parametrize("name", ["plain", "ridge", "no intercept", "half-life"])
@pytest.mark.parametrize("weightless", [slice(0), slice(7000, 7002)])
def test_a_long_block_equals_its_rows(name, weightless):
    X, y, key, _ = stream(12_000, keys=900)
    w = np.random.default_rng(1).uniform(0.5, 2, len(y))
    w[weightless] = 0
    X[6000:, 1] = 0
    frames = [pd.DataFrame(X[:6000], columns=[*"abc"]), pd.DataFrame(X[6000:], columns=[*"abc"])]
    frames[1] = frames[1][["c", "b", "a"]]
    model = sr.PerKey(TEMPLATES[name])
    parts = zip(frames, *(np.split(column, 2) for column in (y, w, key)), strict=True)
    blocks = [model.predict_learn_many(*part, key=keys) for *part, keys in parts]
    by_rows, expected = sr.PerKey(TEMPLATES[name]), []
    for row, target, weight, k in zip(X.tolist(), y, w, key.tolist(), strict=True):
        x = dict(zip("abc", row, strict=True))
        expected.append(by_rows.predict_one(x, key=k))
        by_rows.learn_one(x, target, weight, key=k)
    np.testing.assert_allclose(np.concatenate(blocks), expected, atol=1e-9)
    assert model.n == len(y)


@pytest.mark.parametrize("values", [base.SLICE_VALUES, 2000], ids=["whole", "in slices"])
def test_weightless_and_overflowing_rows_keep_their_order_and_count_once(values, monkeypatch):
    monkeypatch.setattr(base, "SLICE_VALUES", values)
    X, y, key, _ = stream(9000, keys=200)
    w = np.where(np.random.default_rng(1).random(len(y)) < 0.02, 0.0, 1.0)
    model = sr.PerKey(sr.LinearRegression(), max_keys=180)
    predicted = model.predict_learn_many(X, y, w, key=key)
    kept = list(dict.fromkeys(key.tolist()))[:180]
    assert (list(model.models), model.overflow) == (kept, np.isin(key, kept, invert=True).sum())
    for k in kept:
        rows = np.flatnonzero(key == k)
        assert model.models[k].n == len(rows)
        for place in range(20, len(rows), 7):
            earlier = rows[:place][w[rows[:place]] > 0]
            expected = lstsq(X[earlier], y[earlier]) @ [1, *X[rows[place]]]
            assert predicted[rows[place]] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("dependent", "rtol", "atol"), [(False, 1e-9, 1e-8), (True, 1e-6, 1e-6)])
def test_a_block_scores_its_keys_as_the_loop_does(dependent, rtol, atol):
    X, y, key, t = stream(9000, keys=150)
    if dependent:
        # The later rows turn the earlier difference into rounding noise, which calls for solves.
        X[:, 2] = X[:, 0] + 1e-9 * X[:, 2]
        X[4000:, 2] = X[4000:, 0] = 1e8 * X[4000:, 0]
    by_row, by_block = sr.PerKey(sr.LinearRegression()), sr.PerKey(sr.LinearRegression())
    expected, own = loop(by_row, X, y, key, t), slice(6000 if dependent else 50, None)
    predicted = by_block.predict_learn_many(X, y, key=key)
    np.testing.assert_allclose(predicted[own], expected[own], rtol=rtol, atol=atol)
    scores = [[(s.key, s.rows, s.rmse) for s in m.worst(150)] for m in (by_block, by_row)]
    np.testing.assert_allclose(*scores, rtol=rtol)


def test_a_key_that_was_just_used_sees_the_next_block():
    X, y, key, _ = stream(6000, keys=100)
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many(X[:1000], y[:1000], key=key[:1000])
    model.predict_one(X[0], key=7)
    model.learn_many(X[1000:], y[1000:], key=key[1000:])
    np.testing.assert_allclose(fit(model.models[7]), lstsq(X[key == 7], y[key == 7]), atol=1e-11)


def test_a_block_leaves_a_state_that_was_taken_earlier_alone():
    X, y, key, _ = stream(6000, keys=100)
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many(X, y, key=key)
    records = model._get_state()["keys"]["learners"]
    before = records.copy()
    model.learn_many(X, y, key=key)
    np.testing.assert_array_equal(records, before)
