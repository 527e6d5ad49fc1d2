"""Slow and obvious batch answers, and the ways in which a model can be fed."""

import numpy as np


def batch_fit(X, y, w=None, intercept=True):
    """The intercept and slopes that lstsq gives."""
    X, y = np.asarray(X, float), np.asarray(y, float)
    w = np.ones(len(y)) if w is None else np.asarray(w, float)
    mean_x = np.average(X, axis=0, weights=w) * intercept
    mean_y = np.average(y, weights=w) * intercept
    root = np.sqrt(w)
    slopes = np.linalg.lstsq((X - mean_x) * root[:, None], (y - mean_y) * root)[0]
    return mean_y - mean_x @ slopes, slopes


def batch_predictions(X, y, w=None, at=None):
    # From the first row, so that epoch times lose no digits here either.
    origin = np.asarray(X[0], float)
    intercept, slopes = batch_fit(X - origin, y, w)
    return intercept + ((X if at is None else at) - origin) @ slopes


def assert_batch_fit(model, X, y, w=None, tolerance=1e-9):
    intercept, slopes = batch_fit(X, y, w, model.fit_intercept)
    np.testing.assert_allclose(model.coef, slopes, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(model.intercept, intercept, rtol=tolerance, atol=tolerance)


def make_rows(rows, features, seed=0, noise=1.0):
    """Correlated features away from zero, and a linear target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features)) + 0.7 * rng.normal(size=(rows, 1)) + 3
    return X, 2 + X @ rng.normal(size=features) + noise * rng.normal(size=rows)


def by_row(model, X, y, w=None, t=None):
    for i in range(len(y)):
        model.learn_one(X[i], y[i], 1.0 if w is None else w[i], None if t is None else t[i])
    return model


def by_block(model, X, y, w=None, t=None):
    model.learn_many(X, y, w, t)
    return model


def by_scored_block(model, X, y, w=None, t=None):
    model.predict_learn_many(X, y, w, t)
    return model


def by_merged_halves(model, X, y):
    half = len(y) // 2
    other = by_block(model.clone(), X[half:], y[half:])
    return by_block(model, X[:half], y[:half]).merge(other)


def loop_predictions(model, X, y, w=None, t=None):
    predictions = []
    for i in range(len(y)):
        predictions.append(model.predict_one(X[i]))
        model.learn_one(X[i], y[i], 1.0 if w is None else w[i], None if t is None else t[i])
    return np.array(predictions)


def block_predictions(model, X, y, w=None, t=None):
    return model.predict_learn_many(X, y, w, t)


FEEDS = [by_row, by_block, by_scored_block]
SCORERS = [loop_predictions, block_predictions]


def baseline_errors(y, delay=0, warmup=0):
    """The RMSE of the running mean and of the last target, if labels come `delay` rows late."""
    y = np.asarray(y)
    known = np.arange(max(1, warmup), len(y) - delay)
    naive = np.cumsum(y)[known - 1] / known, y[known - 1]
    return [np.sqrt(np.mean((y[known + delay] - each) ** 2)) for each in naive]
