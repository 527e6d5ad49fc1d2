"""Blocks long enough to go through matrix products."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from streamreg.table import Table
from tests.oracles import assert_batch_fit, batch_predictions, by_block, by_scored_block, make_rows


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
    frame = pd.DataFrame(X + offset, columns=list("abcd")).assign(b=1.0 * (y > y.mean()))
    model = by_block(kind(), frame, y)
    for block in (frame[list("dbca")], frame[list("cda")].assign(unknown=1.0)):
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


def changing_stream(change, rows=30_000):
    X, y = make_rows(rows, 5)
    late = slice(rows // 3, rows - 100)
    if change == "trend":
        X[:, 0] += 1.7e9 + np.arange(rows)
    elif change == "outlier":
        X[rows // 2, 1] = 1e9
    elif change == "stuck":
        X[late, 2] = 3.0
    elif change == "locked":
        X[late, 2] = X[late, 1]
    elif change == "shrinking":
        X[:, 3] *= np.geomspace(1, 1e-9, rows)
    elif change == "near dependent":
        X[:, 4] = X[:, 0] + 1e-5 * X[:, 4]
    elif change == "dummies":
        X[:, 2:] = np.eye(3)[np.random.default_rng(2).choice(3, rows, p=[0.9, 0.09, 0.01])]
    return X, y


CHANGES = ["none", "trend", "outlier", "stuck", "locked", "shrinking", "near dependent", "dummies"]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("half_life", [100, 5000, timedelta(seconds=300)])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_half_life_gives_the_weighted_batch_fit_and_the_loops_summary(
    change, half_life, weighted
):
    X, y = changing_stream(change)
    rng = np.random.default_rng(1)
    w = rng.integers(0, 4, len(y)).astype(float) if weighted else None
    t = 1.7e9 + np.arange(len(y)) - rng.exponential(20, len(y))
    ages = (
        (t.max() - t) / 300
        if isinstance(half_life, timedelta)
        else np.arange(len(y))[::-1] / half_life
    )
    weights = 0.5**ages * (w if weighted else 1)
    model, loop = (
        feed(sr.LinearRegression(half_life=half_life), X, y, w, t)
        for feed in (by_block, by_scored_block)
    )
    scales = np.sqrt(np.diag(np.cov(X.T, aweights=weights)))
    scaled = (X - X[-1]) / scales
    expected = batch_predictions(scaled[::-1], y[::-1], weights[::-1], at=scaled[-50:])
    np.testing.assert_allclose(model.predict_many(X[-50:]), expected, atol=1e-8)
    for each in (model, loop):
        each.learn_one(X[-1], y[-1], t=t[-1])
    ours, theirs = model.summary(), loop.summary()
    assert (model.n, ours.aliased) == (loop.n, theirs.aliased)
    for field in ("n", "stderr", "loglik"):
        np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), rtol=1e-7)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("features", [3, 10, 60])
def test_lms_gives_the_same_bits_by_a_long_block_as_by_rows(layout, features):
    X, y = make_rows(1500, features)
    w = np.random.default_rng(1).uniform(0, 2, len(y))
    w[600], y[1100] = 0.0, 1e4
    by_rows, in_one, expected = sr.LMS(), sr.LMS(), []
    for x, target, weight in zip(X, y, w, strict=True):
        expected.append(by_rows.predict_one(x))
        by_rows.learn_one(x, target, weight)
    np.testing.assert_array_equal(in_one.predict_learn_many(layout(X), y, w), expected)
    np.testing.assert_array_equal(in_one.coef, by_rows.coef)


def test_a_long_block_of_float32_is_predicted_as_its_float64_copy_is():
    X, y = make_rows(80_001, 10)
    model, narrow = by_block(sr.LinearRegression(), X[:99], y[:99]), X.astype(np.float32)
    expected = batch_predictions(X[:99], y[:99], at=narrow.astype(float))
    np.testing.assert_allclose(model.predict_many(narrow), expected, atol=1e-12)
    narrow[70_000, 2] = np.nan
    with pytest.raises(ValueError, match="in row 70000"):
        model.predict_many(narrow)
