"""`run --predictions --interval` on a CSV file, beside river's one model that gives a spread."""

import tempfile
from pathlib import Path

import polars as pl
from river.linear_model import BayesianLinearRegression

import streamreg as sr
from benchmarks.timing import Race, feature_names, make_rows, time_each

ROWS, WIDTH = 5000, 10
RUNS = {
    "": ("ols", {}),
    ", adaptive": ("adaptive", {}),
    ", 10 keys": ("ols", {"key": "key"}),
    ", `--missing impute`": ("ols", {"missing": "impute"}),
    ", `--l2`": ("ols", {"l2": 1.0}),
    ", `--huber`": ("ols", {"huber": True}),
    ", `--absorb`": ("ols", {"absorb": "key"}),
    ", two targets": ("ols", {"target": ["y", "z"]}),
}


def races():
    (X, y), names = make_rows(ROWS, WIDTH), feature_names(WIDTH)
    frame = pl.DataFrame(X, schema=names, orient="row")
    rows = list(zip(frame.to_dicts(), y.tolist(), strict=True))

    def theirs():
        model = BayesianLinearRegression()
        for x, target in rows:
            model.predict_dist_one(x)
            model.learn_one(x, target)

    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "rows.csv"), Path(folder, "out.jsonl")
        frame.with_columns(y=y, z=y[::-1], key=pl.int_range(ROWS) % 10).write_csv(source)
        usual = {"target": "y", "features": names, "predictions": output, "interval": 0.95}
        for about, (model, options) in RUNS.items():

            def ours(model=model, options=options):
                assert sr.run(model, source, **usual | options).rows == ROWS

            peer = "river `BayesianLinearRegression`, in memory"
            yield Race(f"`run --interval`{about}", peer, *time_each(ROWS, ours, theirs, repeats=2))
