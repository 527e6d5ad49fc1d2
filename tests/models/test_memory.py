from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from streamreg.kernels.base import ring
from tests.oracles import (
    FEEDS,
    SCORERS,
    assert_batch_fit,
    batch_predictions,
    by_block,
    make_rows,
)

any_feed = pytest.mark.parametrize("feed", FEEDS)
MINUTE = timedelta(minutes=1)


@any_feed
def test_a_window_holds_only_the_new_slope(feed):
    x = np.random.default_rng(0).normal(size=150)
    model = feed(sr.LinearRegression(window=50), x[:, None], np.where(np.arange(150) < 100, x, -x))
    assert model.coef[0] == pytest.approx(-1, abs=1e-14)


@any_feed
@pytest.mark.parametrize("window", [8, 100, 1000])
@pytest.mark.parametrize("column", [0, 2, 3, 4])
def test_an_outlier_leaves_no_trace_in_a_window(feed, window, column):
    data = np.column_stack([*make_rows(3 * window + 8, 3), np.ones(3 * window + 8)])
    data[2 * window + 7, column] = 1e12
    model = feed(sr.LinearRegression(window=window), data[:, :3], data[:, 3], data[:, 4])
    assert_batch_fit(model, data[-window:, :3], data[-window:, 3])


@pytest.mark.parametrize("score", SCORERS)
@pytest.mark.parametrize("half_life", [None, 60])
def test_every_prediction_is_a_fresh_fit_of_the_window_as_categories_come_and_go(score, half_life):
    rng = np.random.default_rng(1)
    level = rng.choice(12, size=3000, p=[0.6, 0.3] + [0.01] * 10)
    X = np.column_stack([rng.lognormal(0, 3, 3000), np.eye(12)[level]])
    y, w = level + rng.normal(size=3000), rng.uniform(0.5, 2, 3000)
    predicted = score(sr.LinearRegression(window=150, half_life=half_life), X, y, w)
    decay = 0.5 ** (np.arange(149, -1, -1) / (half_life or np.inf))
    for i in range(150, 3000, 3):
        held = slice(i - 150, i)
        if level[i] in level[held]:
            expected = batch_predictions(X[held], y[held], w[held] * decay, at=X[i])
            assert predicted[i] == pytest.approx(expected, rel=1e-8, abs=1e-8)


def test_a_window_is_still_exact_after_two_million_rows():
    X, y = make_rows(2_000_003, 3)
    X[:, 0] += np.linspace(0, 1e4, len(y))
    model = by_block(sr.LinearRegression(window=100), X, y)
    assert_batch_fit(model, X[-100:], y[-100:])
    assert model.summary().n == 100


@any_feed
def test_a_half_life_gives_the_weighted_batch_fit(feed):
    X, y = make_rows(2000, 4)
    w = np.random.default_rng(2).uniform(0, 2, 2000)
    model = feed(sr.LinearRegression(half_life=70), X, y, w)
    assert_batch_fit(model, X, y, w * 0.5 ** (np.arange(2000)[::-1] / 70), tolerance=1e-11)


@any_feed
@pytest.mark.parametrize("column", [0, 1])
def test_a_half_life_finds_the_new_slope_once_an_outlier_is_spent(feed, column):
    x = np.random.default_rng(3).normal(size=7000)
    data = np.column_stack([x, np.where(np.arange(7000) < 600, x, -2 * x)])
    data[500, column] = 1e12
    model = feed(sr.LinearRegression(half_life=50), data[:, :1], data[:, 1])
    assert model.coef[0] == pytest.approx(-2, abs=1e-9)


@pytest.mark.parametrize("score", SCORERS)
@pytest.mark.parametrize("state", ["stuck", "stuck at zero", "equal", "locked"])
def test_inputs_that_stop_moving_for_300_000_rows_do_no_harm(score, state):
    rng = np.random.default_rng(4)
    X, still = rng.normal(size=(301_200, 3)), slice(1000, 301_000)
    held = {"stuck": 0.7, "stuck at zero": 0, "equal": X[still, 0], "locked": 0.3 * X[still, 0] + 1}
    X[still, 1] = held[state]
    y = X @ [1, 2, -1] + 0.1 * rng.normal(size=len(X))
    errors = np.abs(y - score(sr.LinearRegression(half_life=70), X, y))
    assert errors[still].max() < 0.6
    assert np.sqrt(np.mean(errors[still] ** 2)) < 0.102
    assert errors[301_000:].max() < 10
    assert errors[301_010:].max() < 0.45


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("half_lives", range(40, 120, 10))
def test_locked_inputs_may_part_at_any_stage_of_the_fading(half_lives, intercept):
    rng, parting = np.random.default_rng(6), 500 + 70 * half_lives
    X = rng.normal(size=(parting + 50, 3))
    X[500:parting, 1] = X[500:parting, 0]
    y = X @ [1, 2, 3] + 0.1 * rng.normal(size=len(X))
    predicted = sr.LinearRegression(half_life=70, fit_intercept=intercept).predict_learn_many(X, y)
    assert np.abs(y - predicted)[500:].max() < 10


START = datetime(2026, 3, 1, tzinfo=UTC)
SECONDS = [0, 1, 2, 100, 101]
DATETIMES = [START + timedelta(seconds=s) for s in SECONDS]


@any_feed
@pytest.mark.parametrize(
    "times",
    [
        [1.7e9 + s for s in SECONDS],
        DATETIMES,
        [t.astimezone(timezone(timedelta(hours=i))) for i, t in enumerate(DATETIMES)],
        pd.Series(DATETIMES).dt.tz_convert("Asia/Tokyo"),
        np.datetime64("2026-03-01", "ns") + np.array(SECONDS, "timedelta64[s]"),
    ],
)
def test_a_window_in_time_holds_the_recent_rows(feed, times):
    model = feed(sr.SimpleRegression(window=MINUTE), [0, 1, 2, 3, 4], [9, 0, 9, 1, 3], t=times)
    assert (model.slope, model.mean_x, model.n) == (pytest.approx(2), 3.5, 5)


@any_feed
@pytest.mark.parametrize("half_life", [None, 40, MINUTE])
@pytest.mark.parametrize("window", [None, 200, 3 * MINUTE])
def test_a_late_row_has_its_true_age(feed, half_life, window):
    X, y = make_rows(2500, 3)
    rng = np.random.default_rng(5)
    X[rng.integers(2500, size=10), 0] = 1e4
    t = 1.7e9 + np.arange(2500) - rng.exponential(5, 2500) - 500 * (rng.random(2500) < 0.02)
    ages = {int: np.arange(2500)[::-1], timedelta: (t.max() - t) * timedelta(seconds=1)}
    w = np.ones(2500)
    if half_life:
        w *= 0.5 ** (ages[type(half_life)] / half_life).astype(float)
    if window:
        w *= (ages[type(window)] < window).astype(float)
    model = feed(sr.LinearRegression(half_life=half_life, window=window), X, y, t=t)
    assert_batch_fit(model, X, y, w, tolerance=1e-7)


@pytest.mark.parametrize("score", SCORERS)
@pytest.mark.parametrize("gap", [3e3, 3e4, 3.2e7])
@pytest.mark.parametrize("option", ["half_life", "window"])
def test_after_a_long_gap_only_the_new_rows_count(score, option, gap):
    X, y = make_rows(200, 3)
    t = 1.7e9 + np.arange(200) + gap * (np.arange(200) >= 100)
    model = sr.LinearRegression(**{option: MINUTE if option == "half_life" else 2 * MINUTE})
    assert np.isfinite(score(model, X, y, t=t)).all()
    w = 0.5 ** ((t[-1] - t) / 60) if option == "half_life" else np.ones(200)
    assert_batch_fit(model, X[100:], y[100:], w[100:])


@pytest.mark.parametrize(
    ("t", "message"),
    [(None, "t is missing"), (1.7e12, "milliseconds"), (1.7e18, "nanoseconds"), ("noon", "noon")],
)
@any_feed
def test_a_missing_or_implausible_time_is_refused(feed, t, message):
    with pytest.raises(ValueError, match=message):
        feed(sr.LinearRegression(half_life=MINUTE), [[1]], [1], t=t and [t])


@pytest.mark.parametrize(
    "span", [0, -1, "soon", np.nan, True, timedelta(0), np.timedelta64(5, "ns")]
)
@pytest.mark.parametrize("option", ["half_life", "window"])
def test_a_span_must_be_positive(option, span):
    with pytest.raises(ValueError, match=option):
        sr.LinearRegression(**{option: span})


def test_a_window_too_large_for_memory_is_refused_at_once():
    with pytest.raises(ValueError, match="shorter window"):
        sr.LinearRegression(window=10**9)


def test_a_full_window_in_time_refuses_the_whole_block(monkeypatch):
    monkeypatch.setattr(ring, "MAX_WINDOW_BYTES", 100 * 5 * 8)
    X, y = make_rows(150, 1)
    model = by_block(sr.LinearRegression(window=MINUTE), X[:60], y[:60], t=1.7e9)
    with pytest.raises(ValueError, match="window is full at 100 rows"):
        model.learn_many(X[60:], y[60:], t=1.7e9)
    assert_batch_fit(model, X[:60], y[:60])
    assert by_block(model, X[60:], y[60:], t=1.8e9).n == 150
