"""The iterators' `zone=north` rows, in steps and in the commands."""

import json

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from streamreg.features import Lags, OneHot, Polynomial
from tests.engine.running import cli

STEPS = {
    "powers": (lambda: Polynomial(2), lambda: Polynomial(2) | OneHot()),
    "lags": (lambda: Lags(1), lambda: Lags(1) | OneHot()),
    "named": (lambda: OneHot(["zone"], max_categories=2),) * 2,
    "products": (lambda: OneHot() | Polynomial(2),) * 2,
}


@pytest.fixture
def rides(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"km": rng.normal(5, 2, 90), "zone": rng.choice([*"nse"], 90)})
    frame["fare"] = 2 * frame.km + 3 * (frame.zone == "s") + rng.normal(size=90)
    frame.to_csv(tmp_path / "rides.csv", index=False)
    return frame, tmp_path / "rides.csv"


def rows_of(path):
    return sr.iter_file(path, target="fare", features=["km", "zone"])


def learned(model, path, by_block=False):
    if by_block:
        for x, y, *_ in rows_of(path).batches(40):
            model.learn_many(x, y)
    else:
        for x, y in rows_of(path):
            model.learn_one(x, y)
    return model


def test_rows_hold_plain_names_and_numbers(rides):
    frame, path = rides
    x, _ = next(rows_of(path))
    assert x == pytest.approx({"km": frame.km[0], f"zone={frame.zone[0]}": 1.0})
    assert {*map(type, x), *map(type, x.values())} == {str, float}


@pytest.mark.parametrize("by_block", [False, True])
@pytest.mark.parametrize("name", STEPS)
def test_steps_take_the_rows_as_they_take_text(rides, tmp_path, name, by_block):
    (frame, path), (steps, text_steps) = rides, STEPS[name]
    expected = text_steps() | sr.LinearRegression()
    expected.learn_many(frame[["km", "zone"]], frame.fare)
    sr.save(learned(steps() | sr.LinearRegression(), path, by_block), tmp_path / "model")
    model = sr.load(tmp_path / "model")
    assert model.feature_names == expected.feature_names
    assert model.weights == pytest.approx(expected.weights)
    for zone in "n", "new":
        prediction = pytest.approx(expected.predict_one({"km": 3.0, "zone": zone}))
        assert model.predict_one({"km": 3.0, f"zone={zone}": 1}) == prediction
        assert model.predict_one({"km": 3.0, "zone": zone}) == prediction
        spelled = pd.DataFrame({"km": [3.0], f"zone={zone}": [1], "zone=s": [0]})
        assert model.predict_many(spelled)[0] == prediction


def test_a_step_on_its_own_does_not_square_a_category(rides):
    frame, path = rides
    x, _ = next(rows_of(path))
    assert list(Polynomial(2).transform_one(x)) == ["km", "km^2", f"zone={frame.zone[0]}"]
    block = next(rows_of(path).batches(90))[0]
    assert Polynomial(2).transform_many(block).names == ("km", "km^2", *block.names[1:])


def invoke(*arguments):
    result = cli(*arguments)
    assert result.code == 0, result.err
    return result.out


def predictions(model, path):
    lines = invoke("predict", model, path, "--json").splitlines()
    return [json.loads(line)["prediction"] for line in lines]


@pytest.mark.parametrize("degree", [1, 2])
def test_the_commands_use_the_model_as_they_use_their_own(rides, tmp_path, degree):
    (frame, path), ours, theirs = rides, tmp_path / "ours", tmp_path / "theirs"
    model = sr.LinearRegression() if degree == 1 else Polynomial(2) | sr.LinearRegression()
    sr.save(learned(model, path), ours)
    run = "--target", "fare", "--features", "km,zone", "--poly", degree
    invoke("run", path, *run, "--save", theirs)
    later = tmp_path / "later.csv"
    frame.assign(zone=frame.zone.replace("e", "new")).to_csv(later, index=False)
    assert predictions(ours, later) == pytest.approx(predictions(theirs, later))
    for saved in ours, theirs:
        invoke("run", later, *run, "--init", saved, "--save", saved.with_suffix(".next"))
    found, expected = (sr.load(saved.with_suffix(".next")) for saved in (ours, theirs))
    assert found.weights == pytest.approx(expected.weights)
    assert "zone=new" in found.weights


def test_the_model_merges_with_that_of_a_run(rides, tmp_path):
    (frame, path), ours, theirs = rides, tmp_path / "ours", tmp_path / "theirs"
    sr.save(learned(sr.LinearRegression(), path), ours)
    later = frame.assign(zone=frame.zone.replace("e", "new"))
    later.to_csv(path, index=False)
    invoke("run", path, "--target", "fare", "--features", "km,zone", "--save", theirs)
    invoke("merge", ours, theirs, "--save", tmp_path / "both")
    expected, both = OneHot() | sr.LinearRegression(), pd.concat([frame, later])
    expected.learn_many(both[["km", "zone"]], both.fare)
    assert sr.load(tmp_path / "both").weights == pytest.approx(expected.weights)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_file_that_holds_the_features_ready_made_is_read_by_their_names(rides, tmp_path, suffix):
    frame, path = rides
    model, wide = learned(sr.LinearRegression(), path), tmp_path / f"wide.{suffix}"
    sr.save(model, tmp_path / "model")
    spelled = pd.get_dummies(frame, prefix_sep="=", dtype=int)
    if suffix == "csv":
        spelled.to_csv(wide, index=False)
    else:
        spelled.to_json(wide, orient="records", lines=True)
    assert predictions(tmp_path / "model", wide) == pytest.approx(list(model.predict_many(spelled)))
