"""Work that is timed with both this version and an earlier one, each in a process of its own.

    python -P benchmarks/release_cases.py CASE [ARGUMENT...]

It prints the ns a row. It may use only what both versions have, in `benchmarks.timing` too.
"""

import subprocess
import sys
from functools import partial

import streamreg as sr
from benchmarks.timing import feature_names, make_rows, time_each

QUIETLY = {"check": True, "capture_output": True}


def dict_rows(rows):
    X, y = make_rows(rows, 10)
    dicts = [dict(zip(feature_names(10), x, strict=True)) for x in X.tolist()]
    return list(zip(dicts, y.tolist(), strict=True))


def trained(**options):
    model = sr.LinearRegression(**options)
    for x, y in dict_rows(5000):
        model.learn_one(x, y)
    return model


def steps(predict, model, stream):
    for x, y in stream:
        predict(x)
        model.learn_one(x, y)


def block(rows, features):
    X, y = make_rows(int(rows), int(features))
    return len(y), lambda: sr.LinearRegression().predict_learn_many(X, y)


def interval():
    model, stream = trained(), dict_rows(2000)
    return len(stream), partial(steps, model.predict_interval, model, stream)


def tuned_ridge():
    model, stream = trained(l2="auto"), dict_rows(1000)
    return len(stream), partial(steps, model.predict_one, model, stream)


def new_names():
    stream = [({"x": i % 7, f"name {i}": 1.0}, i % 5) for i in range(800)]

    def learn():
        model = sr.LinearRegression()
        for x, y in stream:
            model.learn_one(x, y)

    return len(stream), learn


def run(path, rows):
    features = ",".join([*feature_names(10), "shop"])
    command = ["-P", "-m", "streamreg", "run", path, "--target", "y", "--features", features]
    return int(rows), partial(subprocess.run, [sys.executable, *command], **QUIETLY)


if __name__ == "__main__":
    case, *arguments = sys.argv[1:]
    print(*time_each(*globals()[case](*arguments), repeats=2))
