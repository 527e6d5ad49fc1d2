"""Kafka topics in and out, with either client. Importing this loads neither."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from streamreg.errors import Gap
from streamreg.sources.formats import FormatOptions
from streamreg.sources.kafka.address import parse_url
from streamreg.sources.kafka.in_order import InOrder
from streamreg.sources.kafka.source import KafkaSource, Start
from streamreg.sources.kafka.writer import KafkaWriter
from streamreg.sources.missing import MissingValues
from streamreg.sources.rows import Names, OnBad, RowIterator, as_position, fields_for

__all__ = ["Gap", "KafkaSource", "KafkaWriter", "iter_kafka", "parse_url"]


def iter_kafka(
    url: str | Sequence[str],
    *,
    target: Names,
    features: Names | None = None,
    categorical: Names = (),
    weight: str | None = None,
    time: Names | None = None,
    key: str | None = None,
    missing_values: MissingValues = (),
    on_bad: OnBad = "raise",
    start: Start | Mapping[str, Any] | None = None,
    until_end: bool = False,
    client: str = "auto",
    config_file: str | os.PathLike[str] | None = None,
    accept_gap: bool = False,
    partitions: Collection[int] | None = None,
    formats: FormatOptions | None = None,
) -> RowIterator:
    """Yields `(x, y)` from `kafka://host:port/topic`, for ever unless `until_end` is set.

    Without `features`, they are the numeric fields of the first records. `start` is "earliest"
    (the default), "latest", a time, or the `.position` of an earlier iterator. A bad record
    raises, unless `on_bad="skip"`. With `time`, a backlog comes in the order of that field.
    """
    begin = as_position(start) if isinstance(start, Mapping) else start
    opening = KafkaSource if time is None else partial(InOrder, by_time=True)
    source = opening(
        url,
        fields_for(target, features, categorical, weight, time, start, missing_values, key),
        start="earliest" if begin is None else begin,
        until_end=until_end,
        client=client,
        config_file=config_file,
        accept_gap=accept_gap,
        partitions=partitions,
        formats=formats,
        choose_features=True,
    )
    return RowIterator(source, on_bad)
