"""Robust errors, and the default's choice of them. benchmarks/error_rates.py has the long runs."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.signal import lfilter

import streamreg as sr
from tests.oracles import by_block, by_row


def slow(rng, *shape):
    return lfilter([1], [1, -0.9], rng.normal(size=shape), axis=0)


def jackknife(design, y, w, groups=16):
    """By fitting again without each of so many equal stretches."""

    def fit(rows):
        return sm.WLS(y[rows], design[rows], w[rows]).fit().params

    stretch = np.arange(len(y)) * groups // len(y)
    steps = np.array([fit(stretch != k) - fit(stretch >= 0) for k in range(groups)])
    return (groups - 1) / groups * steps.T @ steps


@pytest.mark.parametrize("feed", [by_row, by_block])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_robust_covariance_is_the_jackknife_over_stretches(feed, intercept):
    rng = np.random.default_rng(0)
    X, w = slow(rng, 2560, 3) + 4, rng.uniform(0.5, 2, 2560)
    y = X.sum(axis=1) + slow(rng, 2560)
    summary = feed(sr.LinearRegression(fit_intercept=intercept), X, y, w).summary(cov="robust")
    expected = jackknife(sm.add_constant(X) if intercept else X, y, w)
    np.testing.assert_allclose(summary.cov, expected, rtol=1e-5)
    np.testing.assert_allclose(summary.p, 2 * stats.t.sf(np.abs(summary.t), summary.df))
    assert ((summary.df > 10) & (summary.df <= 15)).all()


def test_a_window_has_the_jackknife_of_its_own_rows():
    rng = np.random.default_rng(0)
    X, y = slow(rng, 3000, 2), slow(rng, 3000)
    summary = by_block(sr.LinearRegression(window=128), X, y).summary(cov="robust")
    expected = jackknife(sm.add_constant(X[-128:]), y[-128:], np.ones(128))
    np.testing.assert_allclose(summary.cov, expected, rtol=1e-4)


@pytest.mark.parametrize("feed", [by_row, by_block])
def test_inputs_far_from_zero_or_nearly_dependent_have_the_same_errors(feed):
    rng = np.random.default_rng(0)
    X, y = slow(rng, 2560, 3), slow(rng, 2560)
    hard = np.column_stack([X[:, 1], X[:, 1] + 1e-8 * X[:, 2], 1.7e9 + X[:, 0]])
    found = feed(sr.LinearRegression(), hard, y).summary().stderr
    expected = np.sqrt(jackknife(sm.add_constant(X), y, np.ones(2560)).diagonal())
    np.testing.assert_allclose(found[[3, 2]], expected[[1, 3]] * [1, 1e8], rtol=1e-4)


@pytest.mark.parametrize("options", [{}, {"half_life": 2000}, {"window": 2000}], ids=str)
def test_a_slow_placebo_is_seldom_significant(options):
    rng, found = np.random.default_rng(0), []
    for _ in range(100):
        model = by_block(sr.LinearRegression(**options), slow(rng, 3000, 1), slow(rng, 3000))
        found.append([model.summary(cov).p[1] < 0.05 for cov in ("auto", "classical")])
    by_default, by_textbook = np.mean(found, axis=0)
    assert by_default <= 0.09
    assert by_textbook > 0.25


@pytest.mark.parametrize("huber", [False, True])
def test_errors_match_the_spread_of_the_slope_under_noise_that_grows_with_x(huber):
    rng, scores = np.random.default_rng(0), []
    for _ in range(150):
        x, noise = rng.normal(size=(2, 1500))
        summary = by_block(sr.LinearRegression(huber=huber), x[:, None], x * noise).summary()
        scores.append(summary.t[1])
    # Student's t with 15 degrees of freedom has 1.07, and the textbook errors give over 1.7.
    assert 0.88 < np.std(scores) < 1.24


def test_independent_rows_of_equal_variance_keep_the_textbook_table():
    rng, kept = np.random.default_rng(0), 0
    for _ in range(100):
        X, y = rng.normal(size=(500, 4)), rng.normal(size=500)
        model = by_block(sr.LinearRegression(), X, y)
        kept += np.array_equal(model.summary().ci, model.summary(cov="classical").ci)
    assert kept >= 90


def test_the_table_says_which_errors_it_has_and_why():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1))
    cases = [
        (X, slow(rng, 1000), "auto", "robust", "times the textbook error for 'intercept'"),
        (X, slow(rng, 1000), "classical", "classical", "as asked"),
        (X, rng.normal(size=1000), "auto", "classical", "do not contradict them"),
        (X, rng.normal(size=1000), "robust", "robust", "as asked, from 16 segments"),
        (X[:50], slow(rng, 50), "auto", "classical", "too few rows"),
        (X[:3], slow(rng, 3), "robust", "classical", "too few segments"),
        (X, 0.1 + 0.3 * X[:, 0], "auto", "classical", "the fit is exact"),
    ]
    for rows, y, cov, cov_type, reason in cases:
        summary = by_block(sr.LinearRegression(), rows, y).summary(cov)
        assert summary.cov_type == cov_type
        assert f"({cov_type}): " in str(summary)
        assert reason in str(summary)


def test_a_feature_that_one_segment_alone_informs_keeps_an_error():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=2560), np.arange(2560) // 20 == 50])
    model = by_block(sr.LinearRegression(), X, rng.normal(size=2560))
    assert model.summary("robust").stderr[2] >= 0.99 * model.summary("classical").stderr[2]


def test_more_slopes_than_segments_have_no_joint_test():
    rng = np.random.default_rng(0)
    summary = by_block(sr.LinearRegression(), slow(rng, 3000, 25), slow(rng, 3000)).summary()
    assert np.isfinite(summary.p).all()
    assert np.isnan([summary.f, summary.f_p]).all()
    with pytest.raises(ValueError, match="test fewer"):
        summary.test(np.eye(26))


def test_the_robust_f_test_keeps_its_level():
    rng = np.random.default_rng(0)
    models = (
        by_block(sr.LinearRegression(), slow(rng, 2000, 6), slow(rng, 2000)) for _ in range(80)
    )
    assert sum(model.summary().f_p < 0.05 for model in models) <= 8


def test_small_noise_on_a_target_far_from_zero_is_still_checked():
    x, noise = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(2, 5000)))
    model = sr.LinearRegression()
    model.learn_many({"x": x}, 1.2e11 + 0.002 * noise)
    assert model.summary().cov_type == "robust"
