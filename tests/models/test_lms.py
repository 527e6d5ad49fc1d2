import pickle

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

import streamreg as sr
from streamreg.table import Table
from tests.oracles import FEEDS, batch_fit, by_block, make_rows


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.parametrize(
    ("schedule", "power"), [(None, 0), ("constant", 0), ("inverse_sqrt", 0.5), ("inverse", 1)]
)
def test_the_textbook_rule_is_followed_to_the_letter(feed, schedule, power):
    X, y = make_rows(200, 3)
    w = np.random.default_rng(0).uniform(0.5, 2, 200)
    coef, intercept = np.zeros(3), 0.0
    for i, x in enumerate(X):
        step = 0.01 / (i + 1) ** power * w[i] * (y[i] - intercept - coef @ x)
        coef, intercept = coef + step * x, intercept + step
    model = feed(sr.LMS(learning_rate=0.01, normalize=False, schedule=schedule), X, y, w)
    np.testing.assert_allclose([*model.coef, model.intercept], [*coef, intercept], rtol=1e-11)


def test_a_diverging_textbook_rule_is_stopped_with_its_state_intact():
    X, y = make_rows(500, 3)
    model = sr.LMS(learning_rate=1.0, normalize=False)
    model.learn_one({"a": 1.0}, 1.0)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="learning_rate"):
        model.learn_many(dict(zip("abc", X.T, strict=True)), y)
    with pytest.raises(ValueError, match="learning_rate"):
        model.learn_one({"a": 1e90, "new": 1.0}, 0.0)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("features", [1, 10, 50])
def test_the_default_comes_close_to_least_squares(features, intercept):
    X, y = make_rows(60_000, features)
    if not intercept:
        X, y = X - X.mean(axis=0), y - y.mean()
    X = X * np.geomspace(1e-5, 1e5, features)
    level, slopes = batch_fit(X, y, intercept=intercept)
    predicted = sr.LMS(fit_intercept=intercept).predict_learn_many(X, y)
    assert np.std((y - predicted)[-10_000:]) < 1.03 * np.std((y - level - X @ slopes)[-10_000:])


@pytest.mark.parametrize("options", [{}, {"normalize": False, "learning_rate": 0.002}])
@pytest.mark.parametrize(("l1", "l2"), [(0.2, 0), (0, 0.5), (0.2, 0.5)])
def test_penalties_lead_to_the_batch_fit_with_true_zeros(options, l1, l2):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40_000, 8)) * [1, 2, 1, 1, 1, 1, 1, 1]
    y = X[:, :3] @ [2, -1, 1] + 0.5 * rng.normal(size=len(X))
    expected = ElasticNet(alpha=l1 + l2, l1_ratio=max(l1, 1e-9) / (l1 + l2)).fit(X, y).coef_
    coef = by_block(sr.LMS(l1=l1, l2=l2, **options), X, y).coef
    np.testing.assert_allclose(coef, expected, atol=0.1)
    assert np.count_nonzero(coef) == (3 if l1 else 8)


def test_an_absent_feature_pays_the_same_penalties_as_a_zero():
    rng = np.random.default_rng(2)
    options = {"normalize": False, "learning_rate": 0.01, "l1": 0.01, "l2": 0.1}
    sparse, dense = sr.LMS(**options), sr.LMS(**options)
    for row in rng.normal(size=(500, 4)) * (rng.random((500, 4)) < 0.2):
        sparse.learn_one({j: value for j, value in enumerate(row) if value}, 5 * row.sum())
        dense.learn_one(dict(enumerate(row)), 5 * row.sum())
    assert sparse.weights == pytest.approx(dense.weights, rel=1e-9)


def test_sparse_rows_over_a_million_features_learn_the_common_ones_beside_a_clock():
    rng, model = np.random.default_rng(3), sr.LMS()
    for i, common in enumerate(rng.integers(20, size=50_000).tolist()):
        rare = dict.fromkeys(range(100 + 20 * i, 120 + 20 * i), 1.0)
        model.learn_one({-1: 1.7e9 + i % 10, common: 1.0, **rare}, common + 0.5 * (i % 10))
    weights = model.weights
    assert len(weights) == 1_000_021
    assert weights[-1] == pytest.approx(0.5, abs=0.05)
    np.testing.assert_allclose([weights[j] - weights[0] for j in range(20)], range(20), atol=0.5)


def test_the_weights_reproduce_the_predictions_as_features_come_and_go():
    rng, model = np.random.default_rng(4), sr.LMS(l2=0.01)
    for i in range(600):
        x = {name: rng.normal(5) for name in "abcd" if i < 50 or rng.random() < 0.97}
        expected = model.intercept + sum(model.weights.get(k, 0) * v for k, v in x.items())
        assert model.predict_one(x) == pytest.approx(expected, abs=1e-9)
        model.learn_one(x, sum(x.values()))


def test_zeros_in_the_sparse_columns_of_a_table_are_absent_keys():
    X, y = make_rows(200, 1)
    X = np.column_stack([X, np.eye(3)[np.arange(200) % 3]])
    looped = sr.LMS()
    for row, target in zip(X, y, strict=True):
        looped.learn_one({k: v for k, v in zip("abcd", row, strict=True) if v}, target)
    assert by_block(sr.LMS(), Table(tuple("abcd"), X, sparse=3), y).weights == looped.weights


@pytest.mark.parametrize("tiny", [1e-17, 1e-30])
@pytest.mark.parametrize("first_row", [{"a": 0.0}, {"a": 0.0, "b": 0.0}])
def test_a_tiny_first_value_spoils_no_later_fit(tiny, first_row):
    rng, model = np.random.default_rng(5), sr.LMS()
    X = rng.normal(size=(3000, 2))
    X[0, 1] = tiny
    y = X.sum(axis=1) + 0.1 * rng.normal(size=3000)
    model.learn_one(first_row, 0.0)
    errors = y - model.predict_learn_many({"a": X[:, 0], "b": X[:, 1]}, y)
    assert np.abs(errors[2:]).max() < 5
    assert errors[-500:].std() < 0.11
