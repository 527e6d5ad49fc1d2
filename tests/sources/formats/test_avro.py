import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from tests.sources.formats.records import decode, reasons, rows, texts
from tests.sources.formats.registry import avro_body, record

MOMENT = datetime(2020, 1, 2, 3, 4, 5, 250_000, tzinfo=UTC)
SECONDS = MOMENT.timestamp()
POSTGRES_INFINITY = 9_223_372_036_825_200_000


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def money(scale):
    return logical("bytes", "decimal", precision=9, scale=scale)


def read(registry, records, features=("x",), **roles):
    return decode(records, features, options={"registry": registry.url}, **roles)


def test_each_branch_of_a_top_level_union_of_references_has_its_own_types(registry):
    branches = [record("a.Cents", x=money(2), y="int"), record("a.Mills", x=money(3), y="int")]
    references = []
    for branch in branches:
        registry.answers[f"/subjects/{branch['name']}/versions/1"] = {"schema": json.dumps(branch)}
        references.append({"name": branch["name"], "subject": branch["name"], "version": 1})
    frame = registry.register(["a.Cents", "a.Mills"], references=references)
    values = [(branch["name"], {"x": Decimal("1.25"), "y": 2}) for branch in branches]
    batch = read(registry, [frame + avro_body(branches, value) for value in values])
    assert rows(batch) == [[1.25, 2]] * 2


@pytest.mark.parametrize(
    ("base", "name", "value"),
    [
        ("long", "timestamp-micros", POSTGRES_INFINITY),
        ("long", "local-timestamp-millis", -POSTGRES_INFINITY),
        ("int", "date", 2**31 - 1),
        ("int", "time-millis", 86_400_000),
        ("string", "uuid", ""),
        ("bytes", "decimal", b""),
        ("bytes", "big-decimal", b"\x7f"),
    ],
)
def test_a_bad_value_matters_only_in_a_named_field(registry, base, name, value):
    frame = registry.register(record(x="int", y="int", odd=logical(base, name)))
    body = avro_body(record(x="int", y="int", odd=base), {"x": 1, "y": 2, "odd": value})
    assert rows(read(registry, [frame + body])) == [[1, 2]]
    named = read(registry, [frame + body], ("odd",), settled=True)
    assert reasons(named) == ["missing odd" if name == "uuid" else "unreadable odd"]


def test_bad_text_and_a_bad_default_in_unnamed_fields_do_not_matter(registry):
    schema = record(x="int", y="int", note="string")
    schema["fields"][2]["default"] = None
    body = avro_body(record(x="int", y="int", note="bytes"), {"x": 1, "y": 2, "note": b"\xff"})
    assert rows(read(registry, [registry.register(schema) + body])) == [[1, 2]]


def test_a_recursive_schema_is_read_up_to_the_limit_on_nesting(registry):
    def chain(length):
        return {"x": length, "y": 0, "parent": chain(length - 1) if length > 1 else None}

    schema = record(x="int", y="int", parent=["null", "Row"])
    batch = read(registry, registry.avro(schema, chain(2), chain(101), chain(50)), ("parent.x",))
    assert (rows(batch), reasons(batch)) == ([[1, 0], [49, 0]], ["too deep"])
    chosen = read(registry, registry.avro(schema, chain(2)), None, choose=True)
    assert chosen.x.names == ("x", "parent.x", "parent.y")


def test_a_value_in_a_union_is_read_as_the_branch_that_was_written(registry):
    schema = record(x=["string", money(2), "int", logical("long", "timestamp-nanos")], y="int")
    cells = ["1234", Decimal("12.34"), 7, 3 * 10**9]
    batch = read(registry, registry.avro(schema, *({"x": x, "y": 0} for x in cells)))
    assert batch.x.values[:, 0].tolist() == [1234, 12.34, 7, 3]


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (logical("int", "date"), date(2020, 1, 2), 1_577_923_200),
        (logical("long", "timestamp-millis"), MOMENT, SECONDS),
        (logical("long", "timestamp-micros"), MOMENT, SECONDS),
        (logical("long", "timestamp-nanos"), int(SECONDS * 4) * 250_000_000, SECONDS),
        (logical("long", "local-timestamp-micros"), MOMENT.replace(tzinfo=None), SECONDS),
        (logical("long", "local-timestamp-nanos"), int(SECONDS * 4) * 250_000_000, SECONDS),
        (logical("int", "time-millis"), time(1, 0, 1, 500_000), 3601.5),
        (logical("long", "time-micros"), time(1, 0, 1, 500_000), 3601.5),
    ],
)
def test_a_date_or_time_is_one_feature_in_seconds(registry, kind, value, expected):
    records = registry.avro(record(x=kind, y="int", z="int"), *[{"x": value, "y": 1, "z": 2}] * 2)
    assert rows(read(registry, records)) == [[expected, 1]] * 2
    assert read(registry, records, None, choose=True).x.names == ("z",)


def test_the_types_that_avro_1_12_added(registry):
    fixed = {"type": "fixed", "name": "Id", "size": 16}
    kinds = {"x": logical("bytes", "big-decimal"), "id": fixed | {"logicalType": "uuid"}}
    digits = avro_body(record(value="bytes", scale="int"), {"value": b"\x04\xd2", "scale": 2})
    value = {"x": digits, "id": UUID(int=7).bytes, "y": 1}
    body = avro_body(record(x="bytes", id=fixed, y="int"), value)
    batch = read(registry, [registry.register(record(**kinds, y="int")) + body], tags=("id",))
    assert (rows(batch), texts(batch.tags["id"])) == ([[12.34, 1]], [str(UUID(int=7))])
