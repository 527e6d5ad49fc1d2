"""Every figure in the tables, against numpy, for a target far from 0."""

import re

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

import streamreg as sr
from tests.report.pages import learn, number, report, write

LEARNED, ROWS, WARMUP = 1200, 2400, 20
RNG = np.random.default_rng(1)
A, B, E = RNG.normal(size=(3, ROWS))
SHOP = RNG.integers(0, 3, ROWS)
X, Y = np.column_stack([np.ones(ROWS), A, B]), 4e9 + 7e4 * A - 3e4 * B + 45_000 * E + 9e4 * SHOP * A
COLUMNS = {"a": A, "b": B, "shop": [f"s{k}" for k in SHOP], "y": Y}
OLD, NEW = slice(LEARNED), slice(LEARNED, None)
NAMES = "intercept", "a", "b"


def assert_shows(cells, expected):
    """Each cell is the expected value, rounded to its last digit, which is the third or later."""
    assert len(cells) == len(expected)
    for (title, cell), value in zip(cells.items(), expected, strict=True):
        if value is None:
            assert cell == "", title
            continue
        assert "e+" not in cell, title
        digits, _, power = cell.removesuffix("%").partition("e")
        last_place = 10.0 ** (int(power or 0) - len(digits.partition(".")[2]))
        tolerance = min(0.501 * last_place, 0.005 * abs(value)) + 1e-9 * abs(value)
        assert number(cell) == pytest.approx(value, rel=0, abs=tolerance + 1e-300), title


def fit(rows, y=Y, w=1.0):
    root, level = np.sqrt(w) * np.ones(len(y[rows])), y[rows].mean()
    coef = np.linalg.lstsq(X[rows] * root[:, None], (y[rows] - level) * root)[0]
    return coef + np.array([level, 0, 0])


def scores(y, predicted, last=None, start=0):
    """Of the `last` rows, or of all from `start`. The naive predictions begin at the second row."""
    means = y[0] + np.cumsum(y - y[0]) / np.arange(1, len(y) + 1)
    first = start if last is None else len(y) - last
    errors, own = (y - predicted)[first:], y[first:]
    naive = [(y[1:] - guess[:-1])[max(first - 1, 0) :] for guess in (means, y)]
    r2 = 1 - np.mean(errors**2) / own.var()
    return [len(own), rms(errors), np.abs(errors).mean(), r2, *map(rms, naive)]


def rms(values):
    return np.sqrt(np.mean(values**2))


def assert_scores(table, y, predicted, start=0):
    assert_shows(table["all rows"], scores(y, predicted, start=start))
    assert_shows(table["latest rows"], scores(y, predicted, last=1000))


def both(folder, *options, columns=COLUMNS, features="a,b"):
    model = learn(folder, columns, "--features", features, *options, rows=OLD)
    return report(folder, model, folder / "learned.csv", write(folder / "new.csv", columns, NEW))


def test_the_tables_of_an_exact_fit(tmp_path):
    y = Y - 9e4 * SHOP * A
    page, coef = both(tmp_path, columns=COLUMNS | {"y": y}), fit(OLD, y)
    n, df = LEARNED, LEARNED - 3
    rss, tss = np.sum((y - X @ coef)[OLD] ** 2), n * y[OLD].var()
    errors = np.sqrt(rss / df * np.linalg.inv(X[OLD].T @ X[OLD]).diagonal())
    vif = 1 / (1 - np.corrcoef(A[OLD], B[OLD])[0, 1] ** 2)
    for k, (name, value, error) in enumerate(zip(NAMES, coef, errors, strict=True)):
        t, margin = value / error, stats.t.ppf(0.975, df) * error
        slope = [t / np.sqrt(t * t + df), vif] if k else [None, None]
        tests = [t, 2 * stats.t.sf(abs(t), df), value - margin, value + margin]
        assert_shows(page.tables["Coefficients"][name], [value, error, *tests, *slope])
    assert "textbook stderr" in page.tables["Coefficients"]["a"]

    f, loglik = (tss - rss) / 2 / (rss / df), -n / 2 * (np.log(2 * np.pi * rss / n) + 1)
    measures = [n, 3, 1 - rss / tss, 1 - rss / df / (tss / (n - 1)), rss, rss / df, rss / n]
    measures += [f, stats.f.sf(f, 2, df), loglik, 6 - 2 * loglik, 3 * np.log(n) - 2 * loglik]
    assert_shows({k: row["value"] for k, row in page.tables["Measures of fit"].items()}, measures)

    assert_scores(page.tables["Scores on the learned files"], y[OLD], X[OLD] @ coef)
    assert_scores(page.tables["Scores on the given files"], y[NEW], X[NEW] @ coef)
    in_turn = [X[k] @ fit(slice(k), y) if k >= WARMUP else 0 for k in range(n)]
    assert_scores(page.tables["Scores along the stream"], y[OLD], np.array(in_turn), WARMUP)


def test_robust_errors_are_those_of_the_summary_and_are_called_so(tmp_path):
    a, noise = lfilter([1], [1, -0.9], [A, E])
    page = report(tmp_path, model := learn(tmp_path, {"a": a, "y": 1e9 + a + noise}))
    summary, row = sr.load(model).summary(), page.tables["Coefficients"]["intercept"]
    assert f"Robust standard errors (robust): {summary.cov_reason}" in page.text
    shown = {title: row[title] for title in ("robust stderr", "2.5%", "97.5%")}
    assert_shows(shown, [summary.stderr[0], *summary.ci[0]])
    assert number(row["2.5%"]) < number(row["coef"]) < number(row["97.5%"])


def test_a_half_life_is_spelled_as_it_is_typed_and_has_an_effective_n(tmp_path):
    columns = COLUMNS | {"t": 1.7e9 + 3600 * np.arange(ROWS)}
    page = both(tmp_path, "--time", "t", "--half-life", "168h", columns=columns)
    assert page.fact("Options") == "half-life 1w" and "timedelta" not in page.text
    w = 0.5 ** (np.arange(LEARNED)[::-1] / 168)
    assert_shows(page.tables["Measures of fit"]["effective n"], [w.sum() ** 2 / (w @ w)])
    assert_scores(page.tables["Scores on the given files"], Y[NEW], X[NEW] @ fit(OLD, w=w))
    # The last fit is no fit for the first rows, so they are scored as the run scored them.
    assert page.tables["Scores on the learned files"] == page.tables["Scores along the stream"]


def assert_worst_keys(page, predicted):
    table, errors = page.tables["Worst keys on the given files"], (Y - predicted)[NEW]
    own = {f"s{k}": errors[SHOP[NEW] == k] for k in range(3)}
    assert list(table) == sorted(own, key=lambda key: -rms(own[key]))
    for key, values in own.items():
        assert_shows(table[key], [len(values), rms(values), values.mean()])


def test_the_tables_of_a_model_for_each_key_say_whose_they_are(tmp_path):
    page = both(tmp_path, "--key", "shop")
    rows = [np.flatnonzero(SHOP[OLD] == k) for k in range(3)]
    coefs = np.array([fit(own) for own in rows])
    assert_shows({"a": page.tables["Pooled coefficients"]["a"]["coef"]}, [fit(OLD)[1]])
    assert "pooled R²" in page.texts and "each key's own model" in page.text
    for k, own in enumerate(rows):
        errors = np.array([Y[own[i]] - X[own[i]] @ fit(own[:i]) for i in range(10, len(own))])
        recent = np.sqrt(np.average(errors**2, weights=0.5 ** (np.arange(len(errors))[::-1] / 50)))
        cells = page.tables["Worst keys"][f"s{k}"]
        assert number(cells.pop("recent RMSE")) == pytest.approx(recent, rel=0.01)
        assert_shows(cells, [len(own), *coefs[k]])
    for name, values in zip(NAMES, coefs.T, strict=True):
        expected = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
        assert_shows(page.tables["The keys' coefficients"][name], expected)
    predicted = (X * coefs[SHOP]).sum(axis=1)
    assert_scores(page.tables["Scores on the given files"], Y[NEW], predicted[NEW])
    assert_worst_keys(page, predicted)
    steps = np.concatenate([np.diff(Y[NEW][SHOP[NEW] == k]) for k in range(3)])
    assert f"own last target has an RMSE of {rms(steps):,.0f}." in page.text


def test_the_tables_of_fixed_effects(tmp_path):
    page, design = both(tmp_path, "--absorb", "shop"), np.column_stack([np.eye(3)[SHOP], A, B])
    coef, rss = np.linalg.lstsq(design[OLD], Y[OLD])[:2]
    errors = np.sqrt(rss / (LEARNED - 5) * np.linalg.inv(design[OLD].T @ design[OLD]).diagonal())
    for k in range(3):
        expected = [np.sum(SHOP[OLD] == k), coef[k], errors[k]]
        assert_shows(page.tables["The keys' intercepts"][f"s{k}"], expected)
    assert_worst_keys(page, design @ coef)


def test_a_transformed_target_is_scored_in_its_own_units(tmp_path):
    page, coef = both(tmp_path, "--target", "log(y)"), fit(OLD, np.log(Y))
    assert_shows({"a": page.tables["Coefficients"]["a"]["coef"]}, [coef[1]])
    assert_scores(page.tables["Scores on the given files"], Y[NEW], np.exp(X[NEW] @ coef))
    assert "Actual less predicted log(y)" in page.text


def test_weights_count_in_the_scores(tmp_path):
    w = 1.0 + SHOP
    page = both(tmp_path, "--weight", "w", columns=COLUMNS | {"w": w})
    errors, row = (Y - X @ fit(OLD, w=w[OLD]))[NEW], page.tables["Scores on the given files"]
    expected = np.average(errors**2, weights=w[NEW]) ** 0.5, np.average(abs(errors), weights=w[NEW])
    assert_shows({title: row["all rows"][title] for title in ("RMSE", "MAE")}, expected)


def test_each_of_several_targets_has_its_own_tables(tmp_path):
    z = 1e6 + B + E
    page = both(tmp_path, "--target", "y,z", columns=COLUMNS | {"z": z})
    assert {"Target y", "Target z"} <= set(page.texts)
    assert_scores(page.tables["Scores on the given files"], z[NEW], X[NEW] @ fit(OLD, z))


def test_rows_with_a_gap_are_scored_apart_under_impute(tmp_path):
    gaps = (np.arange(ROWS) % 10 == 0) & (np.arange(ROWS) >= LEARNED)
    b = [None if gap else value for gap, value in zip(gaps, B.tolist(), strict=True)]
    table = both(tmp_path, "--missing", "impute", columns=COLUMNS | {"b": b}).tables
    table, whole = table["Scores on the given files"], LEARNED + np.flatnonzero(~gaps[NEW])
    assert_shows(table["complete rows"], scores(Y[whole], X[whole] @ fit(OLD)))
    without_b = np.polyval(np.polyfit(A[OLD], Y[OLD], 1), A[gaps])
    assert_shows(table["rows with a gap"], scores(Y[gaps], without_b))


def test_an_adaptive_model_shows_its_coverage_and_each_drift(tmp_path):
    y, model = 1e6 + A * np.where(np.arange(ROWS) // 800 == 1, -3, 3) + E, sr.AdaptiveRegression()
    inside = []
    for a, target in zip(A.tolist(), y.tolist(), strict=True):
        low, high = model.predict_interval({"a": a})
        inside += [low <= target <= high] * bool(np.isfinite(high))
        model.learn_one({"a": a}, target)
    saved = learn(tmp_path, {"a": A, "y": y}, "--model", "adaptive")
    page = report(tmp_path, saved, drawn=["Coefficient of a"])
    marks = re.findall(r'id="drift-(\d+)"', page.pictures["Coefficient of a"])
    assert list(map(int, marks)) == [event.row for event in model.drifts]
    assert_shows(page.tables["Coverage"]["all rows"], [len(inside), 100 * np.mean(inside)])
    assert_shows(page.tables["Coverage"]["latest rows"], [1000, 100 * np.mean(inside[-1000:])])
    assert_shows(page.tables["Coefficients"]["a"], [model.weights["a"]])
    events = page.tables["Drift events"].values()
    assert [number(event["row"]) // 100 for event in events] == [8, 16]
    moves = [re.findall(r"-?[\d.]+", event["coefficients that moved most"]) for event in events]
    np.testing.assert_array_equal(np.sign(np.diff(np.array(moves, dtype=float))), [[-1], [1]])


def test_a_forecaster_is_scored_at_each_horizon_on_the_files(tmp_path):
    hours = np.arange(600)
    t, y = 1.7e9 // 3600 * 3600 + 3600 * hours, 1e6 + 50 * np.sin(hours * np.pi / 12) + E[:600]
    options = "--model", "forecast", "--horizon", 3, "--time", "t"
    model = learn(tmp_path, {"t": t, "y": y}, *options, rows=slice(400))
    page = report(tmp_path, model, write(tmp_path / "new.csv", {"t": t, "y": y}, slice(400, None)))
    mean, low, high = sr.Forecaster(3).forecast_learn_many(None, y, t, 0.95)
    for lead in range(3):
        errors, inside = y - mean[:, lead], (low[:, lead] <= y) & (y <= high[:, lead])
        expected = [200, rms(errors[400:]), np.abs(errors[400:]).mean(), rms(y[400:] - y[376:-24])]
        cells = page.tables["Horizons on the given files"][str(lead + 1)]
        assert_shows(cells, [*expected, 100 * inside[400:].mean()])
    assert_shows(
        page.tables["Scores on the given files"]["all rows"], scores(y[400:], mean[400:, 0])
    )


def test_a_fleet_of_forecasters_shows_its_worst_series(tmp_path):
    hours, loud = np.arange(300) // 2, np.arange(300) % 2
    columns = {"t": 1.7e9 + 3600 * hours, "site": np.array(["calm", "loud"])[loud]}
    columns |= {"sky": np.where(A[:300] > 0, "grey " * 9, "blue"), "y": (1 + 9 * loud) * E[:300]}
    options = "--model", "forecast", "--horizon", 2, "--time", "t", "--key", "site"
    drawn = "Forecast of loud", "Effect of sky", "RMSE by horizon"
    page = report(tmp_path, learn(tmp_path, columns, *options, "--features", "sky"), drawn=drawn)
    assert list(page.tables["Worst keys"]) == ["loud", "calm"]
    assert all("<svg" in page.pictures[name] for name in drawn)
