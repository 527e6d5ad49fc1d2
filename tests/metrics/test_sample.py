import pickle

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from streamreg.metrics.sample import MAX_POINTS
from streamreg.table import Labels, Table


def numbered(sample, start, stop):
    """Rows whose every part is their own number."""
    row = np.arange(start, stop, dtype=float)
    x = Table(("x",), row[:, None], {"c": Labels(row.astype(int) % 3, "abc")})
    sample.update_many(x, row + 1, row + 2, row + 3, row + 4)


@pytest.mark.parametrize("size", [7, 1000, 5000])
def test_rows_stay_whole_and_do_not_depend_on_the_blocks(size):
    sample, whole = sr.Sample(100, warmup=0), sr.Sample(100, warmup=0)
    numbered(whole, 0, 5000)
    for start in range(0, 5000, size):
        numbered(sample, start, min(start + size, 5000))
    rows = sample.scored()
    assert 50 <= len(rows.row) <= 100
    assert rows.row.tolist() == whole.scored().row.tolist()
    parts = [rows.inputs["x"], rows.y[:, 0], rows.predicted[:, 0], rows.w, rows.t]
    assert (np.array(parts) - rows.row == np.arange(5)[:, None]).all()
    assert list(rows.inputs["c"]) == ["abc"[row % 3] for row in rows.row]


def test_rows_cover_the_stream_and_every_phase_of_a_period():
    sample = sr.Sample(warmup=0)
    numbered(sample, 0, 128_000)
    rows = sample.scored().row
    assert np.bincount(rows // 12_800).tolist() == [200] * 10
    # Chi-squared with 63 degrees of freedom passes 104 once in a thousand.
    assert ((np.bincount(rows % 64, minlength=64) - 2000 / 64) ** 2 / (2000 / 64)).sum() < 104


def test_its_size_does_not_grow_with_the_stream():
    sample, sizes = sr.Sample(100), []
    for start in range(0, 128_000, 100):
        numbered(sample, start, start + 100)
        sample.record()
        if sample.rows in (32_000, 128_000):
            sizes.append(len(pickle.dumps(sample)))
    rows = [point.rows for point in sample.history]
    assert sizes[1] < 1.05 * sizes[0]
    assert (len(rows), rows[0], rows[-1]) == (MAX_POINTS, 100, 128_000)
    assert np.diff(rows).max() < 3 * 128_000 / MAX_POINTS


def test_a_wide_row_keeps_a_bounded_number_of_columns():
    model, sample = sr.LMS(), sr.Sample(warmup=0)
    rows = [({f"w{i}.{k}": 1.0 for k in range(20)}, 1.0) for i in range(50)]
    list(sr.evaluate(model, rows, warmup=0, sample=sample))
    assert len(sample.scored().inputs) == len(sample.feature_names) == 200


def test_a_saved_sample_goes_on_as_it_would_have(tmp_path):
    sample = sr.Sample(50)
    numbered(sample, 0, 333)
    sr.save(sample, tmp_path / "sample")
    loaded = sr.load(tmp_path / "sample")
    for each in sample, loaded:
        numbered(each, 333, 999)
    np.testing.assert_equal(loaded._get_state(), sample._get_state())


def test_a_loop_a_plain_iterator_and_a_file_fill_it_alike(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(700, 3)).round(6), columns=["a", "b", "y"])
    data.to_csv(tmp_path / "rows.csv", index=False)
    rows = [({"a": a, "b": b}, y) for a, b, y in data.to_numpy().tolist()]
    model, looped, predictions = sr.LinearRegression(), sr.Sample(100), []
    for x, y in rows:
        predictions.append(model.predict_one(x))
        model.learn_one(x, y)
        looped.update(x, y, predictions[-1], model=model)
    looped.record(model)
    samples = [looped, sr.Sample(100), sr.Sample(100)]
    list(sr.evaluate(sr.LinearRegression(), rows, sample=samples[1]))
    stream = sr.iter_file(tmp_path / "rows.csv", target="y")
    list(sr.evaluate(sr.LinearRegression(), stream, sample=samples[2]))

    design, errors = np.column_stack([np.ones(700), data[["a", "b"]]]), data["y"] - predictions
    for sample in samples:
        scored = sample.scored()
        assert scored.row.min() >= 20 == sample.scored_from
        np.testing.assert_allclose(scored.predicted[:, 0], np.array(predictions)[scored.row])
        np.testing.assert_allclose(scored.inputs["b"], data["b"][scored.row])
        assert len(sample.history) > 50 and sample.history[-1].rows == 700
        for rows_then, rolling, coef in sample.history[2::10]:
            fit = np.linalg.lstsq(design[:rows_then], data["y"][:rows_then])[0]
            np.testing.assert_allclose(coef[0], fit)
            assert rolling.rmse == pytest.approx(np.sqrt(np.mean(errors[20:rows_then] ** 2)))


@pytest.mark.parametrize("way", ["loop", "evaluate", "block"])
def test_several_targets_keep_their_names_and_columns(way):
    model, sample = sr.MultiTargetRegression(), sr.Sample(warmup=10)
    rows = [({"x": i % 5}, {"up": 1.0 * (i % 5), "down": -2.0 * (i % 5)}) for i in range(60)]
    if way == "evaluate":
        list(sr.evaluate(model, rows, sample=sample))
    elif way == "block":
        X, y = (pd.DataFrame(part) for part in zip(*rows, strict=True))
        sample.update_many(X, y, model.predict_learn_many(X, y), model=model)
    for x, y in rows if way == "loop" else ():
        predicted = model.predict_one(x)
        model.learn_one(x, y)
        sample.update(x, y, predicted, model=model)
    scored, down = sample.scored(), sample.target_names.index("down")
    np.testing.assert_allclose(scored.y[:, down], -2 * scored.inputs["x"])
    np.testing.assert_allclose(scored.predicted, scored.y, atol=1e-9)
    assert sample.history[-1].coef[down, 1] == pytest.approx(-2)


def test_a_row_that_is_reused_is_kept_as_it_was():
    sample, x = sr.Sample(warmup=0), np.zeros(1)
    for x[0] in range(30):
        sample.update(x, float(x[0]), 0.0)
    assert sample.scored().inputs[0].tolist() == list(range(30))


def test_bad_input_is_refused_and_costs_no_other_row():
    sample = sr.Sample(warmup=0)
    sample.update({"x": 1.0}, 1.0, 1.0)
    with pytest.raises(ValueError, match="target"):
        sample.update({"x": 1.0}, np.nan, 1.0)
    with pytest.raises(ValueError, match="expected the same"):
        sample.update_many(np.ones((3, 1)), np.ones(3), np.ones(2))
    assert len(sample.scored().row) == 1


def test_each_kept_row_knows_the_row_before_it_across_blocks_and_a_save():
    sample, y = sr.Sample(50, warmup=0), np.arange(300.0)
    for rows in np.array_split(np.arange(300), 130):
        sample.update_many(y[rows, None], y[rows], -y[rows])
        sample = pickle.loads(pickle.dumps(sample))
    before = np.where(sample.scored().row, sample.scored().row - 1.0, np.nan)
    np.testing.assert_array_equal(sample.previous()[:, :, 0].T, [before, -before])
    assert sample.without_rows()._get_state()["last"] is None
