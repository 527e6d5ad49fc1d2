"""Robust errors reach the command line, a resumed run, a merge, the dashboard and the report."""

import json

import numpy as np
import pytest
from scipy.signal import lfilter

import streamreg as sr
from tests.engine.running import cli, run, write_csv
from tests.web.serving import served

DATA = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(2048, 3)), axis=0)
RECORDS = [dict(zip("aby", row, strict=True)) for row in DATA.tolist()]


@pytest.fixture(scope="module")
def fit():
    model = sr.LinearRegression()
    model.learn_many(DATA[:, :2], DATA[:, 2])
    assert model.summary().cov_type == "robust"
    return model


@pytest.fixture
def saved(tmp_path):
    assert run(write_csv(tmp_path / "in.csv", RECORDS), "--save", tmp_path / "model").final
    return tmp_path / "model"


def assert_summary(path, expected, *options):
    found = json.loads(cli("summary", path, "--json", *options).out)
    assert found["cov_type"] == expected.cov_type
    for name in "stderr", "p", "ci", "cov", "df":
        np.testing.assert_allclose(found[name], getattr(expected, name), rtol=1e-6)


def test_summary_takes_the_options_of_the_library(saved, fit):
    assert_summary(saved, fit.summary())
    assert_summary(saved, fit.summary("classical", 0.9), "--cov", "classical", "--level", 0.9)
    assert_summary(saved, fit.summary(sequential=True), "--sequential")
    assert "Robust standard errors" in cli("summary", saved).out
    assert cli("summary", saved, "--level", 95).fails(2, "level", "0.95")


def test_a_resumed_run_has_the_errors_of_an_unbroken_one(tmp_path, fit):
    for rows in 777, len(RECORDS):
        source = write_csv(tmp_path / "in.csv", RECORDS[:rows])
        assert run(source, "--state", tmp_path / "state").final["rows"] == rows
    assert_summary(tmp_path / "state", fit.summary())


def test_merged_runs_have_the_errors_of_one(tmp_path, fit):
    for name, records in ("first", RECORDS[:1024]), ("second", RECORDS[1024:]):
        run(write_csv(tmp_path / f"{name}.csv", records), "--save", tmp_path / name)
    assert cli("merge", tmp_path / "first", tmp_path / "second", "--save", tmp_path / "m").code == 0
    assert_summary(tmp_path / "m", fit.summary())


def test_the_dashboards_bands_follow_the_default(fit):
    with served(RECORDS) as site:
        page = site.get("/dashboard.json").json["coefficients"]
    shown = [one for group in page["groups"] for one in group["shown"]]
    assert page["errors"] == {"kind": "robust", "reason": fit.summary().cov_reason}
    np.testing.assert_allclose([one["now"][1:] for one in shown], fit.summary().ci, rtol=1e-6)


def test_the_report_follows_the_default(saved, tmp_path):
    result = cli("report", saved, tmp_path / "in.csv", "--output", tmp_path / "report.html")
    assert result.code == 0, result.err
    assert "Robust standard errors" in (tmp_path / "report.html").read_text()
