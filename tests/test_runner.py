"""`streamreg.run`, with models and steps of a user's own."""

import asyncio
import io
import json
import logging
import math
import random
import re
import signal
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from datetime import timedelta

import numpy as np
import pytest
from msgspec import to_builtins
from river import compose, forest, linear_model, neighbors, preprocessing, tree

import streamreg as sr
from streamreg.errors import UsageError
from streamreg.features import Function
from tests.engine import own_models as own
from tests.engine.running import (
    assert_fits,
    batch_fit,
    cli,
    daemon,
    read_jsonl,
    rows,
    run,
    snapshot_with,
    write_csv,
)

RECORDS = rows(300)
ZONED = [r | {"zone": "ns"[i % 2], "y": r["y"] + 5 * (i % 2)} for i, r in enumerate(RECORDS)]
AB = {"target": "y", "features": ["a", "b"]}
OWN = "tests.engine.own_models:"


@pytest.fixture
def source(tmp_path):
    return write_csv(tmp_path / "in.csv", RECORDS)


def assert_has_the_steps_fit(snapshot, records):
    assert_fits(to_builtins(snapshot), own.with_those_features(records), own.FEATURES)


def looped(model, records, columns="ab"):
    """River's own test-then-train errors."""
    errors = []
    for record in records:
        x = {name: record[name] for name in columns}
        errors.append(record["y"] - (model.predict_one(x) or 0.0))
        model.learn_one(x, record["y"])
    return np.array(errors)


def test_a_model_learns_in_place_and_the_final_snapshot_is_returned(source):
    model, seen = sr.LinearRegression(), []
    final = sr.run(model, source, **AB, on_snapshot=seen.append)
    assert_fits(to_builtins(final), RECORDS)
    assert (model.weights, seen[-1]) == (final.weights, final)


@pytest.mark.parametrize("span", ["90s", timedelta(seconds=90), np.timedelta64(90_000, "ms")])
def test_options_are_text_or_python_values(tmp_path, span):
    timed = [
        {"a, b": r["a"], "b": r["b"], "y": r["y"], "t": 1.7e9 + i} for i, r in enumerate(RECORDS)
    ]
    path = tmp_path / "with space.jsonl"
    path.write_text("\n".join(map(json.dumps, timed)))
    out = tmp_path / "with space.csv"
    options = {"features": ["a, b", "beta"], "rename": {"beta": "b"}, "predictions": out}
    final = sr.run("ols", path, target="y", time="t", window=span, http=False, **options)
    np.testing.assert_allclose(list(final.weights.values()), batch_fit(RECORDS[-90:])[1:])
    assert len(out.read_text().splitlines()) == 301


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (None, {"half_lif": 5}, "Did you mean 'half_life'"),
        (None, {"window": -1}, "--window is '-1'"),
        (object(), {}, "expected one with learn_one"),
        ("no.such:model", {}, "ModuleNotFoundError"),
        (sr.LinearRegression(half_life=9), {"half_life": 5}, "is 5, but 9 in the model"),
        (sr.LinearRegression(half_life="1h"), {}, "needs --time"),
        (sr.PerKey(sr.LinearRegression()), {}, "--key COLUMN"),
        (sr.MultiTargetRegression(), {}, "takes several"),
        (own.a_tree(), {"save": "m"}, "allow_pickle"),
        (own.a_tree(), {"key": "a"}, "--key does not work"),
        (own.a_tree(), {"poly": 2}, "--poly is 2"),
        (neighbors.KNNRegressor(), {"weight": "a"}, "--weight does not work"),
        (Function(lambda x: x) | own.a_tree(), {"save": "m", "allow_pickle": True}, "be pickled"),
    ],
)
def test_what_cannot_work_is_refused_at_once(source, monkeypatch, model, options, message):
    monkeypatch.chdir(source.parent)
    with pytest.raises(UsageError, match=message):
        sr.run(model, source, **AB, **options)


def test_own_steps_resume_into_the_given_model_and_no_code_is_stored(tmp_path):
    path, state = write_csv(tmp_path / "in.csv", RECORDS[:100]), tmp_path / "state"
    sr.run(own.with_steps(), path, **AB, state=state)
    assert b"own_models" not in (state / "checkpoint").read_bytes()
    model = own.with_steps()
    final = sr.run(model, write_csv(path, RECORDS), **AB, state=state)
    assert_has_the_steps_fit(final, RECORDS)
    assert (model.n, model.weights) == (300, final.weights)
    for other in (
        sr.LinearRegression(),
        Function(own.add_product) | own.Cube("b") | sr.LinearRegression(),
    ):
        with pytest.raises(UsageError, match="Give the same model"):
            sr.run(other, path, **AB, state=state)
    assert run(path, "--state", state).fails(2, "Function(add_product)", "--model")


def test_a_saved_model_with_own_steps_is_shown_without_them_and_predicts_with_them(
    source, tmp_path
):
    saved, named = tmp_path / "model", ("--model", OWN + "with_steps")
    final = run(source, *named, "--save", saved).final
    assert_fits(final, features := own.with_those_features(RECORDS), own.FEATURES)
    assert "cube" in cli("summary", saved).out
    assert cli("predict", saved, source).fails(2, "holds none of your code")
    expected = batch_fit(features, own.FEATURES) @ [1, *(features[0][n] for n in own.FEATURES)]
    assert cli("predict", saved, source, *named, "--json").snapshots[0][
        "prediction"
    ] == pytest.approx(expected)
    assert cli("report", saved, source, *named, "-o", tmp_path / "report.html").code == 0
    first = {"a": RECORDS[0]["a"], "b": RECORDS[0]["b"]}
    assert sr.load(saved, own.with_steps()).predict_one(first) == pytest.approx(expected)
    with pytest.raises(ValueError, match="not saved"):
        sr.load(saved).predict_one(first)
    assert run(source, *named, "--init", saved).final["rows"] == 600


def test_a_row_that_a_function_fails_on_costs_no_other(source, tmp_path):
    dead = tmp_path / "dead.jsonl"
    final = sr.run(Function(own.log_of_a) | sr.LinearRegression(), source, **AB, dead_letters=dead)
    good = [r | {"log a": math.log(r["a"])} for r in RECORDS if r["a"] > 0]
    assert_fits(to_builtins(final), good, ["log a", "b"])
    assert len(letters := read_jsonl(dead)) == 300 - len(good)
    assert "log_of_a" in letters[0]["detail"]


@pytest.mark.parametrize("make", [sr.LinearRegression, own.with_steps])
def test_text_columns_and_keys_are_added_to_a_model_and_resume_with_it(tmp_path, make):
    options = {"target": "y", "features": "a,b,zone", "key": "site", "state": tmp_path / "state"}
    records = [r | {"site": i % 3} for i, r in enumerate(ZONED)]
    for count in 100, 300:
        final = sr.run(make(), write_csv(tmp_path / "in.csv", records[:count]), **options)
    columns = [*(own.FEATURES if make is own.with_steps else "ab"), "south"]
    dummies = [r | {"south": r["zone"] == "s"} for r in own.with_those_features(records)]
    assert (final.rows, final.keys.count) == (300, 3)
    south = final.weights["zone=s"] - final.weights["zone=n"]
    assert south == pytest.approx(batch_fit(dummies, columns)[-1])


@pytest.mark.parametrize("make", [sr.LinearRegression, own.with_steps])
def test_a_model_that_has_learned_goes_on_and_names_its_features(tmp_path, make):
    model = make()
    for record in RECORDS[:100]:
        model.learn_one({"a": record["a"], "b": record["b"]}, record["y"])
    later = [r | {"other": i} for i, r in enumerate(RECORDS[100:])]
    final = sr.run(model, write_csv(tmp_path / "in.csv", later), target="y")
    features = own.FEATURES if make is own.with_steps else "ab"
    assert_fits(to_builtins(final), own.with_those_features(RECORDS), features)


def test_a_step_sees_the_time_of_rows_that_are_learned_predicted_or_wait_for_a_label(tmp_path):
    timed = [
        r | {"id": i, "t": 1.7e9 + i, "age": i, "y": r["y"] + i} for i, r in enumerate(RECORDS)
    ]
    path, saved = write_csv(tmp_path / "in.csv", timed), tmp_path / "model"
    labels = write_csv(tmp_path / "labels.csv", [{"id": r["id"], "y": r["y"]} for r in timed])
    for late in {}, {"labels": labels, "id": "id"}:
        final = sr.run(own.with_age(), path, **AB, time="t", save=saved, **late)
        assert_fits(to_builtins(final), timed, ["a", "b", "age"])
    last = cli("predict", saved, path, "--model", OWN + "with_age", "--json").snapshots[-1]
    fit = batch_fit(timed, ["a", "b", "age"])
    assert last["prediction"] == pytest.approx(fit @ [1, timed[-1]["a"], timed[-1]["b"], 299])


RIVERS = {
    "tree": own.a_tree,
    "forest": lambda: forest.ARFRegressor(n_models=2, seed=0),
    "neighbours": lambda: neighbors.KNNRegressor(engine=neighbors.LazySearch(20)),
    "linear": linear_model.LinearRegression,
    "pipeline": lambda: preprocessing.StandardScaler() | linear_model.LinearRegression(),
    "ours last": lambda: preprocessing.StandardScaler() | sr.LinearRegression(),
}


@pytest.mark.parametrize("make", RIVERS.values(), ids=RIVERS)
def test_a_river_model_resumes_to_the_result_of_rivers_own_loop(tmp_path, make):
    options = {**AB, "state": tmp_path / "state", "allow_pickle": True}
    for count in 100, 300:
        final = sr.run(model := make(), write_csv(tmp_path / "in.csv", RECORDS[:count]), **options)
    errors = looped(reference := make(), RECORDS)[20:]
    assert (final.rows, final.total.rmse) == (300, pytest.approx(np.sqrt(np.mean(errors**2))))
    assert model.predict_one({"a": 1, "b": 2}) == reference.predict_one({"a": 1, "b": 2})
    assert cli("summary", tmp_path / "state").code == 0
    *_, last = sr.evaluate(make(), sr.iter_file(tmp_path / "in.csv", **AB))
    assert last.total.rmse == pytest.approx(final.total.rmse)


def test_merge_refuses_rivers_models(tmp_path):
    for name, records in ("one", RECORDS[:9]), ("two", RECORDS[9:18]):
        source = write_csv(tmp_path / f"{name}.csv", records)
        sr.run(own.a_tree(), source, **AB, save=tmp_path / name, allow_pickle=True)
    result = cli("merge", tmp_path / "one", tmp_path / "two", "--save", tmp_path / "both")
    assert result.fails(2, "river's models depends on the order")


def test_a_pickle_is_opened_only_when_that_is_allowed_and_the_model_is_the_same(source, tmp_path):
    saved, named = tmp_path / "model", ("--model", OWN + "a_tree")
    assert run(source, *named, "--allow-pickle", "--save", saved).final["rows"] == 300
    assert cli("predict", saved, source, *named).fails(2, "--allow-pickle")
    looped(reference := own.a_tree(), RECORDS)
    first = cli("predict", saved, source, *named, "--allow-pickle", "--json").snapshots[0]
    assert first["prediction"] == reference.predict_one({n: RECORDS[0][n] for n in "ab"})
    with pytest.raises(UsageError, match="Give the same model"):
        sr.load(saved, tree.HoeffdingTreeRegressor(grace_period=51), allow_pickle=True)


def test_text_reaches_a_river_model_as_text_if_it_takes_text_and_otherwise_one_hot(tmp_path):
    path = write_csv(tmp_path / "in.csv", ZONED)

    def encoding():
        encoder = compose.Select("zone") | preprocessing.OneHotEncoder()
        return (encoder + compose.Select("a")) | linear_model.LinearRegression()

    sr.run(model := encoding(), path, target="y", features="a,zone")
    looped(reference := encoding(), ZONED, ["a", "zone"])
    assert model[-1].weights == pytest.approx(reference[-1].weights)
    final = sr.run(linear_model.LinearRegression(), path, target="y", features="a,zone")
    assert sorted(final.weights.values()) == pytest.approx(sorted(reference[-1].weights.values()))


def test_a_row_that_a_river_model_fails_on_costs_no_other_and_none_counts_twice(source):
    def make():
        return compose.FuncTransformer(own.log_of_a) | linear_model.LinearRegression()

    final = sr.run(model := make(), source, **AB)
    looped(reference := make(), good := [r for r in RECORDS if r["a"] > 0])
    assert (final.rows, final.rejected) == (len(good), 300 - len(good))
    assert model[-1].weights == reference[-1].weights


@pytest.mark.parametrize("make", [own.with_steps, own.a_tree])
def test_it_serves_from_a_thread_until_it_is_stopped(cluster, tmp_path, caplog, make):
    caplog.set_level(logging.INFO, "streamreg")
    cluster.produce(topic := cluster.topic(), RECORDS)
    stop, learned, model = threading.Event(), threading.Event(), make()
    options = {"state": tmp_path, "allow_pickle": True, "http": 0, "every": "20ms", "stop": stop}
    options["on_snapshot"] = lambda snapshot: snapshot.rows == 300 and learned.set()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sr.run, model, cluster.url(topic), **AB, **options)
        try:
            assert learned.wait(30)
            url = re.search(r"http://\S+", caplog.text)[0]
            answer = json.load(urllib.request.urlopen(url + "predict", b'{"a": 1, "b": 2}'))
            for page in "metrics", "dashboard.json":
                assert urllib.request.urlopen(url + page).status == 200
        finally:
            stop.set()
    assert answer["prediction"] == pytest.approx(model.predict_one({"a": 1.0, "b": 2.0}))
    assert running.result().rows == sr.load(tmp_path / "checkpoint").n == 300


def test_in_a_notebook_an_interrupt_ends_the_run_and_leaves_the_handlers_as_they_were(cluster):
    cluster.produce(topic := cluster.topic(), RECORDS)

    async def cell():
        before = signal.getsignal(signal.SIGINT)
        final = sr.run(
            own.with_steps(),
            cluster.url(topic),
            **AB,
            json=True,
            http=0,
            every="20ms",
            on_snapshot=lambda s: s.rows == 300 and signal.raise_signal(signal.SIGINT),
        )
        assert signal.getsignal(signal.SIGINT) is before
        return final

    with redirect_stdout(io.StringIO()) as out:
        assert_has_the_steps_fit(asyncio.run(cell()), RECORDS)
    assert json.loads(out.getvalue().splitlines()[-1])["final"]


@pytest.mark.parametrize("name", ["with_steps", "a_tree"])
def test_own_steps_and_a_river_tree_survive_kill_9(broker, tmp_path, name):
    records, chance, topic = rows(12_000), random.Random(0), broker.topic()
    own_model = ("--model", OWN + name, "--allow-pickle", "--state", tmp_path)
    command = ("run", broker.url(topic), "--target", "y", "--features", "a,b", "--json", *own_model)
    for sent in range(0, len(records), 3000):
        with daemon(*command, "--every", "2ms", "--checkpoint-every", "2ms") as process:
            broker.produce(topic, records[sent : sent + 3000])
            snapshot_with(process, rows=sent + chance.randint(1, 2000))
    assert sr.load(tmp_path / "checkpoint").n > 0
    model = getattr(own, name)()
    final = sr.run(
        model, broker.url(topic), **AB, state=tmp_path, allow_pickle=True, until_end=True
    )
    if name == "with_steps":
        assert_has_the_steps_fit(final, records)
    else:
        errors = looped(reference := own.a_tree(), records)[20:]
        assert (final.rows, final.total.rmse) == (
            12_000,
            pytest.approx(np.sqrt(np.mean(errors**2))),
        )
        assert model.predict_one({"a": 1, "b": 2}) == reference.predict_one({"a": 1, "b": 2})


@pytest.mark.parametrize("in_topic", [False, True])
def test_the_iterators_give_each_rows_key_to_a_loop_and_to_evaluate(cluster, tmp_path, in_topic):
    def stream():
        if in_topic:
            return sr.iter_kafka(cluster.url(topic), **AB, key="zone", until_end=True)
        return sr.iter_file(write_csv(tmp_path / "in.csv", ZONED), **AB, key="zone")

    cluster.produce(topic := cluster.topic(), ZONED)
    by_row, by_block = sr.PerKey(sr.LinearRegression()), sr.PerKey(sr.LinearRegression())
    for x, y, more in stream():
        by_row.learn_one(x, y, **more)
    *_, last = sr.evaluate(by_block, stream())
    assert last.keys.count == 2
    for model in by_row, by_block:
        np.testing.assert_allclose(model.models["s"].coef, batch_fit(ZONED[1::2])[1:])


def test_a_pipeline_gets_each_term_once_and_one_transform_of_its_target(tmp_path):
    model, options = Function(own.add_product) | sr.LinearRegression(), {"features": "a,b^2"}
    below_zero = write_csv(tmp_path / "bad.csv", [row | {"y": -1} for row in RECORDS[:5]])
    with pytest.raises(sr.errors.StreamregError):
        sr.run(model, below_zero, target="log(y)", **options)
    source = write_csv(tmp_path / "in.csv", [row | {"y": math.exp(row["y"])} for row in RECORDS])
    final = sr.run(model, source, target="log(y)", **options)
    squared = [row | {"b^2": row["b"] ** 2} for row in own.with_those_features(RECORDS)]
    assert_fits(to_builtins(final), squared, ("a", "ab", "b^2"))
    with pytest.raises(UsageError, match="one TransformTarget"):
        sr.run(sr.features.TransformTarget("sqrt") | sr.LMS(), source, target="log(y)", **options)
