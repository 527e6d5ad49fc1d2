import copy
import pickle
import tracemalloc
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import base, checks, compose, evaluate, linear_model, preprocessing

import streamreg as sr
from streamreg.features import Lags, OneHot, Pipeline, Polynomial, blocks
from streamreg.table import Labels, Table
from tests.features.streams import by_blocks, by_rows, frame, least_squares

STEPS = {
    "one-hot": lambda: OneHot(),
    "capped": lambda: OneHot(["wind", "hour"], max_categories=2),
    "powers": lambda: Polynomial(3) | OneHot(["hour", "wind"]),
    "interactions": lambda: OneHot(["wind", "hour"]) | Polynomial(3),
    "lags": lambda: Lags([1, 3], target=2) | Polynomial(2) | OneHot(["wind", "hour"]),
    "late lags": lambda: OneHot() | Polynomial(2, interaction_only=True) | Lags(1),
    "two lags": lambda: Lags(0, target=1) | OneHot() | Lags([2], columns=["temp"]),
}


@pytest.fixture(params=STEPS)
def model(request):
    return STEPS[request.param]() | sr.LinearRegression()


def saved(model):
    return pickle.dumps(pickle.loads(pickle.dumps(model)))


@pytest.mark.parametrize("size", [7, 120])
def test_blocks_equal_the_row_loop(model, size):
    X, y = frame()
    other = model.clone()
    np.testing.assert_allclose(
        by_blocks(other, X, y, size), by_rows(model, X, y), rtol=1e-6, atol=1e-7
    )
    assert other.feature_names == model.feature_names
    assert other._get_state() == model._get_state()
    assert [s._get_state() for s in other.steps] == [s._get_state() for s in model.steps]


@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_blocks_equal_the_row_loop_for_lms(steps):
    X, y = frame()
    rows, block = steps() | sr.LMS(), steps() | sr.LMS()
    np.testing.assert_allclose(by_blocks(block, X, y, 50), by_rows(rows, X, y), atol=1e-9)


def test_slicing_a_block_does_not_change_its_fit(model, monkeypatch):
    X, y = frame()
    w, sliced = pd.Series(np.linspace(1, 2, len(y)), index=X.index[::-1]), model.clone()
    X.index = w.index
    expected = model.predict_learn_many(X, y, w)
    monkeypatch.setattr(blocks, "SLICE_VALUES", 600)
    np.testing.assert_allclose(sliced.predict_learn_many(X, y, w), expected, rtol=1e-6, atol=1e-7)
    assert sliced.feature_names == model.feature_names


def test_predicting_equals_the_loop_and_changes_nothing(model):
    X, y = frame()
    model.learn_many(X, y)
    before, new = saved(model), X[:6].assign(wind=["NW", "S", "W", "SE", "S", "cv"])
    rows = new.to_dict("records")
    np.testing.assert_allclose(model.predict_many(new), [model.predict_one(x) for x in rows])
    intervals = np.column_stack(model.predict_interval_many(new, 0.9))
    np.testing.assert_allclose(intervals, [model.predict_interval(x, 0.9) for x in rows])
    assert saved(model) == before


@pytest.mark.parametrize("learned", [0, 30])
@pytest.mark.parametrize("fault", ["x", "y", "w", "length"])
def test_a_refused_block_changes_nothing(model, fault, learned, monkeypatch):
    monkeypatch.setattr(blocks, "SLICE_VALUES", 600)
    X, y = frame(60)
    model.learn_many(X[:learned], y[:learned])
    before, X, y, w = saved(model), X.assign(wind=X["wind"] + "!"), y.copy(), np.ones(60)
    X.loc[59, "temp"] = np.inf if fault == "x" else 0
    y[59], w[59] = np.nan if fault == "y" else 0, -1 if fault == "w" else 1
    with pytest.raises(ValueError, match=r"row"):
        model.learn_many(X, np.append(y, 0) if fault == "length" else y, w)
    assert saved(model) == before


@pytest.mark.parametrize("learned", [0, 30])
@pytest.mark.parametrize("wind", ["NW", "new"])
def test_a_refused_row_changes_nothing(model, learned, wind):
    X, y = frame(30)
    model.learn_many(X[:learned], y[:learned])
    before, x = saved(model), {"temp": 1.0, "rain": 2.0, "wind": wind, "hour": 1}
    for bad in None, np.nan, 1e200, [1.0, 2.0]:
        with pytest.raises(ValueError, match="'temp'"):
            model.learn_one({**x, "temp": bad}, 1.0)
        with pytest.raises(ValueError, match="target"):
            model.learn_one(x, bad)
    with pytest.raises(ValueError, match="weight"):
        model.learn_one(x, 1.0, w=-1)
    assert saved(model) == before


def test_an_error_in_a_later_slice_still_leads_to_its_row(monkeypatch):
    monkeypatch.setattr(blocks, "SLICE_VALUES", 29)
    x = np.ones(25)
    x[23] = 1e60
    with pytest.raises(ValueError, match=r"from row 20 of the block, feature 'x0\^2' .* in row 3"):
        (Polynomial(2) | sr.LinearRegression()).learn_many(x, np.ones(25))


@pytest.mark.parametrize("learned", [1, 60])
def test_a_saved_pipeline_goes_on_bit_for_bit(model, learned, tmp_path):
    X, y = frame(80)
    model.learn_many(X[:learned], y[:learned])
    sr.save(model, tmp_path / "model", position={"line": 7})
    twins = [
        sr.load(tmp_path / "model"),
        copy.deepcopy(model),
        model.clone(include_attributes=True),
    ]
    assert twins[0].position == {"line": 7}
    expected = by_blocks(model, X[learned:], y[learned:], 80)
    for twin in twins:
        assert by_blocks(twin, X[learned:], y[learned:], 80).tolist() == expected.tolist()


@pytest.mark.parametrize("steps", ["one-hot", "interactions"])
def test_merged_halves_equal_the_whole(steps):
    X, y = frame(400)
    X.loc[300:, "wind"] = "late"
    whole, first, second = (STEPS[steps]() | sr.LinearRegression(l2=1.0) for _ in range(3))
    whole.learn_many(X, y)
    first.learn_many(X[:200], y[:200])
    second.learn_many(X[200:], y[200:])
    assert first.merge(second).weights == pytest.approx(whole.weights)
    assert first.steps[0].categories == whole.steps[0].categories


@pytest.mark.parametrize(
    ("ours", "theirs", "reason"),
    [
        (OneHot(max_categories=3), OneHot(max_categories=3), "over 3 categories"),
        (OneHot() | Lags(1), OneHot() | Lags(1), "lags depend"),
        (OneHot() | Polynomial(2), OneHot() | Polynomial(3), "degree=3"),
    ],
)
def test_a_merge_that_would_not_be_exact_is_refused(ours, theirs, reason):
    first, second = ours | sr.LinearRegression(), theirs | sr.LinearRegression()
    first.learn_many({"c": ["a", "b"]}, [1, 2])
    second.learn_many({"c": ["c", "d"]}, [1, 2])
    before = saved(first)
    with pytest.raises(ValueError, match=reason):
        first.merge(second)
    assert saved(first) == before


@pytest.mark.parametrize(
    ("step", "first", "second"),
    [
        (Polynomial(2), {"a*b": 1.0}, {"a": 1.0, "b": 2.0}),
        (OneHot(), {"c=x": 1.0}, {"c": "x"}),
        (OneHot(), {"a=b": "c"}, {"a": "b=c"}),
    ],
)
def test_two_features_never_share_a_name(step, first, second):
    for rows in [first, second], [second, first], [{"z": 1.0}, first | second]:
        model = step.clone() | sr.LinearRegression()
        model.learn_one(rows[0], 1.0)
        with pytest.raises(ValueError, match="would both be named"):
            model.learn_one(rows[1], 1.0)
        with pytest.raises(ValueError, match="would both be named"):
            model.learn_many([rows[1]], [1.0])


def test_a_block_of_many_categories_takes_bounded_memory():
    rows = 20_000  # All at once, its one-hot columns would take 3.2 GB.
    ids = Labels(np.arange(rows), [str(k) for k in range(rows)])
    model = OneHot(max_categories=rows) | sr.LMS()
    tracemalloc.start()
    model.learn_many(Table((), np.empty((rows, 0)), {"id": ids}), np.ones(rows))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.feature_names) == rows
    assert peak < 80e6


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_gives_its_own_librarys_results(make):
    columns = {"c": ["a", "b", "a", "b"], "x": [1.0, 2.0, 3.0, 5.0]}
    X, model = make(columns), OneHot() | sr.LinearRegression()
    model.learn_many(X, [2, 14, 6, 20])
    predictions, encoded = model.predict_many(X), OneHot().transform_many(X)
    np.testing.assert_allclose(np.asarray(predictions), [2, 14, 6, 20])
    assert type(predictions) is type(X["x"])
    assert type(encoded) is type(X)
    assert np.asarray(encoded["c=b"]).tolist() == [0, 1, 0, 1]


def test_bare_arrays_are_named_by_place_and_never_mixed_with_names():
    X = np.random.default_rng(0).normal(size=(20, 2))
    model = Polynomial(2) | sr.LinearRegression()
    model.learn_many(X, X[:, 0] * X[:, 1])
    assert model.weights["x0*x1"] == pytest.approx(1)
    assert model.predict_one([3, 4]) == pytest.approx(12)
    with pytest.raises(ValueError, match="has 3 features; expected 2"):
        model.predict_one([1, 2, 3])
    with pytest.raises(ValueError, match="bare arrays"):
        model.predict_one({"a": 1.0, "b": 2.0})
    named = Polynomial(2) | sr.LinearRegression()
    named.learn_one({"a": 1.0, "b": 2.0}, 1.0)
    with pytest.raises(ValueError, match="by name"):
        named.predict_many(X)


def test_the_estimators_interface_is_that_of_the_pipeline():
    X, y = frame()
    model = OneHot() | (Polynomial(2) | sr.LinearRegression(half_life=timedelta(hours=1)))
    bare = model.estimator.clone()
    t = 1.7e9 + 60 * np.arange(len(y))
    model.learn_many(X, y, t=t)
    table = Table(
        ("hour", "rain", "temp"), X[["hour", "rain", "temp"]].to_numpy(), sr.frames.as_table(X).text
    )
    bare.learn_many((OneHot() | Polynomial(2)).transform_many(table), y, t=t)
    for each in model, bare:
        each.reconfigure(l2=3.0)
    assert (model.n, model.weights, model.intercept) == (120, bare.weights, bare.intercept)
    assert model.summary().r2 == bare.summary().r2
    assert model.coef.tolist() == bare.coef.tolist()
    assert model.moments.C_xx.tolist() == bare.moments.C_xx.tolist()
    assert model.path("l2", [1.0]).coef.tolist() == bare.path("l2", [1.0]).coef.tolist()
    assert model.input_names == ["hour", "rain", "temp", "wind"]
    fresh = model.clone({"l2": 5.0, "Polynomial": {"degree": 3}})
    assert (fresh.n, fresh.estimator.l2, fresh.steps[1].degree) == (0, 5.0, 3)
    assert fresh.steps[0].categories == {}


def test_keys_reach_the_estimator_with_their_rows(monkeypatch):
    monkeypatch.setattr(blocks, "SLICE_VALUES", 100)
    X, y = frame()
    keys, X = X["wind"].where(X["wind"] == "NW", "rest"), X[["rain", "temp"]]
    rows, block = (Polynomial(2) | sr.PerKey(sr.LinearRegression()) for _ in range(2))
    for x, target, key in zip(X.to_dict("records"), y, keys, strict=True):
        rows.learn_one(x, target, key=key)
    block.learn_many(X, y, key=keys)
    rain, temp = X["rain"][keys == "rest"], X["temp"][keys == "rest"]
    expected = least_squares([rain, temp, rain**2, rain * temp, temp**2], y[keys == "rest"])
    for model in rows, block:
        np.testing.assert_allclose(model.summary("rest").coef, expected)
        assert model.predict_one({"rain": 0, "temp": 0}, key="rest") == pytest.approx(expected[0])
    with pytest.raises(ValueError, match="mix the rows"):
        (Lags(1) | sr.PerKey(sr.LinearRegression())).learn_one({"x": 1.0}, 1.0, key="a")


def test_it_is_a_river_estimator():
    X, y = frame()
    model = OneHot() | Polynomial(2) | sr.LinearRegression(l2=1.0)
    assert isinstance(model, Pipeline) and isinstance(model, base.Regressor)
    expected = np.abs(by_rows(model.clone(), X, y) - y).mean()
    rows = zip(X.to_dict("records"), y, strict=True)
    score = evaluate.progressive_val_score(rows, model, sr.metrics.MAE())
    assert score.get() == pytest.approx(expected)


def test_it_passes_rivers_checks():
    checks.check_estimator(Polynomial(1) | sr.LinearRegression(l2=1.0))


def test_steps_mix_with_rivers_on_either_side():
    X, y = frame()
    ours = OneHot() | Lags(0, target=1) | Polynomial(2) | sr.LinearRegression(l2=1.0)
    select = compose.Select("temp", "rain", "wind", "hour")
    for mixed in [
        select | OneHot() | Lags(0, target=1) | Polynomial(2) | sr.LinearRegression(l2=1.0),
        OneHot()
        | Lags(0, target=1)
        | preprocessing.StandardScaler()
        | linear_model.LinearRegression(),
    ]:
        assert isinstance(mixed, compose.Pipeline)
        assert np.isfinite(by_rows(mixed, X, y)).all()
        assert mixed.transform_one(X.iloc[0].to_dict()).keys() >= {"y[t-1]", f"wind={X['wind'][0]}"}
    inside = select | ours
    assert by_rows(inside, X, y).tolist() == by_rows(ours.clone(), X, y).tolist()


def test_blocks_in_rivers_pipeline_equal_ours():
    X, y = frame()
    ours = OneHot() | Polynomial(2) | sr.LinearRegression(l2=1.0)
    theirs = compose.Pipeline(OneHot() | Polynomial(2), sr.LinearRegression(l2=1.0))
    for model in ours, theirs:
        model.learn_many(X, pd.Series(y))
    pd.testing.assert_series_equal(theirs.predict_many(X), ours.predict_many(X))
