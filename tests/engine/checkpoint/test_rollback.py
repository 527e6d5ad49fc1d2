import json
import re
import shlex
import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from river import linear_model

import streamreg as sr
from streamreg.engine.checkpoint.folder import StateFolder
from streamreg.engine.checkpoint.protocol import LeaseLost
from streamreg.engine.checkpoint.store import read_newest
from streamreg.engine.config import values
from streamreg.engine.journal import Journal
from tests.engine.running import assert_fits, cli, rows, run, write_csv

ROOT = Path(__file__).parents[3]
RECORDS = rows(400)


@pytest.fixture
def grow(tmp_path):
    return lambda count: write_csv(tmp_path / "in.csv", RECORDS[:count])


@pytest.fixture
def state(grow, tmp_path):
    for count in 100, 200, 300:
        run(grow(count), "--state", tmp_path / "state")
    return tmp_path / "state"


def kept(state):
    return [json.loads(line) for line in cli("checkpoints", state, "--json").out.splitlines()]


def test_a_rollback_loses_no_record_and_can_be_undone(place, grow):
    for count in 100, 200, 300:
        run(grow(count), "--state", place)
    first, _, last = kept(place)
    said = cli("rollback", place, "--to", first["time"]).out
    assert "100 rows in place of 300" in said
    assert f"rollback {place} --to {last['time']}" in said
    assert cli("checkpoints", place).out.splitlines()[-1].split()[1::2] == ["100", "rollback"]
    assert_fits(run(grow(400), "--state", place).final, RECORDS)
    assert cli("rollback", place, "--undo").code == 0
    assert [entry["rows"] for entry in kept(place)] == [100, 200, 300, 100, 400, 300]
    assert sr.load(first["path"] if "://" in place else kept(place)[0]["path"]).n == 100
    events = Journal.of(read_newest(values.place(place))).events
    assert [event.kind for event in events].count("rollback") == 2
    assert_fits(run(grow(400), "--state", place).final, RECORDS)


@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_the_runbook_gives_the_batch_fit_of_the_good_records(cluster, client, s3, monkeypatch):
    topic = cluster.topic(2)
    rides = [{"km": 10 + r["a"], "minutes": 20 + r["b"], "fare": 30 + r["y"]} for r in RECORDS]
    in_feet = [ride | {"km": ride["km"] * 3280.84} for ride in rides[:150]]
    page = (ROOT / "docs" / "rollback.md").read_text().split("## Runbook")[1].split("\n## ")[0]
    learn, *mend = re.findall(r"^streamreg (.*)", page.replace("\\\n", ""), re.M)
    for name, value in {"UNTIL_END": "1", "JSON": "1", "CLIENT": client}.items():
        monkeypatch.setenv(f"STREAMREG_{name}", value)

    def follow(command, began=""):
        for theirs, ours in {
            "kafka://broker:9092/rides": cluster.url(topic),
            "s3://models/fares": s3.url,
            "2027-01-04T09:00:00Z": began,
        }.items():
            command = command.replace(theirs, ours)
        result = cli(*shlex.split(command))
        assert result.code == 0, result.err
        return result

    cluster.produce(topic, rides[:200], partition=None)
    follow(learn)
    began = datetime.now(UTC).isoformat()
    # Good records come among the bad ones, and after them.
    bad_hour = [ride for pair in zip(in_feet, rides[200:350], strict=True) for ride in pair]
    for records in bad_hour[:100], bad_hour[100:], rides[350:]:
        cluster.produce(topic, records, partition=None)
        spoiled = follow(f"{learn} --wild learn").final
    assert (spoiled["rows"], abs(spoiled["weights"]["km"]) < 0.01) == (550, True)

    results = [follow(command, began) for command in mend]
    final = results[-1].final
    assert final["rejected_by_reason"] == {"out of range km": 150}
    assert_fits(final, [ride | {"y": ride["fare"]} for ride in rides], ("km", "minutes"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "either --to TIME or --undo"),
        ("--to 1h --undo", "either --to TIME or --undo"),
        ("--to noon", "expected a time such as"),
        ("--to 1h", "no checkpoint is that old"),
        ("--to 2100-01-01", "nothing to roll back"),
        ("--undo", "no rollback is among"),
    ],
)
def test_a_rollback_that_makes_no_sense_changes_nothing(grow, tmp_path, arguments, words):
    run(grow(10), "--state", state := tmp_path / "state")
    before = kept(state)
    assert cli("rollback", state, *arguments.split()).fails(2, words)
    assert kept(state) == before


def test_a_place_without_a_state_is_refused_and_not_made(tmp_path, grow):
    for place in tmp_path / "absent", grow(1):
        assert cli("rollback", place, "--to", "1h").fails(2, "holds no checkpoint")
    assert not (tmp_path / "absent").exists()


def test_a_rollback_is_refused_while_a_run_uses_the_folder(state):
    with closing(StateFolder(state)) as leader:
        assert leader.take_lease()
        result = cli("rollback", state, "--to", kept(state)[0]["time"])
    assert result.fails(1, "another streamreg process", "every standby")


def test_a_leader_whose_lock_was_given_away_writes_no_more(state):
    with closing(StateFolder(state)) as cut_off:
        assert cut_off.take_lease()
        (state / "lock").unlink()  # as a network file system forgets the lock of a lost client
        assert cli("rollback", state, "--to", kept(state)[0]["time"]).code == 0
        with pytest.raises(LeaseLost):
            cut_off.write(cut_off.read_entry(cut_off.history()[2]))
    assert sr.load(state).n == 100


def test_a_rollback_rescues_a_state_whose_newest_checkpoints_are_damaged(state, grow):
    for name in "checkpoint", "checkpoint.previous":
        (state / name).write_bytes(b"spoiled")
    assert run(grow(400), "--state", state).fails(1, "streamreg rollback")
    assert cli("rollback", state, "--to", "1ms").code == 0
    assert_fits(run(grow(400), "--state", state).final, RECORDS)


def test_damage_to_a_rollback_does_not_bring_back_what_it_undid(state, grow):
    cli("rollback", state, "--to", kept(state)[0]["time"])
    (state / "checkpoint").write_bytes(b"spoiled")
    assert run(grow(400), "--state", state).fails(1, "no sound checkpoint")


@pytest.mark.parametrize("full", [False, True])
def test_older_checkpoints_keep_to_their_room_and_leave_most_of_the_disk(
    state, grow, monkeypatch, full
):
    if full:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    run(grow(400), "--state", state, *["--keep-checkpoints", "0"] * (not full))
    assert 200 not in [entry["rows"] for entry in kept(state)]
    assert len(list((state / "kept").iterdir())) == len(kept(state)) - 2


def test_a_state_of_the_first_release_can_be_rolled_back(tmp_path):
    state = shutil.copytree(ROOT / "tests" / "fixtures" / "format-1" / "state", tmp_path / "state")
    entries, before = kept(state), sr.load(state)
    assert entries[-1]["rows"] == before.n
    with closing(StateFolder(state, 10**9)) as store:
        assert store.take_lease()
        for _ in range(2):
            store.write(store.read() | {"model": None})
    assert cli("rollback", state, "--to", entries[-1]["time"]).code == 0
    assert sr.load(state).weights == before.weights


def add_c(x):
    return x | {"c": x["a"] * x["b"]}


@pytest.mark.parametrize(
    "make",
    [lambda: sr.features.Function(add_c) | sr.LinearRegression(), linear_model.LinearRegression],
    ids=["own step", "river"],
)
def test_a_model_with_the_users_code_is_rolled_back_without_it(make, grow, tmp_path):
    def learn(count, state):
        usual = {"target": "y", "features": "a,b", "allow_pickle": True}
        return sr.run(make(), grow(count), state=tmp_path / state, **usual)

    for count in 100, 200:
        learn(count, "state")
    assert (
        cli("rollback", tmp_path / "state", "--to", kept(tmp_path / "state")[0]["time"]).code == 0
    )
    assert learn(300, "state").weights == pytest.approx(learn(300, "straight").weights, rel=1e-9)
