"""What `--range`, `--where`, `--skip` and `--id` add to a run on a file, in CPU time."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import streamreg as sr
from benchmarks.timing import feature_names, make_rows

ROWS, WIDTH, REPEATS = 200_000, 10, 3


def cpu_seconds(path, options):
    started = time.process_time()
    sr.run(None, path, target="y", features=feature_names(WIDTH), **options)
    return time.process_time() - started


def races():
    X, y = make_rows(ROWS, WIDTH)
    numbers = np.arange(ROWS)
    frame = pl.DataFrame(X, schema=feature_names(WIDTH)).with_columns(
        y=y, id=numbers, speed=numbers % 100, zone=np.array(["north", "south"])[numbers % 2]
    )
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(csv := Path(folder, "rows.csv"))
        frame.write_ndjson(lines := Path(folder, "rows.jsonl"))
        for path in csv, lines:
            cases = {
                "no option": {},
                "`--range` on two columns": {"range": "y=-1e9:1e9,speed=0:99"},
                "`--range` that rejects a tenth": {"range": "speed=10:"},
                "`--where` that keeps half": {"where": "zone=north"},
                "`--skip`": {"skip": f"{path}@100-199"},
                "`--id`": {"id": "id"},
            }
            rounds = [[cpu_seconds(path, case) for case in cases.values()] for _ in range(REPEATS)]
            plain, *others = np.min(rounds, axis=0)
            for name, seconds in zip(list(cases)[1:], others, strict=True):
                yield (
                    f"{path.suffix}, {name}: {seconds / plain:.2f} times the "
                    f"{plain * 1e9 / ROWS:.0f} ns a record of a plain run"
                )
