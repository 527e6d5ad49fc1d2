import base64
import math
import sys
from datetime import UTC, date, datetime, time

import numpy as np
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.formats import protobuf
from tests.sources.formats.confluent import message, serialized
from tests.sources.formats.records import decode, reasons, rows, texts
from tests.sources.formats.registry import XY

NOON = datetime(2024, 5, 17, 12, 0, 0, 250_000, tzinfo=UTC)


@pytest.fixture
def values(registry):
    return lambda *records, **more: [value for value, _ in serialized(registry, records, **more)]


@pytest.fixture
def read(registry):
    def decoded(records, features=("a", "b"), options=None, **roles):
        return decode(
            records, features, options={"registry": registry.url, **(options or {})}, **roles
        )

    return decoded


def test_a_plain_field_that_is_unset_is_zero_and_an_optional_one_has_no_value(values, read):
    records = [message("rides.Row", **f) for f in ({"a": 1, "b": 2, "y": 3}, {"y": 0}, {})]
    np.testing.assert_equal(rows(read(values(*records))), [[1, 2, 3], [0, 0, 0], [0, 0, math.nan]])


def test_proto2_has_no_value_for_an_unset_field_unless_it_declares_one(values, read):
    batch = read(values(message("legacy.Row", a=0, y=1), message("legacy.Row", b=1, y=1)))
    assert (rows(batch), reasons(batch)) == ([[0, 7, 1]], ["missing a"])


def test_the_message_index_picks_any_message_of_the_file(values, read):
    records = values(message("rides.Row", a=1, y=2), message("rides.Ride.Leg", a=-3, y=0.5))
    assert [record[5:8] for record in records] == [b"\x00\x09\x00", b"\x04\x02\x00"]
    assert rows(read(records, ("a",))) == [[1, 2], [-3, 0.5]]


@pytest.mark.parametrize("skip", [True, False], ids=["built in", "registered"])
def test_well_known_types_are_the_values_that_they_stand_for(values, read, skip):
    expected = {
        "at": NOON.timestamp(),
        "took": 90.5,
        "tip": 0,
        "extra.rain": 2.5,
        "day": datetime(2024, 5, 17, tzinfo=UTC).timestamp(),
        "clock": 3723,
        "price": -1.75,
        "tax": 101.2345,
        "pickup.point.lon": 2.35,
        "tolls.7": 4,
        "night": 1,
    }
    ride = message(
        "rides.Ride",
        at=NOON,
        took={"seconds": 90, "nanos": 500_000_000},
        tip={"value": 0},
        extra={"rain": 2.5, "wind": None, "seen": [1, "x"]},
        day={"year": 2024, "month": 5, "day": 17},
        clock={"hours": 1, "minutes": 2, "seconds": 3},
        price={"units": -1, "nanos": -750_000_000},
        tax={"value": (1_012_345).to_bytes(3), "scale": 4},
        pickup={"point": {"lon": 2.35}},
        tolls={7: 4},
        night=True,
    )
    records = values(ride, config={"skip.known.types": skip})
    batch = read(records, tuple(expected), time="at", passed=("extra", "at", "day", "clock"))
    assert dict(zip(batch.x.names, batch.x.values[0].tolist(), strict=True)) == expected
    assert batch.t.tolist() == [NOON.timestamp()]
    assert [column[0] for column in batch.passed.values()] == [
        {"rain": 2.5, "wind": None, "seen": [1, "x"]},
        *(NOON, date(2024, 5, 17), time(1, 2, 3)),
    ]


@pytest.mark.parametrize("name", ["tip", "at", "cash", "pickup.point.lat"])
def test_an_unset_message_or_member_of_a_oneof_is_not_read_as_zero(values, read, name):
    full = message("rides.Ride", tip={}, at=NOON, cash=0, pickup={"point": {}})
    batch = read(values(full, full, message("rides.Ride", card="visa")), (name,))
    assert (len(batch.x), reasons(batch)) == (2, [f"missing {name}"])


def test_enums_and_oneofs_are_categories(values, read):
    fields = {"cash": 0}, {"zone": "AIRPORT", "card": "visa"}, {"zone": 9, "cash": 1}
    batch = read(values(*(message("rides.Ride", **f) for f in fields)), ("zone", "payment"))
    assert texts(batch.x.text["zone"]) == ["CENTRE", "AIRPORT", "9"]
    assert texts(batch.x.text["payment"]) == ["cash", "card", "cash"]


def test_a_bad_value_rejects_a_record_only_if_its_field_is_named(values, read):
    good = message("rides.Ride", at=NOON, day={"year": 2024, "month": 1, "day": 1})
    records = values(good, good, message("rides.Ride", at={"seconds": 2**62}, day={"month": 13}))
    for name, expected in ("night", []), ("at", ["unreadable at"]), ("day", ["unreadable day"]):
        assert reasons(read(records, (name,))) == expected


def test_each_record_is_read_by_its_own_version_of_the_schema(values, read):
    old, new = message("rides.Row", a=1, b=2, y=3), message("later.Row", a=4, minutes=5, y=6)
    batch = read(values(old, new, old), renamed={"b": "minutes"})
    assert rows(batch) == [[1, 2, 3], [4, 5, 6], [1, 2, 3]]
    assert reasons(read(values(old, new))) == ["missing b"]


def test_two_versions_of_one_message_can_be_open_at_once(registry, values, read):
    (first,) = values(message("rides.Row", a=1, b=2, y=3))
    schema = registry.answers[f"/schemas/ids/{int.from_bytes(first[1:5])}"]
    file = FileDescriptorProto.FromString(base64.b64decode(schema["schema"]))
    file.message_type[0].field[0].number, file.message_type[0].field[1].number = 2, 1
    registry.answers["/schemas/ids/99"] = schema | {
        "schema": base64.b64encode(file.SerializeToString()).decode()
    }
    assert rows(read([first, b"\0\0\0\0\x63" + first[5:]])) == [[1, 2, 3], [2, 1, 3]]


def test_a_change_event_gives_its_row(values, read):
    row = {"a": 1, "b": 2, "y": 3}
    insert = message("rides.Envelope", after=row, op="c")
    batch = read(values(insert, message("rides.Envelope", before=row, op="d")))
    assert (rows(batch), batch.ignored) == ([[1, 2, 3]], {"delete": 1})


def test_repeated_and_recursive_messages_can_be_passed_through(values, read):
    ride = message("rides.Ride", legs=[{"a": 1, "next": {"a": 2}}], notes=["x"])
    batch = read(values(ride), ("night",), passed=("legs", "notes"))
    assert batch.passed["legs"][0] == [{"a": 1, "y": 0, "next": {"a": 2, "y": 0, "next": None}}]
    assert batch.passed["notes"][0] == ["x"]


def test_bad_protobuf_costs_no_other_record(registry, values, read, monkeypatch):
    monkeypatch.setattr(protobuf, "MAX_VALUES", 1000)
    endless = leg = message("rides.Ride.Leg")
    for _ in range(150):
        leg = leg.next
    leg.a = 1
    good, deep, long = values(
        message("rides.Row", a=1, b=2, y=3), endless, message("rides.Ride", legs=[{}] * 300)
    )
    frame = good[:5]
    bad = [good[:-2], frame, frame + b"\x02\x7e", frame + b"\x02\x01", frame + b"\xff" * 200, deep]
    registry.answers["/schemas/ids/99"] = {"schemaType": "PROTOBUF", "schema": "AAAA"}
    assert reasons(read([long], ("night",), settled=True)) == []
    batch = read([*bad, b"\0\0\0\0\x63\0", long, good], passed=("legs",))
    assert (rows(batch), reasons(batch)) == ([[1, 2, 3]], ["undecodable"] * 7 + ["too large"])


def test_an_import_that_the_registry_lacks_is_named(registry, values, read):
    records = values(message("rides.Row"))
    del registry.answers["/subjects/geo.proto/versions/1"]
    (reject,) = read(records).rejects
    assert (reject.reason, "geo.proto" in reject.detail) == ("unknown schema", True)


def test_a_format_accepts_no_other(registry, values, read):
    records = [*values(message("rides.Row", y=1)), *registry.avro(XY, {"x": 1, "y": 2}), {"y": 3}]
    for y, name in enumerate(("protobuf", "avro", "json"), start=1):
        assert rows(read(records, (), {"format": name})) == [[y]]
    with pytest.raises(UsageError, match="registry's URL"):
        decode(records, options={"format": "protobuf"})


def test_a_registry_that_gives_only_text_stops_the_run(registry, values, read):
    records = values(message("rides.Row"))
    registry.serializes = False
    with pytest.raises(StreamregError, match="format=serialized"):
        read(records)


def test_the_extra_is_named_if_it_is_not_installed(values, read, monkeypatch):
    records = values(message("rides.Row"))
    monkeypatch.setitem(sys.modules, protobuf.__name__, None)
    with pytest.raises(StreamregError, match=r"streamreg\[protobuf\]"):
        read(records)
