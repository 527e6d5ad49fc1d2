import base64
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamreg.sources.formats.connect import DECIMAL
from tests.sources.formats.records import decode, decoder_for, feed, reasons, rows


def struct(*fields, **more):
    return {"type": "struct", "fields": list(fields), **more}


def decimal(field, scale):
    return {"type": "bytes", "name": DECIMAL, "parameters": {"scale": str(scale)}, "field": field}


def wrapped(payload, *fields):
    return {"schema": struct(*fields), "payload": payload}


def change(op, before, after):
    source = {"connector": "postgresql", "ts_ms": 1_700_000_000_000}
    return {"before": before, "after": after, "source": source, "op": op}


def test_decimals_are_big_endian_twos_complement():
    records = [wrapped({"x": x, "y": 1}, decimal("x", 4)) for x in ("D3J5", "AY/J", "/nA3")]
    assert decode(records).x.values[:, 0].tolist() == [101.2345, 10.2345, -10.2345]


def test_each_record_is_read_by_the_scale_in_its_own_schema():
    payload = {"x": "D3J5", "y": 1}
    records = [wrapped(payload, decimal("x", scale)) for scale in (4, 4, 2, 4, -1)]
    records.insert(2, {"x": "1234", "y": 1})
    records.append({"payload": payload, "schema": struct(decimal("x", 5))})
    unscaled = 0x0F7279
    expected = [unscaled / 1e4] * 2 + [1234, unscaled / 100, unscaled / 1e4, unscaled * 10]
    assert decode(records).x.values[:, 0].tolist() == [*expected, unscaled / 1e5]


@given(st.integers(-(10**38), 10**38), st.integers(-5, 40))
def test_a_decimal_is_rounded_once(unscaled, scale):
    cell = base64.b64encode(unscaled.to_bytes(17, signed=True)).decode()
    batch = decode([wrapped({"x": cell, "y": 1}, decimal("x", scale))])
    assert rows(batch) == [[float(Decimal(f"{unscaled}e{-scale}")), 1]]


@pytest.mark.parametrize(
    ("cell", "scale"), [("1234", None), ("1234", 10**9), ("12.5", 2), ("", 2), ("AQ" * 900, 2)]
)
def test_a_decimal_is_never_guessed(cell, scale):
    batch = decode([wrapped({"x": cell, "y": 1}, decimal("x", scale))])
    assert reasons(batch) == ["unreadable x"]


def test_base64_without_a_schema_is_not_a_number():
    batch = decode([{"schema": None, "payload": {"x": 1, "y": y}} for y in ("D3J5", 2)])
    assert (rows(batch), reasons(batch)) == ([[1, 2]], ["unreadable y"])


def test_decimals_may_be_numeric_or_carry_their_own_scale():
    variable = {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal", "field": "x"}
    record = wrapped({"x": {"scale": 1, "value": "/w=="}, "y": 2.5}, variable, decimal("y", 4))
    assert rows(decode([record], None, choose=True)) == [[-0.1, 2.5]]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("org.apache.kafka.connect.data.Date", 2),
        ("org.apache.kafka.connect.data.Timestamp", 172_800_000),
        ("io.debezium.time.MicroTimestamp", 172_800_000_000),
        ("io.debezium.time.NanoTimestamp", 172_800_000_000_000),
        ("io.debezium.time.ZonedTimestamp", "1970-01-03T00:00:00Z"),
    ],
)
def test_logical_times_take_their_unit_from_the_schema(name, cell):
    record = wrapped({"x": 1, "y": 2, "t": cell}, {"name": name, "field": "t"})
    assert decode([record], time="t").t.tolist() == [172_800]
    assert decode([record] * 2, None, choose=True).x.names == ("x",)


def test_a_wrapper_around_nothing_is_a_tombstone():
    assert decode([{"schema": None, "payload": None}]).ignored == {"tombstone": 1}


EVENTS = [
    change("r", None, {"x": 1, "y": 2}),
    change("c", None, {"x": 3, "y": 4}),
    change("u", {"x": 3, "y": 4}, {"x": 5, "y": 6}),
    change("d", {"x": 5, "y": 6}, None),
    change("d", None, None),
    change("t", None, None),
]


@pytest.mark.parametrize("events", [EVENTS, [wrapped(event) for event in EVENTS]])
def test_inserts_and_snapshot_reads_are_learned_and_other_changes_counted(events):
    decoder = decoder_for(time="source.ts_ms")
    batch = feed(decoder, [*events, None])
    assert (rows(batch), batch.t.tolist()) == ([[1, 2], [3, 4]], [1.7e9] * 2)
    assert batch.ignored == {"update": 1, "delete": 2, "truncate": 1, "tombstone": 1}
    assert decoder.fields_seen == ("x", "y")
    assert rows(decode(events, options={"updates": True})) == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize("name", ["x", "after.x", "payload.after.x"])
def test_a_decimal_in_a_change_event_is_found_by_any_of_its_paths(name):
    event = wrapped(
        change("c", None, {"x": "AfQ=", "y": 1}), struct(decimal("x", 2), field="after")
    )
    assert rows(decode([event] * 2, (name,))) == [[5, 1]] * 2


def test_a_wrapped_column_may_be_called_schema():
    record = wrapped({"schema": "AfQ=", "y": 1}, decimal("schema", 2))
    assert rows(decode([record] * 2, ("schema",))) == [[5, 1]] * 2


@pytest.mark.parametrize("envelope", [dict, wrapped])
def test_flattened_change_events_are_told_apart_by_their_marks(envelope):
    marks = [{"__op": "c", "__deleted": "false"}, {"__op": "u"}, {"__deleted": "true"}]
    batch = decode([envelope({"x": 1, "y": 2} | mark) for mark in marks], None, choose=True)
    assert (rows(batch), batch.ignored) == ([[1, 2]], {"update": 1, "delete": 1})


@pytest.mark.parametrize("envelope", [dict, wrapped])
def test_wide_records_are_read_by_name_in_any_order(envelope):
    row = {f"f{i}": i for i in range(300)} | {"y": 1, "in": {"a": 7}}
    records = [envelope(row), envelope(dict(reversed(row.items())))]
    assert rows(decode(records, None, choose=True)) == [[*range(300), 7, 1]] * 2
