"""Errors clustered by key, against statsmodels."""

from datetime import timedelta

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import streamreg as sr
from tests.models.test_fixed_effects import MINUTES, design, fitted, panel


def clustered(y, Z, w, key):
    return sm.WLS(y, Z, weights=w).fit(cov_type="cluster", cov_kwds={"groups": key}, use_t=True)


def per_key(template, X, y, w, t, key, **options):
    model = sr.PerKey(template, **options)
    model.learn_many(X, y, w, t, key=key)
    return model


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_pooled_fit_of_per_key_has_the_errors_of_statsmodels(fit_intercept):
    X, y, w, t, key = panel()
    model = per_key(sr.LinearRegression(fit_intercept=fit_intercept), X, y, w, t, key)
    model.learn_one(X[0], y[0], 0.0, key="weightless")
    summary = model.summary(cov="cluster", level=0.9)
    oracle = clustered(y, sm.add_constant(X) if fit_intercept else X, w, key)
    assert summary.cov_type == "cluster" and "12 keys" in str(summary)
    assert_allclose(summary.cov, oracle.cov_params(), rtol=1e-9)
    assert_allclose(summary.p, oracle.pvalues, rtol=1e-8)
    assert_allclose(summary.ci, oracle.conf_int(0.1), rtol=1e-9)
    assert_allclose([summary.f, summary.f_p], [oracle.fvalue, oracle.f_pvalue], rtol=1e-8)


def test_fixed_effects_have_the_errors_of_statsmodels_with_dummies():
    X, y, w, t, key = panel()
    summary = fitted(X, y, w, t, key, cluster=True).summary(cov="cluster")
    oracle = clustered(y, design(X, key), w, key)
    assert_allclose(summary.cov[1:, 1:], oracle.cov_params()[12:, 12:], rtol=1e-9)
    assert_allclose(summary.p[1:], oracle.pvalues[12:], rtol=1e-8)
    assert summary.f == pytest.approx(oracle.f_test(np.eye(15)[12:]).fvalue)
    mean_effect = oracle.t_test(np.append(np.bincount(key, w) / w.sum(), [0, 0, 0]))
    assert summary.stderr[0] == pytest.approx(mean_effect.sd.item())


def test_each_target_has_its_errors_and_an_aliased_column_has_none():
    X, y, w, t, key = panel()
    wide, targets = np.c_[X[:, :2], X[:, 0] - X[:, 1], X[:, 2]], {"p": y, "q": y * y}
    found = per_key(sr.MultiTargetRegression(), wide, targets, w, t, key).summary(cov="cluster")
    for name, target in targets.items():
        expected = np.insert(clustered(target, sm.add_constant(X), w, key).bse, 3, np.nan)
        assert_allclose(found[name].stderr, expected, rtol=1e-9)


@pytest.mark.parametrize("absorbs", [True, False])
def test_a_half_life_in_time_weighs_the_rows_and_counts_effective_rows_and_keys(absorbs):
    X, y, w, t, key = panel()
    if absorbs:
        model, Z = fitted(X, y, w, t, key, cluster=True, half_life=MINUTES), design(X, key)
    else:
        model = per_key(sr.LinearRegression(half_life=MINUTES), X, y, w, t, key)
        Z = sm.add_constant(X)
    d = 0.5 ** ((t.max() - t) / 180)
    plain = {"groups": key, "use_correction": False}
    oracle = sm.WLS(y, Z, weights=d * w).fit(cov_type="cluster", cov_kwds=plain)
    n, keys = (v.sum() ** 2 / (v @ v) for v in (d, np.bincount(key, d * w)))
    factor = keys / (keys - 1) * (n - 1) / (n - Z.shape[1])
    assert_allclose(model.summary(cov="cluster").stderr[1:], oracle.bse[-3:] * factor**0.5)


@pytest.mark.parametrize(
    ("template", "options", "message"),
    [
        (sr.LinearRegression(window=timedelta(days=1)), {}, "window"),
        (sr.LinearRegression(half_life=50), {}, "own rows"),
        (sr.LinearRegression(huber=True), {}, "Huber"),
        (sr.LMS(), {}, "exact model"),
        (sr.LinearRegression(), {"max_keys": 5}, "no room"),
        (sr.LinearRegression(), {"expire_after": 10}, "expired"),
    ],
)
def test_keys_that_do_not_add_up_to_the_pooled_model_are_refused(template, options, message):
    with pytest.raises(ValueError, match=message):
        per_key(template, *panel(), **options).summary(cov="cluster")


def test_one_key_is_no_sample_of_keys():
    X, y, w, t, _ = panel()
    model = per_key(sr.LinearRegression(), X, y, w, t, "only")
    assert np.isnan(model.summary(cov="cluster").stderr).all()
    with pytest.raises(ValueError, match="pooled"):
        model.summary("only", cov="cluster")
