import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, Ridge, RidgeCV, lars_path
from sklearn.preprocessing import StandardScaler

import streamreg as sr
from streamreg.errors import ConvergenceWarning
from tests.oracles import FEEDS, SCORERS, batch_fit, batch_predictions, by_block, by_row, make_rows

SHAPES = [(300, 8), (20, 45), (6000, 25)]


def reference(X, y, w, l1, l2, intercept=True):
    if l1 == 0:
        return Ridge(alpha=l2, fit_intercept=intercept, solver="svd").fit(X, y, w)
    net = ElasticNet(alpha=(l1 + l2) / w.sum(), l1_ratio=l1 / (l1 + l2), fit_intercept=intercept)
    return net.set_params(tol=1e-14, max_iter=10**6).fit(X, y, w)


@pytest.mark.parametrize("feed", FEEDS[:2])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0.05), (0.3, 0), (0.02, 0), (0.2, 0.1)])
@pytest.mark.parametrize("shape", SHAPES)
def test_fit_and_zeros_are_those_of_scikit_learn(shape, l1, l2, intercept, feed):
    X, y = make_rows(*shape)
    w = np.random.default_rng(0).uniform(0.5, 2, len(y))
    l1, l2 = l1 * len(y), l2 * len(y)
    model = feed(sr.LinearRegression(l1=l1, l2=l2, fit_intercept=intercept), X, y, w)
    expected = reference(X, y, w, l1, l2, intercept)
    np.testing.assert_allclose(model.coef, expected.coef_, atol=1e-6)
    np.testing.assert_array_equal(model.coef == 0, expected.coef_ == 0)
    assert model.intercept == pytest.approx(expected.intercept_, abs=1e-6)


@pytest.mark.parametrize(("l1", "l2"), [(0, 30), (100, 0), (60, 30)])
def test_standardize_equals_scaling_first(l1, l2):
    X, y = make_rows(300, 6)
    X = np.column_stack([X * np.geomspace(1e-6, 1e6, 6), np.full(300, 0.1)])
    scaler = StandardScaler().fit(X)
    expected = reference(scaler.transform(X), y, np.ones(300), l1, l2)
    model = by_row(sr.LinearRegression(l1=l1, l2=l2, standardize=True), X, y)
    np.testing.assert_allclose(model.coef * scaler.scale_, expected.coef_, atol=1e-6)


@pytest.mark.parametrize(("l1", "l2"), [(0, 5), (5, 0)])
@pytest.mark.parametrize("memory", [{}, {"window": 40}, {"half_life": 25}])
def test_each_prediction_comes_from_the_penalised_fit_so_far(l1, l2, memory):
    X, y = make_rows(100, 5)
    predicted = sr.LinearRegression(l1=l1, l2=l2, **memory).predict_learn_many(X, y)
    for i in range(2, 100, 7):
        age = np.arange(i)[::-1]
        w = 0.5 ** (age / memory.get("half_life", np.inf)) * (age < memory.get("window", np.inf))
        expected = reference(X[:i], y[:i], w, l1, l2).predict(X[i : i + 1])[0]
        assert predicted[i] == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_lasso_is_optimal_on_dummies_copies_and_few_rows(seed):
    rng = np.random.default_rng(seed)
    X, y = make_rows(rng.choice([5, 12, 200]), 10, seed)
    X = np.column_stack([X, np.eye(4)[rng.integers(4, size=len(y))], X[:, 0], -X[:, 1] * 2])
    y = y + X[:, 10:14] @ [-9, -3, 3, 9]
    model = by_block(sr.LinearRegression(), X, y)
    for l1 in [1e-4, 10, 0.01, 1]:
        model.l1 = l1
        pull = X.T @ (y - model.predict_many(X))
        active = model.coef != 0
        np.testing.assert_allclose(pull[active], l1 * np.sign(model.coef[active]), atol=1e-8)
        assert np.abs(pull).max() <= l1 + 1e-8


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_the_lasso_path_passes_through_the_knots_of_lars(shape):
    X, y = make_rows(*shape)
    alphas, _, coef = lars_path(X - X.mean(axis=0), y - y.mean(), method="lasso")
    model = by_block(sr.LinearRegression(), X, y)
    path = model.path("l1", alphas[:-1] * len(y))
    np.testing.assert_allclose(path.coef, coef.T[:-1], atol=1e-6)
    np.testing.assert_allclose(path.intercept, y.mean() - path.coef @ X.mean(axis=0))
    default = model.path()
    assert not default.coef[0].any()
    assert default.coef[1].any()


def test_the_ridge_path_is_ridge_at_each_value():
    X, y = make_rows(50, 5)
    path = by_block(sr.LinearRegression(), X, y).path("l2")
    for l2, coef in zip(path.values[::9], path.coef[::9], strict=True):
        np.testing.assert_allclose(coef, Ridge(alpha=l2).fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize("shape", [(60, 20), (25, 40)])
def test_auto_l2_minimises_gcv(shape):
    X, y = make_rows(*shape, noise=4)
    centred = X - X.mean(axis=0)

    def gcv(l2):
        hat = centred @ np.linalg.solve(centred.T @ centred + l2 * np.eye(shape[1]), centred.T)
        hat += 1 / len(y)
        return np.sum((y - hat @ y) ** 2) / (len(y) - np.trace(hat)) ** 2

    model = by_block(sr.LinearRegression(l2="auto"), X, y)
    chosen = model.summary().l2
    assert gcv(chosen) <= min(map(gcv, np.geomspace(1, 1e4, 200))) * (1 + 1e-7)
    np.testing.assert_allclose(model.coef, RidgeCV([chosen]).fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize("shape", [(400, 20), (60, 100)])
def test_auto_l1_keeps_the_true_features_and_few_others(shape):
    rng = np.random.default_rng(1)
    X = rng.normal(size=shape)
    y = X[:, :3] @ [3, -2, 4] + 0.5 * rng.normal(size=len(X))
    model = by_block(sr.LinearRegression(l1="auto"), X, y)
    assert model.coef[:3].all()
    assert np.count_nonzero(model.coef) <= 8
    expected = reference(X, y, np.ones(len(y)), model.summary().l1, 0)
    np.testing.assert_allclose(model.coef, expected.coef_, atol=1e-6)


def test_penalties_can_change_in_mid_stream():
    X, y = make_rows(200, 4)
    model = by_row(sr.LinearRegression(l1=5), X[:100], y[:100])
    model.mutate({"l1": 0, "l2": 9.0})
    by_row(model, X[100:], y[100:])
    np.testing.assert_allclose(model.coef, Ridge(alpha=9).fit(X, y).coef_, atol=1e-10)
    with pytest.raises(AttributeError, match="window"):
        model.window = 10


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("l2", [0, 2.0])
@pytest.mark.parametrize("solver", ["qr", "svd", "cg", "gmres"])
def test_solvers_agree_on_a_well_posed_problem(solver, l2):
    X, y = make_rows(300, 30)
    model = by_block(sr.LinearRegression(solver=solver, l2=l2), X, y)
    np.testing.assert_allclose(model.coef, Ridge(alpha=l2).fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize("rows", [4, 100])
def test_svd_gives_the_minimum_norm_solution(rows):
    X, y = make_rows(rows, 6)
    X[:, 4] = X[:, 0] - 3 * X[:, 1]
    model = by_row(sr.LinearRegression(solver="svd"), X, y)
    np.testing.assert_allclose(model.coef, batch_fit(X, y)[1], atol=1e-10)


@pytest.mark.parametrize("score", SCORERS)
def test_svd_predicts_from_the_minimum_norm_fit_as_the_rank_fills(score):
    X, y = make_rows(40, 6)
    X[:20, 4] = X[:20, 0] - 3 * X[:20, 1]
    expected = [batch_predictions(X[:i], y[:i], at=X[i]) for i in range(2, 40)]
    predictions = score(sr.LinearRegression(solver="svd"), X, y)
    np.testing.assert_allclose(predictions[2:], expected, atol=1e-8)


@pytest.mark.parametrize("solver", ["cg", "gmres"])
def test_a_solver_that_does_not_converge_says_so_and_gives_the_direct_fit(solver):
    x = np.linspace(1, 2, 200)
    X, y = x[:, None] ** np.arange(1, 10), np.sin(20 * x)
    with pytest.warns(ConvergenceWarning, match=solver):
        coef = by_block(sr.LinearRegression(solver=solver), X, y).coef
    np.testing.assert_allclose(coef, by_block(sr.LinearRegression(), X, y).coef, rtol=1e-6)


@pytest.mark.parametrize(
    "options", [{"l1": -1}, {"l2": np.nan}, {"l2": "best"}, {"solver": "lu"}, {"huber": -1}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sr.LinearRegression(**options)
