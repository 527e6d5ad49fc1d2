"""`Function`, and steps that have only a block method."""

import copy
import pickle
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from streamreg.features import Function, Lags, OneHot, Polynomial, Step
from tests.engine import own_models as own
from tests.oracles import batch_fit

A, B, NOISE = np.random.default_rng(0).normal(size=(3, 120))
T = 1.7e9 + np.arange(120.0) ** 2
Y = A * B + A**3 + 1e-3 * (T - 1.7e9) + NOISE
FRAME = pd.DataFrame({"a": A, "b": B})


def sometimes(row):
    return {"a": row["a"], "sign": "+-"[row["b"] < 0]} | ({"big": row["b"]} if row["b"] > 1 else {})


PIPELINES = {
    "function and step": own.with_steps,
    "time": own.with_age,
    "time, then lags": lambda: own.Age() | Lags(1) | Polynomial(2) | sr.LinearRegression(),
    "lags, then time": lambda: Lags(1) | own.Age() | sr.LinearRegression(),
    "text and absent keys": lambda: Function(sometimes) | OneHot() | sr.LinearRegression(),
}


def test_the_fit_is_that_of_the_features_made_by_hand():
    model = own.Age() | own.with_steps()
    model.learn_many(FRAME, Y, t=T)
    by_hand = {"a": A, "b": B, "age": T - 1.7e9, "ab": A * B, "cube": A**3}
    expected = batch_fit(np.column_stack(list(by_hand.values())), Y)[1]
    np.testing.assert_allclose([model.weights[name] for name in by_hand], expected)


@pytest.mark.parametrize("make", PIPELINES.values(), ids=PIPELINES)
def test_a_block_equals_the_loop_also_after_a_pickle_and_a_save(make, tmp_path):
    looped, predictions = make(), []
    for x, y, t in zip(FRAME.to_dict("records"), Y, T, strict=True):
        predictions.append(looped.predict_one(x, t=datetime.fromtimestamp(t, UTC)))
        looped.learn_one(x, y, t=t)
    model = make()
    model.learn_many(FRAME[:60], Y[:60], t=T[:60])
    sr.save(model, tmp_path / "model")
    copies = (
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        sr.load(tmp_path / "model", make()),
    )
    for each in *copies, model:
        found = each.predict_learn_many(FRAME[60:], Y[60:], t=T[60:])
        np.testing.assert_allclose(found, predictions[60:], rtol=1e-6)


def test_evaluate_gives_a_step_the_time_also_when_labels_are_late():
    rows = zip(FRAME.to_dict("records"), 2 * (T - 1.7e9), ({"t": t} for t in T), strict=True)
    rows = list(rows)
    for delay in None, 3:
        *_, last = sr.evaluate(own.with_age(), rows, delay=delay)
        assert last.total.rmse < 1e-6


def test_steps_that_work_in_place_leave_the_callers_rows_alone():
    class Doubling(Step):
        def transform_block(self, x, t):
            x["a"] *= 2
            return x

    def doubling(row):
        row["a"] *= 2
        return row

    for step in Doubling(), Function(doubling):
        row, columns = {"a": 1.0}, {"a": np.ones(3)}
        assert (step.transform_one(row), row) == ({"a": 2}, {"a": 1})
        assert (step.transform_many(columns)["a"].sum(), columns["a"].sum()) == (6, 3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda row: {"c": row["c"]}, "raised KeyError"),
        (lambda row: None, "returned a NoneType"),
        (lambda row: {"a": float("nan") if row["a"] > 2 else 1}, "'a'"),
    ],
)
def test_a_function_that_fails_changes_nothing(function, message):
    model = Function(function) | sr.LinearRegression()
    with pytest.raises(ValueError, match=message):
        model.learn_many({"a": [1, 2, 3]}, [1, 2, 3])
    with pytest.raises(ValueError, match=message):
        model.learn_one({"a": 3}, 3)
    assert model.n == 0


def test_a_step_after_one_hot_is_refused():
    with pytest.raises(ValueError, match="before OneHot"):
        OneHot() | Function(sometimes)


def test_pipelines_with_the_same_steps_merge():
    first, second, whole = own.with_steps(), own.with_steps(), own.with_steps()
    first.learn_many(FRAME[:50], Y[:50])
    second.learn_many(FRAME[50:], Y[50:])
    whole.learn_many(FRAME, Y)
    assert first.merge(second).weights == pytest.approx(whole.weights)
