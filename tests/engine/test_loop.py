import threading
from contextlib import ExitStack
from datetime import timedelta

import numpy as np
import pytest
from sklearn.linear_model import Lasso, Ridge

import streamreg as sr
from streamreg.engine.config.models import build_model
from streamreg.kernels.base.limits import MAX_EXACT_FEATURES
from streamreg.runner import open_engine
from streamreg.sources.demo import DemoSource
from streamreg.sources.source import Fields
from streamreg.table import Labels, Table
from tests.engine.running import (
    assert_fits,
    batch_fit,
    cli,
    engine_by_steps,
    engine_in_thread,
    read_jsonl,
    rows,
    run,
    settings_for,
    write_csv,
    write_jsonl,
)

RECORDS = rows(300)
X = np.array([[record["a"], record["b"]] for record in RECORDS])
Y = np.array([record["y"] for record in RECORDS])


@pytest.fixture
def clean(tmp_path):
    return write_csv(tmp_path / "clean.csv", RECORDS)


def learned(snapshot):
    return [snapshot["intercept"], *snapshot["weights"].values()]


def test_each_row_is_scored_by_the_fit_of_the_rows_before_it(clean):
    final = run(clean, "--metric-window", 50).final
    errors = np.array([Y[i] - batch_fit(RECORDS[:i]) @ [1, *X[i]] for i in range(20, 300)])
    assert_fits(final, RECORDS)
    assert (final["total"]["n"], final["rolling"]["n"]) == (280, 50)
    assert final["total"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert final["rolling"]["mae"] == pytest.approx(np.mean(np.abs(errors[-50:])))
    assert run(clean, "--warmup", 100).final["total"]["n"] == 200


def test_a_plain_run_saves_the_bare_estimator(clean, tmp_path):
    run(clean, "--save", tmp_path / "model")
    assert type(sr.load(tmp_path / "model")) is sr.LinearRegression


@pytest.mark.parametrize(
    ("options", "oracle"),
    [(("--l2", 30), Ridge(alpha=30)), (("--l1", 60), Lasso(alpha=60 / 300, tol=1e-12))],
)
def test_penalties_match_scikit_learn(clean, options, oracle):
    oracle.fit(X, Y)
    assert learned(run(clean, *options).final) == pytest.approx([oracle.intercept_, *oracle.coef_])


def test_memory_weights_and_no_intercept_give_their_batch_fits(tmp_path):
    w = np.arange(300) % 3 + 1.0
    timed = [r | {"w": w[i], "t": 1.7e9 + 60 * i} for i, r in enumerate(RECORDS)]
    path = write_csv(tmp_path / "timed.csv", timed)

    def weighted(weights):
        root = np.sqrt(weights)
        return np.linalg.lstsq(np.c_[np.ones(300), X] * root[:, None], Y * root)[0]

    decay = 0.5 ** (np.arange(300)[::-1] / 60)
    for options, expected in [
        (("--weight", "w"), weighted(w)),
        (("--window", 40), batch_fit(RECORDS[-40:])),
        (("--window", "39.5m", "--time", "t"), batch_fit(RECORDS[-40:])),
        (("--half-life", 60), weighted(decay)),
        (("--half-life", "1h", "--time", "t", "--metric-window", "1h"), weighted(decay)),
        (("--no-intercept", "--solver", "svd"), [0, *np.linalg.lstsq(X, Y)[0]]),
    ]:
        assert learned(run(path, *options).final) == pytest.approx(expected), options


@pytest.mark.parametrize("options", [("--model", "lms"), ("--huber", 1.345)])
def test_approximate_models_come_near_the_truth(tmp_path, options):
    final = run(write_csv(tmp_path / "long.csv", rows(5000)), *options).final
    assert learned(final) == pytest.approx([1, 2, -3], abs=0.3)


def test_several_targets_each_get_their_fit(tmp_path):
    records = [record | {"z": record["a"] * record["b"]} for record in RECORDS]
    final = run(write_csv(tmp_path / "two.csv", records), "--target", "z").final
    for target in "yz":
        fit = [final["intercept"][target], *final["weights"][target].values()]
        assert fit == pytest.approx(batch_fit(records, target=target))


def test_poly_and_lags_add_their_terms(tmp_path):
    curved = [r | {"y": r["a"] * r["b"] + r["b"] ** 2} for r in RECORDS]
    weights = run(write_csv(tmp_path / "curved.csv", curved), "--poly", 2).final["weights"]
    assert sorted(weights.values()) == pytest.approx([0, 0, 0, 1, 1], abs=1e-9)
    late = [r | {"y": 5 * X[i - 1, 0] if i % 7 != 3 else ""} for i, r in enumerate(RECORDS)]
    path = write_csv(tmp_path / "late.csv", late)
    final = run(path, "--lags", 1, "--save", tmp_path / "model").final
    expected = {"a": 0, "b": 0, "a[t-1]": 5, "b[t-1]": 0}
    assert final["weights"] == pytest.approx(expected, abs=1e-9)
    lines = cli("predict", tmp_path / "model", path, "--json").snapshots
    assert [line["prediction"] for line in lines] == pytest.approx(5 * np.roll(X[:, 0], 1))


def test_rejects_are_counted_by_reason_and_cost_no_other_row(tmp_path):
    records = [*RECORDS[:100], "1,,3", "oops,2,3", *RECORDS[100:], "1e200,2,3"]
    result = run(write_csv(tmp_path / "dirty.csv", records))
    assert_fits(result.final, RECORDS)
    assert result.final["rejected"] == len(result.final["rejected_by_reason"]) == 3
    assert all(f"dirty.csv line {line}:" in result.err for line in (102, 103, 304))


def test_a_flood_of_rejects_is_counted_in_full_and_logged_in_brief(tmp_path):
    result = run(write_csv(tmp_path / "flood.csv", [*RECORDS, *["1,,3"] * 3000, *RECORDS]))
    assert (result.final["rows"], result.final["rejected"]) == (600, 3000)
    assert result.err.count("rejected") == 5


@pytest.mark.parametrize("target", [3, ""])
def test_a_row_that_overflows_only_when_expanded_is_a_reject(tmp_path, target):
    path = write_csv(tmp_path / "big.csv", [*RECORDS[:150], f"1e90,2,{target}", *RECORDS[150:]])
    out, dead = tmp_path / "out.jsonl", tmp_path / "dead.jsonl"
    final = run(path, "--poly", 2, "--predictions", out, "--dead-letters", dead).final
    expected = run(write_csv(tmp_path / "clean.csv", RECORDS), "--poly", 2).final
    assert (final["rows"], final["rejected"], final["unlabelled"]) == (300, 1, 0)
    assert final["weights"] == pytest.approx(expected["weights"])
    assert [letter["line"] for letter in read_jsonl(dead)] == [152]
    assert len(read_jsonl(out)) == 300


def test_settings_that_no_row_can_meet_end_the_run_early(tmp_path):
    path = write_csv(tmp_path / "in.csv", [{"a": 1e90, "b": 1, "y": 1}] * 20_000)
    assert run(path, "--poly", 2).fails(2, "refuses every row")


def test_an_unlabelled_row_is_predicted_from_the_rows_before_it_and_none_after(tmp_path):
    records = rows(400)
    mixed = [record | {"y": None} if i % 3 == 2 else record for i, record in enumerate(records)]
    labelled = [record for record in mixed if record["y"] is not None]
    final = run(write_jsonl(tmp_path / "in.jsonl", mixed), "--predictions", tmp_path / "out").final
    assert_fits(final, labelled)
    assert final["unlabelled"] == 133
    output = read_jsonl(tmp_path / "out")
    assert {line["prediction"] for line in output[:29]} == {None}, "the warm-up is 20 rows"
    for i in range(29, 400, 3):
        before, x = i - i // 3, [1, mixed[i]["a"], mixed[i]["b"]]
        allowed = [batch_fit(labelled[:n]) @ x for n in range(before - before // 16, before + 1)]
        assert output[i]["actual"] is None
        assert np.isclose(output[i]["prediction"], allowed, rtol=1e-9, atol=0).any()


def test_a_target_that_the_first_records_lack_is_an_error(tmp_path):
    path = write_jsonl(tmp_path / "in.jsonl", [{"a": 1, "b": 2, "fare": 3}] * 5)
    assert cli("run", path, "--target", "fair").fails(2, "'fair'", "Did you mean 'fare'?")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [("", "no records"), ("1,2,\n" * 3, "3 with no value"), ("1,,3\n" * 2, "2 rejected")],
)
def test_input_that_ends_with_nothing_learned_is_an_error(tmp_path, lines, cause):
    (tmp_path / "in.csv").write_text("a,b,y\n" + lines)
    result = run(tmp_path / "in.csv", "--save", tmp_path / "model")
    assert result.fails(1, "nothing was learned", cause)
    assert not (tmp_path / "model").exists()


def test_a_long_unlabelled_start_of_a_file_is_not_an_error(tmp_path):
    result = run(write_csv(tmp_path / "in.csv", [*["1,2,"] * 3000, *RECORDS]))
    assert_fits(result.final, RECORDS)


def test_a_perfect_fit_on_default_features_is_flagged_as_a_leak(tmp_path, clean):
    leaky = write_csv(tmp_path / "leaky.csv", [r | {"half": r["y"] / 2} for r in RECORDS])
    assert "leak" in cli("run", leaky, "--target", "y").err.replace("leaky", "")
    assert "likely a leak" not in cli("run", clean, "--target", "y").err


def test_categories_past_the_cap_are_counted_and_logged(tmp_path):
    records = [record | {"b": f"k{i % 10}"} for i, record in enumerate(RECORDS)]
    result = run(write_csv(tmp_path / "in.csv", records), "--max-categories", 4)
    assert result.final["overflow"] == {"b": 180}
    assert set(result.final["weights"]) == {"a", "b=k0", "b=k1", "b=k2", "b=k3", "b=<other>"}
    assert result.err.count("b=<other>") == 1


@pytest.mark.parametrize(("numeric", "text", "poly"), [(1, 1, None), (900, 7, None), (30, 3, 2)])
def test_the_default_cap_keeps_an_exact_model_within_its_limit(numeric, text, poly):
    names, codes = tuple(f"x{i}" for i in range(numeric)), tuple(f"c{i}" for i in range(text))
    fields = Fields(("y",), names + codes, codes, settled=True)
    model = build_model(settings_for("-", poly=poly), fields)
    labels = Labels(np.arange(2100), [str(i) for i in range(2100)])
    table = Table(names, np.zeros((2100, numeric)), dict.fromkeys(codes, labels))
    # Rows of no weight bring their categories without the cost of learning them.
    model.learn_many(table, np.zeros(2100), np.zeros(2100))
    assert 1000 <= len(model.feature_names) <= MAX_EXACT_FEATURES


class Silent(DemoSource):
    healthy = True

    def read(self, timeout):
        return None


def test_snapshots_come_by_the_clock_while_the_source_is_idle():
    source = Silent(None)
    with engine_by_steps(
        settings_for("-", every=timedelta(seconds=5)), lambda *_: source
    ) as engine:
        for second in range(17):
            engine.clock.now = second
            engine.step()
            assert engine.snapshot.seq == second // 5
        assert engine.problem() is None
        source.healthy = False
        assert "lost" in engine.problem()
        engine.stop()
        assert engine.run().final


def test_a_run_stopped_inside_a_batch_resumes_at_the_next_record(tmp_path):
    path = write_csv(tmp_path / "in.csv", [r for record in RECORDS for r in (record, "1,,3")])
    settings = settings_for(path, state=tmp_path / "state", every=timedelta(hours=1))
    taken = []
    for _ in range(3):
        with ExitStack() as closing:
            engine = open_engine(settings, closing)
            engine.on_scored.append(lambda scored, e=engine: len(scored.predicted) and e.stop())
            taken.append(engine.run().rows)
    assert 0 < taken[0] < taken[1] < taken[2] < 300
    final = run(path, "--state", tmp_path / "state").final
    assert_fits(final, RECORDS)
    assert final["rejected"] == 300


def test_another_thread_never_sees_a_half_learned_batch():
    settings = settings_for("-", target=("fare",), features=DemoSource.fields.features)
    seen = set()
    with engine_in_thread(settings, lambda *_: DemoSource(10**12)) as engine:
        turns = threading.Semaphore(0)
        engine.on_scored.append(lambda _: turns.release())
        while len(seen) < 8 and turns.acquire(timeout=30):
            with engine.trainer.lock:
                if model := engine.trainer.model:
                    assert model.n == engine.trainer.counts.rows
                    seen.add(model.n)
    assert len(seen) == 8
