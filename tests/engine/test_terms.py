"""Terms in `--features` and `--target`, against the same columns made with pandas."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import streamreg as sr
from streamreg.formula import split_terms
from streamreg.web.predict import Predictor
from tests.engine.running import (
    cli,
    engine_by_steps,
    read_jsonl,
    settings_for,
    step_until,
    write_jsonl,
)

TERMS = "log(km),km*zone,hour(ts),lag(fare,2),lag(km,1d)"


@pytest.fixture(scope="module")
def rides():
    rng, rows = np.random.default_rng(0), 240
    hours = 6 * np.cumsum(rng.integers(1, 3, rows))
    frame = pd.DataFrame({"km": rng.uniform(1, 9, rows), "zone": rng.choice(["A", "B"], rows)})
    frame["ts"] = pd.Timestamp("2024-05-01", tz="UTC") + pd.to_timedelta(hours, "h")
    frame["fare"] = np.exp(0.2 * frame.km + 0.1 * rng.normal(size=rows))
    return frame.assign(cab=rng.choice(["p", "q"], rows))


def written(frame, path):
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True, date_format="iso", double_precision=15)
    elif path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    else:
        frame.to_csv(path, index=False)
    return path


def design(frame):
    earlier = frame[["ts", "km"]].assign(ts=frame.ts + pd.Timedelta("1D"))
    columns = [np.log(frame.km), *(frame.km * (frame.zone == zone) for zone in "AB")]
    columns += [frame.fare.ffill().shift(2), pd.merge_asof(frame[["ts"]], earlier, on="ts").km]
    return np.column_stack([*columns, pd.get_dummies(frame.ts.dt.hour, dtype=float)])


def slopes(X, y):
    complete = ~np.isnan(X.sum(axis=1) + y)
    return np.linalg.lstsq(X[complete], y[complete])[0]


def run(path, *more, terms=TERMS, target="log(fare)"):
    return cli("run", path, "--target", target, "--features", terms, "--json", *more)


def assert_fits(snapshot, frame):
    names = "log(km)", "km*zone=A", "km*zone=B", "lag(fare,2)", "lag(km,1d)"
    expected = slopes(design(frame), np.log(frame.fare.to_numpy()))[:5]
    assert [snapshot["weights"][name] for name in names] == pytest.approx(expected, rel=1e-6)
    assert {name.partition("=")[0] for name in snapshot["weights"].keys() - names} == {"hour(ts)"}


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_a_run_fits_its_terms_across_gaps_and_missing_targets(rides, tmp_path, suffix):
    frame = rides.assign(fare=rides.fare.mask(rides.index % 11 == 5))
    assert_fits(run(written(frame, tmp_path / f"rides{suffix}"), "--time", "ts").final, frame)


def test_a_resumed_run_goes_on_with_its_lags_and_refuses_other_terms(rides, tmp_path):
    path, state = tmp_path / "rides.csv", ("--time", "ts", "--state", tmp_path / "state")
    assert run(written(rides[:100], path), *state).code == 0
    assert_fits(run(written(rides, path), *state).final, rides)
    assert run(path, *state, terms=TERMS.replace("log(", "sqrt(")).fails(2, "sqrt(km)", "was")
    assert run(path, *state, target="fare").fails(2, "--target is fare", "log(fare)")
    assert run(path, *state, "--timezone", "Asia/Tokyo").fails(2, "--timezone")


def test_scores_and_published_predictions_are_in_the_targets_units(rides, tmp_path):
    out, path = tmp_path / "out.jsonl", written(rides, tmp_path / "rides.csv")
    final = run(path, "--predictions", out, terms="km").final
    lines = pd.DataFrame(read_jsonl(out)).dropna()
    assert final["total"]["rmse"] == pytest.approx(
        (lines.prediction - lines.actual).pow(2).mean() ** 0.5
    )
    fit = np.polyfit(rides.km[:-1], np.log(rides.fare[:-1]), 1)
    assert lines.prediction.iloc[-1] == pytest.approx(np.exp(np.polyval(fit, rides.km.iloc[-1])))


def test_predict_and_report_move_the_lags_on_through_their_files(rides, tmp_path):
    model, later = tmp_path / "model", written(rides[200:], tmp_path / "later.csv")
    assert run(written(rides[:200], tmp_path / "a.csv"), "--time", "ts", "--save", model).code == 0
    X = design(rides)
    expected = np.exp(X[200:] @ slopes(X[:200], np.log(rides.fare.to_numpy()[:200])))
    found = pd.read_csv(io.StringIO(cli("predict", model, later, "--interval", 0.9).out))
    assert list(found.prediction) == pytest.approx(expected)
    assert list(found.low * found.high) == pytest.approx(expected**2)
    unlabelled = written(rides[200:].drop(columns="fare"), tmp_path / "new.csv")
    found = pd.read_csv(io.StringIO(cli("predict", model, unlabelled).out))
    assert list(found.prediction[:2]) == pytest.approx(expected[:2])
    assert cli("report", model, later, "--output", tmp_path / "page.html").code == 0
    assert "lag(km,1d)" in (tmp_path / "page.html").read_text()


def test_http_predicts_from_the_columns_and_leaves_the_lags_alone(rides, tmp_path):
    X, row = design(rides), rides.iloc[-1]
    expected = np.exp(X[-1] @ slopes(X[:-1], np.log(rides.fare.to_numpy()[:-1])))
    body = json.dumps({"km": row.km, "zone": row.zone, "ts": row.ts.isoformat()}).encode()
    path = written(rides[:-1], tmp_path / "rides.csv")
    terms = {"target": ("log(fare)",), "features": tuple(split_terms(TERMS)), "time": "ts"}
    with engine_by_steps(settings_for(path, **terms)) as engine:
        step_until(engine, lambda: engine.trainer.counts.rows == len(rides) - 1, "the rows")
        answers = [Predictor(engine).answer(body, {}) for _ in range(2)]
    assert [answer["prediction"] for answer in answers] == pytest.approx([expected] * 2)


def test_each_key_has_its_own_lags(rides, tmp_path):
    path = written(rides, tmp_path / "rides.csv")
    final = sr.run("ols", path, target="fare", features=["lag(y, 1)"], key="cab")
    X = np.column_stack([rides.groupby("cab").fare.shift(1), np.ones(len(rides))])
    assert final.weights == pytest.approx({"lag(y,1)": slopes(X, rides.fare.to_numpy())[0]})


def test_the_calendar_needs_no_time_option_and_reads_its_zone(tmp_path):
    times = pd.date_range("2024-06-20", periods=600, freq="h", tz="America/Chicago")
    y = 5 * (times.hour == 17) - 2 * (times.strftime("%m-%d") == "07-04")
    path = written(pd.DataFrame({"ts": times.tz_convert("UTC"), "y": y}), tmp_path / "a.csv")
    options = "--timezone", "America/Chicago", "--holidays", "US"
    weights = run(path, *options, terms="hour(ts),holiday(ts)", target="y").final["weights"]
    assert [weights["hour(ts)=17"], weights["holiday(ts)"]] == pytest.approx([5, -2])


def test_late_labels_teach_with_the_lags_that_were_known_even_across_a_resume(rides, tmp_path):
    frame = rides.assign(id=rides.index)
    rows, labels = tmp_path / "rows.csv", tmp_path / "labels.csv"
    more = "--labels", labels, "--id", "id", "--state", tmp_path / "state"
    # Each run ends ten labels short, and the next reads a row before it reads those.
    for count in 20, 40, 60:
        written(frame[:count][["id", "km"]], rows)
        written(frame[: count - 10][["id", "fare"]], labels)
        final = run(rows, *more, terms="lag(km,1),lag(fare,1)").final
    known = frame.fare.mask(frame.index % 20 >= 10).ffill().shift(1)
    X = np.column_stack([frame.km.shift(1)[:50], known[:50], np.ones(50)])
    expected = slopes(X, np.log(frame.fare[:50].to_numpy()))
    assert [*final["weights"].values(), final["intercept"]] == pytest.approx(expected)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_column_of_the_exact_name_wins(rides, tmp_path, suffix):
    names = {"km": "log(km)", "fare": "log(fare)"}
    frame = rides.rename(columns=names).assign(**{"a^0.5": rides.index, "km": 1.0})
    path = written(frame, tmp_path / f"rides{suffix}")
    weights = run(path, terms="log(km),a^0.5,log(km)^2").final["weights"]
    X = np.column_stack([rides.km, rides.index, rides.km**2, np.ones(len(rides))])
    assert list(weights.values()) == pytest.approx(slopes(X, rides.fare.to_numpy())[:3])


def test_a_row_outside_a_terms_range_is_the_only_one_rejected(tmp_path):
    records = [{"km": i, "fare": 2 + i} for i in range(30)] + [{"km": 1, "fare": 0}]
    final = run(write_jsonl(tmp_path / "a.jsonl", records), terms="log(km)").final
    assert (final["rows"], final["rejected"]) == (29, 2)


def test_terms_follow_the_steps_of_your_own_model(rides, tmp_path):
    model = sr.features.Function(lambda x: x | {"miles": x["km"] / 1.6}) | sr.LinearRegression()
    path = written(rides, tmp_path / "rides.csv")
    final = sr.run(model, path, target="fare", features="km^2, zone")
    assert final.weights.keys() == {"miles", "km^2", "zone=A", "zone=B"}


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--features", "lg(km)"), "Did you mean 'log(km)'?"),
        (("--features", "zone,lagg(fare,24)"), "Did you mean 'lag(fare,24)'?"),
        (("--features", "spline(kn)"), "Did you mean"),
        (("--features", "lag(km,x)"), "as in lag(km,24) or lag(km,1d)"),
        (("--features", "lag(km,1d)"), "needs --time"),
        (("--features", "holiday(ts)"), "--holidays US"),
        (("--features", "log(zone)"), "zone holds categories"),
        (("--features", "km*fare"), "made from the target"),
        (("--features", "log(km)", "--poly", "2"), "km^2"),
        (("--features", "lag(km,1)", "--spark", "local"), "depends on the order"),
        (("--features", "hour(ts)", "--timezone", "Paris"), "Europe/Paris"),
    ],
)
def test_a_wrong_term_stops_the_run_and_says_what_to_write(rides, tmp_path, suffix, options, words):
    path = written(rides[:30], tmp_path / f"rides{suffix}")
    result = cli("run", path, "--target", "fare", *options)
    assert result.fails(2, words), result.err


def test_a_run_too_short_for_its_lags_says_so(rides, tmp_path):
    result = run(written(rides[:30], tmp_path / "rides.csv"), terms="lag(km,30)")
    assert "no row has counted in the fit" in result.err


def test_predict_takes_the_time_of_a_model_from_python(rides, tmp_path):
    model = sr.features.Terms("km*zone, hour(t)") | sr.LinearRegression()
    model.learn_many(rides[["km", "zone"]], rides.fare, t=rides.ts)
    sr.save(model, tmp_path / "model")
    result = cli("predict", tmp_path / "model", written(rides, tmp_path / "a.csv"), "--time", "ts")
    expected = model.predict_many(rides[["km", "zone"]], t=rides.ts)
    assert list(pd.read_csv(io.StringIO(result.out)).prediction) == pytest.approx(list(expected))


def test_the_models_of_two_runs_merge_to_that_of_one(rides, tmp_path):
    terms, models = "log(km),km*zone,weekday(ts)", [tmp_path / name for name in "abc"]
    for model, part in zip(models, [rides[:99], rides[99:]], strict=False):
        run(written(part, model.with_suffix(".csv")), "--save", model, terms=terms)
    assert cli("merge", *models[:2], "--save", models[2]).code == 0
    whole = run(written(rides, tmp_path / "all.csv"), terms=terms).final
    assert sr.load(models[2]).weights == pytest.approx(whole["weights"])


def test_a_topic_takes_terms_and_the_calendar_of_its_timestamps(cluster):
    topic, hours = cluster.topic(), np.arange(60)
    records = [{"km": 1 + i % 7, "fare": (1 + i % 7) ** 2 * (1 + i % 2)} for i in hours.tolist()]
    stamps = (1_699_920_000_000 + 43_200_000 * hours).tolist()
    cluster.produce(topic, [json.dumps(record).encode() for record in records], timestamps=stamps)
    final = run(cluster.url(topic), "--until-end", terms="log(km),hour(kafka.timestamp)").final
    found = [final["weights"][name] for name in ("log(km)", "hour(kafka.timestamp)=12")]
    assert found == pytest.approx([2, np.log(2)])


def test_init_does_not_keep_a_logarithm_in_silence(rides, tmp_path):
    source, saved = written(rides, tmp_path / "in.csv"), tmp_path / "model"
    cli("run", source, "--target", "log(fare)", "--features", "km", "--save", saved)
    again = "run", source, "--init", saved, "--json"
    assert cli(*again, "--target", "fare").fails(2, "--target is fare, but was log(fare)")
    slope = np.polyfit(rides.km, np.log(rides.fare), 1)[0]
    for target in (), ("--target", "log(fare)"):
        assert cli(*again, *target).final["weights"] == {"km": pytest.approx(slope)}

    # A model from Python does not name its target, so the column alone contradicts nothing.
    model = sr.features.TransformTarget("log") | sr.LinearRegression()
    model.learn_many(rides[["km"]], rides.fare)
    sr.save(model, saved)
    assert "fits the log of fare" in cli(*again, "--target", "fare").err


def test_a_second_run_goes_on_with_the_terms_that_a_pipeline_holds(rides, tmp_path):
    halves = [written(rides[k::2], tmp_path / f"{k}.csv") for k in range(2)]
    options = {"target": "log(fare)", "features": "log(km),km*zone"}
    model = sr.features.OneHot() | sr.LinearRegression()
    for half in halves:
        final = sr.run(model, half, **options)
    columns = np.column_stack([np.ones(len(rides)), design(rides)[:, :3]])
    expected = np.linalg.lstsq(columns, np.log(rides.fare))[0]
    assert (final.rows, final.weights["log(km)"]) == (240, pytest.approx(expected[1]))
    with pytest.raises(sr.errors.UsageError, match="that it was learned with"):
        sr.run(model, halves[0], target="log(fare)", features="sqrt(km),km*zone")


def test_a_second_run_with_terms_on_a_bare_model_is_told_what_to_do(rides, tmp_path):
    first, second = (written(rides[k::2], tmp_path / f"{k}.csv") for k in range(2))
    options = {"target": "fare", "features": "log(km)"}
    sr.run(model := sr.LinearRegression(), first, **options)
    with pytest.raises(sr.errors.UsageError, match=r"no steps for log\(km\).* same state="):
        sr.run(model, second, **options)
    for kept, more in [
        (sr.LinearRegression(), options | {"state": tmp_path / "state"}),
        (sr.features.Terms(["log(km)"]) | sr.LinearRegression(), options | {"features": "km"}),
    ]:
        assert [sr.run(kept, source, **more).rows for source in (first, second)] == [120, 240]
