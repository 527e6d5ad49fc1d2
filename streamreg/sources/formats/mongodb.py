"""MongoDB's Extended JSON, in which Debezium writes a document."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from typing import Any

from streamreg.sources.formats.connect import moment

_MILLISECONDS_A_DAY = 86_400_000


def plain_values(node: Any) -> Any:
    """A document with each `{"$numberLong": "7"}` and the like replaced by its value.

    Arrays are left alone, since their items cannot be named.
    """
    if not isinstance(node, dict):
        return node
    node = {key: plain_values(value) for key, value in node.items()}
    with suppress(ValueError):
        match [*node.items()]:
            case [("$numberInt" | "$numberLong", str(text))]:
                return int(text)
            case [("$numberDouble" | "$numberDecimal", str(text))]:
                return float(text)
            case [("$date", str(text))]:
                return datetime.fromisoformat(text)
            case [("$date", milliseconds)]:
                return moment(_MILLISECONDS_A_DAY, milliseconds)
            case [("$oid" | "$uuid" | "$symbol", str(text))]:
                return text
    return node
