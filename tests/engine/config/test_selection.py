"""--range, --where and --skip, against the batch fit of the records that they leave."""

import json

import polars as pl
import pytest

import streamreg as sr
from tests.engine.running import (
    NEVER,
    assert_fits,
    batch_fit,
    cli,
    engine_by_steps,
    read_jsonl,
    rows,
    run,
    settings_for,
    step_until,
    write_csv,
    write_jsonl,
)

RECORDS = [
    record | {"speed": i % 50, "zone": ("north", "south", "New York")[i % 3], "id": i}
    for i, record in enumerate(rows(120))
]


def write_parquet(path, records):
    pl.DataFrame(records).write_parquet(path)
    return path


@pytest.fixture(params=["csv", "jsonl", "parquet", "topic"])
def source(request, tmp_path):
    """Makes the arguments that read some records. Also gives the first one's place."""

    def made(records):
        if request.param == "topic":
            cluster = request.getfixturevalue("cluster")
            cluster.produce(topic := cluster.topic(), [json.dumps(r).encode() for r in records])
            return (cluster.url(topic), "--until-end", "--client", "confluent"), f"{topic}/0", 0
        write = {"csv": write_csv, "jsonl": write_jsonl, "parquet": write_parquet}[request.param]
        path = write(tmp_path / f"rows.{request.param}", records)
        return (path,), path, 2 if request.param == "csv" else 1

    return made


def test_the_fit_is_that_of_the_records_which_all_three_leave(source):
    arguments, part, first = source(RECORDS)
    final = run(
        *arguments,
        *("--range", "a=-1.5:1.5,y=:6", "--range", "speed=3:40"),
        *("--where", "zone=north", "--where", "zone=New York", "--where", "speed!=9.0"),
        *("--skip", f"{part}@{first + 3},{part}@{first + 10}-{first + 19}"),
    ).final
    left = [r for r in RECORDS if r["id"] != 3 and not 10 <= r["id"] <= 19]
    chosen = [r for r in left if r["zone"] != "south" and r["speed"] != 9]
    good = [r for r in chosen if abs(r["a"]) <= 1.5 and r["y"] <= 6 and 3 <= r["speed"] <= 40]
    assert_fits(final, good)
    assert final["ignored"] == {"skipped": 11, "not selected": len(left) - len(chosen)}
    assert final["rejected"] == len(chosen) - len(good)
    assert set(final["rejected_by_reason"]) == {f"out of range {c}" for c in ("a", "y", "speed")}


def test_records_of_another_kind_are_ignored_whatever_they_lack(source, tmp_path):
    others = [{"a": None, "b": 1e200, "y": None, "speed": 0, "zone": "log", "id": 0}] * 1200
    arguments, _, _ = source([*RECORDS, *others])
    final = run(*arguments, "--where", "zone!=log", "--missing", "raise").final
    assert_fits(final, RECORDS)
    assert (final["ignored"], final["rejected"]) == ({"not selected": 1200}, 0)


def test_a_record_that_cannot_be_decoded_is_rejected_unless_it_is_skipped(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [*RECORDS, "{", *["garbage"] * 1500, {"zone": "x"}])
    options = "--where", "zone!=x", "--state", tmp_path / "state"
    assert run(path, *options).fails(1, "could not be read")
    final = run(path, *options, "--skip", f"{path}@122:1621").final
    assert_fits(final, RECORDS)
    assert final["rejected_by_reason"] == {"undecodable": 1}
    assert final["ignored"] == {"skipped": 1500, "not selected": 1}


def test_no_value_is_within_every_range_but_a_record_must_have_the_field(tmp_path):
    first = RECORDS[0]
    odd = [first | {"y": -999}, first | {"y": None}, first | {"speed": None}, rows(1)[0]]
    path = write_jsonl(tmp_path / "a.jsonl", RECORDS + odd)
    final = run(path, "--range", "y=-50:50,speed=0:", "--missing-values=y=-999").final
    assert_fits(final, [*RECORDS, first])
    assert (final["unlabelled"], final["rejected_by_reason"]) == (2, {"missing speed": 1})


@pytest.mark.parametrize("value", ["1.5", "1.50", "true", "7", ""])
def test_a_value_matches_however_it_is_spelled(value, tmp_path):
    spellings = [1.5, "1.50", True, "TRUE", 7, "7.0", None, " ", "007", [7]]
    records = [r | {"zone": spellings[r["id"] % 10]} for r in RECORDS]
    final = run(write_jsonl(tmp_path / "a.jsonl", records), "--where", f"zone={value}").final
    pair = {"1.5": 0, "1.50": 0, "true": 1, "7": 2, "": 3}[value]
    assert_fits(final, [r for r in records if r["id"] % 10 // 2 == pair])


def test_a_condition_reads_a_number_in_its_files_notation(tmp_path):
    path = write_csv(tmp_path / "a.csv", [r | {"rate": 0.5 + r["id"] % 2} for r in RECORDS])
    path.write_text(path.read_text().replace(",", ";").replace(".", ","))
    assert_fits(run(path, "--where", "rate=1.5").final, RECORDS[1::2])


def test_they_change_on_resume_and_stay_out_of_the_saved_model(tmp_path):
    path, state = write_csv(tmp_path / "a.csv", RECORDS[:60]), tmp_path / "state"
    run(path, "--state", state, "--where", "zone=north")
    write_csv(path, RECORDS)
    resumed = run(path, "--state", state, "--range", "speed=:30", "--skip", f"{path}@5")
    later = [r for r in RECORDS[60:] if r["speed"] <= 30]
    assert_fits(resumed.final, RECORDS[:60:3] + later)
    assert "No longer in force: --where zone=north" in resumed.err
    assert "comes too late" in resumed.err
    predicted = cli("predict", state, write_csv(tmp_path / "b.csv", rows(3)), "--json")
    assert all(line["prediction"] is not None for line in predicted.snapshots)


def test_a_checkpoint_within_a_batch_counts_each_excluded_record_once(tmp_path):
    path, state = write_csv(tmp_path / "a.csv", RECORDS * 10), tmp_path / "state"
    where = (sr.sources.selection.Condition.parse("zone=north"),)
    with engine_by_steps(settings_for(path, state=state, where=where, every=NEVER)) as engine:
        step_until(engine, lambda: engine.trainer.counts.rows > 20, "some rows", tick=1.0)
    assert sr.load(state / "checkpoint").n < 400
    final = run(path, "--state", state, "--where", "zone=north").final
    assert (final["rows"], final["ignored"]) == (400, {"not selected": 800})


def test_with_late_labels_the_target_is_judged_in_the_label(tmp_path):
    path = write_csv(tmp_path / "rows.csv", [r | {"y": 1e9} for r in RECORDS])
    labels = write_csv(tmp_path / "labels.csv", [{"id": r["id"], "y": r["y"]} for r in RECORDS])
    chosen = "--range", "y=:5", "--where", "zone!=south", "--skip", f"{labels}@2"
    final = run(path, "--labels", labels, "--id", "id", *chosen).final
    assert_fits(final, [r for r in RECORDS[1:] if r["y"] <= 5 and r["zone"] != "south"])
    assert final["ignored"] == {"not selected": 40, "label: skipped": 1}
    assert set(final["rejected_by_reason"]) == {"label: out of range y"}


def test_from_python_they_guard_terms_and_keys(tmp_path):
    records = [r | {"km": r["speed"] - 5} for r in RECORDS]
    letters = tmp_path / "dead.jsonl"
    final = sr.run(
        None,
        write_csv(tmp_path / "a.csv", records),
        target="y",
        features="a,sqrt(km)",
        key="zone",
        range={"km": (0, None)},
        where={"zone": ["north", "south"]},
        dead_letters=letters,
    )
    good = [r | {"r": r["km"] ** 0.5} for r in records if r["km"] >= 0 and r["zone"] != "New York"]
    assert [final.intercept, *final.weights.values()] == pytest.approx(batch_fit(good, "ar"))
    assert read_jsonl(letters)[0]["detail"] == "km is -5; expected a value within --range km=0:"


def test_a_forecaster_learns_the_hours_within_a_range_of_times(tmp_path):
    hours = [{"t": f"2024-01-{1 + i // 24:02}T{i % 24:02}:00", "y": i % 24} for i in range(72)]
    options = "--target", "y", "--time", "t", "--model", "forecast", "--horizon", 1, "--json"
    path = write_csv(tmp_path / "a.csv", hours)
    final = cli("run", path, *options, "--range", "t=2024-01-01T06:00:2024-01-03,y=:22").final
    assert final["rejected_by_reason"] == {"out of range t": 29, "out of range y": 2}
    assert final["rows"] == 41


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (("--range", "sped=0:1"), 2, "Did you mean 'speed'"),
        (("--where", "zon=north"), 2, "Did you mean 'zone'"),
        (("--where", "zone=nroth"), 1, "Check --where"),
        (("--range", "a=90:99"), 1, "Check --range"),
        (("--range", "a=5:1"), 2, "LOW up to HIGH"),
        (("--range", "a=nan:1"), 2, "LOW up to HIGH"),
        (("--where", "zone==north"), 2, "COLUMN=VALUE"),
        (("--skip", "17"), 2, "FILE@LINE"),
        (("--skip", "other.csv@17"), 2, "names no source"),
    ],
)
def test_a_slip_is_named(write, options, code, words, tmp_path):
    path = write(tmp_path / f"a.{write.__name__[6:]}", RECORDS[:20])
    assert run(path, *options).fails(code, words)


@pytest.mark.filterwarnings("error")
def test_infinite_and_huge_values_are_outside_a_range(tmp_path):
    far = [RECORDS[0] | {"a": value} for value in (float("inf"), -1e300, 1e50)]
    final = run(write_csv(tmp_path / "rows.csv", RECORDS + far), "--range", "a=-9:9").final
    assert final["rejected"] == 3
    assert_fits(final, RECORDS)
