import gzip
import json
from pathlib import Path

import polars as pl
import pytest

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.files import iter_file
from streamreg.sources.source import Position

ROWS = [{"a": n + 0.5, "c": "two\nlines" if n % 4 else "NW", "y": n} for n in range(12)]


def saved_as(kind, path):
    frame = pl.DataFrame(ROWS)
    if kind == "parquet":
        frame.write_parquet(path)
    elif kind == "jsonl":
        path.write_text(frame.write_ndjson().replace("}\n", "}\n\n", 3))
    else:
        text = ("Title\n\n" + frame.write_csv(line_terminator="\r\n").rstrip()).encode()
        path.write_bytes(gzip.compress(text) if kind == "gz" else text)
    return path


@pytest.mark.parametrize("kind", ["csv", "gz", "jsonl", "parquet"])
def test_the_position_after_any_row_resumes_with_the_next(tmp_path, kind, small_chunks):
    paths = [saved_as(kind, tmp_path / "first"), tmp_path / "second.csv"]
    paths[1].write_text("y,c,a\n12,NW,1\n13,NW,1\n")
    rows = iter_file(paths, target="y", features=["a", "c"])
    positions, everything = [rows.position], []
    for row in rows:
        everything.append(row)
        positions.append(json.loads(json.dumps(rows.position)))
    assert [y for _, y in everything] == list(range(14))
    for done, position in enumerate([*positions, rows.position]):
        rest = iter_file(paths, target="y", features=["a", "c"], start=position)
        assert list(rest) == everything[done:]


@pytest.mark.parametrize(
    ("before", "added", "line"),
    [
        ("a,y\n1,1\n", "2,2\n", 3),
        ("a,y\n1,1", "\n2,2", 3),
        ("a,y\r\n1,1", "\r\n2,2", 3),
        ("a,y\r\n1,1\r", "\n2,2", 3),
        ("a,y\n1,1\n2", ",2\n", 3),
        ("a,y\n1,1\nbad", "\n2,2\n", 4),
        ("a,y\n1,1\n\n\n", "2,2\n", 5),
        ('{"a":1,"y":1}\n{"a":2,', '"y":2}\n', 2),
    ],
)
def test_a_file_that_has_grown_goes_on(read, write, before, added, line):
    position = read(write(before)).source.position()
    unchanged = read(write(before), start=position)
    assert (unchanged.y, unchanged.rejects, unchanged.source.position()) == ([], [], position)
    grown = read(write(before + added), start=position)
    assert (grown.y, grown.lines, grown.rejects) == ([2], [line], [])
    assert read(write(before + added), start=grown.source.position()).y == []


@pytest.mark.parametrize("changed", ["a,y\n1,9\n2,2", "a,y\n1,1\n", "y,a\n1,1\n2,2", "a,y\n", ""])
def test_a_file_whose_read_part_has_changed_is_refused(read, write, changed):
    position = read(write("a,y\n1,1\n2,2")).source.position()
    with pytest.raises(StreamregError, match=r"data\.csv has changed"):
        read(write(changed), start=position)


def test_a_line_finished_after_it_was_read_is_named_and_not_read_twice(read, write, caplog):
    position = read(write("a,y\n1,1\n2,2")).source.position()
    grown = read(write("a,y\n1,1\n2,25\r\n3,3\n"), start=position)
    assert (grown.y, grown.lines, grown.rejects) == ([3], [4], [])
    assert "data.csv:3 was learned before its writer" in caplog.text


def test_the_unread_part_may_change(write):
    with iter_file(write("a,y\n1,1\n2,2\n"), target="y") as rows:
        next(rows)
    assert list(iter_file(write("a,y\n1,1\n3,3\n"), target="y", start=rows.position)) == [
        ({"a": 3}, 3)
    ]


def test_a_changed_parquet_file_is_refused(read, tmp_path):
    path = saved_as("parquet", tmp_path / "data.parquet")
    position = read(path).source.position()
    pl.DataFrame(ROWS[::-1]).write_parquet(path)
    with pytest.raises(StreamregError, match="has changed"):
        read(path, start=position)


def test_a_file_is_known_under_another_name(read, write):
    position = read(path := write("a,y\n1,1\n")).source.position()
    moved = read(write("a,y\n1,1\n2,2\n", "moved.csv"), start=position)
    assert moved.y == [2]
    assert read(write("a,y\n1,1\n2,2\n3,3\n"), start=moved.source.position()).y == [3]
    write("a,y\n9,9\n")
    with pytest.raises(StreamregError, match="has changed"):
        read(f"{Path(path).parent}/./data.csv", start=position)


def test_a_new_file_is_read_whole_and_the_old_one_is_remembered(read, write):
    monday, tuesday = write("a,y\n1,1\n", "monday.csv"), write("a,y\n2,2\n", "tuesday.csv")
    second = read(tuesday, start=read(monday).source.position())
    assert second.y == [2]
    assert read([monday, tuesday], start=second.source.position()).y == []


def test_the_order_of_day_and_month_survives_a_restart(read, write, small_chunks):
    text = "t,a,y\n" + "01/01/1970,1,1\n" * 9 + "13/01/1970,1,1\n"
    position = read(write(text), time="t").source.position()
    assert read(write(text + "02/01/1970,1,1\n"), time="t", start=position).t == [86_400]


def test_another_sources_position_is_refused(read, write):
    with pytest.raises(UsageError, match="not given by a file source"):
        read(write("a,y\n1,1\n"), start=Position({"rides/0": 5}))
