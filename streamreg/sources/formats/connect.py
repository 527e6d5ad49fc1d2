"""The logical types of Kafka Connect and Debezium: decimals, dates and timestamps."""

from __future__ import annotations

import binascii
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import msgspec

from streamreg.sources.formats.rejects import undecodable

Path = tuple[str, ...]
Converter = Callable[[Any], Any]
"""Gives the value that a cell stands for. A cell that does not fit its type stays unreadable."""

DECIMAL = "org.apache.kafka.connect.data.Decimal"
MAX_SCALE = 1000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICKS_A_DAY = {
    "org.apache.kafka.connect.data.Date": 1,
    "org.apache.kafka.connect.data.Timestamp": 86_400 * 10**3,
    "io.debezium.time.Date": 1,
    "io.debezium.time.Timestamp": 86_400 * 10**3,
    "io.debezium.time.MicroTimestamp": 86_400 * 10**6,
    "io.debezium.time.NanoTimestamp": 86_400 * 10**9,
}


def converter(name: object, parameters: object) -> Converter | None:
    """The converter for a logical type's name, or None if its values need none."""
    if name == DECIMAL:
        scale = parameters.get("scale") if isinstance(parameters, dict) else None
        return partial(_decimal, _ratio(scale))
    if name == "io.debezium.data.VariableScaleDecimal":
        return variable_decimal
    if isinstance(name, str) and name in _TICKS_A_DAY:
        return partial(moment, _TICKS_A_DAY[name])
    return None


def wrapper_converters(schema: bytes) -> dict[Path, Converter]:
    """The converters that a wrapper's `schema` calls for, by path from the top of the record."""
    try:
        return dict(_walk(msgspec.json.decode(schema), ("payload",)))
    except ValueError:
        raise undecodable("the wrapper's schema is not valid JSON") from None


def _walk(schema: object, path: Path) -> Iterator[tuple[Path, Converter]]:
    if not isinstance(schema, dict):
        return
    if convert := converter(schema.get("name"), schema.get("parameters")):
        yield path, convert
    elif isinstance(fields := schema.get("fields"), list):
        for field in fields:
            if isinstance(field, dict) and isinstance(name := field.get("field"), str):
                yield from _walk(field, (*path, name))


def _ratio(scale: Any) -> tuple[int, int] | None:
    """10^−scale as a fraction, so that a decimal is rounded once."""
    try:
        digits = int(scale)
    except (TypeError, ValueError, OverflowError):
        return None
    return (10 ** max(-digits, 0), 10 ** max(digits, 0)) if abs(digits) <= MAX_SCALE else None


def _decimal(ratio: tuple[int, int] | None, cell: Any) -> Any:
    """Big-endian two's complement, as bytes or in base64. A JSON number is the value itself."""
    if not isinstance(cell, (str, bytes)):
        return cell
    try:
        unscaled = binascii.a2b_base64(cell, strict_mode=True) if isinstance(cell, str) else cell
        if unscaled and ratio:
            return int.from_bytes(unscaled, signed=True) * ratio[0] / ratio[1]
    except (ValueError, OverflowError):
        pass
    # Left as it is, base64 such as "1234" would pass for a number. No role accepts an object.
    return {}


def variable_decimal(cell: Any) -> Any:
    if isinstance(cell, dict) and isinstance(cell.get("value"), (str, bytes)):
        return _decimal(_ratio(cell.get("scale")), cell["value"])
    return cell


def moment(ticks_a_day: int, cell: Any) -> Any:
    if type(cell) is not int:
        return cell
    try:
        return _EPOCH + timedelta(0, 0, cell * 86_400_000_000 // ticks_a_day)
    except OverflowError:
        return {}
