"""Structured Streaming from Apache Kafka, on separate executor processes."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from confluent_kafka import Producer

import streamreg as sr
from streamreg.engine.loop import Engine
from streamreg.errors import StreamregError
from streamreg.spark import query, topics
from tests.engine.running import (
    assert_fits,
    batch_fit,
    daemon,
    read_jsonl,
    rows,
    run,
    snapshot_with,
)
from tests.kafka_cluster import wait_until
from tests.spark.cluster import CONF, MASTER, descendants, executors_of, is_alive

TO_END = ("--spark", MASTER, "--until-end")


@pytest.fixture
def after_batch(monkeypatch):
    """Takes an action to call with each micro-batch's number, once it has been merged."""

    def register(action):
        commit, merged = Engine._train, []

        def watched(engine, *arguments):
            commit(engine, *arguments)
            merged.append(engine)
            action(len(merged), engine)

        monkeypatch.setattr(Engine, "_train", watched)

    return register


def assert_same_fit(snapshot, single):
    assert snapshot["rows"] == single["rows"]
    assert snapshot["intercept"] == pytest.approx(single["intercept"], rel=1e-9)
    assert snapshot["weights"] == pytest.approx(single["weights"], rel=1e-9)


def test_change_events_stop_the_run_unless_it_is_to_keep_no_ids(spark, broker, tmp_path):
    topic, records = broker.topic(), rows(60)
    options = broker.url(topic), "--state", tmp_path / "state"
    broker.produce(topic, records[:30])
    assert_fits(run(*options, *TO_END).final, records[:30])
    snapshot = [{"op": "r", "before": None, "after": row, "source": {}} for row in records[30:]]
    broker.produce(topic, snapshot * 2, keys=[b"%d" % (i % 30) for i in range(60)])
    ways_out = "change events", "Leave out --spark", "--id none"
    assert run(*options, *TO_END).fails(2, *ways_out)
    assert run(broker.url(topic), *TO_END).fails(2, *ways_out)
    assert_fits(run(broker.url(topic), *TO_END, "--id", "none").final, records + records[30:])
    assert_fits(run(*options, "--until-end").final, records)

    # The ids outlast a run on Spark.
    assert run(*options, *TO_END).final["rows"] == 60
    broker.produce(topic, snapshot, keys=[b"%d" % i for i in range(30)])
    assert_fits(run(*options, "--until-end").final, records)


def test_each_batch_is_scored_by_the_model_from_before_it(spark, broker, tmp_path):
    topic, snapshots, records = broker.topic(), broker.topic(), rows(300)
    broker.produce(topic, records)
    sinks = ("--predictions", tmp_path / "out.jsonl", "--snapshots", broker.url(snapshots))
    state = ("--state", tmp_path / "state", "--metric-window", 150)
    result = run(broker.url(topic), *TO_END, "--spark-batch", 100, *sinks, *state)
    final = result.final
    assert_fits(final, records)
    assert [
        json.loads(message.value()) for message in broker.consume(snapshots)
    ] == result.snapshots
    assert {100, 200} < {snapshot["rows"] for snapshot in result.snapshots}
    assert sr.load(tmp_path / "state" / "checkpoint").position["identity"]["batch"] == 2

    written = read_jsonl(tmp_path / "out.jsonl")
    assert [line["offset"] for line in written] == list(range(300))
    predicted = np.array([line["prediction"] for line in written], dtype=float)
    assert np.isnan(predicted[:20]).all(), "nothing is predicted during the warm-up"
    for start, stop in pairwise([100, 200, 300]):
        design = [[1, record["a"], record["b"]] for record in records[start:stop]]
        np.testing.assert_allclose(predicted[start:stop], design @ batch_fit(records[:start]))
    errors = predicted - [record["y"] for record in records]
    assert final["total"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors[20:] ** 2)))
    assert final["rolling"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors[-150:] ** 2)))


def test_records_meet_the_same_fates_as_in_one_process(spark, broker, tmp_path):
    topic, records = broker.topic(3), rows(600)
    times = (1_700_000_000_000 + 1000 * np.random.default_rng(1).permutation(604)).tolist()
    broker.produce(topic, [b"oops", None, {"a": 1, "y": 1}, {"a": 1, "b": 2}], timestamps=times[:4])
    broker.produce(topic, records, partition=None, timestamps=times[4:])
    producer = Producer(broker.config(transactional_id=topic))
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(topic, b'{"a": 1, "b": 1, "y": 1e9}', partition=1)
    producer.flush()
    producer.abort_transaction()

    options = (broker.url(topic), "--half-life", "2m", "--time", "kafka.timestamp", "--until-end")
    dead = ("--dead-letters", tmp_path / "dead.jsonl")
    final, single = run(*options, *TO_END, "--spark-batch", 400, *dead).final, run(*options).final
    assert_same_fit(final, single)
    for name in "rejected_by_reason", "unlabelled", "ignored", "position", "lag":
        assert final[name] == single[name]
    assert (final["rows"], final["unlabelled"], final["lag"]) == (600, 1, 0)
    assert len(read_jsonl(tmp_path / "dead.jsonl")) == final["rejected"] >= 2
    root = np.sqrt(0.5 ** ((max(times[4:]) - np.array(times[4:])) / 120_000))
    design = np.array([[1, r["a"], r["b"], r["y"]] for r in records]) * root[:, None]
    learned = [final["intercept"], final["weights"]["a"], final["weights"]["b"]]
    np.testing.assert_allclose(learned, np.linalg.lstsq(design[:, :3], design[:, 3])[0], rtol=1e-9)


def test_categories_past_the_cap_share_one_column_in_every_partition(spark, broker):
    topic, records = broker.topic(2), rows(400)
    for number, record in enumerate(records):
        record["b"] = f"kind {number % 6}"
    broker.produce(topic, records, partition=None)
    final = run(broker.url(topic), *TO_END, "--spark-batch", 200, "--max-categories", 4).final
    kept = [name for name in final["weights"] if name.startswith("b=kind")]
    column = {record["b"]: f"b={record['b']}" for record in records}
    column = {kind: name if name in kept else "b=<other>" for kind, name in column.items()}
    others = [*kept[1:], "b=<other>"]
    dummies = [r | {name: float(name == column[r["b"]]) for name in others} for r in records]
    assert len(kept) == 4
    assert final["overflow"] == {"b": sum(f"b={record['b']}" not in kept for record in records)}
    assert_fits(final, dummies, ["a", *others])


def test_each_kafka_key_gets_the_fit_of_its_own_rows(spark, broker, tmp_path):
    topic, records = broker.topic(2), rows(300)
    keys = [f"sensor {number % 3}" for number in range(300)]
    broker.produce(topic, records, partition=None, keys=keys)
    output = ("--save", tmp_path / "model", "--predictions", tmp_path / "out.jsonl")
    result = run(broker.url(topic), *TO_END, "--spark-batch", 150, "--key", "kafka.key", *output)
    assert_fits(result.final, records)
    for number in range(3):
        own = sr.load(tmp_path / "model").models[f"sensor {number}"]
        expected = batch_fit(records[number::3])
        np.testing.assert_allclose([own.intercept, *own.coef], expected, rtol=1e-9)
    assert sorted(line["key"] for line in read_jsonl(tmp_path / "out.jsonl")) == sorted(keys)


def test_a_renamed_field_stops_the_run_and_loses_nothing(spark, broker, tmp_path):
    topic, records = broker.topic(), rows(1500)
    renamed = [{"a": r["a"], "c": r["b"], "y": r["y"]} for r in records[100:]]
    broker.produce(topic, records[:100] + renamed)
    options = (broker.url(topic), *TO_END, "--spark-batch", 750, "--state", tmp_path)
    assert run(*options).fails(1, "1,000 records in a row", "offset 100")
    final = run(*options, "--rename", "b=c").final
    assert_fits(final, records)
    assert final["rejected"] == 0


def test_a_lost_or_damaged_checkpoint_counts_no_batch_twice(spark, broker, tmp_path, after_batch):
    topic, records, state = broker.topic(2), rows(600), tmp_path / "state"
    broker.produce(topic, records, partition=None)
    options = (broker.url(topic), *TO_END, "--spark-batch", 200, "--state", state)

    def crash(number, engine):
        if number == 2:
            raise StreamregError("crashed before Spark heard of the checkpoint")

    after_batch(crash)
    assert run(*options).fails(1, "crashed")
    (state / "checkpoint").write_bytes(b"damaged")
    result = run(*options)
    assert "Falling back" in result.err
    assert "after 200 rows" in result.err
    assert_fits(result.final, records)


def test_a_share_is_read_once_however_often_the_run_restarts(spark, broker, tmp_path):
    topic, records = broker.topic(2), rows(100)
    broker.produce(topic, records, partition=None)
    for _ in range(2):
        result = run(broker.url(topic), *TO_END, "--partitions", "2/2", "--state", tmp_path)
        assert_fits(result.final, records[1::2])


def test_a_failed_batch_is_replayed_and_counted_once(spark, broker, monkeypatch):
    topic, records, jobs = broker.topic(2), rows(400), []
    broker.produce(topic, records, partition=None)
    over_frame = query.over_frame

    def fails_after_its_work(*arguments):
        jobs.append(over_frame(*arguments))
        if len(jobs) == 2:
            raise topics.TaskFailed("Spark failed: a lost result")
        return jobs[-1]

    monkeypatch.setattr(query, "over_frame", fails_after_its_work)
    result = run(broker.url(topic), *TO_END, "--spark-batch", 200)
    assert len(jobs) == 3
    assert "will be read again" in result.err
    assert_fits(result.final, records)


def test_a_live_run_finds_a_new_partition_and_stops_at_a_new_topic(spark, broker, after_batch):
    topic, records, seen = broker.topic(), rows(200), []
    broker.produce(topic, records[:100])

    def change_topic(number, engine):
        seen.append(engine.snapshot.rows)
        if number == 1:
            broker.add_partitions(topic, 2)
            broker.produce(topic, records[100:], partition=1)
        elif seen[-1] == 200:
            broker.delete_topic(topic)
            broker.topic(2, name=topic)
            broker.produce(topic, rows(600, seed=1), partition=None)
        elif seen[-1] > 200:
            engine.stop()

    after_batch(change_topic)
    result = run(broker.url(topic), "--spark", MASTER)
    assert result.fails(1, "created again")
    assert_fits(result.snapshots[-1], records)


def test_records_lost_to_retention_stop_the_run(spark, broker, monkeypatch):
    topic, records = broker.topic(), rows(300)
    broker.produce(topic, records[:100])
    go_on = topics.SparkTopics.go_on

    def lose_records_first(source):
        assert source.position().offsets == {f"{topic}/0": 100}, "it read on past the gap"
        broker.produce(topic, records[100:])
        broker.delete_records(topic, 200)
        go_on(source)

    monkeypatch.setattr(topics.SparkTopics, "go_on", lose_records_first)
    assert run(broker.url(topic), "--spark", MASTER).fails(1, "retention", "100 to 199")


def test_the_run_waits_while_the_broker_is_down(spark, broker, after_batch):
    topic, records = broker.topic(), rows(200)
    broker.produce(topic, records[:100])

    def outage(engine):
        with broker.down():
            wait_until(engine.problem, "the run to be unhealthy")
        broker.produce(topic, records[100:])

    def interrupt(number, engine):
        if number == 1:
            outages.append(pool.submit(outage, engine))
            outages[0].add_done_callback(lambda done: done.exception() and engine.stop())
        elif engine.snapshot.rows >= len(records):
            engine.stop()

    outages = []
    after_batch(interrupt)
    with ThreadPoolExecutor() as pool:
        result = run(broker.url(topic), "--spark", MASTER)
    outages[0].result()
    assert "is unavailable; waiting" in result.err
    assert_fits(result.final, records)


def test_the_fit_is_exact_after_an_executor_and_the_driver_are_killed(
    needs_spark, broker, tmp_path
):
    topic, records, state = broker.topic(4), rows(40_000), tmp_path / "state"
    broker.produce(topic, records, partition=None)
    conf = [word for item in CONF.items() for word in ("--spark-conf", "=".join(item))]
    command = ["run", broker.url(topic), "--target", "y", "--features", "a,b", "--json"]
    command += ["--spark", MASTER, *conf, "--spark-batch", 4000, "--state", state]
    scratch = {**os.environ, "TMPDIR": str(tmp_path)}

    with (tmp_path / "log").open("w") as log, daemon(*command, stderr=log, env=scratch) as driver:
        snapshot_with(driver, 8000)
        wait_until(lambda: len(executors_of(driver.pid)) == 2, "both executors")
        os.kill(executors_of(driver.pid)[0], signal.SIGKILL)
        killed_at = sr.load(state / "checkpoint").n
        snapshot_with(driver, killed_at + 8000)
        started = descendants(driver.pid)
        driver.kill()
    wait_until(lambda: not any(map(is_alive, started)), "Spark to end with its driver")
    assert killed_at + 8000 <= sr.load(state / "checkpoint").n < len(records)

    with (tmp_path / "log").open("w") as log, daemon(*command, stderr=log) as driver:
        final = snapshot_with(driver, len(records))
        driver.terminate()
        assert driver.wait(30) == 0
    assert_fits(final, records)
    assert_same_fit(final, run(broker.url(topic), "--until-end").final)

    more = rows(100, seed=1)
    broker.produce(topic, more)
    assert_fits(run(broker.url(topic), "--until-end", "--state", state).final, records + more)
