import io
import json
from contextlib import ExitStack, redirect_stderr

import msgspec
import numpy as np
import pytest

import streamreg as sr
from streamreg.cli.live import LiveView
from streamreg.runner import open_engine
from tests.engine.running import cli, read_jsonl, rows, run, settings_for, write_csv, write_jsonl

RECORDS = [r | {"y": r["y"] + 6 * r["b"] * (i >= 1000)} for i, r in enumerate(rows(1500))]


def looped(records):
    """The model of a plain loop, and what it predicted."""
    model, predictions = sr.AdaptiveRegression(), []
    for record in records:
        x = {"a": record["a"], "b": record["b"]}
        predictions.append(model.predict_one(x))
        if record["y"] is not None:
            model.learn_one(x, record["y"])
    return model, predictions


def test_a_resumed_run_equals_one_loop_in_fit_coverage_and_drift(tmp_path):
    source, options = tmp_path / "in.csv", ("--model", "adaptive", "--state", tmp_path / "state")
    assert run(write_csv(source, RECORDS[:1005]), *options).final["drift"] is None
    final, (model, _) = run(write_csv(source, RECORDS), *options).final, looped(RECORDS)
    assert (final["rows"], final["weights"]) == (1500, model.weights)
    assert final["coverage"] == msgspec.to_builtins(model.coverage)
    assert final["drift"] == json.loads(msgspec.json.encode(model.drift))
    assert final["drift"]["moved"][0]["feature"] == "b"
    assert run(source, "--state", tmp_path / "state").fails(2, "--model", "adaptive")


def test_run_summary_and_predict_show_what_the_model_knows(tmp_path):
    source, saved = write_csv(tmp_path / "in.csv", RECORDS), tmp_path / "model"
    learning = cli("run", source, "--target", "y", "--model", "adaptive", "--save", saved)
    model, _ = looped(RECORDS)
    for text in learning.out, cli("summary", saved).out:
        assert f"95% intervals covered {model.coverage.rolling:.1%}" in text
        assert f"drift event 1 at row {model.drift.row:,}: " in text
    assert cli("summary", saved, "--json").snapshots[0]["drift"]["row"] == model.drift.row
    first = cli("predict", saved, source, "--interval", 0.9, "--json").snapshots[0]
    assert (first["low"], first["high"]) == model.predict_interval(RECORDS[0], 0.9)


def test_an_unlabelled_row_is_predicted_from_all_the_rows_before_it(tmp_path):
    records = [r | {"y": None} if i % 7 == 6 else r for i, r in enumerate(RECORDS[:400])]
    source, sink = write_jsonl(tmp_path / "in.jsonl", records), tmp_path / "out.jsonl"
    assert run(source, "--model", "adaptive", "--predictions", sink).final["unlabelled"] == 57
    published = [r["prediction"] for r in read_jsonl(sink)]
    assert published[:23] == [None] * 23, "the warm-up is 20 labelled rows"
    np.testing.assert_allclose(published[23:], looped(records)[1][23:])


def test_the_live_view_shows_coverage_and_drift(tmp_path, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    source, screen = write_csv(tmp_path / "in.csv", RECORDS), io.StringIO()
    with ExitStack() as closing, redirect_stderr(screen):
        engine = open_engine(settings_for(source, model="adaptive"), closing)
        with LiveView(engine) as view:
            engine.run()
            view.redraw()
    assert "95% intervals covered" in screen.getvalue()
    assert "drift event 1" in screen.getvalue()


@pytest.mark.parametrize("option", [["--half-life", 9], ["--l2", 1], ["--no-intercept"]])
def test_a_setting_that_it_would_ignore_is_refused(tmp_path, option):
    source = write_csv(tmp_path / "in.csv", RECORDS[:50])
    assert run(source, "--model", "adaptive", *option).fails(2, "tunes itself", option[0])


def test_the_demo_reports_its_own_drift():
    assert cli("demo", "--model", "adaptive", "--rows", 30_000, "--json").final["drift"]["moved"]
