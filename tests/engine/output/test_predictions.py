"""What a published prediction holds besides its number."""

import csv
import io
import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import streamreg as sr
from streamreg.engine.output import encoding
from tests.engine.running import batch_fit, cli, read_jsonl, rows, run, write_csv, write_jsonl

RECORDS = rows(60)
START = datetime(2024, 1, 1)


@pytest.fixture
def published(tmp_path):
    def publish(records, *options, name="out.jsonl"):
        source = write_jsonl(tmp_path / "in.jsonl", records) if type(records) is list else records
        (output := tmp_path / name).unlink(missing_ok=True)
        publish.result = run(source, "--predictions", output, *options)
        assert publish.result.final
        if name.endswith(".jsonl"):
            return read_jsonl(output)
        with output.open(newline="") as file:
            return list(csv.DictReader(file))

    return publish


def textbook_interval(learned, record, level, target="y"):
    design = [[1, r["a"], r["b"]] for r in learned]
    fit = sm.OLS([r[target] for r in learned], design).fit()
    ahead = fit.get_prediction([[1, record["a"], record["b"]]])
    return ahead.conf_int(obs=True, alpha=1 - level)[0].tolist()


def test_rows_names_the_very_model_that_made_the_prediction_and_its_interval(published):
    records = [r | {"y": None} if i % 3 == 2 else r for i, r in enumerate(rows(150))]
    lines = published([*records[:50], "oops", *records[50:]], "--interval", 0.8, "--name", "fares")
    labelled = [record for record in records if record["y"] is not None]
    assert {line["model"] for line in lines} == {"fares"}
    assert [line["rows"] for line in lines if line["actual"] is not None] == list(range(100))
    assert (lines[10]["prediction"], lines[10]["low"], lines[10]["high"]) == (None, None, None)
    for line, record in list(zip(lines, records, strict=True))[31::7]:
        learned = labelled[: line["rows"]]
        expected = batch_fit(learned) @ [1, record["a"], record["b"]]
        assert line["prediction"] == pytest.approx(expected)
        assert [line["low"], line["high"]] == pytest.approx(textbook_interval(learned, record, 0.8))


def test_the_warm_up_ends_at_the_first_row_that_has_three_before_it_for_each_coefficient(published):
    records = [record | {"shop": f"s{i // 5}"} for i, record in enumerate(rows(150))]
    lines = published(records, "--features", "a,b,shop")
    first = next(i for i in range(150) if i >= 3 * (len({r["shop"] for r in records[: i + 1]}) + 3))
    assert [line["prediction"] is None for line in lines] == [i < first for i in range(150)]
    assert published.result.final["total"]["n"] == 150 - first


def test_each_of_several_targets_has_its_interval(published):
    records = [record | {"z": record["y"] ** 2} for record in RECORDS[:25]]
    last = published(records, "--target", "z", "--interval", 0.9)[-1]
    for target in "yz":
        expected = textbook_interval(records[:-1], records[-1], 0.9, target)
        assert [last[f"low_{target}"], last[f"high_{target}"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [
        "--model adaptive",
        "--key shop",
        "--absorb shop --weight w",
        "--lags 2",
        "--features shop,lag(y,1),hour(t) --time t",
        "--window 30m --time t",
        "--missing impute",
    ],
)
def test_an_interval_changes_no_prediction_score_or_fit(published, options):
    more = [{"shop": f"s{i % 2}", "w": 1 + i % 3, "t": 1.7e9 + 60 * i} for i in range(60)]
    records = [record | extra for record, extra in zip(RECORDS, more, strict=True)]
    records[40]["y"], records[45]["a"], records[50]["t"] = None, None, 1.7e9
    plain, before = published(records, "--warmup", 30, *options.split()), published.result.final
    lines = published(records, "--warmup", 30, "--interval", 0.5, *options.split())
    for name in "prediction", "rows":
        assert [line[name] for line in lines] == pytest.approx([line[name] for line in plain])
    for name in "weights", "total", "rejected_by_reason":
        assert published.result.final[name] == pytest.approx(before[name], rel=1e-7)
    assert lines[-1]["rows"] == before["rows"] - 1
    assert lines[-1]["low"] < lines[-1]["prediction"] < lines[-1]["high"]


def test_an_adaptive_models_interval_is_the_one_that_the_library_gives(published):
    model = sr.AdaptiveRegression()
    for record in RECORDS[:-1]:
        model.learn_one({"a": record["a"], "b": record["b"]}, record["y"])
    expected = model.predict_interval({"a": RECORDS[-1]["a"], "b": RECORDS[-1]["b"]}, 0.9)
    last = published(RECORDS, "--model", "adaptive", "--interval", 0.9)[-1]
    assert (last["low"], last["high"]) == pytest.approx(expected)


def test_a_row_whose_label_comes_late_is_published_with_all_that_is_known(published, tmp_path):
    run(write_csv(tmp_path / "past.csv", RECORDS), "--save", tmp_path / "model")
    labels = write_jsonl(tmp_path / "labels.jsonl", [{"n": 2, "y": 1}])
    options = "--init", tmp_path / "model", "--labels", labels, "--id", "n", "--interval", 0.9
    row = {"n": 1, "a": 1, "b": 2, "note": "hi"}
    (line,) = published([row], *options, "--passthrough", "note")
    assert (line["id"], line["note"], line["rows"]) == ("1", "hi", 60)
    assert [line["low"], line["high"]] == pytest.approx(textbook_interval(RECORDS, row, 0.9))


def test_a_forecast_takes_the_level_and_passes_fields_through(published):
    records = [record | {"t": 1.7e9 + 3600 * i, "n": i} for i, record in enumerate(RECORDS)]
    options = "--model", "forecast", "--time", "t", "--horizon", 2, "--passthrough", "n"
    wide, narrow = (published(records, *options, *more)[-1] for more in ((), ("--interval", 0.5)))
    assert (narrow["n"], narrow["rows"], narrow["prediction"]) == (59, 59, wide["prediction"])
    assert wide["low"] < narrow["low"] < narrow["high"] < wide["high"]


VALUES = [2**63 + 1, -1.5, "007", 'a,"b"\n', "=1+1", "null", True, None, [1, {"k": 2}], {"m": []}]


def written(cell):
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow([cell] if cell else [])
    return line.getvalue().encode()


def test_passed_fields_keep_their_values_and_reject_no_record(published):
    records = [record | {"v": value} for record, value in zip(RECORDS, VALUES, strict=False)]
    records.append(RECORDS[-1])
    assert [line["v"] for line in published(records, "--passthrough", "v")] == [*VALUES, None]
    cells = [line["v"] for line in published(records, "--passthrough", "v", name="out.csv")]
    assert cells[:8] == [str(2**63 + 1), "-1.5", "007", 'a,"b"\n', "'=1+1", "null", "true", ""]
    assert list(map(json.loads, cells[8:10])) == VALUES[8:]
    for value, cell in zip(VALUES, cells, strict=False):
        assert encoding.lines({"v": np.fromiter([value], object)}, as_csv=True) == written(cell)


def test_an_object_is_passed_whole_although_one_of_its_members_is_a_feature(published):
    records = [
        record | {"at": {"lat": i, "more": {"town": "Ys"}}} for i, record in enumerate(RECORDS)
    ]
    lines = published(records, "--features", "at.lat", "--passthrough", "at,at.more.town")
    assert (lines[7]["at"], lines[7]["at.more.town"]) == (records[7]["at"], "Ys")
    assert "warning" not in published.result.err


def test_a_passed_field_gives_way_to_a_column_of_the_same_name(published):
    records = [record | {"model": "T", "line": "red"} for record in RECORDS]
    line = published(records, "--passthrough", "model,line")[0]
    assert (line["model"], line["record_model"], line["record_line"]) == ("y", "T", "red")


def test_a_misspelled_field_is_named(published, tmp_path):
    published([record | {"driver": 1} for record in RECORDS], "--passthrough", "drivr")
    assert "Did you mean 'driver'" in published.result.err
    options = "--predictions", tmp_path / "out.csv", "--passthrough", "drivr"
    assert run(write_csv(tmp_path / "in.csv", RECORDS), *options).fails(2, "no column 'drivr'")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_tables_columns_are_passed_without_changing_the_fit(published, tmp_path, kind):
    frame = pl.DataFrame(RECORDS).with_columns(
        pl.col("a").cast(pl.Float32),
        n=pl.int_range(60) + 2**60,
        zip=pl.lit("01234"),
        note=pl.Series(["x", None] * 30),
        t=pl.Series([START + timedelta(minutes=i) for i in range(60)]),
        day=pl.Series([START.date() + timedelta(days=i % 7) for i in range(60)]),
    )
    getattr(frame, f"write_{kind}")(path := tmp_path / f"in.{kind}")
    options = "--time", "t", "--half-life", "20m", "--features", "day"
    plain = published(path, *options)
    lines = published(path, *options, "--passthrough", "n,zip,note,t,a,day")
    assert [line["prediction"] for line in lines] == [line["prediction"] for line in plain]
    line = lines[1]
    assert (line["n"], line["zip"], line["note"], lines[0]["note"]) == (
        2**60 + 1,
        "01234",
        None,
        "x",
    )
    assert (datetime.fromisoformat(line["t"]), line["day"]) == (frame["t"][1], "2024-01-02")
    assert line["a"] == pytest.approx(RECORDS[1]["a"], rel=1e-6)


def test_a_model_does_not_need_the_fields_that_its_run_passed_through(published, tmp_path):
    records = write_csv(tmp_path / "in.csv", [record | {"n": 1} for record in RECORDS])
    published(records, "--passthrough", "n", "--state", tmp_path / "state")
    assert cli("predict", tmp_path / "state", write_csv(tmp_path / "new.csv", RECORDS)).code == 0


def test_a_csv_file_that_was_begun_without_the_models_columns_goes_on_without(tmp_path):
    (output := tmp_path / "out.csv").write_text("file,line,prediction,actual\n")
    assert run(write_csv(tmp_path / "in.csv", RECORDS), "--predictions", output).final
    assert {line.count(",") for line in output.read_text().splitlines()} == {3}


def test_what_cannot_be_published_is_refused(tmp_path):
    source, sink = write_csv(tmp_path / "in.csv", RECORDS), ("--predictions", tmp_path / "out")
    assert run(source, "--interval", 0.9).fails(2, "--predictions")
    assert run(source, *sink, "--interval", 95).fails(2, "between 0 and 1")
    assert run(source, *sink, "--interval", 0.9, "--model", "lms").fails(2, "no intervals")


def test_a_prediction_in_a_topic_has_its_records_key(cluster, client):
    source, sink, keys = cluster.topic(), cluster.topic(), [b"cab-1", None, b"\x00\xff", b"cab-1"]
    records = [record | {"t": 1.7e9 + i} for i, record in enumerate(RECORDS[:4])]
    cluster.produce(source, records, keys=keys, partition=0)
    options = "--predictions", cluster.url(sink), "--passthrough", "kafka.timestamp", "--time", "t"
    assert run(cluster.url(source), "--until-end", "--client", client, *options).final
    sent = sorted(cluster.consume(sink), key=lambda record: json.loads(record.value())["offset"])
    origin = b'{"topic":"%s","partition":0,"offset":1}' % source.encode()
    assert [record.key() for record in sent] == [b"cab-1", origin, b"\x00\xff", b"cab-1"]
    lines = [json.loads(record.value()) for record in sent]
    assert [line["record_key"] for line in lines] == ["cab-1", None, "\0\\xff", "cab-1"]
    times = [record.timestamp()[1] / 1000 for record in cluster.consume(source)]
    np.testing.assert_allclose([line["kafka.timestamp"] for line in lines], times, rtol=1e-15)
