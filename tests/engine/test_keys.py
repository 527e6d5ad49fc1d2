import json

import numpy as np
import pytest

import streamreg as sr
from tests.engine.running import batch_fit, cli, read_jsonl, rows, run, write_csv
from tests.web.serving import served


def keyed(count, seed=0):
    """Site s1 has its own slope, and s2 is the noisiest."""
    records = rows(count, seed)
    for i, record in enumerate(records):
        record["y"] += (i % 3 == 1) * 5 * record["a"] + (i % 3 == 2) * 9 * (i % 2)
        record["site"] = f"s{i % 3}"
    return records


def of(records, site):
    return [record for record in records if record["site"] == site]


def test_a_run_resumes_with_each_key_fitted_to_its_own_rows(tmp_path):
    records, state = keyed(600), tmp_path / "state"
    for name, part in ("1.csv", records[:250]), ("2.csv", records[250:]):
        final = run(write_csv(tmp_path / name, part), "--key", "site", "--state", state).final
    assert (final["rows"], final["keys"]["count"]) == (600, 3)
    assert final["keys"]["worst"][0] | {"rmse": 0} == {"key": "s2", "rmse": 0, "rows": 200}
    for options, own in (["--key", "s1"], of(records, "s1")), ([], records):
        summary = json.loads(cli("summary", state, "--json", *options).out)
        np.testing.assert_allclose(summary["coef"], batch_fit(own))
    assert cli("summary", state, "--key", "s11").fails(2, "no key 's11'", "'s1'")
    assert run(tmp_path / "2.csv", "--state", state).fails(2, "--key", "site")


def test_the_kafka_key_can_be_the_key(cluster, tmp_path):
    records, topic = keyed(90), cluster.topic()
    cluster.produce(topic, records, keys=[r["site"].encode() for r in records])
    run(cluster.url(topic), "--key", "kafka.key", "--until-end", "--save", tmp_path / "m")
    model = sr.load(tmp_path / "m").models["s1"]
    np.testing.assert_allclose([model.intercept, *model.coef], batch_fit(of(records, "s1")))
    asked = write_csv(tmp_path / "asked.csv", [{"a": 1, "b": 0, "site": "s1"}])
    predicted = json.loads(cli("predict", tmp_path / "m", asked, "--key", "site", "--json").out)
    assert predicted["prediction"] == pytest.approx(model.predict_one({"a": 1, "b": 0}))


def test_predict_uses_each_rows_key_and_the_pool_for_a_new_one(tmp_path):
    records = keyed(300)
    run(write_csv(tmp_path / "in.csv", records), "--key", "site", "--save", tmp_path / "m")
    asked = write_csv(tmp_path / "q.csv", [{"a": 1, "b": 0, "site": s} for s in ("s1", "new")])
    result = cli("predict", tmp_path / "m", asked, "--json", "--interval", 0.9)
    expected = [batch_fit(own) @ [1, 1, 0] for own in (of(records, "s1"), records)]
    assert [line["prediction"] for line in result.snapshots] == pytest.approx(expected)
    own, pooled = (line["high"] - line["low"] for line in result.snapshots)
    assert own < pooled / 2


def test_a_model_from_python_with_numbers_for_keys_finds_them_in_a_file(tmp_path):
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many({"a": np.arange(40)}, np.arange(40) * (np.arange(40) % 2), key=[6, 7] * 20)
    sr.save(model, tmp_path / "m")
    asked = write_csv(tmp_path / "q.csv", [{"a": 100, "site": 7}])
    assert cli("predict", tmp_path / "m", asked).fails(2, "--key")
    result = cli("predict", tmp_path / "m", asked, "--key", "site", "--json")
    assert result.snapshots[0]["prediction"] == pytest.approx(100)


def test_http_predict_takes_the_key_from_each_row():
    records = keyed(300)
    with served(records, key="site") as site:
        answer = site.predict([{"a": 1, "b": 0, "site": key} for key in ("s1", "new")]).json
        expected = [batch_fit(own) @ [1, 1, 0] for own in (of(records, "s1"), records)]
        assert answer["prediction"] == pytest.approx(expected)
        assert site.predict({"a": 1, "b": 0}).status == 422
        assert site.predict({"a": 1, "b": 0}, "?key=s1").json["prediction"] == pytest.approx(
            expected[0]
        )


def test_keys_past_the_limit_are_counted_logged_and_learned_by_the_pool(tmp_path):
    result = run(write_csv(tmp_path / "in.csv", keyed(90)), "--key", "site", "--max-keys", 2)
    assert (result.final["rows"], result.final["keys"]["overflow"]) == (90, 30)
    assert "room for 2 keys" in result.err


def test_keys_expire_when_asked(tmp_path):
    records = [record | {"site": f"s{i // 50}"} for i, record in enumerate(rows(200))]
    final = run(write_csv(tmp_path / "in.csv", records), "--key", "site", "--key-expiry", 60).final
    assert (final["keys"]["count"], final["keys"]["expired"]) == (2, 2)


@pytest.mark.parametrize("model", ["ols", "lms", "adaptive"])
def test_every_command_takes_every_kind_of_keyed_model(model, tmp_path):
    records = [record | {"sky": "ab"[i % 2]} for i, record in enumerate(keyed(300))]
    records[7]["site"], records[8]["y"] = "", ""
    source, saved, out = (
        write_csv(tmp_path / "in.csv", records),
        tmp_path / "m",
        tmp_path / "o.jsonl",
    )
    options = ["--features", "a,b,sky", "--key", "site", "--model", model, "--predictions", out]
    result = cli("run", source, "--target", "y", *options, "--save", saved)
    assert "298 rows learned, 1 rejected, 1 unlabelled" in result.out
    assert "worst of 3 keys" in result.out
    assert [line["key"] for line in read_jsonl(out)[:2]] == ["s0", "s1"]
    assert "sky=b" in cli("summary", saved, "--key", "s0").out
    assert len(cli("predict", saved, source).out.splitlines()) == 301
    if model == "ols":
        assert cli("report", saved, source, "-o", tmp_path / "r.html").code == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--key", "site", "--lags", 2], "--lags"),
        (["--key", "y"], "both the target"),
        (["--max-keys", 5], "needs --key"),
        (["--key", "site", "--key-expiry", "1h"], "needs --time"),
        (["--key", "sight"], "no column 'sight'"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, words, tmp_path):
    assert run(write_csv(tmp_path / "in.csv", keyed(9)), *options).fails(2, words)


def test_summary_shows_a_model_whose_keys_are_too_new_to_be_scored(tmp_path):
    source = write_csv(tmp_path / "in.csv", [row | {"k": i} for i, row in enumerate(rows(9))])
    assert run(source, "--key", "k", "--save", tmp_path / "model").final["keys"]["worst"] == []
    result = cli("summary", tmp_path / "model")
    assert (result.code, "Pooled over all the keys" in result.out) == (0, True)
