"""--missing and --positive."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import streamreg as sr
from tests.engine.running import (
    assert_fits,
    batch_fit,
    cli,
    read_jsonl,
    rows,
    run,
    write_csv,
    write_jsonl,
)
from tests.web.serving import served

GAPS = range(5, 200, 13)


def with_gaps(gap=None, name="b"):
    records = [r | {"shop": "pq"[i % 2], "id": f"r{i}"} for i, r in enumerate(rows(200))]
    return [r | {name: gap} if i in GAPS else r for i, r in enumerate(records)]


def whole(records, before=200):
    return [r for i, r in enumerate(records[:before]) if i not in GAPS]


def write(folder, records, kind):
    return (write_csv if kind == "csv" else write_jsonl)(folder / f"rows.{kind}", records)


def assert_imputed(predictions, records, features="a"):
    assert len(predictions) == len(records)
    for i in GAPS[4:]:
        expected = batch_fit(whole(records, i), features) @ [1, *map(records[i].get, features)]
        assert predictions[i]["prediction"] == pytest.approx(expected)


@pytest.mark.parametrize("options", [(), ("--missing", "skip")])
def test_by_default_a_record_with_a_gap_is_rejected_and_counted(tmp_path, options):
    final = run(write(tmp_path, with_gaps(""), "csv"), *options).final
    assert_fits(final, whole(with_gaps()))
    assert final["rejected_by_reason"] == {"missing b": len(GAPS)}


def test_raise_stops_at_the_first_gap(tmp_path):
    assert run(write(tmp_path, with_gaps(""), "csv"), "--missing", "raise").fails(1, "7", "b ")


@pytest.mark.parametrize(("kind", "gap"), [("csv", "NA"), ("csv", -999), ("jsonl", None)])
def test_impute_predicts_a_record_with_a_gap_and_does_not_learn_it(tmp_path, kind, gap):
    records, out = with_gaps(gap), tmp_path / "out.jsonl"
    options = "--missing", "impute", "--missing-values=-999", "--predictions", out
    final = run(write(tmp_path, records, kind), *options).final
    assert_fits(final, whole(records))
    assert final["rejected_by_reason"] == {"missing b": len(GAPS)}
    assert_imputed(read_jsonl(out), records)


@pytest.mark.parametrize(("kind", "gap"), [("csv", ""), ("jsonl", None)])
def test_a_missing_category_is_imputed(tmp_path, kind, gap):
    records, out = with_gaps(gap, "shop"), tmp_path / "out.jsonl"
    options = "--features", "a,b,shop", "--missing", "impute", "--predictions", out, "--json"
    final = cli("run", write(tmp_path, records, kind), "--target", "y", *options).final
    assert final["rejected_by_reason"] == {"missing shop": len(GAPS)}
    assert_imputed(read_jsonl(out), records, "ab")


def test_a_run_may_start_to_impute_when_it_resumes(tmp_path):
    records, state, out = with_gaps(""), tmp_path / "state", tmp_path / "out.jsonl"
    assert run(write(tmp_path, records[:50], "csv"), "--state", state).final
    options = "--state", state, "--missing", "impute", "--predictions", out
    assert_fits(run(write(tmp_path, records, "csv"), *options).final, whole(records))
    assert_imputed([None] * 50 + read_jsonl(out), records)


@pytest.mark.parametrize("keys", [(), ("--key", "shop"), ("--absorb", "shop")])
def test_late_labels_teach_only_the_complete_rows(tmp_path, keys):
    records, out = with_gaps(""), tmp_path / "out.jsonl"
    labels = write_csv(tmp_path / "y.csv", [{"id": r["id"], "y": r.pop("y")} for r in records])
    options = "--labels", labels, "--id", "id", "--missing", "impute", "--predictions", out
    final = run(write(tmp_path, records, "csv"), *options, *keys).final
    assert (final["rows"], final["rejected_by_reason"]) == (
        200 - len(GAPS),
        {"missing b": len(GAPS)},
    )
    assert len(read_jsonl(out)) == 200


def test_a_model_from_python_brings_its_option_to_a_run(tmp_path):
    records, out = with_gaps(""), tmp_path / "out.jsonl"
    model, path = sr.LinearRegression(missing="impute"), write(tmp_path, records, "csv")
    sr.run(model, path, target="y", features=["a", "b"], predictions=out)
    assert_imputed(read_jsonl(out), records)


@pytest.mark.parametrize(("lacking", "rest"), [("b", "a + shop"), ("shop", "a + b")])
@pytest.mark.parametrize("keys", [(), ("--key", "site")])
def test_a_published_interval_is_that_of_the_rows_own_features(tmp_path, lacking, rest, keys):
    records, out = [r | {"site": "only"} for r in with_gaps(name=lacking)], tmp_path / "out.jsonl"
    options = "--features", "a,b,shop", "--missing", "impute", "--interval", 0.9, *keys
    final = run(write(tmp_path, records, "jsonl"), *options, "--predictions", out).final
    assert final["rejected_by_reason"] == {f"missing {lacking}": len(GAPS)}
    assert final["rows"] == len(whole(records))
    lines = read_jsonl(out)
    for i, terms in [(GAPS[5], rest), (GAPS[5] + 1, "a + b + shop"), (GAPS[-1], rest)]:
        fit = smf.ols(f"y ~ {terms}", pd.DataFrame(whole(records, i))).fit()
        expected = fit.get_prediction(pd.DataFrame([records[i]])).conf_int(obs=True, alpha=0.1)
        assert_allclose([lines[i]["low"], lines[i]["high"]], expected[0])


def test_a_refused_row_does_not_shift_the_blame_for_a_gap_after_it(tmp_path):
    def refuse(x):
        if x["a"] == records[GAPS[3] - 2]["a"]:
            raise ValueError("not this one")
        return x

    records, out, rejects = with_gaps(), tmp_path / "out.jsonl", tmp_path / "rejects.jsonl"
    model = sr.features.Function(refuse) | sr.LinearRegression(missing="impute")
    options = {"predictions": out, "interval": 0.9, "dead_letters": rejects}
    sr.run(model, write(tmp_path, records, "jsonl"), target="y", features=["a", "b"], **options)
    blamed = {r["line"] - 1: r["reason"] for r in read_jsonl(rejects)}
    assert blamed == {GAPS[3] - 2: "refused by model"} | dict.fromkeys(GAPS, "missing b")


def test_predict_and_http_give_the_interval_of_the_sub_model(tmp_path):
    records, saved = rows(200), tmp_path / "model"
    fit = smf.ols("y ~ a", pd.DataFrame(records)).fit()
    expected = fit.get_prediction(pd.DataFrame({"a": [2.0]})).conf_int(obs=True)[0]
    assert run(write(tmp_path, records, "csv"), "--save", saved).final
    asked = write_jsonl(tmp_path / "asked.jsonl", [{"a": 2.0}])
    assert cli("predict", saved, asked).fails(1, "every record was rejected")
    assert cli("predict", saved, asked, "--missing", "raise").fails(1, "no field 'b'")
    options = "--missing", "impute", "--interval", 0.95, "--json"
    answers = cli("predict", saved, asked, *options).snapshots
    with served(records, missing="impute") as site:
        answers += [site.predict(row).json for row in ({"a": 2.0}, {"a": 2.0, "b": None})]
    assert_allclose([[answer["low"], answer["high"]] for answer in answers], [expected] * 3)


@pytest.mark.parametrize("option", [("--missing", "impute"), ("--positive",)])
def test_other_models_refuse_the_options(tmp_path, option):
    assert run(write(tmp_path, rows(9), "csv"), "--model", "lms", *option).fails(2, "exact models")


def test_positive_holds_the_negative_slope_at_zero(tmp_path):
    records = rows(200)
    final = run(write(tmp_path, records, "csv"), "--positive").final
    assert final["weights"]["b"] == 0
    assert np.allclose([final["intercept"], final["weights"]["a"]], batch_fit(records, "a"))
