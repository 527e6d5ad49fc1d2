"""Inputs on which other online regressions lose digits, rank or their state."""

import itertools
import pickle

import numpy as np
import pytest

import streamreg as sr
from tests.oracles import (
    FEEDS,
    SCORERS,
    assert_batch_fit,
    batch_predictions,
    by_block,
    by_merged_halves,
    by_row,
    make_rows,
)

any_feed = pytest.mark.parametrize("feed", FEEDS)
any_scorer = pytest.mark.parametrize("score", SCORERS)
both_models = pytest.mark.parametrize("kind", [sr.LinearRegression, sr.LMS])


@any_feed
@pytest.mark.parametrize("kind", [sr.LinearRegression, sr.SimpleRegression])
def test_two_points_give_their_line(feed, kind):
    assert feed(kind(), [[0], [1]], [0, 1]).predict_one([0.5]) == 0.5


@any_feed
def test_epoch_seconds_keep_their_slope(feed):
    steps = np.arange(8.0)
    model = feed(sr.LinearRegression(), 1.7e9 + steps[:, None], 2 * steps)
    assert model.coef[0] == pytest.approx(2, abs=1e-9)


@any_scorer
@pytest.mark.parametrize("period", [8, 5000])
def test_lms_on_epoch_seconds_ends_near_the_noise_floor(score, period):
    steps = np.arange(5000.0) % period
    noise = np.random.default_rng(0).normal(size=5000)
    errors = 2 * steps + noise - score(sr.LMS(), 1.7e9 + steps[:, None], 2 * steps + noise)
    assert np.isfinite(errors).all()
    assert np.sqrt(np.mean(errors[-1000:] ** 2)) < 1.05 * noise[-1000:].std()


@any_feed
@both_models
def test_rescaling_a_column_rescales_only_its_coefficient(feed, kind):
    X, y = make_rows(3000, 5)
    scales = np.array([1e-12, 1e12, 1, 1e-6, 1e6])
    plain, scaled = feed(kind(), X, y), feed(kind(), X * scales, y)
    np.testing.assert_allclose(scaled.coef * scales, plain.coef, rtol=1e-9)
    assert scaled.intercept == pytest.approx(plain.intercept, rel=1e-9)


@any_scorer
@both_models
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_flag_that_turns_on_late_causes_no_large_error(score, kind, order):
    x, flag = np.random.default_rng(1).normal(size=2000), np.arange(2000) >= 1000
    errors = x + flag - score(kind(), np.column_stack([x, flag])[:, order], x + flag)
    assert np.abs(errors[500:]).max() < 1.01
    assert np.abs(errors[-100:]).max() < 0.01


def dummies(rng, rows, levels=7):
    return np.column_stack([np.eye(levels)[rng.integers(levels, size=rows)], rng.normal(size=rows)])


def two_thermometers(rng, rows):
    celsius = rng.normal(15, 8, rows)
    return np.column_stack([celsius, celsius * 1.8 + 32, rng.normal(size=rows)])


def start_end_and_duration(rng, rows):
    start, duration = 1.7e9 + np.cumsum(rng.exponential(5, rows)), rng.exponential(600, rows)
    return np.column_stack([start, start + duration, duration])


def seconds_and_hours(rng, rows):
    seconds = 1.7e9 + np.cumsum(rng.exponential(5, rows))
    return np.column_stack([seconds, seconds / 3600, rng.normal(size=rows)])


@pytest.mark.parametrize("feed", [*FEEDS, by_merged_halves])
@pytest.mark.parametrize(
    ("make", "dependent"),
    [(dummies, 6), (two_thermometers, 1), (start_end_and_duration, 2), (seconds_and_hours, 1)],
)
def test_a_dependent_column_gets_zero_and_the_rest_the_batch_fit(feed, make, dependent):
    rng = np.random.default_rng(2)
    X = make(rng, 200_000)
    y = (X - X.mean(axis=0)) / X.std(axis=0) @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X))
    model = feed(sr.LinearRegression(), X, y)
    summary = model.summary()
    assert (summary.rank, summary.aliased, model.coef[dependent]) == (X.shape[1], [dependent], 0)
    assert np.abs(model.coef).max() < 100
    expected = batch_predictions(np.delete(X, dependent, axis=1), y)
    np.testing.assert_allclose(model.predict_many(X), expected, atol=1e-8)
    assert summary.rss == pytest.approx(np.sum((y - expected) ** 2), rel=1e-9)


def test_dummies_keep_their_rank_for_twenty_million_rows():
    rng, model = np.random.default_rng(3), sr.LinearRegression()
    X = dummies(rng, 1_500_000)
    y = X @ np.arange(8.0) + rng.normal(size=len(X))
    for start in rng.integers(500_000, size=20):
        model.predict_learn_many(X[start : start + 1_000_000], y[start : start + 1_000_000])
    assert (model.n, model.summary().rank) == (20_000_000, 8)
    np.testing.assert_allclose(model.coef, [-6, -5, -4, -3, -2, -1, 0, 7], atol=0.02)


@any_feed
@pytest.mark.parametrize("rows", [150, 1500])
def test_rank_is_found_among_many_correlated_columns(feed, rows):
    X, y = make_rows(rows, 200)
    X = np.cumsum(X, axis=1)
    X[:, 120] = X[:, :100] @ np.linspace(-1, 1, 100)
    model = feed(sr.LinearRegression(), X, y)
    assert model.summary().rank == min(rows, 200)
    assert model.coef[120] == 0
    np.testing.assert_allclose(model.predict_many(X), batch_predictions(X, y), atol=1e-6)


@any_feed
@pytest.mark.parametrize("tiny", [1e-30, 1e-99, 1e-200])
def test_a_tiny_first_value_gives_the_fit_that_zero_would(feed, tiny):
    X, y = make_rows(50, 3)
    X[:3] = 0
    with_zero = X.copy()
    X[0, 0], X[1, 1] = tiny, -tiny
    assert_batch_fit(feed(sr.LinearRegression(), X, y), with_zero, y, tolerance=1e-12)


@any_feed
@both_models
def test_a_row_with_1e200_is_refused_and_changes_nothing(feed, kind):
    model = feed(kind(), *make_rows(20, 2))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"feature 1 is 1e\+200"):
        feed(model, [[1, 1e200]], [1])
    assert pickle.dumps(model) == before


@both_models
@pytest.mark.parametrize("size", [1, 7, 100])
def test_blocks_of_any_size_equal_the_row_loop(kind, size):
    X, y = make_rows(700, 4)
    model = kind()
    for start in range(0, len(y), size):
        model.learn_many(X[start : start + size], y[start : start + size])
    np.testing.assert_allclose(model.coef, by_row(kind(), X, y).coef, rtol=1e-12)


@pytest.mark.parametrize("features", [1, 10, 60])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_long_weighted_block_with_outliers_and_a_late_flag_gives_the_batch_fit(features, order):
    X, y = make_rows(30_000, features)
    w = np.random.default_rng(4).exponential(size=len(y)) * (np.arange(len(y)) % 9 > 0)
    X[:20_000, 0] = 0
    X[25_000, -1], y[9000] = 1e5, 1e4
    model = by_block(sr.LinearRegression(), np.asarray(X, order=order), y, w)
    assert_batch_fit(model, X, y, w)
    assert model.n == len(y)
    assert model.summary().loglik == pytest.approx(
        by_row(sr.LinearRegression(), X, y, w).summary().loglik, rel=1e-11
    )


@pytest.mark.parametrize("options", [{}, {"window": 700}, {"fit_intercept": False}])
def test_a_key_gained_at_row_500_was_zero_before(options):
    X, y = make_rows(1000, 3)
    X[:500, 2] = 0
    model = sr.LinearRegression(**options)
    for i, (b, c, a) in enumerate(X):
        model.learn_one({"c": c, "b": b} | ({"a": a} if i >= 500 else {}), y[i])
    assert model.feature_names == ["b", "c", "a"]
    kept = -options.get("window", 0)
    assert_batch_fit(model, X[kept:], y[kept:])


@any_feed
def test_r2_without_an_intercept_is_about_zero_and_at_most_one(feed):
    x = np.random.default_rng(5).normal(size=200)
    model = feed(sr.LinearRegression(fit_intercept=False), x[:, None], x + 100)
    residuals = x + 100 - x * model.coef[0]
    assert model.summary().r2 == pytest.approx(1 - residuals @ residuals / np.sum((x + 100) ** 2))
    assert 0 <= model.summary().r2 <= 1


@any_feed
def test_without_an_intercept_a_column_of_ones_serves_as_one(feed):
    X, y = make_rows(100, 2)
    X = np.column_stack([X[:, 0] + 1e6, np.ones(100), X[:, 1]])
    model = feed(sr.LinearRegression(fit_intercept=False), X, y)
    np.testing.assert_allclose(model.predict_many(X), batch_predictions(X[:, ::2], y), atol=1e-8)


@any_scorer
def test_a_wild_target_does_not_blur_its_own_prediction(score):
    X, y = make_rows(50, 3)
    y[-1] = 1e15
    expected = batch_predictions(X[:-1], y[:-1], at=X[-1])
    assert score(sr.LinearRegression(), X, y)[-1] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("options", [{}, {"half_life": 3}, {"window": 5}])
def test_no_mixture_of_extreme_values_leaves_the_state_undefined(options):
    extremes = [0.0, 1e-99, -1e-60, 1.0, 1e60, -1e100]
    rows = np.array(list(itertools.product(extremes, repeat=4)))
    rng = np.random.default_rng(6)
    for _ in range(300):
        chosen = rows[rng.integers(len(rows), size=12)]
        w = rng.choice([1e-50, 1.0, 1e50], size=12)
        moments = by_block(sr.LinearRegression(**options), chosen[:, :3], chosen[:, 3], w).moments
        assert np.isfinite([*moments.C_xx.ravel(), *moments.C_xy, moments.C_yy]).all()


@pytest.mark.parametrize("feed", FEEDS[:2])
@pytest.mark.parametrize("heavy", [1e15, 1e40])
@pytest.mark.parametrize("at", [0, 5000])
def test_one_overwhelming_weight_pins_the_fit_to_its_row(feed, heavy, at):
    X, y = make_rows(10_000, 3)
    X, w = X + 1.7e9, np.where(np.arange(10_000) == at, heavy, 1.0)
    through_it = np.linalg.lstsq(X - X[at], y - y[at])[0]
    np.testing.assert_allclose(feed(sr.LinearRegression(), X, y, w).coef, through_it, rtol=1e-9)


def test_an_interrupted_block_leaves_a_consistent_model(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    X, y = make_rows(20_000, 3)
    model = by_block(sr.LinearRegression(), X[:100], y[:100])
    monkeypatch.setattr(np.linalg, "cholesky", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.learn_many(X, -y)
    assert model.n == 100
    assert_batch_fit(model, X[:100], y[:100])


@pytest.mark.parametrize("l2", [0, 3.0])
def test_a_long_scored_block_gives_the_predictions_of_the_loop(l2):
    X, y = make_rows(4000, 3)
    w = np.where(np.arange(4000) == 3000, 0.0, 2.0)
    looped, scored = (by_row(sr.LinearRegression(l2=l2), X[:9], y[:9]) for _ in range(2))
    expected, actual = (s(m, X, y, w) for s, m in zip(SCORERS, [looped, scored], strict=True))
    np.testing.assert_allclose(actual, expected, rtol=1e-10)
    assert (scored.n, scored.weights) == (looped.n, looped.weights)
