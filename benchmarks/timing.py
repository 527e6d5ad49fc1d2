"""The rows, the stopwatch and the table that the benchmarks share."""

import gc
import time
from dataclasses import dataclass

import numpy as np

WIDTHS = (1, 10, 100, 1000)
PANEL_WINDOW = 250


@dataclass
class Race:
    """Nanoseconds a row for both sides. `target` is the least ratio of the peer's time to ours."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: float | None = None

    def __str__(self):
        ratio = self.theirs / self.ours
        verdict = "" if self.target is None else f"{self.target:.3g}×"
        if self.target is not None and ratio < self.target:
            verdict += " MISSED"
        cells = [self.work, f"{self.ours:,.0f}", self.peer, f"{self.theirs:,.0f}", f"{ratio:.3g}×"]
        return f"| {' | '.join([*cells, verdict])} |"


HEADER = "| Work | ns a row | Peer | ns a row | Ratio | Target |\n|---|---:|---|---:|---:|---|"


def make_rows(rows, features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    return X, 1 + X @ rng.normal(size=features) + rng.normal(size=rows)


def make_panel(rows, features):
    """A polars frame of keys that take turns, each with 1,000 rows."""
    import polars as pl

    X, y = make_rows(rows, features)
    frame = pl.DataFrame(X, schema=feature_names(features), orient="row")
    return frame.with_columns(y=y, key=np.arange(rows) % (rows // 1000))


def feature_names(features):
    return [f"x{j:0{len(str(features - 1))}}" for j in range(features)]


def time_each(rows, *jobs, repeats=5):
    """Each job's best time in ns a row. They take turns, so that a busy spell falls on all."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for k, job in enumerate(jobs):
            gc.collect()
            start = time.perf_counter_ns()
            job()
            best[k] = min(best[k], (time.perf_counter_ns() - start) / rows)
    return best
