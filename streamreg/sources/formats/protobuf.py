"""Protobuf records, read with their writer's schema.

After Confluent's frame comes the message's place in its .proto file, and then the message.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from streamreg.kernels.text.records import RejectedRecord
from streamreg.sources.formats.protobuf_files import compiled_file
from streamreg.sources.formats.protobuf_types import plain_value_of
from streamreg.sources.formats.rejects import undecodable

# An empty message takes two bytes however many fields it has, and each of those gets a default.
MAX_VALUES = 1_000_000
_LONGEST_INDEX_BYTES = 100

Read = Callable[[Any], Any]
Wanted = frozenset[str] | None


class ProtobufSchema:
    kind = "Protobuf"

    def __init__(self, descriptor: str, imports: dict[str, str]) -> None:
        """Each is a file's descriptor in base64, and `imports` has them by their paths."""
        self._file = compiled_file(descriptor, imports)
        self._roots: dict[tuple[bytes, Wanted], tuple[Read, Read]] = {}
        self._readers: dict[str, Read] = {}
        self._values = 0

    def read(self, body: bytes, wanted: Wanted) -> dict[str, Any]:
        """The message's `wanted` fields, or all. Making values costs far more than parsing."""
        # The first message of a file, which is the usual one, is written as a single zero.
        size = 1 if body[:1] == b"\0" else _message_indexes(body)[1]
        parse, read = self._roots.get((body[:size], wanted)) or self._root(body[:size], wanted)
        try:
            message = parse(body[size:])
        except (DecodeError, UnicodeDecodeError) as error:
            raise undecodable(f"it does not fit its schema: {error}") from None
        self._values = 0
        record: dict[str, Any] = read(message)
        return record

    def _root(self, indexes: bytes, wanted: Wanted) -> tuple[Read, Read]:
        path = _message_indexes(indexes)[0]
        messages = list(self._file.message_types_by_name.values())
        for index in path:
            if not 0 <= index < len(messages):
                raise undecodable(f"its schema has no message at {path}")
            message = messages[index]
            messages = message.nested_types
        root = GetMessageClass(message).FromString, self._as_dict(message, wanted)
        self._roots[indexes, wanted] = root
        return root

    def _as_dict(self, descriptor: Any, wanted: Wanted = None) -> Read:
        """A field that cannot tell unset from zero gives zero. Any other that is unset has none."""
        fields = [field for field in descriptor.fields if wanted is None or field.name in wanted]
        always = [field.name for field in fields if _always_has_value(field)]
        # With under two names, attrgetter would not give a tuple.
        values_of = attrgetter(*always, *["DESCRIPTOR"] * (2 - len(always)))
        readers = {field.name: self._field_reader(field) for field in fields}
        converted = [(name, read) for name in always if (read := readers[name])]
        optional = [(name, read) for name, read in readers.items() if name not in always]
        # The compiler puts each `optional` field in a oneof of its own, named like `_fare`.
        choices = [oneof.name for oneof in descriptor.oneofs if not oneof.name.startswith("_")]
        size = len(fields) + 1

        def as_dict(message: Any) -> dict[str, Any]:
            self._values += size
            if self._values > MAX_VALUES:
                raise RejectedRecord("too large", f"it has over {MAX_VALUES:,} values")
            record = dict(zip(always, values_of(message), strict=False))
            for name, convert in converted:
                record[name] = convert(record[name])
            for name, read in optional:
                if message.HasField(name):
                    value = getattr(message, name)
                    record[name] = read(value) if read else value
                else:
                    record[name] = None
            for name in choices:
                record[name] = message.WhichOneof(name)
            return record

        return as_dict

    def _field_reader(self, field: Any) -> Read | None:
        """None for a value that is right as it is."""
        if field.message_type and field.message_type.GetOptions().map_entry:
            read = self._value_reader(field.message_type.fields_by_name["value"])
            return lambda entries: {str(k): read(v) if read else v for k, v in entries.items()}
        read = self._value_reader(field)
        if field.is_repeated:
            return (lambda items: list(map(read, items))) if read else list
        return read

    def _value_reader(self, field: Any) -> Read | None:
        if field.enum_type:
            # Of several names for one number, the first is used.
            names = {value.number: value.name for value in reversed(list(field.enum_type.values))}
            return lambda number: names.get(number) or str(number)
        return partial(self._nested, field.message_type.full_name) if field.message_type else None

    def _nested(self, name: str, message: Any) -> Any:
        """Its reader is made on first use, because a message may hold its own kind."""
        read = self._readers.get(name)
        if read is None:
            as_dict, plain = self._as_dict(message.DESCRIPTOR), plain_value_of(name)
            read = self._readers[name] = (lambda inner: plain(as_dict(inner))) if plain else as_dict
        return read(message)


def _always_has_value(field: Any) -> bool:
    """proto2 may declare what an unset field stands for."""
    return bool(not field.has_presence or (field.has_default_value and not field.containing_oneof))


def _message_indexes(body: bytes) -> tuple[list[int], int]:
    """The way down to a message, and its size in bytes: a count and indexes, as zigzag varints."""
    numbers: list[int] = []
    bits = shift = 0
    for size, byte in enumerate(body[:_LONGEST_INDEX_BYTES], start=1):
        bits, shift = bits | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(bits >> 1 ^ -(bits & 1))
            bits = shift = 0
            if len(numbers) == numbers[0] + 1:
                return numbers[1:] or [0], size
    raise undecodable("expected a message's index after the schema's id")
