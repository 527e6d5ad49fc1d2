import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm

import streamreg as sr
from tests.engine.running import batch_fit, cli, daemon, rows, run, write_csv

RECORDS = rows(200)
DESIGN = np.array([[1, record["a"], record["b"]] for record in RECORDS])
ORACLE = sm.OLS([record["y"] for record in RECORDS], DESIGN).fit()


@pytest.fixture
def source(tmp_path):
    return write_csv(tmp_path / "in.csv", RECORDS)


@pytest.fixture(params=["--save", "--state", "python"])
def model(request, source, tmp_path):
    if request.param == "python":
        learner = sr.LinearRegression()
        for record in RECORDS:
            learner.learn_one({"a": record["a"], "b": record["b"]}, record["y"])
        sr.save(learner, tmp_path / "model", position=17)
    else:
        run(source, request.param, tmp_path / "model")
    return tmp_path / "model"


def table(result):
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


def column(lines, name):
    return [float(line[name] or "nan") for line in lines]


def test_summary_agrees_with_statsmodels(model):
    summary = json.loads(cli("summary", model, "--json").out)
    assert summary["coef"] == pytest.approx(ORACLE.params)
    assert summary["stderr"] == pytest.approx(ORACLE.bse)
    assert summary["r2"] == pytest.approx(ORACLE.rsquared)
    assert f"{ORACLE.params[1]:.8f}"[:4] in cli("summary", model).out


def test_predict_agrees_with_statsmodels(model, source):
    lines = table(cli("predict", model, source, "--interval", 0.9))
    expected = ORACLE.get_prediction(DESIGN).summary_frame(alpha=0.1)
    for ours, theirs in ("prediction", "mean"), ("low", "obs_ci_lower"), ("high", "obs_ci_upper"):
        assert column(lines, ours) == pytest.approx(expected[theirs].tolist())


def test_predict_reads_nothing_missing_as_0(model, tmp_path):
    (tmp_path / "new.csv").write_text("b,a\n,1\n2,1\nNA,1\n")
    result = cli("predict", model, tmp_path / "new.csv")
    lines = table(result)
    assert [line["line"] for line in lines] == ["2", "3", "4"]
    expected = [np.nan, ORACLE.params @ [1, 1, 2], np.nan]
    assert column(lines, "prediction") == pytest.approx(expected, nan_ok=True)
    assert "2 of 3 records have no prediction" in result.err
    (tmp_path / "new.csv").write_text("a\n1\n")
    assert cli("predict", model, tmp_path / "new.csv").fails(2, "no column 'b'")


def test_predict_answers_stdin_line_by_line(source, tmp_path):
    run(source, "--save", tmp_path / "model")
    with daemon("predict", tmp_path / "model", "--json") as process:
        for a in 1, 2:
            print(json.dumps({"a": a, "b": 0}), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert answer["prediction"] == pytest.approx(ORACLE.params @ [1, a, 0])


def test_categories_and_several_targets_survive_saving(tmp_path):
    records = [
        {"a": r["a"], "b": "pq"[i % 2], "y": r["a"] + i % 2, "=z": 3 * (i % 2)}
        for i, r in enumerate(RECORDS)
    ]
    path = write_csv(tmp_path / "in.csv", records)
    run(path, "--target", "=z", "--save", tmp_path / "model")
    lines = table(cli("predict", tmp_path / "model", path))
    for target in "y", "=z":
        expected = [record[target] for record in records]
        assert column(lines, f"prediction_{target}") == pytest.approx(expected, abs=1e-9)
    assert list(json.loads(cli("summary", tmp_path / "model", "--json").out)) == ["y", "=z"]


def test_predict_takes_a_pipeline_that_python_saved(tmp_path):
    pipeline = sr.features.OneHot() | sr.features.Polynomial(2) | sr.LinearRegression()
    for i, record in enumerate(RECORDS):
        pipeline.learn_one({"a": record["a"], "kind": "pq"[i % 2]}, record["a"] ** 2 + i % 2)
    sr.save(pipeline, tmp_path / "model")
    (tmp_path / "new.csv").write_text("kind,a\nq,3\np,2\n")
    lines = table(cli("predict", tmp_path / "model", tmp_path / "new.csv"))
    assert column(lines, "prediction") == pytest.approx([10, 4])


def test_a_model_of_unnamed_features_is_summarised_but_cannot_read_columns(source, tmp_path):
    learner = sr.LinearRegression()
    learner.learn_many(DESIGN[:, 1:], ORACLE.model.endog)
    sr.save(learner, tmp_path / "model")
    assert cli("summary", tmp_path / "model").code == 0
    assert cli("predict", tmp_path / "model", source).fails(2, "feature_names")


def test_lms_has_weights_but_no_intervals(source, tmp_path):
    weights = run(source, "--model", "lms", "--save", tmp_path / "model").final["weights"]
    assert json.loads(cli("summary", tmp_path / "model", "--json").out)["weights"] == weights
    assert cli("predict", tmp_path / "model", source, "--interval", 0.9).fails(2, "no intervals")


def test_what_is_not_a_model_is_named(source, tmp_path):
    assert cli("summary", source).fails(1, "in.csv")
    assert cli("summary", tmp_path).fails(2, "no checkpoint")


@pytest.fixture
def halves(tmp_path):
    def learn(*options, second=()):
        for name, records in ("first", RECORDS[:80]), ("second", RECORDS[80:]):
            more = [
                record | {"c": f"k{int(record['a'] > 0)}{name}", "n": 1 + i % 2, "m": 1 + i % 3}
                for i, record in enumerate(records)
            ]
            path = write_csv(tmp_path / f"{name}.csv", more)
            run(path, *options, *(second if name == "second" else ()), "--save", tmp_path / name)
        return cli("merge", tmp_path / "first", tmp_path / "second", "--save", tmp_path / "both")

    return learn


def test_merged_halves_equal_the_whole(halves, tmp_path):
    assert halves().code == 0
    both = sr.load(tmp_path / "both")
    assert [both.intercept, *both.coef] == pytest.approx(batch_fit(RECORDS))


def test_merge_joins_the_categories_of_both(halves, tmp_path):
    assert halves("--features", "c").code == 0
    files = tmp_path / "first.csv", tmp_path / "second.csv"
    kinds = [(record["a"] > 0) + 2 * (i >= 80) for i, record in enumerate(RECORDS)]
    expected = sm.OLS(ORACLE.model.endog, np.c_[DESIGN[:, 1:], np.eye(4)[kinds]]).fit().fittedvalues
    lines = table(cli("predict", tmp_path / "both", *files))
    assert column(lines, "prediction") == pytest.approx(expected)


@pytest.mark.parametrize(
    "second", [("--features", "c"), ("--window", 9), ("--model", "lms"), ("--poly", 2)]
)
def test_merge_refuses_what_would_not_be_exact(halves, tmp_path, second):
    assert halves(second=second).fails(2, "cannot merge")
    assert not (tmp_path / "both").exists()


@pytest.mark.parametrize(
    ("both", "second", "cause"),
    [
        (("--key", "n"), ("--key", "m"), "--key is n in one, m in the other"),
        ((), ("--key", "m"), "--key is not set in one, m in the other"),
        (("--weight", "n"), ("--weight", "m"), "--weight is n in one, m in the other"),
        ((), ("--weight", "m"), "--weight is not set in one, m in the other"),
        (("--half-life", "1h", "--time", "n"), ("--time", "m"), "--time is n in one"),
        (("--features", "n"), ("--categorical", "n"), "--categorical is not set in one"),
        ((), ("--poly", 2), "--poly is 1 in one, 2 in the other"),
    ],
)
def test_merge_names_the_setting_that_differs(halves, both, second, cause):
    assert halves(*both, second=second).fails(2, cause)


def test_a_weighted_model_from_python_merges_with_a_run(tmp_path):
    weighted = [record | {"w": 1 + i % 3} for i, record in enumerate(RECORDS)]
    run(write_csv(tmp_path / "in.csv", weighted[:80]), "--weight", "w", "--save", tmp_path / "run")
    learner = sr.LinearRegression()
    for record in weighted[80:]:
        learner.learn_one({"a": record["a"], "b": record["b"]}, record["y"], record["w"])
    sr.save(learner, tmp_path / "python")
    assert cli("merge", tmp_path / "run", tmp_path / "python", "-o", tmp_path / "both").code == 0
    both = sr.load(tmp_path / "both")
    expected = sm.WLS(ORACLE.model.endog, DESIGN, [record["w"] for record in weighted]).fit()
    assert [both.intercept, *both.coef] == pytest.approx(expected.params)


def test_merge_refuses_to_count_a_model_twice(source, tmp_path):
    run(source, "--save", tmp_path / "model")
    result = cli("merge", tmp_path / "model", tmp_path / "model", "--save", tmp_path / "both")
    assert result.fails(2, "the same")


def test_the_demo_follows_its_drift():
    final = cli("demo", "--rows", 59_000, "--json").final
    assert final["rows"] == 59_000
    assert final["weights"]["rain"] == pytest.approx(4, abs=0.3)
    assert final["rolling"]["rmse"] < 1.2


def test_replay_sends_nothing_if_a_file_is_missing(source, cluster):
    topic = cluster.topic()
    assert cli("replay", source, "none.csv", cluster.url(topic)).fails(2, "none.csv")
    assert cli("replay", source).fails(2, "kafka://")
    assert cli("replay", source, cluster.url(topic), "--rate", 5000).code == 0
    sent = [json.loads(message.value()) for message in cluster.consume(topic)]
    assert sorted(sent, key=str) == sorted(RECORDS, key=str)


def test_a_small_run_loads_no_heavy_library(source):
    script = (
        "import sys; from streamreg.cli import main; assert main(sys.argv[1:]) == 0; "
        "heavy = {'polars', 'pandas', 'scipy', 'kafka', 'confluent_kafka', 'rich', 'starlette'}; "
        "assert not heavy & set(sys.modules), heavy & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "run", source, "--target", "y"], check=True)


def test_a_run_on_plain_numbers_loads_no_feature_that_it_does_not_use(tmp_path):
    source = tmp_path / "rows.csv"
    source.write_text("x,y\n1,2\n2,4\n3,7\n")
    script = (
        "import sys; from streamreg.cli import main; assert main(sys.argv[1:]) == 0; "
        "parts = ['features', 'sources.formats', 'engine.feeds.join', 'engine.feeds.redrive']; "
        "parts += ['models.fixed_effects', 'models.forecast.forecaster']; "
        "loaded = [part for part in parts if 'streamreg.' + part in sys.modules]; "
        "assert not loaded, loaded"
    )
    subprocess.run([sys.executable, "-c", script, "run", source, "--target", "y"], check=True)


@pytest.mark.parametrize(
    "arguments", [("replay", "{}", "kafka://127.0.0.1:1/rides"), ("summary", "{}")]
)
def test_a_url_in_place_of_a_file_is_refused_without_its_password(arguments):
    result = cli(*(word.format("https://ann:s3cret@localhost/rides") for word in arguments))
    assert result.fails(2) and "s3cret" not in result.err
