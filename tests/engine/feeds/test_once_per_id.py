"""Tables as they change: each id is learned once, when it first has a target."""

import json
import signal

import numpy as np
import pytest

from streamreg.engine.checkpoint.resume import run_fields
from streamreg.engine.config.ids import with_ids
from streamreg.errors import UsageError
from streamreg.sources.formats import RecordDecoder
from streamreg.table import Labels
from tests.engine.running import (
    assert_fits,
    cli,
    daemon,
    engine_by_steps,
    read_jsonl,
    rows,
    run,
    settings_for,
    snapshot_with,
    step_until,
    write_csv,
    write_jsonl,
)
from tests.kafka_cluster import wait_until

TABLE = [record | {"id": i, "zone": "ns"[i % 2]} for i, record in enumerate(rows(1500))]
FEW = TABLE[:60]


def open_row(row):
    """As it is inserted: with no outcome, and a feature that is only an estimate."""
    return row | {"y": None, "b": 0.0}


def event(op, row):
    image = {"before": row, "after": None} if op == "d" else {"before": None, "after": row}
    return image | {"op": op, "source": {"connector": "postgresql"}}


def send(cluster, topic, op, table, key='{"id":%d}'):
    values = [json.dumps(event(op, row)).encode() for row in table]
    cluster.produce(topic, values, keys=key and [(key % row["id"]).encode() for row in table])


@pytest.fixture
def to_end(cluster, tmp_path):
    def finish(*topics, options=(), client="confluent"):
        state = "--state", tmp_path / "state"
        return run(cluster.url(*topics), "--until-end", "--client", client, *state, *options)

    return finish


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_an_id_is_learned_from_its_first_record_with_a_target(write, tmp_path):
    corrected = [row | {"y": 99.0} for row in FEW]
    path = write(tmp_path / f"a.{write.__name__[6:]}", [*map(open_row, FEW), *FEW[:40]])
    options = "--id", "id", "--state", tmp_path / "state", "--predictions", tmp_path / "out.jsonl"
    assert_fits(run(path, *options).final, FEW[:40])
    write(path, [*map(open_row, FEW), *FEW[:40], *FEW, *corrected])
    final = run(path, *options).final
    assert_fits(final, FEW)
    assert (final["unlabelled"], final["ignored"]) == (60, {"repeated id": 100})
    published = read_jsonl(tmp_path / "out.jsonl")
    assert [line["id"] for line in published] == [str(row["id"]) for row in FEW * 2]


def test_a_rejected_record_does_not_use_up_its_id(tmp_path):
    wild, last = FEW[-1] | {"y": 1e12}, FEW[-1]
    path = write_jsonl(tmp_path / "a.jsonl", [*FEW[:-1], wild, wild | {"y": -3e12}, last, last])
    final = run(path, "--id", "id", "--wild", "reject", "--key", "zone").final
    assert_fits(final, FEW)
    assert (final["rejected_by_reason"], final["ignored"]) == ({"wild y": 2}, {"repeated id": 1})
    assert final["keys"]["count"] == 2


def test_a_repeated_snapshot_is_learned_once_across_a_kill(cluster, client, to_end, tmp_path):
    topic, state = cluster.topic(), tmp_path / "state"
    send(cluster, topic, "r", TABLE[:1000])
    send(cluster, topic, "c", list(map(open_row, TABLE[1000:])))
    send(cluster, topic, "u", TABLE[1000:1200])
    options = "--target", "y", "--features", "a,b", "--json", "--every", "20ms", "--client", client
    with daemon(
        "run", cluster.url(topic), *options, "--state", state, "--checkpoint-every", "20ms"
    ) as process:
        snapshot_with(process, 1200)
        wait_until(lambda: cli("summary", state).code == 0, "a checkpoint")
        process.send_signal(signal.SIGKILL)
    send(cluster, topic, "u", TABLE[1100:])
    send(cluster, topic, "d", TABLE[:5])
    wrapped = '{"schema":{"type":"struct","name":"rides.Key"},"payload":{"id":%d}}'
    send(cluster, topic, "r", TABLE[5:], wrapped)
    final = to_end(topic, client=client).final
    assert_fits(final, TABLE)
    assert (final["unlabelled"], final["ignored"]["repeated id"]) == (500, 100 + 1495)


def test_the_keys_of_two_tables_are_different_ids(cluster, to_end):
    topics = cluster.topic(), cluster.topic()
    others = [row | {"id": row["id"] - 60} for row in TABLE[60:120]]
    send(cluster, topics[0], "r", FEW)
    send(cluster, topics[1], "r", others)
    assert_fits(to_end(*topics).final, FEW + others)


def test_change_events_after_plain_records_still_have_their_keys(cluster, client):
    topic = cluster.topic()
    cluster.produce(topic, [json.dumps(row).encode() for row in FEW], keys=[b"same"] * 60)
    with engine_by_steps(settings_for(cluster.url(topic), client=client)) as engine:
        counts = engine.trainer.counts
        step_until(engine, lambda: counts.rows == 60, "the plain records")
        send(cluster, topic, "r", TABLE[60:90] * 2)
        step_until(engine, lambda: counts.rows + counts.ignored.total() == 120, "the events")
    assert (counts.rows, counts.ignored) == (90, {"repeated id": 30})


@pytest.mark.parametrize(
    ("key", "options", "rows", "ignored"),
    [
        (None, (), 120, {"update": 60}),
        ("%d", ("--id", "none"), 120, {"update": 60}),
        ("%d", ("--learn-updates",), 180, {}),
        ("%d", ("--lags", 1), 59, {"update": 60, "repeated id": 60}),
        (None, ("--id", "id"), 60, {"repeated id": 120}),
    ],
)
def test_without_an_id_updates_are_as_the_options_say(cluster, to_end, key, options, rows, ignored):
    topic = cluster.topic()
    for op in "cur":
        send(cluster, topic, op, FEW, key)
    final = to_end(topic, options=options).final
    assert (final["rows"], final["ignored"]) == (rows, ignored)


def test_once_ids_are_forgotten_only_updates_of_known_inserts_are_learned(tmp_path):
    path, state = tmp_path / "a.jsonl", tmp_path / "state"
    options = "--id", "id", "--max-pending", 20, "--state", state, "--where", "zone!=x"
    events = []
    for part in FEW[:30], FEW[30:]:
        events += [event("c", row) for row in part]
        result = run(write_jsonl(path, events), *options)
    assert "the oldest are forgotten" in result.err
    new = TABLE[60:63]
    inserts = [open_row(new[0]), new[1] | {"a": None}, new[2] | {"zone": "x"}]
    events += [*(event("c", row) for row in inserts), *(event("u", row) for row in [FEW[0], *new])]
    final = run(write_jsonl(path, events), *options).final
    assert_fits(final, FEW + new)
    assert final["ignored"] == {"update": 1, "not selected": 1}


def test_updates_are_not_learned_again_by_a_state_that_kept_no_ids(cluster, to_end):
    topic = cluster.topic()
    send(cluster, topic, "c", FEW)
    to_end(topic, options=("--id", "none"))
    send(cluster, topic, "u", FEW)
    final = to_end(topic).final
    assert (final["rows"], final["ignored"]) == (60, {"update": 60})


def test_many_inserts_may_lack_the_targets_field(cluster, to_end):
    topic, inserts = cluster.topic(), [{"id": r["id"], "a": 0, "b": 0} for r in TABLE]
    cluster.produce(topic, [json.dumps(row).encode() for row in FEW + inserts])
    assert to_end(topic, options=("--id", "id")).final["unlabelled"] == 1500


@pytest.mark.parametrize(
    "options",
    [("--lags", 1), ("--learn-updates",), ("--spark", "local"), ("--label-timeout", "1h")],
)
def test_what_does_not_go_with_an_id_alone_is_named(options, tmp_path):
    assert run(write_csv(tmp_path / "a.csv", FEW), "--id", "id", *options).fails(2, options[0])


def test_a_checkpoint_keeps_its_id(tmp_path):
    path, state = write_csv(tmp_path / "a.csv", FEW), ("--state", tmp_path / "state")
    run(path, *state, "--id", "id")
    assert run(path, *state).fails(2, "learns rows once by --id id")
    labels = write_csv(tmp_path / "b.csv", FEW)
    assert run(path, *state, "--id", "id", "--labels", labels).fails(2, "without --labels")


def test_sparks_tasks_stop_at_change_events_and_read_plain_records_without_keys():
    def decoder(**more):
        settings = settings_for("kafka://127.0.0.1:9092/t", spark="local[1]", **more)
        return RecordDecoder(with_ids(settings, run_fields(settings, {}), None))

    def decode(decoder, record):
        parts = Labels(np.zeros(1, np.int32), ["t/0"])
        return decoder.decode([json.dumps(record).encode()], parts, np.zeros(1, np.int64))

    assert "keys" not in decoder().needs
    assert len(decode(decoder(), TABLE[0]).y) == 1
    assert len(decode(decoder(id=False), event("r", TABLE[0])).y) == 1
    for op in "rcu":
        with pytest.raises(UsageError, match=r"t/0 holds change events.*--spark.*--id none"):
            decode(decoder(), event(op, TABLE[0]))


def test_the_record_that_fills_a_gap_is_learned_in_its_turn(tmp_path):
    early = [record for row in FEW[:30] for record in (row | {"b": None}, row)]
    path = write_jsonl(tmp_path / "a.jsonl", ["{", *early, *FEW[30:]])
    final = run(path, "--id", "id", "--missing", "impute", "--window", 40).final
    assert (final["rows"], final["rejected"]) == (60, 31)
    assert_fits(final | {"rows": 40}, FEW[20:])
