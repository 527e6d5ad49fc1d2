import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamreg as sr
from streamreg.errors import StreamregError


def test_a_loop_that_saves_and_loads_learns_each_row_once(write, tmp_path):
    random = np.random.default_rng(0)
    rows = [f"{a},{'NS'[n % 2]},{y}\n" for n, (a, y) in enumerate(random.normal(size=(30, 2)))]
    path, saved = write("a,c,y\n" + "".join(rows)), tmp_path / "model"
    whole = sr.LinearRegression()
    for x, y in sr.iter_file(path, target="y", features=["a", "c"]):
        whole.learn_one(x, y)

    model, start = sr.LinearRegression(), None
    for _ in range(5):
        with sr.iter_file(path, target="y", features=["a", "c"], start=start) as stream:
            for _, (x, y) in zip(range(7), stream, strict=False):
                model.learn_one(x, y)
        sr.save(model, saved, position=stream.position)
        model = sr.load(saved)
        start = model.position
    assert (model.n, model.weights) == (30, whole.weights)


def test_weights_and_times_reach_a_loop_and_a_delayed_evaluation(write):
    a, y, w = np.random.default_rng(0).uniform(1, 2, size=(3, 5000))
    lines = [f"{t},{a[t]},{y[t]},{w[t]}\n" for t in range(len(a))]
    path, roles = write("t,a,y,w\n" + "".join(lines)), {"target": "y", "weight": "w", "time": "t"}
    expected = [({"a": a[t]}, y[t], {"w": w[t], "t": t}) for t in range(len(a))]
    assert list(sr.iter_file(path, **roles)) == expected
    model = sr.LinearRegression()
    list(sr.evaluate(model, sr.iter_file(path, **roles), delay=0))
    assert [*model.coef, model.intercept] == pytest.approx(np.polyfit(a, y, 1, w=np.sqrt(w)))


@pytest.mark.parametrize(
    ("pattern", "target", "features"),
    [
        ("gt_*.csv", "NOX", ["AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "TEY", "CDP"]),
        ("PRSA_*.csv", "pm2.5", ["DEWP", "TEMP", "PRES", "cbwd", "Iws", "Is", "Ir"]),
    ],
)
def test_evaluating_real_files_gives_the_batch_fit(data_dir, pattern, target, features):
    paths = sorted((data_dir / "streams").glob(pattern))
    frame = pd.concat(map(pd.read_csv, paths)).dropna()
    x = pd.get_dummies(frame[features], prefix_sep="=", dtype=float)
    design = np.column_stack([np.ones(len(x)), x])
    expected = design @ np.linalg.lstsq(design, frame[target])[0]

    model = sr.LinearRegression()
    *_, last = sr.evaluate(model, sr.iter_file(paths, target=target, features=features))
    assert last.rows == len(frame)
    np.testing.assert_allclose(model.predict_many(x), expected, rtol=1e-8, atol=1e-7)


@pytest.mark.parametrize("suffix", ["csv", "ndjson", "parquet"])
def test_a_late_date_with_other_separators_is_asked_about(tmp_path, suffix):
    dates = ["13-01-2024"] * 200_000 + ["01/02/2024"]
    frame, path = pl.DataFrame({"t": dates, "x": 1.0, "y": 2.0}), tmp_path / f"mixed.{suffix}"
    getattr(frame, f"write_{suffix}")(path)
    with pytest.raises(StreamregError, match="'01/02/2024' may have its day or its month first"):
        list(sr.iter_file(path, target="y", time="t"))


def test_a_file_that_cannot_be_read_raises_once_and_then_ends(write):
    rows = sr.iter_file(write('[{"x": 1, "y": 2}]'), target="y")
    with pytest.raises(ValueError, match="one JSON array"):
        next(rows)
    assert list(rows) == []


@pytest.mark.parametrize("lines", [1, 50])
def test_a_json_key_that_first_appears_late_is_logged_once_as_left_out(write, caplog, lines):
    usual, late = '{"x": 1, "y": 2, "c": "a"}\n', '{"x": 1, "y": 2, "z": 3}\n'
    rows = sr.iter_file(path := write(usual * 2000 + late * lines + usual), target="y")
    assert {tuple(x) for x, _ in rows} == {("x",)}
    assert [message for message in caplog.messages if "first appears" in message] == [
        f"Left out of {path}, as it first appears at 2001: z. To use it, name it among the features"
    ]


@pytest.mark.parametrize("first", ["x,y\n1,2\n", '{"x": 1, "y": 2}\n'])
def test_a_json_key_that_only_a_later_file_has_is_logged(write, caplog, first):
    list(sr.iter_file([write(first), write('{"x": 1, "y": 2, "z": 3}\n', "later")], target="y"))
    assert "later, as it first appears at 1: z." in caplog.text
