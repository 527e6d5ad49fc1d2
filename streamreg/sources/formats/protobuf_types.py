"""Protobuf's well-known messages, each as the one number, time or text that it stands for."""

from __future__ import annotations

from datetime import date, time
from operator import itemgetter
from typing import Any

from streamreg.sources.formats.connect import Converter, moment, variable_decimal

_NANOS = 10**9
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")

Fields = dict[str, Any]


def _date(fields: Fields) -> Any:
    try:
        return date(fields["year"], fields["month"], fields["day"])
    except ValueError:
        return fields  # A birthday may have no year. No role accepts an object.


def _time_of_day(fields: Fields) -> Any:
    try:
        return time(fields["hours"], fields["minutes"], fields["seconds"], fields["nanos"] // 1000)
    except ValueError:
        return fields


_PLAIN: dict[str, Converter] = {
    **{f"google.protobuf.{kind}Value": itemgetter("value") for kind in _WRAPPED},
    "google.protobuf.Timestamp": lambda f: moment(
        86_400 * _NANOS, f["seconds"] * _NANOS + f["nanos"]
    ),
    "google.protobuf.Duration": lambda f: f["seconds"] + f["nanos"] / _NANOS,
    "google.protobuf.Struct": itemgetter("fields"),
    "google.protobuf.ListValue": itemgetter("values"),
    "google.protobuf.Value": lambda f: None if f["null_value"] else f.get(f["kind"]),
    "google.type.Date": _date,
    "google.type.TimeOfDay": _time_of_day,
    "google.type.Decimal": itemgetter("value"),
    "google.type.Money": lambda f: (f["units"] * _NANOS + f["nanos"]) / _NANOS,
    "confluent.type.Decimal": variable_decimal,
}


def plain_value_of(message: str) -> Converter | None:
    """What turns the fields of the message with this full name into its value, if it has one."""
    # Connect's converter declares Debezium's type anew inside each table's message.
    return variable_decimal if message.endswith(".VariableScaleDecimal") else _PLAIN.get(message)
