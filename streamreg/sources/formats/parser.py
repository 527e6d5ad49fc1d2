"""One record's bytes to its document, for all that is not well-formed JSON from the first byte."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from streamreg.kernels.base.limits import MAX_NESTING
from streamreg.kernels.text.records import Ignored, RejectedRecord, frame_size, nests_too_deeply
from streamreg.sources.formats.json_schema import JsonSchema
from streamreg.sources.formats.mongodb import plain_values
from streamreg.sources.formats.options import BINARY, FormatOptions
from streamreg.sources.formats.registry import Registry, id_in
from streamreg.sources.formats.rejects import undecodable

_MAX_FRAMES = 1000
_KINDS = {"json": "JSON", "avro": "Avro", "protobuf": "Protobuf"}

# Strings are matched only to be stepped over. The rest is what JSON writers emit and a float64 or
# the standard cannot hold.
_ODD_NUMBER = re.compile(
    rb'"(?:[^"\\]++|\\.)*+"?|(NaN|-?Infinity|-?\d{300,}+[\d.eE+-]*+|-?[\d.]++[eE]\+?\d{3,}+)|[\d.]++',
    re.DOTALL,
)


class Parser:
    """Gives a struct for JSON, a dict for Avro and Protobuf, and a tuple for CSV."""

    def __init__(self, options: FormatOptions) -> None:
        self._options = options
        self._header = tuple(options.columns)
        self.registry = Registry(options) if options.registry and not options.columns else None
        self.expects_json = options.format not in BINARY and not options.columns
        self._only = _KINDS.get(options.format)
        self._json_frames: dict[str, dict[bytes, JsonSchema | None]] = {}
        self._wanted: frozenset[str] | None = None
        self.enter("")

    def enter(self, topic: str) -> None:
        """The next records come from this topic. In another, an id may name another schema."""
        self._topic = topic
        self.json_frames = self._json_frames.setdefault(topic, {})
        """Frames known to hold JSON, which the kernel then strips by itself, and their schemas."""

    @contextmanager
    def needing(self, keys: frozenset[str]) -> Iterator[None]:
        """Inside the block, a record may lack its top-level fields that are not among `keys`."""
        self._wanted = keys
        try:
            yield
        finally:
            self._wanted = None

    def parse(self, value: bytes, decode_json: Callable[[bytes], Any]) -> Any:
        """Raises RejectedRecord or Ignored for the record's own faults."""
        if not value or value.isspace():
            raise RejectedRecord("empty", "the record is empty")
        if self._header:
            return self._csv(value)
        if size := frame_size(value):
            return self._framed(value[:size], value[size:], decode_json)
        if not self.expects_json:
            raise undecodable(f"expected {self._only} after a zero byte and a schema id")
        return _json(value, decode_json)

    def document(self, value: bytes, row_path: tuple[str, ...]) -> Any:
        """All of a record. A row that is text, as in Debezium's MongoDB events, is parsed too."""
        document = parent = self.parse(value, msgspec.json.decode)
        for key in row_path[:-1]:
            parent = parent.get(key) if isinstance(parent, dict) else None
        is_change = row_path[-1:] == ("after",) and isinstance(parent, dict)
        if is_change and isinstance(text := parent.get("after"), str):
            parent["after"] = plain_values(_json(text.encode(), msgspec.json.decode))
        return document

    def _framed(self, frame: bytes, body: bytes, decode_json: Callable[[bytes], Any]) -> Any:
        schema = None if self.registry is None else self.registry.schema(frame, self._topic)
        if schema is None:
            if not body.lstrip().startswith(b"{"):
                raise undecodable(
                    f"the record names schema {id_in(frame)} and is not JSON; if it is Avro or"
                    " Protobuf, give the schema registry's URL",
                )
        elif self._only and schema.kind != self._only:
            raise undecodable(f"expected {self._only}, but schema {id_in(frame)} is {schema.kind}")
        elif not isinstance(schema, JsonSchema):
            return schema.read(body, self._wanted)
        if len(self.json_frames) >= _MAX_FRAMES:
            self.json_frames.clear()
        self.json_frames[frame] = schema
        return _json(body, decode_json)

    def _csv(self, value: bytes) -> tuple[str, ...]:
        try:
            line = value.decode().removeprefix("\ufeff").rstrip("\r\n")
            if '"' in line or "\n" in line:
                [cells] = csv.reader([line], delimiter=self._options.delimiter, strict=True)
            else:
                cells = line.split(self._options.delimiter)
        except (ValueError, csv.Error) as error:
            raise undecodable(f"expected one line of CSV in UTF-8: {error}") from None
        if len(cells) != len(self._header):
            raise undecodable(f"{len(cells)} values; expected {len(self._header)}")
        row = tuple(cells)
        if row == self._header:
            raise Ignored("header")
        return row


def _json(text: bytes, decode: Callable[[bytes], Any]) -> Any:
    if nests_too_deeply(text):
        raise RejectedRecord("too deep", f"objects and arrays nest more than {MAX_NESTING} deep")
    text = text.removeprefix(b"\xef\xbb\xbf")
    try:
        return decode(text)
    except ValueError as error:
        problem = str(error)
    if b"NaN" in text or b"Infinity" in text or "out of range" in problem:
        try:
            return decode(_in_standard_json(text))
        except ValueError:
            pass
    raise undecodable(f"expected one JSON object: {problem}")


def _in_standard_json(text: bytes) -> bytes:
    # `re.sub` would hold every piece at once, which is fifty times the size of a text of NaNs.
    mended, copied = bytearray(), 0
    for match in _ODD_NUMBER.finditer(text):
        if odd := match[1]:
            mended += text[copied : match.start()] + (b"null" if odd == b"NaN" else b'"%s"' % odd)
            copied = match.end()
    return bytes(mended + text[copied:])
