"""Factors wide enough for whole cache lines, for groups of rows, and to grow in place."""

import numpy as np
import pytest

import streamreg as sr
from streamreg.table import Table
from tests.oracles import assert_batch_fit, make_rows

ROWS, FEATURES = 1500, 37


def with_categories(X, y, w):
    """The last category first comes late, and one column is always aliased."""
    codes = np.random.default_rng(2).integers(20, size=ROWS) % np.repeat([19, 20], ROWS // 2)
    X[:, -20:] = np.eye(20)[codes]
    return [*range(FEATURES - 20), *(f"shop={k}" for k in range(20))]


def with_copy_that_departs(X, y, w):
    X[:1000, 9] = X[:1000, 3]


def with_outliers(X, y, w):
    X[700, 5], y[900], w[1100] = 1e9, 1e50, 1e12


def with_weights(X, y, w):
    w[:] = np.random.default_rng(1).uniform(0.5, 2, ROWS)
    w[803] = 0.0


CHANGES = [lambda *_: None, with_categories, with_copy_that_departs, with_outliers, with_weights]


@pytest.mark.parametrize("options", [{}, {"l2": 3.0}], ids=str)
@pytest.mark.parametrize("change", CHANGES)
def test_a_long_block_gives_the_same_bits_as_short_ones(change, options):
    (X, y), w = make_rows(ROWS, FEATURES), np.ones(ROWS)
    names = tuple(map(str, change(X, y, w) or range(FEATURES)))
    whole, in_parts = (sr.LinearRegression(feature_names=names, **options) for _ in range(2))
    expected = [
        in_parts.predict_learn_many(Table(names, X[rows]), y[rows], w[rows])
        for rows in np.split(np.arange(ROWS), 30)
    ]
    found = whole.predict_learn_many(Table(names, X), y, w)
    np.testing.assert_array_equal(found, np.concatenate(expected))
    np.testing.assert_array_equal(whole.coef, in_parts.coef)
    np.testing.assert_array_equal(whole.summary("robust").stderr, in_parts.summary("robust").stderr)


@pytest.mark.parametrize("features", [23, 24, 31, 32, 70])
def test_each_row_is_predicted_by_the_batch_fit_of_those_before_it(features):
    X, y = make_rows(600, features)
    model = sr.LinearRegression()
    predicted = model.predict_learn_many(np.asfortranarray(X), y)
    design = np.column_stack([np.ones(len(y)), X])
    for row in (300, 437, 599):
        expected = design[row] @ np.linalg.lstsq(design[:row], y[:row])[0]
        assert predicted[row] == pytest.approx(expected, abs=1e-10)
    assert_batch_fit(model, X, y)


@pytest.mark.parametrize("options", [{}, {"half_life": 200}, {"l2": 1.0}], ids=str)
def test_features_that_come_one_by_one_were_zero_before(options):
    X, y = make_rows(300, 45)
    X[np.arange(300)[:, None] < 3 * np.arange(45)] = 0.0
    targets = np.column_stack([y, X[:, 0] - y])
    growing, declared = sr.MultiTargetRegression(**options), sr.MultiTargetRegression(**options)
    for x, target in zip(X.tolist(), targets, strict=True):
        growing.learn_one({j: value for j, value in enumerate(x) if value}, target)
    declared.learn_many(X, targets)
    np.testing.assert_allclose(growing.coef, declared.coef, atol=1e-10)
    ours, theirs = (model.summary("classical")[1].stderr for model in (growing, declared))
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)
