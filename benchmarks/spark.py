"""`streamreg.spark.fit` beside MLlib, in one application.

uv run --extra spark python -m benchmarks.spark [--scale 0.2] [--master MASTER]
"""

import argparse
import os
import pickle
import tempfile
import timeit
from pathlib import Path

import numpy as np
import polars as pl

import streamreg as sr
from benchmarks.timing import HEADER, Race, feature_names, make_rows, time_each
from streamreg.spark import fit
from streamreg.spark.session import session_on
from tests.models.exact.test_nist import Certified

SIZES = [(20_000_000, 10), (2_000_000, 100)]
FILES = 8


def mllib(frame, features):
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.regression import LinearRegression

    assembled = VectorAssembler(inputCols=features, outputCol="features").transform(frame)
    model = LinearRegression(labelCol="y").fit(assembled)
    return np.array([model.intercept, *model.coefficients])


def ours(frame, features):
    model = fit(frame, target="y", features=features)
    return np.array([model.intercept, *model.coef])


def write_parquet(folder, rows, names):
    folder.mkdir()
    rng = np.random.default_rng(0)
    slopes = rng.normal(size=len(names))
    for number in range(FILES):
        X = rng.normal(size=(len(names), rows // FILES))
        y = 1 + slopes @ X + rng.normal(size=X.shape[1])
        table = pl.DataFrame({**dict(zip(names, X, strict=True)), "y": y})
        table.write_parquet(folder / f"{number}.parquet", compression="snappy")


def race(spark, folder, rows, width):
    names = feature_names(width)
    write_parquet(folder, rows, names)
    # One file warms up the JVM and the Python workers, and shows that both sides agree.
    small = spark.read.parquet(str(folder / "0.parquet"))
    np.testing.assert_allclose(ours(small, names), mllib(small, names), rtol=1e-7)
    frame = spark.read.parquet(str(folder))
    times = time_each(rows, lambda: ours(frame, names), lambda: mllib(frame, names), repeats=2)
    work = f"`spark.fit`, {rows:,} Parquet rows, D={width}"
    return Race(work, "MLlib `LinearRegression` with `VectorAssembler`", *times, 2)


def digits(spark, data, name):
    nist = Certified(data, name)
    names = feature_names(nist.X.shape[1])
    rows = spark.sparkContext.parallelize(np.column_stack([nist.X, nist.y]).tolist(), 2)
    frame = spark.createDataFrame(rows, [*names, "y"])
    errors = [np.abs(side(frame, names) / nist.coef - 1).max() for side in (ours, mllib)]
    return "| {} | {:.1f} | {:.1f} |".format(name, *np.clip(-np.log10(errors), 0, 15) + 0.0)


def state_cost(width):
    one, other = sr.LinearRegression(), sr.LinearRegression()
    for seed, model in enumerate([one, other]):
        X, y = make_rows(2 * width + 100, width, seed)
        model.learn_many(dict(zip(feature_names(width), X.T, strict=True)), y)
    state = pickle.dumps(other)
    seconds = min(timeit.repeat(lambda: one.merge(pickle.loads(state)), number=1, repeat=5))
    return f"| {width:,} | {len(state):,} | {seconds * 1000:,.2f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the full rows")
    parser.add_argument("--master", default="local[*]")
    options = parser.parse_args()
    with (
        session_on(options.master, {"spark.driver.memory": "4g"}, kafka=False) as spark,
        tempfile.TemporaryDirectory() as folder,
    ):
        print(HEADER)
        for rows, width in SIZES:
            scaled = int(rows * options.scale)
            print(race(spark, Path(folder, str(width)), scaled, width), flush=True)
        if data := os.environ.get("STREAMREG_DATA"):
            print("\n| Correct digits, worst coefficient | streamreg | MLlib |\n|---|---:|---:|")
            print(*(digits(spark, Path(data), name) for name in ("Longley", "Filip")), sep="\n")
        else:
            print("\nSet STREAMREG_DATA for the digits on NIST's Longley and Filip.")
    print("\n| Features | Bytes a state | ms to decode and merge |\n|---:|---:|---:|")
    print(*map(state_cost, (10, 100, 1000)), sep="\n")


if __name__ == "__main__":
    main()
