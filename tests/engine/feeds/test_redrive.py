"""Dead letters that are read again count once, however often they stand or are read."""

import base64
import json
import shutil

import numpy as np
import polars as pl
import pytest

from streamreg.engine.checkpoint import ledger
from streamreg.sources.source import Reject
from tests.engine.running import (
    assert_fits,
    engine_by_steps,
    read_jsonl,
    rows,
    run,
    settings_for,
    step_until,
    write_csv,
    write_jsonl,
)

RECORDS = [record | {"id": i} for i, record in enumerate(rows(100))]
OUTSIDE = sum(record["a"] < 0 for record in RECORDS)


@pytest.fixture
def letters(tmp_path):
    return tmp_path / "dead.jsonl"


@pytest.fixture
def kept(tmp_path, letters):
    return "--state", tmp_path / "state", "--dead-letters", letters


def write_european(path, records):
    text = write_csv(path, records).read_text()
    path.write_text("A title\n" + text.replace(",", ";").replace(".", ",").upper())
    return path


def write_parquet(path, records):
    pl.DataFrame(records).write_parquet(path)
    return path


@pytest.mark.parametrize(
    ("name", "write"), [("csv", write_european), ("jsonl", write_jsonl), ("parquet", write_parquet)]
)
def test_the_letters_of_a_file_count_once(name, write, kept, letters, tmp_path):
    path = write(tmp_path / f"a.{name}", RECORDS)
    assert run(path, *kept, "--range", "a=0:").final["rejected"] == OUTSIDE
    letters.write_text(letters.read_text() * 2 + "no letter\n")
    written = letters.read_text()

    partly = run(path, *kept, "--range", "a=-1:", "--redrive", letters)
    assert_fits(partly.final, [record for record in RECORDS if record["a"] >= -1])
    assert partly.final["rows"] + partly.final["rejected"] == 100
    assert "1 records of --redrive are no dead letters" in partly.err
    for _ in range(2):
        final = run(path, *kept, "--redrive", letters, "--redrive", letters).final
        assert_fits(final, RECORDS)
        assert final["rejected_by_reason"] == {}
    assert letters.read_text() == written


def test_the_letters_of_a_topic_bring_its_keys_and_timestamps(cluster, client, tmp_path):
    topic, dead = cluster.topic(), cluster.url(cluster.topic())
    renamed = [{"c": r["a"], "b": r["b"], "y": r["y"]} if r["id"] % 3 else r for r in RECORDS]
    keys = [b"north", b"south"] * 50
    cluster.produce(topic, [json.dumps(record).encode() for record in renamed], keys=keys)
    options = "--until-end", "--client", client, "--state", tmp_path / "state"
    options += "--dead-letters", dead, "--key", "kafka.key", "--time", "kafka.timestamp"
    assert run(cluster.url(topic), *options).final["rejected"] == 66
    for _ in range(2):
        final = run(cluster.url(topic), *options, "--rename", "a=c", "--redrive", dead).final
        assert_fits(final, RECORDS)
        assert (final["rejected"], final["keys"]["count"]) == (0, 2)


def test_a_letter_is_void_if_its_record_was_learned_after_a_crash(kept, letters, tmp_path):
    path, state = write_jsonl(tmp_path / "a.jsonl", RECORDS[:50]), tmp_path / "state"
    run(path, *kept, "--range", "a=0:")
    shutil.copytree(state, tmp_path / "earlier")
    run(write_jsonl(path, RECORDS), *kept, "--range", "a=0:")
    # As if that run had died before its checkpoint, with its letters written.
    shutil.rmtree(state)
    shutil.copytree(tmp_path / "earlier", state)
    assert run(path, *kept).final["rejected"] == sum(record["a"] < 0 for record in RECORDS[:50])
    assert_fits(run(path, *kept, "--redrive", letters).final, RECORDS)


def test_a_run_that_dies_amid_the_letters_counts_each_once(kept, letters, tmp_path):
    path, first = write_jsonl(tmp_path / "a.jsonl", RECORDS), tmp_path / "first.jsonl"
    run(path, *kept, "--range", "a=0:")
    write_jsonl(first, read_jsonl(letters)[:10])
    settings = settings_for(path, state=tmp_path / "state", redrive=(str(first), str(letters)))
    with engine_by_steps(settings) as engine:
        step_until(engine, lambda: engine.trainer.counts.rows > 100 - OUTSIDE, "letters", tick=1.0)
        step_until(engine, lambda: engine.trainer.counts.rows == 100, "the others")
    assert run(path, *kept).final["rows"] == 110 - OUTSIDE
    assert_fits(run(path, *kept, "--redrive", letters).final, RECORDS)


def test_a_line_is_mended_in_its_letter(kept, letters, tmp_path):
    path = write_csv(tmp_path / "a.csv", [*RECORDS[:-1], RECORDS[-1] | {"a": "3..5"}])
    run(path, *kept)
    [letter] = read_jsonl(letters)

    def redriven(raw):
        mended = letter | {"raw_base64": base64.b64encode(raw.encode()).decode()}
        return run(path, *kept, "--redrive", write_jsonl(tmp_path / "mended.jsonl", [mended]))

    assert "as a JSON object" in redriven("3.5,1,1,99").err
    assert_fits(redriven(json.dumps(RECORDS[-1])).final, RECORDS)


def test_wild_letters_do_not_add_up_to_a_new_level(kept, letters, tmp_path):
    good = rows(20_000)
    records = [r | {"y": 1e9 + i} if i % 400 == 399 else r for i, r in enumerate(good)]
    path = write_csv(tmp_path / "a.csv", records)
    assert run(path, *kept, "--wild", "reject").final["rejected"] == 50
    final = run(path, *kept, "--wild", "reject", "--redrive", letters).final
    assert (final["rejected_by_reason"], final["level_changes"]) == ({"wild y": 50}, [])
    assert_fits(run(path, *kept, "--redrive", letters).final, records)


def test_letters_without_the_targets_field_wait_for_its_new_name(cluster, kept, letters):
    records = rows(1100)
    renamed = [
        r if i < 50 else {"a": r["a"], "b": r["b"], "z": r["y"]} for i, r in enumerate(records)
    ]
    cluster.produce(topic := cluster.topic(), [json.dumps(record).encode() for record in renamed])
    options = (
        cluster.url(topic),
        "--until-end",
        "--client",
        "confluent",
        *kept,
        "--redrive",
        letters,
    )
    for _ in range(2):
        assert run(*options).final["rejected_by_reason"] == {"missing y": 1050}
    assert_fits(run(*options, "--rename", "y=z").final, records)


def test_a_letter_is_void_if_a_checkpoint_that_stayed_before_it_learns_its_record(
    cluster, kept, letters
):
    records = [*RECORDS, {"a": 0, "b": 0}, last := RECORDS[0] | {"a": -50.0}]
    cluster.produce(topic := cluster.topic(), [json.dumps(record).encode() for record in records])
    options = cluster.url(topic), "--until-end", "--client", "confluent", *kept
    assert run(*options, "--range", "a=-9:").final["rejected"] == 1
    for _ in range(2):
        final = run(*options, "--redrive", letters).final
        assert_fits(final, [*RECORDS, last])
        assert final["rejected"] == 0


def test_late_labels_and_their_rows_meet_after_all(kept, letters, tmp_path):
    path = write_jsonl(tmp_path / "rows.jsonl", RECORDS)
    labels = write_csv(tmp_path / "labels.csv", [{"id": r["id"], "y": r["y"]} for r in RECORDS])
    options = *kept, "--labels", labels, "--id", "id"
    assert run(path, *options, "--range", "a=-1:,y=:4").final["rows"] < 80
    final = run(path, *options, "--redrive", letters).final
    assert_fits(final, RECORDS)
    assert (final["rejected"], final["labels"]["pending"], final["labels"]["early"]) == (0, 0, 0)


def test_a_letter_whose_id_has_been_learned_is_a_repeat(kept, letters, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [RECORDS[0] | {"a": 500}, *RECORDS])
    run(path, *kept, "--id", "id", "--range", "a=:9")
    final = run(path, *kept, "--id", "id", "--redrive", letters).final
    assert_fits(final, RECORDS)
    assert (final["rejected"], final["ignored"]) == (0, {"repeated id": 1})


def test_what_cannot_take_letters_is_named(kept, letters, tmp_path):
    path = write_csv(tmp_path / "a.csv", RECORDS)
    assert run(path, "--redrive", letters).fails(2, "--redrive needs --state")
    assert run(path, *kept, "--redrive", letters, "--lags", 1).fails(2, "--lags needs its rows")
    assert run(path, *kept, "--redrive", letters, "--spark", "local").fails(2, "--spark")
    assert run(path, *kept, "--redrive", tmp_path / "none.jsonl").fails(2, "none.jsonl")


def test_the_ledger_stays_within_its_limit_and_keeps_the_latest_places(monkeypatch):
    monkeypatch.setattr(ledger, "MAX_BYTES", 12_000)
    scattered = np.random.default_rng(0).integers(1, 200, 20_000).cumsum()
    outage = scattered[-1] + 1 + np.arange(30_000)
    book = ledger.Ledger()
    for reason, offsets in ("stray", scattered), ("outage", outage):
        book.add(Reject(reason, "", "t/0", offset, b"", 0) for offset in offsets.tolist())
    book = ledger.Ledger(state := book.get_state())
    assert sum(len(page[-1]) for page in state) < 20_000
    assert book.reasons("t/0", scattered[:100]) == book.reasons("t/1", outage) == {}
    latest = dict.fromkeys(scattered[-4000:].tolist(), "stray")
    assert book.reasons("t/0", np.arange(scattered[-4000], outage[0]), remove=True) == latest
    assert book.reasons("t/0", np.append(scattered[-4000:], outage)).keys() == set(outage.tolist())


@pytest.mark.parametrize("at_first", [("--missing", "impute"), ()])
def test_a_row_that_stays_incomplete_is_published_once(at_first, kept, letters, tmp_path):
    records = [record | {"b": ""} if record["id"] in (60, 70) else record for record in RECORDS]
    path, published = write_csv(tmp_path / "a.csv", records), tmp_path / "out.jsonl"
    options = *kept, "--predictions", published, "--passthrough", "id"
    run(path, *options, *at_first)
    for _ in range(2):
        result = run(path, *options, "--missing", "impute", "--redrive", letters)
        assert "2 were rejected again" in result.err
        assert sorted(int(line["id"]) for line in read_jsonl(published)) == list(range(100))
