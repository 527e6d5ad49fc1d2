"""Runs on rows whose times are stray, or older than the window."""

from datetime import timedelta

import numpy as np
import pytest

from tests.engine.running import (
    batch_fit,
    engine_in_thread,
    read_jsonl,
    rows,
    run,
    settings_for,
    write_csv,
)
from tests.kafka_cluster import wait_until

START = 1_700_000_000
WINDOW = ("--time", "t", "--window", "30s")


def timed(seconds, **more):
    records = zip(rows(len(seconds)), seconds, strict=True)
    return [
        record | {"t": START + second} | {name: column[i] for name, column in more.items()}
        for i, (record, second) in enumerate(records)
    ]


def assert_fit(snapshot, records):
    fit = [snapshot["intercept"], *snapshot["weights"].values()]
    np.testing.assert_allclose(fit, batch_fit(records), rtol=1e-8)


def test_a_stray_time_is_named_and_costs_only_its_row(tmp_path):
    records = timed([*range(50), 3600, *range(51, 60)])
    result = run(write_csv(tmp_path / "rows.csv", records), *WINDOW, "--metric-window", "30s")
    assert_fit(result.final, records[30:50] + records[51:])
    assert result.final["rolling"]["n"] == 29
    assert "2023-11-14T23:13:20Z, is far ahead" in result.err


def test_one_row_an_hour_ahead_on_a_topic_expires_no_key_and_empties_no_window(cluster):
    records, topic = (
        timed([*range(50), 3600, *range(51, 60)], shop=["a", "b"] * 30),
        cluster.topic(),
    )
    cluster.produce(topic, records)
    options = "--time", "t", "--window", "5m", "--key", "shop", "--key-expiry", "5m", "--until-end"
    final = run(cluster.url(topic), *options).final
    assert_fit(final, records[:50] + records[51:])
    assert (final["keys"]["count"], final["keys"]["expired"]) == (2, 0)


def test_a_run_that_stops_within_a_leap_resumes_like_an_unbroken_one(tmp_path):
    records, path = timed([*range(50), *range(3600, 3610)]), tmp_path / "rows.csv"
    run(write_csv(path, records[:51]), *WINDOW, "--state", tmp_path / "state")
    result = run(write_csv(path, records), *WINDOW, "--state", tmp_path / "state")
    assert_fit(result.final, records[50:])
    assert "far ahead" not in result.err


@pytest.mark.parametrize("more", [(), ("--poly", "1"), ("--key", "shop"), ("--lags", "1")], ids=str)
def test_rows_older_than_the_window_are_predicted_but_rejected_as_too_old(tmp_path, more):
    seconds = [*range(100), 5, 100, 6, 7, 101]
    path = write_csv(tmp_path / "rows.csv", timed(seconds, shop=["a"] * 105))
    dead, predictions = tmp_path / "dead.jsonl", tmp_path / "predictions.jsonl"
    final = run(path, *WINDOW, *more, "--dead-letters", dead, "--predictions", predictions).final
    assert (final["rows"], final["rejected"]) == (102 - ("--lags" in more), 3)
    assert [(letter["reason"], letter["line"]) for letter in read_jsonl(dead)] == [
        ("too old", line) for line in (102, 104, 105)
    ]
    assert None not in [line["prediction"] for line in read_jsonl(predictions)[100:105]]


def test_a_row_is_not_too_old_while_the_window_of_its_own_key_holds_it(tmp_path):
    records = timed([*range(100)] * 2, shop=["a"] * 100 + ["b"] * 100)
    final = run(write_csv(tmp_path / "rows.csv", records), *WINDOW, "--key", "shop").final
    assert (final["rows"], final["rejected"]) == (200, 0)


def test_late_labels_of_rows_that_have_left_the_window_are_too_old(tmp_path):
    records = timed(range(100), id=range(100))
    labels = [{"id": r["id"], "y": r.pop("y")} for r in records]
    labels = write_csv(tmp_path / "labels.csv", labels[5:] + labels[:5])
    path = write_csv(tmp_path / "rows.csv", records)
    final = run(path, *WINDOW, "--labels", labels, "--id", "id").final
    assert (final["rows"], final["rejected"]) == (95, 5)


@pytest.mark.parametrize(("last", "healthy"), [([], False), ([100], True)])
def test_a_run_is_unhealthy_while_it_gets_only_rows_that_are_too_old(tmp_path, last, healthy):
    path = write_csv(tmp_path / "rows.csv", timed([*range(100), *range(20), *last]))
    with engine_in_thread(settings_for(path, time="t", window=timedelta(seconds=30))) as engine:
        wait_until(lambda: engine.snapshot.final, "the end")
    assert engine.trainer.counts.rejected == {"too old": 20}
    assert engine.problem() is None if healthy else "20 rows were too old" in engine.problem()


def test_a_restarted_run_that_gets_nothing_but_a_few_old_rows_is_unhealthy(tmp_path):
    records, path, state = timed([*range(100), 1, 2]), tmp_path / "rows.csv", tmp_path / "state"
    run(write_csv(path, records[:100]), *WINDOW, "--state", state)
    window = {"time": "t", "window": timedelta(seconds=30)}
    with engine_in_thread(settings_for(write_csv(path, records), state=state, **window)) as engine:
        wait_until(lambda: engine.snapshot.final, "the end")
    assert "too old" in engine.problem()
