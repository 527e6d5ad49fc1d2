from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space
from statsmodels.api import add_constant
from statsmodels.regression.rolling import RollingOLS, RollingWLS

import streamreg as sr

NAMES = ["a", "b", "c"]
COEF = ["intercept", *NAMES]
ERRORS = [f"stderr_{name}" for name in COEF]
STATS = ["stderr", "r2", "prediction", "residual"]


def make_frame(rows=300, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal([0, 3, -1], size=(rows, 3)), columns=NAMES)
    frame["y"] = 1 + frame @ [2, -1, 0.5] + rng.normal(size=rows)
    frame["w"] = rng.uniform(0.2, 3, size=rows)
    return frame.mask(rng.random(frame.shape) < missing)


def exact_fit(rows, w=1.0):
    """By numpy, with NaN for each coefficient that the null space of the design moves."""
    root = np.sqrt(np.broadcast_to(w, len(rows)))[:, None]
    design = np.column_stack([np.ones(len(rows)), rows[:, :-1]]) * root
    coef = np.linalg.lstsq(design, rows[:, -1] * root[:, 0], rcond=1e-11)[0]
    return np.where(np.abs(null_space(design, 1e-11)).sum(axis=1) > 1e-8, np.nan, coef)


def exact_fits(frame, window):
    rows = frame[[*NAMES, "y"]].to_numpy()
    return [exact_fit(rows[end - window : end]) for end in range(window, len(rows) + 1)]


@pytest.mark.parametrize("missing", [0.0, 0.04])
@pytest.mark.parametrize("weight", [None, "w"])
def test_it_equals_statsmodels(missing, weight):
    frame = make_frame(missing=missing)
    ours = sr.rolling(frame, "y", NAMES, window=40, weight=weight, stats=STATS)
    design = add_constant(frame[NAMES])
    theirs = RollingWLS(frame.y, design, 40, weights=frame.get(weight), missing="drop").fit()
    assert list(ours) == [*COEF, "n", *ERRORS, "r2", "prediction", "residual"]
    assert_allclose(ours[COEF], theirs.params, rtol=0, atol=1e-9)
    assert_allclose(ours[ERRORS], theirs.bse, rtol=1e-9)
    assert_allclose(ours.r2, theirs.rsquared, rtol=1e-9)
    assert_array_equal(ours.n[39:], theirs.nobs[39:])
    predictions = (design.to_numpy() * theirs.params.shift().to_numpy()).sum(axis=1)
    assert_allclose(ours.prediction, predictions, rtol=0, atol=1e-9)
    assert_allclose(ours.residual, frame.y - predictions, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("window", "min_rows"), [(None, None), (None, 20), (40, 10), (40, 35)])
def test_min_rows_or_no_window_gives_statsmodels_expanding_fit(window, min_rows):
    frame = make_frame(120, missing=0.03)
    ours = sr.rolling(frame, "y", NAMES, window=window, min_rows=min_rows)
    options = {"min_nobs": min_rows, "expanding": True, "missing": "drop"}
    theirs = RollingOLS(frame.y, add_constant(frame[NAMES]), window, **options)
    assert_allclose(ours[COEF], theirs.fit(params_only=True).params, rtol=0, atol=1e-9)


@pytest.mark.parametrize("window", [None, 50])
def test_a_half_life_gives_the_decayed_fit_and_its_sandwich_errors(window):
    frame = make_frame(150, missing=0.02)
    ours = sr.rolling(frame, "y", NAMES, None, window, 20, weight="w", stats=["stderr"])
    for end in 60, 101, 149:
        rows = frame.loc[end - (window or 999) + 1 : end].dropna()
        decay, w = 0.5 ** ((end - rows.index.to_numpy()) / 20), rows.w.to_numpy()
        X, coef = add_constant(rows[NAMES]).to_numpy(), exact_fit(rows.to_numpy()[:, :4], decay * w)
        inverse, count = np.linalg.inv(X.T * (decay * w) @ X), decay.sum() ** 2 / (decay @ decay)
        sigma2 = decay * w @ (rows.y - X @ coef) ** 2 / decay.sum() * count / (count - 4)
        covariance = sigma2 * inverse @ (X.T * (decay**2 * w) @ X) @ inverse
        assert_allclose(ours.loc[end, COEF], coef, rtol=1e-9)
        assert_allclose(ours.loc[end, ERRORS], np.sqrt(covariance.diagonal()), rtol=1e-9)
        assert ours.n[end] == len(rows)


@pytest.mark.parametrize("column", ["b", "y"])
@pytest.mark.parametrize("size", [1e6, 1e15, -1e90])
def test_an_outlier_leaves_no_trace_once_it_has_left_the_window(column, size):
    frame = make_frame(150)
    clean = RollingOLS(frame.y, add_constant(frame[NAMES]), 30).fit()
    frame.loc[50, column] = size
    ours = sr.rolling(frame, "y", NAMES, window=30, stats=["stderr"])
    assert_allclose(ours[COEF][80:], clean.params[80:], rtol=0, atol=1e-11)
    assert_allclose(ours[ERRORS][80:], clean.bse[80:], rtol=1e-11)


@pytest.mark.parametrize(
    ("make", "undetermined"),
    [
        (lambda f: 0.1, ["intercept", "b"]),
        (lambda f: 0.0, ["b"]),
        (lambda f: f.a / 3, ["a", "b"]),
        (lambda f: 0.7 * f.c + 5, ["intercept", "b", "c"]),
        (lambda f: f.a - f.c, ["a", "b", "c"]),
    ],
)
def test_only_the_coefficients_that_a_window_leaves_open_are_nan(make, undetermined):
    frame = make_frame(160)
    frame.loc[40:109, "b"] = make(frame)
    ours = sr.rolling(frame, "y", NAMES, window=20, stats=STATS)
    assert_allclose(ours[COEF][19:], exact_fits(frame, 20), rtol=1e-8)
    assert list(ours[COEF].columns[ours.loc[80, COEF].isna()]) == undetermined
    assert_array_equal(ours[ERRORS].isna(), ours[COEF].isna())
    # Row 110 is the first to break the dependence, so the rows before it cannot predict it.
    assert list(ours.index[20:][ours.prediction[20:].isna()]) == [110]


def test_dummies_that_come_and_go_are_determined_exactly_when_numpy_says_so():
    frame, rng = make_frame(600), np.random.default_rng(1)
    frame[NAMES] = (rng.random((600, 3)) < [0.15, 0.5, 0.9]).astype(float)
    ours = sr.rolling(frame, "y", NAMES, window=6)
    assert_allclose(ours[COEF][5:], exact_fits(frame, 6), rtol=0, atol=1e-9)


def test_a_constant_target_has_slopes_and_errors_of_zero_and_no_r2():
    frame = make_frame(80)
    frame.loc[30:, "y"] = 0.1
    ours = sr.rolling(frame, "y", NAMES, window=20, stats=STATS)[49:]
    assert (ours.intercept == 0.1).all() and not ours[[*NAMES, *ERRORS]].any(axis=None)
    assert ours.r2.isna().all()


def test_a_feature_far_from_zero_costs_the_slopes_no_digits():
    frame = make_frame(200).assign(b=lambda f: f.b.round(3).mul(1024).round())
    far = sr.rolling(frame.assign(b=frame.b + 2**40), "y", NAMES, window=25)
    assert_allclose(far[NAMES][24:], np.array(exact_fits(frame, 25))[:, 1:], rtol=1e-9)


@pytest.mark.parametrize("window", [None, 5])
def test_tiny_groups_have_a_fit_only_from_a_row_for_each_coefficient(window):
    frame = make_frame(28).assign(key=np.repeat(range(7), range(1, 8)))
    ours = sr.rolling(frame, "y", NAMES, by="key", window=window, stats=["stderr"])
    for _, group in frame.groupby("key"):
        for size, row in enumerate(group.index, start=1):
            rows = group[[*NAMES, "y"]].to_numpy()[:size][-(window or size) :]
            expected = exact_fit(rows) if size >= (window or 4) else np.nan
            assert_allclose(ours.loc[row, COEF], expected, rtol=1e-9)
            assert ours.n[row] == len(rows)
            assert ours.loc[row, ERRORS].notna().all() == (size > 4)


@pytest.mark.parametrize("memory", [{}, {"window": 12}, {"half_life": 9}, {"window": "40s"}])
def test_interleaved_keys_get_exactly_what_each_would_get_alone(memory):
    frame, rng = make_frame(900, missing=0.02), np.random.default_rng(2)
    frame = frame.assign(key=rng.choice(list("pqrs"), 900), t=np.arange(900.0))
    options = {"time": "t", "stats": STATS, **memory}
    ours = sr.rolling(frame, "y", NAMES, by="key", **options)
    for _, group in frame.groupby("key"):
        alone = sr.rolling(group, "y", NAMES, **options)
        pd.testing.assert_frame_equal(ours.loc[group.index], alone, check_exact=True)


@pytest.mark.parametrize("step", [timedelta(milliseconds=100), timedelta(days=1)])
def test_a_window_in_time_holds_the_rows_that_pandas_does_across_ties_and_gaps(step):
    frame, rng = make_frame(250), np.random.default_rng(3)
    steps = rng.choice([0, 1, 2, 40, 500], 250, p=[0.2, 0.5, 0.27, 0.02, 0.01]).cumsum()
    frame["t"] = pd.Timestamp("2024-01-01") + pd.Series(steps) * pd.Timedelta(step)
    ours = sr.rolling(frame, "y", NAMES, window=13 * step, time="t")
    counts = frame.rolling(13 * step, on="t").y.count().astype(int)
    assert_array_equal(ours.n, counts)
    rows = frame[[*NAMES, "y"]].to_numpy()
    for row, count in enumerate(counts):
        shown = count >= 4 and steps[row] - steps[0] >= 13
        expected = exact_fit(rows[row - count + 1 : row + 1]) if shown else np.nan
        assert_allclose(ours.loc[row, COEF], expected, rtol=1e-8)


def test_a_half_life_in_time_decays_across_a_long_gap_at_once():
    frame = make_frame(60).assign(t=np.r_[np.arange(50.0), 130 + np.arange(10.0)])
    ours = sr.rolling(frame, "y", NAMES, half_life="10s", time="t")
    for end in 49, 50, 59:
        decay = 0.5 ** ((frame.t[end] - frame.t[: end + 1].to_numpy()) / 10)
        assert_allclose(ours.loc[end, COEF], exact_fit(frame.to_numpy()[: end + 1, :4], decay))


@pytest.mark.parametrize("window", [10, "30s"])
def test_rows_are_taken_in_order_of_time_and_never_see_a_later_one(window):
    frame = make_frame(100).assign(t=np.arange(100.0), key=np.arange(100) % 2)
    shuffled, options = frame.sample(frac=1, random_state=0), {"window": window, "time": "t"}
    expected = sr.rolling(frame, "y", NAMES, "key", **options).loc[shuffled.index]
    pd.testing.assert_frame_equal(sr.rolling(shuffled, "y", NAMES, "key", **options), expected)


def test_a_run_of_missing_rows_empties_the_window():
    frame = make_frame(60)
    frame.loc[20:34, "a"] = np.nan
    ours = sr.rolling(frame, "y", NAMES, window=10)
    assert_array_equal(ours.n, frame.a.rolling(10, min_periods=0).count())
    assert_array_equal(ours.a[9:].isna(), ours.n[9:] < 4)
    assert_allclose(ours.loc[38, COEF], exact_fit(frame.to_numpy()[35:39, :4]))


def test_without_features_it_is_the_rolling_mean():
    frame = make_frame(30)
    assert_allclose(sr.rolling(frame, "y", [], window=7).intercept, frame.y.rolling(7).mean())
