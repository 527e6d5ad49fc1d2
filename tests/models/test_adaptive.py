import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import streamreg as sr
from benchmarks.accuracy import read_streams

SLOPES = np.array([1.0, 2.0, 3.0, 4.0])


def stream(rows=2000, seed=0):
    """Features, and noise of variance 1."""
    values = np.random.default_rng(seed).normal(size=(rows, 5))
    return values[:, :4], values[:, 4]


def predictions(X, y, w=None):
    return sr.AdaptiveRegression().predict_learn_many(X, y, w)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.fixture(scope="module")
def real_streams(data_dir):
    def arrays(rows):
        return np.array([list(x.values()) for x, _ in rows]), np.array([y for _, y in rows])

    return [arrays(rows) for rows in read_streams(data_dir / "streams").values()]


def test_it_beats_rivers_best_setting_on_four_real_streams(real_streams):
    found = [rms((predictions(X, y) - y)[100:]) for X, y in real_streams]
    ratios = np.array(found) / [78.1, 3.77, 29.0, 0.233]
    assert ratios.max() < 1
    assert np.exp(np.log(ratios).mean()) < 0.85


def test_95_percent_intervals_cover_four_real_streams(real_streams):
    for X, y in real_streams:
        model = sr.AdaptiveRegression()
        model.learn_many(X, y)
        assert 0.93 < model.coverage.total < 0.97


@pytest.mark.parametrize("noise", [3, 0.1, 1e-5])
@pytest.mark.parametrize("features", [1, 5, 30])
def test_a_stationary_stream_costs_under_2_percent_over_least_squares(features, noise):
    rng = np.random.default_rng(features)
    X = rng.normal(size=(1000, features)) + rng.normal(size=(1000, 1))
    y = X @ rng.normal(size=features) + noise * rng.normal(size=1000)
    exact = sr.LinearRegression().predict_learn_many(X, y)
    assert rms((predictions(X, y) - y)[100:]) < 1.02 * rms((exact - y)[100:])


@pytest.mark.parametrize("poles", [[1.0], [0.8], [0.9, 0.5], [1.0, 0.7]])
def test_autoregressive_noise_is_predicted_nearly_as_by_one_who_knows_it(poles):
    X, shocks = stream(4000)
    y = X @ SLOPES + lfilter([1], np.poly(poles), shocks)
    assert rms((predictions(X, y) - y)[200:]) < 1.06 * rms(shocks[200:])


def test_a_cycle_that_no_feature_shows_is_found():
    X, noise = stream(4000)
    y = X @ SLOPES + 4 * np.tile(np.random.default_rng(1).normal(size=8), 500) + noise
    assert rms((predictions(X, y) - y)[2000:]) < 1.25


def test_slopes_that_turn_are_followed_as_well_as_by_the_best_half_life():
    X, noise = stream(4000)
    y = (X * SLOPES * np.sin(np.arange(4000)[:, None] / 300 + SLOPES)).sum(axis=1) + noise
    rivals = (sr.LinearRegression(half_life=2**k).predict_learn_many(X, y) for k in range(2, 9))
    assert rms((predictions(X, y) - y)[100:]) < 1.02 * min(rms((p - y)[100:]) for p in rivals)


def test_weights_and_intercept_give_every_prediction():
    X, noise = stream(400)
    model = sr.AdaptiveRegression()
    for values, y in zip(X, X @ SLOPES + np.cumsum(noise), strict=True):
        x = dict(zip("abcd", values, strict=True))
        linear = model.intercept + sum(w * x[name] for name, w in model.weights.items())
        assert model.predict_one(x) == pytest.approx(linear, abs=1e-10)
        model.learn_one(x, y)


@pytest.mark.parametrize("features", [1, 3, 10, 40])
def test_no_early_prediction_is_wild(features):
    for seed in range(50):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(80, features))
        y = 1000 + X @ rng.normal(size=features) + rng.normal(size=80)
        assert np.abs(predictions(X, y) - y)[1:].max() < 2 * np.ptp(y)


def test_scales_and_offsets_of_columns_and_target_change_nothing():
    X, noise = stream()
    y = X @ SLOPES + lfilter([1], [1, -0.8], noise)
    moved = predictions(X * [1e-12, 1e12, 1, -3] + [0, 0, 1.7e9, 0], 1e-6 * y + 1)
    np.testing.assert_allclose((moved[1:] - 1) * 1e6, predictions(X, y)[1:], atol=1e-3)


def test_a_key_that_comes_late_equals_a_column_that_was_zero():
    X, noise = stream(900)
    X[:500, 3] = 0
    y = X @ SLOPES + np.cumsum(noise)
    model, found = sr.AdaptiveRegression(), []
    for values, target in zip(X, y, strict=True):
        x = {name: value for name, value in zip("abcd", values, strict=True) if value}
        found.append(model.predict_one(x))
        model.learn_one(x, target)
    np.testing.assert_allclose(found, predictions(X, y), atol=1e-9)


def test_a_flag_that_wakes_late_costs_no_more_than_its_effect():
    X, _ = stream()
    X = np.column_stack([X[:, 0], np.arange(2000) >= 1000])
    errors = np.abs(predictions(X, X.sum(axis=1)) - X.sum(axis=1))
    assert errors[100:].max() < 1.1
    assert errors[1100:].max() < 1e-3


@pytest.mark.parametrize("first_move", [1e-30, 1e-9, 1e-3])
def test_a_stuck_feature_whose_first_move_is_tiny_causes_no_wild_prediction(first_move):
    X, noise = stream()
    X[:1000, 0], X[1000, 0] = 0, first_move
    errors = predictions(X, X @ SLOPES + noise) - X @ SLOPES
    assert np.abs(errors[1000:]).max() < 4
    assert rms(errors[1100:]) < 0.2


def test_dummies_twins_and_a_clock_stay_at_the_noise_level_on_a_long_stream():
    X, noise = stream(200_000)
    kind = np.random.default_rng(1).integers(3, size=len(X))
    clock = 1.7e9 + np.arange(len(X))
    X = np.column_stack([np.eye(3)[kind], X[:, 0], 32 + 1.8 * X[:, 0], clock])
    y = kind + X[:, 3] + 1e-4 * (clock - 1.7e9) + noise
    model = sr.AdaptiveRegression()
    assert rms((model.predict_learn_many(X, y) - y)[-50_000:]) < 1.01
    assert np.abs(model.coef).max() < 10


@pytest.mark.parametrize("size", [1e3, 1e12, 1e99])
@pytest.mark.parametrize("column", [2, 4], ids=["feature", "target"])
class TestGarbage:
    def errors(self, column, size, rows):
        X, noise = stream()
        data = np.column_stack([X, X @ SLOPES + noise])
        data[rows, column] = size
        return predictions(data[:, :4], data[:, 4]) - X @ SLOPES

    def test_a_lone_outlier_does_not_disturb_the_next_rows(self, column, size):
        assert np.abs(self.errors(column, size, [500, 1000])[1001:1100]).max() < 1

    @pytest.mark.parametrize(("start", "stop"), [(0, 1), (5, 6), (1000, 1003), (1000, 1030)])
    def test_garbage_at_the_start_or_in_a_burst_is_soon_forgotten(self, column, size, start, stop):
        assert rms(self.errors(column, size, slice(start, stop))[stop + 100 : stop + 500]) < 0.6


@pytest.mark.parametrize("jump", [5, 1e3, 1e9])
@pytest.mark.parametrize("noise_size", [0, 1])
def test_a_real_jump_is_not_mistaken_for_outliers(jump, noise_size):
    X, noise = stream()
    mean = noise_size * X @ SLOPES + jump * (np.arange(2000) >= 1000)
    errors = predictions(X, mean + noise_size * noise) - mean
    assert np.abs(errors[1012:]).max() < max(2, 0.02 * jump)
    assert rms(errors[1200:]) < 0.4


def test_row_weights_do_nearly_as_well_as_weighted_least_squares():
    X, noise = stream()
    w = np.random.default_rng(1).choice([1e-12, 0.1, 1, 30], len(X))
    y = X @ SLOPES + noise / np.sqrt(w)
    exact = sr.LinearRegression().predict_learn_many(X, y, w)
    ours, theirs = (rms((np.sqrt(w) * (p - y))[200:]) for p in (predictions(X, y, w), exact))
    assert ours < 1.02 * theirs


def test_a_row_of_weight_zero_is_only_counted():
    X, noise = stream(300)
    y, w = X @ SLOPES + noise, np.arange(300) % 3 > 0
    np.testing.assert_array_equal(predictions(X, y, 1.0 * w)[w], predictions(X[w], y[w]))


@given(st.integers(0, 10_000))
def test_extreme_values_and_weights_never_give_nan_and_are_outlived(seed):
    rng = np.random.default_rng(seed)
    odd = rng.random((300, 5)) < rng.choice([0.01, 0.3, 1])
    data = np.where(odd, rng.choice([0, 1e-300, 1e-55, 1e-9, 1e9, 1e99], (300, 5)), 1.0)
    data *= rng.uniform(-1, 1, (300, 5))
    model = sr.AdaptiveRegression()
    found = model.predict_learn_many(data[:, :3], data[:, 3], np.abs(data[:, 4]).clip(0, 1e50))
    assert np.isfinite([*found, *model.coef, model.intercept]).all()
    X, noise = stream(1500, seed)
    y = X[:, :3].sum(axis=1) + noise
    # As heavy as any before them, or they would rightly count for nothing.
    assert rms((model.predict_learn_many(X[:, :3], y, 1e50) - y)[-300:]) < 1.3


def test_a_copy_goes_on_with_the_same_intervals_and_events():
    X, noise = stream(3000)
    y = X @ SLOPES * np.repeat([1, -1, 1], 1000) + noise
    model = sr.AdaptiveRegression()
    model.learn_many(X[:2003], y[:2003])
    copy = pickle.loads(pickle.dumps(model))
    for each in model, copy:
        each.learn_many(X[2003:], y[2003:])
    assert (copy.drifts, copy.coverage) == (model.drifts, model.coverage)
    assert copy.predict_interval(X[0]) == model.predict_interval(X[0])
    assert [event.number for event in copy.drifts] == [1, 2]


def test_past_1000_features_it_names_the_column_and_points_to_lms():
    model = sr.AdaptiveRegression()
    with pytest.raises(ValueError, match=r"'x1000'.*1,000.*LMS"):
        model.learn_one({f"x{j:04}": 1.0 for j in range(1001)}, 1)
    assert pickle.dumps(model) == pickle.dumps(sr.AdaptiveRegression())


def test_under_per_key_each_key_has_the_fit_of_its_own_rows():
    X, noise = stream(600)
    keys = np.arange(600) % 2
    y = X @ SLOPES * (1 - 2 * keys) + noise
    model, alone = sr.PerKey(sr.AdaptiveRegression()), sr.AdaptiveRegression()
    model.learn_many(X, y, key=keys)
    alone.learn_many(X[1::2], y[1::2])
    assert model.predict_interval(X[0], key=1) == alone.predict_interval(X[0])
