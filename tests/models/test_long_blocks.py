"""Blocks long enough to go through matrix products."""

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from streamreg.table import Table
from tests.oracles import assert_batch_fit, batch_predictions, by_block, make_rows


def packed(values):
    records = np.zeros(len(values), [("flag", "u1"), ("values", "f8", values.shape[1:])])
    records["values"] = values
    return records["values"]


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "reversed": lambda values: values[::-1].copy()[::-1],
    "every other": lambda values: np.repeat(values, 2, axis=-1)[..., ::2],
    "packed records": packed,
}


@pytest.mark.parametrize("features", [1, 11, 13, 40])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_memory_layout_gives_the_batch_fit_and_its_predictions(layout, features):
    X, y = make_rows(20_011, features)
    w = np.random.default_rng(1).uniform(0, 2, len(y))
    model = by_block(sr.LinearRegression(), layout(X), layout(y), layout(w))
    assert_batch_fit(model, X, y, w)
    np.testing.assert_allclose(model.predict_many(layout(X)), batch_predictions(X, y, w), atol=1e-9)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_lms_learns_a_wide_block_as_it_does_dicts_in_reverse_order(layout):
    X, y = make_rows(300, 37)
    by_dicts = sr.LMS()
    for x, target in zip(X.tolist(), y, strict=True):
        by_dicts.learn_one(dict(reversed(list(enumerate(x)))), target)
    np.testing.assert_allclose(by_block(sr.LMS(), layout(X), y).coef, by_dicts.coef, atol=1e-11)


@pytest.mark.parametrize("offset", [0, 1.7e12])
@pytest.mark.parametrize("kind", [sr.LinearRegression, sr.LMS])
def test_a_long_block_is_predicted_as_its_rows_are_however_far_from_zero(kind, offset):
    X, y = make_rows(3000, 4)
    frame = pd.DataFrame(X + offset, columns=list("abcd"))
    model = by_block(kind(), frame, y)
    for block in (frame[list("dbca")], frame[list("ca")].assign(unknown=1.0)):
        expected = [model.predict_one(x) for x in block.to_dict("records")]
        np.testing.assert_allclose(model.predict_many(block), expected, rtol=1e-12, atol=1e-11)


def test_several_targets_are_predicted_each_by_its_own_fit():
    X, y = make_rows(3000, 4)
    Y = np.column_stack([y, X[:, 0] ** 2])
    expected = np.column_stack([batch_predictions(X, column) for column in Y.T])
    model = by_block(sr.MultiTargetRegression(), X, Y)
    np.testing.assert_allclose(model.predict_many(X), expected, atol=1e-9)


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1.0000001e100])
@pytest.mark.parametrize("row", [0, 500, 1000])
def test_one_bad_value_is_found_among_many(bad, row):
    X, y = make_rows(1001, 3)
    X[row, 2] = bad
    with pytest.raises(ValueError, match=f"feature 2 is .* in row {row};"):
        sr.LinearRegression().learn_many(X, y)


def test_values_at_the_limit_are_taken_though_their_squares_sum_past_it():
    X = np.tile([[1e100], [-1e100]], (500, 1))
    assert by_block(sr.LinearRegression(), X, X[:, 0] / 2).coef == pytest.approx([0.5])


def test_a_block_that_repeats_a_name_is_refused():
    with pytest.raises(ValueError, match="repeats a name"):
        sr.LMS().learn_many(Table(("a", "a"), np.ones((3, 2))), np.ones(3))
