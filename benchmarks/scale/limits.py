"""Input past each limit of the manual, which must be refused in words that name the limit."""

import gzip
import json
import os
import sys
import threading
import time
from pathlib import Path

import numpy as np

import streamreg as sr
from benchmarks.scale import cap_memory
from streamreg.errors import StreamregError
from streamreg.features import Lags, OneHot, Polynomial, Terms
from tests.sources.formats.records import decode
from tests.sources.formats.registry import XY, Registry, record

MOST_SECONDS = 2.0
HUGE = 10**9


def wide(features):
    return {f"x{j}": 1.0 + j for j in range(features)}


def read(content, name="rows.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    list(sr.iter_file(name, target="y", **options))


def json_record(last, **options):
    read('{"a":1,"y":1}\n' * 30 + last + "\n", "rows.jsonl", **options)


def run(features=("a",), rows=None, **settings):
    rows = rows or [{"a": k % 7, "t": 1.7e9 + k, "y": k} for k in range(30)]
    lines = [rows[0], *(row.values() for row in rows)]
    Path("run.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    sr.run(None, "run.csv", target="y", features=features, **settings)


def wide_run(features, **settings):
    run(None, [wide(features) | {"y": k} for k in range(3)], **settings)


def widen_many_keys():
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many({"a": np.ones(9000)}, np.ones(9000), key=np.arange(9000))
    model.learn_one(wide(1000), 1.0, key=0)


def too_many_series():
    keys = np.arange(40_000)
    sr.PerKey(sr.Forecaster()).learn_many(None, keys, t=keys, key=keys)


def roll(features=1, **options):
    import polars as pl

    frame = pl.DataFrame([wide(features) | {"y": 1.0}] * 3)
    sr.rolling(frame, "y", list(wide(features)), **options)


def from_registry(schema, references=0):
    with Registry() as registry:
        threading.Thread(target=registry.serve_forever, args=[0.01], daemon=True).start()
        named = [{"name": f"R{k}", "subject": f"R{k}", "version": 1} for k in range(references)]
        for each in named:
            answer = {"schema": json.dumps(record(each["name"]))}
            registry.answers[f"/subjects/{each['name']}/versions/1"] = answer
        frame = registry.register(schema, references=named)
        try:
            for reject in decode([frame + bytes(9)], options={"registry": registry.url}).rejects:
                raise ValueError(reject.detail)
        finally:
            registry.shutdown()


def learn(model, x=None, y=1.0, **more):
    model.learn_one(x or {"a": 1.0}, y, **more)


EXACT = sr.LinearRegression
# For each input, what its refusal must say.
LIMITS = {
    "20,000 features, exact": ("2,000", lambda: learn(EXACT(), wide(20_000))),
    "20,000 features, fixed effects": (
        "2,000",
        lambda: learn(sr.FixedEffects(), wide(20_000), key=1),
    ),
    "20,000 features, imputing": ("2,000", lambda: learn(EXACT(missing="impute"), wide(20_000))),
    "20,000 features, `sr.rolling`": ("2,000", lambda: roll(20_000, window=2)),
    "20,000 features, `sr.run`": ("2,000", lambda: wide_run(20_000)),
    "10,000 features, adaptive": ("1,000", lambda: learn(sr.AdaptiveRegression(), wide(10_000))),
    "20,000 inputs of a forecaster": ("inputs", lambda: learn(sr.Forecaster(), wide(20_000), t=0)),
    "A feature of 1e101": ("1e+100", lambda: learn(EXACT(), {"a": 1e101})),
    "A weight of 1e51": ("1e+50", lambda: learn(EXACT(), w=1e51)),
    "A time in milliseconds": ("9998", lambda: learn(EXACT(window="1d"), t=1.7e12)),
    "A window of 1e9 rows": ("MiB", lambda: learn(EXACT(window=HUGE))),
    "The same in `sr.rolling`": ("MiB", lambda: roll(window=HUGE)),
    "The same for the scores": ("at most", lambda: run(metric_window=HUGE)),
    "1,000 new features for 9,000 keys": ("MiB", widen_many_keys),
    "40,000 series": ("4,000", too_many_series),
    "A horizon of 1e9 steps": ("10,080", lambda: sr.Forecaster(HUGE)),
    "A sample of 1e9 rows": ("100,000", lambda: run(sample=HUGE)),
    "A polynomial of degree 1e9": ("50", lambda: Polynomial(HUGE)),
    "One of 1e20 features": ("20,000", lambda: Polynomial(20).transform_one(wide(100))),
    "A transformed block of 16 GB": (
        "GiB",
        lambda: Polynomial(2).transform_many(np.ones((10**5, 198))),
    ),
    "A category of a million characters": ("1,000", lambda: OneHot().learn_one({"a": "x" * 10**6})),
    "1e9 lags": ("expected", lambda: Lags(HUGE)),
    "A lag of 1e9 rows": ("10,000", lambda: Terms(f"lag(y,{HUGE})")),
    "A power of 1e9": ("50", lambda: Terms(f"a^{HUGE}")),
    "A term that nests 10,000 deep": ("column", lambda: run("log(" * 10**4 + "a" + ")" * 10**4)),
    "10,000 terms that never close": ("column", lambda: run("log(a," * 10**4 + "a")),
    "A spline with 20,000 knots": (
        "1,000",
        lambda: run(f"spline(t,{','.join(map(str, range(20_000)))})"),
    ),
    "A product of eight splines": (
        "20,000",
        lambda: run("*".join([f"spline(t,{','.join(map(str, range(20)))})"] * 8)),
    ),
    "A line of 160 MiB": ("16 MiB", lambda: read(b"a,y\n1,2\n" + b"1" * (160 << 20))),
    "A gzipped line of 10 GiB": (
        "16 MiB",
        lambda: read(gzip.compress(b"a,y\n1,2\n") + gzip.compress(b"1" * (10 << 20)) * 1024),
    ),
    "A key of 10,000 characters": ("1000", lambda: read(f"a,k,y\n1,{'x' * 10**4},2\n", key="k")),
    "A JSON record of 10 MiB": (
        "1,048,576",
        lambda: json_record(json.dumps({"a": "x" * (10 << 20)})),
    ),
    "One that nests 100,000 deep": ("200", lambda: json_record('{"y":1,"a":1,"b":' + "[" * 10**5)),
    "A schema of 80 MiB": ("8 MiB", lambda: from_registry(XY | {"doc": "x" * (80 << 20)})),
    "One with 1,000 references": ("100", lambda: from_registry(XY, 1000)),
    "50,000 fields to choose from": (
        "5000",
        lambda: read(json.dumps(wide(50_000) | {"y": 1}) + "\n", "wide.jsonl"),
    ),
}


def verdict(words, attempt):
    start, outcome = time.process_time(), "NOT REFUSED"
    try:
        attempt()
    except (ValueError, StreamregError) as error:
        outcome = "refused" if words in str(error) else f"UNCLEAR: {error!s:.200}"
    except (MemoryError, RecursionError) as error:
        outcome = f"FAILED: {error!r:.200}"
    seconds = time.process_time() - start
    return f"{seconds:.2f} | {outcome}{' SLOWLY' * (seconds > MOST_SECONDS)}"


if __name__ == "__main__":
    cap_memory()
    os.chdir(sys.argv[1])
    print("| Input | Seconds | Result |\n|---|---:|---|")
    for name, limit in LIMITS.items():
        print(f"| {name} | {verdict(*limit)} |", flush=True)
