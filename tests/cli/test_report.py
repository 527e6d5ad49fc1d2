import numpy as np
import pytest

import streamreg as sr
from streamreg.engine.checkpoint.saved import open_saved
from tests.engine.running import batch_fit, cli, rows, run, write_csv
from tests.report.pages import learn, number, report


def test_a_saved_model_gets_every_picture_from_the_files_that_it_learned(tmp_path):
    model = learn(tmp_path, rows(300))
    (moved := tmp_path / "moved").mkdir()
    for path in model, tmp_path / "learned.csv":
        path.rename(moved / path.name)
    assert report(tmp_path, moved / "model").pictures.keys() >= {
        *("Rolling RMSE", "Predicted against actual", "Residuals over time", "Lasso path"),
        *("Coefficient of a", "Residuals against a"),
    }


def test_a_state_folder_alone_gives_the_whole_page(tmp_path):
    source = write_csv(tmp_path / "rows.csv", rows(300))
    assert run(source, "--state", tmp_path / "state").code == 0
    source.unlink()
    page = report(tmp_path, tmp_path / "state")
    assert {"Rolling RMSE", "Residuals against a"} <= page.pictures.keys()


def test_options_for_files_are_honoured_or_refused_without_files(tmp_path):
    records = [record | {"t": 1.7e9 + i} for i, record in enumerate(rows(100))]
    model, output = (
        learn(tmp_path, records, "--features", "a,b", "--sample", 100),
        tmp_path / "r.html",
    )

    def fails(*options, saying):
        return cli("report", model, *options, "-o", output).fails(2, saying)

    page = report(tmp_path, model, "--time", "t", drawn=["Residuals over time"])
    assert "time (UTC)" in page.pictures["Residuals over time"]
    assert fails("--time", "when", saying="when") and fails("--key", "t", saying="leave out --key")
    (tmp_path / "learned.csv").unlink()
    assert fails("--time", "t", saying="--time") and fails("--key", "t", saying="--key")
    assert fails("--target", "a", saying="predicts y")
    assert "Target y" in report(tmp_path, model, "--target", "y").texts


def test_a_users_own_model_is_reported_with_its_code_or_without(tmp_path):
    own = "--model", "tests.engine.own_models:a_tree", "--allow-pickle"
    model = learn(tmp_path, rows(300), *own)
    page = report(tmp_path, model)
    assert "no coefficients" in page.text and "holds none of your code" in page.text
    tables = report(tmp_path, model, tmp_path / "learned.csv", *own).tables
    assert tables["Scores on the learned files"] == tables["Scores along the stream"]


def test_files_are_scored_by_a_model_from_python(tmp_path):
    model = sr.features.Lags(0, target=1) | sr.LMS()
    model.learn_many({"a": [1.0, 2.0, 4.0]}, [1.0, 2.0, 3.0])
    sr.save(model, tmp_path / "model")
    records = rows(40)
    source = write_csv(tmp_path / "rows.csv", [*records, "1,2,", "x,2,3"])
    assert "No scored rows" in report(tmp_path, tmp_path / "model").text
    assert cli("report", tmp_path / "model", source).fails(2, "--target")

    page = report(tmp_path, tmp_path / "model", source, "--target", "y")
    a, y = np.array([[record["a"], record["y"]] for record in records]).T
    errors = y - model.intercept - np.column_stack([a, [3.0, *y[:-1]]]) @ model.coef
    scores = page.tables["Scores on the given files"]["all rows"]
    assert scores["rows"] == "40" and "cannot tell whether it has learned" in page.text
    assert number(scores["RMSE"]) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)


def test_the_sample_goes_on_across_a_restart(tmp_path):
    records, source = rows(900), tmp_path / "rows.csv"
    for count in 400, 900:
        assert (
            run(
                write_csv(source, records[:count]), "--state", tmp_path / "state", "--sample", 100
            ).code
            == 0
        )
    assert run(source, "--save", tmp_path / "model", "--sample", 100).code == 0
    resumed, whole = (open_saved(tmp_path / name).sample for name in ("state", "model"))
    np.testing.assert_equal(resumed.scored()._asdict(), whole.scored()._asdict())
    assert len(resumed.history) > 30 and resumed.history[-1].rows == 900


def test_a_saved_model_holds_rows_of_the_data_only_on_request(tmp_path):
    records = rows(100)
    source, value = (
        write_csv(tmp_path / "rows.csv", records),
        np.float64(records[50]["a"]).tobytes(),
    )
    for options, kept in [
        (["--sample", 100], True),
        (["--sample", 0], False),
        ([], False),
        (["--state", tmp_path / "state"], False),
    ]:
        assert run(source, "--save", tmp_path / "model", *options).code == 0
        assert (value in (tmp_path / "model").read_bytes()) is kept
        assert "Rolling RMSE" in report(tmp_path, tmp_path / "model").pictures


def test_the_page_cannot_overwrite_the_model(tmp_path):
    assert run(write_csv(tmp_path / "rows.csv", rows(30)), "--save", tmp_path / "model").code == 0
    assert cli("report", tmp_path / "model", "-o", tmp_path / "model").fails(2, ".html")
    assert sr.load(tmp_path / "model").n == 30


def test_a_model_for_each_key_shows_its_pooled_fit(tmp_path):
    model, records = sr.features.OneHot() | sr.PerKey(sr.LinearRegression()), rows(40)
    for k, record in enumerate(records):
        model.learn_one({"a": record["a"]}, record["y"], key=f"sensor {k % 2}")
    sr.save(model, tmp_path / "model")
    page = report(tmp_path, tmp_path / "model")
    shown = number(page.tables["Pooled coefficients"]["a"]["coef"])
    assert shown == pytest.approx(batch_fit(records, "a")[1], rel=1e-5)


def test_files_are_scored_by_a_model_with_lags_and_a_step_that_reads_the_time(tmp_path):
    records = [record | {"t": 1.7e9 + i} for i, record in enumerate(rows(60))]
    source, saved = write_csv(tmp_path / "rows.csv", records), tmp_path / "model"
    own = "--model", "tests.engine.own_models:with_age"
    assert run(source, *own, "--time", "t", "--lags", 1, "--save", saved).code == 0
    later = write_csv(tmp_path / "later.csv", [r | {"t": r["t"] + 60} for r in records])
    page = report(tmp_path, saved, later, *own)
    assert page.tables["Scores on the given files"]["all rows"]["rows"] == "60"
