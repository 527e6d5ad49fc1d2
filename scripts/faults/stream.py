"""The records of a fault run, and their batch fit."""

import numpy as np
import polars as pl

FEATURES = ["a", "b", "c", "d", "e"]
TOLERANCE = 1e-9


class Stream:
    def __init__(self, seed):
        self._generator = np.random.default_rng(seed)
        self._blocks = []
        self.sent = 0

    def next(self, count):
        """So many more records, as JSON. Each has its `number`."""
        x = self._generator.normal([0, 5, -3, 100, 0], [1, 2, 0.5, 10, 1], (count, 5))
        y = 4 + x @ [1.5, -2, 3, 0.25, -1] + self._generator.normal(0, 5, count)
        self._blocks.append(np.column_stack([np.ones(count), x, y]))
        numbers = np.arange(self.sent, self.sent + count)
        self.sent += count
        frame = pl.DataFrame(x, schema=FEATURES, orient="row").with_columns(y=y, number=numbers)
        return frame.write_ndjson().encode().splitlines()

    def judge(self, rows, intercept, weights):
        """Whether this is the fit of exactly the records sent, and a line that says how near."""
        table = np.concatenate(self._blocks)
        expected = np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
        learned = np.array([intercept, *(weights[name] for name in FEATURES)])
        error = np.max(np.abs(learned / expected - 1))
        line = f"sent {self.sent:,}; rows {rows:,}; off the batch fit by at most {error:.1e}"
        return rows == self.sent and error <= TOLERANCE, line
