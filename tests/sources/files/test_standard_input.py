import io
import json
import os

import pytest

from streamreg.errors import StreamregError
from streamreg.sources.files import iter_file


def csv(rows):
    return "x,y\n" + "".join(f"{n},{2 * n}\n" for n in rows)


def jsonl(rows):
    return "".join(json.dumps({"x": n, "y": 2 * n}) + "\n" for n in rows)


@pytest.fixture
def piped(monkeypatch):
    def piped(text, start=None):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        rows = iter_file("-", target="y", start=start)
        return [y for _, y in rows], json.loads(json.dumps(rows.position))

    return piped


@pytest.mark.parametrize("written", [csv, jsonl])
def test_a_pipe_that_repeats_its_data_goes_on_and_says_what_it_expects(piped, caplog, written):
    _, position = piped(written(range(5000)))
    y, position = piped(written(range(5002)), position)
    assert y == [10_000, 10_002]
    assert f"Expecting stdin to repeat the {5000 + (written is csv):,} lines" in caplog.text
    assert piped(written(range(5003)), position)[0] == [10_004]
    assert len(position["identity"]["files"]["stdin"]["trail"]) < 400


@pytest.mark.parametrize(("sent", "line"), [(csv([7]), 2), ("7,14\n", 1), (csv([0, 1, 2, 9]), 5)])
def test_other_rows_stop_a_resumed_pipe_without_waiting_for_more(piped, monkeypatch, sent, line):
    _, position = piped(csv(range(5000)))
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr("sys.stdin", stdin)
        writer.write(sent.encode())
        with pytest.raises(StreamregError, match=f"stdin differs by line {line} .* --init"):
            next(iter_file("-", target="y", start=position))


def test_a_late_difference_is_found_soon_after_its_line(piped):
    _, position = piped(csv(range(5000)))
    with pytest.raises(StreamregError, match=r"differs by line 1,0[0-3]\d "):
        piped(csv([*range(1000), *range(2000, 9000)]), position)


def test_a_position_without_a_trail_is_still_checked(piped):
    _, position = piped(csv(range(5)))
    del position["identity"]["files"]["stdin"]["trail"]
    assert piped(csv(range(6)), position)[0] == [10]
    with pytest.raises(StreamregError, match=r"stdin differs .* --init"):
        piped(csv([7]), position)
