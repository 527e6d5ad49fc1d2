import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamreg.errors import UsageError
from streamreg.kernels.base.limits import MAX_LABEL_LENGTH, MAX_NESTING, MAX_RECORD_BYTES
from streamreg.sources.source import KEY, TIMESTAMP
from tests.sources.formats.records import decode, decoder_for, feed, reasons, rows, texts

GOOD = {"x": 1.5, "y": 2}


def nested(depth):
    return b'{"x":1,"y":2,"z":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@given(st.lists(st.tuples(st.floats(-1e100, 1e100), st.floats(-1e100, 1e100))))
def test_floats_arrive_bit_for_bit_as_numbers_or_as_text(pairs):
    batch = decode([{"other": [1], "y": repr(y), "x": x} for x, y in pairs])
    assert rows(batch) == [list(pair) for pair in pairs]


@pytest.mark.parametrize(
    ("cell", "number"),
    [(3, 3), (" 3.5 ", 3.5), ("-1e3", -1000), (True, 1), ("FALSE", 0), (10**30, 1e30), ("007", 7)],
)
def test_a_number_may_be_spelled_in_many_ways(cell, number):
    assert rows(decode([{"x": cell, "y": cell}])) == [[number, number]]


@pytest.mark.parametrize("cell", [None, "", " ", "NA", "n/a", "NaN", "null", math.nan])
def test_no_value_is_never_read_as_zero(cell):
    batch = decode([{"x": 1, "y": cell}, {"x": cell, "y": 1}, {"x": 2}])
    assert batch.x.values.tolist() == [[1], [2]]
    assert np.isnan(batch.y).all()
    assert reasons(batch) == ["missing x"]


@pytest.mark.parametrize(
    ("record", "reason", "structural"),
    [
        (b"\xff\xfe garbage", "undecodable", True),
        (b"\x00\x00\x00\x00\x01\x02", "undecodable", True),
        (b"\x00", "undecodable", True),
        (b"", "empty", False),
        (b"\r\n", "empty", False),
        (b'{"x":1,"y":1}{"x":2,"y":2}', "undecodable", True),
        (b'{"x":1,"y":1}\n{"x":2,"y":2}', "undecodable", True),
        (b'{"x":1,"y":', "undecodable", True),
        (b'{"x":"\xff","y":1}', "undecodable", True),
        (b"[1,2]", "undecodable", True),
        (b"null", "undecodable", True),
        (b'{"y":1}', "missing x", True),
        (b'{"x":null,"y":1}', "missing x", False),
        (b'{"x":"oops","y":1}', "unreadable x", False),
        (b'{"x":"1_0","y":1}', "unreadable x", False),
        (b'{"x":"1,5","y":1}', "unreadable x", False),
        (b'{"x":[1],"y":1}', "unreadable x", False),
        (b'{"x":1,"y":"oops"}', "unreadable y", False),
        (b'{"x":-Infinity,"y":1}', "out of range x", False),
        (b'{"x":1,"y":1e999}', "out of range y", False),
        (b'{"x":1e200,"y":1}', "out of range x", False),
        pytest.param(b'{"x":%s,"y":1}' % (b"9" * 400), "out of range x", False, id="big"),
        pytest.param(b'{"x":%s,"y":1}' % (b"9" * 9000), "out of range x", False, id="bigger"),
        pytest.param(nested(MAX_NESTING + 1), "too deep", True, id="deep"),
        pytest.param(b"[" * MAX_RECORD_BYTES, "too deep", True, id="deeper"),
        pytest.param(b"NaN" + b'"\\' * 400_000, "undecodable", True, id="quotes"),
        pytest.param(b"NaN" + b"1." * 400_000, "undecodable", True, id="digits"),
        pytest.param(b" " * MAX_RECORD_BYTES + b"{}", "too large", True, id="large"),
    ],
)
def test_a_bad_record_costs_no_other(record, reason, structural):
    batch = decode([GOOD, None, record, {"x": 3, "y": 4}])
    assert rows(batch) == [[1.5, 2], [3, 4]]
    assert batch.offsets.tolist() == [100, 103]
    assert batch.raw(1) == b'{"x": 3, "y": 4}'
    assert batch.ignored == {"tombstone": 1}
    [reject] = batch.rejects
    assert (reject.reason, reject.structural, reject.raw) == (reason, structural, record)
    assert (reject.part, reject.offset, reject.rows_before) == ("t/0", 102, 1)
    assert len(reject.detail) < 200


def test_halves_of_a_document_in_two_records_are_not_joined():
    batch = decode([b'{"x":1,', b'"y":2}', GOOD])
    assert batch.offsets.tolist() == [102]


@pytest.mark.parametrize(
    "record",
    [
        b'{\n  "x": 1,\r\n  "y": 2\n}\n',
        b'\xef\xbb\xbf{"x":1,"y":2}',
        b'{"x":1,"y":2,"a":NaN,"b":-Infinity,"c":"NaN \\" NaN"}',
        b'\x00\x00\x00\x00\x07{"x":1,"y":2}',
        b'{"x":1,"y":2,"op":"d","source":"web","after":3,"schema":"v2","payload":null}',
        pytest.param(nested(MAX_NESTING), id="deep"),
        pytest.param(b'{"x":1,"y":2,"z":"\\"%s"}' % (b"[" * 999), id="brackets in text"),
    ],
)
def test_an_unusual_but_sound_record_is_a_row(record):
    assert rows(decode([record, record])) == [[1, 2], [1, 2]]


def test_a_dotted_name_finds_nested_and_literal_keys():
    records = [
        {"a": {"b": {"c": 1}}, "pm2.5": 5},
        {"a.b.c": 2, "pm2": {"5": 6}},
        {"a": {"b.c": 3}, "pm2.5": 7},
        {"a.b": {"c": 4}, "a": "text", "pm2.5": 8},
        {"a": {"b": None}, "pm2.5": 9},
    ]
    batch = decode(records, ("a.b.c",), targets=("pm2.5",))
    assert rows(batch) == [[1, 5], [2, 6], [3, 7], [4, 8]]
    assert reasons(batch) == ["missing a.b.c"]


@pytest.mark.parametrize("name", ["température", "schema", "payload", "op", "after", "a b", "f0"])
def test_any_name_can_be_a_feature(name):
    assert rows(decode([{name: 1, "y": 2}], (name,))) == [[1, 2]]
    assert rows(decode([{name: {"z": 1}, "y": 2}], (f"{name}.z",))) == [[1, 2]]


@pytest.mark.parametrize("name", ['size (")', "a\\b", "two\nlines"])
def test_a_name_that_json_escapes_is_chosen_like_any_other(name):
    record = {"in": {name: 1}, name: 2, "y": 3}
    batch = decode([record, {"schema": None, "payload": record}], None, choose=True)
    assert (batch.x.names, rows(batch)) == ((f"in.{name}", name), [[1, 2, 3]] * 2)


def test_a_name_too_long_to_choose_is_listed_as_left_out(caplog):
    assert decode([{"q" * 300: 1, "x": 2, "y": 3}], None, choose=True).x.names == ("x",)
    assert "Left out: qqq" in caplog.text


def test_a_name_with_more_dots_than_a_record_can_nest_is_refused():
    with pytest.raises(UsageError, match="under 200 dots"):
        decoder_for(("a." * MAX_NESTING,))


def test_a_renamed_field_is_read_under_either_name():
    batch = decode([{"x": 1, "y": 2}, {"new": {"x": 3}, "y": 4}], renamed={"x": "new.x"})
    assert (batch.x.names, rows(batch)) == (("x",), [[1, 2], [3, 4]])


def test_weights_tags_and_several_targets():
    records = [
        {"x": 1, "y": 2, "z": 3, "w": 0.5, "id": "007"},
        {"x": 1, "y": 2, "z": 3, "id": "no weight"},
        {"x": 1, "y": 2, "z": 3, "w": -1, "id": "negative"},
        {"x": 1, "y": 2, "z": 3, "w": 1},
        {"x": 4, "y": 5, "z": 6, "w": "2", "id": 2**63 + 1},
    ]
    batch = decode(records, targets=("y", "z"), weight="w", tags=("id",))
    assert rows(batch) == [[1, 2, 3], [4, 5, 6]]
    assert batch.w.tolist() == [0.5, 2]
    assert texts(batch.tags["id"]) == ["007", "9223372036854775809"]
    assert reasons(batch) == ["missing w", "out of range w", "missing id"]


def test_records_can_be_read_without_a_target():
    assert decode([{"x": 1}], targets=()).y.shape == (1, 0)


def test_the_key_and_the_timestamp_have_names():
    decoder = decoder_for(tags=(KEY,), time=TIMESTAMP, options={"time_format": "%Y"})
    assert decoder.needs == {"keys", "timestamps"}
    keys, timestamps = [b"a", b"\xff\x00", None, b"b"], [1_700_000_000_500, 2000, 0, -1]
    batch = feed(decoder, [GOOD] * 4, keys=keys, timestamps=timestamps)
    assert texts(batch.tags[KEY]) == ["a", "\\xff\x00"]
    assert batch.t.tolist() == [1_700_000_000.5, 2]
    assert reasons(batch) == [f"missing {KEY}", f"missing {TIMESTAMP}"]


@pytest.mark.parametrize(
    "times",
    [
        [1_700_000_000, 1_700_000_000_000, 1.7e9],
        ["2023-11-14T22:13:20Z", "2023-11-14 23:13:20+01:00", "14 Nov 2023 22:13:20", 1.7e12],
    ],
)
def test_times_become_epoch_seconds(times):
    batch = decode([GOOD | {"t": t} for t in times], time="t")
    assert batch.t.tolist() == [1.7e9] * len(times)


def test_a_bad_time_costs_no_other_record():
    times = ["soon", None, 1.7e9, [1], True, 10**400, "2199-01-01", "01/02/2024"]
    decoder = decoder_for(time="t")
    feed(decoder, [GOOD | {"t": 1.7e9}])
    batch = feed(decoder, [GOOD | {"t": t} for t in times])
    assert (batch.offsets.tolist(), batch.t.tolist()) == ([102], [1.7e9])
    assert {reject.offset - 100: reject.reason for reject in batch.rejects} == {
        **dict.fromkeys([0, 3, 4, 5], "unreadable t"),
        1: "missing t",
        6: "out of range t",
        7: "ambiguous time",
    }


def test_first_times_with_two_readings_ask_for_a_setting():
    records = [GOOD | {"t": "02/01/1970"}]
    with pytest.raises(UsageError, match="--day-first"):
        decode(records, time="t")
    assert decode(records, time="t", options={"day_first": True}).t.tolist() == [86_400]


def test_a_label_past_the_limit_is_refused():
    records = [GOOD | {"x": "a" * size} for size in (MAX_LABEL_LENGTH, MAX_LABEL_LENGTH + 1)]
    batch = decode(records, categorical=("x",))
    assert (len(batch.x), reasons(batch)) == (1, ["too long x"])


def test_bulky_bad_cells_are_not_all_kept_in_memory():
    records = [b'{"y":1,"x":[%s0]}' % (b"[]," * 10_000)] * 30
    decoder = decoder_for(settled=True)
    tracemalloc.start()
    batch = feed(decoder, records)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert reasons(batch) == ["unreadable x"] * 30
    assert peak < 4_000_000
