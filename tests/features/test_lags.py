import copy

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.ar_model import AutoReg

import streamreg as sr
from streamreg.features import Lags, Polynomial
from tests.features.streams import by_blocks, by_rows, frame, least_squares


def numbers(rows=120):
    X, y = frame(rows)
    return X[["rain", "temp"]] + 1000, y


@pytest.mark.parametrize("in_blocks", [False, True])
def test_a_copy_predicts_the_same_bits_whatever_the_order_of_the_columns(in_blocks):
    values = np.random.default_rng(0).normal(size=(60, 5))
    rows = [dict(zip("edcba", row, strict=True)) for row in values]
    model = Lags(2, columns=list("edcba")) | sr.LMS()
    for x in rows:
        assert copy.deepcopy(model).predict_one(x) == model.predict_one(x)
        if in_blocks:
            model.learn_many([x], [x["a"]])
        else:
            model.learn_one(x, x["a"])


@pytest.mark.parametrize("steps", [Lags(3), Polynomial(2) | Lags([1, 3])], ids=["alone", "second"])
@pytest.mark.parametrize("columns", [["ax", "x"], ["x", "ax"], ["ax", "bx", "ax"]], ids=str)
def test_blocks_equal_the_loop_when_columns_come_and_go(steps, columns):
    rng = np.random.default_rng(0)
    looped, blocked = (steps.clone() | sr.LMS() for _ in range(2))
    for names in columns:
        X = pd.DataFrame(3 + rng.normal(size=(8, len(names))), columns=list(names))
        y = rng.normal(size=8)
        predicted = blocked.predict_learn_many(X.to_dict("records"), y)
        np.testing.assert_allclose(predicted, by_rows(looped, X, y))
    assert blocked.weights == pytest.approx(looped.weights)


def test_target_lags_give_statsmodels_autoregression():
    y = np.random.default_rng(0).normal(size=200).cumsum()
    model = Lags(0, target=[1, 5]) | sr.LinearRegression()
    for value in y:
        model.learn_one({}, value)
    assert (model.feature_names, model.n, model.lead_in) == (["y[t-1]", "y[t-5]"], 195, 5)
    np.testing.assert_allclose([model.intercept, *model.coef], AutoReg(y, [1, 5]).fit().params)


def test_feature_lags_give_the_fit_of_shifted_columns():
    X, y = numbers()
    model = Lags(2, columns=["temp"]) | sr.LinearRegression()
    by_blocks(model, X, y, 1)
    columns = [X["rain"], X["temp"], X["temp"].shift(1), X["temp"].shift(2)]
    assert model.feature_names == ["rain", "temp", "temp[t-1]", "temp[t-2]"]
    expected = least_squares([column[2:] for column in columns], y[2:])
    np.testing.assert_allclose([model.intercept, *model.coef], expected, rtol=1e-7)


@pytest.mark.parametrize("row", [0, 1, 2, 40])
def test_no_target_reaches_its_own_prediction(row):
    X, y = numbers(60)
    changed, model = y + 100 * (np.arange(60) == row), Lags(1, target=2) | sr.LinearRegression()
    plain, other = (by_blocks(model.clone(), X, targets, 60) for targets in (y, changed))
    assert plain[: row + 1].tolist() == other[: row + 1].tolist()
    assert plain[-1] != other[-1]


def test_advancing_predicts_consecutive_rows_and_learns_nothing():
    X, y = numbers()
    model = Lags(1, columns="temp", target=1) | sr.LinearRegression()
    model.learn_many(X[:100], y[:100])
    coef = model.coef
    design = np.column_stack([X, X["temp"].shift(1), pd.Series(y).shift(1)])[100:]
    with pytest.raises(ValueError, match="need y"):
        model.predict_advance_many(X[100:])
    first = model.predict_advance_many(X[100:110], y[100:110])
    second, low, high = model.predict_advance_many(X[110:], y[110:], level=0.9)
    np.testing.assert_allclose([*first, *second], model.intercept + design @ coef)
    assert ((low < second) & (second < high)).all()
    assert (model.n, model.coef.tolist()) == (99, coef.tolist())


def test_several_targets_are_lagged_under_their_own_names():
    X, y = numbers(40)
    targets = pd.DataFrame({"up": y, "down": y[::-1]})
    rows, block, array = (Lags(0, target=1) | sr.MultiTargetRegression() for _ in range(3))
    for x, target in zip(X.to_dict("records"), targets.to_dict("records"), strict=True):
        rows.learn_one(x, target)
    assert block.predict_learn_many(X, targets).shape == (40, 2)
    assert block.feature_names == ["rain", "temp", "down[t-1]", "up[t-1]"]
    assert block.weights["up"] == pytest.approx(rows.weights["up"])
    assert array.predict_learn_many(X, targets.to_numpy()).shape == (40, 2)


def test_a_bare_array_of_declared_targets_is_lagged_under_their_names():
    X, y = numbers(40)
    model = Lags(0, target=1) | sr.MultiTargetRegression(target_names=["up", "down"])
    model.learn_many(X, np.column_stack([y, y[::-1]]))
    model.learn_one({"rain": 1.0, "temp": 1.0}, [1.0, 2.0])
    model.learn_one({"rain": 1.0, "temp": 1.0}, {"up": 1.0, "down": 2.0})
    model.learn_one({"rain": 1.0, "temp": 1.0}, {"up": 1.0, "down": 2.0})
    assert model.feature_names == ["rain", "temp", "down[t-1]", "up[t-1]"]


def test_a_key_that_comes_and_goes_was_zero_while_absent():
    X, y = numbers(60)
    X["rain"] *= (X.index > 20) & (X.index % 3 > 0)
    dense, sparse = (Lags(2) | sr.LinearRegression() for _ in range(2))
    by_rows(dense, X, y)
    for x, target in zip(X.to_dict("records"), y, strict=True):
        sparse.learn_one({name: value for name, value in x.items() if value}, target)
    assert sparse.weights == pytest.approx(dense.weights)


def test_the_warm_up_covers_the_rows_that_only_fill_the_lags():
    y = np.random.default_rng(0).normal(size=300)
    model = Lags(0, target=[1, 100]) | sr.LinearRegression()
    *_, last = sr.evaluate(model, (({}, value) for value in y), every=10)
    assert 180 < last.total.n <= 300 - 100 - 9


def test_a_lag_may_not_take_the_name_of_a_column():
    model = Lags(1) | sr.LinearRegression()
    with pytest.raises(ValueError, match="would both be named"):
        model.learn_one({"x": 1.0, "x[t-1]": 2.0}, 1.0)


@pytest.mark.parametrize("options", [{"lags": 0}, {"lags": -1}, {"target": [0]}, {"lags": 10**9}])
def test_a_lag_outside_the_past_is_refused(options):
    with pytest.raises(ValueError, match=r"lag|target"):
        Lags(**options)


def test_a_list_is_refused_as_the_name_of_the_target():
    with pytest.raises(ValueError, match=r"target_name is \['p', 'q'\]; expected one name"):
        Lags(target=1, target_name=["p", "q"])
