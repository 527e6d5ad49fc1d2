"""`--absorb`, and the keyed options of `summary`."""

import csv
import io

import numpy as np
import pytest
import statsmodels.api as sm

import streamreg as sr
from streamreg.features import Polynomial
from tests.engine.running import cli, read_jsonl, rows, run, write_csv
from tests.web.serving import served


def shops(count, seed=0):
    """Each shop's effect goes with its level of `a`, which misleads a fit without them."""
    records = rows(count, seed)
    for i, record in enumerate(records):
        record |= {"a": record["a"] + i % 7, "y": record["y"] - 3 * (i % 7), "shop": f"s{i % 7}"}
    return records


def with_dummies(records, **options):
    design = [[r["a"], r["b"], *(r["shop"] == f"s{k}" for k in range(7))] for r in records]
    return sm.OLS([r["y"] for r in records], np.array(design, dtype=float)).fit(**options)


def by_shop(records):
    return {"cov_type": "cluster", "cov_kwds": {"groups": [int(r["shop"][1]) for r in records]}}


def assert_fits(weights, records):
    assert [weights["a"], weights["b"]] == pytest.approx(with_dummies(records).params[:2], 1e-9)


def summary(path, *options):
    result = cli("summary", path, "--json", *options)
    assert result.code == 0, result.err
    return result.snapshots


@pytest.fixture
def saved(tmp_path):
    run(write_csv(tmp_path / "in.csv", shops(300)), "--absorb", "shop", "--save", tmp_path / "m")
    return tmp_path / "m"


def test_a_run_resumes_with_the_fit_and_errors_of_dummies(tmp_path):
    records, state = shops(600), tmp_path / "state"
    for name, part in ("1.csv", records[:250]), ("2.csv", records[250:]):
        final = run(write_csv(tmp_path / name, part), "--absorb", "shop", "--state", state).final
    assert (final["rows"], final["keys"]["count"]) == (600, 7)
    assert_fits(final["weights"], records)
    assert final["total"]["rmse"] < 1.2
    for cov, options in ("classical", {}), ("cluster", by_shop(records)):
        [found], oracle = summary(state, "--cov", cov), with_dummies(records, **options)
        assert found["stderr"][1:] == pytest.approx(oracle.bse[:2], 1e-9)
        assert found["df_resid"] == oracle.df_resid
    assert run(tmp_path / "2.csv", "--state", state).fails(2, "--absorb", "shop")
    assert run(tmp_path / "2.csv", "--state", state, "--key", "shop").fails(2, "--absorb COLUMN")


def test_the_column_is_no_feature_and_a_row_without_it_is_rejected(tmp_path):
    records = [record | {"shop": int(record["shop"][1])} for record in shops(100)]
    records[50]["shop"] = ""
    options = ["--absorb", "shop", "--json", "--predictions", tmp_path / "p.jsonl"]
    final = cli("run", write_csv(tmp_path / "in.csv", records), "--target", "y", *options).final
    assert (list(final["weights"]), final["rejected"]) == (["a", "b"], 1)
    assert read_jsonl(tmp_path / "p.jsonl")[-1]["key"] == "1"


def test_predict_and_report_read_each_rows_key(saved, tmp_path):
    asked = [{"a": 1, "b": 0, "shop": shop} for shop in ("s6", "new")]
    result = cli(
        "predict", saved, write_csv(tmp_path / "q.csv", asked), "--json", "--interval", 0.9
    )
    known, new = result.snapshots
    oracle = with_dummies(shops(300)).get_prediction([1, *[0] * 7, 1])
    assert [known["low"], known["high"]] == pytest.approx(oracle.conf_int(True, 0.1)[0])
    assert new["high"] - new["low"] > 5 * (known["high"] - known["low"])
    assert cli("report", saved, tmp_path / "in.csv", "-o", tmp_path / "r.html").code == 0
    assert "7 keys" in (tmp_path / "r.html").read_text()


def test_http_predict_takes_the_key_from_each_row():
    records = shops(300)
    with served(records, absorb="shop") as server:
        answer = server.predict({"a": 1, "b": 0, "shop": "s6"}).json
    assert answer["prediction"] == pytest.approx(with_dummies(records).params[[0, -1]].sum())


def test_merge_and_init_join_the_shops_of_two_runs(saved, tmp_path):
    more = shops(200, seed=1)
    run(write_csv(tmp_path / "2.csv", more), "--absorb", "shop", "--save", tmp_path / "n")
    assert cli("merge", saved, tmp_path / "n", "-o", tmp_path / "both").code == 0
    assert_fits(sr.load(tmp_path / "both").weights, shops(300) + more)
    assert_fits(run(tmp_path / "2.csv", "--init", saved).final["weights"], shops(300) + more)
    run(tmp_path / "2.csv", "--key", "shop", "--save", tmp_path / "k")
    assert cli("merge", saved, tmp_path / "k", "-o", tmp_path / "x").fails(2, "--absorb")


def test_late_labels_find_their_rows_keys(tmp_path):
    records = [record | {"id": i} for i, record in enumerate(shops(300))]
    inputs = write_csv(tmp_path / "x.csv", [{k: r[k] for k in r if k != "y"} for r in records])
    labels = write_csv(tmp_path / "y.csv", [{"id": r["id"], "y": r["y"]} for r in records[::-1]])
    final = run(inputs, "--labels", labels, "--id", "id", "--absorb", "shop").final
    assert_fits(final["weights"], records)


@pytest.mark.parametrize(
    ("model", "option"),
    [(sr.FixedEffects(), "key"), (sr.FixedEffects(), "absorb"), (sr.LinearRegression(), "absorb")],
)
def test_run_from_python_absorbs(model, option, tmp_path):
    path = write_csv(tmp_path / "in.csv", shops(100))
    snapshot = sr.run(Polynomial(1) | model.clone(), path, target="y", **{option: "shop"})
    assert_fits(snapshot.weights, shops(100))


def test_a_model_from_python_with_numbers_for_keys_finds_them_in_a_file(tmp_path):
    model = sr.FixedEffects()
    model.learn_many({"a": [0, 1, 0, 1]}, [0, 1, 10, 11], key=[6, 6, 7, 7])
    sr.save(model, tmp_path / "m")
    asked = write_csv(tmp_path / "q.csv", [{"a": 2, "shop": 7}])
    assert cli("predict", tmp_path / "m", asked).fails(2, "--key")
    result = cli("predict", tmp_path / "m", asked, "--key", "shop", "--json")
    assert result.snapshots[0]["prediction"] == pytest.approx(12)


@pytest.mark.parametrize(
    "options",
    [
        ["--key", "shop"],
        ["--window", 50],
        ["--model", "lms"],
        ["--no-intercept"],
        ["--max-keys", 5],
    ],
    ids=str,
)
def test_options_that_do_not_go_with_it_are_refused(options, tmp_path):
    path = write_csv(tmp_path / "in.csv", shops(5))
    assert run(path, "--absorb", "shop", *options).fails(2, options[0])


def test_summary_clusters_the_pooled_model_of_a_run_by_key(tmp_path):
    records = shops(300)
    run(write_csv(tmp_path / "in.csv", records), "--key", "shop", "--save", tmp_path / "m")
    design = [[1, r["a"], r["b"]] for r in records]
    oracle = sm.OLS([r["y"] for r in records], design).fit(**by_shop(records))
    assert summary(tmp_path / "m", "--cov", "cluster")[0]["stderr"] == pytest.approx(oracle.bse)
    run(tmp_path / "in.csv", "--save", tmp_path / "plain")
    assert cli("summary", tmp_path / "plain", "--cov", "cluster").fails(2, "cluster", "key")
    assert cli("summary", tmp_path / "plain", "--keys").fails(2, "--keys")


def test_summary_lists_every_key_and_their_text_stays_text(tmp_path):
    names = ["=1+1", "007", 'say "a,b"', "two\nlines"]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["@x", "y", "shop"])
        writer.writerows([i, -(i % 4) * i, names[i % 4]] for i in range(80))
    cli("run", tmp_path / "in.csv", "--target", "y", "--key", "shop", "--save", tmp_path / "m")
    table = list(csv.DictReader(io.StringIO(cli("summary", tmp_path / "m", "--keys").out)))
    assert [row["key"] for row in table] == ["'=1+1", *names[1:]]
    assert [float(row["'@x"]) for row in table] == pytest.approx([0, -1, -2, -3])
    assert [(row["key"], row["rows"]) for row in summary(tmp_path / "m", "--keys")] == [
        (name, 20) for name in names
    ]


def test_summary_lists_the_absorbed_effects(saved):
    oracle, table = with_dummies(shops(300)), summary(saved, "--keys")
    assert [row["intercept"] for row in table] == pytest.approx(oracle.params[2:])
    assert [row["stderr_intercept"] for row in table] == pytest.approx(oracle.bse[2:])
    assert cli("summary", saved, "--key", "s1").fails(2, "--keys")


def test_a_topic_absorbs_its_records_keys(cluster):
    records, topic = shops(140), cluster.topic()
    cluster.produce(topic, records, keys=[record["shop"].encode() for record in records])
    assert_fits(
        run(cluster.url(topic), "--absorb", "kafka.key", "--until-end").final["weights"], records
    )


def test_a_wild_value_is_kept_out_of_the_fit(tmp_path):
    records = shops(600)
    path = write_csv(tmp_path / "in.csv", [*records, records[0] | {"y": 1e12}, *records])
    final = run(path, "--absorb", "shop", "--wild", "reject").final
    assert final["rejected_by_reason"] == {"wild y": 1}
    assert_fits(final["weights"], records)
