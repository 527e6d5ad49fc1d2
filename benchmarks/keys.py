"""A model for each of 100,000 interleaved keys, beside one model on the same rows."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import streamreg as sr
from benchmarks.processes import measure
from benchmarks.timing import Race, make_rows

KEYS, BLOCK = 100_000, 100_000
STAGES = [("0 to 5", 5), ("5 to 40", 35), ("40 to 80", 40)]


def stages(keyed):
    """For each stage of the keys' lives, the ns a row of `keyed` and of a single model."""
    rng, single = np.random.default_rng(0), sr.LinearRegression()
    X, y = make_rows(BLOCK, 10)
    for name, blocks in STAGES:
        ours = theirs = 0
        for _ in range(blocks):
            keys = rng.integers(KEYS, size=BLOCK)
            start = time.perf_counter_ns()
            keyed.predict_learn_many(X, y, key=keys)
            middle = time.perf_counter_ns()
            single.predict_learn_many(X, y)
            ours, theirs = ours + middle - start, theirs + time.perf_counter_ns() - middle
        yield name, ours / (blocks * BLOCK), theirs / (blocks * BLOCK)


def races():
    runs = [list(stages(sr.PerKey(sr.LinearRegression()))) for _ in range(3)]
    for tries in zip(*runs, strict=True):
        names, ours, theirs = zip(*tries, strict=True)
        work = f"`PerKey`, 100,000 keys of {names[0]} rows"
        yield Race(work, "one model", min(ours), min(theirs), 1 / 3)
    peak = measure([sys.executable, "-m", "benchmarks.keys"]).megabytes
    yield f"100,000 keys learned, saved and loaded: {peak:.0f} MB at the peak"


if __name__ == "__main__":
    model = sr.PerKey(sr.LinearRegression())
    list(stages(model))
    with tempfile.TemporaryDirectory() as folder:
        sr.save(model, Path(folder) / "model")
        del model
        assert len(sr.load(Path(folder) / "model").models) == KEYS
        time.sleep(0.3)  # until the peak has been read
