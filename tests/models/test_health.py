"""An adaptive model's intervals and drift events."""

import math

import msgspec
import numpy as np
import pytest
from scipy.signal import lfilter

import streamreg as sr
from streamreg.features import Polynomial

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "skewed": lambda rng, n: rng.lognormal(0, 1.5, n),
    "autoregressive": lambda rng, n: lfilter([1], [1, -0.8], rng.normal(size=n)),
    "in spells": lambda rng, n: rng.normal(size=n) * np.exp(np.sin(np.arange(n) / 100)),
}


def stream(rows, noise="normal", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, X.sum(axis=1) + NOISES[noise](rng, rows)


def trained(X, y, w=None):
    model = sr.AdaptiveRegression(feature_names=["a", "b", "c"])
    model.learn_many(X, y, w)
    return model


@pytest.mark.parametrize("noise", ["cauchy", "in spells"])
def test_intervals_cover_at_any_level_through_drift_and_the_model_counts_the_same(noise):
    X, y = stream(3000, noise)
    y += 5 * X[:, 0] * (np.arange(3000) // 700 % 2)
    levels, model, hits = [0.4, 0.75, 0.95, 0.985], sr.AdaptiveRegression(), []
    for x, target in zip(X, y, strict=True):
        lows, highs = np.transpose([model.predict_interval(x, level) for level in levels])
        assert (highs[:-1] <= highs[1:]).all()
        if highs[2] < math.inf:
            hits.append((lows <= target) & (target <= highs))
        model.learn_one(x, target)
    np.testing.assert_allclose(np.mean(hits, axis=0), levels, atol=0.015)
    reported = np.array(hits)[:, 2]
    expected = 0.95, len(hits), reported[-1000:].mean(), reported.mean()
    assert msgspec.structs.astuple(model.coverage) == pytest.approx(expected)


def test_intervals_are_about_as_narrow_as_the_noise_allows():
    X, y = stream(6000)
    model, widths = trained(X[:1000], y[:1000]), []
    for start in range(1000, 6000, 50):
        low, high = model.predict_interval(X[start])
        widths.append(high - low)
        model.learn_many(X[start : start + 50], y[start : start + 50])
    assert np.mean(widths) == pytest.approx(2 * 1.96, rel=0.06)


def test_an_interval_is_infinite_until_the_rows_can_vouch_for_its_level():
    X, y = stream(50)
    assert trained(X[:10], y[:10]).coverage is None
    assert trained(X[:10], y[:10]).predict_interval(X[0]) == (-math.inf, math.inf)
    assert np.isfinite(trained(X, y).predict_interval(X[0])).all()
    assert trained(X, y).predict_interval(X[0], 0.99) == (-math.inf, math.inf)


def test_a_block_has_the_intervals_of_its_rows_and_weight_narrows_them():
    X, y = stream(300)
    model, w = trained(X, y, np.full(300, 7.0)), [7, 28, 0]
    low, high = model.predict_interval_many(X[:3], 0.9, w)
    rows = [model.predict_interval(x, 0.9, weight) for x, weight in zip(X[:3], w, strict=True)]
    assert list(zip(low, high, strict=True)) == rows
    usual = np.ptp(trained(X, y).predict_interval_many(X[:3], 0.9), axis=0)
    assert high - low == pytest.approx(usual * [1, 1 / 2, math.inf])


@pytest.mark.parametrize("level", [0, 1, 95, math.nan])
def test_a_level_must_be_a_probability(level):
    with pytest.raises(ValueError, match="expected a probability"):
        sr.AdaptiveRegression().predict_interval([1], level)


@pytest.mark.parametrize("noise", NOISES)
def test_at_most_one_false_alarm_in_100_000_stationary_rows(noise):
    assert len(trained(*stream(200_000, noise)).drifts) <= 2


@pytest.mark.parametrize("wandering", [0, 0.3])
def test_a_new_slope_is_one_prompt_event_that_names_its_feature(wandering):
    X, y = stream(4000)
    y += wandering * np.cumsum(np.random.default_rng(1).normal(size=4000))
    y[2000:] += 3 * X[2000:, 1]
    X[:, 0] *= 1e-6
    (event,) = (event for event in trained(X, y).drifts if event.row > 2000)
    assert event.row < 2080
    move = event.moved[0]
    assert (move.feature, move.before) == ("b", pytest.approx(1, abs=0.15))
    assert 2 < move.after < 5


def test_a_new_level_is_one_prompt_event_with_its_shift():
    X, y = stream(4000)
    y[2000:] -= 3
    (event,) = trained(X, y).drifts
    assert 2000 < event.row < 2030
    assert event.shift == pytest.approx(-3, abs=1)
    assert event.moved[0].effect < 1


@pytest.mark.parametrize(("start", "rows"), [(3000, 6000), (0, 30_000)])
def test_a_gradual_change_is_an_event(start, rows):
    X, y = stream(rows)
    y[start:] += np.linspace(0, 3, rows - start) * X[start:, 2]
    event = trained(X, y).drifts[0]
    assert (event.row > start, event.moved[0].feature) == (True, "c")


def test_snapshots_carry_coverage_and_the_latest_event_also_through_a_pipeline():
    X, y = stream(2000)
    y[1200:] += 4 * X[1200:, 0]
    rows = [({"a": x[0], "b": x[1]}, target) for x, target in zip(X, y, strict=True)]
    first, *_, last = sr.evaluate(Polynomial(2) | sr.AdaptiveRegression(), rows)
    assert first.drift is None
    published = msgspec.json.decode(msgspec.json.encode(last))
    assert 0.93 < published["coverage"]["rolling"] < 0.97
    assert published["drift"]["moved"][0]["feature"] == "a"
    assert next(sr.evaluate(sr.LinearRegression(), rows)).coverage is None
