import numpy as np
import pytest

import streamreg as sr
from tests.oracles import by_block

TRUTH = np.array([3.0, 1.0, -2.0, 0.5, 4.0, 0.0])


def draw(rng, rows):
    X = rng.normal(size=(rows, 5))
    return X, TRUTH[0] + X @ TRUTH[1:] + rng.normal(size=rows)


def squared_error(model):
    return np.sum((np.array([model.intercept, *model.coef]) - TRUTH) ** 2)


@pytest.mark.parametrize("kind", [sr.LinearRegression, sr.LMS])
@pytest.mark.parametrize("rows", [2000, 20_000])
@pytest.mark.parametrize("size", [20, 1e3, 1e6])
@pytest.mark.parametrize("signs", [[1], [-1, 1]])
def test_gross_outliers_at_most_double_the_error(kind, rows, size, signs):
    rng, clean, spoiled = np.random.default_rng(0), [], []
    for _ in range(20):
        X, y = draw(rng, rows)
        clean.append(squared_error(by_block(kind(), X, y)))
        y += size * rng.choice(signs, rows) * (rng.random(rows) < 0.05)
        spoiled.append(squared_error(by_block(kind(huber=True), X, y)))
    assert np.sqrt(np.mean(spoiled)) < 2 * np.sqrt(np.mean(clean))


@pytest.mark.parametrize("shift", [10, 1e4])
@pytest.mark.parametrize(
    "model",
    [
        sr.LinearRegression(huber=True, half_life=100),
        sr.LinearRegression(huber=True, window=300),
        sr.LMS(huber=True),
    ],
    ids=repr,
)
def test_a_true_shift_in_level_is_followed(model, shift):
    X, y = draw(np.random.default_rng(1), 9000)
    y[4000:] += shift
    assert by_block(model.clone(), X, y).intercept == pytest.approx(TRUTH[0] + shift, abs=0.3)


def test_without_forgetting_rows_after_a_shift_count_too():
    X, y = draw(np.random.default_rng(2), 20_000)
    y[2000:] += 50
    assert by_block(sr.LinearRegression(huber=True), X, y).intercept > 3 + 0.8 * 50


@pytest.mark.parametrize("share", [0.02, 0.3])
@pytest.mark.parametrize(
    "model",
    [
        sr.LinearRegression(huber=True, l2=1),
        sr.LinearRegression(huber=True, l1=5),
        sr.LMS(huber=True),
    ],
    ids=repr,
)
def test_a_rare_feature_with_a_large_effect_is_no_outlier(model, share):
    rng = np.random.default_rng(3)
    X = np.column_stack([rng.normal(size=20_000), rng.random(20_000) < share])
    X[:200, 1] = 0
    y = X @ [1, 500] + rng.normal(size=20_000)
    assert by_block(model.clone(), X, y).coef[1] == pytest.approx(500, rel=0.01)


def test_an_outlier_among_the_first_rows_is_soon_weighed_down():
    X, y = draw(np.random.default_rng(4), 35)
    y[3] = 1e6
    assert squared_error(by_block(sr.LinearRegression(huber=True), X, y)) < 1
