import math
import pickle
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from streamreg import metrics

ORACLES = {
    metrics.MSE: sk.mean_squared_error,
    metrics.RMSE: sk.root_mean_squared_error,
    metrics.MAE: sk.mean_absolute_error,
    metrics.RMSLE: sk.root_mean_squared_log_error,
    metrics.MAPE: sk.mean_absolute_percentage_error,
    metrics.R2: sk.r2_score,
    metrics.MSPE: lambda y, p, sample_weight: np.average((1 - p / y) ** 2, weights=sample_weight),
    metrics.RSS: lambda y, p, sample_weight: np.sum(sample_weight * (y - p) ** 2),
    metrics.SMAPE: lambda y, p, sample_weight: np.average(
        2 * abs(y - p) / (abs(y) + abs(p)), weights=sample_weight
    ),
}
MINUTE = timedelta(minutes=1)
every_metric = pytest.mark.parametrize("kind", ORACLES)


def by_row(metric, *columns):
    for row in zip(*columns, strict=True):
        metric.update(*row)
        metric.get()
    return metric


def by_block(metric, *columns):
    metric.update_many(*columns)
    return metric


any_feed = pytest.mark.parametrize("feed", [by_row, by_block])


@any_feed
@every_metric
@pytest.mark.parametrize("half_life", [None, 30, MINUTE])
@pytest.mark.parametrize("window", [None, 70, MINUTE])
def test_the_value_is_the_batch_one_under_any_memory(feed, kind, half_life, window):
    rng = np.random.default_rng(0)
    y, predicted, w = rng.uniform(1, 9, (3, 500))
    t = 1.7e9 + np.arange(500) - rng.exponential(15, 500)
    metric = feed(kind(window=window, half_life=half_life), y, predicted, w, t)
    ages = {int: np.arange(500)[::-1], timedelta: (t.max() - t) / 60}
    if half_life:
        w = w * 0.5 ** (ages[type(half_life)] / (1 if half_life is MINUTE else half_life))
    if window:
        w = w * (ages[type(window)] < (1 if window is MINUTE else window))
    assert metric.get() == pytest.approx(ORACLES[kind](y, predicted, sample_weight=w), rel=1e-12)
    assert metric.n == np.count_nonzero(w)


def test_a_long_block_leaves_out_its_undefined_and_weightless_rows():
    rng = np.random.default_rng(0)
    y, predicted, w = rng.integers(0, 5, (3, 2001)).astype(float)
    y[w == 0] = 1e90
    mape, r2 = by_block(metrics.MAPE(), y, predicted, w), by_block(metrics.R2(), y, predicted, w)
    for metric, kept in [(mape, (w > 0) & (y > 0)), (r2, w > 0)]:
        expected = ORACLES[type(metric)](y[kept], predicted[kept], sample_weight=w[kept])
        assert (metric.get(), metric.n) == (pytest.approx(expected, rel=1e-12), kept.sum())
    assert mape.skipped == np.count_nonzero(y == 0)


@given(st.lists(st.tuples(*[st.floats(-9, 9)] * 2), min_size=1), st.integers(1, 6))
def test_a_window_is_right_after_every_row_and_after_pickling(rows, window):
    metric = metrics.MAE(window=window)
    for end, row in enumerate(rows, 1):
        metric.update(*row)
        metric = pickle.loads(pickle.dumps(metric)) if end % 4 == 0 else metric
        expected = np.mean([abs(y - p) for y, p in rows[:end][-window:]])
        assert metric.get() == pytest.approx(expected)


@any_feed
@pytest.mark.parametrize("kind", [metrics.RMSE, metrics.R2])
def test_a_huge_error_leaves_no_trace_in_a_window(feed, kind):
    y, predicted = np.random.default_rng(1).normal(size=(2, 231))
    y[130] = 1e9
    expected = ORACLES[kind](y[-100:], predicted[-100:])
    assert feed(kind(window=100), y, predicted).get() == pytest.approx(expected, rel=1e-13)


@any_feed
@pytest.mark.parametrize("window", [None, 1000])
def test_r2_keeps_its_digits_for_targets_near_1e9(feed, window):
    y, noise = np.random.default_rng(2).normal(size=(2, 5000))
    y, held = y + 1e9, slice(-(window or 0), None)
    expected = sk.r2_score(y[held], (y + noise / 2)[held])
    assert feed(metrics.R2(window=window), y, y + noise / 2).get() == pytest.approx(expected, 1e-12)


@any_feed
def test_weights_count(feed):
    assert feed(metrics.MAE(), [0, 0], [1, 10], [1, 100]).get() == pytest.approx(9.9109, abs=5e-5)
    y, predicted, w = [1, 2, 4, 8], [2, 2, 3, 9], [0.1] * 4
    expected = sk.r2_score(y, predicted, sample_weight=w)
    assert feed(metrics.R2(), y, predicted, w).get() == pytest.approx(expected)


@any_feed
@pytest.mark.parametrize("memory", [{}, {"window": 7}, {"half_life": 3}])
def test_a_constant_target_scores_one_if_met_and_else_zero(feed, memory):
    assert feed(metrics.R2(**memory), [0.1] * 20, [0.1] * 20).get() == 1
    assert feed(metrics.R2(**memory), [0.1] * 20, [0.2] * 20).get() == 0


@any_feed
@pytest.mark.parametrize(
    ("kind", "y", "predicted", "value", "skipped"),
    [
        (metrics.MAPE, [0, 2], [1, 1], 0.5, 1),
        (metrics.MSPE, [0, 2], [1, 1], 0.25, 1),
        (metrics.RMSLE, [-1, math.e - 1], [1, -5], 1, 1),
        (metrics.SMAPE, [0, 0], [0, 3], 1, 0),
    ],
)
def test_an_undefined_row_is_left_out_and_counted(feed, kind, y, predicted, value, skipped):
    metric = feed(kind(), y, predicted)
    assert (metric.get(), metric.skipped) == (pytest.approx(value), skipped)


@any_feed
@every_metric
@pytest.mark.parametrize("row", [(np.nan, 1, 1), (1, None, 1), (1, "1", 1), (1, 1, -1)])
def test_a_refused_row_leaves_the_metric_empty(feed, kind, row):
    metric = kind(window=5)
    with pytest.raises(ValueError, match="expected"):
        feed(metric, *[[value] for value in row])
    assert math.isnan(metric.get())
