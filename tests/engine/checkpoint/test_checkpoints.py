import errno
import os
import signal
import subprocess
from contextlib import ExitStack
from datetime import timedelta

import pytest
from sklearn.linear_model import Ridge

import streamreg as sr
from streamreg.engine.checkpoint.folder import StateFolder, read_checkpoint
from streamreg.runner import open_engine
from streamreg.sources.demo import DemoSource
from streamreg.sources.files import FileSource
from tests.engine.running import (
    NEVER,
    assert_fits,
    cli,
    daemon,
    engine_in_thread,
    read_jsonl,
    rows,
    run,
    settings_for,
    snapshot_with,
    write_csv,
    write_jsonl,
)
from tests.kafka_cluster import wait_until

RECORDS = [record | {"c": i % 4, "z": i % 7} for i, record in enumerate(rows(300))]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def grow(tmp_path):
    return lambda count: write_csv(tmp_path / "in.csv", RECORDS[:count])


def checkpointed(state):
    return read_checkpoint(state)[1]["run"]["rows"]


def test_a_resumed_run_equals_one_that_never_stopped(grow, state):
    options = ("--half-life", 50, "--categorical", "c", "--poly", 2, "--metric-window", 120)
    for count in (10, 100, 100, 300):
        resumed = run(grow(count), "--state", state, *options).final
    whole = run(grow(300), *options).final
    for key in ("rows", "weights", "intercept", "position"):
        assert resumed[key] == whole[key]
    assert resumed["rolling"]["rmse"] == pytest.approx(whole["rolling"]["rmse"])
    assert resumed["run"] != whole["run"]


def test_a_file_whose_consumed_part_has_changed_is_refused(grow, state):
    run(grow(100), "--state", state)
    assert run(write_csv(grow(1), RECORDS[1:]), "--state", state).code != 0
    assert checkpointed(state) == 100


def test_a_damaged_checkpoint_falls_back_loudly_and_never_replaces_the_sound_one(grow, state):
    for count in (100, 200):
        run(grow(count), "--state", state)
    content = bytearray((state / "checkpoint").read_bytes())
    content[len(content) // 2] ^= 1
    (state / "checkpoint").write_bytes(content)
    result = run(grow(300), "--state", state)
    assert_fits(result.final, RECORDS)
    assert "error" in result.err
    assert "Falling back" in result.err
    assert sr.load(state / "checkpoint.previous").n == 100


def test_a_folder_with_no_sound_checkpoint_is_never_started_afresh(grow, state):
    run(grow(100), "--state", state)
    (state / "checkpoint").write_bytes(b"")
    assert run(grow(100), "--state", state).fails(1, "no sound checkpoint")


def full_disk(_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_leaves_the_last_checkpoint_as_it_was(grow, state, monkeypatch):
    run(grow(100), "--state", state)
    before = {path.name: path.read_bytes() for path in state.iterdir()}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        assert run(grow(300), "--state", state).fails(1, "No space left", "intact")
    assert {path.name: path.read_bytes() for path in state.iterdir()} == before
    assert_fits(run(grow(300), "--state", state).final, RECORDS)


def test_a_daemon_outlives_a_full_disk_and_is_unhealthy_meanwhile(state, monkeypatch):
    settings = settings_for("-", target=("fare",), features=("km",), state=state)
    with engine_in_thread(settings, lambda *_: DemoSource(None)) as engine:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full_disk)
            wait_until(lambda: "No space left" in (engine.problem() or ""), "the problem")
        wait_until(lambda: engine.problem() is None, "a checkpoint")
    assert checkpointed(state) == engine.snapshot.rows > 0


class Crash(BaseException):
    pass


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("step", range(7))
def test_a_crash_at_any_step_of_a_commit_counts_each_record_once(
    grow, state, tmp_path, monkeypatch, step, after
):
    output = tmp_path / "predictions.jsonl"
    for count in (50, 100):
        run(grow(count), "--state", state, "--predictions", output)
    steps = []

    def crashing(name, real):
        def call(*arguments, **options):
            steps.append(name)
            if len(steps) != step + 1 or after:
                real(*arguments, **options)
            if len(steps) == step + 1:
                raise Crash

        return call

    settings = settings_for(
        grow(300), state=state, predictions=(str(output),), checkpoint_every=NEVER
    )
    with monkeypatch.context() as patch, ExitStack() as closing, pytest.raises(Crash):
        for owner, name in (os, "fsync"), (os, "replace"), (FileSource, "acknowledge"):
            patch.setattr(owner, name, crashing(name, getattr(owner, name)))
        open_engine(settings, closing).run()
    order = ["fsync", "fsync", "replace", "replace", "replace", "fsync", "acknowledge"]
    assert steps == order[: step + 1]
    assert_fits(run(grow(300), "--state", state, "--predictions", output).final, RECORDS)
    assert {line["line"] for line in read_jsonl(output)} == set(range(2, 302))


def test_a_second_process_on_the_folder_is_refused(grow, state):
    first = StateFolder(state)
    assert first.take_lease()
    assert run(grow(10), "--state", state).fails(1, "another streamreg process")
    first.close()
    assert run(grow(10), "--state", state).code == 0


@pytest.mark.parametrize(
    ("before", "now", "words"),
    [
        ("", "--target z", "--target is y,z, but was y"),
        ("", "--features c", "--features is a,b,c, but was a,b"),
        ("--features c", "--categorical c", "--categorical is c"),
        ("--half-life 50", "--half-life 60", "--half-life is 60, but was 50"),
        ("--window 50", "", "--window is not set, but was 50"),
        ("", "--weight c", "--weight is c"),
        ("", "--poly 2", "--poly is 2"),
        ("", "--model lms", "--model is lms, but was ols"),
        ("--model lms", "", "but was lms"),
        ("", "--no-intercept", "--no-intercept is set"),
    ],
)
def test_a_setting_that_shaped_the_model_may_not_change(grow, state, before, now, words):
    assert run(grow(100), "--state", state, *before.split()).code == 0
    assert run(grow(300), "--state", state, *now.split()).fails(2, words)
    assert checkpointed(state) == 100


def test_penalties_and_solver_may_change_on_resume(grow, state):
    run(grow(100), "--state", state, "--l1", 5)
    final = run(grow(200), "--state", state, "--l2", 40, "--solver", "svd").final
    ridge = Ridge(alpha=40).fit(
        [[r["a"], r["b"]] for r in RECORDS[:200]], [r["y"] for r in RECORDS[:200]]
    )
    assert list(final["weights"].values()) == pytest.approx(ridge.coef_)
    assert_fits(run(grow(300), "--state", state).final, RECORDS)


def test_a_run_that_learned_nothing_leaves_its_records_and_settings_open(tmp_path, state):
    path = write_csv(tmp_path / "in.csv", [record | {"z": ""} for record in RECORDS])
    assert cli("run", path, "--target", "z", "--state", state).fails(1, "nothing was learned")
    assert_fits(run(path, "--state", state).final, RECORDS)


@pytest.mark.parametrize("renamed", [999, 2500])
def test_no_checkpoint_passes_records_whose_field_was_renamed(tmp_path, state, renamed):
    records = rows(100 + renamed)
    later = [{"a": r["a"], "beta": r["b"], "y": r["y"]} for r in records[100:]]
    path = write_jsonl(tmp_path / "in.jsonl", [*records[:100], *later])
    for _ in range(2):
        result = run(path, "--state", state, "--checkpoint-every", "1ms")
        assert result.snapshots[-1]["rejected"] == min(renamed, 1000)
        assert result.code == 0 if renamed < 1000 else result.fails(1, "line 101", "--rename")
    final = run(path, "--state", state, "--rename", "b=beta").final
    assert_fits(final, records)
    assert final["rejected"] == 0


def test_rows_after_a_thousand_unreadable_records_wait_unless_those_are_kept(tmp_path, state):
    path = write_jsonl(tmp_path / "in.jsonl", [*RECORDS[:100], *["oops"] * 1000, *RECORDS[100:]])
    assert run(path, "--state", state).fails(1, "1,000 records in a row", "--dead-letters")
    assert checkpointed(state) == 100
    final = run(path, "--state", state, "--dead-letters", tmp_path / "dead.jsonl").final
    assert_fits(final, RECORDS)
    assert final["rejected"] == len(read_jsonl(tmp_path / "dead.jsonl")) == 1000


def test_init_goes_on_from_a_saved_model_with_its_settings(tmp_path, state):
    first, second = (write_csv(tmp_path / f"{i}.csv", RECORDS[i : i + 150]) for i in (0, 150))
    run(first, "--half-life", 80, "--l2", 3, "--save", tmp_path / "model")
    whole = cli(*f"run {first} {second} --target y --features a,b --json".split(), "--l2=3",
                "--half-life=80").final  # fmt: skip
    for _ in range(2):
        final = run(second, "--init", tmp_path / "model", "--state", state).final
        assert (final["rows"], final["weights"]) == (300, pytest.approx(whole["weights"]))
    assert run(second, "--init", tmp_path / "model", "--window", 9).fails(2, "--window is 9")
    assert "will count again" in run(first, "--init", tmp_path / "model").err


def test_a_saved_model_that_forgets_by_time_needs_a_time_column(grow, tmp_path):
    model = sr.LinearRegression(half_life=timedelta(hours=1), feature_names=["a", "b"])
    sr.save(model, tmp_path / "model")
    assert run(grow(10), "--init", tmp_path / "model").fails(2, "needs --time")


def test_init_takes_a_model_that_python_saved(tmp_path):
    model = sr.LinearRegression()
    for record in RECORDS[:150]:
        model.learn_one({"b": record["b"], "a": record["a"]}, record["y"])
    sr.save(model, tmp_path / "model")
    path = write_csv(tmp_path / "in.csv", RECORDS[150:])
    result = cli("run", path, "--target", "y", "--init", tmp_path / "model", "--json")
    assert_fits(result.final, RECORDS)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_checkpoints_and_exits_with_0(grow, state, tmp_path, number):
    options = ("--state", state, "--save", tmp_path / "model", "--checkpoint-every", "1h")
    with daemon("run", "-", "--target", "y", "--json", "--every", "20ms", *options) as process:
        process.stdin.write(grow(100).read_text())
        process.stdin.flush()
        snapshot_with(process, rows=100)
        process.send_signal(number)
        assert process.wait(5) == 0
        assert '"final":true' in process.stdout.readlines()[-1]
    assert checkpointed(state) == sr.load(tmp_path / "model").n == 100


def test_a_closed_pipe_ends_a_run_quietly():
    with daemon("demo", "--json", "--every", "20ms", stdin=subprocess.DEVNULL) as process:
        snapshot_with(process, rows=1)
        process.stdout.close()
        assert process.wait(5) == 0
        assert "rror" not in process.stderr.read()


def test_a_restart_without_the_unit_of_its_times_reads_them_as_before(tmp_path):
    records = [record | {"day": 19_000 + i} for i, record in enumerate(rows(200))]
    source, unit = tmp_path / "rows.csv", ("--time-format", "days")
    timed = "--time", "day", "--half-life", "20d"
    run(write_csv(source, records[:100]), *timed, *unit, "--state", tmp_path / "state")
    resumed = run(write_csv(source, records), *timed, "--state", tmp_path / "state").final
    assert resumed["weights"] == pytest.approx(run(source, *timed, *unit).final["weights"])
