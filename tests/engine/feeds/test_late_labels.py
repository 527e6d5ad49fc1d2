import json
import os
import random
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import streamreg as sr
from streamreg.runner import open_engine
from streamreg.sources.kafka import in_order
from streamreg.sources.kafka.fetcher import Fetcher
from tests.engine.running import (
    assert_fits,
    batch_fit,
    cli,
    daemon,
    engine_by_steps,
    engine_in_thread,
    read_jsonl,
    rows,
    run,
    settings_for,
    snapshot_with,
    step_until,
    wait_for,
    write_csv,
    write_jsonl,
)
from tests.kafka_cluster import wait_until

# Each life of a daemon takes a second, so only the run on the real broker tries both clients.
CLIENTS_TO_KILL = ["confluent", "kafka-python"][: 2 if os.getenv("STREAMREG_TEST_BROKER") else 1]


def with_ids(count):
    return [record | {"id": f"r{i}", "site": f"s{i % 3}"} for i, record in enumerate(rows(count))]


def features(records):
    return [{name: value for name, value in record.items() if name != "y"} for record in records]


def labels(records):
    return [{"id": record["id"], "y": record["y"]} for record in records]


def outcomes(snapshot):
    return {name: count for name, count in snapshot["labels"].items() if count}


def run_files(folder, rows, labelled, *options):
    paths = write_csv(folder / "x.csv", rows), write_csv(folder / "y.csv", labelled)
    return run(paths[0], "--labels", paths[1], "--id", "id", *options)


def run_topics(cluster, topics, *options):
    urls = [cluster.url(topic) for topic in topics]
    return run(urls[0], "--labels", urls[1], "--id", "id", "--until-end", *options)


def hours_ago(hours):
    return int((time.time() - hours * 3600) * 1000)


def test_labels_come_for_c_then_a_and_never_for_b(cluster, tmp_path):
    model = sr.LinearRegression()
    model.learn_many({"a": [0, 1, 0], "b": [0, 0, 1]}, [0, 1, 0])
    sr.save(model, tmp_path / "m")
    x, y, out = cluster.topic(), cluster.topic(), tmp_path / "out.jsonl"
    settings = settings_for(
        cluster.url(x),
        labels=(cluster.url(y),),
        id="id",
        label_timeout=timedelta(seconds=1.5),
        init=tmp_path / "m",
        warmup=0,
        predictions=(str(out),),
    )
    with engine_in_thread(settings) as engine:
        cluster.produce(x, [{"id": i, "a": 10 * n, "b": 0} for n, i in enumerate("ABC", 1)])
        wait_until(lambda: out.read_text().count("\n") == 3, "the predictions")
        published = {line["id"]: line["prediction"] for line in read_jsonl(out)}
        assert published == pytest.approx({"A": 10, "B": 20, "C": 30})
        cluster.produce(y, [{"id": "C", "y": 90}])
        wait_for(engine, rows=4)
        cluster.produce(y, [{"id": "A", "y": 14}])
        wait_until(lambda: engine.snapshot.labels.expired, "B to expire")
    last = engine.snapshot
    assert (last.rows, last.labels.joined, last.labels.expired, last.labels.pending) == (5, 2, 1, 0)
    assert last.total.mae == pytest.approx((60 + 4) / 2)


def test_labels_out_of_order_twice_unasked_for_and_never_are_all_counted(tmp_path):
    records, out, dead = with_ids(600), tmp_path / "out.jsonl", tmp_path / "dead.jsonl"
    given = labels(records[:550])
    random.Random(0).shuffle(given)
    given += [label | {"y": 99} for label in given[:5]] + [{"id": "stray", "y": 1}]
    given += [{"id": "r599", "y": ""}, {"id": "", "y": 1}]
    options = "--predictions", out, "--dead-letters", dead, "--warmup", 0
    final = run_files(tmp_path, features([*records, records[0]]), given, *options).final
    assert_fits(final, records[:550])
    assert outcomes(final) == {
        "joined": 550,
        "pending": 50,
        "repeated": 1,
        "early": 1,
        "duplicate": 5,
    }
    assert final["ignored"] == {"label without a value": 1}
    assert final["rejected_by_reason"] == {"label: missing id": 1}
    assert [letter["line"] for letter in read_jsonl(dead)] == [len(given) + 1]
    published = [line["prediction"] for line in read_jsonl(out)]
    assert len(published) == 601
    # The rows that came before any label have no prediction, and --warmup 0 scores them as 0.
    errors = np.array([p or 0 for p in published[:550]]) - [r["y"] for r in records[:550]]
    assert final["total"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_rows_wait_in_the_checkpoint_for_the_labels_of_a_later_run(tmp_path):
    records = [r | {"sky": "ab"[i % 2], "w": 1 + i % 5} for i, r in enumerate(with_ids(300))]
    state = ["--state", tmp_path / "s", "--key", "site", "--weight", "w", "--categorical", "sky"]
    first = run_files(tmp_path, features(records), labels(records[:100]), *state).final
    assert outcomes(first) == {"joined": 100, "pending": 200}
    assert run(tmp_path / "x.csv", *state).fails(2, "--id", "--labels")
    later = write_jsonl(tmp_path / "later.jsonl", labels(records[100:]))
    final = run(tmp_path / "x.csv", "--labels", later, "--id", "id", *state).final
    assert outcomes(final) == {"joined": 300}
    own = records[1::3]
    design = np.array([[1, r["a"], r["b"], r["sky"] == "b"] for r in own], dtype=float)
    roots = np.sqrt([r["w"] for r in own])
    expected = np.linalg.lstsq(design * roots[:, None], roots * [r["y"] for r in own])[0]
    predicted = sr.load(tmp_path / "s/checkpoint").predict_one(
        {"a": 1, "b": 2, "sky": "b"}, key="s1"
    )
    assert predicted == pytest.approx(expected @ [1, 1, 2, 1])


@pytest.mark.parametrize(("rows_step", "labels_step"), [(1, 1), (1, 20), (20, 1)])
def test_files_are_read_in_step_so_only_what_has_no_match_is_dropped(
    rows_step, labels_step, tmp_path
):
    records = with_ids(4000)
    given = features(records[::rows_step]), labels(records[::labels_step])
    final = run_files(tmp_path, *given, "--max-pending", 64).final
    assert_fits(final, records[:: max(rows_step, labels_step)])
    assert max(final["labels"]["pending"], final["labels"]["early"]) <= 64


def test_a_target_beside_the_features_is_neither_a_feature_nor_a_label(tmp_path):
    records = with_ids(50)
    leaky = write_csv(tmp_path / "x.csv", [record | {"y": 0.5} for record in records])
    given = write_csv(tmp_path / "y.csv", labels(records))
    final = cli("run", leaky, "--target", "y", "--labels", given, "--id", "id", "--json").final
    assert set(final["weights"]) == {"a", "b"}
    assert_fits(final, records)


def test_a_backlog_is_joined_as_it_was_sent_however_unevenly_it_is_fetched(
    cluster, client, monkeypatch
):
    """A row a second for hours, each label 20 s later, and few of either may wait or be held."""
    monkeypatch.setattr(in_order, "HELD_RECORDS", 1)
    monkeypatch.setattr(in_order, "HELD_BY_ONE", 500)
    records, topics, start = with_ids(12_000), [cluster.topic(4), cluster.topic(4)], hours_ago(9)
    rng = np.random.default_rng(0)
    for topic, values, delay in zip(
        topics, (features(records), labels(records)), (0, 20), strict=True
    ):
        lanes = rng.choice(4, len(values), p=[0.7, 0.1, 0.1, 0.1])
        for lane in range(4):
            at = np.flatnonzero(lanes == lane).tolist()
            stamps = [start + 1000 * (i + delay) for i in at]
            cluster.produce(topic, [values[i] for i in at], partition=lane, timestamps=stamps)
    bounds = "--label-timeout", "30s", "--max-pending", 200, "--client", client
    final = run_topics(cluster, topics, *bounds).final
    assert outcomes(final) == {"joined": 12_000}
    assert_fits(final, records)
    assert final["total"]["n"] > 11_900
    assert final["total"]["rmse"] < 1.05


def test_a_stalled_partition_of_labels_costs_no_row(cluster, monkeypatch):
    records, topics, start = with_ids(3000), [cluster.topic(4), cluster.topic(4)], hours_ago(9)
    for topic, values in zip(topics, (features(records), labels(records)), strict=True):
        stamps = [start + 1000 * i for i in range(len(values))]
        cluster.produce(topic, values, partition=None, timestamps=stamps)
    pause, stalled = Fetcher.pause, [f"{topics[1]}/2"]

    def pause_more(fetcher, parts):
        pause(fetcher, parts | set(stalled))

    monkeypatch.setattr(Fetcher, "pause", pause_more)
    bounds = {"label_timeout": timedelta(seconds=30), "max_pending": 200}
    settings = settings_for(
        cluster.url(topics[0]), labels=(cluster.url(topics[1]),), id="id", **bounds
    )
    with engine_by_steps(settings) as engine:
        join = engine.feed.join
        step_until(engine, lambda: join.counts.pending > 175, "the rows to pile up", tick=1)
        an_hour_later = engine.clock.now + 3600
        step_until(engine, lambda: engine.clock.now >= an_hour_later, "an hour", tick=600)
        assert (join.counts.expired, join.counts.evicted) == (0, 0)
        assert join.counts.pending <= 200
        stalled.clear()
        step_until(engine, lambda: engine.describe().rows == 3000, "all the rows")


def test_no_row_times_out_while_the_broker_is_down(broker):
    x, y = broker.topic(), broker.topic()
    records, timeout = with_ids(50), timedelta(seconds=15)
    settings = settings_for(broker.url(x), labels=(broker.url(y),), id="id", label_timeout=timeout)
    with engine_by_steps(settings) as engine:
        broker.produce(x, features(records))
        sent = hours_ago(0)
        step_until(engine, lambda: engine.feed.join.counts.pending == 50, "the rows")
        with broker.down():
            step_until(engine, engine.problem, "the outage to be noticed")
            step_until(engine, lambda: engine.clock.now > 3600, "an hour", tick=600)
        broker.produce(y, labels(records), timestamps=[sent] * 50)
        step_until(engine, lambda: engine.describe().rows == 50, "the labels")


def test_labels_whose_id_is_renamed_stop_the_run_and_none_is_skipped(cluster, tmp_path):
    records, topics = with_ids(1500), [cluster.topic(), cluster.topic()]
    renamed = [{"ref": record["id"], "y": record["y"]} for record in records[100:]]
    cluster.produce(topics[0], features(records))
    cluster.produce(topics[1], labels(records[:100]) + renamed)
    assert run_topics(cluster, topics, "--state", tmp_path).fails(1, "no field 'id'", "--rename")
    final = run_topics(cluster, topics, "--state", tmp_path, "--rename", "id=ref").final
    assert (outcomes(final), final["rejected"]) == ({"joined": 1500}, 0)


def test_a_backlog_of_all_the_rows_and_then_all_the_labels_loses_none(cluster):
    records, topics = with_ids(5000), [cluster.topic(4), cluster.topic(4)]
    for topic, values, hours in zip(
        topics, (features(records), labels(records)), (2, 1), strict=True
    ):
        cluster.produce(topic, values, partition=None, timestamps=[hours_ago(hours)] * len(values))
    final = run_topics(cluster, topics, "--max-pending", 100).final
    assert outcomes(final) == {"joined": 5000}


def test_in_a_backlog_the_time_out_is_judged_by_when_records_were_sent(cluster):
    records, topics, start = with_ids(100), [cluster.topic(), cluster.topic()], hours_ago(9)
    cluster.produce(topics[0], features(records), timestamps=[start + i for i in range(100)])
    stamps = [start + (59 if i < 60 else 61) * 60_000 for i in range(100)]
    cluster.produce(topics[1], labels(records), timestamps=stamps)
    result = run_topics(cluster, topics, "--label-timeout", "1h")
    assert outcomes(result.final) == {"joined": 60, "expired": 40, "late": 40}
    assert "no label within --label-timeout" in result.err


def test_rows_from_a_topic_take_labels_from_a_file(cluster, tmp_path):
    records, topic = with_ids(500), cluster.topic()
    cluster.produce(topic, [*features(records), b"garbage"])
    given = write_csv(tmp_path / "y.csv", labels(records))
    options = "--labels", given, "--id", "id", "--until-end", "--max-pending", 50
    final = run(cluster.url(topic), *options).final
    assert (outcomes(final), final["rejected"]) == ({"joined": 500}, 1)


@pytest.mark.parametrize("client", CLIENTS_TO_KILL)
def test_after_kill_9_at_random_moments_each_row_has_been_learned_once(cluster, client, tmp_path):
    records, topics = with_ids(6000), [cluster.topic(4), cluster.topic(4)]
    chance, state, out = random.Random(1), tmp_path / "state", tmp_path / "out.jsonl"
    given = labels(records[:5900])
    given += chance.sample(given, 50)
    given.sort(key=lambda label: int(label["id"][1:]) + chance.uniform(-300, 900))
    sent = [*features(records), b"garbage"], [*given[:3000], b"garbage", *given[3000:]]
    options = ["--labels", cluster.url(topics[1]), "--id", "id", "--key", "site", "--state", state]
    options += ["--predictions", out, "--client", client, "--checkpoint-every", "0.01s"]
    common = ["run", cluster.url(topics[0]), "--target", "y", "--features", "a,b", "--json"]

    def send(step):
        for topic, values in zip(topics, sent, strict=True):
            cluster.produce(topic, values[500 * step : 500 * (step + 1)], partition=None)

    for life in range(3):
        with daemon(*common, *options, "--every", "0.01s") as process:
            for step in range(3):
                send(4 * life + step)
            snapshot_with(process, 2000 * life + 300)
            send(4 * life + 3)
            time.sleep(chance.uniform(0, 0.05))
    send(12)
    result = run(cluster.url(topics[0]), *options, "--until-end")
    assert "Resuming" in result.err
    assert outcomes(result.final) == {"joined": 5900, "pending": 100, "duplicate": 50}
    assert result.final["rejected_by_reason"] == {"undecodable": 1, "label: undecodable": 1}
    assert_fits(result.final, records[:5900])
    model = sr.load(state / "checkpoint").models["s1"]
    np.testing.assert_allclose([model.intercept, *model.coef], batch_fit(records[1:5900:3]))
    assert {json.loads(line)["id"] for line in out.open()} == {r["id"] for r in records}


def test_a_new_run_at_latest_remembers_where_both_topics_were(cluster, tmp_path):
    records, topics = with_ids(40), [cluster.topic(), cluster.topic()]
    cluster.produce(topics[1], labels(records[:10]))
    more = {"labels": (cluster.url(topics[1]),), "id": "id", "state": tmp_path, "start": "latest"}
    with ExitStack() as closing:
        engine = open_engine(settings_for(cluster.url(topics[0]), **more), closing)
        engine.stop()
        engine.run()
    cluster.produce(topics[0], features(records))
    cluster.produce(topics[1], labels(records[10:]))
    final = run_topics(cluster, topics, "--state", tmp_path, "--start", "latest").final
    assert outcomes(final) == {"joined": 30, "pending": 10}


def test_ids_that_never_match_are_an_error_that_shows_them(tmp_path):
    given = [{"id": i, "y": 1} for i in range(9)]
    result = run_files(tmp_path, features(with_ids(9)), given)
    assert result.fails(1, "nothing was learned", "9 rows", "9 labels")
    assert "is 'r0', and a label's '0'" in result.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--labels", "y.csv"], "--id"),
        (["--labels", "x.csv", "--id", "id"], "also a source"),
        (["--labels", "y.csv", "--id", "id", "--predictions", "y.csv"], "y.csv, which is also"),
        (["--labels", "y.csv", "--id", "id", "--lags", 1], "--lags"),
        (["--labels", "y.csv", "--id", "id", "--spark", "local"], "--spark"),
        (["--labels", "y.csv", "--id", "site"], "no column 'site'"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "x.csv", features(with_ids(9)))
    write_csv(tmp_path / "y.csv", labels(with_ids(9)))
    assert run("x.csv", *options).fails(2, words)


def test_the_sensors_example_gains_from_keys_and_from_adapting(broker):
    example = Path(__file__).parents[3] / "examples" / "sensors.py"
    command = [sys.executable, example, f"kafka://{broker.address}", "--sensors", "100"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    pooled, keyed, adaptive = (float(line.split()[-1]) for line in lines[:3])
    assert pooled > 2 * keyed > 4 * adaptive
    joined, pending, duplicate = map(int, re.findall(r"\d+", lines[3].replace(",", "")))
    assert joined + pending == 100 * 400
    assert duplicate > 0
    assert lines[4].startswith("worst sensors: sensor-7 ")
