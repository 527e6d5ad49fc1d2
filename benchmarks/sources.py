"""Files of many widths and kinds, through `run`, `predict` and `iter_file`.

`run` scores each row and then learns it, in constant memory. polars with `lstsq` does less: it
holds the whole file and fits once. Vowpal Wabbit and river score and learn, but only by SGD.
"""

import math
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path

import numpy as np
import orjson
import polars as pl

import streamreg as sr
from benchmarks.files import run, write_for_vowpal_wabbit
from benchmarks.processes import STREAMREG, measure, quickest
from benchmarks.timing import Race, feature_names, make_rows, time_each

ROWS = {1: 4_000_000, 10: 1_000_000, 100: 100_000, 1000: 10_000}
LSTSQ = "polars and `lstsq`"
WRITERS = {"csv": "write_csv", "jsonl": "write_ndjson", "parquet": "write_parquet"}
KINDS = {"csv": "CSV", "jsonl": "JSON Lines", "parquet": "Parquet"}
AMERICAN = "%m/%d/%Y %I:%M:%S %p"


def table(width, rows=None):
    """Columns with their own scales and offsets, of which the first explains much of `y`."""
    X, y = make_rows(rows or ROWS[width], width, seed=1)
    y += 3 * math.sqrt(width) * X[:, 0]
    rng = np.random.default_rng(2)
    X = X * 10 ** rng.uniform(-1, 3, width) + rng.integers(0, 100, width)
    return pl.DataFrame(X.round(4), feature_names(width), orient="row").with_columns(y=y.round(4))


def shuffled_records(frame):
    rng, names = np.random.default_rng(3), frame.columns
    for row in frame.iter_rows():
        yield orjson.dumps({names[k]: row[k] for k in rng.permutation(len(names)).tolist()})


def check_learned(finished, rows):
    assert finished.snapshot["rows"] == rows
    assert finished.snapshot["rolling"]["r2"] > 0.5


class Files:
    """Writes one file at a time and races on it. `peaks` has the memory of each run."""

    def __init__(self, folder):
        self.folder, self.peaks = folder, {}

    def write(self, frame, kind="csv"):
        self.path, self.rows = self.folder / f"rows.{kind}", len(frame)
        self.learned = len(frame.drop_nulls())
        getattr(frame, WRITERS[kind])(self.path)

    def peer(self, job, names, *more, path=None):
        program = [sys.executable, "-m", "benchmarks.source_peers"]
        return [*program, job, path or self.path, ",".join(names), *more]

    def race(self, work, peer, ours, theirs):
        self.peaks[work] = ours.megabytes
        return Race(work, peer, *(done.seconds * 1e9 / self.rows for done in (ours, theirs)))

    def learn(self, *options):
        ours = quickest([*run(self.path), *options], 2)
        check_learned(ours, self.learned)
        return ours

    def exact(self, work, names, options=(), job="fit", more=()):
        ours = self.learn("--features", ",".join(names), *options)
        theirs = quickest(self.peer(job, names, *more), 2)
        slope = ours.snapshot["weights"][names[0]]
        assert math.isclose(slope, theirs.snapshot["slope"], rel_tol=1e-6)
        return self.race(work, LSTSQ, ours, theirs)


def widths(files):
    for kind, name in KINDS.items():
        for width in ROWS:
            files.write(table(width), kind)
            yield files.exact(f"{name}, D={width:,}", feature_names(width))
        few = feature_names(1000)[::200]
        files.write(table(1000, 30_000), kind)
        yield files.exact(f"{name}, 5 columns of 1,000", few)


def kinds_of_column(files):
    frame, names, rng = table(10), feature_names(10), np.random.default_rng(4)
    files.write((frame * 100).cast(pl.Int64))
    yield files.exact("CSV of integers", names)
    zones = pl.Series(rng.integers(0, 20, len(frame))).cast(pl.String)
    files.write(frame.with_columns(zone="zone " + zones))
    yield files.exact("CSV with 20 categories", [*names, "zone"], job="one-hot")
    times = pl.Series(1_600_000_000_000 + 61_000 * np.arange(len(frame))).cast(pl.Datetime("ms"))
    files.write(frame.with_columns(time=times.dt.strftime(AMERICAN)))
    work = "CSV with `--time`, as `1/31/2024 9:30:00 AM`"
    yield files.exact(work, names, ["--time", "time"], "times", [AMERICAN])
    gaps = pl.when(pl.lit(pl.Series(rng.random(len(frame)) > 0.05))).then("x1")
    files.write(frame.with_columns(gaps), "parquet")
    yield files.exact("Parquet with 5% of its rows rejected", names)
    files.write(frame.select("y", a=pl.struct(names[:5]), b=pl.struct(names[5:])), "jsonl")
    paths = [f"{'ab'[j // 5]}.{name}" for j, name in enumerate(names)]
    yield files.exact("JSON Lines, nested", paths)
    files.write(table(100), "jsonl")
    files.path.write_bytes(b"\n".join(shuffled_records(table(100))))
    yield files.exact("JSON Lines, keys in any order, D=100", feature_names(100))


def options(files):
    frame, names = table(10), feature_names(10)
    keys = pl.Series(np.random.default_rng(5).integers(0, 5000, len(frame))).cast(pl.String)
    files.write(frame.with_columns(key="shop " + keys))
    ours, theirs = files.learn("--key", "key"), quickest(files.peer("keys", names), 2)
    yield files.race("CSV with `--key`, 5,000 keys", f"{LSTSQ} for each key", ours, theirs)

    files.write(frame)
    both = []
    for command in run("-"), files.peer("fit", names, path="-"):
        with subprocess.Popen(["cat", files.path], stdout=subprocess.PIPE) as pipe:
            both.append(measure(command, stdin=pipe.stdout))
    check_learned(both[0], len(frame))
    yield files.race("CSV on stdin", LSTSQ, *both)

    written, model = files.folder / "predictions.csv", files.folder / "model"
    wabbit = write_for_vowpal_wabbit(frame, files.folder)
    ours = files.learn("--predictions", written, "--save", model)
    assert len(pl.read_csv(written)) == 2 * len(frame)  # the second try adds to the first
    theirs = quickest([*wabbit, "-p", files.folder / "predictions.vw"], 1)
    yield files.race("CSV with `--predictions`", "Vowpal Wabbit with `-p`", ours, theirs)
    ours = quickest([*STREAMREG, "predict", model, files.path], 2)
    assert (pl.read_csv(ours.output.encode())["prediction"] - frame["y"]).std() < 1.01
    theirs = quickest(files.peer("predict", names), 2)
    yield files.race("`predict` on a CSV", "polars and numpy", ours, theirs)

    for width in 10, 1000:
        files.write(table(width))
        theirs = quickest(write_for_vowpal_wabbit(table(width), files.folder), 2)
        work = f"CSV with `--model lms`, D={width:,}"
        yield files.race(work, "Vowpal Wabbit", files.learn("--model", "lms"), theirs)
    files.write(table(10, 300_000))
    ours, theirs = files.learn("--model", "adaptive"), measure(files.peer("river", names))
    yield files.race("CSV with `--model adaptive`", "river's scaler and SGD", ours, theirs)


def iterators(files):
    def ours():
        ((x, y),) = deque(sr.iter_file(files.path, target="y"), 1)
        assert {**x, "y": y} == frame.row(-1, named=True)

    def theirs():
        deque(((x, x.pop("y")) for x in pl.read_csv(files.path).iter_rows(named=True)), 0)

    for width, rows in ROWS.items():
        files.write(frame := table(width, rows // 4))
        times = time_each(len(frame), ours, theirs, repeats=2)
        yield Race(f"`iter_file` on a CSV, D={width:,}", "polars `iter_rows`", *times)


def races():
    with tempfile.TemporaryDirectory() as folder:
        files = Files(Path(folder))
        for part in widths, kinds_of_column, options, iterators:
            yield from part(files)
    work = max(files.peaks, key=files.peaks.get)
    yield f"The most memory: {files.peaks[work]:.0f} MB ({work})"
