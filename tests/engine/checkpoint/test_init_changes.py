"""--init with other features or another half-life, against weighted batch fits of all the rows."""

import json

import numpy as np
import pytest

import streamreg as sr
from tests.engine.running import assert_fits, cli, rows, write_csv

START = 1_700_000_000
RECORDS = [
    record | {"c": 280 + record["a"] + i % 7, "zone": "nsw"[i % 3], "t": START + 10 * i}
    for i, record in enumerate(rows(400))
]
OLD, NEW = RECORDS[:300], RECORDS[300:]


@pytest.fixture
def learn(tmp_path):
    """Runs on some records, after the model of the call before, and gives the one that it saves."""
    models = []

    def learned(records, features, *options, init=True):
        path = write_csv(tmp_path / f"{len(models)}.csv", records)
        start = ("--init", models[-1]) if models and init else ()
        models.append(tmp_path / f"{len(models)}.model")
        options = "--features", features, *start, "--save", models[-1], *options
        learned.result = cli("run", path, "--target", "y", *options)
        return sr.load(models[-1]) if learned.result.code == 0 else learned.result

    return learned


def batch_fit(columns, records=RECORDS, weights=None):
    design = np.array([[1.0, *map(float, columns(record))] for record in records])
    roots = np.sqrt(np.ones(len(records)) if weights is None else weights)
    return np.linalg.lstsq(design * roots[:, None], [r["y"] for r in records] * roots)[0]


def fit_of(model, *names):
    return [model.intercept, *(model.weights[name] for name in names)]


@pytest.mark.parametrize(
    ("before", "after", "options"),
    [
        ("a,b,c", "a,c", ()),
        ("a,b,zone", "b,zone", ("--l2", 3)),
        ("a,zone,b", "a,b", ("--half-life", 100)),
        ("a,b,c", "a,c", ("--window", 150)),
        ("a,b,c", "c,b", ("--time", "t", "--window", "30m", "--half-life", "10m")),
        ("a,b,zone", "a,zone", ("--poly", 2)),
        ("a,b", "a", ("--lags", 2)),
        ("a,zone,a*zone,zone*b,log(c)", "a,zone,zone*b", ()),
        ("a,spline(b),a*spline(b),lag(y,1),lag(a,1)", "spline(b),lag(y,1)", ()),
        ("a,b,a^2", "a,b", ("--missing", "impute")),
    ],
)
def test_without_a_feature_it_is_the_model_that_never_had_it(learn, before, after, options):
    learn(OLD, before, *options)
    model = learn(NEW, after)
    assert "Dropped" in learn.result.err
    never = learn(RECORDS, after, *options, init=False)
    assert model.n == never.n
    assert model.weights == pytest.approx(never.weights, rel=1e-8, abs=1e-10)
    for cov in "classical", "robust":
        errors = [np.sort(each.summary(cov=cov).stderr) for each in (model, never)]
        assert errors[0] == pytest.approx(errors[1], rel=1e-6, nan_ok=True)


def test_a_dropped_feature_gives_the_marginal_fit_of_each_key(learn):
    learn(OLD, "a,b,c", "--key", "zone")
    model = learn(NEW, "b,c")
    for zone in "nsw":
        own = [record for record in RECORDS if record["zone"] == zone]
        expected = batch_fit(lambda r: (r["b"], r["c"]), own)
        assert fit_of(model.models[zone], "b", "c") == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("before", "old_life", "after", "new_life"),
    [
        ((), np.inf, 50, 50),
        (("--half-life", 200), 200, 30, 30),
        (("--half-life", "10m"), 60, "5m", 30),
        (("--half-life", "10m"), 60, 40, 40),
        ((), np.inf, "5m", 30),
        (("--half-life", 200, "--window", 250), 200, "5m", 30),
    ],
)
def test_old_rows_keep_their_weights_and_fade_at_the_new_rate(
    learn, before, old_life, after, new_life
):
    learn(OLD, "a,b", "--time", "t", "--key", "zone", *before)
    model = learn(NEW, "a,b", "--time", "t", "--half-life", after).pooled
    # Rows without times are taken to be as old as the first new one.
    since = 99 if isinstance(after, str) and "10m" not in before else 100
    ages = np.append(
        np.arange(300)[::-1] / old_life + since / new_life, np.arange(100)[::-1] / new_life
    )
    weights = 0.5**ages * (np.arange(400) >= (150 if "--window" in before else 0))
    expected = batch_fit(lambda r: (r["a"], r["b"]), weights=weights)
    assert fit_of(model, "a", "b") == pytest.approx(expected, rel=1e-9)
    assert model.moments.weight == pytest.approx(weights.sum(), rel=1e-9)
    assert "keep the weights that they have" in learn.result.err


def test_the_errors_after_a_first_half_life_are_those_of_a_very_long_one(learn):
    errors = []
    for before in (), ("--half-life", 10**14):
        learn(OLD, "a,b", *before, init=False)
        errors.append(learn(NEW, "a,b", "--half-life", 50).summary(cov="classical").stderr)
    assert errors[0] == pytest.approx(errors[1], rel=1e-9)


@pytest.mark.parametrize("options", [(), ("--window", 200), ("--key", "zone")])
def test_an_added_feature_is_learned_from_the_new_rows_beside_a_mark_on_the_old(learn, options):
    learn(OLD, "a,b", *options)
    model = learn(NEW, "a,c")
    assert "<before c>" in learn.result.err

    def columns(record):
        is_old = record["t"] < NEW[0]["t"]
        return record["a"], 0 if is_old else record["c"], is_old

    records = RECORDS[200:] if "--window" in options else RECORDS
    if "--key" in options:
        model, records = model.estimator.models["n"], RECORDS[::3]
    expected = batch_fit(columns, records)
    assert fit_of(model, "a", "c", "<before c>") == pytest.approx(expected, rel=1e-8)


def test_an_added_column_may_be_text_and_the_run_resumes_and_predicts(learn, tmp_path):
    learn(OLD, "a,b")
    options = "--target", "y", "--features", "a,b,zone,a*c", "--init", tmp_path / "0.model"
    for records in NEW[:50], NEW:
        path = write_csv(tmp_path / "new.csv", records)
        assert cli("run", path, *options, "--state", tmp_path / "state").code == 0

    def columns(r):
        new = r["t"] >= NEW[0]["t"]
        return r["a"], r["b"], new * r["a"] * r["c"], *(new and r["zone"] == z for z in "nsw")

    expected = np.array([[1, *columns(record)] for record in NEW]) @ batch_fit(columns)
    lines = cli("predict", tmp_path / "state", path, "--json", "--interval", 0.9).snapshots
    assert [line["prediction"] for line in lines] == pytest.approx(expected, abs=1e-8)
    assert all(line["high"] - line["low"] < 6 for line in lines)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--model", "lms"), "exact"),
        (("--huber", 1.3), "--huber"),
        (("--absorb", "zone"), "--absorb"),
    ],
)
def test_a_model_that_cannot_keep_its_history_says_why(learn, options, words):
    learn(OLD, "a,b", *options)
    assert learn(NEW, "a").fails(2, "--features is a, but was a,b", words)


def test_a_changed_model_goes_on_where_its_state_stopped(cluster, tmp_path):
    old, new, letters = tmp_path / "old", tmp_path / "new", tmp_path / "dead.jsonl"
    options = cluster.url(topic := cluster.topic()), "--until-end", "--client", "confluent"
    options += "--target", "y", "--id", "t", "--dead-letters", letters, "--json"
    cluster.produce(topic, [json.dumps(r | {"c": None} if r["a"] > 1 else r).encode() for r in OLD])
    assert cli("run", *options, "--features", "a,b,c", "--state", old).final["rejected"] > 0
    cluster.produce(topic, [json.dumps(record).encode() for record in RECORDS[290:]])
    options += "--features", "a,b"
    assert cli("run", *options, "--state", old).fails(2, "--start init")
    for _ in range(2):
        going_on = "--init", old, "--start", "init", "--state", new, "--redrive", letters
        final = cli("run", *options, *going_on).final
        assert_fits(final, RECORDS)
        assert (final["rejected"], final["ignored"]) == (0, {"repeated id": 10})


def test_a_feature_that_is_added_and_dropped_again_leaves_no_trace(learn):
    records = [record | {"wind (m/s)": record["c"]} for record in RECORDS]
    learn(records[:200], "a,wind (m/s)", "--missing-values=wind (m/s)=-999")
    learn(records[200:300], "a,wind (m/s),b^2")
    model = learn(records[300:], "a")
    assert [model.intercept, *model.weights.values()] == pytest.approx(
        batch_fit(lambda r: [r["a"]])
    )
    assert learn(NEW, "A").fails(2, "--rename")
