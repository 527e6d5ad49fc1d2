"""What each kind of term costs, by rows, in blocks and through the command.

python -m benchmarks.terms
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import streamreg as sr
from streamreg.features import Terms

ROWS = 200_000
LOOPED = 5000
CASES = (
    "km,temp",
    "log(km),km^2",
    "km*zone",
    "spline(temp)",
    "hour(ts),weekday(ts),holiday(ts)",
    "lag(y,24),lag(temp,1d)",
)
CALENDAR = {"timezone": "America/Chicago", "holidays": "US"}


def rides():
    rng = np.random.default_rng(0)
    km, temp = rng.uniform(1, 9, ROWS), rng.normal(size=ROWS)
    columns = {"km": km, "temp": temp, "zone": rng.choice(list("ABCDE"), ROWS)}
    return pl.DataFrame(columns | {"ts": 1.6e9 + 600.0 * np.arange(ROWS), "y": km + temp})


def nanoseconds(job, rows):
    """CPU time for a row: the best of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return f"{min(times) / rows * 1e9:,.0f}"


def timings(terms, frame, path):
    X, y, t = frame.select("km", "temp", "zone"), frame["y"].to_numpy(), frame["ts"].to_numpy()
    table = sr.frames.as_table(X)
    rows = list(zip(X.head(2 * LOOPED).to_dicts(), y.tolist(), t.tolist(), strict=False))
    model = Terms(terms, **CALENDAR) | sr.LinearRegression()

    def loop(rows):
        for x, target, when in rows:
            model.predict_one(x, t=when)
            model.learn_one(x, target, t=when)

    loop(rows[:LOOPED])
    yield nanoseconds(lambda: loop(rows[LOOPED:]), LOOPED)
    yield nanoseconds(lambda: model.clone().predict_learn_many(table, y, t=t), ROWS)
    options = {"target": "y", "features": terms, "time": "ts", **CALENDAR}
    yield nanoseconds(lambda: sr.run("ols", path, **options), ROWS)


if __name__ == "__main__":
    print("| ns to predict and learn a row | Rows | A block | `run` on CSV |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        frame, path = rides(), Path(folder) / "rides.csv"
        frame.write_csv(path)
        for terms in CASES:
            print(f"| `{terms}` |", " | ".join(timings(terms, frame, path)), "|")
