"""How often `summary()` is wrong: placebos on real streams, coverage, and repeated looks.

    STREAMREG_DATA=<folder> python benchmarks/error_rates.py [PART...] [--runs N]

The parts are placebo, merged, coverage, clean and sequential. The folder holds the reference data.
"""

import argparse
import os
from functools import reduce
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from scipy.signal import lfilter

import streamreg as sr

FORGETTING = [{"half_life": 2000}, {"half_life": 8000}, {"window": 2000}, {"window": 8000}]
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "uniform": lambda rng, size: rng.uniform(-1, 1, size),
    "lognormal": lambda rng, size: rng.lognormal(0, 0.5, size),
}


def read_streams():
    folder = Path(os.environ["STREAMREG_DATA"]) / "streams"

    def read(pattern, target, numbers, category=None):
        options = {"null_values": "NA", "infer_schema_length": None}
        paths = sorted(folder.glob(pattern))
        frame = pl.concat(pl.read_csv(path, **options) for path in paths).drop_nulls(target)
        x = frame[:, numbers]
        if category:
            x = x.hstack(frame.select(category).to_dummies(drop_first=True))
        return x.cast(float).to_numpy(), frame[target].cast(float).to_numpy()

    weather = ["workingday", "weathersit", "temp", "hum", "windspeed"]
    air, sky = ["DEWP", "TEMP", "PRES", "Iws", "Is", "Ir"], ["temp", "rain_1h", "clouds_all"]
    return {
        "Bike sharing": read("hour.csv", "cnt", weather, "hr"),
        "Gas turbine": read("gt_201?.csv", "NOX", slice(9)),
        "Beijing PM2.5": read("PRSA_*.csv", "pm2.5", air, "cbwd"),
        "Metro traffic": read("metro_traffic.csv", "traffic_volume", sky),
        "Seoul bikes": read("seoul_bikes.csv", "Rented Bike Count", slice(3, 11), "Hour"),
    }


def fitted(X, y, **options):
    model = sr.LinearRegression(**options)
    model.learn_many(X, y)
    return model


def with_placebo(X, rho, rng):
    return np.column_stack([X, lfilter([1], [1, -rho], rng.normal(size=len(X) + 500))[500:]])


def placebo_rate(X, y, rho, runs, learn):
    """The share of runs in which the placebo is significant: by default, and by the textbook."""
    rng, found = np.random.default_rng(0), []
    for _ in range(runs):
        model = learn(with_placebo(X, rho, rng), y)
        found.append([model.summary(cov).p[-1] < 0.05 for cov in ("auto", "classical")])
    return "{:.1%} ({:.0%})".format(*np.mean(found, axis=0))


def placebo(runs):
    cases = [(0.9, {}), (0.99, {}), *((0.9, options) for options in FORGETTING)]
    print("Placebo significant, by default (and by the textbook):", *cases)
    for name, (X, y) in read_streams().items():
        rates = [
            placebo_rate(X, y, rho, runs, lambda X, y, options=options: fitted(X, y, **options))
            for rho, options in cases
        ]
        print(name, *rates, sep=" | ", flush=True)


def merged(runs):
    splits = {
        "consecutive": lambda rows: np.array_split(np.arange(rows), 4),
        "interleaved": lambda rows: [np.arange(first, rows, 4) for first in range(4)],
    }
    print("The same at 0.99, merged from four parts:", *splits)
    for name, (X, y) in read_streams().items():
        rates = []
        for split in splits.values():

            def learn(X, y, split=split):
                parts = (fitted(X[rows], y[rows]) for rows in split(len(y)))
                return reduce(sr.LinearRegression.merge, parts)

            rates.append(placebo_rate(X, y, 0.99, runs, learn))
        print(name, *rates, sep=" | ", flush=True)


def coverage(runs):
    cases = [{}, {"huber": True}, {"half_life": 2000}, {"huber": True, "window": 2000}]
    print("Coverage of the slope under noise |x|, by default (and by the textbook):", *cases)
    for shape, draw in SHAPES.items():
        for rows in 1000, 10_000:
            rates = []
            for options in cases:
                rng, covered = np.random.default_rng(0), []
                for _ in range(runs):
                    X = draw(rng, (rows, 2))
                    y = 1 + X @ [2, -1] + np.abs(X[:, 0]) * rng.normal(size=rows)
                    model = fitted(X, y, **options)
                    intervals = [model.summary(cov).ci[1] for cov in ("auto", "classical")]
                    covered.append([low < 2 < high for low, high in intervals])
                rates.append("{:.1%} ({:.0%})".format(*np.mean(covered, axis=0)))
            print(f"{shape} x, {rows:,} rows", *rates, sep=" | ", flush=True)


def clean(runs):
    cases = [{}, {"huber": True}, {"half_life": 500}, {"window": 500}]
    print("Independent rows that keep the textbook table:", *cases)
    for rows, features in (150, 3), (2000, 1), (2000, 10), (10_000, 3), (2000, 30):
        rates = []
        for options in cases:
            rng, kept = np.random.default_rng(0), 0
            for _ in range(runs):
                X = rng.normal(size=(rows, features))
                model = fitted(X, X.sum(axis=1) + rng.normal(size=rows), **options)
                kept += model.summary().cov_type == "classical"
            rates.append(f"{kept / runs:.1%}")
        print(f"{rows:,} rows, D={features}", *rates, sep=" | ", flush=True)


def first_alarm(X, y, sequential=True, **options):
    """The rows after which a look every 100 rows first finds the slope significant."""
    model = sr.LinearRegression(**options)
    for end in range(100, len(y) + 1, 100):
        model.learn_many(X[end - 100 : end], y[end - 100 : end])
        if model.summary(sequential=sequential).p[1] < 0.05:
            return end
    return np.inf


def sequential(runs):
    rng = np.random.default_rng(0)
    streams = {
        "independent": lambda x, e: (x, e),
        "noise |x|": lambda x, e: (x, np.abs(x) * e),
        "AR(1) at 0.9": lambda x, e: lfilter([1], [1, -0.9], [x, e]),
    }
    cases = [(name, {}) for name in streams]
    cases += [("independent", options) for options in ({"half_life": 500}, {"window": 500})]
    print("False alarms in 100 looks:")
    for name, options in [*cases, ("independent", {"sequential": False})]:
        draws = (streams[name](*rng.normal(size=(2, 10_000))) for _ in range(runs))
        alarms = [first_alarm(x[:, None], y, **options) < np.inf for x, y in draws]
        print(name, options, f"{np.mean(alarms):.1%}", sep=" | ", flush=True)
    print("Rows to find an effect in 80% of runs, over those of a fixed test:")
    for effect in 0.2, 0.1, 0.05:
        draws = (rng.normal(size=(2, 10_000)) for _ in range(runs))
        ends = [first_alarm(x[:, None], effect * x + e) for x, e in draws]
        fixed = (stats.norm.ppf([0.975, 0.8]).sum() / effect) ** 2
        print(effect, f"{np.quantile(ends, 0.8, method='higher') / fixed:.2f}", sep=" | ")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (placebo, merged, coverage, clean, sequential)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.runs)
