import csv
import datetime as dt
import io
import json
import logging
import os
import sys
import threading
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.files import FileOptions, FileSource, read_records, stream
from streamreg.sources.source import Fields


def test_default_features_are_the_numeric_columns_without_a_role(read, write, caplog):
    text = "id,t,a,city,none,w,b,y\n7,100,1,Oslo,,2,3,4\n8,101,5,Bern,,0.5,6,7\n"
    with caplog.at_level(logging.INFO):
        result = read(write(text), weight="w", time="t", tags=("id",))
    assert result.x == [{"a": 1, "b": 3}, {"a": 5, "b": 6}]
    assert (result.w, result.t, result.tags) == ([2, 0.5], [100, 101], [{"id": "7"}, {"id": "8"}])
    assert result.source.fields.settled
    assert "Features: a, b" in caplog.text
    assert "city (text, such as 'Oslo'), none (no values" in caplog.text


def test_a_column_may_have_two_roles(read, write):
    result = read(write("t,y\n1.50,2\n"), features=("t",), time="t", weight="t", tags=("t",))
    assert (result.x, result.t, result.w) == ([{"t": 1.5}], [1.5], [1.5])
    assert result.tags == [{"t": "1.50"}]


def test_a_missing_column_names_the_nearest(read, write):
    with pytest.raises(
        UsageError, match=r"no column 'fair'\. Did you mean 'fare'\? Columns: fare, km"
    ):
        read(write("Rides\n\nfare;km\n1;2\n3;4\n"), targets=("fair",))


def test_a_renamed_column_keeps_its_old_name(read, write):
    paths = [write("old,y\n1,2\n"), write("new,y\n3,4\n", "later.csv")]
    assert read(paths, renamed={"old": "new"}).x == [{"old": 1}, {"old": 3}]


def test_targets_may_be_absent_or_optional(read, write):
    assert read(write("a\n1\n2\n"), targets=(), features=("a",)).x == [{"a": 1}, {"a": 2}]
    assert read(write("a\n1\n"), features=("a",), optional_targets=True).y == [None]
    assert read(write("a,y\n1,5\n"), features=("a",), optional_targets=True).y == [5]


def test_a_feature_that_starts_empty_is_judged_by_its_first_values(read, write):
    result = read(write("c,y\n" + ",1\n" * 1500 + "NW,2\n"), features=("c",))
    assert (result.x, len(result.rejects)) == ([{"c": "NW"}], 1500)


def test_rejects_have_true_lines_and_original_bytes(read, write, small_chunks):
    text = 'Title\r\n\r\nc,a,y\r\n"x\r\ny",1,1\r\n\r\nx, oops ,2\r\n' + "x,3,3\r\n" * 20 + "x,inf,4"
    result = read(write(text), features=("a",))
    assert result.lines == [4, *range(8, 28)]
    assert result.raw[0] == b'"x\r\ny",1,1'
    assert [(r.offset, r.reason, r.raw) for r in result.rejects] == [
        (7, "unreadable a", b"x, oops ,2"),
        (28, "out of range a", b"x,inf,4"),
    ]


@pytest.mark.parametrize(
    ("paths", "cause"),
    [(["nowhere.csv"], "no file nowhere.csv"), (["."], "is a folder"), (["-", "-"], "twice")],
)
def test_wrong_paths_are_refused_at_once(paths, cause):
    with pytest.raises(UsageError, match=cause):
        FileSource(paths, Fields(("y",)))


@pytest.mark.parametrize(
    "option",
    [
        {"encoding": "hex"},
        {"delimiter": "ab"},
        {"decimal": ";"},
        {"format": "xlsx"},
        {"header_line": 0},
        {"time_format": "yyyy"},
    ],
)
def test_a_wrong_option_is_named(option):
    with pytest.raises(UsageError, match="--" + next(iter(option)).replace("_", "-")):
        FileOptions(**option)


def test_options_overrule_what_the_file_suggests(read, write):
    options = {"delimiter": " ", "header_line": 2}
    assert read(write("b y\na y\n1 2\n"), options=options).x == [{"a": 1}]


def test_an_endless_line_is_refused(read, write, monkeypatch, small_chunks):
    monkeypatch.setattr(stream, "MAX_LINE_BYTES", 1000)
    with pytest.raises(StreamregError, match=r"data\.csv:3 starts a record of over"):
        read(write("a,y\n1,2\n" + "9" * 2000))


def test_progress_rises_to_one_over_all_files(write, small_chunks):
    text = "a,y\n" + "1,2\n" * 100
    source = FileSource([write(text), write(text, "second.csv")], Fields(("y",)))
    shares = [source.progress()]
    with pytest.raises(EOFError):
        while True:
            source.read(5)
            shares.append(source.progress())
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
    assert 0.5 in shares


def test_memory_does_not_grow_with_the_file(write, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_BYTES", 1 << 15)

    def peak(rows):
        source = FileSource(write("a,y\n" + "1.25,2.5\n" * rows), Fields(("y",)))
        tracemalloc.start()
        try:
            while True:
                source.read(5)
        except EOFError:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(500_000) < 2 * peak(50_000)


def test_closing_early_ends_the_reader(write, small_chunks):
    before = set(threading.enumerate())
    source = FileSource(write("a,y\n" + "1,2\n" * 1000), Fields(("y",)))
    source.read(5)
    source.close()
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("first", "later"),
    [(b"a,y\n1,2\n", b"3,4\n"), (b'{"a": 1, "y": 2}\n', b'{"a": 3, "y": 4}\n')],
)
def test_a_slow_pipe_gives_each_row_as_it_comes(monkeypatch, first, later):
    out, into = os.pipe()
    with os.fdopen(out) as stdin, os.fdopen(into, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        source = FileSource("-", Fields(("y",)))
        assert source.read(0.01) is None
        pipe.write(first + later[:2])
        assert source.read(5).y.tolist() == [[2]]
        assert source.read(0.01) is None
        pipe.write(later[2:])
        assert source.read(5).y.tolist() == [[4]]
        pipe.close()
        with pytest.raises(EOFError):
            source.read(5)


def test_standard_input_may_be_a_stand_in(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,y\n1,2\n")))
    assert read("-").source.position().offsets == {"stdin": 3}


def test_json_lines_have_true_lines_and_default_features(read, write):
    text = '\ufeff{"a": 1, "c": "x", "y": 2}\r\n\n{"a": 3\n{"a": 5, "c": "z", "y": null}'
    result = read(write(text, "data.txt"))
    assert (result.x, result.y, result.lines) == ([{"a": 1}, {"a": 5}], [2, None], [1, 4])
    assert result.reasons == [(3, "undecodable")]


def test_json_lines_that_never_have_the_target_are_an_error(read, write):
    with pytest.raises(UsageError, match="no column 'y'"):
        read(write('{"a": 1, "Yield": 2}\n'))


def test_json_lines_read_times_as_csv_does(read, write, small_chunks):
    def lines(*times):
        return "".join(json.dumps({"t": t, "a": 1, "y": 2}) + "\n" for t in times)

    path = write(lines(*["02/01/1970"] * 9))
    with pytest.raises(UsageError, match="--day-first"):
        read(path, time="t")
    assert read(path, time="t", options={"day_first": True}).t == [86_400] * 9
    path = write(lines(*["02/01/1970"] * 9, "13/01/1970"))
    assert read(path, time="t").t == [86_400] * 9 + [12 * 86_400]


def test_parquet_columns_of_every_plain_type_are_read(read, tmp_path):
    frame = pl.DataFrame(
        {
            "i": [1, None, 3],
            "f": pl.Series([0.5, 1.5, 2.5], dtype=pl.Float32),
            "d": [Decimal("1.25")] * 3,
            "flag": [True, True, False],
            "quoted": ["1.5", "2", "3"],
            "c": pl.Series(["NW", "SE", "cv"], dtype=pl.Categorical),
            "list": [[1], [2], [3]],
            "day": [dt.date(1970, 1, 2)] * 3,
            "t": pl.Series([dt.datetime(1970, 1, 1, 2)] * 3).dt.replace_time_zone("Europe/Oslo"),
            "y": [1.0, 2.0, None],
        }
    )
    frame.write_parquet(path := tmp_path / "data [1].parquet")
    result = read(path, time="t")
    assert result.x == [
        {"i": 1, "f": 0.5, "d": 1.25, "flag": 1, "quoted": 1.5},
        {"i": 3, "f": 2.5, "d": 1.25, "flag": 0, "quoted": 3},
    ]
    assert (result.y, result.t, result.reasons) == ([1, None], [3600] * 2, [(2, "missing i")])
    result = read(path, features=("c", "i"), categorical=("i",), time="day")
    assert result.x == [{"c": "NW", "i": "1"}, {"c": "cv", "i": "3"}]
    assert result.t == [86_400] * 2
    with pytest.raises(UsageError, match=r"List.* in list"):
        read(path, features=("list",))


def test_records_keep_numbers_text_and_gaps(write, caplog):
    text = (
        "id;zip;n;x;c;ok\n"
        "9007199254740993;01234;1;0,1234567890123456789;NA;TRUE\n"
        "short\n"
        '2;20095;NA;oops;"say ""hi""";false\n'
        "3;20095;3;1e-300;;true\n"
    )
    records = [record for block in read_records(write(text)) for record in block]
    assert records == [
        b'{"id":9007199254740993,"zip":"01234","n":1,"x":0.12345678901234568,"c":"NA","ok":true}',
        b'{"id":2,"zip":20095,"n":null,"x":"oops","c":"say \\"hi\\"","ok":false}',
        b'{"id":3,"zip":20095,"n":3,"x":1e-300,"c":null,"ok":true}',
    ]
    assert "data.csv:3 is not sent" in caplog.text


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "-2e3", "+.5", "1,234.5", " 7 ", "NA", None, "1_0", "inf", "nan", "0x1", "1.200"],
        ["1,5", "1.200", "+12", "007", "1e3", "1.5"],
        ["1", "9007199254740993", "1" * 25, "true", "1 "],
    ],
)
def test_numbers_kept_as_text_in_parquet_are_read_as_in_a_csv(read, tmp_path, cells):
    frame = pl.DataFrame({"x": cells * 30}).with_row_index("y")
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_csv(tmp_path / "a.csv", quote_style="always")
    parquet, text = read(tmp_path / "a.parquet"), read(tmp_path / "a.csv")
    assert (parquet.x, parquet.y) == (text.x, text.y)
    assert [r.detail for r in parquet.rejects] == [r.detail for r in text.rejects]


def test_a_long_parquet_file_of_mixed_types_equals_pandas_reading(read, tmp_path, monkeypatch):
    monkeypatch.setattr("streamreg.sources.files.parquet._CELLS_LOADED", 1000)
    numbers = np.random.default_rng(0).integers(0, 100, size=(7, 900))
    kinds = [pl.Int8, pl.Float32, pl.UInt64, pl.Int8, pl.Int64, pl.Float32, pl.Float64]
    frame = pl.DataFrame(numbers, list(zip("abcdefy", kinds, strict=True)), orient="col")
    frame = frame.select(pl.all().replace(0, None))
    frame.write_parquet(path := tmp_path / "a.parquet", row_group_size=400)
    expected = pd.read_parquet(path).dropna(subset=list("abcdef"))
    result = read(path)
    assert result.x == expected.drop(columns="y").to_dict("records")
    assert result.lines == list(expected.index + 1)


def test_a_rejected_parquet_row_is_shown_as_json(read, tmp_path):
    row = {"x": None, "y": 2.5, "t": dt.datetime(2024, 1, 31, 9, 30)}
    pl.DataFrame([row | {"x": 1}, row]).write_parquet(path := tmp_path / "a.parquet")
    (reject,) = read(path, time="t").rejects
    shown = json.loads(reject.raw)
    assert shown | {"t": dt.datetime.fromisoformat(shown["t"])} == row


def test_records_come_from_json_lines_and_parquet_too(write, tmp_path):
    pl.DataFrame({"a": [0.1 + 0.2, None]}).write_parquet(tmp_path / "a.parquet")
    expected = [b'{"a":0.30000000000000004}', b'{"a":null}']
    assert list(read_records(tmp_path / "a.parquet")) == [expected]
    assert list(read_records(write(b"\n\n".join(expected) + b"\n"))) == [expected]


def test_real_data_equals_what_the_csv_module_reads(read, data_dir):
    path = data_dir / "streams" / "gt_2011.csv"
    with path.open(newline="") as file:
        expected = np.array([[float(cell) for cell in row] for row in list(csv.reader(file))[1:]])
    result = read(path, targets=("NOX",))
    assert [list(x.values()) for x in result.x] == expected[:, :-1].tolist()
    assert result.y == expected[:, -1].tolist()
