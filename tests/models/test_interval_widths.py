"""The adaptive model's intervals follow the inputs."""

import numpy as np
import polars as pl
import pytest

import streamreg as sr
from streamreg.training.issued import Issuer


def issued_intervals(rows):
    model, bounds = sr.AdaptiveRegression(), []
    for x, y in rows:
        bounds.append(model.predict_interval(x))
        model.learn_one(x, y)
    return np.array(bounds).T


def shifts(count, seed=0):
    """Three groups, whose noise is 1, 3 and 9."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 3, count)
    y = 3.0**groups * rng.normal(size=count)
    return [({f"shift={g}": 1.0}, target) for g, target in zip(groups, y, strict=True)], groups, y


def test_each_group_is_covered_although_their_noise_differs():
    rows, groups, y = shifts(4000)
    low, high = issued_intervals(rows)
    hits, later = (low <= y) & (y <= high), np.arange(4000) >= 500
    assert all(0.92 < hits[later & (groups == g)].mean() < 0.98 for g in range(3))


def test_noise_that_no_input_explains_keeps_the_width_of_its_own_quantile():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 10))
    low, high = issued_intervals(zip(X, X.sum(axis=1) + rng.normal(size=3000), strict=True))
    assert np.mean((high - low)[500:]) < 1.1 * 2 * 1.96


def test_no_bound_is_negative_until_a_target_has_been():
    rng, model = np.random.default_rng(0), sr.AdaptiveRegression()
    x = rng.uniform(0, 3, 500)
    model.learn_many({"x": x}, rng.poisson(2 * x))
    low, high = model.predict_interval_many({"x": [-50.0, 0.0, 1.0]})
    assert (low >= 0).all()
    assert (high > low).all()
    model.learn_one({"x": 0.0}, -0.1)
    assert model.predict_interval({"x": 0.0})[0] < 0


def test_a_block_has_the_intervals_of_its_rows():
    model = sr.AdaptiveRegression()
    for x, y in shifts(600)[0]:
        model.learn_one(x, y)
    low, high = model.predict_interval_many({"shift=2": [1, 0], "shift=0": [0, 1]}, w=[1, 4])
    assert (low[0], high[0]) == pytest.approx(model.predict_interval({"shift=2": 1}))
    assert (low[1], high[1]) == pytest.approx(model.predict_interval({"shift=0": 1}, w=4))


@pytest.mark.parametrize("keyed", [False, True])
def test_under_late_labels_the_counted_coverage_is_that_of_the_issued_intervals(keyed):
    _, groups, y = shifts(4000)
    X, hits = sr.table.Table(("a", "b", "c"), np.eye(3)[groups]), []
    model = sr.PerKey(sr.AdaptiveRegression()) if keyed else sr.AdaptiveRegression()
    issuer, key = Issuer(model), {"key": "k"} if keyed else {}
    for start in range(0, 4000, 20):
        block, targets = X.take(slice(start, start + 20)), y[start : start + 20]
        low, high = model.predict_interval_many(block, **key)
        hits += list(((low <= targets) & (targets <= high))[np.isfinite(high)])
        issuer.learn_many(block, targets, None, None, issuer.note_many(block, 1, **key), **key)
    coverage = (model.models["k"] if keyed else model).coverage
    assert coverage.rolling == pytest.approx(np.mean(hits[-1000:]), abs=0.002)
    assert all(0.92 < np.mean(hits[-3000:], where=groups[-3000:] == g) < 0.98 for g in range(3))


def test_bike_rentals_are_covered_in_every_hour_of_the_day(data_dir):
    bike = pl.read_csv(data_dir / "streams/hour.csv", infer_schema_length=None)
    weather = bike.select("workingday", "weathersit", "temp", "hum", "windspeed").to_dicts()
    y, hours = bike["cnt"].to_numpy(), bike["hr"].to_numpy()
    inputs = (x | {f"hr={hour}": 1.0} for x, hour in zip(weather, hours, strict=True))
    low, high = issued_intervals(zip(inputs, y, strict=True))
    hits = (low <= y) & (y <= high)
    assert 0.93 < hits.mean() < 0.97
    assert min(hits[hours == hour].mean() for hour in range(24)) > 0.88
    assert low[1:].min() >= 0
