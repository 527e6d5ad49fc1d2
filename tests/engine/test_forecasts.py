import csv
import json
import time

import numpy as np
import pytest

import streamreg as sr
from streamreg.errors import UsageError
from tests.engine.running import cli
from tests.models.series import HOUR, hourly, rows_of

ROWS = 200
X, Y, T = hourly(ROWS + 24)
OPTIONS = {"target": "y", "time": "ts", "features": "temp,sky", "horizon": "6h"}


def write(path, rows, t=T, keys=("a",), labelled=ROWS):
    """The rows from `labelled` on have no target."""
    with path.open("a") as file:
        file.write("" if file.tell() else "ts,shop,temp,sky,other,y\n")
        for k in rows:
            for size, key in enumerate(keys, 1):
                y = size * Y[k] if k < labelled else ""
                file.write(f"{t[k]:.0f},{key},{X['temp'][k]},{X['sky'][k]},{k},{y}\n")
    return path


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def taught(t=T):
    model = sr.Forecaster(6)
    model.learn_many(rows_of(X, slice(ROWS)), Y[:ROWS], t=t[:ROWS])
    return model


def test_records_with_a_future_time_and_no_target_get_the_librarys_forecast(tmp_path):
    t = T - T[ROWS - 1] + time.time() // HOUR * HOUR
    t[-1] += 72 * HOUR
    data, out = write(tmp_path / "a.csv", range(ROWS + 24), t), tmp_path / "out.csv"
    final = sr.run("forecast", data, predictions=out, **OPTIONS)
    assert (final.rows, final.unlabelled, final.rejected) == (ROWS, 24, 0)
    model, ahead = taught(t), read(out)[ROWS:]
    found = [[float(row[name]) for row in ahead] for name in ("prediction", "low", "high")]
    np.testing.assert_allclose(found, model.forecast(rows_of(X, slice(ROWS, None)), t[ROWS:], 0.95))
    assert ahead[0]["time"] == f"{np.datetime64(int(t[ROWS]), 's')}Z"
    assert [score.horizon for score in final.horizons] == [1, 2, 3, 4, 5, 6]
    assert final.horizons[-1].rmse == pytest.approx(model.scores()[-1].rmse)


def test_a_target_from_the_future_is_still_rejected(tmp_path):
    t = T.copy()
    t[50] = time.time() + 72 * HOUR
    final = sr.run("forecast", write(tmp_path / "a.csv", range(60), t), **OPTIONS)
    assert final.rejected_by_reason == {"out of range ts": 1}


def test_a_resumed_run_of_several_series_ends_as_an_unbroken_one(tmp_path):
    options = OPTIONS | {"key": "shop", "state": tmp_path / "state"}
    data = write(tmp_path / "a.csv", range(90), keys="ab")
    sr.run("forecast", data, **options)
    final = sr.run("forecast", write(data, range(90, ROWS), keys="ab"), **options)
    assert (final.rows, final.keys.count, final.keys.worst[0].key) == (2 * ROWS, 2, "b")
    fleet, ahead = sr.load(tmp_path / "state" / "checkpoint"), rows_of(X, slice(ROWS, ROWS + 6))
    np.testing.assert_allclose(fleet.forecast(ahead, key="a"), taught().forecast(ahead))
    with pytest.raises(UsageError, match="--horizon is 12h, but was 6h"):
        sr.run("forecast", data, **options | {"horizon": "12h"})


def test_the_commands_read_a_saved_fleet_whose_keys_are_numbers(tmp_path):
    fleet, saved = sr.PerKey(sr.Forecaster(6)), str(tmp_path / "saved.model")
    fleet.learn_many(rows_of(X, slice(ROWS)), Y[:ROWS], t=T[:ROWS], key=7)
    sr.save(fleet, saved)
    shown = cli("summary", saved).out
    assert "seasonal naive" in shown
    assert "intercept" not in shown
    assert "last error" in cli("summary", saved, "--key", "7").out


def test_no_column_is_an_input_unless_it_is_named(tmp_path):
    model = sr.Forecaster(3)
    sr.run(model, write(tmp_path / "a.csv", range(30)), target="y", time="ts")
    assert (model.n, model.feature_names) == (30, [])


def test_a_saved_forecaster_brings_its_settings(tmp_path):
    sr.save(taught(), saved := tmp_path / "saved.model")
    data, out = write(tmp_path / "a.csv", range(ROWS, ROWS + 3)), tmp_path / "out.jsonl"
    sr.run(None, data, init=saved, target="y", time="ts", predictions=out)
    found = [json.loads(line)["high"] for line in out.read_text().splitlines()]
    expected = taught().forecast(rows_of(X, slice(ROWS, ROWS + 3)), level=0.95)[2]
    np.testing.assert_allclose(found, expected)


def test_forecasts_may_be_asked_for_in_any_order_but_targets_must_rise(tmp_path):
    data = write(tmp_path / "a.csv", [0, 1, 2, 3, *range(ROWS, 3, -1)], labelled=4)
    assert sr.run("forecast", data, **OPTIONS).rows == 4
    with pytest.raises(UsageError, match="the newest row is first"):
        sr.run("forecast", write(tmp_path / "b.csv", range(30, 0, -1)), **OPTIONS)


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        ("forecast", {"time": None}, "needs the time of each row"),
        ("forecast", {"half_life": 50}, "takes no --half-life"),
        ("forecast", {"positive": True}, "takes no --positive"),
        ("forecast", {"weight": "other"}, "takes no --weight"),
        ("forecast", {"horizon": 50_000}, "from 1 to 10,080 steps"),
        ("ols", {}, "--horizon is for --model forecast"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tmp_path, model, changes, message):
    with pytest.raises(UsageError, match=message):
        sr.run(model, write(tmp_path / "a.csv", range(3)), **OPTIONS | changes)


def test_a_topic_may_ask_days_ahead_without_holding_its_partition_back(cluster, tmp_path):
    t, topic = T - T[ROWS - 1] + time.time() // HOUR * HOUR, cluster.topic(2)

    def record(k, y, ahead=0):
        return {"ts": t[k] + ahead * HOUR, "temp": X["temp"][k], "sky": X["sky"][k], "y": y}

    for partition in 0, 1:
        asks = range(1, 41) if partition else ()
        each = ([record(k, Y[k]), *(record(k, None, 48 + h) for h in asks)] for k in range(ROWS))
        records = [one for some in list(each)[partition::2] for one in some]
        cluster.produce(topic, records, partition=partition)
    final = sr.run("forecast", cluster.url(topic), until_end=True, **OPTIONS)
    assert (final.rows, final.unlabelled, final.rejected) == (ROWS, 20 * ROWS, 0)
    assert final.horizons[0].rmse == pytest.approx(taught(t).scores()[0].rmse)
