import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor

import streamreg as sr
from tests.oracles import FEEDS, by_block, by_row, make_rows


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-300)


def assert_statsmodels_summary(summary, fit):
    for ours, theirs in [
        ("coef", "params"),
        ("stderr", "bse"),
        ("t", "tvalues"),
        ("p", "pvalues"),
        ("sigma2", "scale"),
        ("rss", "ssr"),
        ("r2", "rsquared"),
        ("adj_r2", "rsquared_adj"),
        ("f", "fvalue"),
        ("f_p", "f_pvalue"),
        ("loglik", "llf"),
        ("aic", "aic"),
        ("bic", "bic"),
    ]:
        assert_close(getattr(summary, ours), getattr(fit, theirs))
    assert_close(summary.ci, fit.conf_int())
    assert_close(summary.sigma2_mle, fit.ssr / fit.nobs)
    assert summary.rank == len(fit.params)


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.parametrize("window", [None, 60])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_summary_and_intervals_are_those_of_statsmodels(feed, window, weighted, intercept):
    X, y = make_rows(200, 4, noise=3)
    w = np.random.default_rng(0).uniform(0.2, 5, 200) if weighted else np.ones(200)
    model = feed(sr.LinearRegression(fit_intercept=intercept, window=window), X, y, w)
    design, held = sm.add_constant(X) if intercept else X, slice(-(window or 0), None)
    fit = sm.WLS(y[held], design[held], w[held]).fit()
    assert_statsmodels_summary(model.summary(cov="classical"), fit)
    expected = fit.get_prediction(design[:7], weights=w[:7]).conf_int(obs=True, alpha=0.1)
    assert_close([model.predict_interval(X[i], 0.9, w[i]) for i in range(7)], expected)
    assert_close(np.transpose(model.predict_interval_many(X[:7], 0.9, w[:7])), expected)


def test_a_constant_among_the_features_counts_as_the_intercept():
    X, y = make_rows(50, 2)
    X = np.column_stack([X, np.eye(2)[np.arange(50) % 2]])
    summary = by_block(sr.LinearRegression(fit_intercept=False), X, y).summary()
    assert_statsmodels_summary(summary, sm.OLS(y, X).fit())


def test_vif_and_partial_correlations_follow_their_definitions():
    X, y = make_rows(100, 4)
    summary, design = by_block(sr.LinearRegression(), X, y).summary(), sm.add_constant(X)
    for j in range(4):
        others = np.delete(design, j + 1, axis=1)
        residuals = [sm.OLS(column, others).fit().resid for column in (X[:, j], y)]
        assert_close(summary.partial_corr[j], np.corrcoef(residuals)[0, 1])
        assert_close(summary.vif[j], variance_inflation_factor(design, j + 1))


def test_an_aliased_column_is_named_and_left_out_of_the_tests():
    X, y = make_rows(80, 2)
    model = sr.LinearRegression()
    model.learn_many({"a": X[:, 0], "b": 2 * X[:, 0] + 1, "c": X[:, 1]}, y)
    summary, fit = model.summary(), sm.OLS(y, sm.add_constant(X)).fit()
    assert (summary.names, summary.aliased) == (["intercept", "a", "b", "c"], ["b"])
    assert_close(summary.stderr, np.insert(fit.bse, 2, np.nan))
    assert_close(summary.aic, fit.aic)
    assert "earlier columns: b" in str(summary)


@pytest.mark.parametrize("penalty", [{"l1": 5}, {"l2": 5}, {"l2": "auto"}])
def test_a_penalised_fit_has_its_own_residuals_and_no_p_values(penalty):
    X, y = make_rows(80, 3)
    model = by_block(sr.LinearRegression(**penalty), X, y)
    summary = model.summary()
    assert np.isnan([*summary.p, *summary.stderr, *summary.ci.ravel(), summary.f_p]).all()
    assert_close(summary.rss, np.sum((y - model.predict_many(X)) ** 2))
    assert "stderr" not in str(summary)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_with_too_few_rows_the_interval_is_everything(rows):
    model = by_block(sr.LinearRegression(), *make_rows(rows, 2))
    assert model.predict_interval([1, 2]) == (-np.inf, np.inf)
    assert np.isnan(model.summary().stderr).all()
    assert f"rank {rows}" in str(model.summary())


@pytest.mark.parametrize("options", [{}, {"half_life": 30}, {"window": 40}, {"huber": True}])
def test_intervals_cover_as_often_as_they_say(options):
    rng, truth = np.random.default_rng(1), np.array([5.0, 1.0, -2.0])
    targets, coefficients = [], []
    for _ in range(700):
        X = rng.normal(size=(410, 2))
        y = truth[0] + X @ truth[1:] + 20 * rng.normal(size=410)
        model = by_block(sr.LinearRegression(**options), X[:400], y[:400])
        low, high = model.predict_interval_many(X[400:])
        targets += list((low < y[400:]) & (y[400:] < high))
        low, high = model.summary().ci.T
        coefficients += list((low < truth) & (truth < high))
    assert 0.93 < np.mean(targets) < 0.97
    assert 0.93 < np.mean(coefficients) < 0.97


def test_names_stay_text_in_both_tables():
    model = sr.LinearRegression()
    model.learn_many({"<b>x</b>": [1, 2, 4], "\x1b[2J": [0, 1, 0]}, [1, 2, 3])
    assert "&lt;b&gt;x" in model.summary()._repr_html_()
    assert "\x1b" not in str(model.summary())


def test_regress_fits_any_column_on_any_others():
    X, y = make_rows(100, 4)
    moments = by_row(sr.LinearRegression(), X, y).moments
    for target, given, column, design in [
        ("y", [2, 0], y, X[:, [2, 0]]),
        (1, ["y", 3], X[:, 1], np.column_stack([y, X[:, 3]])),
    ]:
        expected = sm.OLS(column, sm.add_constant(design)).fit()
        assert_statsmodels_summary(moments.regress(target, given), expected)
    with pytest.raises(ValueError, match="no column 'z'"):
        moments.regress("z", [0])


@pytest.mark.parametrize("feed", FEEDS)
def test_several_targets_each_get_their_own_weighted_fit(feed):
    X, y = make_rows(9000, 3)
    rng = np.random.default_rng(2)
    Y = np.column_stack([y, X[:, 0] + rng.normal(size=len(y)), 2 * y])
    w = rng.uniform(0.5, 2, len(y))
    model = feed(sr.MultiTargetRegression(), X, Y, w)
    for k, summary in model.summary().items():
        fit = sm.WLS(Y[:, k], sm.add_constant(X), w).fit()
        assert_statsmodels_summary(summary, fit)
        assert_close(model.predict_many(X)[:, k], fit.fittedvalues)
        interval = fit.get_prediction(sm.add_constant(X)[:1], weights=1).conf_int(obs=True)[0]
        assert_close([side[k] for side in model.predict_interval(X[0])], interval)
