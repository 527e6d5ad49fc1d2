"""One stray time costs at most its own row, and a true gap still forgets."""

import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from tests.oracles import (
    FEEDS,
    SCORERS,
    assert_batch_fit,
    batch_predictions,
    by_block,
    by_row,
    make_rows,
)

any_feed = pytest.mark.parametrize("feed", FEEDS)
START, HOUR, YEAR = 1.7e9, 3600.0, 3.2e7
SPAN = timedelta(seconds=40)
MEMORIES = [{"window": SPAN}, {"half_life": SPAN}, {"window": 2 * SPAN, "half_life": SPAN}]
any_memory = pytest.mark.parametrize("memory", MEMORIES, ids="+".join)
STRAYS = {
    "ahead": {100: HOUR},
    "first, ahead": {0: YEAR},
    "first, behind": {0: -YEAR},
    "second": {1: YEAR},
    "third": {2: YEAR},
    "last": {119: YEAR},
    "two in a row, far apart": {100: YEAR, 101: 3 * YEAR},
    "two alike, with a row between": {100: YEAR, 102: YEAR},
    "a fast clock on one row in ten": dict.fromkeys([*range(5, 120, 10), 106], HOUR),
}


def weights_at(present, t, window=None, half_life=None):
    ages = present - t
    weights = 0.5 ** (np.maximum(ages, 0) / half_life.total_seconds()) if half_life else 1.0
    return weights * ((ages >= 0) & (ages < (window.total_seconds() if window else np.inf)))


def with_strays(strays, rows=120):
    """The times, and the present that the other rows give."""
    t = START + np.arange(rows, dtype=float)
    present = np.delete(t, list(strays)).max()
    t[list(strays)] += list(strays.values())
    return t, present


@any_feed
@any_memory
@pytest.mark.parametrize("strays", STRAYS.values(), ids=STRAYS)
def test_a_stray_time_costs_only_its_own_row(feed, memory, strays):
    X, y = make_rows(120, 2)
    t, present = with_strays(strays)
    model = feed(sr.LinearRegression(**memory), X, y, t=t)
    assert_batch_fit(model, X, y, weights_at(present, t, **memory))


@any_memory
@pytest.mark.parametrize("strays", STRAYS.values(), ids=STRAYS)
def test_a_stray_time_costs_a_metric_only_its_own_row(memory, strays):
    errors = np.random.default_rng(0).exponential(size=120)
    t, present = with_strays(strays)
    metric = sr.metrics.MAE(**memory)
    metric.update_many(errors, np.zeros(120), t=t)
    expected = np.average(errors, weights=weights_at(present, t, **memory))
    assert metric.get() == pytest.approx(expected)


@any_feed
def test_a_time_less_than_a_window_ahead_pushes_no_row_out(feed):
    X, y = make_rows(120, 2)
    t, present = with_strays({115: 30})
    model = feed(sr.LinearRegression(window=SPAN), X, y, t=t)
    assert_batch_fit(model, X, y, t > present - 40)


def irregular_times(shape):
    rng, rows = np.random.default_rng(1), np.arange(200.0)
    gap = 500 * (rows >= 190)
    return START + {
        "a gap": rows + gap,
        "a gap before the last two rows": rows + 100 * (rows >= 198),
        "a gap after the first row": rows + 100 * (rows >= 1),
        "a gap with stragglers": (rows + gap)[[*range(186), 190, 186, 191, 187, *range(192, 200)]],
        "bursts of equal times": 100 * (rows // 10),
        "shuffled": rng.permutation(2 * rows),
        "newest first": -rows,
        "two producers, one lagging": rows - 90 * (rows % 2 == 0),
    }[shape]  # fmt: skip


@any_feed
@any_memory
@pytest.mark.parametrize(
    "shape",
    [
        "a gap",
        "a gap before the last two rows",
        "a gap after the first row",
        "a gap with stragglers",
        "bursts of equal times",
        "shuffled",
        "newest first",
        "two producers, one lagging",
    ],
)
def test_true_times_in_any_order_give_the_batch_fit(feed, memory, shape):
    t = irregular_times(shape)
    X, y = make_rows(len(t), 1)
    model = feed(sr.LinearRegression(**memory), X, y, t=t)
    assert_batch_fit(model, X, y, weights_at(t.max(), t, **memory))


@pytest.mark.parametrize("dense", [0, 50])
def test_a_stream_whose_steps_are_longer_than_the_window_keeps_its_latest_row(dense):
    t = START + np.append(np.arange(dense), 1000 * np.arange(1, 30))
    model = sr.LinearRegression(window=SPAN)
    for i, time in enumerate(t):
        model.learn_one([], i, t=time)
        assert i < dense + 2 or model.intercept == i


@pytest.mark.parametrize("score", SCORERS)
def test_every_prediction_follows_the_window_of_a_stream_with_random_arrivals(score):
    X, y = make_rows(600, 1)
    t = START + np.random.default_rng(2).exponential(2, 600).cumsum()
    predicted = score(sr.LinearRegression(window=SPAN), X, y, t=t)
    for i in range(20, 600):
        held = np.flatnonzero(t[:i] > t[i - 1] - 40)
        assert predicted[i] == pytest.approx(batch_predictions(X[held], y[held], at=X[i]))


def test_a_long_block_under_a_half_life_skips_strays_and_follows_gaps():
    X, y = make_rows(20_000, 3)
    t, _ = with_strays({0: YEAR, 7000: YEAR, 19_999: YEAR}, 20_000)
    t[15_000:] += 2 * HOUR
    hour = timedelta(hours=1)
    model = by_block(sr.LinearRegression(half_life=hour), X, y, t=t)
    assert_batch_fit(model, X, y, weights_at(t[-2], t, half_life=hour))


@any_memory
@pytest.mark.parametrize("keyed", [False, True])
def test_a_model_that_is_saved_in_the_middle_of_a_leap_goes_on_alike(memory, keyed):
    X, y = make_rows(30, 1)
    t, _ = with_strays({0: YEAR, 12: HOUR}, 30)
    t[20:] += 100
    unbroken, resumed = (sr.LinearRegression(**memory) for _ in range(2))
    if keyed:
        unbroken, resumed = (sr.PerKey(m, min_rows=1, expire_after=SPAN) for m in [unbroken] * 2)
    for i in range(30):
        key = {"key": i % 2} if keyed else {}
        resumed = pickle.loads(pickle.dumps(resumed))
        for model in unbroken, resumed:
            model.learn_one(X[i], y[i], t=t[i], **key)
        assert resumed.predict_one([1.0], **key) == unbroken.predict_one([1.0], **key)


def test_a_row_that_waits_lacks_the_features_that_come_after_it():
    model = by_row(sr.LinearRegression(window=SPAN), [{"a": 1}] * 3, [9] * 3, t=[START] * 3)
    rows = [{"a": 1}, {"a": 2, "b": 1}, {"a": 0, "b": 1}]
    by_row(model, rows, [2, 7, 3], t=[START + HOUR] * 3)
    assert model.weights == pytest.approx({"a": 2, "b": 3})


@pytest.mark.parametrize("strays", [{0: YEAR}, {59: YEAR}, {60: YEAR}, {59: YEAR, 119: YEAR}])
@pytest.mark.parametrize("cuts", [[60], [1, 60, 61], range(1, 120)], ids=len)
def test_merged_shards_leave_strays_out_and_keep_the_rows_after_a_gap(strays, cuts):
    X, y = make_rows(120, 2)
    t, present = with_strays(strays)
    t[100:] += 100
    merged = sr.LinearRegression(half_life=SPAN)
    for number, part in enumerate(np.split(np.arange(120), cuts)):
        columns = {"a": X[part, 0], "b": X[part, 1]}
        names = ["b", "a"] if number % 2 else ["a", "b"]
        frame = pd.DataFrame(columns)[names]
        merged.merge(by_block(merged.clone(), frame, y[part], t=t[part]))
    assert_batch_fit(
        merged, X, y, weights_at(present + (100 if present >= t[99] else 0), t, **MEMORIES[1])
    )


@any_memory
@pytest.mark.parametrize("strays", STRAYS.values(), ids=STRAYS)
def test_a_stray_time_neither_expires_keys_nor_empties_its_own(memory, strays):
    X, y = make_rows(120, 1)
    (t, _), key = with_strays(strays), np.arange(120) % 3
    model = sr.PerKey(sr.LinearRegression(**memory), expire_after=SPAN)
    model.learn_many(X, y, t=t, key=key)
    # A first row from long ago is all that its key loses.
    assert (model.expired, len(model.models)) == (t[0] < START, 3)
    for k, own in model.models.items():
        present = t[(key == k) & ~np.isin(np.arange(120), list(strays))].max()
        assert_batch_fit(own, X, y, (key == k) * weights_at(present, t, **memory))


def test_a_true_gap_expires_idle_keys_and_keeps_the_first_row_after_it():
    model = sr.PerKey(sr.LinearRegression(), expire_after=SPAN)
    model.learn_many(np.zeros((30, 1)), np.zeros(30), t=START, key=["idle", "back", "old"] * 10)
    model.learn_many(np.zeros((2, 1)), [5, 7], t=START + HOUR, key=["new", "back"])
    assert {key: own.intercept for key, own in model.models.items()} == {"new": 5, "back": 7}
    assert model.expired == 3


def test_rows_that_are_older_than_the_window_are_counted():
    X, y = make_rows(100, 1)
    t = START + np.tile(np.arange(50), 2)
    assert by_block(sr.LinearRegression(window=SPAN), X, y, t=t).too_old == 10
    for keys, expected in (np.arange(100) // 50, 0), (np.zeros(100, int), 10):
        model = sr.PerKey(sr.LinearRegression(window=SPAN))
        model.learn_many(X, y, t=t, key=keys)
        assert model.too_old == expected


@pytest.mark.parametrize("memory", [{"window": timedelta(days=2)}, {"half_life": timedelta(1)}])
def test_the_traffic_stream_has_the_batch_fit_two_rows_after_each_gap(data_dir, memory):
    frame = pd.read_csv(data_dir / "streams/metro_traffic.csv", parse_dates=["date_time"])
    t = (frame.date_time - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    y, X = frame.traffic_volume.to_numpy(float), np.empty((len(t), 0))
    stops = np.flatnonzero(np.diff(t) > 6 * HOUR) + 3
    stops = stops[t[stops - 1] - t[stops - 2] <= HOUR]
    model = sr.LinearRegression(**memory)
    assert len(stops) > 20
    for start, stop in zip([0, *stops], [*stops, len(t)], strict=True):
        model.learn_many(X[start:stop], y[start:stop], t=t[start:stop])
        weights = weights_at(t[stop - 1], t[:stop], **memory)
        assert model.intercept == pytest.approx(np.average(y[:stop], weights=weights))


@pytest.mark.parametrize("seed", range(24))
def test_blocks_of_keys_equal_the_loop_through_strays_and_gaps(seed):
    rng, rows = np.random.default_rng(seed), 120
    steps = rng.exponential(rng.choice([0.5, 3, 30]), rows) + 200 * (rng.random(rows) < 0.03)
    t = START + steps.cumsum() + (rng.random(rows) < 0.05) * rng.choice([30, HOUR, -YEAR], rows)
    (X, y), key = make_rows(rows, 1), np.arange(rows) // 10 + rng.integers(0, 4, rows)
    template = sr.LinearRegression(**MEMORIES[seed % 3], huber=seed % 4 == 0)
    limits = {"expire_after": SPAN, "max_keys": 5 if seed % 2 else 100, "min_rows": 3}
    looped, blocked = (sr.PerKey(template, **limits) for _ in range(2))
    expected = []
    for i in range(rows):
        expected.append(looped.predict_one(X[i], key=key[i]))
        looped.learn_one(X[i], y[i], t=t[i], key=key[i])
    np.testing.assert_allclose(blocked.predict_learn_many(X, y, t=t, key=key), expected, atol=1e-6)
    assert (blocked.overflow, blocked.expired) == (looped.overflow, looped.expired)


@pytest.mark.parametrize("cuts", [[60], [100, 101], range(1, 120)], ids=len)
def test_merged_scoreboards_leave_a_stray_out_of_their_window(cuts):
    errors = np.random.default_rng(0).exponential(size=120)
    t, present = with_strays({100: HOUR})
    board = sr.metrics.Scoreboard(SPAN, warmup=0)
    for part in np.split(np.arange(120), cuts):
        began, branch = board.branch(), board.branch()
        branch.update_many(errors[part], np.zeros(len(part)), t=t[part])
        board.merge(branch, began)
    assert board.rolling().mae == pytest.approx(errors[weights_at(present, t, SPAN) > 0].mean())


@pytest.mark.parametrize("first_time", [1.7e9, 4e9])
def test_a_key_of_one_row_goes_on_like_a_lone_model_after_a_save(tmp_path, first_time):
    lone = sr.LinearRegression(half_life=timedelta(hours=1))
    keyed = sr.PerKey(lone)
    lone.learn_one({"b": 3.0}, 7.0, 2.5, first_time)
    keyed.learn_one({"b": 3.0}, 7.0, 2.5, first_time, key="one")
    keyed.learn_one({"a": 1.0, "b": 1.0}, 0.0, t=1.7e9, key="other")
    sr.save(keyed, tmp_path / "model")
    keyed = sr.load(tmp_path / "model")
    for i, (a, b, y) in enumerate(np.random.default_rng(0).normal(size=(5, 3)).tolist()):
        lone.learn_one({"a": a, "b": b}, y, t=1.7e9 + i)
        keyed.learn_one({"a": a, "b": b}, y, t=1.7e9 + i, key="one")
    assert keyed.models["one"].weights == pytest.approx(lone.weights, rel=1e-12)
