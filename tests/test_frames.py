"""A frame's columns and index, through every kind of model."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamreg as sr
from streamreg.features import Lags, OneHot, Polynomial
from streamreg.state import rebuild
from streamreg.table import Table

MODELS = {
    "exact": sr.LinearRegression,
    "window": lambda: sr.LinearRegression(window=20),
    "LMS": sr.LMS,
    "adaptive": sr.AdaptiveRegression,
    "keys": lambda: sr.PerKey(sr.LinearRegression()),
    "keys of LMS": lambda: sr.PerKey(sr.LMS()),
    "polynomial": lambda: Polynomial() | sr.LinearRegression(),
    "lags": lambda: Lags(2) | sr.LMS(),
    "lags that are still filling": lambda: Lags([100]) | sr.LMS(),
    "steps and keys": lambda: OneHot() | sr.PerKey(sr.LinearRegression()),
}


def rides(rows=60):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"minutes": rng.uniform(5, 60, rows), "km": rng.uniform(1, 20, rows)})
    X["airport"] = rng.random(rows) < 0.3
    return X.astype(float), 3 + 0.3 * X.minutes + 1.2 * X.km + 5 * X.airport


def key_for(name):
    return {"key": "a"} if "keys" in name else {}


@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_frame_may_lack_only_a_column_of_zeros_and_ones(name, by_row):
    (X, y), model, key = rides(), MODELS[name](), key_for(name)
    if by_row:
        for x, target in zip([{"km": 1.0}, *X.to_dict("records")], [0, *y], strict=True):
            model.learn_one(x, target, **key)
    else:
        model.learn_many(X, y, **key)
    model = pickle.loads(before := pickle.dumps(model))
    short = X.drop(columns="km")
    for lacking in short, X.rename(columns={"km": "KM"}), pl.DataFrame(dict(short)), dict(short):
        with pytest.raises(ValueError, match="X has no column 'km'"):
            model.predict_many(lacking, **key)
        for learn in model.learn_many, model.predict_learn_many:
            with pytest.raises(ValueError, match="X has no column 'km'"):
                learn(lacking, y, **key)
    assert pickle.dumps(model) == pickle.dumps(pickle.loads(before))
    expected = model.predict_many(X.assign(airport=0.0), **key)
    np.testing.assert_allclose(model.predict_many(X.drop(columns="airport"), **key), expected)
    expected = model.predict_many(X.assign(km=0.0), **key)
    for free in short.to_dict("records"), Table(tuple(short), short.to_numpy()):
        np.testing.assert_allclose(model.predict_many(free, **key), expected)


def test_a_frame_may_not_lack_a_column_of_categories():
    (X, y), model = rides(), OneHot() | sr.LinearRegression()
    model.learn_many(X.assign(zone="north"), y)
    with pytest.raises(ValueError, match="X has no column 'zone'"):
        model.predict_many(X)


def test_a_merge_needs_the_columns_that_either_model_needed():
    (X, y), ours, theirs = rides(), sr.LinearRegression(), sr.LinearRegression()
    ours.learn_many(X, y)
    theirs.learn_many(X.assign(airport=2.0), y)
    with pytest.raises(ValueError, match="X has no column 'airport'"):
        ours.merge(theirs).predict_many(X.drop(columns="airport"))


@pytest.mark.parametrize("make", [sr.LinearRegression, sr.LMS])
def test_a_model_of_version_1_tells_the_columns_that_it_needs_from_their_moments(make):
    (X, y), model = rides(), make()
    model.learn_many(X, y)
    model = rebuild(make, {}, {**model._get_state(), "binary": None}, make._version)
    assert len(model.predict_many(X.drop(columns="airport"))) == len(X)
    with pytest.raises(ValueError, match="X has no column 'km'"):
        model.predict_many(X.drop(columns="km"))


@pytest.mark.parametrize("name", MODELS)
def test_series_whose_indexes_differ_are_refused(name):
    (X, y), model = rides(), MODELS[name]()
    good = {"y": y, "w": y * 0 + 1, "t": y * 0 + 1.7e9}
    good |= {role: (y > 20).astype(int) for role in key_for(name)}
    for role, column in good.items():
        for learn in model.learn_many, model.predict_learn_many:
            with pytest.raises(ValueError, match=f"X and {role} have different indexes"):
                learn(X, **{**good, role: column[::-1]})
    with pytest.raises(ValueError, match="y and w have different indexes"):
        model.learn_many(X.to_numpy(), **{**good, "w": good["w"][::-1]})
    assert model.n == 0
    model.learn_many(X[::-1], **{role: column[::-1] for role, column in good.items()})
    if "key" in good:
        with pytest.raises(ValueError, match="X and key have different indexes"):
            model.predict_many(X, key=good["key"][::-1])


def test_metrics_samples_steps_and_intervals_refuse_indexes_that_differ():
    X, y = rides()
    for call in [
        lambda: sr.metrics.MAE().update_many(y, y[::-1]),
        lambda: sr.metrics.R2().update_many(y, y, w=y[::-1]),
        lambda: sr.Sample().update_many(X, y, y[::-1]),
        lambda: sr.Moments().update_many(X, y[::-1]),
        lambda: Lags(target=1).transform_many(X, y[::-1]),
        lambda: sr.LinearRegression().predict_interval_many(X, w=y[::-1]),
        lambda: sr.AdaptiveRegression().predict_interval_many(X, w=y[::-1]),
        lambda: sr.LinearRegression().predict_many({"a": y, "b": y[::-1]}),
        lambda: sr.MultiTargetRegression().learn_many(X, X[::-1]),
    ]:
        with pytest.raises(ValueError, match="different indexes"):
            call()


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("name", ["exact", "keys", "steps and keys"])
def test_coefficients_follow_the_order_of_a_frames_columns(name, library):
    (X, y), model = rides(), MODELS[name]()
    model.learn_many(library(dict(X)), y, **key_for(name))
    assert model.feature_names == ["minutes", "km", "airport"]
    np.testing.assert_allclose(X @ model.coef + model.intercept, y)


@pytest.mark.parametrize(("unit", "step"), [("D", 1), ("s", 1), ("ns", 10**9), ("ns", 1)])
def test_numpy_times_are_the_same_keys_by_row_by_block_and_after_a_load(unit, step, tmp_path):
    times = np.datetime64("2024-01-01", unit) + step * (np.arange(60) % 3)
    x, slopes = np.arange(60.0), 1 + np.arange(60) % 3
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many(x[:20], (slopes * x)[:20], key=times[:20])
    model.learn_many(x[20:40], (slopes * x)[20:40], key=list(times[20:40]))
    for i in range(40, 60):
        model.learn_one([x[i]], slopes[i] * x[i], key=times[i])
    sr.save(model, tmp_path / "model")
    model = sr.load(tmp_path / "model")
    assert [model.models[time].n for time in times[:3]] == [20, 20, 20]
    assert [model.predict_one([1], key=time) for time in times[:3]] == pytest.approx([1, 2, 3])
    for key in times, list(times):
        np.testing.assert_allclose(model.predict_many(np.ones(60), key=key), slopes)
    with pytest.raises(ValueError, match="missing"):
        model.learn_many([1], [1], key=np.array(["NaT"], f"datetime64[{unit}]"))


def test_nanosecond_keys_that_the_first_release_kept_as_numbers_still_match():
    times = np.array(["2024-01-01", "2024-01-02"] * 20, "datetime64[ns]")
    x, model = np.arange(40.0), sr.PerKey(sr.LinearRegression())
    model.learn_many(x, x * np.tile([1, 3], 20), key=times.astype(np.int64))
    np.testing.assert_allclose(model.predict_many([1, 1], key=times[:2]), [1, 3])
    assert model.predict_one([1], key=times[1]) == pytest.approx(3)
