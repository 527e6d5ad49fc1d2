"""`streamreg run --spark` on files, and what it refuses."""

import json
import math

import pytest
from msgspec import to_builtins

import streamreg as sr
from tests.engine.running import assert_fits, cli, read_jsonl, rows, run, write_csv, write_jsonl
from tests.spark.cluster import MASTER

ON_SPARK = ("--spark", MASTER)


def test_files_give_the_single_process_fit_and_resume(spark, tmp_path):
    records = rows(900)
    paths = [
        write_csv(tmp_path / "first.csv", [*records[:300], "1,oops,3"]),
        write_jsonl(tmp_path / "second.jsonl", records[300:600]),
    ]
    state = ("--state", tmp_path / "state")
    first = run(*paths, *ON_SPARK, *state, "--dead-letters", tmp_path / "dead.jsonl").final
    assert_fits(first, records[:600])
    assert first["rejected_by_reason"] == run(*paths).final["rejected_by_reason"] != {}
    assert [letter["line"] for letter in read_jsonl(tmp_path / "dead.jsonl")] == [302]

    write_jsonl(paths[1], records[300:800])
    assert_fits(run(*paths, *ON_SPARK, *state, "--save", tmp_path / "m").final, records[:800])
    assert json.loads(cli("summary", tmp_path / "m", "--json").out)["n"] == 800
    write_jsonl(paths[1], records[300:])
    assert_fits(run(*paths, *state).final, records)


def test_absorbed_keys_that_span_the_tasks_give_the_single_process_fit(spark, tmp_path):
    records = [record | {"shop": f"s{i % 7}"} for i, record in enumerate(rows(600))]
    paths = [write_csv(tmp_path / f"{k}.csv", records[k : k + 300]) for k in (0, 300)]
    found = []
    for options in ON_SPARK, ():
        final = run(*paths, *options, "--absorb", "shop", "--save", tmp_path / "m").final
        assert final["keys"]["count"] == 7
        [summary] = cli("summary", tmp_path / "m", "--json", "--cov", "cluster").snapshots
        found.append([*summary["coef"], *summary["stderr"]])
    assert found[0] == pytest.approx(found[1], rel=1e-9)


def test_the_guard_on_values_sees_the_rows_of_all_tasks(spark, tmp_path):
    records = rows(600)
    records[100]["y"], records[150]["a"], records[450]["a"] = 1e12, -200, -200
    paths = [write_csv(tmp_path / f"{k}.csv", records[k : k + 300]) for k in (0, 300)]
    assert run(*paths, *ON_SPARK).fails(2, "0.csv line 152: a is -200")
    assert "0.csv line 102: y is 1e+12" in run(*paths, *ON_SPARK, "--missing-values=none").err
    final = run(*paths, *ON_SPARK, "--missing-values=-200", "--wild", "reject").final
    assert_fits(final, [record for k, record in enumerate(records) if k not in (100, 150, 450)])


def test_a_task_that_fails_gives_one_line(spark, tmp_path):
    good = write_csv(tmp_path / "good.csv", rows(50))
    (tmp_path / "other.csv").write_text("a,c,y\n1,2,3\n")
    assert run(good, tmp_path / "other.csv", *ON_SPARK).fails(2, "other.csv has no column 'b'")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--model", "lms"], "LMS depends on the order"),
        (["--window", "100"], "a window depends on the order"),
        (["--half-life", "100"], "give it in time"),
        (["--model", "adaptive"], "depends on the order"),
        (["--lags", "2"], "lags depend on the order"),
    ],
)
def test_what_cannot_be_merged_is_refused_before_spark_starts(tmp_path, options, reason):
    source = write_csv(tmp_path / "rows.csv", rows(5))
    assert run(source, *ON_SPARK, *options).fails(2, "cannot be merged exactly", reason)


def test_a_pipe_is_refused():
    assert run("-", *ON_SPARK).fails(2, "cannot read a pipe")


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setattr("streamreg.spark.session.find_spec", lambda name: None)
    assert run(write_csv(tmp_path / "rows.csv", rows(5)), *ON_SPARK).fails(2, "streamreg[spark]")


def test_a_users_function_runs_on_the_executors(spark, tmp_path):
    records = rows(200)
    paths = [write_csv(tmp_path / f"{k}.csv", records[k::2]) for k in range(2)]
    model = sr.features.Function(lambda x: x | {"ab": x["a"] * x["b"]}) | sr.LinearRegression()
    final = sr.run(model, *paths, target="y", features="a,b", spark=MASTER)
    expected = [record | {"ab": record["a"] * record["b"]} for record in records]
    assert_fits(to_builtins(final), expected, ["a", "b", "ab"])
    assert model.n == 200


def test_terms_join_a_pipeline_of_ones_own_once(spark, tmp_path):
    records = [r | {"y": math.exp(r["y"]), "zone": "ns"[i % 2]} for i, r in enumerate(rows(60))]
    model = sr.features.Function(lambda x: x) | sr.LinearRegression()
    options = {"target": "log(y)", "features": "a,b^2,a*zone", "spark": MASTER}
    final = sr.run(model, write_csv(tmp_path / "in.csv", records), **options)
    alone = sr.features.Function(lambda x: x) | sr.LinearRegression()
    sr.run(alone, tmp_path / "in.csv", **options | {"spark": None})
    assert (final.rows, repr(model)) == (60, repr(alone))
    assert final.weights == pytest.approx(alone.weights)
