"""Windows in time on rows that are far out of order, and the memory of many keys' windows."""

import pickle
import tracemalloc
from datetime import timedelta

import numpy as np
import pytest

import streamreg as sr
from streamreg.models.keyed import store as key_store
from tests.oracles import assert_batch_fit, batch_predictions, by_block, make_rows

START = 1.7e9
WINDOW = timedelta(seconds=150)


def by_shop(shops=8, rows=200):
    """Sorted by shop and then by time. Each shop ends a little later than the one before."""
    shop, step = np.divmod(np.arange(shops * rows), rows)
    return START + step + 2.25 * shop


def lagging(rows=1600):
    steps = np.arange(rows)
    return (
        START + steps / 2 - np.random.default_rng(0).choice([0, 60, 140], rows, p=[0.6, 0.2, 0.2])
    )


any_order = pytest.mark.parametrize("t", [by_shop(), lagging()], ids=["by shop", "lagging"])


@any_order
def test_every_prediction_is_the_fit_of_the_window(t):
    X, y = make_rows(len(t), 2)
    X[[300, 700, 1100], 0] = 1e7
    predicted = sr.LinearRegression(window=WINDOW).predict_learn_many(X, y, t=t)
    for i in range(100, len(t), 7):
        held = np.flatnonzero(t[:i] > t[:i].max() - 150)
        assert predicted[i] == pytest.approx(batch_predictions(X[held], y[held], at=X[i]))


@any_order
def test_a_metric_is_right_after_every_row(t):
    errors = np.random.default_rng(1).exponential(size=len(t))
    metric = sr.metrics.MAE(window=WINDOW)
    for i in range(len(t)):
        metric.update(errors[i], 0.0, t=t[i])
        metric = pickle.loads(pickle.dumps(metric)) if i % 500 == 0 else metric
        held = t[: i + 1] > t[: i + 1].max() - 150
        assert i < 100 or metric.get() == pytest.approx(errors[: i + 1][held].mean())


@any_order
def test_late_rows_survive_a_save_and_a_new_feature(t):
    X, y = make_rows(len(t), 2)
    X[:1500, 1] = 0
    model = by_block(sr.LinearRegression(window=WINDOW), {"a": X[:1500, 0]}, y[:1500], t=t[:1500])
    resumed = pickle.loads(pickle.dumps(model))
    for each in model, resumed:
        each.learn_many({"a": X[1500:, 0], "b": X[1500:, 1]}, y[1500:], t=t[1500:])
    assert resumed.weights == model.weights
    assert_batch_fit(model, X, y, t > t.max() - 150)


def test_a_late_row_moves_few_others():
    t = by_shop()
    model = by_block(sr.LinearRegression(window=timedelta(1)), *make_rows(len(t), 1), t=t)
    ring = model._get_state()["learner"]["window"]["ring"]
    assert len(ring["late"]) > 3 * len(ring["rows"])


@pytest.mark.parametrize("interleaved", [False, True])
def test_the_rows_of_the_keys_windows_count_in_their_memory(monkeypatch, caplog, interleaved):
    limit, rows = 1 << 20, 40_000
    monkeypatch.setattr(key_store, "MAX_KEY_BYTES", limit)
    X, y = make_rows(rows, 4)
    key = np.arange(rows) % 50 if interleaved else np.arange(rows) // 800
    t = START + np.arange(rows)
    blocked, looped = (sr.PerKey(sr.LinearRegression(window=timedelta(1))) for _ in range(2))
    blocked.learn_many(X, y, t=t, key=key)
    for i in range(rows):
        looped.learn_one(X[i], y[i], t=t[i], key=int(key[i]))
    assert (blocked.overflow, list(blocked.models)) == (looped.overflow, list(looped.models))
    assert caplog.text.count("overflow") == 2
    assert len(blocked.models) >= 4
    for k, own in blocked.models.items():
        assert_batch_fit(own, X[key == k], y[key == k])
    saved = pickle.dumps(blocked)
    tracemalloc.start()
    loaded = pickle.loads(saved)
    loaded.pooled = loaded._runner = None
    held = tracemalloc.get_traced_memory()[0] - 65_536 * 8 * 8  # less the pooled window's ring
    tracemalloc.stop()
    assert held < 1.2 * limit


def test_the_windows_of_expired_keys_make_room(monkeypatch):
    monkeypatch.setattr(key_store, "MAX_KEY_BYTES", 1 << 20)
    X, y = make_rows(7000, 4)
    key = np.where(np.arange(7000) < 3000, np.arange(7000) % 10, 0)
    model = sr.PerKey(sr.LinearRegression(window=timedelta(1)), expire_after=WINDOW)
    model.learn_many(X, y, t=START + np.arange(7000), key=key)
    assert model.overflow == 0
    assert_batch_fit(model.models[0], X[key == 0], y[key == 0])
