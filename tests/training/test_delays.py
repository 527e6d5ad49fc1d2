from datetime import timedelta

import numpy as np
import pytest

import streamreg as sr
from streamreg.join import JoinCounts

T0 = 1.7e9


def stream(rows=300):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    return x, 1 + np.linspace(2, 4, rows) * x + 0.1 * noise


def final(model, rows, **options):
    return list(sr.evaluate(model, rows, **options))[-1]


@pytest.mark.parametrize("delay", [0, 7, timedelta(seconds=70)])
def test_each_label_scores_the_fit_of_the_labels_that_had_come_before_its_row(delay):
    x, y = stream()
    lag = 7 if delay else 0
    rows = (({"x": x[i]}, y[i], {"t": T0 + 10 * i}) for i in range(len(y)))
    snapshots = list(sr.evaluate(sr.LinearRegression(), rows, delay=delay, every=100))
    fits = {i: np.polyfit(x[: i - lag], y[: i - lag], 1) for i in range(20 + lag, len(y))}
    errors = np.array([y[i] - np.polyval(fit, x[i]) for i, fit in fits.items()])
    assert [snapshot.rows for snapshot in snapshots] == [100, 200, 300, 300]
    assert snapshots[-1].labels == JoinCounts(joined=300)
    assert snapshots[-1].total.n == len(errors)
    assert snapshots[-1].total.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_labels_come_for_c_then_a_and_never_for_b():
    model = sr.LinearRegression()
    model.learn_many({"x": [0, 1]}, [0, 1])
    rows = [({"x": 10}, 13), ({"x": 20}, 0), ({"x": 30}, 34)]
    delays = {10: 5, 20: None, 30: 1}
    last = final(model, rows, delay=lambda x, y: delays[x["x"]], label_timeout=9, warmup=0)
    assert last.total.mae == pytest.approx(3.5)
    assert (last.rows, last.labels) == (4, JoinCounts(joined=2, expired=1))


def test_rows_past_the_time_out_or_the_count_are_counted_and_not_learned():
    x, y = stream()
    rows = [({"x": x[i], "slow": i % 3 == 0}, y[i]) for i in range(len(y))]

    def delay(x, y):
        return 50 if x["slow"] else 2

    last = final(sr.LinearRegression(), rows, delay=delay, label_timeout=49)
    assert (last.rows, last.labels) == (200, JoinCounts(joined=200, expired=100, late=100))
    last = final(sr.LinearRegression(), rows, delay=50, max_pending=10)
    assert (last.rows, last.labels.evicted) == (10, 290)


@pytest.mark.parametrize("delay", [None, 5])
def test_a_row_brings_its_key(delay):
    x, y = stream()
    rows = [({"x": x[i]}, y[i] * (i % 2 * 9 + 1), {"key": i % 2}) for i in range(len(y))]
    model = sr.PerKey(sr.LinearRegression())
    last = final(model, rows, delay=delay, window=100)
    assert (last.keys.count, [worst.key for worst in last.keys.worst]) == (2, [1, 0])
    assert last.rolling.r2 > 0.9
    assert model.models[0].weights["x"] == pytest.approx(np.polyfit(x[::2], y[::2], 1)[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delay": -1}, "delay is -1"),
        ({"delay": "soon"}, "expected a number of rows or a duration"),
        ({"delay": 5, "label_timeout": timedelta(1)}, "must all be rows"),
        ({"delay": timedelta(1)}, "time"),
        ({"label_timeout": 5}, "give a delay"),
    ],
)
def test_a_delay_that_cannot_be_followed_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        final(sr.LinearRegression(), [({"x": 1}, 1)], **options)


def test_lags_are_refused_as_they_would_differ_between_predicting_and_learning():
    with pytest.raises(ValueError, match="Lags"):
        sr.evaluate(sr.features.Lags(1) | sr.LinearRegression(), [], delay=5)


@pytest.mark.parametrize("stray", [0, 150, 159, 299])
@pytest.mark.parametrize("max_pending", [160, 100_000])
def test_one_stray_time_neither_hurries_labels_nor_holds_them_back(stray, max_pending):
    x, y = stream()
    t = T0 + 10.0 * np.arange(300) + 1000 * (np.arange(300) >= 200)
    # The stray comes with its neighbour, and the last row may keep its time.
    came = t.copy()
    came[stray] = {0: t[1], 299: np.inf}.get(stray, t[stray - 1])
    t[stray] += 3e7
    rows = [({"x": x[i]}, y[i], {"t": t[i]}) for i in range(300)]
    options = {"label_timeout": timedelta(seconds=100), "max_pending": max_pending}
    last = final(sr.LinearRegression(), rows, delay=timedelta(seconds=70), **options)
    known = [np.flatnonzero(came + 70 < time) for time in came]
    fits = {i: np.polyfit(x[k], y[k], 1) for i, k in enumerate(known) if len(k) >= 20}
    errors = np.array([y[i] - np.polyval(fit, x[i]) for i, fit in fits.items()])
    assert last.labels == JoinCounts(joined=300)
    assert last.total.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_a_fleet_of_forecasters_is_scored_on_what_it_knew():
    _, y = stream(60)
    t, alone, errors = T0 + 3600.0 * np.arange(60), sr.Forecaster(3), []
    for i in range(3, 60):
        alone.learn_one({}, y[i - 3], t=t[i - 3])
        errors.append(y[i] - alone.predict_one({}, t=t[i]))
    rows = [({}, y[i], {"t": t[i], "key": "shop"}) for i in range(60)]
    last = final(sr.PerKey(sr.Forecaster(3)), rows, delay=2, warmup=1)
    assert last.total.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))))
