import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import streamreg as sr
from streamreg.features import Lags, OneHot, Polynomial, Terms


def records(count=150):
    """The first row has a gap in every column, before any step knows their kinds."""
    rng = np.random.default_rng(0)
    a, shop = rng.normal(size=count), rng.integers(3, size=count)
    b = a + shop + rng.normal(size=count)
    columns = {"a": a, "b": b, "shop": np.array(list("pqr"))[shop]}
    columns["y"] = a * b + 2 * shop + rng.normal(size=count)
    gaps = rng.random((4, count)) < 0.05
    gaps[:, 0] = True
    return {
        name: [None if gap else value for value, gap in zip(column.tolist(), lacking, strict=True)]
        for (name, column), lacking in zip(columns.items(), gaps, strict=True)
    }


def test_a_gap_in_a_pipeline_raises_by_default():
    for x in ({"a": None, "shop": "p"}, {"a": 1.0, "shop": None}):
        model = OneHot(["shop"]) | Polynomial(2) | sr.LinearRegression()
        with pytest.raises(ValueError, match="is None"):
            model.learn_one(x, 1.0)


@pytest.mark.parametrize(
    ("x", "formula"),
    [
        ({"a": 1.0, "b": None, "shop": "q"}, "y ~ a * shop + I(a**2)"),
        ({"a": 1.0, "shop": "q"}, "y ~ a * shop + I(a**2)"),
        ({"a": 1.0, "b": 2.0, "shop": None}, "y ~ a * b + I(a**2) + I(b**2)"),
        ({"b": 2.0}, "y ~ b + I(b**2)"),
    ],
)
def test_the_sub_model_lacks_all_that_is_made_from_a_gap(x, formula):
    frame = pd.DataFrame(records())
    model = OneHot() | Polynomial(2) | sr.LinearRegression(missing="impute")
    model.learn_many(frame.drop(columns="y"), frame["y"])
    expected = (
        smf.ols(formula, frame.dropna())
        .fit()
        .get_prediction(pd.DataFrame([x]))
        .conf_int(obs=True)[0]
    )
    assert_allclose(model.predict_interval(x), expected)
    assert_allclose(np.ravel(model.predict_interval_many([x])), expected)
    assert model.skipped == len(frame) - len(frame.dropna())
    assert sorted(model.steps[0].categories["shop"]) == ["p", "q", "r"]


def test_the_sub_model_lacks_every_piece_of_a_spline():
    frame = pd.DataFrame(records())
    model = Terms("spline(a,-1,0,1), b") | sr.LinearRegression(missing="impute")
    model.learn_many(frame[["a", "b"]], frame["y"])
    expected = (
        smf.ols("y ~ b", frame[["a", "b", "y"]].dropna())
        .fit()
        .get_prediction(frame[:1].assign(b=2))
    )
    assert_allclose(model.predict_interval({"b": 2.0}), expected.conf_int(obs=True)[0])


def test_a_gap_in_codes_for_categories_is_skipped():
    model = OneHot(["zone"]) | sr.LinearRegression(missing="skip")
    model.learn_many(pl.DataFrame({"zone": [1, None, 2, 1]}), [1.0, 50.0, 3.0, 1.0])
    assert (model.weights, model.skipped) == ({"zone=1": 0, "zone=2": pytest.approx(2)}, 1)
    assert np.isnan(model.predict_one({"zone": None}))


def test_the_rows_that_lag_a_gap_are_skipped_too():
    frame = pd.DataFrame(records())[["a", "y"]]
    model = Lags(1, target=1) | sr.LinearRegression(missing="skip")
    model.learn_many(frame[["a"]], frame["y"])
    fit = smf.ols("y ~ a + a.shift() + y.shift()", frame).fit()
    assert_allclose([model.intercept, *model.coef], fit.params)


@pytest.mark.parametrize("missing", ["skip", "impute"])
@pytest.mark.parametrize(
    "steps",
    [
        OneHot,
        lambda: OneHot() | Polynomial(2),
        lambda: Lags(1, target=2) | OneHot(),
        lambda: Terms("spline(a), b^2, b*shop, lag(y,1)"),
    ],
)
def test_a_block_equals_the_loop(steps, missing):
    X = records()
    y, expected = X.pop("y"), []
    loop, block = (steps() | sr.LinearRegression(missing=missing, l2=0.1) for _ in range(2))
    for x, target in zip(pl.DataFrame(X).to_dicts(), y, strict=True):
        expected.append(loop.predict_one(x))
        loop.learn_one(x, target)
    assert_allclose(block.predict_learn_many(pl.DataFrame(X), y)[20:], expected[20:])
    assert (block.n, block.skipped) == (loop.n, loop.skipped)
    assert block.weights == pytest.approx(loop.weights)


@pytest.mark.parametrize("size", [1, 7, 150])
def test_the_lead_in_counts_the_whole_rows_that_placed_a_splines_knots(size):
    frame = pd.DataFrame(records()).drop(columns="shop")
    model = Terms("a,spline(b)") | sr.LinearRegression(missing="skip")
    for start in range(0, len(frame), size):
        block = frame[start : start + size]
        model.learn_many(block[["a", "b"]], block["y"])
    assert model.lead_in == len(frame.dropna(subset="b").head(20).dropna()) < 20


def test_a_category_that_first_comes_in_a_skipped_row_enters_before_its_products():
    rows = [{"a": 1.0, "shop": "p"}, {"a": None, "shop": "q"}, {"a": 2.0, "shop": "q"}]
    loop, block = (OneHot() | Polynomial(2) | sr.LinearRegression(missing="skip") for _ in "ab")
    for x in rows:
        loop.learn_one(x, 1.0)
    block.learn_many(rows, np.ones(3))
    expected = ["a", "a^2", "shop=p", "a*shop=p", "shop=q", "a*shop=q"]
    assert loop.feature_names == block.feature_names == expected
