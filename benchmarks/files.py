"""`streamreg run` on files, as a whole process, beside Vowpal Wabbit on its own text format."""

import gzip
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.processes import STREAMREG, measure, quickest
from benchmarks.timing import Race, feature_names, make_rows

ROWS = 5_000_000


def frame_of(rows, decimals):
    X, y = make_rows(rows, 10)
    frame = pl.DataFrame(X, schema=feature_names(10), orient="row").with_columns(y=y)
    return frame if decimals is None else frame.select(pl.all().round(decimals))


def run(source):
    return [*STREAMREG, "run", source, "--target", "y", "--json"]


def write_for_vowpal_wabbit(frame, folder):
    """Returns the command that learns the file."""
    pairs = [pl.format(name + ":{}", name) for name in frame.drop("y").columns]
    lines = frame.select(pl.concat_str("y", pl.lit("|"), *pairs, separator=" "))
    lines.write_csv(folder / "rows.vw", include_header=False, quote_style="never")
    return [sys.executable, "-m", "vowpalwabbit", "-d", folder / "rows.vw", "--quiet"]


def against_vowpal_wabbit(folder, decimals):
    frame = frame_of(ROWS, decimals)
    frame.write_csv(folder / "rows.csv")
    ours = quickest(run(folder / "rows.csv"), 3)
    assert ours.snapshot["rows"] == ROWS
    theirs = quickest(write_for_vowpal_wabbit(frame, folder), 2)
    digits = "17 digits" if decimals is None else f"{decimals} decimals"
    times = [finished.seconds * 1e9 / ROWS for finished in (ours, theirs)]
    return Race(f"`run` on a 5e6-row CSV, {digits}", "Vowpal Wabbit", *times, 2)


def growth(folder):
    for rows in (ROWS // 10, ROWS):
        frame, plain = frame_of(rows, 6), folder / "rows.csv"
        frame.write_csv(plain)
        frame.write_ndjson(folder / "rows.jsonl")
        frame.write_parquet(folder / "rows.parquet")
        with plain.open("rb") as source, gzip.open(folder / "rows.csv.gz", "wb", 1) as packed:
            shutil.copyfileobj(source, packed)
        kinds = ("csv", "csv.gz", "jsonl", "parquet")
        runs = {kind: measure(run(folder / f"rows.{kind}")) for kind in kinds}
        with subprocess.Popen(["cat", plain], stdout=subprocess.PIPE) as pipe:
            runs["stdin"] = measure(run("-"), stdin=pipe.stdout)
        assert {finished.snapshot["rows"] for finished in runs.values()} == {rows}
        figures = [f"{kind} {r.seconds:.2f} s, {r.megabytes:.0f} MB" for kind, r in runs.items()]
        yield f"{rows:,} rows: {'; '.join(figures)}"


def start_up(folder):
    frame_of(100, 6).write_csv(folder / "small.csv")
    numpy, ours = (
        quickest([sys.executable, "-c", f"import {name}"], 15).seconds
        for name in ("numpy", "streamreg")
    )
    yield f"import streamreg {ours:.3f} s; import numpy {numpy:.3f} s; {ours / numpy:.2f}×"
    yield f"a run on 100 rows: {quickest(run(folder / 'small.csv'), 5).seconds:.2f} s"


def races():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from start_up(folder)
        yield against_vowpal_wabbit(folder, 6)
        yield against_vowpal_wabbit(folder, None)
        yield from growth(folder)
