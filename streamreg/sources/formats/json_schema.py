"""Connect's logical types, as Confluent's JsonSchemaConverter writes them into a JSON Schema."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from streamreg.sources.formats.connect import Converter, Path, converter
from streamreg.sources.formats.rejects import undecodable


class JsonSchema:
    kind = "JSON"

    def __init__(self, text: str) -> None:
        try:
            self._top = msgspec.json.decode(text)
        except (ValueError, RecursionError):
            raise undecodable("its JSON Schema is not valid JSON") from None

    def converter_at(self, path: Path) -> Converter | None:
        schemas = [self._top]
        for key in path:
            schemas = [_member(schema, key) for schema in self._alternatives(schemas)]
        converters = (
            converter(schema.get("title"), schema.get("connect.parameters"))
            for schema in self._alternatives(schemas)
        )
        return next(filter(None, converters), None)

    def _alternatives(self, schemas: list[Any]) -> Iterator[dict[str, Any]]:
        """The schemas, and those that they stand for: an optional field is `oneOf` two."""
        waiting, seen = list(schemas), set()
        while waiting:
            schema = waiting.pop()
            if not isinstance(schema, dict) or id(schema) in seen:
                continue
            seen.add(id(schema))
            yield schema
            for keyword in ("oneOf", "anyOf", "allOf"):
                if isinstance(choices := schema.get(keyword), list):
                    waiting += choices
            if isinstance(pointer := schema.get("$ref"), str) and pointer.startswith("#"):
                target = self._top
                for key in pointer.split("/")[1:]:
                    target = target.get(key) if isinstance(target, dict) else None
                waiting.append(target)


def _member(schema: dict[str, Any], key: str) -> Any:
    properties = schema.get("properties")
    if isinstance(properties, dict) and key in properties:
        return properties[key]
    return schema.get("additionalProperties")
