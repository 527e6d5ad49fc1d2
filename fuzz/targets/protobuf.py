"""Protobuf records, sound and damaged, beside a reader written from the wire format's guide."""

import base64
import struct

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from fuzz.choices import Choices, random_seeds
from fuzz.damage import damaged
from fuzz.registry import assert_row, decoded
from streamreg.sources.formats import protobuf  # noqa: F401  (imported now, to be instrumented)

SEEDS = random_seeds(30)
VARINT, EIGHT_BYTES, SIZED, FOUR_BYTES = 0, 1, 2, 5
SIZES = {EIGHT_BYTES: 8, FOUR_BYTES: 4}


def _signed(bits: int, size: int) -> int:
    return (bits + 2 ** (size - 1)) % 2**size - 2 ** (size - 1)


# For each type of number, its wire type and what its bits mean.
NUMBERS = {
    Field.TYPE_DOUBLE: (EIGHT_BYTES, lambda bits: struct.unpack(">d", bits.to_bytes(8))[0]),
    Field.TYPE_FLOAT: (FOUR_BYTES, lambda bits: struct.unpack(">f", bits.to_bytes(4))[0]),
    Field.TYPE_SFIXED32: (FOUR_BYTES, lambda bits: _signed(bits, 32)),
    Field.TYPE_FIXED64: (EIGHT_BYTES, int),
    Field.TYPE_INT32: (VARINT, lambda bits: _signed(bits, 32)),
    Field.TYPE_INT64: (VARINT, lambda bits: _signed(bits, 64)),
    Field.TYPE_SINT64: (VARINT, lambda bits: bits >> 1 ^ -(bits & 1)),
    Field.TYPE_BOOL: (VARINT, bool),
}
OTHERS = {
    "Row": None,
    ".google.protobuf.Timestamp": "google/protobuf/timestamp.proto",
    ".google.protobuf.Value": "google/protobuf/struct.proto",
    ".confluent.type.Decimal": "confluent/type/decimal.proto",
}


def descriptor(syntax: str, types: list[int], other: str, place: int) -> bytes:
    """`Row` has x, y and another message, and is the file's first or second message."""
    file = FileDescriptorProto(
        name="default", syntax=syntax, dependency=filter(None, [OTHERS[other]])
    )
    row = [file.message_type.add(name=name) for name in ["Unused"] * place + ["Row"]][-1]
    for number, (name, kind) in enumerate(zip("xy", types, strict=True), start=1):
        row.field.add(name=name, number=number, type=kind, label=Field.LABEL_OPTIONAL)
    row.field.add(name="other", number=3, type=Field.TYPE_MESSAGE, type_name=other)
    return file.SerializeToString()


def varint(bits: int) -> bytes:
    return bytes([bits]) if bits < 128 else bytes([bits & 127 | 128]) + varint(bits >> 7)


def write(number: int, wire: int, choose: Choices) -> bytes:
    if wire == VARINT:
        value = varint(int.from_bytes(choose.take(choose.below(9))))
    elif wire == SIZED:
        value = b"\0"
    else:
        value = choose.take(SIZES[wire]).rjust(SIZES[wire], b"\0")
    return varint(number << 3 | wire) + value


class Malformed(Exception):
    pass


class Unsure(Exception):
    """What parsers may take or refuse: groups, overlong numbers, and the inside of a message."""


def read_varint(data: bytes, most_bytes: int = 10) -> tuple[int, bytes]:
    size = next((k + 1 for k, byte in enumerate(data) if byte < 128), None)
    if size is None:
        raise Malformed
    bits = sum((byte & 127) << 7 * k for k, byte in enumerate(data[:size]))
    if size > most_bytes or bits >> 64:
        raise Unsure
    return bits, data[size:]


def read(data: bytes) -> dict[tuple[int, int], int]:
    """The last bits of each field number and wire type."""
    found = {}
    while data:
        tag, data = read_varint(data, 4)
        number, wire = tag >> 3, tag & 7
        if wire in (3, 4):
            raise Unsure
        if wire > FOUR_BYTES or not number:
            raise Malformed
        if wire == VARINT:
            found[number, wire], data = read_varint(data)
            continue
        size, data = read_varint(data, 4) if wire == SIZED else (SIZES[wire], data)
        if size > len(data):
            raise Malformed
        if (number, wire) == (3, SIZED) and size:
            raise Unsure
        found[number, wire], data = int.from_bytes(data[:size], "little"), data[size:]
    return found


def check(data: bytes) -> None:
    choose = Choices(data)
    syntax, types = choose.pick("proto3", "proto2"), [choose.pick(*NUMBERS) for _ in "xy"]
    place, damage = choose.below(2), choose.below(8)
    schema = descriptor(syntax, types, choose.pick(*OTHERS), place)
    index, wires = [b"\0", b"\2\2"][place], [NUMBERS[kind][0] for kind in types]
    tags = [(1, wires[0]), (2, wires[1]), (3, SIZED), (900, VARINT), (1, FOUR_BYTES)]
    body = b"".join(write(*choose.pick(*tags), choose) for _ in range(choose.below(6)))
    if damage == 7:
        schema = damaged(schema, choose)
    elif damage == 6:
        index = damaged(index, choose)
    elif damage > 2:
        body = damaged(body, choose)
    batch = decoded(base64.b64encode(schema).decode(), "PROTOBUF", index + body)
    if damage >= 6:
        return
    try:
        found = read(body)
    except Malformed:
        assert batch.rejects
    except Unsure:
        return
    else:
        cells = [found.get(tag, 0 if syntax == "proto3" else None) for tag in tags[:2]]
        meanings = zip(types, cells, strict=True)
        assert_row(batch, *(None if b is None else NUMBERS[kind][1](b) for kind, b in meanings))
