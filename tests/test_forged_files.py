"""Files whose checksum is right and whose state is not. No kernel may be handed such a state."""

import numpy as np
import pytest

import streamreg as sr
from streamreg.features import Lags, OneHot
from streamreg.persist import DamagedFile, write_document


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
