"""Dead letters as they are read back, and their records as batches again."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

import msgspec
import numpy as np

from streamreg.engine.config import values
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import (
    OpenSource,
    file_batches,
    format_options,
    is_topic,
    time_options,
)
from streamreg.frames import as_labels
from streamreg.sources.formats import RecordDecoder
from streamreg.sources.source import Batch, Fields, Source, Traits


class Letter(msgspec.Struct):
    """What `encoding.dead_letter` writes. msgspec reads bytes from base64."""

    raw_base64: bytes
    topic: str | None = None
    partition: int = 0
    offset: int = -1
    file: str = ""
    line: int = -1
    key_base64: bytes | None = None
    timestamp: int = -1
    schema_id_base64: bytes | None = None
    truncated: bool = False

    @property
    def part(self) -> str:
        return self.file if self.topic is None else f"{self.topic}/{self.partition}"

    @property
    def place(self) -> int:
        return self.line if self.topic is None else self.offset

    @property
    def needs_its_file(self) -> bool:
        """A line of CSV takes its meaning from its file's header and notation."""
        return self.topic is None and not self.raw_base64.lstrip().startswith(b"{")


_decode_letter = msgspec.json.Decoder(Letter).decode


def open_letters(
    address: str, settings: Settings, open_source: OpenSource, closing: ExitStack
) -> Source:
    """A file or a topic, from its start to its present end."""
    reading = Settings(
        sources=(address if is_topic(address) else str(values.path(address)),),
        format="json",
        until_end=is_topic(address),
        client=settings.client,
        kafka_config=settings.kafka_config,
    )
    source = open_source(reading, Fields((), (), settled=True), None, None)
    closing.callback(source.close)
    return source


def letters_in(batch: Batch) -> list[Letter | None]:
    """None stands for a record that is no whole letter."""
    # A letter may be too large for a row, as it holds a record of the largest size.
    texts = [*map(batch.raw, range(len(batch.x))), *(reject.raw for reject in batch.rejects)]
    return list(map(_letter, texts))


def _letter(text: bytes) -> Letter | None:
    try:
        letter = _decode_letter(text)
    except (ValueError, RecursionError):
        return None
    return letter if 0 <= letter.place < 1 << 63 and not letter.truncated else None


def decoder_for(settings: Settings, fields: Fields, traits: Traits) -> RecordDecoder:
    of_files = replace(time_options(settings), format="json", dates_ahead=lambda name: ())
    return RecordDecoder(fields, format_options(settings) if traits.partitioned else of_files)


def decoded(letters: Sequence[Letter], decoder: RecordDecoder) -> Batch:
    """The records of letters from one source, each with its place there."""
    return decoder.decode(
        [letter.raw_base64 for letter in letters],
        as_labels([letter.part for letter in letters]),
        np.array([letter.place for letter in letters], dtype=np.int64),
        [letter.key_base64 for letter in letters],
        [letter.timestamp for letter in letters],
        [letter.schema_id_base64 for letter in letters],
    )


def lines_of(
    path: str, lines: Mapping[int, bytes], settings: Settings, fields: Fields
) -> Iterator[Batch]:
    """Those of a file's `lines` that still have these bytes, in a batch for each of its blocks."""
    wanted = np.fromiter(lines, np.int64)
    for batch in file_batches([path], settings, fields):
        rows = np.flatnonzero(np.isin(batch.offsets, wanted)).tolist()
        rows = [row for row in rows if lines[int(batch.offsets[row])] == batch.raw(row)]
        rejects = [each.after(0) for each in batch.rejects if lines.get(each.offset) == each.raw]
        yield replace(batch.take(np.array(rows, dtype=np.intp)), rejects=rejects)
        if len(batch.x) and batch.offsets[-1] >= wanted.max():
            return
