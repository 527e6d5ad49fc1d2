"""Targets that are mostly 0, on which every event lies far beyond the typical error."""

import pickle

import numpy as np
import pytest

import streamreg as sr
from tests.oracles import by_block

ROWS = 12_000
TARGETS = {
    "Poisson 0.01": lambda rng, rate: rng.poisson(0.01 * rate),
    "Poisson 0.05": lambda rng, rate: rng.poisson(0.05 * rate),
    "3% ones": lambda rng, rate: rng.random(ROWS) < 0.03 * rate,
    "claims": lambda rng, rate: (rng.random(ROWS) < 0.05 * rate) * rng.lognormal(7, 1, ROWS),
    "30% claims": lambda rng, rate: (rng.random(ROWS) < 0.3 * rate) * rng.lognormal(7, 1, ROWS),
}


def stream(kind, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 3))
    return X, TARGETS[kind](rng, np.exp(0.5 * X[:, 0] - 0.125)).astype(float)


def least_squares(X, y):
    """The fitted values, and the slopes."""
    design = np.column_stack([np.ones(len(y)), X])
    coef = np.linalg.lstsq(design, y)[0]
    return design @ coef, coef[1:]


def assert_as_good_as_least_squares(predicted, X, y):
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.1)
    errors, best = (predicted - y)[100:], (least_squares(X, y)[0] - y)[100:]
    assert np.linalg.norm(errors) < 1.02 * np.linalg.norm(best)


@pytest.mark.parametrize("start", ["at once", "with an event", "after a constant run"])
@pytest.mark.parametrize("usual", [0, 7.5])
@pytest.mark.parametrize("kind", TARGETS)
def test_the_adaptive_model_predicts_the_mean(kind, usual, start):
    X, y = stream(kind)
    if start == "with an event":
        y[0], y[1:200] = np.median(y[y > 0]), 0
    elif start == "after a constant run":
        y[:3000] = 0
    model = sr.AdaptiveRegression()
    assert_as_good_as_least_squares(model.predict_learn_many(X, y + usual) - usual, X, y)
    assert 0.94 < model.coverage.total < 0.975
    assert len(model.drifts) <= 1


@pytest.mark.parametrize("kind", ["Poisson 0.01", "3% ones", "claims"])
def test_intervals_cover_and_are_about_as_wide_as_the_errors(kind):
    X, y = stream(kind)
    model, hits = by_block(sr.AdaptiveRegression(), X[:2000], y[:2000]), []
    for start in range(2000, ROWS, 50):
        rows = slice(start, start + 50)
        bounds = [model.predict_interval_many(X[rows], level) for level in (0.95, 0.998)]
        hits.append([np.mean((low <= y[rows]) & (y[rows] <= high)) for low, high in bounds])
        assert 0.02 * y.std() < (bounds[0][1] - bounds[0][0])[0] < 20 * y.std()
        model.learn_many(X[rows], y[rows])
    assert np.mean(hits, axis=0) == pytest.approx([0.95, 0.998], abs=0.015)
    assert np.mean(hits, axis=0)[1] > 0.995


def test_a_rate_that_rises_is_followed():
    X, _ = stream("claims")
    y = np.random.default_rng(1).poisson(np.repeat([0.01, 0.1], ROWS // 2))
    assert sr.AdaptiveRegression().predict_learn_many(X, y)[7000:].mean() == pytest.approx(0.1, 0.1)


def test_a_model_whose_scale_has_collapsed_recovers():
    X, y = stream("3% ones")
    model = by_block(sr.AdaptiveRegression(), X[:3000], 1e-30 * X[:3000, 1] * X[:3000, 2])
    assert np.ptp(model.predict_interval(X[0])) < 1e-28
    assert_as_good_as_least_squares(model.predict_learn_many(X, y), X, y)
    assert 0.93 < model.coverage.rolling < 0.97


ROBUST = [sr.AdaptiveRegression(), sr.LinearRegression(huber=True), sr.LMS(huber=True)]


@pytest.mark.parametrize("model", ROBUST, ids=repr)
@pytest.mark.parametrize("rows", [[3], [30], [5000], [2000, 4000, 4001, 9000]], ids=str)
def test_garbage_among_rare_events_is_still_an_outlier(model, rows):
    X, y = stream("3% ones")
    y[:40], y[rows] = 0, 1e12
    predicted = model.clone().predict_learn_many(X, y)
    assert predicted[3000:].mean() == pytest.approx(0.03, rel=0.3)
    assert np.abs(predicted[3000:]).max() < 2


@pytest.mark.parametrize("model", ROBUST, ids=repr)
def test_one_outlier_leaves_a_constant_target_constant(model):
    X, _ = stream("claims")
    y = np.where(np.arange(1000) == 500, 1e9, 5.0)
    assert model.clone().predict_learn_many(X[:1000], y)[1:] == pytest.approx(5)


@pytest.mark.parametrize("zeros", [0, 3000])
@pytest.mark.parametrize("kind", TARGETS)
def test_hubers_fit_is_near_that_of_least_squares(kind, zeros):
    X, y = stream(kind)
    y[:zeros] = 0
    model = by_block(sr.LinearRegression(huber=True), X, y)
    assert model.coef[0] == pytest.approx(least_squares(X, y)[1][0], rel=0.1)
    assert_as_good_as_least_squares(model.predict_many(X), X, y)
    assert_as_good_as_least_squares(sr.LMS(huber=True).predict_learn_many(X, y), X, y)


@pytest.mark.parametrize("model", ROBUST, ids=repr)
def test_a_copy_goes_on_alike(model):
    X, y = stream("claims")
    first = by_block(model.clone(), X[:500], y[:500])
    copy = pickle.loads(pickle.dumps(first))
    found = [each.predict_learn_many(X[500:1500], y[500:1500]) for each in (first, copy)]
    np.testing.assert_array_equal(*found)


def test_claims_that_are_often_far_larger_than_most_are_no_outliers():
    X, y = stream("30% claims")
    y *= np.where(np.random.default_rng(1).random(ROWS) < 0.1, 1000, 1)
    assert_as_good_as_least_squares(sr.AdaptiveRegression().predict_learn_many(X, y), X, y)
