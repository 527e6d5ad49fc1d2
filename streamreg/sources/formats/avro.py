"""Avro records, read with their writer's schema.

fastavro's own logical types fail a whole record for one odd value, and take quadratic time on a
long decimal. So each is replaced by ours, which leaves a bad value for whoever names its field.
"""

from __future__ import annotations

import io
import json
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from streamreg.errors import StreamregError
from streamreg.kernels.base.limits import MAX_NESTING
from streamreg.kernels.text.records import RejectedRecord
from streamreg.sources.formats.connect import (
    DECIMAL,
    Converter,
    converter,
    moment,
    variable_decimal,
)
from streamreg.sources.formats.rejects import undecodable

# Named types can be reused, so a short schema may describe an enormous record.
MAX_SCHEMA_NODES = 100_000
_OURS = "streamreg"
"""The name of our logical type, and of the key under which a schema holds its converter."""
_TICKS_A_DAY = {"millis": 86_400 * 10**3, "micros": 86_400 * 10**6, "nanos": 86_400 * 10**9}
_BIG_DECIMAL = {
    "type": "record",
    "name": "BigDecimal",
    "fields": [{"name": "value", "type": "bytes"}, {"name": "scale", "type": "int"}],
}


class AvroSchema:
    kind = "Avro"

    def __init__(self, texts: Sequence[str]) -> None:
        """The last of `texts` is the schema, and those before it define the types that it uses."""
        fastavro = _fastavro()
        self._read = fastavro.schemaless_reader
        self._named: dict[str, Any] = {}
        self._nodes = self._depth = 0
        self._cycles: dict[str, int] = {}
        """For each record that can hold itself, the most levels between the two."""
        try:
            *references, top = (json.loads(text, object_hook=_with_our_types) for text in texts)
            for reference in references:
                fastavro.parse_schema(reference, self._named)
            # fastavro keeps named types only with a record, and a wrapper adds no bytes.
            wrapper = {"type": "record", "name": _OURS, "fields": [{"name": "top", "type": top}]}
            self._schema = fastavro.parse_schema(wrapper, self._named)
            self._check(self._named[_OURS]["fields"][0]["type"], 0, {})
        except RejectedRecord:
            raise
        except Exception as error:  # fastavro has no one class for its failures.
            raise undecodable(f"its Avro schema is invalid: {error!r:.200}") from None
        for name, levels in self._cycles.items():
            self._count_depth(self._named[name], levels)

    def read(self, body: bytes, wanted: object) -> dict[str, Any]:
        """All of its fields, as each must be read to find the next."""
        stream = io.BytesIO(body)
        self._depth = 0
        try:
            wrapper: Any = self._read(
                stream, self._schema, None, handle_unicode_errors="backslashreplace"
            )
        except RecursionError:
            raise RejectedRecord("too deep", "its values nest too deeply") from None
        except Exception as error:
            raise undecodable(f"it does not fit its schema: {error!r:.200}") from None
        if stream.tell() != len(body):
            raise undecodable("bytes are left over after the Avro record")
        record = wrapper["top"]
        if not isinstance(record, dict):
            raise undecodable("expected an Avro record, not a single value")
        return record

    def _check(self, schema: Any, depth: int, enclosing: dict[str, int]) -> None:
        """Finds recursion, and refuses what would let one record exhaust memory."""
        self._nodes += 1
        if depth > MAX_NESTING or self._nodes > MAX_SCHEMA_NODES:
            raise RejectedRecord("too deep", "its Avro schema nests too deeply")
        if isinstance(schema, str) and schema in enclosing:
            self._cycles[schema] = max(self._cycles.get(schema, 0), depth - enclosing[schema])
            return
        schema = self._resolved(schema)
        if isinstance(schema, list):
            for choice in schema:
                self._check(choice, depth + 1, enclosing)
        elif isinstance(schema, dict):
            for field in schema.get("fields", ()):
                self._check(field["type"], depth + 1, enclosing | {schema["name"]: depth})
            if inner := schema.get("items") or schema.get("values"):
                self._check(inner, depth + 1, enclosing)
            if "items" in schema and self._takes_no_bytes(schema["items"]):
                raise undecodable("its Avro schema has an array of empty values")

    def _count_depth(self, record: dict[str, Any], levels: int) -> None:
        """Older fastavro recurses in C without a limit. A first field of no bytes sets one."""

        def enter(_: None) -> None:
            self._depth += levels
            if self._depth > MAX_NESTING:
                raise RecursionError

        def leave(value: dict[str, Any]) -> dict[str, Any]:
            self._depth -= levels
            value.pop("")
            return value

        record["fields"].insert(0, {"name": "", "type": {"type": "null", **_converted(enter)}})
        record.update(_converted(leave))

    def _takes_no_bytes(self, schema: Any) -> bool:
        schema = self._resolved(schema)
        if not isinstance(schema, dict):
            return bool(schema == "null")
        if "fields" in schema:
            return all(self._takes_no_bytes(field["type"]) for field in schema["fields"])
        return bool(schema["type"] == "null" or schema.get("size") == 0)

    def _resolved(self, schema: Any) -> Any:
        return self._named.get(schema, schema) if isinstance(schema, str) else schema


def _fastavro() -> Any:
    """The library, with our logical type added to it."""
    try:
        import fastavro
    except ImportError:
        raise StreamregError(
            "These records are Avro, which needs an extra: pip install 'streamreg[avro]'"
        ) from None
    for base in ("null", "int", "long", "bytes", "fixed", "record"):
        fastavro.read.LOGICAL_READERS[f"{base}-{_OURS}"] = _convert
    return fastavro


def _convert(cell: Any, schema: Any, _reader_schema: Any) -> Any:
    return schema[_OURS](cell)


def _with_our_types(schema: dict[str, Any]) -> dict[str, Any]:
    # Reading never uses a default, and fastavro refuses some that the registry accepts.
    schema.pop("default", None)
    convert = _logical_converter(str(schema.pop("logicalType", "")), schema) or converter(
        schema.get("connect.name"), schema.get("connect.parameters")
    )
    return schema | _converted(convert) if convert else schema


def _converted(convert: Converter) -> dict[str, Any]:
    return {"logicalType": _OURS, _OURS: convert}


def _logical_converter(name: str, schema: dict[str, Any]) -> Converter | None:
    match name.removeprefix("local-").split("-"):
        case ["decimal"]:
            return converter(DECIMAL, {"scale": schema.get("scale", 0)})
        case ["big", "decimal"]:
            return _big_decimal
        case ["timestamp", unit] if unit in _TICKS_A_DAY:
            return partial(moment, _TICKS_A_DAY[unit])
        case ["time", unit] if unit in _TICKS_A_DAY:
            return partial(_time_of_day, _TICKS_A_DAY[unit])
        case ["date"]:
            return _date
        case ["uuid"] if schema.get("size") == 16:
            return lambda cell: str(UUID(bytes=cell))
    return None


def _date(cell: Any) -> Any:
    midnight = moment(1, cell)
    return midnight.date() if isinstance(midnight, datetime) else midnight


def _time_of_day(ticks_a_day: int, cell: Any) -> Any:
    fits = type(cell) is int and 0 <= cell < ticks_a_day
    return moment(ticks_a_day, cell).time() if fits else {}


def _big_decimal(cell: Any) -> Any:
    try:
        return variable_decimal(_fastavro().schemaless_reader(io.BytesIO(cell), _BIG_DECIMAL, None))
    except Exception:
        return {}
