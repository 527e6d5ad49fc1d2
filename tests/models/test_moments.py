import pickle

import numpy as np
import pytest

import streamreg as sr
from tests.oracles import FEEDS, make_rows


def by_rows(X, y, w):
    moments = sr.Moments()
    for row in zip(X, y, w, strict=True):
        moments.update(*row)
    return moments


def by_one_block(X, y, w):
    moments = sr.Moments()
    moments.update_many(X, y, w)
    return pickle.loads(pickle.dumps(moments))


def by_merging(X, y, w):
    return sr.Moments().merge(by_rows(X[:9], y[:9], w[:9])).merge(by_one_block(X[9:], y[9:], w[9:]))


@pytest.mark.parametrize("build", [by_rows, by_one_block, by_merging])
@pytest.mark.parametrize("targets", [3, slice(3, 5)])
def test_means_and_covariances_are_those_of_numpy(build, targets):
    data = make_rows(5000, 5)[0] + 1e9
    w = np.random.default_rng(0).uniform(0, 2, 5000)
    moments = build(data[:, :3], data[:, targets], w)
    mean = np.average(data - 1e9, axis=0, weights=w) + 1e9
    covariance = np.cov((data - 1e9).T, aweights=w, ddof=0)
    for actual, expected in [
        (moments.mean_x, mean[:3]),
        (moments.mean_y, mean[targets]),
        (moments.C_xx, covariance[:3, :3]),
        (moments.C_xy, covariance[:3, targets]),
        (moments.C_yy, covariance[targets, targets]),
        (moments.weight, w.sum()),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=1e-13, strict=True)


@pytest.mark.parametrize("feed", FEEDS)
def test_simple_regression_has_its_moments_as_floats(feed):
    X, y = make_rows(50, 1)
    x = X[:, 0]
    line = feed(sr.SimpleRegression(), x, y)
    figures = [line.slope, line.intercept, line.mean_x, line.mean_y, line.C_xx, line.C_xy]
    expected = [*np.polyfit(x, y, 1), x.mean(), y.mean(), x.var(), np.cov(x, y, ddof=0)[0, 1]]
    assert {type(figure) for figure in figures} == {float}
    np.testing.assert_allclose(figures, expected, rtol=1e-12)


def test_simple_regression_takes_one_input_only():
    line = sr.SimpleRegression()
    line.learn_one({"hours": 1}, 2)
    line.learn_one(2, 4)
    with pytest.raises(ValueError, match="'days' is another"):
        line.learn_one({"days": 1}, 2)
    assert line.weights == {"hours": 2}
