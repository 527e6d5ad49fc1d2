"""`streamreg report` on a small file and a large one, beside the run that learned each."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.timing import feature_names, make_rows


def cpu_seconds(*arguments):
    def so_far():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, command = so_far(), [sys.executable, "-m", "streamreg", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return so_far() - before


def races():
    with tempfile.TemporaryDirectory() as folder:
        source, model, page = (Path(folder, name) for name in ("rows.csv", "model", "page.html"))
        for rows, features in (2000, 10), (2_000_000, 10), (20_000, 200):
            X, y = make_rows(rows, features)
            frame = pl.DataFrame(X, schema=feature_names(features), orient="row").with_columns(y=y)
            frame.write_csv(source, float_precision=4)
            run = cpu_seconds("run", source, "--target", "y", "--save", model)
            report = cpu_seconds("report", model, source, "--output", page)
            yield (
                f"`report` on {rows:,} rows of {features} features takes {report:.1f} s of CPU, "
                f"and `run` {run:.1f} s"
            )
