import base64
import csv

import pytest

from streamreg.engine.checkpoint.folder import read_checkpoint
from streamreg.engine.output import sinks
from streamreg.errors import StreamregError
from streamreg.sources.demo import DemoSource
from tests.engine.running import (
    batch_fit,
    engine_by_steps,
    read_jsonl,
    rows,
    run,
    settings_for,
    step_until,
    write_csv,
)

RECORDS = rows(50)


@pytest.fixture
def source(tmp_path):
    return write_csv(tmp_path / "in.csv", RECORDS)


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_snapshot_file_gets_what_stdout_gets(source, tmp_path):
    result = run(source, "--snapshots", tmp_path / "snapshots.jsonl")
    assert read_jsonl(tmp_path / "snapshots.jsonl") == result.snapshots != []


@pytest.mark.parametrize(("name", "read"), [("out.jsonl", read_jsonl), ("out.csv", read_csv)])
def test_a_prediction_names_its_line_and_comes_from_the_rows_before(source, tmp_path, name, read):
    run(source, "--predictions", tmp_path / name)
    output = read(tmp_path / name)
    assert [int(line["line"]) for line in output] == list(range(2, 52))
    last = RECORDS[-1]
    expected = batch_fit(RECORDS[:-1]) @ [1, last["a"], last["b"]]
    assert float(output[-1]["prediction"]) == pytest.approx(expected)
    assert (output[-1]["file"], float(output[-1]["actual"])) == (str(source), last["y"])


@pytest.mark.parametrize(("name", "read"), [("out.jsonl", read_jsonl), ("out.csv", read_csv)])
def test_a_line_cut_by_a_crash_corrupts_no_other(source, tmp_path, name, read):
    output = tmp_path / name
    run(source, "--predictions", output)
    whole = read(output)
    output.write_bytes(output.read_bytes()[:-6])
    run(source, "--predictions", output)
    assert read(output) == whole[:-1] + whole


def test_a_file_of_other_content_loses_nothing(source, tmp_path):
    (tmp_path / "notes").write_text("mine")
    run(source, "--snapshots", tmp_path / "notes")
    assert (tmp_path / "notes").read_text().startswith("mine\n{")
    (tmp_path / "other.csv").write_text("p,q\n1,2")
    assert run(source, "--predictions", tmp_path / "other.csv").fails(2, "other columns")
    assert (tmp_path / "other.csv").read_text() == "p,q\n1,2"


def test_csv_output_holds_no_formula(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / '=SUM(1,"2").csv', RECORDS)
    run('=SUM(1,"2").csv', "--predictions", "out.csv")
    assert read_csv(tmp_path / "out.csv")[0]["file"] == '\'=SUM(1,"2").csv'


def test_a_dead_letter_holds_the_original_bytes_and_the_reason(tmp_path):
    path = write_csv(tmp_path / "in.csv", [*RECORDS, "1,zwölf,3"])
    run(path, "--dead-letters", tmp_path / "dead.jsonl")
    (letter,) = read_jsonl(tmp_path / "dead.jsonl")
    assert base64.b64decode(letter["raw_base64"]).rstrip() == "1,zwölf,3".encode()
    assert (letter["line"], letter["reason"].split()[-1]) == (52, "b")


def test_a_sink_that_cannot_be_written_stops_the_run_before_any_checkpoint(source, tmp_path):
    result = run(source, "--predictions", "/dev/full", "--state", tmp_path / "state")
    assert result.fails(1, "/dev/full", "No space left")
    assert read_checkpoint(tmp_path / "state") is None


class StuckWriter:
    max_record_bytes = 1000
    full = False
    delivering = False

    def send(self, values, keys):
        pass

    def flush(self, timeout):
        self.clock.now += timeout
        return self.delivering

    def close(self):
        pass


def test_no_checkpoint_passes_output_that_is_not_delivered(tmp_path, monkeypatch):
    writer, state = StuckWriter(), tmp_path / "state"
    monkeypatch.setattr(sinks, "open_writer", lambda *_: writer)
    settings = settings_for("-", target=("fare",), state=state, predictions=("kafka://x/out",))
    with engine_by_steps(settings, lambda *_: DemoSource(10**9)) as engine:
        writer.clock = engine.clock
        step_until(engine, engine.problem, "the problem", tick=1)
        stuck = engine.snapshot
        step_until(engine, lambda: engine.snapshot.seq > stuck.seq + 2, "snapshots", tick=1)
        assert (read_checkpoint(state), engine.snapshot.rows) == (None, stuck.rows)
        writer.delivering = True
        step_until(engine, lambda: read_checkpoint(state), "a checkpoint", tick=1)
        writer.delivering = False
        engine.stop()
        stopped_at = engine.clock.now
        with pytest.raises(StreamregError, match="could not be delivered"):
            engine.run()
        assert engine.clock.now - stopped_at < 5
