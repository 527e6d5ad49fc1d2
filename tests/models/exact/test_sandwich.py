"""Standard errors under a half-life, against the sandwich of all the rows."""

from datetime import timedelta

import numpy as np
import pytest
from scipy import stats

import streamreg as sr


def stream(rows, seed=0):
    """Two steady inputs, and a dummy with no effect that is 1 in the last 20 rows."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(3, 2, (rows, 2)), np.arange(rows) >= rows - 20])
    return X, 1 + X[:, 0] + rng.normal(size=rows), rng.uniform(0.5, 2, rows)


def sandwich(X, decays, w, intercept=True):
    design = np.column_stack([np.ones(len(X)), X]) if intercept else X
    bread = np.linalg.inv(design.T @ (design * (decays * w)[:, None]))
    return bread @ (design.T @ (design * (decays**2 * w)[:, None])) @ bread


def decays_of(rows, half_life, window=np.inf):
    age = np.arange(rows)[::-1]
    return 0.5 ** (age / half_life) * (age < window)


def variances(summary):
    return summary.stderr**2 / summary.sigma2


def test_a_recent_dummy_with_no_effect_is_significant_in_one_run_of_twenty():
    significant = []
    for seed in range(1000):
        X, y, _ = stream(1000, seed)
        model = sr.LinearRegression(half_life=200)
        model.learn_many(X, y)
        significant.append(model.summary().p[-1] < 0.05)
    assert 0.035 < np.mean(significant) < 0.065


@pytest.mark.parametrize("method", ["learn_many", "predict_learn_many"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("half_life", "window"), [(200, None), (5, None), (100, 170)])
def test_errors_tests_and_intervals_are_those_of_the_sandwich(method, intercept, half_life, window):
    X, y, w = stream(12_000)
    X[::3, 2] = 1.0
    model = sr.LinearRegression(half_life=half_life, window=window, fit_intercept=intercept)
    getattr(model, method)(X, y, w)
    covariance = sandwich(X, decays_of(len(X), half_life, window or np.inf), w, intercept)
    summary = model.summary()
    assert variances(summary) == pytest.approx(covariance.diagonal(), rel=1e-8)
    wald = model.coef @ np.linalg.solve(covariance[-3:, -3:], model.coef)
    assert summary.f == pytest.approx(wald / 3 / summary.sigma2, rel=1e-8)
    row = np.array([1.0, 9.0, -4.0, 1.0])[-len(covariance) :]
    margin = stats.t.ppf(0.975, summary.df_resid) * np.sqrt(1 + row @ covariance @ row)
    width = np.ptp(model.predict_interval(row[-3:]))
    assert width == pytest.approx(2 * margin * np.sqrt(summary.sigma2), rel=1e-8)


@pytest.mark.parametrize("window", [None, 150])
def test_each_key_keeps_its_sandwich_through_new_features_and_a_save(window, tmp_path):
    X, y, w = stream(600)
    X[:300, 1] = 0.0
    model = sr.PerKey(sr.LinearRegression(half_life=50, window=window))
    for i, row in enumerate(X):
        x = {name: value for name, value in zip("abc", row, strict=True) if value}
        model.learn_one(x, y[i], w[i], key=i % 2)
        if i == 400:
            sr.save(model, tmp_path / "model")
            model = sr.load(tmp_path / "model")
    expected = sandwich(X[1::2], decays_of(300, 50, window or np.inf), w[1::2]).diagonal()
    assert variances(model.summary(key=1)) == pytest.approx(expected, rel=1e-8)


def test_merged_models_have_the_sandwich_of_both_streams():
    X, y, w = stream(900)
    X[:600, 0] += 5
    t = 1.7e9 + np.arange(900.0)
    first, second = (sr.LinearRegression(half_life=timedelta(seconds=200)) for _ in range(2))
    first.learn_many({"a": X[:600, 0], "b": X[:600, 1]}, y[:600], w[:600], t[:600])
    second.learn_many(dict(zip("abc", X[600:].T, strict=True)), y[600:], w[600:], t[600:])
    expected = sandwich(X, decays_of(900, 200), w).diagonal()
    assert variances(first.merge(second).summary(cov="classical")) == pytest.approx(
        expected, rel=1e-8
    )


def test_inputs_far_from_zero_or_nearly_dependent_have_sound_errors():
    X, y, w = stream(1000)
    gap = 1e-7 * np.random.default_rng(1).normal(size=1000)
    model = sr.LinearRegression(half_life=200)
    model.learn_many(np.column_stack([X[:, 2], 1e6 + X[:, 0], X[:, 1], X[:, 1] + gap]), y, w)
    plain = np.column_stack([X[:, 2], X[:, 0], X[:, 1], 1e7 * gap])
    expected, found = (
        sandwich(plain, decays_of(1000, 200), w).diagonal(),
        variances(model.summary(cov="classical")),
    )
    assert found[1:3] == pytest.approx(expected[1:3], rel=1e-5)
    assert found[4] == pytest.approx(1e14 * expected[4], rel=1e-5)


def test_only_a_half_life_adds_to_what_a_key_takes():
    def key_bytes(**options):
        model = sr.PerKey(sr.LinearRegression(**options))
        model.learn_one(np.ones(10), 1.0, key="a")
        return model._router.store.key_bytes

    assert key_bytes() < 1000 < key_bytes(half_life=50) < 2200
