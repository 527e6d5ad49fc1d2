"""Kafka topics as a `Source`."""

from __future__ import annotations

import logging
import os
import time
import weakref
from collections.abc import Collection, Sequence
from datetime import datetime

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.formats import FormatOptions, RecordDecoder, RegistryUnavailable
from streamreg.sources.formats.changes import KeysNeeded
from streamreg.sources.kafka.address import parse_urls
from streamreg.sources.kafka.bookmark import Bookmark
from streamreg.sources.kafka.clients.choice import choose_client
from streamreg.sources.kafka.clients.protocol import EARLIEST, LATEST, connection_to
from streamreg.sources.kafka.fetcher import Fetcher
from streamreg.sources.lookalikes import Lookalikes
from streamreg.sources.source import TOPICS, Batch, Fields, Position
from streamreg.sources.times import TimeReader

log = logging.getLogger("streamreg")

Urls = str | Sequence[str]
Start = Position | str | float | datetime

# The longest that a call into a client may block: signals are not handled meanwhile.
_TURN = 0.1
_REMINDER_SECONDS = 30.0
_YEAR_2000 = 946_684_800


class KafkaSource:
    """The committed records of one cluster's topics, in order within each partition.

    Opened at a saved `Position`, it yields exactly the records after it, or raises `Gap` if some
    are gone and `accept_gap` is not set. It joins no group: `group` only receives the
    acknowledged offsets, for lag tools. While the cluster is down it waits. `until_end` stops at
    the end that the topics have now, and `partitions` limits it to those numbers.

    A truncation is noted in the position. `defer_gap` leaves one that is found at the start to
    the first `read`, so that the caller can save that note.
    """

    traits = TOPICS

    def __init__(
        self,
        urls: Urls,
        fields: Fields,
        *,
        start: Start = "earliest",
        until_end: bool = False,
        client: str = "auto",
        config_file: str | os.PathLike[str] | None = None,
        group: str | None = None,
        accept_gap: bool = False,
        defer_gap: bool = False,
        partitions: Collection[int] | None = None,
        formats: FormatOptions | None = None,
        choose_features: bool = False,
    ) -> None:
        address = parse_urls(urls)
        saved = start if isinstance(start, Position) else None
        start_time = EARLIEST if isinstance(start, Position) else _milliseconds(start)
        self._bookmark = Bookmark(saved or Position({}), accept_gap)
        self._decoder = RecordDecoder(
            fields, formats, choose_features=choose_features, from_start=saved is None
        )
        self.fields, self._lookalikes = fields, Lookalikes()
        self._topics = ", ".join(address.topics)
        connection = connection_to(address, config_file)
        chosen = choose_client(client, connection)
        self._fetcher = Fetcher(
            chosen,
            connection,
            address.topics,
            self._bookmark,
            start=start_time,
            until_end=until_end,
            group=group,
            share=partitions,
            defer_gap=defer_gap,
        )
        self._closer = weakref.finalize(self, self._fetcher.close)
        self.client = chosen.name
        self._servers = address.servers
        self._commits = group is not None
        self._total = self._fetcher.lag() if until_end else None
        self._failure: StreamregError | None = None
        self._registry_trouble: str | None = None
        self._wants_more = False
        self._waiting_since: float | None = None
        self._reminded_at = 0.0
        log.info("Reading %s from %s with %s", self._topics, self._servers, chosen.name)

    @property
    def fields_seen(self) -> Collection[str]:
        return self._decoder.fields_seen

    @property
    def healthy(self) -> bool:
        return self._failure is None and self._trouble() is None

    def read(self, timeout: float) -> Batch | None:
        if not self._closer.alive:
            raise ValueError("the Kafka source is closed")
        # The client may have moved past records that were never handed over.
        if self._failure is not None:
            raise self._failure
        deadline = time.monotonic() + timeout
        while True:
            try:
                batch = self._step(min(_TURN, max(0.0, deadline - time.monotonic())))
            except StreamregError as error:
                self._failure = error
                raise
            self._report_trouble()
            if batch is not None or time.monotonic() >= deadline:
                return batch

    def _step(self, timeout: float) -> Batch | None:
        fetcher, decoder = self._fetcher, self._decoder
        fetcher.follow_topics()
        if fetcher.finished:
            raise EOFError
        if fetcher.held is None or self._wants_more:
            fetcher.fetch(timeout, decoder.needs)
        records = fetcher.held
        if records is None or not fetcher.confirm(timeout):
            return None
        try:
            schema_ids = records.extras.get("schema_ids", ())
            wanted = decoder.wants_more(records.values, records.parts, schema_ids)
            self._wants_more = wanted and not fetcher.exhausted()
            self._registry_trouble = None
            if self._wants_more:
                return None
            batch = decoder.decode(records.values, records.parts, records.offsets, **records.extras)
        except KeysNeeded:
            fetcher.fetch_again()
            return None
        except RegistryUnavailable as error:
            self._registry_trouble = str(error)
            time.sleep(timeout)
            return None
        fetcher.advance()
        self.fields = decoder.fields
        self._lookalikes.check(batch, self._topics)
        return batch

    def _trouble(self) -> str | None:
        trouble = self._fetcher.trouble()
        if trouble is None:
            return self._registry_trouble
        return f"Kafka at {self._servers} is unavailable ({trouble})"

    def _report_trouble(self) -> None:
        trouble, now = self._trouble(), time.monotonic()
        if trouble is None:
            if self._waiting_since is not None:
                log.warning("Reading again after %.0f s", now - self._waiting_since)
            self._waiting_since = None
        elif self._waiting_since is None:
            log.warning("%s; waiting", trouble)
            self._waiting_since = self._reminded_at = now
        elif now > self._reminded_at + _REMINDER_SECONDS:
            log.warning("%s; still waiting after %.0f s", trouble, now - self._waiting_since)
            self._reminded_at = now

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        return self._bookmark.position(offsets)

    def lag(self) -> int:
        """Offsets up to the topics' ends, which are looked up once a second."""
        return self._fetcher.lag()

    def ends(self) -> dict[str, int]:
        return self._fetcher.watch.ends

    def parts_waiting(self) -> list[str]:
        """Those that are not being read, as their leaders have yet to answer."""
        return self._fetcher.waiting()

    def progress(self) -> float | None:
        if self._total is None:
            return None
        return max(0.0, 1 - self._fetcher.lag() / self._total) if self._total else 1.0

    def acknowledge(self, position: Position) -> None:
        if self._commits:
            self._fetcher.watch.commit(position.offsets)

    def close(self) -> None:
        self._closer()


def _milliseconds(start: str | float | datetime) -> int:
    if start in ("earliest", "latest"):
        return EARLIEST if start == "earliest" else LATEST
    try:
        seconds = TimeReader().seconds(start)
    except (TypeError, ValueError):
        seconds = 0.0
    # A smaller number is more likely an offset, a year or a date without its dashes.
    if not _YEAR_2000 <= seconds < 1e10:
        raise UsageError(
            f"--start is {start!r}; expected earliest, latest or a time after 2000, "
            "such as 2027-01-02T10:00:00Z"
        )
    return round(seconds * 1000)
