"""Terms against the same columns made with pandas, and fitted with numpy."""

import copy
import pickle
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm

import streamreg as sr
from streamreg.errors import UsageError
from streamreg.features import (
    Function,
    Holiday,
    Hour,
    Lag,
    Log,
    OneHot,
    Polynomial,
    Product,
    Spline,
    Terms,
    TransformTarget,
)
from streamreg.formula import parse, split_terms

EVERY_TERM = (
    "km, log(km), log1p(km)*zone, sqrt(km)*temp, km^2, spline(temp), spline(km,0,3,9)*zone, "
    "weekday(t), month(t), holiday(t), lag(y,3), lag(temp,2d), log(lag(km,1))"
)


def rides(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "km": rng.uniform(0.5, 9, rows),
            "temp": rng.normal(0, 1, rows) * np.linspace(1, 2, rows),
            "zone": rng.choice(["A", "B"], rows),
        }
    )
    y = np.exp(0.2 * frame.km + 0.1 * rng.normal(size=rows)).to_numpy()
    t = 1.7e9 + 21_600 * np.cumsum(rng.integers(0, 3, rows))
    return frame, y, t, rng.choice(["p", "q"], rows).tolist()


def every_term(estimator):
    terms = Terms(EVERY_TERM, timezone="America/Chicago", holidays="US")
    return terms | TransformTarget("log") | estimator


def least_squares(columns, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), y)[0]


@pytest.mark.parametrize(
    "estimator",
    [sr.LinearRegression(l2=1.0), sr.LMS(), sr.PerKey(sr.LinearRegression(l2=1.0))],
    ids=["exact", "lms", "keys"],
)
def test_blocks_equal_the_loop_across_a_save(estimator, tmp_path):
    X, y, t, keys = rides()
    loop, blocks, expected = every_term(estimator.clone()), every_term(estimator.clone()), []

    def key(rows):
        return {"key": keys[rows]} if isinstance(estimator, sr.PerKey) else {}

    for i, x in enumerate(X.to_dict("records")):
        expected.append(loop.predict_one(x, t=t[i], **key(i)))
        loop.learn_one(x, y[i], t=t[i], **key(i))
    found = []
    for rows in slice(7), slice(7, 60), slice(60, None):
        found += list(blocks.predict_learn_many(X[rows], y[rows], t=t[rows], **key(rows)))
        sr.save(blocks, tmp_path / "model")
        blocks = pickle.loads(pickle.dumps(sr.load(tmp_path / "model")))
    assert found == pytest.approx(expected, rel=1e-6)
    assert blocks.weights == pytest.approx(loop.weights, abs=1e-8)


def test_transforms_powers_and_products_give_those_features_and_no_others():
    X, y, _, _ = rides()
    model = Terms("log(km), km^3, zone*km, sqrt(km)*temp") | sr.LinearRegression()
    model.learn_many(X, y)
    columns = {"log(km)": np.log(X.km), "km^3": X.km**3, "sqrt(km)*temp": np.sqrt(X.km) * X.temp}
    columns |= {f"km*zone={zone}": X.km * (X.zone == zone) for zone in "AB"}
    slopes = least_squares(columns.values(), y)[1:]
    assert model.weights == pytest.approx(dict(zip(columns, slopes, strict=True)))


def test_a_product_takes_the_categories_of_an_earlier_one_hot():
    step = OneHot(["day", "zone"], max_categories=1) | Terms("day*zone")
    step.learn_one({"day": 1, "zone": "A"})
    assert step.transform_one({"day": 1, "zone": "B"}) == {"day=1*zone=<other>": 1.0}


@pytest.mark.parametrize(
    ("name", "forward", "back"),
    [("log", np.log, np.exp), ("log1p", np.log1p, np.expm1), ("sqrt", np.sqrt, np.square)],
)
def test_a_transform_of_the_target_is_undone_in_predictions_and_intervals(name, forward, back):
    X, y, _, _ = rides()
    model = TransformTarget(name) | sr.LinearRegression()
    model.learn_many(X[["km"]], pd.Series(y))
    fit = sm.OLS(forward(y), sm.add_constant(X.km.to_numpy())).fit().get_prediction([1, 5.0])
    assert model.predict_one({"km": 5.0}) == pytest.approx(back(fit.predicted_mean[0]))
    bounds = back(fit.conf_int(obs=True)[0])
    assert model.predict_interval({"km": 5.0}) == pytest.approx(bounds)
    assert np.ravel(model.predict_interval_many({"km": [5.0]})) == pytest.approx(bounds)


def test_a_refused_row_or_block_changes_nothing():
    X, y, t, _ = rides(40)
    model = every_term(sr.LinearRegression())
    model.learn_many(X[:15], y[:15], t=t[:15])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="the target y is 0 in row 24; log needs a number above 0"):
        model.learn_many(X[15:], [*y[15:-1], 0], t=t[15:])
    with pytest.raises(ValueError, match="km is -1; log needs"):
        model.learn_one({"km": -1, "temp": 0, "zone": "A"}, 1, t=t[15])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_the_calendar_follows_the_clock_of_its_zone(zone):
    times = pd.date_range("2023-01-01", "2024-01-01", freq="199min", tz="UTC")
    times = times.append(pd.date_range("2023-03-12", periods=48, freq="15min", tz="UTC"))
    step, local = Terms("hour(ts), weekday(ts), month(ts)", timezone=zone), times.tz_convert(zone)
    labels = {"hour": local.hour, "weekday": local.strftime("%a"), "month": local.strftime("%b")}
    expected = pd.get_dummies(
        pd.DataFrame({f"{name}(ts)": each.astype(str) for name, each in labels.items()}),
        prefix_sep="=",
        dtype=float,
    )
    found = step.transform_many(pd.DataFrame({"ts": times}))
    pd.testing.assert_frame_equal(found, expected, check_like=True)
    for i in range(-48, 0):
        assert step.transform_one({"ts": times[i]}).keys() == set(found.columns[found.iloc[i] > 0])


def test_holidays_begin_at_local_midnight():
    step = Holiday("ts", country="US", timezone="America/Los_Angeles")
    times = [datetime(2024, 7, day, hour, tzinfo=UTC) for day in (4, 5) for hour in (6, 7)]
    assert step.transform_many(pl.DataFrame({"ts": times}))["holiday(ts)"].to_list() == [0, 1, 1, 0]
    chavez_day = date(2023, 3, 31)
    found = [Holiday(country=code).transform_one({}, t=chavez_day) for code in ("US", "US-CA")]
    assert found == [{"holiday(t)": 0.0}, {"holiday(t)": 1.0}]


def test_a_spline_with_knots_is_least_squares_on_hat_functions_and_merges():
    X, y, _, _ = rides()
    knots, parts = [1, 3, 4, 8], []
    for rows in slice(70), slice(70, None):
        parts.append(Spline("km", knots) | sr.LinearRegression())
        parts[-1].learn_many(X[["km"]][rows], y[rows])
    hats = np.column_stack([np.interp(X.km, knots, each) for each in np.eye(4)])
    found = parts[0].merge(parts[1]).predict_many(X[["km"]])
    assert list(found) == pytest.approx(hats @ np.linalg.lstsq(hats, y)[0])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e6, 1e-2)])
def test_a_spline_follows_a_range_that_grows_and_is_flat_beyond_it(offset, scale, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, 3000) * np.geomspace(0.2, 4, 3000)
    x[1500] = 1e5
    y = np.sin(x) + 0.1 * rng.normal(size=3000)
    model = Spline("x") | sr.LinearRegression()
    errors = model.predict_learn_many({"x": offset + scale * x}, y) - y
    assert np.abs(errors[50:]).max() < 3
    grid = np.linspace(-3, 3, 50)
    assert model.predict_many({"x": offset + scale * grid}) == pytest.approx(np.sin(grid), abs=0.15)
    assert abs(model.predict_one({"x": -1e30})) < 2


def test_a_spline_learns_the_rows_of_a_column_that_begins_as_a_constant():
    rain = np.append(np.zeros(100), np.random.default_rng(0).exponential(size=200))
    model = Spline("rain") | sr.LinearRegression()
    predicted = model.predict_learn_many({"rain": rain}, 5 - rain)
    assert predicted[99] == pytest.approx(5)
    assert model.predict_one({"rain": 1.0}) == pytest.approx(4, abs=0.05)


def test_lags_are_those_of_each_key_across_gaps():
    X, y, t, keys = rides(300)
    model = Terms("lag(y,2), lag(temp,1d)") | sr.PerKey(sr.LinearRegression())
    model.learn_many(X, y, t=t, key=keys)
    frame = X.assign(y=y, t=t, key=keys)
    earlier = frame[["t", "key", "temp"]].assign(t=t + 86_400)
    frame = pd.merge_asof(frame, earlier, on="t", by="key", suffixes=("", "_lag"))
    frame = frame.assign(y_lag=frame.groupby("key").y.shift(2)).dropna()
    for key, rows in frame.groupby("key"):
        fit = model.estimator.models[key]
        expected = least_squares([rows.y_lag, rows.temp_lag], rows.y)
        assert [fit.intercept, *fit.coef] == pytest.approx(expected)


def test_a_row_without_a_target_counts_and_passes_on_the_value_before_it():
    found = Lag("y", 2).transform_many({"x": np.zeros(7)}, [1, 2, np.nan, 4, 5, 6, 7])
    assert found["lag(y,2)"][2:].tolist() == [1, 2, 2, 4, 5]


def test_a_stray_time_costs_a_lag_nothing_and_its_memory_does_not_grow():
    t, lag = np.arange(5000.0), Lag("y", "10s")
    t[-3] = 1e9
    lag.learn_many({"x": t}, np.arange(5000.0), t=t)
    assert lag.transform_one({}, t=5000) == {"lag(y,10s)": 4990}
    assert len(pickle.dumps(lag)) < 2000


def test_under_late_labels_a_row_is_predicted_and_learned_with_what_was_known():
    y = np.cumsum(np.random.default_rng(0).normal(size=60))
    model = Terms("lag(y,1), lag(y,9)") | sr.LinearRegression()
    list(sr.evaluate(model, (({}, value) for value in y), delay=5))
    # A label comes after five more rows have been predicted.
    expected = least_squares([y[3:-6], y[:-9]], y[9:])
    assert [model.intercept, *model.coef] == pytest.approx(expected)


def test_the_rows_before_the_lags_are_not_scored():
    y = 100 + np.tile(np.random.default_rng(0).normal(size=60), 3)
    *_, last = sr.evaluate(Lag("y", 60) | sr.LinearRegression(), (({}, value) for value in y))
    assert last.total.n > 80
    assert last.total.rmse < 1e-6


def test_a_lag_names_one_of_several_targets():
    y = np.random.default_rng(0).normal(size=30)
    model = Terms("lag(b,1)", target=["a", "b"]) | sr.MultiTargetRegression()
    for i in range(1, 30):
        model.learn_one({}, {"a": 2 * y[i - 1], "b": y[i]})
    assert model.predict_one({})["a"] == pytest.approx(2 * y[-1])


def test_a_column_of_the_exact_name_wins():
    assert Terms("log(km)").transform_one({"log(km)": 7, "km": 1}) == {"log(km)": 7.0}
    assert Terms("`a*b`^2").transform_one({"a*b": 3, "a": 1, "b": 1}) == {"a*b^2": 9.0}
    assert parse("log(a*b)", {"a*b"}.__contains__).text == "log(`a*b`)"


def test_a_comma_inside_a_term_does_not_part_the_list():
    assert split_terms("a, lag(y, 24),`b,c`, d (e") == ["a", "lag(y, 24)", "`b,c`", "d (e"]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("lg(km)", "Did you mean 'log(km)'?"),
        ("splin(tmp)", "Did you mean 'spline(temp)'?"),
        ("log(km)*zoen", "Did you mean 'log(km)*zone'?"),
        ("log(km", "Did you mean 'log(km)'?"),
        ("km**2", "Did you mean 'km^2'?"),
        ("km:zone", "Did you mean 'km*zone'?"),
        ("lags(y,24)", "Did you mean 'lag(y,24)'?"),
        ("lag(y,0)", "as in lag(y,24) or lag(y,1d)"),
        ("km^x", "as in km^2"),
        ("log(zone)", "log(zone) takes numbers"),
        ("hour(t)", "needs a time"),
        ("__import__('os').getcwd()", "has no column"),
    ],
)
def test_a_mistyped_term_shows_the_nearest_right_one(typed, shown):
    X, y, _, _ = rides(5)
    for learn in (
        lambda model: model.learn_many(X, y),
        lambda model: model.learn_one(X.to_dict("records")[0], 1.0),
    ):
        with pytest.raises(ValueError) as caught:
            learn(Terms([typed]) | sr.LinearRegression())
        assert shown in str(caught.value)


def test_wrong_options_are_refused_at_once():
    with pytest.raises(ValueError, match="Did you mean 'Europe/Paris'"):
        Hour(timezone="Paris")
    with pytest.raises(UsageError, match="needs a country"):
        Terms("holiday(t)")
    for later in Polynomial(2), Function(dict):
        with pytest.raises(ValueError, match="cannot follow"):
            Spline("a") | later


@pytest.mark.parametrize("term", ["spline(km)", "lag(km,1)"])
def test_terms_with_a_memory_do_not_merge(term):
    model = Terms(term) | sr.LinearRegression()
    with pytest.raises(ValueError, match=r"cannot merge exactly: (spline|lag)\(km"):
        model.merge(copy.deepcopy(model))


def test_a_clone_shares_no_memory_with_its_terms():
    step = Product(Lag(Log("km")), "km")
    step.learn_one({"km": np.e})
    assert step.clone().transform_one({"km": 2.0})["lag(log(km),1)*km"] == 0
    assert copy.deepcopy(step).transform_one({"km": 2.0})["lag(log(km),1)*km"] == 2


@pytest.mark.parametrize(
    ("term", "words"),
    [
        (f"spline(a,{','.join(map(str, range(1001)))})", "1,001 knots; expected at most 1,000"),
        ("spline(a)*spline(b)*spline(c)*spline(d)", "20,736 features, and the limit is 20,000"),
    ],
    ids=["knots", "product"],
)
def test_a_term_of_too_many_features_is_refused_before_any_row(term, words):
    with pytest.raises(ValueError, match=words):
        Terms(term)


def test_items_that_never_close_stand_alone_however_many_there_are():
    assert split_terms("log(a," * 5000 + "`b,c`") == [*["log(a"] * 5000, "`b,c`"]
