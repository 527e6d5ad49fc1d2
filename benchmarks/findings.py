"""How often the report's findings are raised on clean data, and on data that has their fault.

    python -m benchmarks.findings [--runs N]

Each data set goes through `streamreg run` and the report's own scoring, in three ways: by the
rows that the run sampled, by the learned file, and by a file of new rows.
"""

import argparse
import logging
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

import streamreg as sr
from streamreg.engine.checkpoint.saved import open_saved
from streamreg.engine.config.settings import Settings
from streamreg.report.diagnosis import diagnose
from streamreg.report.files import score_files
from streamreg.report.subject import subjects

KINDS = "bend", "noise", "autocorrelation", "drift", "naive"


def linear(rng, rows, inputs=3, x="normal", noise="normal", categories=0, signal=1.0, level=0.0):
    """Columns with independent errors of one variance round a straight line."""
    draw = {
        "normal": lambda size: rng.normal(size=size),
        "heavy": lambda size: rng.standard_t(3, size),
        "very heavy": lambda size: rng.standard_t(1.5, size),
        "skewed": lambda size: rng.lognormal(size=size),
        "sparse": lambda size: rng.exponential(size=size) * (rng.random(size) < 0.1),
        "counts": lambda size: rng.integers(0, 6, size) * 1.0,
        "smooth": lambda size: lfilter([0.2], [1, -0.98], rng.normal(size=size), axis=0),
    }
    X = draw[x]((rows, inputs))
    y = level + signal * X @ rng.normal(size=inputs) + draw[noise](rows)
    columns = {f"x{j}": X[:, j] for j in range(inputs)}
    if categories:
        codes = np.minimum(rng.geometric(3 / categories, rows), categories) - 1
        columns["kind"], y = [f"k{code}" for code in codes], y + rng.normal(size=categories)[codes]
    return columns | {"y": y}


# Each has its rows, the arguments of `linear`, and the options of the run.
CLEAN = {
    "100 rows": (100, {}, {}),
    "500 rows": (500, {}, {}),
    "20,000 rows, far from 0": (20_000, {"level": 1e6}, {}),
    "heavy-tailed noise": (1000, {"noise": "heavy"}, {}),
    "noise of infinite variance": (1000, {"noise": "very heavy"}, {}),
    "skewed noise and inputs": (300, {"x": "skewed", "noise": "skewed"}, {}),
    "heavy-tailed inputs": (300, {"x": "heavy"}, {}),
    "inputs that are mostly 0": (1000, {"x": "sparse"}, {}),
    "30 categories and counts": (1000, {"x": "counts", "categories": 30}, {}),
    "40 inputs": (400, {"inputs": 40}, {}),
    "smooth inputs": (1000, {"x": "smooth"}, {}),
    "no signal": (300, {"inputs": 10, "signal": 0}, {}),
    "half-life": (2000, {}, {"half_life": 100}),
    "adaptive": (1000, {}, {"model": "adaptive"}),
    "a model for each key": (2000, {"categories": 10}, {"key": "kind"}),
    "fixed effects": (1000, {"categories": 30}, {"absorb": "kind"}),
    "LMS": (2000, {}, {"model": "lms"}),
}


def with_fault(rng, rows, kind):
    """A fault that is about as large as the noise."""
    columns = linear(rng, rows, categories=4, level=100)
    x, noise = columns["x0"], rng.normal(size=rows)
    columns["y"] += {
        "bend": 0.7 * x**2,
        "noise": np.exp(0.8 * x) * noise * 2,
        "autocorrelation": lfilter([1], [1, -0.7], noise),
        "drift": 2 * x * (np.arange(rows) % (rows // 2) > rows // 4),
        "naive": noise.cumsum(),
    }[kind]
    return columns


def findings_of(columns, folder, model=None, **options):
    """The kinds that are found each way, when the first half of the rows is learned."""
    frame, path = pl.DataFrame(columns), folder / "model"
    halves = str(folder / "learned.csv"), str(folder / "new.csv")
    for name, half in zip(halves, frame.iter_slices(len(frame) // 2), strict=True):
        half.write_csv(name)
    features = [name for name in columns if name not in ("y", *options.values())]
    sr.run(model, halves[0], target="y", features=features, save=path, sample=2000, **options)
    saved = open_saved(path)
    ways = [None, *(score_files(saved, Settings(), [name]) for name in halves)]
    return [{each.kind for each in diagnose(*subjects(saved, files))} for files in ways]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="data sets of each shape")
    parser.add_argument("--only", default="", help="a word in the names of the clean shapes to run")
    asked = parser.parse_args()
    runs, rng = asked.runs, np.random.default_rng(1)
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        print(f"| Clean data | {' | '.join(KINDS)} | any |\n|---|{'---:|' * (len(KINDS) + 1)}")
        for shape, (rows, how, options) in CLEAN.items():
            if asked.only not in shape:
                continue
            counts = Counter()
            for _ in range(runs):
                found = findings_of(linear(rng, 2 * rows, **how), Path(name), **options)
                for way, kinds in enumerate(found):
                    counts.update((way, kind) for kind in [*kinds, *["any"] * bool(kinds)])
            worst = (max(counts[way, kind] for way in range(3)) for kind in (*KINDS, "any"))
            print(f"| {shape} | {' | '.join(f'{n / runs:.1%}' for n in worst)} |", flush=True)
        if asked.only:
            return
        print("\nEach is the highest rate of the three ways, and each below is the lowest.\n")
        sizes, runs = (300, 1000, 10_000), max(runs // 5, 1)
        print(f"| Fault | {' | '.join(f'{rows:,} rows' for rows in sizes)} |\n|---|---:|---:|---:|")
        for kind in KINDS:
            cells = []
            for rows in sizes:
                sets = (
                    findings_of(with_fault(rng, 2 * rows, kind), Path(name)) for _ in range(runs)
                )
                cells.append(
                    np.mean([[kind in way for way in found] for found in sets], axis=0).min()
                )
            print(f"| {kind} | {' | '.join(f'{cell:.0%}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
