"""An example of every kind of saved object, and the program that writes a format's fixtures.

python -m tests.saved_objects tests/fixtures/format-N
"""

import csv
import json
import os
import pickle
import shutil
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
from river import base

import streamreg as sr
from streamreg import features
from streamreg.cli import main
from streamreg.features import Lags, OneHot, Polynomial
from streamreg.join import LabelJoin

SAVED_ROWS = 150
LABEL_DELAY = 20
MINUTE = timedelta(minutes=1)
with (Path(__file__).parent / "fixtures/format-1/rows.csv").open() as file:
    ROWS = [
        row | {name: float(row[name]) for name in "abty"} | {"id": f"r{number}"}
        for number, row in enumerate(csv.DictReader(file))
    ]


class Model:
    """`probe` gives numbers that depend on all that the object has learned."""

    def __init__(self, blank, columns="ab", keyed=False):
        self.blank, self.columns, self.keyed = blank, columns, keyed

    def inputs(self, row):
        return {name: row[name] for name in self.columns}

    def key(self, row):
        return {"key": row["site"]} if self.keyed else {}

    def target(self, row):
        return row["y"]

    def teach(self, model, row):
        model.learn_one(self.inputs(row), self.target(row), t=row["t"], **self.key(row))

    def probe(self, model):
        return [model.predict_one(self.inputs(row), **self.key(row)) for row in ROWS[:6]]


class OneHotModel(Model):
    def probe(self, model):
        unseen = ROWS[0] | {"zone": "never seen"}
        return [*super().probe(model), model.predict_one(self.inputs(unseen), **self.key(unseen))]


class TwoTargets(Model):
    def target(self, row):
        return {"y": row["y"], "z": row["a"] * row["y"]}

    def probe(self, model):
        return [list(prediction.values()) for prediction in super().probe(model)]


class Sizes(Model):
    def target(self, row):
        return abs(row["y"])


class Moments(Model):
    def teach(self, moments, row):
        moments.update(self.inputs(row), row["y"], t=row["t"])

    def probe(self, moments):
        return [*moments.mean_x, *moments.C_xx.ravel(), *moments.C_xy]


class Step(Model):
    def teach(self, step, row):
        step.learn_one(self.inputs(row), row["y"])

    def probe(self, step):
        return [value for _, value in sorted(step.transform_one(self.inputs(ROWS[0])).items())]


class Timed(Model):
    def probe(self, model):
        rows, t = ROWS[:6], ROWS[-1]["t"]
        return [model.predict_one(self.inputs(row), t=t, **self.key(row)) for row in rows]


class Metric(Model):
    def teach(self, metric, row):
        metric.update(abs(row["y"]), abs(row["a"]), t=row["t"])

    def probe(self, metric):
        return [metric.get()]


class Scoreboard(Model):
    def teach(self, board, row):
        board.update_many(*(np.array([row[name]]) for name in "ya"), t=np.array([row["t"]]))

    def probe(self, board):
        return [[s.n, s.rmse, s.mean_rmse, s.last_rmse] for s in (board.rolling(), board.total())]


class Sample(Model):
    def teach(self, sample, row):
        sample.update(self.inputs(row), row["y"], row["a"], t=row["t"])

    def probe(self, sample):
        return [*sample.scored().y.ravel(), sample.rows]


class Join(Model):
    def teach(self, join, row):
        number = int(row["id"][1:])
        join.add_rows([number], {"a": np.array([row["a"]])}, row["t"])
        join.add_labels([number - LABEL_DELAY], {"y": np.array([row["y"]])}, row["t"])
        join.advance(row["t"])

    def probe(self, join):
        waiting = pickle.loads(pickle.dumps(join)).add_labels(list(range(200)), {}, join.now)
        return [join.counts.joined, join.counts.early, *waiting.rows["a"]]


class LastTarget(base.Regressor):
    """A river model whose pickle opens under every version of river."""

    last = 0.0

    def learn_one(self, x, y):
        self.last = y

    def predict_one(self, x):
        return self.last


def unchanged(row):
    return row


def with_own_step():
    return features.Function(unchanged) | sr.LinearRegression()


METRICS = ["MSE", "RMSE", "RSS", "MAE", "RMSLE", "MSPE", "MAPE", "SMAPE", "R2"]
SPANS = [{}, {"window": 30}, {"window": MINUTE}, {"half_life": MINUTE}, {"half_life": 9}]
ZONED = ["a", "b", "zone"]
OBJECTS = {
    "linear": Model(sr.LinearRegression(l1=0.5)),
    "half-life": Model(sr.LinearRegression(half_life=40)),
    "time-window": Model(sr.LinearRegression(window=MINUTE)),
    "huber": Model(sr.LinearRegression(huber=True, half_life=MINUTE)),
    "simple": Model(sr.SimpleRegression(half_life=MINUTE), "a"),
    "multi-target": TwoTargets(sr.MultiTargetRegression(half_life=50)),
    "lms": Model(sr.LMS(huber=True)),
    "adaptive": Model(sr.AdaptiveRegression()),
    "moments": Moments(sr.Moments(window=MINUTE)),
    "keys": Model(sr.PerKey(sr.LinearRegression(l2=1.0), expire_after=MINUTE), keyed=True),
    "fading-keys": Model(sr.PerKey(sr.LinearRegression(half_life=MINUTE)), keyed=True),
    "window-keys": Model(sr.PerKey(sr.LinearRegression(window=MINUTE)), keyed=True),
    "row-window-keys": Model(sr.PerKey(sr.LinearRegression(window=20, half_life=30)), keyed=True),
    "adaptive-keys": Model(sr.PerKey(sr.AdaptiveRegression()), keyed=True),
    "effects": Model(sr.FixedEffects(l2=1.0), keyed=True),
    "fading-effects": Model(sr.FixedEffects(cluster=True, half_life=MINUTE), keyed=True),
    "lms-keys": Model(sr.PerKey(sr.LMS()), keyed=True),
    "one-hot-pipeline": OneHotModel(OneHot() | Polynomial(2) | sr.LinearRegression(), ZONED),
    "one-hot-keys": OneHotModel(OneHot() | sr.PerKey(sr.LinearRegression()), ZONED, keyed=True),
    "terms": Timed(
        features.Terms("a*zone, spline(b), lag(y,2), lag(a,1m)") | sr.PerKey(sr.LinearRegression()),
        ZONED,
        keyed=True,
    ),
    "term-steps": Timed(
        features.Product(features.Lag("a"), "b")
        | features.Spline(features.Log1p(features.Sqrt(features.Power("a"))))
        | features.Hour(timezone="Asia/Tokyo")
        | features.Weekday()
        | features.Month()
        | features.Holiday(country="US")
        | sr.LinearRegression(l2=1.0)
    ),
    "log": Model(features.Log("t") | sr.LinearRegression(l2=1.0), "abt"),
    "log-target": Sizes(features.TransformTarget("log1p") | sr.LinearRegression()),
    "chain": Step(Lags(1, target=1) | OneHot(), ZONED),
    "forecaster": OneHotModel(sr.Forecaster(2, timezone="Europe/Paris"), ZONED),
    "forecaster-keys": Model(sr.PerKey(sr.Forecaster(1)), keyed=True),
    "scoreboard": Scoreboard(sr.metrics.Scoreboard(MINUTE)),
    "sample": Sample(sr.Sample(20, window=MINUTE)),
    "join": Join(LabelJoin(timeout=600)),
    **{
        name.lower(): Metric(getattr(sr.metrics, name)(**SPANS[k % len(SPANS)]))
        for k, name in enumerate(METRICS)
    },
}
LATE = ["--features", "a,b", "--labels", "labels.csv", "--id", "id"]
RUNS = {
    "join-state": LATE,
    "adaptive-join-state": [*LATE, "--model", "adaptive", "--key", "site"],
    "timed-state": ["--features", "a,b", "--time", "t", "--window", "1d", "--metric-window", "1m"],
    "id-state": ["--features", "a,b", "--id", "id"],
    "own-step-state": ["--features", "a,b", "--model", "tests.saved_objects:with_own_step"],
    "river-state": ["--model", "tests.saved_objects:LastTarget", "--allow-pickle"],
}


def taught(example, rows, instance=None):
    instance = pickle.loads(pickle.dumps(example.blank)) if instance is None else instance
    for row in rows:
        example.teach(instance, row)
    return instance


def write_inputs(rows, labels):
    """The files that RUNS read, in the working directory."""
    for name, part, columns in (
        ("ids.csv", rows, list(ROWS[0])),
        ("labels.csv", labels, ["id", "y"]),
    ):
        with Path(name).open("w", newline="") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(part)


def command(name):
    return ["run", "ids.csv", "--target", "y", *RUNS[name], "--state", name, "--json"]


def write_fixtures(folder):
    (folder / "objects").mkdir(parents=True)
    answers = {}
    for name, example in OBJECTS.items():
        instance = taught(example, ROWS[:SAVED_ROWS])
        sr.save(instance, folder / "objects" / f"{name}.model")
        (folder / "objects" / f"{name}.pickle").write_bytes(pickle.dumps(instance))
        answers[name] = np.ravel(example.probe(instance)).tolist()
    (folder / "objects" / "answers.json").write_text(json.dumps(answers) + "\n")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_inputs(ROWS[:SAVED_ROWS], ROWS[: SAVED_ROWS - LABEL_DELAY])
        for name in RUNS:
            assert main([*command(name), "--sample", "20"]) == 0
            (folder / name).mkdir()
            shutil.copy(Path(name, "checkpoint"), folder / name)


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]).resolve())
