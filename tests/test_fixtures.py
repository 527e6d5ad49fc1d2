"""Files that format 1 wrote. They are never rewritten, and must open for good.

Its folder holds `rows.csv`, and what that format made of the first 150 rows: a saved model for
each of MODELS, and a state folder for each of RUNS.
"""

import csv
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import streamreg as sr
from tests.engine.running import cli
from tests.oracles import batch_fit

FOLDER = Path(__file__).parent / "fixtures/format-1"
SAVED_ROWS = 150
MODELS = {
    "plain": sr.LinearRegression(),
    "ridge": sr.LinearRegression(l2=2.0),
    "window": sr.LinearRegression(window=60, half_life=timedelta(minutes=1)),
    "huber": sr.LinearRegression(huber=True),
    "lms": sr.LMS(l1=0.01, huber=True),
    "adaptive": sr.AdaptiveRegression(),
    "features": sr.features.Lags(1) | sr.features.Polynomial(2) | sr.LinearRegression(),
}
RUNS = {"state": ["--features", "a,b"], "keyed-state": ["--features", "a,b,zone", "--key", "site"]}


def columns(rows):
    with (FOLDER / "rows.csv").open() as file:
        records = list(csv.DictReader(file))[rows]
    a, b, y, t = (np.array([float(record[name]) for record in records]) for name in "abyt")
    return {"a": a, "b": b}, y, None, t


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_goes_on_as_if_it_had_never_been_saved(name):
    loaded, unbroken = sr.load(FOLDER / f"{name}.model"), MODELS[name].clone()
    unbroken.learn_many(*columns(slice(SAVED_ROWS)))
    assert (loaded.n, loaded.position) == (unbroken.n, {"line": SAVED_ROWS})
    later = columns(slice(SAVED_ROWS, None))
    np.testing.assert_allclose(
        loaded.predict_learn_many(*later), unbroken.predict_learn_many(*later)
    )


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_resumes_to_the_batch_fit(name, tmp_path, monkeypatch):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    assert sr.load(f"{name}/checkpoint").n == SAVED_ROWS
    result = cli("run", "rows.csv", "--target", "y", *RUNS[name], "--state", name)
    assert result.code == 0, result.err
    x, y, *_ = columns(slice(None))
    design = [x["a"], x["b"], *([np.arange(len(y)) % 2] if name == "keyed-state" else [])]
    model = sr.load(f"{name}/checkpoint")
    assert model.n == len(y)
    expected = batch_fit(np.column_stack(design), y)[1][:2]
    np.testing.assert_allclose([model.weights["a"], model.weights["b"]], expected)
