import io
import json
import logging
import sys
from datetime import UTC, datetime, timedelta

import pytest

import streamreg as sr
from streamreg.logs import logging_to_stderr
from tests.engine.running import cli, rows, run, write_csv


@pytest.fixture
def source(tmp_path):
    return write_csv(tmp_path / "in.csv", [*rows(30), '1,"zwölf\x1b\n",3'])


def entries(text):
    return [json.loads(line) for line in text.splitlines()]


def is_now(time):
    return abs(datetime.fromisoformat(time) - datetime.now(UTC)) < timedelta(minutes=1)


def test_a_line_begins_with_its_time_unless_it_goes_to_a_terminal(source, monkeypatch):
    time, line = run(source).err.splitlines()[0].split(" ", 1)
    assert is_now(time)
    assert line.startswith("streamreg: warning: rejected")
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    with logging_to_stderr(None):
        logging.getLogger("streamreg").warning("hello")
    assert terminal.getvalue() == "streamreg: warning: hello\n"


def test_each_json_line_has_a_time_a_level_and_the_name(source):
    options = "--target", "y", "--log", "json", "--name", "fares", "--every", "1ms"
    logged = entries(cli("run", source, *options).err)
    assert all(is_now(entry["time"]) and entry["name"] == "fares" for entry in logged)
    (warning,) = [entry["message"] for entry in logged if entry["level"] == "warning"]
    assert "zwölf" in warning
    assert [(e["rows"], e["rejected"]) for e in logged if "rows" in e][-1] == (30, 1)


def test_an_error_in_the_options_is_json_too(source, monkeypatch):
    (error,) = entries(run(source, "--every", "soon", "--log", "json").err)
    assert (error["level"], "--every" in error["message"]) == ("error", True)
    monkeypatch.setenv("STREAMREG_LOG", "json")
    assert "--nonsense" in entries(run(source, "--nonsense").err)[0]["message"]


def test_a_run_from_python_logs_json_on_request(source, capsys):
    sr.run("ols", source, target="y", log="json")
    assert "warning" in [entry["level"] for entry in entries(capsys.readouterr().err)]
