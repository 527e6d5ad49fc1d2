import hashlib
import os
import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from streamreg import persist


@pytest.fixture
def saved(tmp_path):
    model = sr.LinearRegression(half_life=timedelta(hours=1))
    for i in range(5):
        model.learn_one({"x": i, ("a", 1): i * i, np.str_("é"): 1, 2**70: 0}, i, t=1.7e9 + i)
    sr.save(model, tmp_path / "model", position={"rides/0": 5})
    return model, tmp_path / "model"


def test_a_loaded_model_has_its_options_names_and_position(saved):
    model, path = saved
    loaded = sr.load(path)
    assert (repr(loaded), loaded.weights, loaded.n) == (repr(model), model.weights, 5)
    assert loaded.position == {"rides/0": 5}


def test_any_changed_or_missing_byte_is_noticed(saved):
    path = saved[1]
    whole = path.read_bytes()
    for at in range(0, len(whole), 3):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises((persist.DamagedFile, persist.IncompatibleFile)):
                sr.load(path)


@pytest.mark.parametrize(
    ("owner", "name", "value", "cause"),
    [
        (persist, "FORMAT", 99, "format 99"),
        (sr.LinearRegression, "_version", 99, "version 99"),
        (sr.LinearRegression, "_kind", "Forest", "holds a Forest"),
        (sr.LinearRegression, "_get_options", lambda _: {"depth": 3}, "depth"),
        (sr.LinearRegression, "_get_options", lambda _: {"solver": "quantum"}, "quantum"),
        (persist, "_TIMEDELTA", 99, "unknown type 99"),
    ],
)
def test_a_file_of_a_later_release_is_incompatible_and_not_damaged(
    saved, monkeypatch, owner, name, value, cause
):
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, value)
        persist.write_document(saved[1], {"model": saved[0]}, verify=False)
    with pytest.raises(persist.IncompatibleFile, match=f"intact, but incompatible.*{cause}"):
        sr.load(saved[1])


@pytest.mark.parametrize(
    "name",
    [
        np.datetime64("2024-01-05"),
        np.datetime64("2024-01"),
        np.datetime64("2024-01-05T10:00:00.000000001"),
        np.timedelta64(5, "ns"),
        ("day", np.datetime64("2024-01-05T10:00", "ns")),
        pd.Timestamp("2024-01-05 10:00:00.000000001", tz="Europe/Oslo"),
    ],
    ids=repr,
)
def test_a_feature_that_is_named_by_a_time_matches_after_a_load(name, tmp_path):
    model = sr.LinearRegression()
    for x in range(5):
        model.learn_one({name: x}, 2 * x)
    sr.save(model, tmp_path / "model", position={name: 1})
    loaded = sr.load(tmp_path / "model")
    assert loaded.predict_one({name: 10}) == pytest.approx(20)
    assert loaded.position[name] == 1


def test_a_pickle_is_never_opened(saved):
    saved[1].write_bytes(pickle.dumps(saved[0]))
    with pytest.raises(persist.DamagedFile, match="not a saved streamreg model"):
        sr.load(saved[1])


def test_a_file_can_name_only_known_classes(saved):
    body = saved[1].read_bytes()[len(persist.MAGIC) + 34 :]
    body = body.replace(b"LinearRegression", b"subprocess.Popen")
    saved[1].write_bytes(persist.MAGIC + b"\0\1" + hashlib.sha256(body).digest() + body)
    with pytest.raises(persist.IncompatibleFile, match="not defined here"):
        sr.load(saved[1])


def test_a_failed_save_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        sr.save(sr.LMS(), saved[1])
    assert sr.load(saved[1]).weights == saved[0].weights
    assert list(saved[1].parent.iterdir()) == [saved[1]]


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("state", "rows", np.zeros(5)),
        ("state", "totals", [1.0]),
        ("window", "marks", [99, 1, 99, 0]),
        ("window", "ring", {"head": -1, "rows": np.zeros((0, 5))}),
    ],
)
def test_a_state_whose_parts_do_not_fit_is_neither_saved_nor_opened(
    saved, monkeypatch, part, key, value
):
    model = sr.LinearRegression(window=5)
    model.learn_one([1], 1)
    state = model._get_state()
    state["learner"][part][key] = value
    monkeypatch.setattr(model, "_get_state", lambda: state)
    with pytest.raises(ValueError, match="was not saved"):
        sr.save(model, saved[1])
    assert sr.load(saved[1]).weights == saved[0].weights
    persist.write_document(saved[1], {"model": model}, verify=False)
    with pytest.raises(persist.DamagedFile):
        sr.load(saved[1])
