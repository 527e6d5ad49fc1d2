import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear, nnls
from sklearn import linear_model

import streamreg as sr
from streamreg.features import OneHot


def rows(count=80, width=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, width)) @ rng.normal(size=(width, width)) + 2
    y = X @ rng.normal(size=width) - 7 + rng.normal(size=count)
    return X, y, rng.uniform(0.5, 2, count)


def fitted(X, y, w=None, **options):
    model = sr.LinearRegression(positive=True, **options)
    model.learn_many(X, y, w)
    return model


def by_scipy(X, y, w, intercept=True):
    means = [np.average(part, axis=0, weights=w) * intercept for part in (X, y)]
    coef = nnls((X - means[0]) * np.sqrt(w)[:, None], (y - means[1]) * np.sqrt(w))[0]
    return coef, means[1] - means[0] @ coef


@pytest.mark.parametrize("intercept", [True, False])
def test_the_coefficients_equal_scipys(intercept):
    for seed in range(40):
        X, y, w = rows(width=1 + seed % 12, seed=seed)
        model, (coef, level) = (
            fitted(X, y, w, fit_intercept=intercept),
            by_scipy(X, y, w, intercept),
        )
        assert_allclose([model.intercept, *model.coef], [level, *coef], rtol=1e-9, atol=1e-10)


def test_dependent_columns_and_few_rows_reach_the_least_residual():
    for seed in range(30):
        X, y, _ = rows(count=4 + seed, seed=seed)
        X = np.column_stack([X, X[:, 0], -X[:, 1], X[:, 2] + X[:, 3]])
        coef = fitted(X, y, fit_intercept=False).coef
        assert coef.min() >= 0
        # scipy 1.14's nnls does not converge on these.
        best = lsq_linear(X, y, (0, np.inf), "bvls", tol=1e-14).x
        assert np.linalg.norm(y - X @ coef) <= np.linalg.norm(y - X @ best) + 1e-8


@pytest.mark.parametrize(("l1", "l2"), [(0, 30.0), (40.0, 0), (40.0, 30.0)])
def test_penalties_equal_scikit_learns(l1, l2):
    X, y, w = rows()
    peer = linear_model.Ridge(l2, positive=True, tol=1e-14)
    if l1:
        alpha, share = (l1 + l2) / w.sum(), l1 / (l1 + l2)
        peer = linear_model.ElasticNet(
            alpha, l1_ratio=share, positive=True, tol=1e-13, max_iter=10**5
        )
    assert_allclose(fitted(X, y, w, l1=l1, l2=l2).coef, peer.fit(X, y, w).coef_, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"window": 30}, {"half_life": 20}])
def test_each_prediction_of_a_block_is_that_of_the_rows_before_it(options):
    X, y, w = rows(count=900)
    found = sr.LinearRegression(positive=True, **options).predict_learn_many(X, y, w)
    for i in range(40, 900, 43):
        ages = np.arange(i)[::-1]
        kept = 0.5 ** (ages / options.get("half_life", np.inf)) * (ages < options.get("window", i))
        coef, level = by_scipy(X[:i], y[:i], w[:i] * kept)
        assert_allclose(found[i], level + X[i] @ coef)


def test_each_key_and_each_target_is_held_to_the_bound():
    X, y, w = rows()
    keyed, several = sr.PerKey(sr.LinearRegression()), sr.MultiTargetRegression(positive=True)
    keyed.learn_many(X, y, w, key=np.arange(80) % 2)
    keyed.reconfigure(positive=True)
    coef, level = by_scipy(X[::2], y[::2], w[::2])
    assert_allclose(keyed.predict_many(X, key=0), level + X @ coef)
    several.learn_many(X, np.column_stack([y, -y]), w)
    assert_allclose(several.coef, [by_scipy(X, y, w)[0], by_scipy(X, -y, w)[0]], atol=1e-10)


def test_chosen_penalties_and_paths_keep_the_bound():
    X, y, _ = rows()
    model = fitted(X, y, l1="auto", l2="auto")
    assert model.coef.min() == model.path().coef.min() == model.path("l2").coef.min() == 0


def test_the_lowest_category_is_the_baseline():
    model = OneHot() | sr.LinearRegression(positive=True)
    model.learn_many({"shop": list("abcabc")}, [5, 1, 8, 7, 3, 10])
    assert model.weights == pytest.approx({"shop=a": 4, "shop=b": 0, "shop=c": 7})
    summary = model.summary()
    assert (summary.baselines, summary.aliased) == (["shop=b"], [])
    assert_allclose(summary.stderr, [1, 2**0.5, np.nan, 2**0.5])


def test_the_summary_has_the_bounded_fit_and_the_errors_of_all_the_features():
    X, y, _ = rows()
    summary, free = fitted(X, y).summary("classical"), sm.OLS(y, sm.add_constant(X)).fit()
    used = summary.coef[1:] > 0
    chosen = sm.OLS(y, sm.add_constant(X[:, used])).fit()
    assert 0 < used.sum() < 6
    assert_allclose(
        [summary.rss, summary.r2, summary.aic], [chosen.ssr, chosen.rsquared, chosen.aic]
    )
    stderr = free.bse * np.sqrt(chosen.scale / free.scale)
    assert_allclose([*summary.stderr, summary.f], [*stderr, free.fvalue])
    assert summary.ci[1:].min() == 0
    assert "Non-negative" in repr(summary)


def test_intervals_cover_a_feature_that_stands_in_for_one_at_the_bound():
    rng, truth, covered, predicted = np.random.default_rng(0), np.array([1, 0.3]), 0, 0
    for _ in range(200):
        X = rng.multivariate_normal([0, 0], [[1, 0.97], [0.97, 1]], 41)
        y = X @ truth + rng.normal(size=41)
        model = fitted(X[1:], y[1:])
        ci, (low, high) = model.summary().ci[1:], model.predict_interval(X[0])
        covered += (ci[:, 0] <= truth) & (truth <= ci[:, 1])
        predicted += low <= y[0] <= high
    assert min(*covered, predicted) >= 0.92 * 200


def test_a_solver_that_cannot_keep_the_bound_is_refused():
    with pytest.raises(ValueError, match="use 'qr'"):
        sr.LinearRegression(positive=True, solver="svd")


def test_fixed_effects_bound_the_slopes_and_leave_the_effects_free():
    X, y, _ = rows()
    keys, model = np.arange(80) % 4, sr.FixedEffects(positive=True)
    model.learn_many(X, y - 9 * keys, key=keys)
    within = [part - np.array([part[k::4].mean(axis=0) for k in keys % 4]) for part in (X, y)]
    coef, residual = nnls(*within)
    assert_allclose([*model.coef, model.summary().rss], [*coef, residual**2], atol=1e-10)
