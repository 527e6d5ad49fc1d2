"""How files and dates are read, from the command line and across restarts."""

import io
from datetime import datetime, timedelta

import numpy as np
import pytest

from tests.engine.running import assert_fits, cli, rows, run, write_csv

RECORDS = rows(30)


@pytest.fixture
def piped(monkeypatch, tmp_path):
    def piped(data):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return run("-", "--state", tmp_path / "state")

    return piped


def test_a_pipe_that_was_cut_in_its_last_line_gives_the_whole_fit_when_sent_whole(piped, tmp_path):
    text = write_csv(tmp_path / "whole.csv", RECORDS).read_bytes()
    ends = [place for place, byte in enumerate(text) if byte == ord("\n")]
    for cut in ends[9] - 12, ends[9] - 12, ends[9] - 5, ends[20], None:
        final = piped(text[:cut]).final
    assert_fits(final, RECORDS)


def test_a_pipe_of_other_rows_stops_and_leaves_the_state_as_it_was(piped, tmp_path):
    text = write_csv(tmp_path / "whole.csv", RECORDS).read_bytes().rstrip()
    piped(text)
    for other in b"a,b,y\n1,2,3\n", text.rpartition(b"\n")[0] + b"\n1,2,3\n":
        result = piped(other)
        assert result.code == 1
        assert "Expecting stdin to repeat" in result.err
        assert "stdin differs" in result.err
    empty = tmp_path / "unlabelled.csv"
    empty.write_text("a,b,y\n1,2,\n")
    assert_fits(run(empty, "--init", tmp_path / "state").final, RECORDS)


def test_a_joined_time_is_resumed(tmp_path):
    x = np.random.default_rng(0).normal(size=60).tolist()
    moments = [datetime(2024, 3, 20) + timedelta(hours=n) for n in range(60)]
    records = [
        {"Date": f"{at:%d/%m/%Y}", "Time": f"{at:%H.%M.%S}", "x": one, "y": one * (n // 30 * 3 - 1)}
        for n, (at, one) in enumerate(zip(moments, x, strict=True))
    ]
    options = "--target", "y", "--time", "Date,Time", "--window", "12h", "--json"
    for count in 35, 60:
        path = write_csv(tmp_path / "data.csv", records[:count])
        final = cli("run", path, *options, "--state", tmp_path / "state").final
    assert (final["rows"], final["weights"]) == (60, pytest.approx({"x": 2}))


def test_a_saved_trend_predicts_dates_that_do_not_show_their_order(tmp_path):
    records = [{"t": f"{day:02}/01/2024", "y": day * 86_400} for day in range(1, 30)]
    path, model = write_csv(tmp_path / "data.csv", records), tmp_path / "trend.model"
    final = cli("run", path, "--target", "y", "--features", "t", "--json", "--save", model).final
    assert final["weights"] == pytest.approx({"t": 1})
    path.write_text("t\n01/02/2024\n")
    predicted = cli("predict", model, path).out.splitlines()[1].split(",")[-1]
    assert float(predicted) == pytest.approx(32 * 86_400)


def test_columns_name_an_aligned_files_cells(tmp_path):
    np.savetxt(path := tmp_path / "aligned.txt", [list(r.values()) for r in RECORDS], "%25.17g")
    assert_fits(run(path, "--columns", "a,b,y").final, RECORDS)


def test_a_topics_days_ask_for_their_unit_and_join_an_hour_across_a_restart(cluster, tmp_path):
    x = np.random.default_rng(0).normal(size=60).tolist()
    records = [
        {"day": 19700 + n // 24, "hour": n % 24, "x": one, "y": one * (n // 30 * 3 - 1)}
        for n, one in enumerate(x)
    ]
    topic = cluster.topic(1)
    command = "run", cluster.url(topic), "--until-end", "--target", "y", "--features", "x", "--json"
    command += "--time", "day,hour", "--window", "12h", "--state", tmp_path / "state"
    cluster.produce(topic, records[:35], partition=0)
    result = cli(*command)
    assert (result.code, "--time-format days" in result.err) == (2, True)
    cli(*command, "--time-format", "days")
    cluster.produce(topic, records[35:], partition=0)
    final = cli(*command, "--time-format", "days").final
    assert (final["rows"], final["weights"]) == (60, pytest.approx({"x": 2}))
