import copy
import logging
import pickle
import re
import subprocess
import sys
import textwrap
import tracemalloc
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamreg as sr
from streamreg.features import OneHot
from streamreg.models.keyed import store as key_store
from streamreg.table import Labels

T0 = 1.7e9
TEMPLATES = {
    "plain": sr.LinearRegression(),
    "no intercept": sr.LinearRegression(fit_intercept=False),
    "ridge": sr.LinearRegression(l2=3.0),
    "lasso": sr.LinearRegression(l1=2.0),
    "svd": sr.LinearRegression(solver="svd"),
    "half-life": sr.LinearRegression(half_life=30),
    "half-life in time": sr.LinearRegression(half_life=timedelta(seconds=90)),
    "window": sr.LinearRegression(window=40),
    "window in time": sr.LinearRegression(window=timedelta(seconds=200)),
    "huber": sr.LinearRegression(huber=True),
    "lms": sr.LMS(),
    "adaptive": sr.AdaptiveRegression(),
    "textbook lms": sr.LMS(normalize=False),
}
each_template = pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)


def stream(rows=400, keys=4, width=3, seed=0):
    rng = np.random.default_rng(seed)
    key, X = rng.integers(keys, size=rows), rng.normal(size=(rows, width))
    y = (X * rng.normal(size=(keys, width))[key]).sum(axis=1) + key + 0.1 * rng.normal(size=rows)
    return X, y, key, T0 + np.arange(rows)


def lstsq(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), y)[0]


def fit(model):
    return np.array([model.intercept, *model.coef])


def loop(model, X, y, key, t):
    predictions = []
    for i in range(len(y)):
        predictions.append(model.predict_one(X[i], key=key[i]))
        model.learn_one(X[i], y[i], t=t[i], key=key[i])
    return np.array(predictions)


def test_each_key_has_the_least_squares_fit_of_its_own_rows_and_the_pool_that_of_all():
    X, y, key, _ = stream(20_000, keys=200, width=10)
    model = sr.PerKey(sr.LinearRegression())
    for part in np.array_split(np.arange(len(y)), 7):
        model.learn_many(X[part], y[part], key=key[part])
    assert sorted(model.models) == list(range(200))
    for k, own in model.models.items():
        assert own.n == (key == k).sum()
        np.testing.assert_allclose(fit(own), lstsq(X[key == k], y[key == k]), atol=1e-11)
    np.testing.assert_allclose(fit(model.pooled), lstsq(X, y), atol=1e-11)


@each_template
def test_a_key_predicts_as_a_model_of_its_own_rows_and_until_then_as_the_pool(template):
    X, y, key, t = stream()
    pool, alone, expected = template.clone(), [template.clone() for _ in range(4)], []
    for i in range(len(y)):
        own = alone[key[i]]
        expected.append((own if own.n >= 12 else pool).predict_one(X[i]))
        own.learn_one(X[i], y[i], t=t[i])
        pool.learn_one(X[i], y[i], t=t[i])
    by_row, by_block = sr.PerKey(template), sr.PerKey(template)
    blocks = [
        by_block.predict_learn_many(X[part], y[part], t=t[part], key=key[part])
        for part in np.split(np.arange(len(y)), [1, 8, 8, 108])
    ]
    np.testing.assert_allclose(loop(by_row, X, y, key, t), expected, atol=1e-8)
    np.testing.assert_allclose(np.concatenate(blocks), expected, atol=1e-8)
    np.testing.assert_allclose(by_block.models[2].coef, alone[2].coef, atol=1e-10)
    asked = [0, 3, 99, 0]
    each = [by_row.predict_one(X[i], key=k) for i, k in enumerate(asked)]
    np.testing.assert_allclose(by_block.predict_many(X[:4], key=asked), each, atol=1e-10)


@each_template
def test_saving_in_mid_stream_changes_no_later_prediction(template, tmp_path):
    X, y, key, t = stream()
    model = sr.PerKey(template, expire_after=1000)
    model.learn_many(X[:200], y[:200], t=t[:200], key=key[:200])
    sr.save(model, tmp_path / "m")
    copies = [sr.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    rest = X[200:], y[200:], key[200:], t[200:]
    expected = loop(model, *rest)
    for other in copies:
        np.testing.assert_array_equal(loop(other, *rest), expected)
        assert other.worst() == model.worst()


def test_a_state_that_is_held_does_not_move_with_the_model():
    X, y, key, _ = stream()
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many(X, y, key=key)
    before, state = fit(model.models[1]), model._get_state()
    model.learn_many(X, -y, key=key)
    model._set_state(state)
    np.testing.assert_array_equal(fit(model.models[1]), before)


@pytest.mark.parametrize("options", [{}, {"l2": 2.0}, {"window": 1000}])
def test_a_feature_that_comes_late_was_zero_for_every_key(options):
    X, y, key, _ = stream()
    X[:150, 1] = X[:250, 2] = 0
    model = sr.PerKey(sr.LinearRegression(**options))
    for x, target, k in zip(X, y, key, strict=True):
        model.learn_one({n: v for n, v in zip("abc", x, strict=True) if v}, target, key=k)
    for k in range(4):
        centred, target = X[key == k] - X[key == k].mean(axis=0), y[key == k]
        system = centred.T @ centred + options.get("l2", 0) * np.eye(3)
        expected = np.linalg.solve(system, centred.T @ target)
        np.testing.assert_allclose(model.models[k].coef, expected, atol=1e-11)


def test_the_pool_can_be_taught_directly_even_new_features():
    model = sr.PerKey(sr.LinearRegression(), min_rows=2)
    for x in range(3):
        model.learn_one({"x": x}, 2 * x, key="a")
    model.pooled.learn_one({f"new {i}": 1.0 for i in range(50)}, 0)
    assert model.predict_one({"x": 5, "new 49": 1}, key="a") == pytest.approx(10)
    assert model.models["a"].n == 3


def test_several_targets_and_one_input():
    X, y, key, _ = stream()
    several = sr.PerKey(sr.MultiTargetRegression())
    assert several.predict_many(X, key=key).shape == (len(X), 0)
    several.predict_learn_many(X, {"up": y, "down": -y}, key=key)
    expected = lstsq(X[key == 1], y[key == 1]) @ [1, *X[0]]
    assert several.predict_one(X[0], key=1) == pytest.approx({"up": expected, "down": -expected})
    line = sr.PerKey(sr.SimpleRegression())
    for i in range(len(y)):
        line.learn_one(X[i, 0], y[i], key=key[i])
    assert line.models[1].slope == pytest.approx(lstsq(X[key == 1, 0], y[key == 1])[1])


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        lambda keys: pd.Series(keys, index=[int(k[1]) for k in keys]),
        pd.Categorical,
        pl.Series,
        lambda keys: pl.Series(keys, dtype=pl.Categorical),
        lambda keys: Labels(np.array([int(k[1]) + 1 for k in keys]), ["-", "s0", "s1", "s2", "s3"]),
    ],
)
def test_keys_come_in_any_kind_of_column(form):
    X, y, key, _ = stream()
    model, frame = sr.PerKey(sr.LinearRegression()), pd.DataFrame(X, index=key, columns=list("abc"))
    predicted = model.predict_learn_many(frame, y, key=form([f"s{k}" for k in key]))
    assert predicted.index.equals(frame.index)
    assert set(model.models) == {"s0", "s1", "s2", "s3"}
    np.testing.assert_allclose(fit(model.models["s3"]), lstsq(X[key == 3], y[key == 3]))


def test_one_key_serves_a_whole_block_and_tuples_are_saved(tmp_path):
    X, y, _, _ = stream()
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many(X, y, key=("plant", np.int64(7)))
    sr.save(model, tmp_path / "m")
    assert sr.load(tmp_path / "m").models["plant", 7].n == len(y)


@each_template
def test_a_bad_row_or_block_changes_nothing(template):
    X, y, key, t = stream(60)
    model = sr.PerKey(template)
    columns = dict(zip("abc", X.T, strict=True))
    model.learn_many(columns, y, t=t, key=key)
    before, wider = pickle.dumps(model), {**columns, "new": y}
    for keys, message in [
        ([*key[:-1] + 10, None], "key in row 59 is missing"),
        (np.where(key == 2, np.nan, key), "is missing"),
        ([*key[:-1], [1]], "key in row 59 is a list"),
        (key[:-1], "key has 59 rows; expected 60"),
        (None, "key is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict_learn_many(wider, y, t=t, key=keys)
    with pytest.raises(ValueError, match="row 59"):
        model.learn_many(wider, [*y[:-1], np.nan], t=t, key=key + 10)
    with pytest.raises(ValueError, match="'a'"):
        model.learn_one({"new": 1, "a": np.inf}, 1, t=T0, key="new")
    with pytest.raises(ValueError, match="key is missing"):
        model.learn_one({"new": 1}, 1, t=T0)
    assert pickle.dumps(model) == before


def test_a_row_on_which_only_its_key_diverges_changes_nothing():
    model = sr.PerKey(sr.LMS(normalize=False, learning_rate=1.0, fit_intercept=False))
    model.learn_one({"x": 1}, 1e90, key="a")
    model.learn_one({"x": 1}, 0, key="b")
    assert model.weights == {"x": 0}
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="learning_rate"):
        model.learn_one({"x": 1e9, "new": 1}, 0, key="a")
    with pytest.raises(ValueError, match="learning_rate"):
        model.learn_many({"x": [0, 0, 1e9], "new": [1, 1, 1]}, [0, 0, 0], key=["b", "c", "a"])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("name", ["plain", "ridge", "half-life in time"])
def test_merged_parts_equal_one_model_over_both(name):
    X, y, key, t = stream()
    key[:100], X[:200, 0] = 7, 0
    whole, first, second = (sr.PerKey(TEMPLATES[name]) for _ in range(3))
    whole.learn_many(dict(zip("abc", X.T, strict=True)), y, t=t, key=key)
    first.learn_many({"b": X[:200, 1], "c": X[:200, 2]}, y[:200], t=t[:200], key=key[:200])
    second.learn_many(dict(zip("abc", X[200:].T, strict=True)), y[200:], t=t[200:], key=key[200:])
    merged = sr.PerKey(TEMPLATES[name]).merge(second).merge(first)
    assert merged.n == len(y)
    assert set(merged.models) == set(whole.models)
    for k, own in whole.models.items():
        assert merged.models[k].weights == pytest.approx(own.weights)
        x = {"a": 1, "b": 2, "c": 3}
        assert merged.predict_one(x, key=k) == pytest.approx(own.predict_one(x))


def test_what_cannot_merge_exactly_is_refused():
    with pytest.raises(ValueError, match="LMS depends on the order"):
        sr.PerKey(sr.LMS()).merge(sr.PerKey(sr.LMS()))
    first, second = (sr.PerKey(sr.LinearRegression(), max_keys=1) for _ in range(2))
    first.learn_one([1], 1, key="a")
    second.learn_one([1], 1, key="b")
    with pytest.raises(ValueError, match="more keys than the limit of 1"):
        first.merge(second)
    assert first.n == 1


def test_rows_of_keys_past_the_limit_train_the_pool_and_are_counted_and_logged(caplog):
    X, y, key, t = stream()
    by_block, by_row = (sr.PerKey(sr.LinearRegression(), max_keys=2) for _ in range(2))
    with caplog.at_level(logging.WARNING, "streamreg"):
        predicted = by_block.predict_learn_many(X, y, key=key)
    assert caplog.text.count("room for 2 keys") == 1
    np.testing.assert_allclose(loop(by_row, X, y, key, t), predicted, atol=1e-8)
    kept = list(dict.fromkeys(key.tolist()))[:2]
    assert list(by_block.models) == kept
    assert by_block.overflow == by_row.overflow == np.isin(key, kept, invert=True).sum()
    np.testing.assert_allclose(fit(by_block.pooled), lstsq(X, y))


def test_features_that_would_take_the_keys_past_their_memory_are_refused(monkeypatch):
    monkeypatch.setattr(key_store, "MAX_KEY_BYTES", 100_000)
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many({"x": np.ones(100)}, np.ones(100), key=np.arange(100))
    with pytest.raises(ValueError, match="models of 100 keys would take over"):
        model.learn_one({f"f{i}": 1 for i in range(30)}, 1, key=0)
    assert (model.feature_names, model.n) == (["x"], 100)


@pytest.mark.parametrize("name", ["plain", "lms"])
@pytest.mark.parametrize("span", [50, timedelta(seconds=50)])
def test_an_idle_key_expires_if_asked_and_starts_again(name, span):
    X, y, _, t = stream(300)
    key = np.array(["back"] * 30 + ["gone"] * 20 + ["busy"] * 230 + ["back"] * 15 + ["new"] * 5)
    by_row, by_block = (sr.PerKey(TEMPLATES[name], expire_after=span) for _ in range(2))
    predicted = by_block.predict_learn_many(X, y, t=t, key=key)
    np.testing.assert_allclose(loop(by_row, X, y, key, t), predicted, atol=1e-8)
    for model in by_row, by_block:
        assert {k: own.n for k, own in model.models.items()} == {"busy": 230, "back": 15, "new": 5}
        assert model.expired == 2
        assert model.predict_one(X[0], key="gone") == model.pooled.predict_one(X[0])


def test_expiry_frees_room_for_new_keys():
    model = sr.PerKey(sr.LinearRegression(), max_keys=30, expire_after=20)
    for k in range(500):
        model.learn_one([1], k, key=k)
    assert (model.overflow, model.expired) == (0, 480)
    assert [model.models[k].intercept for k in model.models] == list(range(480, 500))


def test_the_worst_keys_are_those_with_the_largest_recent_errors():
    X, y, key, _ = stream(4000, keys=8)
    noise = np.random.default_rng(1).normal(size=len(y))
    y += noise * ((key == 5) * 3 + (key == 2) * 1)
    model = sr.PerKey(sr.LinearRegression())
    errors = (y - model.predict_learn_many(X, y, key=key))[key == 5][12:]
    first, second = model.worst(2)
    assert (first.key, second.key, first.rows) == (5, 2, (key == 5).sum())
    fading = 0.5 ** (np.arange(len(errors))[::-1] / 50)
    assert first.rmse == pytest.approx(np.average(errors**2, weights=fading) ** 0.5)


def test_summaries_and_intervals_are_those_of_statsmodels_on_the_keys_rows():
    import statsmodels.api as sm

    X, y, key, _ = stream()
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many(X, y, key=key)
    own, pool = (sm.OLS(y[r], sm.add_constant(X[r])).fit() for r in (key == 1, key >= 0))
    np.testing.assert_allclose(model.summary(key=1).stderr, own.bse)
    expected = [ols.get_prediction([1, *X[0]]).conf_int(obs=True)[0] for ols in (own, pool)]
    np.testing.assert_allclose(model.predict_interval(X[0], key=1), expected[0])
    np.testing.assert_allclose(model.predict_interval(X[0], key="new"), expected[1])
    bounds = model.predict_interval_many(X[[0, 0]], key=[1, "new"])
    np.testing.assert_allclose(np.transpose(bounds), expected)


@pytest.mark.parametrize(
    "template",
    [
        sr.LinearRegression(half_life=300),
        sr.LinearRegression(window=500, l2=2.0),
        sr.LinearRegression(huber=True),
        sr.LinearRegression(missing="impute"),
        sr.AdaptiveRegression(),
    ],
    ids=repr,
)
def test_intervals_between_rows_are_those_of_a_model_for_each_key(template):
    X, y, key, _ = stream()
    model, apart = sr.PerKey(template), {k: template.clone() for k in key.tolist()}
    for i, k in enumerate(key.tolist()):
        x = {"a": X[i, 0], "b": None if template._gaps and i % 7 == 6 else X[i, 1]}
        if apart[k].n >= 10:
            expected = apart[k].predict_interval(x, 0.8, 2.0)
            np.testing.assert_allclose(model.predict_interval(x, 0.8, 2.0, key=k), expected)
        model.learn_one(x, y[i], key=k)
        apart[k].learn_one(x, y[i])
    assert all(model.models[k].weights == pytest.approx(apart[k].weights) for k in apart)


def test_intervals_follow_a_new_penalty():
    X, y, key, _ = stream()
    model, ridge = sr.PerKey(sr.LinearRegression()), sr.LinearRegression(l2=50.0)
    model.learn_many(X, y, key=key)
    ridge.learn_many(X[key == 1], y[key == 1])
    model.predict_interval(X[0], key=1)
    model.reconfigure(l2=50.0)
    np.testing.assert_allclose(model.predict_interval(X[0], key=1), ridge.predict_interval(X[0]))


@pytest.mark.parametrize("options", [{}, {"window": 1000}])
def test_a_new_penalty_reaches_every_key(options):
    X, y, key, _ = stream()
    model, ridge = (sr.PerKey(sr.LinearRegression(l2=l2, **options)) for l2 in (0, 5.0))
    ridge.learn_many(X, y, key=key)
    model.learn_many(X[:200], y[:200], key=key[:200])
    model.reconfigure(l2=5.0)
    model.learn_many(X[200:], y[200:], key=key[200:])
    np.testing.assert_allclose(model.predict_many(X, key=key), ridge.predict_many(X, key=key))
    model.reconfigure(l2=0)
    np.testing.assert_allclose(fit(model.models[0]), lstsq(X[key == 0], y[key == 0]))


def test_a_key_waits_only_for_the_coefficients_that_its_own_rows_need():
    model = OneHot() | sr.PerKey(sr.LinearRegression())
    for i in range(100):
        model.learn_one({"x": i % 7, "site": f"s{i}"}, 0, key="other")
    for i in range(10):
        model.learn_one({"x": i, "site": "s0"}, 3 * i, key="a")
    assert model.predict_one({"x": 100, "site": "s0"}, key="a") == pytest.approx(300)


def test_keys_with_the_same_hash_stay_apart_and_equal_ones_are_one():
    numbers = np.array([0, -1, -2, 2**61 - 1, 2**61, 1, 2**63 - 1, -(2**63), 5, 7])
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many(np.ones((3, 1)), np.ones(3), key=["", 5.0, 7 + 2**61 - 1])
    for key in (numbers, numbers.tolist(), numbers[::-1]):
        model.learn_many(np.ones((10, 1)), np.ones(10), key=key)
    model.learn_many(np.ones((1, 1)), [1], key=np.array([2**63], dtype=np.uint64))
    expected = {"": 1, 7 + 2**61 - 1: 1, 2**63: 1, **dict.fromkeys(numbers.tolist(), 3), 5: 4}
    assert {key: own.n for key, own in model.models.items()} == expected


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_100_000_keys_are_learned_saved_and_loaded_in_under_400_mb(tmp_path):
    script = """
        import sys, numpy as np, streamreg as sr
        model, rng = sr.PerKey(sr.LinearRegression()), np.random.default_rng(0)
        for start in range(0, 300_000, 10_000):
            X, key = rng.normal(size=(10_000, 10)), np.arange(start, start + 10_000) % 100_000
            model.predict_learn_many(X, X.sum(axis=1), key=[f"sensor-{k}" for k in key])
        sr.save(model, sys.argv[1])
        del model
        print(len(sr.load(sys.argv[1]).models), open("/proc/self/status").read())
    """
    command = [sys.executable, "-c", textwrap.dedent(script), tmp_path / "m"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.startswith("100000 ")
    assert int(re.search(r"VmHWM:\s*(\d+)", output)[1]) * 1024 < 400e6


@pytest.mark.parametrize("features", [1, 10])
@pytest.mark.parametrize("options", [{"window": 8}, {"window": 64}, {"huber": True}], ids=str)
def test_a_key_takes_no_more_memory_than_the_limit_allows_it(options, features):
    keys, rng = np.arange(200), np.random.default_rng(0)
    model = sr.PerKey(sr.LinearRegression(**options))

    def learn(rows, key):
        model.learn_many(rng.normal(size=(rows, features)), rng.normal(size=rows), key=key)

    # What is allocated only once, as by an import, must not be put down to the keys.
    learn(800, key=np.tile([-1, -2], 400))
    most = 0
    tracemalloc.start()
    try:
        for _ in range(5 * options.get("window", 20) + 2):
            learn(len(keys), key=keys)
            most = max(most, tracemalloc.get_traced_memory()[0] / len(keys))
    finally:
        tracemalloc.stop()
    assert most <= model._router.store.key_bytes < 2 * most
