"""The work of each case, which is given a file and its number of rows."""

import json
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import streamreg as sr
from benchmarks.timing import feature_names
from streamreg.cli import main

TEN = ",".join(feature_names(10))


class Case(NamedTuple):
    work: Callable[[Path, int], None]
    rows: int = 200_000
    table: str = "plain"


def command(*arguments, output=os.devnull):
    with Path(output).open("w") as file, redirect_stdout(file):
        # Given no arguments, it tunes the process as it does for the command.
        sys.argv[1:] = map(str, arguments)
        assert main() == 0


def run(*options, features=TEN, then=(), share=1.0):
    """It must learn this `share` of the rows. FOLDER is a new folder, and FILE the file."""

    def work(path, rows):
        with tempfile.TemporaryDirectory() as folder:

            def filled(words):
                return [w.replace("FOLDER", folder).replace("FILE", str(path)) for w in words]

            learn = ["run", "FILE", "--target", "y", "--features", features, "--json", *options]
            command(*filled(learn), output=(snapshots := Path(folder, "snapshots")))
            assert json.loads(snapshots.read_text().splitlines()[-1])["rows"] >= share * rows
            if then:
                command(*filled(then))

    return work


def rolling_frame(path, _):
    import polars as pl

    sr.rolling(pl.read_csv(path), "y", feature_names(10), by="shop", window=50, stats=["stderr"])


def rolling_file(path, _):
    command("rolling", path, "--target", "y", "--features", TEN, "--by", "shop", "--window", 50)


def protobuf(_, rows):
    from tests.sources.formats.confluent import message, serialized
    from tests.sources.formats.records import decoder_for, feed
    from tests.sources.formats.registry import Registry

    with Registry() as registry:
        threading.Thread(target=registry.serve_forever, args=[0.01], daemon=True).start()
        messages = [message("rides.Row", a=k, b=k % 7, y=k) for k in range(10)]
        records = 100 * [value for value, _ in serialized(registry, messages)]
        decoder = decoder_for(("a", "b"), options={"registry": registry.url})
        assert sum(len(feed(decoder, records).x) for _ in range(rows // 1000)) == rows
        registry.shutdown()


SAVE = "--save", "FOLDER/model"
FORECAST = "--model", "forecast", "--time", "t"
IMPUTE = "--missing", "impute", "--predictions", "FOLDER/predictions.csv"
LAGS = "x0,x1,lag(y,1),lag(x0,2)"
CASES = {
    "A plain run": Case(run()),
    "Guards, rejecting wild values": Case(
        run("--wild", "reject", "--time", "t", features=f"{TEN},wild", share=0.99)
    ),
    "Robust errors under a half-life": Case(
        run("--half-life", "50000", *SAVE, then=["summary", "FOLDER/model"])
    ),
    "`sr.rolling`, with its frame": Case(rolling_frame, 100_000),
    "`streamreg rolling`, 500 keys": Case(rolling_file, 100_000),
    "Fixed effects, a key for each 10 rows": Case(
        run("--absorb", "key", "--cluster", *SAVE, then=["summary", "FOLDER/model"])
    ),
    "`--missing impute`, 30 features": Case(
        run(*IMPUTE, features=",".join(feature_names(30)), share=0.03), 20_000, "gaps"
    ),
    "Splines and the calendar": Case(
        run("--time", "t", features="spline(x0),spline(x1),x2*x3,hour(t),weekday(t)"), 100_000
    ),
    "Lags, a key for each 10 rows": Case(run("--key", "key", features=LAGS), 100_000),
    "A lag of one day": Case(run("--time", "t", features="x0,lag(y,1d)"), 100_000),
    "A forecaster": Case(run(*FORECAST, features="x0,x1"), 10_000, "hours"),
    "A fleet, a series for each 200 rows": Case(
        run(*FORECAST, "--key", "key", features="x0,x1"), 2_000, "fleet"
    ),
    "`--range` and `--where`": Case(run("--range", "x0=-3:3", "--where", "shop!=7", share=0.98)),
    "`--id`": Case(run("--id", "id", "--state", "FOLDER/state")),
    "Kept checkpoints, one each 20 ms": Case(
        run("--state", "FOLDER/s", "--checkpoint-every", "20ms", then=["checkpoints", "FOLDER/s"])
    ),
    "A run and its report": Case(
        run(*SAVE, then=["report", "FOLDER/model", "FILE", "--output", "FOLDER/report.html"])
    ),
    "Decoding Protobuf": Case(protobuf, 100_000),
}
