"""`replay`: the rows of files, sent to a topic."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import file_options, is_topic, open_writer
from streamreg.errors import StreamregError, UsageError
from streamreg.sources.files import read_records
from streamreg.sources.files.header import Spellings
from streamreg.sources.files.opening import check_exists

log = logging.getLogger("streamreg")

_TICK = 0.01
_SECONDS_BETWEEN_REPORTS = 5.0


def replay_files(settings: Settings, files: Sequence[str], url: str, rate: float | None) -> None:
    if not files or not is_topic(url) or any(map(is_topic, files)):
        raise UsageError("expected some files and then one topic: FILE kafka://host:port/topic")
    for file in files:
        # Now, because rows that have been sent cannot be taken back.
        check_exists(file)
    options, spellings = file_options(settings), Spellings()
    blocks: Iterable[list[bytes]] = chain.from_iterable(
        read_records(file, options, spellings) for file in files
    )
    sent, reported_at = 0, time.monotonic()
    # A compacted topic demands keys, and would keep only one of the rows that shared one.
    prefix = secrets.token_hex(4).encode()
    with open_writer(url, settings) as writer:
        for block in _paced(blocks, rate) if rate else blocks:
            keys = [b"%s-%d" % (prefix, row) for row in range(sent + 1, sent + len(block) + 1)]
            room = writer.max_record_bytes - max(map(len, keys), default=0)
            if max(map(len, block), default=0) > room:
                fitting = next(i for i, row in enumerate(block) if len(row) > room)
                writer.send(block[:fitting], keys[:fitting])
                writer.flush()
                raise StreamregError(
                    f"row {sent + fitting + 1:,} has {len(block[fitting]):,} bytes as JSON, and "
                    f"{url} takes {room:,}; raise its max.message.bytes. The rows before it "
                    "were sent"
                )
            writer.send(block, keys)
            sent += len(block)
            if time.monotonic() > reported_at + _SECONDS_BETWEEN_REPORTS:
                reported_at = time.monotonic()
                log.info("%s rows so far", f"{sent:,}")
    log.info("Sent %s rows to %s", f"{sent:,}", url)


def _paced(blocks: Iterable[list[bytes]], rate: float) -> Iterator[list[bytes]]:
    step, due = max(1, int(rate * _TICK)), time.monotonic()
    for block in blocks:
        for start in range(0, len(block), step):
            time.sleep(max(0.0, due - time.monotonic()))
            yield (rows := block[start : start + step])
            due += len(rows) / rate
