"""Wild values, codes for no value and rows out of order, in whole runs."""

import csv
import io
import signal
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from streamreg.persist import read_document, write_document
from tests.engine.running import (
    assert_fits,
    cli,
    daemon,
    engine_in_thread,
    read_jsonl,
    rows,
    run,
    settings_for,
    snapshot_with,
    wait_for,
    write_csv,
    write_jsonl,
)
from tests.kafka_cluster import wait_until

RECORDS = rows(400)


def spoiled(records, changes):
    """The records with these changes, by row, and those that are left as they were."""
    return (
        [record | changes.get(row, {}) for row, record in enumerate(records)],
        [record for row, record in enumerate(records) if row not in changes],
    )


def coded(code):
    changes = {row: {"a": code} for row in range(3, 400, 20)}
    return spoiled(RECORDS, changes | {row: {"y": code} for row in range(7, 400, 40)})


def topic_of(cluster, records):
    topic = cluster.topic()
    cluster.produce(topic, records)
    return topic


WILD, TAME = spoiled(RECORDS, {100: {"a": 1e12}, 300: {"y": -1e12}})


def test_a_topic_sends_wild_values_to_the_dead_letters(cluster, tmp_path):
    url, dead = cluster.url(topic_of(cluster, WILD)), tmp_path / "dead.jsonl"
    result = run(url, "--until-end", "--dead-letters", dead)
    assert_fits(result.final, TAME)
    assert result.final["rejected_by_reason"] == {"wild a": 1, "wild y": 1}
    assert [(r["offset"], r["reason"]) for r in read_jsonl(dead)] == [
        (100, "wild a"),
        (300, "wild y"),
    ]
    assert "offset 100: a is 1e+12" in result.err

    learned = run(url, "--until-end", "--wild", "learn")
    assert learned.final["rows"] == 400 and "offset 100: a is 1e+12" in learned.err


def test_a_file_gives_the_batch_answer_and_names_the_line(tmp_path):
    records, tame = spoiled(RECORDS, {100: {"y": 1e12}})
    result = run(write_csv(tmp_path / "a.csv", records))
    assert_fits(result.final, records)
    assert "a.csv line 102: y is 1e+12" in result.err
    assert_fits(run(tmp_path / "a.csv", "--wild", "reject").final, tame)


def test_a_lasting_change_of_unit_is_followed_and_reported(cluster):
    records = RECORDS[:200] + [r | {"a": 1e7 * (9 + r["a"])} for r in RECORDS[200:]]
    result = run(cluster.url(topic_of(cluster, records)), "--until-end")
    assert_fits(result.final, records[:200] + records[229:])
    [change] = result.final["level_changes"]
    assert (change["column"], change["offset"]) == ("a", 229)
    assert change["level"] == pytest.approx(9e7, rel=0.1)
    assert "a has changed its level or unit" in result.err


def test_a_run_that_gets_only_a_stuck_value_is_unhealthy_until_it_recovers(cluster):
    topic = topic_of(cluster, RECORDS + [r | {"a": -9999} for r in rows(1000)])
    with engine_in_thread(settings_for(cluster.url(topic))) as engine:
        wait_for(engine, rows=400, rejected=1000)
        assert "wild" in engine.problem()
        cluster.produce(topic, RECORDS[:1])
        wait_until(lambda: engine.problem() is None, "health")


@pytest.mark.parametrize("code", [-200, -999, 9999.9])
def test_a_code_stops_a_files_run_before_anything_is_kept(code, tmp_path):
    records, good = coded(code)
    arguments = write_csv(tmp_path / "a.csv", records), "--state", tmp_path / "state"
    assert run(*arguments).fails(2, "a.csv line 5", f"--missing-values={code}")
    final = run(*arguments, f"--missing-values={code}").final
    assert_fits(final, good)
    assert (final["rejected_by_reason"], final["unlabelled"]) == ({"missing a": 20}, 10)
    assert_fits(run(arguments[0], "--missing-values=none").final, records)


def test_a_checkpoint_that_has_learned_a_code_is_not_resumed_as_if_it_had_not(tmp_path):
    arguments = write_csv(tmp_path / "a.csv", coded(-200)[0]), "--state", tmp_path / "state"
    assert run(*arguments, "--missing-values=none").code == 0
    assert run(*arguments, "--missing-values=-200").fails(2, "20 rows in which a is -200")


def test_listed_codes_are_no_value_in_every_format_and_in_the_iterators(cluster, tmp_path):
    records, good = coded(9999.9)
    frame = pd.DataFrame(records)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.astype("float32").to_parquet(tmp_path / "single.parquet")
    url = cluster.url(topic_of(cluster, records))
    for source in write_jsonl(tmp_path / "a.jsonl", records), tmp_path / "a.parquet", url:
        assert_fits(run(source, "--until-end", "--missing-values", "-1,9999.9").final, good)
    options = {"target": "y", "missing_values": [9999.9], "on_bad": "skip"}
    expected = [record["y"] for record in good]
    assert [y for _, y in sr.iter_kafka(url, until_end=True, **options)] == expected
    single = [y for _, y in sr.iter_file(tmp_path / "single.parquet", **options)]
    assert single == pytest.approx(expected)


def test_a_code_may_belong_to_one_column(tmp_path):
    records, _ = spoiled(RECORDS, {5: {"a": 0}, 6: {"b": 0}})
    path = write_csv(tmp_path / "a.csv", records)
    assert_fits(run(path, "--missing-values", "a=0").final, records[:5] + records[6:])
    assert run(path, "--missing-values", "aa=0").fails(2, "'aa'", "Did you mean 'a'")
    assert run(path, "--missing-values", "NA").fails(2, "a number such as -999")


def test_checkpoints_and_saved_models_remember_the_codes(tmp_path):
    (records, good), state = coded(-200), tmp_path / "state"
    path = write_csv(tmp_path / "a.csv", records[:200])
    assert run(path, "--state", state, "--missing-values=-200").code == 0
    assert_fits(run(write_csv(path, records), "--state", state).final, good)
    lines = csv.DictReader(io.StringIO(cli("predict", state, path).out))
    assert [not line["prediction"] for line in lines] == [r["a"] == -200 for r in records]


def test_a_topic_rejects_the_repeats_of_a_code(cluster):
    records, good = coded(-999)
    assert_fits(run(cluster.url(topic_of(cluster, records)), "--until-end").final, good)


def test_a_model_from_init_guards_the_very_first_record(cluster, tmp_path):
    model = tmp_path / "a.model"
    assert run(write_csv(tmp_path / "a.csv", RECORDS[:200]), "--save", model).code == 0
    url = cluster.url(topic_of(cluster, [RECORDS[0] | {"a": 1e12}, *RECORDS[200:]]))
    assert_fits(run(url, "--until-end", "--init", model).final, RECORDS)


@pytest.mark.parametrize("model", ["ols", "adaptive"])
def test_a_checkpoint_from_before_the_guards_guards_its_next_record(model, cluster, tmp_path):
    topic, state = topic_of(cluster, RECORDS[:200]), tmp_path / "state"
    arguments = cluster.url(topic), "--until-end", "--model", model, "--state", state
    assert run(*arguments).code == 0
    document = read_document(state / "checkpoint")
    del document["run"]["value_guard"], document["run"]["order_guard"]
    write_document(state / "checkpoint", document)
    cluster.produce(topic, [RECORDS[0] | {"y": 1e12}, *RECORDS[200:]])
    final = run(*arguments).final
    assert (final["rows"], final["rejected_by_reason"]) == (400, {"wild y": 1})


def test_late_labels_and_their_rows_are_guarded(cluster):
    records = [record | {"id": row} for row, record in enumerate(WILD)]
    records[50] |= {"y": -200}
    inputs = topic_of(cluster, [{name: r[name] for name in ("id", "a", "b")} for r in records])
    labels = topic_of(cluster, [{name: r[name] for name in ("id", "y")} for r in records])
    late = "--labels", cluster.url(labels), "--id", "id", "--missing-values=-200"
    final = run(cluster.url(inputs), "--until-end", *late).final
    assert_fits(final, TAME[:50] + TAME[51:])
    assert final["rejected_by_reason"] == {"wild a": 1, "wild y": 1}


def test_a_run_that_is_killed_again_and_again_equals_an_unbroken_one(cluster, tmp_path):
    changes = {row: {"y": -200} for row in range(50, 1200, 97)} | {301: {"a": 1e12}}
    records, _ = spoiled(rows(1200), changes)
    records[590:] = [r | {"b": 1e4 * (9 + r["b"])} for r in records[590:]]
    topic = cluster.topic()
    command = "run", cluster.url(topic), "--target", "y", "--features", "a,b", "--json"
    often = "--state", tmp_path / "state", "--every", "10ms", "--checkpoint-every", "10ms"
    for start, stop, learned in (0, 300, 298), (300, 605, 584):
        cluster.produce(topic, records[start:stop])
        with daemon(*command, *often) as process:
            for _ in range(3):
                snapshot_with(process, learned)
            process.send_signal(signal.SIGKILL)
    cluster.produce(topic, records[605:])
    resumed, unbroken = (cli(*command, "--until-end", *more).final for more in (often, ()))
    lost = {*changes, *range(590, 619)} - {50}
    assert_fits(resumed, [record for row, record in enumerate(records) if row not in lost])
    for name in "rejected_by_reason", "level_changes":
        assert resumed[name] == unbroken[name]
    assert resumed["rows"] + resumed["rejected"] == len(records)


DAYS = [
    {"t": str(date(2024, 1, 1) + timedelta(day)), "x": x, "y": (2 if day >= 30 else -1) * x}
    for day, x in enumerate(np.random.default_rng(0).uniform(2, 30, 60).round(1).tolist())
]
ORDERED = [("--window", 20), ("--half-life", 2), ("--lags", 1), ("--model", "adaptive")]


def run_days(*arguments):
    return cli("run", *arguments, "--target", "y", "--features", "x", "--json")


@pytest.mark.parametrize("option", ORDERED, ids=lambda option: option[0])
@pytest.mark.parametrize("time", [("--time", "t"), ()], ids=["named", "unnamed"])
def test_a_fit_that_depends_on_order_stops_if_the_newest_row_is_first(option, time, tmp_path):
    backwards = write_csv(tmp_path / "backwards.csv", DAYS[::-1])
    assert run_days(backwards, *time, *option).fails(2, "newest row is first", option[0])
    assert run_days(backwards, *time, *option, "--keep-order").code == 0
    assert run_days(write_csv(tmp_path / "forwards.csv", DAYS), *time, *option).code == 0


def test_other_fits_take_the_newest_row_first(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", DAYS[::-1])
    assert run_days(path, "--window", 20).fails(2, "its column t")
    assert_fits(run_days(path, "--time", "t").final, DAYS, "x")
    assert run_days(path, "--time", "t", "--window", "20d").final["weights"] == {
        "x": pytest.approx(2)
    }


def test_files_from_the_newest_to_the_oldest_stop_the_run(tmp_path):
    old, new = (
        write_csv(tmp_path / "old.csv", DAYS[:30]),
        write_csv(tmp_path / "new.csv", DAYS[30:]),
    )
    window = "--time", "t", "--window", 20
    assert run_days(old, new, *window).final["weights"] == {"x": pytest.approx(2)}
    assert run_days(new, old, *window).fails(2, "newest file is first", "new.csv", "old.csv")
    assert run_days(new, *window, "--state", tmp_path / "state").code == 0
    assert run_days(new, old, *window, "--state", tmp_path / "state").fails(2, "newest file")
