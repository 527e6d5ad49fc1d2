"""Rows with numbers, text and codes, and the ways to feed them to a pipeline."""

import numpy as np
import pandas as pd


def frame(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "temp": rng.normal(size=rows),
            "rain": rng.normal(size=rows) * (rng.random(rows) < 0.6),
            "wind": rng.choice(["NW", "SE", "cv", "NE"], rows, p=[0.6, 0.25, 0.1, 0.05]),
            "hour": rng.integers(0, 3, rows),
        }
    )
    y = X["temp"] ** 2 - X["rain"] + (X["wind"] == "SE") + rng.normal(size=rows)
    # Sorted, as a dict row's names would enter a model.
    return X.sort_index(axis=1), y.to_numpy()


def by_rows(model, X, y):
    predictions = []
    for x, target in zip(X.to_dict("records"), y, strict=True):
        predictions.append(model.predict_one(x))
        model.learn_one(x, target)
    return np.array(predictions)


def by_blocks(model, X, y, size):
    starts = range(0, len(X), size)
    return np.concatenate(
        [model.predict_learn_many(X[i : i + size], y[i : i + size]) for i in starts]
    )


def least_squares(columns, y):
    """The intercept, then a coefficient for each column."""
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), y)[0]
