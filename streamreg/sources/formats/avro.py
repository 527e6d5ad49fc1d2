"""Avro records, read with their writer's schema."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

from streamreg.errors import StreamregError
from streamreg.kernels.limits import MAX_NESTING
from streamreg.kernels.records import Refused
from streamreg.sources.formats.connect import DECIMAL, Converter, Path, converter

# Named types can be reused, so a short schema may describe an enormous record.
MAX_SCHEMA_NODES = 100_000
_ANY_KEY = "*"


class AvroSchema:
    def __init__(self, texts: Sequence[str]) -> None:
        """The last of `texts` is the schema, and those before it define the types that it uses."""
        try:
            import fastavro
        except ImportError:
            raise StreamregError(
                "These records are Avro, which needs an extra: pip install 'streamreg[avro]'"
            ) from None
        self._read = fastavro.schemaless_reader
        self._named: dict[str, Any] = {}
        self._nodes = 0
        try:
            for text in texts:
                schema = json.loads(text, object_hook=_with_connect_decimals)
                self._schema = fastavro.parse_schema(schema, self._named)
            self._converters = dict(self._walk(self._schema, (), 0))
        except Refused:
            raise
        except Exception as error:  # fastavro has no one class for its failures.
            raise Refused("undecodable", f"its Avro schema is invalid: {error!r:.200}") from None

    def read(self, body: bytes) -> dict[str, Any]:
        stream = io.BytesIO(body)
        try:
            record = self._read(stream, self._schema, None)
        except Exception as error:
            raise Refused("undecodable", f"it does not fit its schema: {error!r:.200}") from None
        if stream.tell() != len(body):
            raise Refused("undecodable", "bytes are left over after the Avro record")
        if not isinstance(record, dict):
            raise Refused("undecodable", "expected an Avro record, not a single value")
        for path, convert in self._converters.items():
            _apply(convert, record, path)
        return record

    def _walk(self, schema: Any, path: Path, depth: int) -> Iterator[tuple[Path, Converter]]:
        """Finds Connect's logical types, and refuses what would let one record exhaust memory."""
        self._nodes += 1
        if depth > MAX_NESTING or self._nodes > MAX_SCHEMA_NODES:
            raise Refused("too deep", "its Avro schema is recursive, or nests too deeply")
        schema = self._resolved(schema)
        if isinstance(schema, list):
            for choice in schema:
                yield from self._walk(choice, path, depth + 1)
        elif isinstance(schema, dict):
            convert = converter(schema.get("connect.name"), schema.get("connect.parameters"))
            if convert and path:
                yield path, convert
            for field in schema.get("fields", ()):
                yield from self._walk(field["type"], (*path, field["name"]), depth + 1)
            if inner := schema.get("items") or schema.get("values"):
                yield from self._walk(inner, (*path, _ANY_KEY), depth + 1)
            if "items" in schema and self._takes_no_bytes(schema["items"]):
                raise Refused("undecodable", "its Avro schema has an array of empty values")

    def _takes_no_bytes(self, schema: Any) -> bool:
        schema = self._resolved(schema)
        if not isinstance(schema, dict):
            return bool(schema == "null")
        if "fields" in schema:
            return all(self._takes_no_bytes(field["type"]) for field in schema["fields"])
        return bool(schema["type"] == "null" or schema.get("size") == 0)

    def _resolved(self, schema: Any) -> Any:
        return self._named.get(schema, schema) if isinstance(schema, str) else schema


def _with_connect_decimals(schema: dict[str, Any]) -> dict[str, Any]:
    """fastavro's time to read a decimal grows as the square of its length; Connect's is linear."""
    if schema.get("logicalType") == "decimal":
        del schema["logicalType"]
        schema |= {"connect.name": DECIMAL, "connect.parameters": {"scale": schema.get("scale", 0)}}
    return schema


def _apply(convert: Converter, node: Any, path: Path) -> None:
    if isinstance(node, dict):
        for key in node if path[0] == _ANY_KEY else node.keys() & path[:1]:
            if len(path) > 1:
                _apply(convert, node[key], path[1:])
            else:
                node[key] = convert(node[key])
