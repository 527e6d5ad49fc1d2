import base64
from html.parser import HTMLParser

import numpy as np
import pytest

import streamreg as sr
from streamreg.engine.checkpoint.saved import open_saved
from tests.engine.running import batch_fit, cli, rows, run, write_csv
from tests.oracles import baseline_errors

ODD = "<script src=x>$\\y$ 温度"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], {}
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert "href" not in attributes
        if "src" in attributes:
            kind, data = attributes["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            self.pictures[attributes["alt"]] = base64.b64decode(data).decode()

    def handle_data(self, data):
        self.texts.append(data)

    def after(self, text, cells=1):
        return self.texts[self.texts.index(text) + cells]


def report(tmp_path, *arguments):
    result = cli("report", *arguments, "-o", tmp_path / "page.html")
    assert result.code == 0, result.err
    return Page(tmp_path / "page.html")


def test_a_state_folder_alone_gives_the_whole_page_with_names_as_text(tmp_path):
    records = [{ODD: record["a"], "y": record["y"]} for record in rows(300)]
    source = write_csv(tmp_path / "rows.csv", records)
    assert cli("run", source, "--target", "y", "--state", tmp_path / "state").code == 0
    page = report(tmp_path, tmp_path / "state")
    assert float(page.after(ODD)) == pytest.approx(batch_fit(records, [ODD])[1], rel=1e-5)
    assert not page.tags & {"script", "link", "iframe", "a"}
    assert page.pictures.keys() >= {
        *("Rolling RMSE", "Predicted against actual", "Residuals over time", "Lasso path"),
        f"Coefficient of {ODD}",
    }
    assert "$\\y$ 温度</text>" in page.pictures[f"Residuals against {ODD}"]


def test_files_are_scored_by_a_model_from_python(tmp_path):
    model = sr.features.Lags(0, target=1) | sr.LMS()
    model.learn_many({"a": [1.0, 2.0, 4.0]}, [1.0, 2.0, 3.0])
    sr.save(model, tmp_path / "model")
    records = rows(40)
    source = write_csv(tmp_path / "rows.csv", [*records, "1,2,", "x,2,3"])
    assert "No scored rows" in "".join(report(tmp_path, tmp_path / "model").texts)
    assert cli("report", tmp_path / "model", source).fails(2, "--target")

    page = report(tmp_path, tmp_path / "model", source, "--target", "y")
    a, y = np.array([[record["a"], record["y"]] for record in records]).T
    errors = y - model.intercept - np.column_stack([a, [3.0, *y[:-1]]]) @ model.coef
    assert page.after("all rows") == "40"
    assert float(page.after("all rows", 2)) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)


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
    assert float(page.after("a")) == pytest.approx(batch_fit(records, "a")[1], rel=1e-5)


def test_the_baselines_of_held_out_rows_do_not_start_from_zero(tmp_path):
    records = [record | {"y": 1000 + record["y"]} for record in rows(600)]
    assert run(write_csv(tmp_path / "train.csv", records[:300]), "--save", tmp_path / "model").final
    page = report(tmp_path, tmp_path / "model", write_csv(tmp_path / "test.csv", records[300:]))
    assert page.after("all rows") == "300"
    shown = [float(page.after("all rows", cell)) for cell in (5, 6)]
    expected = baseline_errors([record["y"] for record in records[300:]])
    assert shown == pytest.approx(expected, rel=1e-3)


def test_files_are_scored_by_a_model_with_lags_and_a_step_that_reads_the_time(tmp_path):
    records = [record | {"t": 1.7e9 + i} for i, record in enumerate(rows(60))]
    source, saved = write_csv(tmp_path / "rows.csv", records), tmp_path / "model"
    own = "--model", "tests.engine.own_models:with_age"
    assert run(source, *own, "--time", "t", "--lags", 1, "--save", saved).code == 0
    assert report(tmp_path, saved, source, *own).after("all rows") == "60"
