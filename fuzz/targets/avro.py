"""Avro records of any schema, sound and damaged, beside a reader written from the specification."""

import json
import math
import struct
from contextlib import suppress
from io import BytesIO
from itertools import count

from fuzz.choices import Choices, random_seeds
from fuzz.damage import damaged
from fuzz.registry import assert_row, decoded
from streamreg.sources.formats import avro  # noqa: F401  (imported now, to be instrumented)
from tests.sources.formats.records import reasons

SEEDS = random_seeds(30)
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}
NUMBERS = ["double", "float", "long", "int", "boolean", ["null", "double"], DECIMAL]
LOGICAL = ["timestamp-millis", "local-timestamp-nanos", "date", "time-micros"]
FORMATS = {"double": "<d", "float": "<f"}


def any_type(choose: Choices, names: count, depth: int = 0):
    way = choose.below(8 if depth < 3 else 4)
    if way == 0:
        return choose.pick(*NUMBERS, "string", "bytes")
    if way == 1:
        return {"type": "long", "logicalType": choose.pick(*LOGICAL)}
    if way == 2:
        return {"type": "fixed", "name": f"F{next(names)}", "size": choose.pick(1, 16)}
    if way == 3:
        return {"type": "enum", "name": f"E{next(names)}", "symbols": ["A", "B"]}
    if way == 4:
        return ["null", "Row"]
    inner = any_type(choose, names, depth + 1)
    if way == 5:
        return {"type": "record", "name": f"R{next(names)}", "fields": [_field("a", inner)]}
    return {"type": "array", "items": inner} if way == 6 else {"type": "map", "values": inner}


def _field(name: str, kind) -> dict:
    return {"name": name, "type": kind}


def _kind(schema):
    return "union" if type(schema) is list else schema["type"] if type(schema) is dict else schema


def varint(number: int) -> bytes:
    bits, groups = number << 1 ^ number >> 63, []
    while bits > 127:
        groups.append(bits & 127 | 128)
        bits >>= 7
    return bytes([*groups, bits])


def sized(data: bytes) -> bytes:
    return varint(len(data)) + data


def write(schema, row, choose: Choices) -> bytes:
    schema = row if schema == "Row" else schema
    match kind := _kind(schema):
        case "null":
            return b""
        case "boolean":
            return bytes([choose.below(2)])
        case "int" | "long" | "enum":
            size = {"enum": 0, "int": 4, "long": 8}[kind]
            return varint(int.from_bytes(choose.take(choose.below(size + 1)), signed=True))
        case "double" | "float" | "fixed":
            size = schema["size"] if kind == "fixed" else struct.calcsize(FORMATS[kind])
            return choose.take(size).rjust(size, b"\0")
        case "bytes" | "string":
            return sized(choose.take(choose.below(8)) or b"\0")
        case "union":
            branch = choose.below(4) == 3 if schema[1] == "Row" else choose.below(2)
            return varint(branch) + write(schema[branch], row, choose)
        case "record":
            return b"".join(write(field["type"], row, choose) for field in schema["fields"])
    key, inner = (b"", schema["items"]) if kind == "array" else (sized(b"k"), schema["values"])
    items = [key + write(inner, row, choose) for _ in range(choose.below(3))]
    # A block may give its size in bytes too, and then has a negative count.
    blocks = [choose.pick(varint(1) + item, varint(-1) + sized(item)) for item in items]
    return b"".join(blocks) + varint(0)


class Malformed(Exception):
    pass


class Unsure(Exception):
    """What fastavro takes although it is wrong: a number of over 64 bits, or a negative index."""


def take(stream: BytesIO, size: int) -> bytes:
    if not 0 <= size <= len(stream.getvalue()) - stream.tell():
        raise Malformed
    return stream.read(size)


def read_long(stream: BytesIO) -> int:
    bits = shift = 0
    while (byte := take(stream, 1)[0]) > 127:
        bits, shift = bits | (byte & 127) << shift, shift + 7
    if (bits := bits | byte << shift) >> 64 or shift > 63:
        raise Unsure
    return bits >> 1 ^ -(bits & 1)


def read(schema, row, stream: BytesIO):
    schema = row if schema == "Row" else schema
    match kind := _kind(schema):
        case "null":
            return None
        case "boolean":
            return take(stream, 1) != b"\0"
        case "int" | "long":
            return read_long(stream)
        case "double" | "float":
            return struct.unpack(FORMATS[kind], take(stream, struct.calcsize(FORMATS[kind])))[0]
        case "fixed" | "bytes" | "string":
            data = take(stream, schema["size"] if kind == "fixed" else read_long(stream))
            if schema is DECIMAL:
                return int.from_bytes(data, signed=True) / 100 if data else math.inf
            return data
        case "union" | "enum":
            if not 0 <= (index := read_long(stream)) < 2:
                raise Unsure if index < 0 else Malformed
            return index if kind == "enum" else read(schema[index], row, stream)
        case "record":
            return {field["name"]: read(field["type"], row, stream) for field in schema["fields"]}
    while items := read_long(stream):
        if items < 0:
            read_long(stream)
        for _ in range(abs(items)):
            if kind == "map":
                read("string", row, stream)
            read(schema.get("items") or schema["values"], row, stream)
    return None


def check(data: bytes) -> None:
    choose, names = Choices(data), count()
    fields = [_field(name, choose.pick(*NUMBERS)) for name in "xy"]
    for k in range(choose.below(3)):
        fields.insert(choose.below(3), _field(f"other{k}", any_type(choose, names)))
    row, damage = {"type": "record", "name": "Row", "fields": fields}, choose.below(8)
    text, body = json.dumps(row), write(row, row, choose)
    if damage == 7:
        decoded(damaged(text.encode(), choose).decode("latin-1"), "AVRO", body)
        return
    body = damaged(body, choose) if damage > 2 else body
    batch, stream = decoded(text, "AVRO", body), BytesIO(body)
    if reasons(batch) == ["too deep"]:
        assert len(body) > 30  # each level takes a byte
        return
    with suppress(Unsure):
        try:
            record = read(row, row, stream)
            if stream.read():
                raise Malformed
        except Malformed:
            record = {"x": None, "y": None}
        assert_row(batch, record["x"], record["y"])
