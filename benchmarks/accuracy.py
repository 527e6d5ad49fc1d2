"""AdaptiveRegression beside river's SGD and plain least squares, on four real streams.

    STREAMREG_DATA=<folder> python benchmarks/accuracy.py [rmse | speed | drift]

The folder holds streams/hour.csv, streams/gt_201?.csv and streams/PRSA_*.csv from the UCI
repository. Every model gets the same dict rows, and is scored test-then-train after 100 of them.
"""

import argparse
import itertools
import os
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from river import datasets, drift, linear_model, optim, preprocessing
from scipy.signal import lfilter

import streamreg as sr

UNSCORED = 100
LEVELS = (0.5, 0.8, 0.95, 0.99)
SGD_SETTINGS = list(itertools.product((0.001, 0.01), (0.01, 0.1, 0.3)))


def read_streams(folder):
    bike = pl.read_csv(folder / "hour.csv", infer_schema_length=None)
    gas = pl.concat(
        pl.read_csv(path, infer_schema_length=None) for path in sorted(folder.glob("gt_201?.csv"))
    )
    air = pl.read_csv(next(folder.glob("PRSA_*.csv")), null_values="NA", infer_schema_length=None)
    air = air.drop_nulls("pm2.5")
    weather = ["workingday", "weathersit", "temp", "hum", "windspeed"]
    return {
        "Bike sharing": rows_of(bike, "cnt", weather, "hr"),
        "Gas turbine": rows_of(gas, "NOX", gas.columns[:9]),
        "Beijing PM2.5": rows_of(air, "pm2.5", ["DEWP", "TEMP", "PRES", "Iws", "Is", "Ir"], "cbwd"),
        "TrumpApproval": list(datasets.TrumpApproval()),
    }


def rows_of(frame, target, numbers, category=None):
    """A category is a full set of dummies, zeros included, which river's scaler needs."""
    x = frame.select(numbers)
    if category:
        x = x.hstack(frame.select(category).to_dummies(separator="="))
    return list(zip(x.cast(float).to_dicts(), frame[target].cast(float), strict=True))


def sgd(rate=0.01, intercept_rate=0.01):
    regression = linear_model.LinearRegression(optim.SGD(rate), intercept_lr=intercept_rate)
    return preprocessing.StandardScaler() | regression


def errors(model, rows):
    found = []
    for x, y in rows:
        found.append(y - model.predict_one(x))
        model.learn_one(x, y)
    return np.array(found)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values[UNSCORED:]))))


def intervals(rows):
    """The share of targets inside the interval at each level, and the count of drift events."""
    model, hits = sr.AdaptiveRegression(), []
    for x, y in rows:
        bounds = (model.predict_interval(x, level) for level in LEVELS)
        hits.append([low <= y <= high for low, high in bounds])
        model.learn_one(x, y)
    return np.mean(hits[UNSCORED:], axis=0), model.drift.number if model.drift else 0


def microseconds(make, rows):
    """CPU time to predict and learn a row: the best of three runs."""
    times = []
    for _ in range(3):
        model, start = make(), time.process_time()
        errors(model, rows)
        times.append(time.process_time() - start)
    return min(times) / len(rows) * 1e6


def show(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells), "|")
    print()


def show_accuracy(streams):
    table, ratios = [], []
    for name, rows in streams.items():
        tuned = [rms(errors(sgd(*setting), rows)) for setting in SGD_SETTINGS]
        default, best = tuned[SGD_SETTINGS.index((0.01, 0.01))], min(tuned)
        ours = rms(errors(sr.AdaptiveRegression(), rows))
        last = rms(np.diff([y for _, y in rows], prepend=0))
        ratios.append(ours / best)
        ols = rms(errors(sr.LinearRegression(), rows))
        table.append([name, default, best, ols, last, ours, ratios[-1]])
    header = ["RMSE", "river, default", "river, best of 6", "OLS", "Last target", "Adaptive"]
    show([*header, "Over river's best"], table)
    print(f"Geometric mean of the last column: {np.exp(np.mean(np.log(ratios))):.3f}\n")

    table = []
    for name, rows in streams.items():
        shares, events = intervals(rows)
        table.append([name, *(f"{share:.1%}" for share in shares), events])
    show(["Coverage", *(f"{level:.0%}" for level in LEVELS), "Drift events"], table)
    show_hours(streams["Bike sharing"])


def show_hours(rows):
    """The 95% intervals by the hour of the day, which is a category of these rows."""
    model, hours, lowest = sr.AdaptiveRegression(), {}, np.inf
    for k, (x, y) in enumerate(rows):
        low, high = model.predict_interval(x)
        model.learn_one(x, y)
        if k >= UNSCORED:
            hour = next(name for name in x if name.startswith("hr=") and x[name])
            hours.setdefault(hour, []).append(low <= y <= high)
            lowest = min(lowest, low)
    shares = [np.mean(hits) for hits in hours.values()]
    print(f"By hour, the bikes' 95% intervals cover {min(shares):.1%} to {max(shares):.1%}.")
    print(f"Their lowest bound is {lowest:g}.")


def show_speed(streams):
    rng, cases = np.random.default_rng(0), dict(streams)
    cases["Bike sharing, zeros left out"] = [
        ({name: value for name, value in x.items() if value}, y) for x, y in cases["Bike sharing"]
    ]
    for width in (1, 10, 30, 100):
        X, names = rng.normal(size=(3000, width)), [f"x{j}" for j in range(width)]
        y = X.sum(axis=1) + rng.normal(size=len(X))
        x = [dict(zip(names, row, strict=True)) for row in X.tolist()]
        cases[f"Gaussian, D={width}"] = list(zip(x, y.tolist(), strict=True))
    table = []
    for name, rows in cases.items():
        theirs, ours = microseconds(sgd, rows), microseconds(sr.AdaptiveRegression, rows)
        table.append([name, theirs, ours, theirs / ours])
    show(["µs a step", "river", "Adaptive", "Ratio"], table)


def wave(rng, rows, memory):
    """Autoregressive noise of variance 1."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows + 500))[500:]


def alarms(X, y):
    """The rows of our events, and of those of river's detectors on the model's absolute errors."""
    model = sr.AdaptiveRegression()
    sizes = np.abs(y - model.predict_learn_many(X, y)).tolist()
    found = [[event.row for event in model.drifts]]
    for detector in drift.ADWIN(), drift.PageHinkley():
        found.append([])
        for row, size in enumerate(sizes, 1):
            detector.update(size)
            if detector.drift_detected:
                found[-1].append(row)
    return found


def show_drift():
    rng, detectors = np.random.default_rng(0), ["Adaptive", "ADWIN", "Page-Hinkley"]
    noises = {
        "Gaussian": lambda n: rng.normal(size=n),
        "Student's t, 3 degrees": lambda n: rng.standard_t(3, n),
        "Cauchy": rng.standard_cauchy,
        "Log-normal": lambda n: rng.lognormal(0, 1.5, n),
        "Rare spikes": lambda n: 1.0 * (rng.random(n) < 0.02),
        "Autoregressive, 0.98": lambda n: wave(rng, n, 0.98),
        "Calm and wild spells": lambda n: rng.normal(size=n) * np.exp(0.7 * wave(rng, n, 0.98)),
    }
    table = []
    for name, noise in noises.items():
        counts = np.zeros(3)
        for rows in [500_000] + [10_000] * 50:
            X = rng.normal(size=(rows, 5))
            counts += list(map(len, alarms(X, X.sum(axis=1) + noise(rows))))
        table.append([name, *counts / 10])
    show(["False alarms in 100,000 rows", *detectors], table)

    table = []
    for kind, size in itertools.product(("Level", "Slope"), (0.5, 1, 2, 5)):
        delays = []
        for _ in range(40):
            X = rng.normal(size=(4000, 5))
            y = X.sum(axis=1) + rng.normal(size=4000)
            y[3000:] += size * (X[3000:, 0] if kind == "Slope" else 1)
            later = ([row - 3000 for row in rows if row > 3000] for rows in alarms(X, y))
            delays.append([min(rows, default=np.inf) for rows in later])
        medians = (f"{d:.0f}" if d < np.inf else "missed" for d in np.median(delays, axis=0))
        table.append([f"{kind}, {size}σ", *medians])
    show(["Median rows to find a change", *detectors], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", nargs="?", choices=["rmse", "speed", "drift"], default="rmse")
    part = parser.parse_args().part
    if part == "drift":
        show_drift()
    elif folder := os.environ.get("STREAMREG_DATA"):
        (show_speed if part == "speed" else show_accuracy)(read_streams(Path(folder) / "streams"))
    else:
        sys.exit("set STREAMREG_DATA to the folder of reference data")
