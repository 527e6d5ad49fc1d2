import pickle
from collections import OrderedDict
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import river
from river import checks, compose, datasets, evaluate, metrics, preprocessing

import streamreg as sr
from tests.oracles import assert_batch_fit, batch_predictions, by_block, make_rows

every_kind = pytest.mark.parametrize("kind", [sr.LinearRegression, sr.LMS, sr.AdaptiveRegression])
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


@pytest.mark.parametrize(
    "model",
    [
        sr.LinearRegression(),
        sr.LinearRegression(window=50, l2=1.0),
        sr.LinearRegression(l1=1.0, huber=True),
        sr.LMS(),
        sr.AdaptiveRegression(),
    ],
    ids=repr,
)
def test_river_checks_pass_but_for_the_one_that_drops_a_frames_columns(model):
    assert model._unit_test_skips() == {"check_learn_many_matches_learn_one"}
    checks.check_estimator(model)


@every_kind
def test_progressive_validation_of_a_river_pipeline_agrees_with_rivers_metric(kind):
    scores = [
        evaluate.progressive_val_score(
            datasets.TrumpApproval(), preprocessing.StandardScaler() | kind(), metric
        ).get()
        for metric in (sr.metrics.MAE(), metrics.MAE())
    ]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.skipif(river.__version__ < "0.24", reason="its pipelines drop the weights")
def test_a_river_pipeline_passes_on_weights_and_frames():
    X, y = make_rows(100, 3)
    frame, w = pd.DataFrame(X, columns=list("abc")), np.linspace(0.1, 2, 100)
    model = compose.Select("a", "b") | sr.LinearRegression()
    for i, x in enumerate(frame.to_dict("records")):
        model.learn_one(x, y[i], w=w[i])
    np.testing.assert_allclose(model.predict_many(frame), batch_predictions(X[:, :2], y, w))


@every_kind
def test_before_any_row_the_prediction_is_zero(kind):
    model = kind()
    assert (model.predict_one({"a": 1}), model.predict_one(x=[1, 2])) == (0.0, 0.0)
    assert model.predict_many(np.ones((2, 3))).tolist() == [0, 0]
    assert (model.weights, model.intercept, model.n, model.feature_names) == ({}, 0.0, 0, [])


@pytest.mark.parametrize("frame", FRAMES)
def test_frames_are_matched_by_name_and_give_their_own_series(frame):
    X, y = make_rows(60, 2)
    flag = X[:, 0] > 3
    model = sr.LinearRegression()
    model.learn_many(frame({"b": X[:30, 1], "c": flag[:30], "a": X[:30, 0]}), y[:30])
    second = frame({"c": flag[30:], "a": X[30:, 0], "b": X[30:, 1]})
    predicted = model.predict_learn_many(second, frame({"y": y[30:]})["y"])
    assert type(predicted) is type(second["a"])
    assert_batch_fit(model, np.column_stack([X[:, 1], flag, X[:, 0]]), y)


def test_a_pandas_result_keeps_the_index():
    frame = pd.DataFrame({"x": [1, 2, 3]}, index=list("abc"))
    model = by_block(sr.LinearRegression(), frame, [2, 4, 6])
    assert model.predict_many(frame).to_dict() == pytest.approx({"a": 2, "b": 4, "c": 6})
    assert model.predict_one(frame.loc["b"]) == pytest.approx(4)


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    ("column", "message"),
    [([1, None], "'b' is .* in row 1"), (["1", "2"], "'b' is '1'"), ([True, None], "'b' is ")],
)
def test_a_bad_cell_of_a_frame_is_named(frame, column, message):
    model = sr.LinearRegression()
    with pytest.raises(ValueError, match=message):
        model.learn_many(frame({"a": [1.0, 2.0], "b": column}), [1, 2])
    assert model.feature_names == []


@pytest.mark.parametrize("number", [int, np.float32, np.int8, Decimal, np.float64])
@pytest.mark.parametrize("mapping", [dict, OrderedDict])
def test_any_kind_of_number_and_mapping_is_a_row(number, mapping):
    model = sr.LinearRegression()
    for x in range(3):
        model.learn_one(x=mapping(x=number(x)), y=number(2 * x), w=number(2))
    assert model.weights == {"x": 2}


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8, bool])
def test_any_numeric_array_is_a_block(dtype):
    X, y = make_rows(5000, 6)
    X = np.round(X.clip(2, 9) - 2).astype(dtype)[::2, ::2]
    assert_batch_fit(by_block(sr.LinearRegression(), X, y[::2]), X, y[::2])


@pytest.mark.parametrize("letter", "aé字")
@pytest.mark.parametrize("length", range(1, 12))
def test_a_key_that_differs_from_the_last_in_one_letter_is_another_feature(letter, length):
    model = sr.LinearRegression()
    for x in (1.0, 2.0, 3.0):
        model.learn_one({letter * length: x}, 10 * x)
    for place in range(length):
        assert model.predict_one({letter * length: 5.0}) == pytest.approx(50)
        other = letter * place + chr(ord(letter) + 1) + letter * (length - place - 1)
        assert model.predict_one({other: 5.0}) == pytest.approx(0)


def test_key_order_is_irrelevant_and_absent_or_unknown_keys_are_zero():
    X, y = make_rows(300, 30)
    rng, model = np.random.default_rng(0), sr.LinearRegression()
    X[1:] *= rng.random((299, 30)) < 0.8
    for x, target in zip(X, y, strict=True):
        model.learn_one({f"x{j:02}": x[j] for j in rng.permutation(30) if x[j]}, target)
    assert_batch_fit(model, X, y)
    assert model.predict_one({"never seen": 5}) == pytest.approx(model.intercept)


@every_kind
def test_declared_names_fix_the_order_and_refuse_any_other_set(kind):
    model = kind(feature_names=["fare", "distance"])
    model.learn_one([1, 2], 3)
    model.learn_one({"distance": 1, "fare": 2}, 3)
    assert model.feature_names == model.clone().feature_names == ["fare", "distance"]
    for x, message in [
        ({"fare": 1}, "'distance' is missing"),
        ({"fair": 1, "distance": 1}, "Did you mean 'fare'"),
        ([1, 2, 3], "3 features; expected 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict_one(x)
        with pytest.raises(ValueError, match=message):
            model.learn_many([x], [1])


@every_kind
def test_names_and_bare_arrays_do_not_mix(kind):
    named, bare = by_block(kind(), {"a": [1]}, [1]), by_block(kind(), [[1]], [1])
    for model, x in [(named, [1]), (bare, {"a": 1})]:
        with pytest.raises(ValueError, match="feature_names="):
            model.predict_one(x)
        with pytest.raises(ValueError, match="feature_names="):
            model.learn_many([x], [1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [3]], [1, 2]), "differ in length"),
        (([[1], [2]], [1]), r"shape \(1,\); expected 2 values"),
        (([[1], [2]], [1, 2], [1, -1]), "weight w is -1.0 in row 1"),
        ((np.zeros((2, 2, 2)), [1, 2]), "rows by columns"),
        (([{"a": 1}, {"b": 1}], [1, 2]), "same keys"),
        ((pl.LazyFrame({"a": [1]}), [1]), "collect"),
    ],
)
def test_a_misshapen_block_is_refused_with_its_sizes(arguments, message):
    with pytest.raises(ValueError, match=message):
        sr.LinearRegression().learn_many(*arguments)


def test_past_2000_features_an_exact_model_names_the_column_and_points_to_lms():
    model = sr.LinearRegression()
    wide = {f"x{j:06}": 1.0 for j in range(100_000)}
    with pytest.raises(ValueError, match=r"'x002000'.*LMS"):
        model.learn_one(wide, 1)
    with pytest.raises(ValueError, match=r"feature 2000 .*LMS"):
        model.learn_many(np.ones((1, 2001)), [1])
    with pytest.raises(ValueError, match="LMS"):
        sr.LinearRegression(feature_names=wide)
    assert pickle.dumps(model) == pickle.dumps(sr.LinearRegression())


def test_merge_matches_features_by_name():
    X, y = make_rows(100, 3)
    X[:50, 2] = X[50:, 0] = 0
    first = by_block(sr.LinearRegression(), {"a": X[:50, 0], "b": X[:50, 1]}, y[:50])
    second = by_block(sr.LinearRegression(feature_names=["c", "b"]), X[50:, :0:-1], y[50:])
    assert_batch_fit(first.merge(second), X, y)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (sr.LinearRegression(l2=1), sr.LinearRegression(), "l2 is 1 and 0"),
        (sr.LinearRegression(half_life=5), sr.LinearRegression(half_life=5), "half_life in rows"),
        (*[sr.LinearRegression(window=timedelta(1))] * 2, "window"),
        (sr.LinearRegression(), sr.LMS(), "with a LMS"),
        (sr.LMS(), sr.LMS(), "order of all the rows"),
        (sr.AdaptiveRegression(), sr.AdaptiveRegression(), "order of all the rows"),
    ],
)
def test_what_cannot_merge_exactly_says_why(first, second, message):
    with pytest.raises(ValueError, match=message):
        first.merge(second)


def test_named_targets_come_back_by_name_from_rows_frames_and_merges():
    X, y = make_rows(40, 1)
    first, second = sr.MultiTargetRegression(), sr.MultiTargetRegression(target_names=["q", "p"])
    for x, target in zip(X[:20, 0], y[:20], strict=True):
        first.learn_one({"x": x}, {"q": -target, "p": target})
    frame = pd.DataFrame({"x": X[20:, 0]}, index=range(20, 40))
    second.learn_many(frame, pd.DataFrame({"p": y[20:], "q": -y[20:]}, frame.index))
    predicted, expected = first.merge(second).predict_many(frame), batch_predictions(X, y)[20:]
    np.testing.assert_allclose(predicted.loc[20:, ["p", "q"]].T, [expected, -expected])
    with pytest.raises(ValueError, match="target 'q' is missing"):
        first.learn_one({"x": 1}, {"p": 1})


def test_an_empty_list_is_an_empty_block():
    model = by_block(sr.LinearRegression(), {"a": [1, 2], "b": [0, 1]}, [1, 2])
    assert (len(model.predict_learn_many([], [])), len(model.predict_many([])), model.n) == (
        0,
        0,
        2,
    )


def test_a_subclass_keeps_options_of_its_own_and_must_call_init():
    class Tagged(sr.LinearRegression):
        def __init__(self, *, tag=None):
            if tag:
                super().__init__()
            self.tag = tag

    assert Tagged(tag="a").clone().tag == "a"
    with pytest.raises(AttributeError):
        Tagged().learn_one([1], 1)
