import copy
import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamreg as sr
from tests.atomic_subjects import state_of
from tests.models.series import DAY, HOUR, MONDAY, hourly, rmse, rows_of


def ragged(hours, seed):
    """With gaps, repeated times, late rows, missing targets and missing inputs."""
    X, y, t = hourly(hours, seed)
    random = np.random.default_rng(seed)
    rows = np.repeat(np.arange(hours), random.choice([0, 1, 2], hours, p=[0.1, 0.8, 0.1]))
    rows = rows[(rows < hours // 2) | (rows > hours // 2 + 30)]
    late = random.choice(np.arange(20, len(rows)), 2)
    rows[late] = rows[late - [3, 19]]
    X, y, t = rows_of(X, rows), y[rows] + random.random(len(rows)), t[rows]
    y[random.random(len(y)) < 0.05] = X["temp"][random.random(len(y)) < 0.05] = np.nan
    return X, y, t


@pytest.fixture(scope="module")
def backtest():
    X, y, t = hourly(24 * 7 * 20)
    model = sr.Forecaster(horizon=24)
    found = np.array(model.forecast_learn_many(X, y, t, level=0.95))
    later = slice(24 * 7 * 3, None)
    return model, y, found, later


def test_it_comes_close_to_the_noise_and_beats_the_seasonal_naive_forecast(backtest):
    _, y, (mean, _, _), later = backtest
    noise = rmse((y - hourly(len(y), noise=0.0)[1])[later])
    for errors in (y[:, None] - mean)[later].T:
        assert rmse(errors) < 1.2 * noise < 0.4 * rmse((y - np.roll(y, 24))[later])


def test_intervals_cover_at_each_horizon_and_hour_and_follow_the_situation(backtest):
    _, y, (_, low, high), later = backtest
    covered = ((low <= y[:, None]) & (y[:, None] <= high))[later]
    assert (np.abs(covered.mean(axis=0) - 0.95) < 0.02).all()
    assert covered.reshape(-1, 24, 24).mean(axis=(0, 2)).min() > 0.88
    widths = (high - low)[later].reshape(-1, 24, 24).mean(axis=(0, 2))
    assert widths[17] > 5 * widths[4]


def test_scores_are_those_of_the_issued_forecasts(backtest):
    model, y, (mean, low, high), _ = backtest
    for score in model.scores():
        rows, h = slice(-score.n, None), score.horizon - 1
        assert score.n == len(y) - 48 - h
        assert score.rmse == pytest.approx(rmse((y - mean[:, h])[rows]))
        assert score.naive_rmse == pytest.approx(rmse((y - np.roll(y, 24))[rows]))
        assert score.coverage == pytest.approx(((low[:, h] <= y) & (y <= high[:, h]))[rows].mean())


def test_effects_and_terms_say_what_was_learned(backtest):
    model = backtest[0]
    effects = model.effects()
    hours, heights = effects["hour, weekdays"]
    assert hours[np.argmax(heights)] == 17
    assert (np.diff(effects["temp"].effects) > 0).all()
    assert dict(zip(*effects["sky"], strict=True))["rain"] < -10
    assert model.weights["temp"] > 0
    assert {"hour=17:00", "last error", "sky=rain", "temp*weekend"} < model.terms(24).keys()


def test_a_block_gives_what_the_loop_really_forecast():
    X, y, t = ragged(150, seed=1)
    loop, block = sr.Forecaster(3), sr.Forecaster(3)
    expected = np.array(block.predict_learn_many(X, y, t=t, level=0.8))
    for k in range(len(y)):
        said = loop.forecast(rows_of(X, [k]), t[[k]], level=0.8)
        if not np.isnan(expected[0, k]):
            np.testing.assert_allclose(np.ravel(said), expected[:, k], rtol=1e-6)
        loop.learn_one(rows_of(X, k), y[k], t=t[k])
    assert np.isnan(expected[0]).sum() < 4
    assert loop.n == block.n == np.count_nonzero(~np.isnan(y))
    assert loop.terms() == pytest.approx(block.terms(), rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("horizon", [5, 60])
def test_a_backtest_holds_the_forecasts_that_were_issued_at_each_origin(horizon):
    X, y, t = hourly(200 + horizon)
    backtest = np.array(sr.Forecaster(horizon).forecast_learn_many(X, y, t, level=0.9))
    model, steps = sr.Forecaster(horizon), np.arange(horizon)
    for start, stop in (0, 130), (130, 131), (131, 200):
        model.learn_many(rows_of(X, slice(start, stop)), y[start:stop], t=t[start:stop])
        said = model.forecast(rows_of(X, stop + steps), level=0.9)
        np.testing.assert_allclose(said, backtest[:, stop + steps, steps], rtol=1e-7)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), cut=st.integers(1, 85), factor=st.sampled_from([-1, 0, 1e3]))
def test_no_forecast_changes_when_the_later_rows_do(seed, cut, factor):
    X, y, t = ragged(130, seed)
    before = np.array(sr.Forecaster(4).forecast_learn_many(X, y, t, level=0.95))
    X["temp"][cut + 1 :] *= factor
    X["sky"][cut + 1 :], y[cut:], t[cut + 1 :] = "fog", factor * y[cut:], t[cut + 1 :] + 1800
    after = np.array(sr.Forecaster(4).forecast_learn_many(X, y, t, level=0.95))
    np.testing.assert_allclose(after[:, : cut + 1], before[:, : cut + 1], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("rows", [0, 1, 30, 100])
def test_a_saved_or_copied_one_goes_on_exactly_as_the_original(tmp_path, rows):
    X, y, t = ragged(180, seed=2)
    model = sr.Forecaster("4h", timezone="Asia/Tokyo")
    model.learn_many(rows_of(X, slice(rows)), y[:rows], t=t[:rows])
    sr.save(model, tmp_path / "saved")
    twins = sr.load(tmp_path / "saved"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
    model.forecast(rows_of(X, [rows]), t[[rows]])
    for each in (model, *twins):
        each.learn_many(rows_of(X, slice(rows, None)), y[rows:], t=t[rows:])
    assert all(state_of(twin) == state_of(model) for twin in twins)


@pytest.mark.parametrize(
    ("step", "seasons"),
    [(300, (288, 2016)), (1800, (48, 336)), (DAY, (7, 28)), (7 * DAY, (4, 52))],
)
def test_it_finds_the_step_and_the_seasons_through_gaps_and_jitter(step, seasons):
    random = np.random.default_rng(0)
    slots = np.delete(np.arange(80), [1, 2, 9, 30, 31])
    model = sr.Forecaster(2)
    model.learn_many(None, random.normal(size=75), t=step * (slots + random.normal(0, 0.02, 75)))
    assert (model.step, model.seasons) == (timedelta(seconds=step), seasons)


def test_it_is_usable_after_two_seasons_and_sensible_before():
    week = np.tile([50.0, 52, 51, 55, 60, 20, 15], 3) + np.random.default_rng(0).normal(size=21)
    mean, low, high = sr.Forecaster(1).forecast_learn_many(None, week, DAY * np.arange(4, 25), 0.95)
    assert ((mean[1:] > 0) & (mean[1:] < 80) & (low[1:] < high[1:])).all()
    # The step is not known until the second row.
    assert high[2:].max() < 150
    assert rmse(mean[14:, 0] - week[14:]) < 0.25 * week.std()
    assert sr.Forecaster().forecast(t=[0.0], level=0.9) == (0, -np.inf, np.inf)


@pytest.mark.parametrize("kind", ["pandas", "polars", "option", "naive"])
def test_the_daily_pattern_follows_the_clock_across_daylight_saving(kind):
    times = pd.date_range("2024-10-06", "2024-10-29", freq="h", tz="Europe/Paris")
    y = np.where(times.hour == 8, 100.0, 10.0)
    t = {
        "pandas": times,
        "polars": pl.Series(times.tz_convert(None).to_numpy()).dt.convert_time_zone("Europe/Paris"),
        "option": times.tz_convert(None),
        "naive": times.tz_localize(None),
    }[kind]
    model = sr.Forecaster(24, timezone="Europe/Paris" if kind == "option" else None)
    assert np.abs(model.forecast_learn_many(None, y, t)[-72:] - y[-72:, None]).max() < 5


@pytest.mark.parametrize("step", ["MS", "ME", "QS"])
def test_steps_of_months_keep_to_their_day_of_the_month(step):
    months = pd.date_range("2019-07-01", periods=43, freq=step)
    model = sr.Forecaster(3)
    model.learn_many(None, np.arange(40.0), t=months[:40])
    assert model.next_times().tolist() == months[40:].tolist()


def test_a_pandas_index_of_times_stands_for_t():
    X, y, t = hourly(60)
    frame = pd.DataFrame(X | {"y": y}, pd.to_datetime(t, unit="s"))
    indexed, given = sr.Forecaster(3), sr.Forecaster(3)
    indexed.learn_many(frame[["temp"]][:50], frame.y[:50])
    given.learn_many({"temp": X["temp"][:50]}, y[:50], t=t[:50])
    expected = given.forecast({"temp": X["temp"][55:]}, t[55:])
    np.testing.assert_allclose(indexed.forecast(frame[["temp"]][55:]), expected)


def test_a_payday_is_learned_from_earlier_months():
    days = pd.date_range("2023-01-01", "2024-03-15")
    y = 100 + 50 * (days.day == 15) + np.random.default_rng(0).normal(size=len(days))
    model = sr.Forecaster(2)
    model.learn_many(None, y[:-2], t=days[:-2])
    assert model.forecast() == pytest.approx([100, 150], abs=10)


def test_horizons_that_share_a_regression_are_all_near_the_noise():
    hours = np.arange(1500)
    y = 50 + 10 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(size=len(hours))
    errors = sr.Forecaster(168).forecast_learn_many(None, y, HOUR * hours) - y[:, None]
    assert max(map(rmse, errors[900:].T)) < 1.15


def test_a_countrys_holidays_are_an_input():
    holidays = pytest.importorskip("holidays")
    days = pd.date_range("2022-01-01", "2023-11-23")
    closed = np.array([day in holidays.US(years=day.year) for day in days.date])
    y = np.where(closed, 20, 100) + np.random.default_rng(0).normal(size=len(days))
    model = sr.Forecaster(2, holidays="US")
    model.learn_many(None, y[:-2], t=days[:-2])
    assert model.forecast() == pytest.approx([100, 20], abs=10)


def test_it_goes_below_zero_only_once_the_target_has():
    y, t = np.maximum(np.linspace(100, -30, 200), 0), HOUR * np.arange(200)
    assert np.nanmin(sr.Forecaster(12).forecast_learn_many(None, y, t, level=0.99)) == 0
    assert sr.Forecaster(12).forecast_learn_many(None, y - 5, t)[-1, 0] < 0


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_forecasts_do_not_depend_on_the_units(unit):
    X, y, t = hourly(150)
    scaled = sr.Forecaster(2).forecast_learn_many(X | {"temp": X["temp"] / unit}, y * unit, t, 0.9)
    expected = sr.Forecaster(2).forecast_learn_many(X, y, t, 0.9)
    np.testing.assert_allclose(np.array(scaled) / unit, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("value", [0.0, 7.0, -3.0])
def test_a_constant_series_is_forecast_exactly(value):
    model = sr.Forecaster(3)
    model.learn_many(np.ones((100, 1)), np.full(100, value), t=HOUR * np.arange(100))
    mean, low, high = model.forecast(np.ones((3, 1)), level=0.95)
    assert mean == pytest.approx(value)
    assert (high - low < 0.05).all()


@pytest.mark.parametrize("fault", ["time", "two times", "target", "input"])
def test_one_wild_row_does_no_lasting_harm(fault):
    X, y, t = hourly(800)
    clean = sr.Forecaster(1).forecast_learn_many(X, y, t)[-100:, 0]
    wrong = {"time": t[400:401], "two times": t[400:402], "target": y[400:401]}
    wrong.get(fault, X["temp"][400:401])[:] += 3e9
    found = sr.Forecaster(1).forecast_learn_many(X, y, t)[-100:, 0]
    assert rmse(found - y[-100:]) < 1.5 * rmse(clean - y[-100:])


def test_past_the_horizon_it_still_answers_with_a_wider_interval(backtest):
    model, X = backtest[0], {"temp": [15.0] * 2, "sky": ["clear"] * 2}
    t = model.next_times()[17] + np.array([0, 7], "timedelta64[D]")
    mean, low, high = model.forecast(X, t, level=0.95)
    assert mean == pytest.approx(210, rel=0.1)
    assert (high - low)[1] > 2 * (high - low)[0]


def test_each_key_has_the_forecaster_of_its_own_rows(tmp_path):
    series = {"a": hourly(60, 1), "b": hourly(60, 2)}
    series["b"][2][:] = MONDAY + DAY * np.arange(60)
    frame = pd.concat(
        pd.DataFrame(X | {"y": y, "t": t, "key": k}) for k, (X, y, t) in series.items()
    )
    frame = frame.sort_values("t").reset_index()
    fleet = sr.PerKey(sr.Forecaster(2), max_keys=2)
    fleet.learn_many(frame[["temp", "sky"]], frame.y, t=frame.t, key=frame.key)
    sr.save(fleet, tmp_path / "saved")
    fleet, ahead = sr.load(tmp_path / "saved"), {"temp": [9.0, 11], "sky": ["rain", "clear"]}
    for key, (X, y, t) in series.items():
        alone = sr.Forecaster(2)
        alone.learn_many(X, y, t=t)
        np.testing.assert_allclose(fleet.forecast(ahead, key=key), alone.forecast(ahead))
        assert fleet.models[key].step == alone.step
    with pytest.raises(ValueError, match="no room for the key 'c'"):
        fleet.learn_many(ahead, [1, 2], t=[2e9, 2e9], key=["a", "c"])
    assert (fleet.n, list(fleet.models)) == (120, ["a", "b"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.learn_one({"temp": 1.0}, 2.0), "needs each row's time"),
        (lambda m: m.learn_one({"temp": 1.0}, np.inf, t=2e9), "the target y"),
        (lambda m: m.learn_one({"temp": "hot"}, 2.0, t=2e9), "'temp' is text"),
        (lambda m: m.learn_one({"temp": 1.0}, 2.0, 2e9, 2e9), "takes no weights"),
        (lambda m: m.learn_one({"temp": 1.0}, 2.0, t=2e9, key="a"), "use PerKey"),
        (lambda m: m.learn_many({"temp": range(9)}, range(9), t=-np.arange(9)), "Sort them"),
        (lambda m: m.forecast(), r"expected the 1 that were learned, \['temp'\]"),
        (lambda m: m.forecast({"tmp": [1.0]}), "no column 'temp'"),
        (lambda m: m.forecast({"temp": [1.0]}, level=95), "level is 95"),
        (lambda m: sr.Forecaster(0), "horizon is 0"),
        (lambda m: sr.Forecaster(timezone="Pariss"), "Europe/Paris"),
        (lambda m: sr.features.OneHot() | m, "takes no steps"),
        (lambda m: sr.PerKey(m, min_rows=3), "takes no min_rows"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    model = sr.Forecaster(2)
    model.learn_many({"temp": [1, 2, 3]}, [3, 4, 5], t=HOUR * np.arange(3))
    before = state_of(model)
    with pytest.raises(ValueError, match=message):
        call(model)
    assert state_of(model) == before


def test_steps_of_a_millisecond_take_no_more_room_than_steps_of_a_minute():
    sizes = []
    for step in 60, 0.001:
        model = sr.Forecaster(2)
        model.learn_many(None, np.arange(8.0), t=1.7e9 + step * np.arange(8))
        sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_a_block_takes_the_missing_inputs_that_the_loop_takes(frame):
    X, y, t = hourly(60)
    X = {name: [None if i % 7 == 3 else v for i, v in enumerate(X[name])] for name in X}
    block, loop = sr.Forecaster(2), sr.Forecaster(2)
    block.learn_many(frame(X), y, t=t)
    for i in range(60):
        loop.learn_one({name: X[name][i] for name in X}, y[i], t=t[i])
    assert block.feature_names == loop.feature_names
    ahead = frame({name: X[name][2:4] for name in X})
    np.testing.assert_allclose(block.forecast(ahead), loop.forecast(ahead))
