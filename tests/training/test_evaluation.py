import json
from datetime import timedelta

import msgspec
import numpy as np
import pandas as pd
import pytest
from river import linear_model
from sklearn import metrics as sk

import streamreg as sr
from tests.oracles import batch_predictions, make_rows


def refitted_predictions(X, y, w=None):
    w = np.ones(len(y)) if w is None else w
    return np.array([0] + [batch_predictions(X[:i], y[:i], w[:i], X[i]) for i in range(1, len(y))])


def assert_scores(scores, y, predicted, rows, w=None):
    w = np.ones(len(y)) if w is None else w
    running_mean, last = np.roll(np.cumsum(w * y) / np.cumsum(w), 1), np.roll(y, 1)
    assert scores.n == len(y[rows])
    for actual, oracle, guess in [
        (scores.rmse, sk.root_mean_squared_error, predicted),
        (scores.mae, sk.mean_absolute_error, predicted),
        (scores.r2, sk.r2_score, predicted),
        (scores.mean_rmse, sk.root_mean_squared_error, running_mean),
        (scores.last_rmse, sk.root_mean_squared_error, last),
    ]:
        assert actual == pytest.approx(oracle(y[rows], guess[rows], sample_weight=w[rows]))


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(("features", "warmup"), [(2, 20), (9, 30)])
def test_scores_are_test_then_train_after_the_warmup(tmp_path, from_file, features, warmup):
    X, y = make_rows(250, features)
    stream = zip(X, y, strict=True)
    if from_file:
        header = ",".join("abcdefghi"[:features] + "y")
        np.savetxt(tmp_path / "rows.csv", np.c_[X, y], delimiter=",", header=header, comments="")
        stream = sr.iter_file(tmp_path / "rows.csv", target="y")
    snapshots = list(sr.evaluate(sr.LinearRegression(), stream, every=100, window=40))
    assert [(s.rows, s.final) for s in snapshots] == [(100, False), (200, False), (250, True)]
    predicted = refitted_predictions(X, y)
    for snapshot in snapshots:
        assert_scores(snapshot.total, y, predicted, slice(warmup, snapshot.rows))
        assert_scores(snapshot.rolling, y, predicted, slice(snapshot.rows - 40, snapshot.rows))


def test_weights_and_times_travel_with_the_rows():
    X, y = make_rows(100, 2)
    w = np.linspace(0.5, 2, 100)
    stream = ((X[i], y[i], {"w": w[i], "t": 1.7e9 + i}) for i in range(100))
    (final,) = sr.evaluate(sr.LinearRegression(), stream, window=timedelta(seconds=30))
    assert_scores(final.rolling, y, refitted_predictions(X, y, w), slice(70, 100), w)


def test_each_of_several_targets_is_scored():
    X, y = make_rows(100, 2)
    stream = ((x, {"b": 2 * target, "a": target}) for x, target in zip(X, y, strict=True))
    (final,) = sr.evaluate(sr.MultiTargetRegression(), stream)
    for scores, target in zip(final.total.per_target, [y, 2 * y], strict=True):
        assert_scores(scores, target, refitted_predictions(X, target), slice(20, 100))


def test_a_river_model_can_be_evaluated():
    stream = (({"x": i % 3}, i % 3) for i in range(3000))
    *_, final = sr.evaluate(linear_model.LinearRegression(), stream)
    assert final.rolling.rmse < 0.01


def test_a_frame_is_not_taken_for_a_stream_of_its_column_names():
    with pytest.raises(TypeError, match="is a frame"):
        sr.evaluate(sr.LinearRegression(), pd.DataFrame({"km": [1.0], "fare": [2.0]}))


def test_scores_of_no_rows_are_null_in_json():
    (final,) = sr.evaluate(sr.LinearRegression(), [])
    published = json.loads(msgspec.json.encode(final))
    assert (published["rows"], published["total"]["n"], published["total"]["rmse"]) == (0, 0, None)
