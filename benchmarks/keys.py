"""A model for each of 100,000 interleaved keys, beside one model on the same rows."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import streamreg as sr
from benchmarks.processes import measure
from benchmarks.timing import Race, make_rows
from streamreg.table import Labels

KEYS, BLOCK = 100_000, 100_000
STAGES = [("0 to 5", 5), ("5 to 40", 35), ("40 to 80", 40)]
NAMES = [f"sensor-{k}" for k in range(KEYS)]
FORMS = {
    "integer": lambda codes: codes,
    "text": lambda codes: [NAMES[code] for code in codes.tolist()],
    "`Labels`": lambda codes: Labels(codes, NAMES),
}
CASES = [
    *[(form, BLOCK, STAGES) for form in FORMS],
    ("integer", 10_000, STAGES),
    *[(form, 1_000_000, [("0 to 10", 10)]) for form in FORMS],
    ("integer", 2_000_000, [("0 to 20", 20)]),
]


def timed(keyed, single, X, y, keys):
    """The ns that each model takes over one block."""
    start = time.perf_counter_ns()
    keyed.predict_learn_many(X, y, key=keys)
    middle = time.perf_counter_ns()
    single.predict_learn_many(X, y)
    return np.array([middle - start, time.perf_counter_ns() - middle])


def stages(keyed, form="integer", block=BLOCK, lives=STAGES):
    """For each stage of the keys' lives, the ns a row of `keyed` and of a single model."""
    rng, single = np.random.default_rng(0), sr.LinearRegression()
    X, y = make_rows(block, 10)
    # Making the rows leaves a BLAS thread spinning on the second core for a while.
    time.sleep(0.3)
    for name, rows_each in lives:
        blocks = range(rows_each * KEYS // block)
        keys = (FORMS[form](rng.integers(KEYS, size=block)) for _ in blocks)
        yield name, *sum(timed(keyed, single, X, y, k) for k in keys) / (rows_each * KEYS)


def shares(form, block, lives):
    runs = [list(stages(sr.PerKey(sr.LinearRegression()), form, block, lives)) for _ in range(3)]
    for tries in zip(*runs, strict=True):
        names, ours, theirs = zip(*tries, strict=True)
        work = f"`PerKey`, 100,000 {form} keys of {names[0]} rows, in blocks of {block:,}"
        yield Race(work, "one model", min(ours), min(theirs), 0.25)


def races():
    for case in CASES:
        yield from shares(*case)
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
