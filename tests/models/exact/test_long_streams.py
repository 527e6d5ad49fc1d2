"""A small but real difference between two columns stays, however long the stream gets."""

import copy

import numpy as np
import pytest

import streamreg as sr


def trips(rows=20_000):
    """Over a year, with starts and ends about 0.1 ms apart, and two dummies that sum to 1."""
    rng = np.random.default_rng(0)
    start = 1.7e9 + rng.uniform(0, 3e7, rows)
    end = start + rng.exponential(1e-4, rows)
    km, night = 1e4 * (end - start) + rng.normal(size=rows), 1.0 * (rng.random(rows) < 0.3)
    X = {"day": 1 - night, "end": end, "km": km, "night": night, "start": start}
    y = 5e4 * (end - start) + km + night + rng.normal(size=rows)
    design = np.column_stack([1e4 * (end - start), km, night, start / 1e7 - 170, np.ones(rows)])
    return X, y, 1e4 * np.linalg.lstsq(design, y, None)[0][0]


def doubled(model, times):
    for _ in range(times):
        model.merge(copy.deepcopy(model))
    return model


def test_the_same_rows_again_and_again_leave_the_fit_as_it_is():
    X, y, slope = trips()
    model = sr.LinearRegression()
    model.learn_many(X, y)
    for _ in range(6):
        assert doubled(model, 4).weights["end"] == pytest.approx(slope, rel=1e-3)
        assert model.summary().aliased == ["night"]


@pytest.mark.parametrize("method", ["learn_many", "predict_learn_many"])
def test_a_long_stream_goes_on_through_more_rows_new_features_and_merges(method):
    X, y, slope = trips()
    model = sr.LinearRegression()
    model.learn_many(X, y)
    doubled(model, 16)
    for _ in range(4):
        getattr(model, method)(X, y)
    model.learn_one({name: column[0] for name, column in X.items()} | {"toll": 1.0}, y[0])
    merged = sr.LinearRegression().merge(model)
    assert merged.weights["end"] == pytest.approx(slope, rel=1e-3)
    assert merged.summary().aliased == ["night"]
    assert merged.moments.regress(given=["start", "km", "day", "end"]).weights[
        "end"
    ] == pytest.approx(slope, rel=1e-3)
