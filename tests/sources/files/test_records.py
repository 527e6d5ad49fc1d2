"""The records that `replay` sends give the rows that their file gives."""

from datetime import timedelta

import polars as pl

from streamreg.sources.files import read_records
from streamreg.sources.files.header import Spellings


def replayed(path, write):
    return write(b"\n".join(r for some in read_records(path) for r in some), "replayed.jsonl")


def test_categories_and_odd_names_are_the_same_in_a_csv_file_and_its_replay(read, write):
    path = write('"size ("")",zone,wet,y\n1,NA,TRUE,1\n2,None,FALSE,2\n3,Malmo\u0308,True,3\n')
    roles = {"features": ('size (")', "zone", "wet"), "categorical": ("wet",)}
    rows = [(1, "NA", "true"), (2, "None", "false"), (3, "Malm\u00f6", "true")]
    expected = [dict(zip(roles["features"], row, strict=True)) for row in rows]
    assert read(path, **roles).x == read(replayed(path, write), **roles).x == expected


def test_durations_and_padded_names_are_the_same_in_parquet_and_its_replay(read, write, tmp_path):
    path = tmp_path / "data.parquet"
    pl.DataFrame({"wait": [timedelta(seconds=1.5)] * 3, " km ": 2, "y": 1}).write_parquet(path)
    assert read(path).x == read(replayed(path, write)).x == [{"wait": 1.5, "km": 2}] * 3


def test_later_files_are_sent_with_the_first_files_spellings(write, tmp_path):
    pl.DataFrame({"Y": [5], "A": [6]}).write_parquet(parquet := tmp_path / "data.parquet")
    paths = [write("a,y\n1,2\n"), write("A,Y\n3,4\n", "2.csv"), parquet, write("a,A\n7,8\n", "3")]
    spellings = Spellings()
    sent = [some for path in paths for (some,) in read_records(path, None, spellings)]
    assert sent == [b'{"a":1,"y":2}', b'{"a":3,"y":4}', b'{"y":5,"a":6}', b'{"a":7,"A":8}']


def test_a_comment_with_as_many_commas_as_the_table_is_not_its_header(write):
    assert list(read_records(write("# one, two\n# x\na,y\n1,2\n"))) == [[b'{"a":1,"y":2}']]
    assert list(read_records(write("#id,c\n1,x\n"))) == [[b'{"#id":1,"c":"x"}']]
