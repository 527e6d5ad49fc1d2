"""Files whose checksum is right and whose state is not. No kernel may be handed such a state."""

from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

import streamreg as sr
from streamreg.features import Lags, OneHot, Spline
from streamreg.persist import DamagedFile, read_document, write_document
from streamreg.training.guards.values import ValueGuard
from tests import saved_objects
from tests.engine.running import cli, rows, run, write_csv


@pytest.fixture
def refuses(tmp_path, monkeypatch):
    def check(model, state, cause):
        monkeypatch.setattr(model, "_get_state", lambda: state)
        write_document(tmp_path / "model", {"model": model}, verify=False)
        with pytest.raises(DamagedFile, match=cause):
            sr.load(tmp_path / "model")

    return check


def taught(model, y=1.0, **key):
    model.learn_one({"a": 1.0}, y, **key)
    return model


def test_a_count_that_would_overflow_into_a_negative_index(refuses):
    state = (model := taught(sr.AdaptiveRegression()))._get_state()
    state["learner"]["conformal"]["counts"][1] = 2**63 - 1
    refuses(model, state, "counts are out of range")


@pytest.mark.parametrize("shape", [(), (2,), (0, 10**5)])
def test_a_fit_of_another_shape(refuses, shape):
    state = (model := taught(sr.AdaptiveRegression()))._get_state()
    state["learner"]["fit"] = np.zeros(shape)
    refuses(model, state, "to unpack|100,000 features")


def test_targets_that_could_change_after_the_first_row():
    state = (model := taught(sr.MultiTargetRegression(), {"p": 1.0}))._get_state()
    state["targets"]["fixed"] = False
    model._set_state(state)
    with pytest.raises(ValueError, match="targets cannot change"):
        model.learn_one({"a": 1.0}, dict.fromkeys(range(99), 1.0))


def test_a_drift_event_of_an_unknown_feature(refuses):
    state = (model := taught(sr.AdaptiveRegression()))._get_state()
    state["learner"]["drift"]["events"] = [(1, 0.0, ((1.0, 1, 0.0, 1.0),))]
    refuses(model, state, "feature that the model lacks")


def test_first_rows_of_another_width(refuses):
    state = (model := taught(sr.LinearRegression(huber=True)))._get_state()
    state["learner"]["early"] = np.ones(4)
    refuses(model, state, "first rows do not fit")


def test_a_key_with_fewer_targets_than_the_pooled_model(refuses):
    model, narrow = (
        taught(sr.PerKey(sr.MultiTargetRegression(window=9)), np.ones(targets), key=1)
        for targets in (99, 1)
    )
    refuses(model, model._get_state() | {"keys": narrow._get_state()["keys"]}, "does not match")


def test_a_key_with_endless_rows(refuses):
    state = (model := taught(sr.PerKey(sr.LinearRegression()), key=1))._get_state()
    state["keys"]["notes"][0, 0] = np.inf
    refuses(model, state, "count of rows")


@pytest.mark.parametrize(
    ("step", "change"),
    [
        (Lags(), {"rows": "x"}),
        (Lags(), {"features": [[("a", [])]]}),
        (OneHot(), {"overflow": [("a", None)]}),
    ],
)
def test_a_step_whose_numbers_are_not_numbers(refuses, step, change):
    refuses(step, step._get_state() | change, "cannot be opened")


def test_a_pipeline_that_ends_in_no_estimator(refuses):
    model = Lags() | sr.LinearRegression()
    model.estimator = 7
    refuses(model, model._get_state(), "no estimator")


def test_an_empty_array_with_more_rows_than_the_file_has_bytes(refuses):
    state = (model := taught(sr.LMS()))._get_state()
    state["learner"]["records"] = np.empty((10**9, 0))
    refuses(model, state, "empty array")


def forged(state, path, value):
    *parents, last = (int(key) if key.isdecimal() else key for key in path.split("/"))
    reduce(getitem, parents, state)[last] = value
    return state


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("forecaster", "zone", 0.5),
        ("forecaster", "first", 1.0),
        ("forecaster", "inputs", []),
        ("forecaster", "inputs/1", ("a", None)),
        ("forecaster", "series/horizon", 10**9),
        ("forecaster", "series/grid/step", 1e-9),
        ("forecaster", "series/fits", []),
        ("forecaster", "series/first_fit", 2**63 - 1),
        ("forecaster", "series/waiting", np.zeros((1, 2, 3))),
        ("forecaster", "series/baseline/knots/0/rows", []),
        ("forecaster", "series/fits/0/baseline/design/centres", np.zeros(1)),
        ("forecaster", "series/fits/0/baseline/coef", np.zeros((2, 4))),
        ("forecaster", "series/leads/hour_sums", np.zeros((24, 2, 3))),
        ("forecaster-keys", "series/0/series/baseline", 7),
        ("effects", "learner/rows", 2**63 - 1),
        ("effects", "learner/state/squared", 1.0),
        ("join", "counts/joined", {}),
        ("join", "pending/ids", [1]),
        ("moments", "model", {}),
        ("sample", "feature_names", None),
        ("scoreboard", "rows", [[]]),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_part_of_another_type_or_shape(refuses, name, path, value):
    model = saved_objects.taught(saved_objects.OBJECTS[name], saved_objects.ROWS[:9])
    refuses(model, forged(model._get_state(), path, value), "cannot be opened")


def test_a_spline_with_two_equal_knots(refuses):
    step = Spline("a")
    step.learn_many({"a": np.arange(30.0)})
    state = step._get_state()
    knots = state["memories"][0]["knots"]
    refuses(step, forged(state, "memories/0/knots", [knots[1], *knots[1:]]), "knots of spline")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("run/scores", 2),
        ("run/group", 7),
        ("run/inherited", 10**6),
        ("position/identity/files/rows.csv/size", "x"),
        ("position/identity/files/rows.csv/notation/marks", {"1": 0.5}),
    ],
)
def test_a_run_refuses_a_forged_checkpoint_and_leaves_it(tmp_path, monkeypatch, path, value):
    monkeypatch.chdir(tmp_path)
    source, checkpoint = write_csv(Path("rows.csv"), rows(9)), Path("state/checkpoint")
    assert run(source, "--state", "state").final
    write_document(checkpoint, forged(read_document(checkpoint), path, value))
    before = checkpoint.read_bytes()
    result = run(source, "--state", "state")
    assert (
        result.fails(1, "not as streamreg writes") if "run" in path else result.fails(2, "position")
    )
    assert checkpoint.read_bytes() == before


def test_a_run_refuses_waiting_rows_that_lack_a_column(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved_objects.write_inputs(saved_objects.ROWS[:9], saved_objects.ROWS[:5])
    command, checkpoint = saved_objects.command("join-state"), Path("join-state/checkpoint")
    assert cli(*command).final
    document = read_document(checkpoint)
    state = (join := document["run"]["join"])._get_state()
    del state["pending"]["columns"]["offset"]
    join._set_state(state)
    write_document(checkpoint, document)
    assert cli(*command).fails(1, "waiting rows are not as streamreg writes them")


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [("keys", "keys/learners/clocks", []), ("huber", "learner/huber", [0.0] * 9)],
)
def test_a_list_that_is_too_short_is_not_read_past_its_end(refuses, name, path, value):
    model = saved_objects.taught(saved_objects.OBJECTS[name], saved_objects.ROWS[:9])
    refuses(model, forged(model._get_state(), path, value), "values to unpack")


def test_a_guard_with_an_empty_entry(refuses):
    state = (guard := ValueGuard())._get_state()
    refuses(guard, forged(state, "history/columns", {"a": [[[]], [0.0] * 5]}), "cannot reshape")
