"""Opens the source, and the topics to write to, that the settings name."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from streamreg.engine.config import values
from streamreg.engine.config.settings import Settings
from streamreg.errors import UsageError
from streamreg.sources.batches import batches_of
from streamreg.sources.source import Batch, Fields, Position, Source

if TYPE_CHECKING:
    from streamreg.sources.files import FileOptions
    from streamreg.sources.formats import FormatOptions
    from streamreg.sources.kafka import KafkaWriter

OpenSource = Callable[[Settings, Fields, Position | None, str | None], Source]

_WAIT_SECONDS = 0.2


def is_topic(address: str) -> bool:
    """A mistyped URL counts too, so that it is not taken for the name of a file."""
    return address.lower().startswith("kafka:")


def is_pipe(source: str) -> bool:
    """Whether it can be read only once."""
    if source == "-" or is_topic(source):
        return source == "-"
    return values.path(source).is_fifo() or values.path(source).is_char_device()


def reads_topics(settings: Settings) -> bool:
    return any(map(is_topic, settings.sources))


def open_source(
    settings: Settings, fields: Fields, start: Position | None, group: str | None
) -> Source:
    """`start` is None for a new run. `group` is where lag tools will look."""
    if not reads_topics(settings):
        return open_files(settings.sources, settings, fields, start)

    from streamreg.sources.kafka import KafkaSource
    from streamreg.sources.kafka.in_order import InOrder

    # Late labels are joined as they were sent, whatever the rows' own times.
    joins = bool(settings.id) and not fields.selection.id
    in_order = partial(InOrder, by_time=not joins)
    return (in_order if joins or fields.time else KafkaSource)(
        settings.sources,
        fields,
        start=start or settings.start,
        until_end=settings.until_end,
        client=settings.client,
        config_file=settings.kafka_config,
        group=group,
        accept_gap=settings.accept_gap,
        defer_gap=group is not None,
        partitions=settings.partitions,
        formats=format_options(settings),
    )


def format_options(settings: Settings) -> FormatOptions:
    from streamreg.sources.formats import FormatOptions

    if settings.format in ("parquet", "tsv"):
        raise UsageError(
            f"--format {settings.format} is for files; a topic is json, avro, protobuf or csv"
        )
    return FormatOptions(
        format={"jsonl": "json"}.get(settings.format, settings.format),
        columns=settings.columns,
        delimiter=settings.delimiter or ",",
        updates=settings.learn_updates,
        time_format=settings.time_format,
        day_first=_day_first(settings),
        registry=settings.registry,
        registry_auth=settings.registry_auth,
        registry_ca=str(settings.registry_ca) if settings.registry_ca else None,
    )


def time_options(settings: Settings) -> FormatOptions:
    """For JSON that is not from the source, but whose times are written as the source's are."""
    from streamreg.sources.formats import FormatOptions

    return FormatOptions(time_format=settings.time_format, day_first=_day_first(settings))


def open_files(
    paths: Sequence[str],
    settings: Settings,
    fields: Fields,
    start: Position | None = None,
    optional_targets: bool = False,
) -> Source:
    from streamreg.sources.files import FileSource

    options, late = file_options(settings), optional_targets or bool(settings.labels)
    return FileSource(paths, fields, start=start, options=options, optional_targets=late)


def file_batches(
    paths: Sequence[str], settings: Settings, fields: Fields, optional_targets: bool = False
) -> Iterator[Batch]:
    """Each batch that holds a record, for a command that keeps no position."""
    source = open_files(paths, settings, fields, None, optional_targets)
    for batch in batches_of(source, _WAIT_SECONDS):
        if batch is not None and (len(batch.x) or batch.rejects):
            yield batch


def file_options(settings: Settings) -> FileOptions:
    from streamreg.sources.files import FileOptions

    if settings.format in ("avro", "protobuf"):
        raise UsageError(
            f"--format {settings.format} is for topics; a file is csv, jsonl or parquet"
        )
    return FileOptions(
        format={"json": "jsonl", "tsv": "csv"}.get(settings.format, settings.format),
        encoding=settings.encoding,
        delimiter=settings.delimiter or ("\t" if settings.format == "tsv" else None),
        decimal=settings.decimal,
        header_line=settings.header_line,
        columns=settings.columns,
        time_format=settings.time_format,
        day_first=_day_first(settings),
    )


def open_writer(url: str, settings: Settings) -> KafkaWriter:
    from streamreg.sources.kafka import KafkaWriter

    return KafkaWriter(url, client=settings.client, config_file=settings.kafka_config)


def _day_first(settings: Settings) -> bool | None:
    if settings.day_first and settings.month_first:
        raise UsageError("--day-first and --month-first contradict each other; give one")
    return settings.day_first if settings.day_first or settings.month_first else None
