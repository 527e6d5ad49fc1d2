import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamreg as sr
from streamreg.features import OneHot
from streamreg.table import Labels, Table
from tests.features.streams import by_blocks, by_rows, frame, least_squares


def test_the_fit_is_that_of_pandas_dummies():
    X, y = frame()
    model = OneHot(["wind", "hour"]) | sr.LinearRegression()
    model.learn_many(X, y)
    design = pd.get_dummies(X, columns=["wind", "hour"], prefix_sep="=", dtype=float)
    fit = least_squares(design.to_numpy().T, y)
    assert set(model.feature_names) == set(design.columns)
    np.testing.assert_allclose(model.predict_many(X), fit[0] + design.to_numpy() @ fit[1:])


def test_categories_enter_by_first_row_and_not_by_code():
    text = {"c": Labels(np.array([2, 0, 2, 3], np.uint8), ["b", "unused", "z", "a"])}
    encoded = OneHot().transform_many(Table(("x",), np.ones((4, 1)), text))
    assert (encoded.names, encoded.sparse) == (("x", "c=z", "c=b", "c=a"), 3)
    assert encoded.values[:, 1:].argmax(axis=1).tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("size", [None, 1, 3, 7])
def test_categories_past_the_cap_are_other_and_counted(size):
    X, y = pd.DataFrame({"c": list("abcadcb")}), np.arange(7.0)
    model = OneHot(max_categories=2) | sr.LinearRegression()
    by_blocks(model, X, y, size) if size else by_rows(model, X, y)
    assert model.feature_names == ["c=a", "c=b", "c=<other>"]
    assert (model.steps[0].categories, model.steps[0].overflow) == ({"c": ["a", "b"]}, {"c": 3})
    assert model.predict_one({"c": "never seen"}) == pytest.approx((2 + 4 + 5) / 3)


def test_a_code_is_one_category_however_it_is_typed():
    step = OneHot("hr")
    for value in 3, 3.0, "3", np.int8(3), np.float32(3), np.str_("3"):
        assert step.transform_one({"hr": value}) == {"hr=3": 1.0}
    assert list(step.transform_many({"hr": [3, 2.5, -0.0]})) == ["hr=3", "hr=2.5", "hr=0"]


@pytest.mark.parametrize("value", [None, np.nan, 2**53 + 1, "x" * 1001, "<other>"])
def test_what_cannot_be_a_category_is_refused(value):
    step = OneHot(["c"])
    with pytest.raises(ValueError, match="'c"):
        step.learn_one({"c": value})
    with pytest.raises(ValueError, match="'c"):
        step.learn_many({"c": [value]})
    assert step.categories == {}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
def test_a_gap_in_a_text_column_is_named(make):
    with pytest.raises(ValueError, match=r"'c' is (None|nan) in row 1"):
        OneHot().learn_many(make({"c": ["a", None, "b"]}))


def test_a_misspelt_column_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'hour'"):
        OneHot(["huor"]).learn_one({"hour": 3})
    with pytest.raises(ValueError, match="Did you mean 'hour'"):
        OneHot(["huor"]).learn_many({"hour": [3]})


def test_a_column_may_not_change_between_numbers_and_text():
    model = OneHot() | sr.LinearRegression()
    model.learn_one({"temp": 1.0, "c": "a"}, 1.0)
    for x, name in [({"temp": "NA", "c": "a"}, "temp"), ({"temp": 1.0, "c": 2.0}, "c")]:
        with pytest.raises(ValueError, match=f"'{name}' holds"):
            model.learn_one(x, 1.0)
        with pytest.raises(ValueError, match=f"'{name}' holds"):
            model.learn_many([x], [1.0])


def test_a_transform_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="over 2 GiB"):
        OneHot(["id"], max_categories=20_000).transform_many({"id": np.arange(20_000)})
