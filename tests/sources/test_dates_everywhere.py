"""CSV, JSON Lines, Parquet and a topic's records give the same times for the same dates."""

import json
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest

import streamreg as sr
from streamreg.errors import UsageError
from streamreg.sources.formats import FormatOptions, RecordDecoder
from streamreg.sources.source import Fields
from streamreg.table import Labels

KINDS = ["csv", "jsonl", "parquet"]


def epoch(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.fixture
def saved(tmp_path):
    def saved(kind, name="data", **columns):
        size = len(next(iter(columns.values())))
        frame = pl.DataFrame({"x": [0.5] * size, "y": range(size)} | columns)
        path = tmp_path / f"{name}.{kind}"
        getattr(frame, f"write_{kind.replace('jsonl', 'ndjson')}")(path)
        return path

    return saved


def decoded(columns, fields, **options):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    values = [json.dumps({"x": 0.5, "y": 1} | row).encode() for row in rows]
    decoder = RecordDecoder(fields, FormatOptions(**options))
    parts = Labels(np.zeros(len(rows), dtype=np.int32), ["t/0"])
    return decoder.decode(values, parts, np.arange(len(rows))), decoder


@pytest.fixture(params=[*KINDS, "topic"])
def times(request, saved):
    def times(columns, **options):
        name = ",".join(columns)
        if request.param == "topic":
            batch, _ = decoded(columns, Fields(("y",), ("x",), time=name), **options)
            return batch.t.tolist()
        path = saved(request.param, **columns)
        rows = sr.iter_file(path, target="y", time=name, on_bad="skip", **options)
        rows = list(rows)
        assert all(x == {"x": 0.5} for x, _, _ in rows)
        return [more["t"] for _, _, more in rows]

    return times


@pytest.mark.parametrize(
    ("cells", "unit", "expected"),
    [
        ([201512, 201601], "%Y%m", [epoch(2015, 12, 1), epoch(2016, 1, 1)]),
        ([19700, 19701], "days", [epoch(2023, 12, 9), epoch(2023, 12, 10)]),
        ([2015.0, 2016.5], "year", [epoch(2015, 1, 1), epoch(2016, 7, 2)]),
        (["2015.0", "2016.5"], "year", [epoch(2015, 1, 1), epoch(2016, 7, 2)]),
        ([1700, 1871], "year", [epoch(1700, 1, 1), epoch(1871, 1, 1)]),
        ([18800101, 18800102], "%Y%m%d", [epoch(1880, 1, 1), epoch(1880, 1, 2)]),
        ([2023365, 2024001], "%Y%j", [epoch(2023, 12, 31), epoch(2024, 1, 1)]),
        ([202352, 202401], "%Y%W", [epoch(2023, 12, 25), epoch(2024, 1, 1)]),
    ],
)
def test_numbers_that_may_be_dates_ask_for_their_unit(times, cells, unit, expected):
    with pytest.raises(UsageError, match=f"--time-format {unit} "):
        times({"t": cells})
    assert times({"t": cells}, time_format=unit) == expected


def test_a_stray_zero_does_not_hide_the_unit_and_a_count_from_zero_is_seconds(times):
    with pytest.raises(UsageError, match="--time-format days"):
        times({"t": [0, *range(19700, 19760)]})
    assert times({"t": range(0, 25_000, 100)}) == list(range(0, 25_000, 100))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1880-01-02", epoch(1880, 1, 2)),
        ("0987-06-05T04:03:02Z", epoch(987, 6, 5, 4, 3, 2)),
        ("2017-09-15Z", epoch(2017, 9, 15)),
        ("2017-09-15+02:00", epoch(2017, 9, 14, 22)),
        ("2015-02", epoch(2015, 2, 1)),
        ("Feb 2015", epoch(2015, 2, 1)),
        ("2015Q3", epoch(2015, 7, 1)),
        ("20/03/2024 18.30.05", epoch(2024, 3, 20, 18, 30, 5)),
    ],
)
def test_a_written_date_is_read_whatever_its_year(times, text, expected):
    assert times({"t": [text, text]}) == [expected] * 2


def test_bare_numbers_keep_their_bounds_and_stand_ins_for_no_date_are_rejected(times):
    assert times({"t": [-3e9, 1.7e9, 5e9]}) == [1.7e9]
    assert times({"t": ["0001-01-01", "2024-01-01", "9999-12-31"]}) == [epoch(2024, 1, 1)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_may_hold_dates_to_come(saved, kind):
    rows = sr.iter_file(saved(kind, t=["2300-01-01"]), target="y", time="t")
    assert next(rows)[2] == {"t": epoch(2300, 1, 1)}


@pytest.mark.parametrize("year", [1600, 1880, 2300])
@pytest.mark.parametrize("how", ["datetime", "date", "block", "file"])
def test_a_window_forgets_by_dates_of_any_year(saved, year, how):
    x = np.random.default_rng(0).normal(size=60)
    y = np.where(np.arange(60) < 30, -x, 2 * x)
    days = [datetime(year, 1, 1) + timedelta(n) for n in range(60)]
    model = sr.LinearRegression(window=timedelta(days=14))
    if how == "block":
        model.learn_many({"x": x}, y, t=np.array(days, "datetime64[D]"))
    elif how == "file":
        for row, target, more in sr.iter_file(saved("csv", x=x, y=y, t=days), target="y", time="t"):
            model.learn_one(row, target, **more)
    else:
        for one, target, day in zip(x, y, days, strict=True):
            model.learn_one({"x": one}, target, t=day.date() if how == "date" else day)
    assert model.coef == pytest.approx([2])


@pytest.mark.parametrize(
    ("columns", "time_format"),
    [
        ({"Date": ["20/03/2024"] * 2, "Time": ["00.00.00", "18.00.00"]}, None),
        ({"Date": ["20/03/2024"] * 2, "Time": ["12:00 AM", "6:00 pm"]}, None),
        ({"Time": ["0:00", "18:00"], "Date": ["2024-03-20"] * 2}, None),
        ({"Date": ["20/03/2024"] * 2, "Hour": [0, 18]}, None),
        ({"d": ["2024-03-19", "2024-03-20"], "h": [24, 18], "m": [0, 0]}, None),
        ({"Date": [20240320] * 2, "Time": [0, 1800]}, "%Y%m%d %H%M"),
        ({"Date": [19802] * 2, "Hour": [0.0, 18.0]}, "days"),
        ({"year": [2024] * 2, "month": [3] * 2, "day": [20] * 2, "hour": [0, 18]}, None),
        ({"day": [20] * 2, "month": ["Mar"] * 2, "year": [2024] * 2, "hr": [0, 18]}, None),
    ],
)
def test_a_time_is_joined_from_several_columns(times, columns, time_format):
    expected = [epoch(2024, 3, 20), epoch(2024, 3, 20, 18)]
    assert times(columns, time_format=time_format) == expected


def test_a_part_that_is_no_time_costs_its_row(times):
    hours = ["1", "25", "9.30", None, "soon", "2"]
    expected = [epoch(2024, 1, 1, 1), epoch(2024, 1, 1, 2)]
    assert times({"Date": ["2024-01-01"] * 6, "Hour": hours}) == expected
    columns = {"year": [2023] * 2, "month": [2] * 2, "day": [28, 29]}
    assert times(columns) == [epoch(2023, 2, 28)]
    assert times({"year": [1959, 1959], "quarter": [2, 5]}) == [epoch(1959, 4, 1)]


def test_parts_that_make_no_time_are_refused(times):
    with pytest.raises(UsageError, match="expected one column, a date and"):
        times({"year": [2024], "day": [3]})


def test_a_column_may_have_a_comma_in_its_name(times):
    assert times({"Time, s": [5, 6]}) == [5, 6]


def test_parquets_own_date_and_time_are_joined(saved):
    path = saved("parquet", Date=[date(2024, 3, 20)], Time=[time(18, 30)])
    rows = sr.iter_file(path, target="y", time=["Date", "Time"])
    assert next(rows) == ({"x": 0.5}, 0, {"t": epoch(2024, 3, 20, 18, 30)})


def test_parquets_time_of_day_is_a_feature_in_seconds(saved):
    rows = sr.iter_file(saved("parquet", at=[time(1, 30)]), target="y", features="at")
    assert next(rows)[0] == {"at": 5400}
    later = sr.iter_file(saved("jsonl", at=[60]), target="y", start=rows.position)
    assert next(later)[0] == {"at": 60}


DAYS = [date(2024, 1, day) for day in range(1, 20)]
SECONDS = [epoch(2024, 1, day) for day in range(1, 20)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pattern", [None, "%d/%m/%Y", "%m/%d/%Y %H:%M", "%d %b %Y"])
def test_a_feature_of_dates_is_one_number(saved, kind, pattern):
    path = saved(kind, t=[day.strftime(pattern) if pattern else day for day in DAYS])
    rows = sr.iter_file(path, target="y", features=["t", "x"])
    assert [x for x, _ in rows] == [{"t": t, "x": 0.5} for t in SECONDS]
    rows = sr.iter_file(path, target="y", features="t", time="t")
    assert [(x["t"], more["t"]) for x, _, more in rows] == [(t, t) for t in SECONDS]
    assert next(sr.iter_file(path, target="y"))[0] == {"x": 0.5}


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_the_order_of_a_features_dates_serves_later_rows_that_do_not_show_it(saved, kind):
    first = saved(kind, t=[day.strftime("%d/%m/%Y") for day in DAYS])
    later = saved(kind, "later", t=["02/03/2024", "45296"])
    list(rows := sr.iter_file(first, target="y", features="t"))
    rows = sr.iter_file(later, target="y", start=rows.position, on_bad="skip")
    assert ([x for x, _ in rows], rows.skipped) == ([{"t": epoch(2024, 3, 2)}], 1)


def test_a_topics_feature_of_dates_is_read_alike_by_a_later_decoder():
    columns = {"t": [day.strftime("%d/%m/%Y") for day in DAYS]}
    batch, decoder = decoded(columns, Fields(("y",), ("t", "x")))
    assert batch.x.values.tolist() == [[t, 0.5] for t in SECONDS]
    batch, _ = decoded({"t": ["02/03/2024", 1.7e9, 7]}, decoder.fields)
    assert batch.x.values[:, 0].tolist() == [epoch(2024, 3, 2), 1.7e9]
    assert [reject.reason for reject in batch.rejects] == ["unreadable t"]


def test_a_feature_that_a_schema_typed_as_dates_may_later_come_as_text():
    field = {"field": "t", "type": "int32", "name": "io.debezium.time.Date"}
    wrapped = {"schema": [{"type": "struct", "fields": [field]}], "payload": [{"t": 2, "y": 1}]}
    batch, decoder = decoded(wrapped, Fields(("y",), ("t",)))
    later, _ = decoded({"t": ["1970-01-03"]}, decoder.fields)
    assert batch.x.values.tolist() == later.x.values.tolist() == [[2 * 86_400]]


@pytest.mark.parametrize("kind", KINDS)
def test_dates_that_were_categories_stay_so(saved, kind):
    path = saved(kind, t=DAYS)
    start = {"offsets": {}, "fields": {"features": ["t"], "categorical": ["t"]}}
    for more in {"start": start}, {"features": "t", "categorical": "t"}:
        assert next(sr.iter_file(path, target="y", **more))[0] == {"t=2024-01-01": 1}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("codes", [["1.2.10", "1.3.11"], ["2011-12", "2012-13", "2013-14"]])
def test_codes_that_resemble_dates_are_categories(saved, kind, codes):
    rows = sr.iter_file(saved(kind, c=codes), target="y", features="c")
    assert [x for x, _ in rows] == [{f"c={code}": 1} for code in codes]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_a_resumed_count_of_seconds_is_not_asked_about(saved, kind):
    list(rows := sr.iter_file(saved(kind, t=[0, 1]), target="y", time="t"))
    path = saved(kind, t=[0, 1, 19700])
    assert next(sr.iter_file(path, target="y", time="t", start=rows.position))[2] == {"t": 19700}


def test_parquet_with_an_offset_for_a_zone_is_read(tmp_path):
    pa = pytest.importorskip("pyarrow")
    from pyarrow import parquet

    from streamreg.sources.files import read_records

    t = pa.array([1_700_000_000_000, 1_700_000_001_500], pa.timestamp("ms", "+05:30"))
    nested = pa.StructArray.from_arrays([t], ["at"])
    table = pa.table({"t": t, "nested": nested, "x": [1.0, None], "y": [2, 3]})
    parquet.write_table(table, path := tmp_path / "data.parquet")
    rows = sr.iter_file(path, target="y", time="t", on_bad="skip")
    assert (list(rows), rows.skipped) == ([({"x": 1}, 2, {"t": 1.7e9})], 1)
    rows = sr.iter_file(path, target="y", features="t")
    assert [x["t"] for x, _ in rows] == [1.7e9, 1.7e9 + 1.5]
    sent = json.loads(next(read_records(path))[0])
    assert datetime.fromisoformat(sent["t"]).timestamp() == 1.7e9
