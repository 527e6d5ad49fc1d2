"""Kafka topics as the micro-batches of a Structured Streaming query.

Our checkpoint alone says what has been learned. Every query starts at its offsets, with an empty
Spark checkpoint that goes with the query, so there are never two records of progress to disagree.
"""

from __future__ import annotations

import logging
import time
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, cast

from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import open_source
from streamreg.errors import StreamregError
from streamreg.sources.kafka.address import parse_urls
from streamreg.sources.kafka.bookmark import Bookmark
from streamreg.sources.kafka.clients.choice import choose_client
from streamreg.sources.kafka.clients.protocol import Unavailable, connection_to, patiently
from streamreg.sources.kafka.fetcher import parts_of
from streamreg.sources.kafka.watch import Extents, Watch
from streamreg.sources.source import TOPICS, Fields, Position
from streamreg.spark.connector import hint, reading_options
from streamreg.spark.failures import TaskFailed, explained
from streamreg.spark.handover import RunJob
from streamreg.spark.query import Query
from streamreg.spark.tasks import Outcome

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from streamreg.sources.kafka import KafkaSource

log = logging.getLogger("streamreg")

MOST_FAILURES = 3
"""Of queries in a row that merge nothing while the cluster is up."""
_PAUSE_SECONDS = 2.0


class SparkTopics:
    """Starts the query anew after a failure, or when the topics or their partitions change."""

    traits = TOPICS

    def __init__(
        self,
        spark: SparkSession,
        settings: Settings,
        fields: Fields,
        start: Position,
        run_job: RunJob,
        group: str | None,
    ) -> None:
        self.fields = fields
        self._spark = spark
        self._settings = settings
        self._run_job = run_job
        self._bookmark = Bookmark(start, settings.accept_gap)
        self._query: Query | None = None
        self._failures = 0
        self._trouble: str | None = None
        self._retry_at = 0.0

        address = parse_urls(settings.sources)
        self._connection = connection = connection_to(address, settings.kafka_config)
        self._parts_of = partial(parts_of, settings.partitions)
        inspector = choose_client(settings.client, connection).inspector(group)
        try:
            self._topics = patiently(connection, lambda: inspector.topics(address.topics))
            parts = self._parts_of(self._topics)
            extents = patiently(connection, lambda: Extents.ask(inspector, parts))
        except BaseException:
            inspector.close()
            raise
        self._watch = Watch(inspector, self._topics, extents, self._parts_of)
        self._total = self.lag()

    @property
    def healthy(self) -> bool:
        return self._trouble is None

    def outcome(self, timeout: float) -> Outcome | None:
        """The next micro-batch, which stays the next until `go_on`. Raises EOFError at the end."""
        self._follow_cluster()
        query = self._query
        if query is None:
            if self._watch.trouble() or time.monotonic() < self._retry_at:
                time.sleep(timeout)
            else:
                self._start_query()
            return None
        if outcome := query.handover.waiting(timeout):
            # Spark reads on, unaware, in a topic that was re-created under it.
            topics = self._watch.topics.since(query.handover.given_at, timeout)
            return outcome if topics == self._topics else None
        with explained():
            active, reached, failure = query.active, query.reached(), query.failure
        self._move(reached)
        if not active:
            self._stop_query()
            if failure is None:
                raise EOFError
            self._after_failure(failure)
        return None

    def advance(self, outcome: Outcome) -> None:
        for mark in outcome.marks.values():
            self._move(mark.position.offsets)
        self._failures, self._trouble = 0, None

    def _move(self, offsets: dict[str, int]) -> None:
        # Spark does not tell its records' leader epochs.
        self._bookmark.move_within(offsets, self._watch.extents.answer.end)

    def go_on(self) -> None:
        assert self._query is not None
        self._query.handover.merged()

    def _follow_cluster(self) -> None:
        outage = f"Kafka at {self._connection.servers} is unavailable"
        if self._watch.outage():
            self._failures = 0
            self._wait_for(outage)
        elif self._trouble == outage:
            log.warning("Reading again")
            self._trouble = None
        if self._watch.topics.answer != self._topics:
            self._stop_query()

    def _wait_for(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("%s; waiting", trouble)
        self._trouble = trouble

    def _start_query(self) -> None:
        self._topics = self._watch.topics.answer
        try:
            # Opening a source finds new partitions and gaps, as after any restart.
            with closing(open_source(self._settings, self.fields, self.position(), None)) as source:
                self._bookmark = Bookmark(source.position(), self._settings.accept_gap)
                # Spark cannot leave out a partition that has no leader, and so was not checked.
                ready = not cast("KafkaSource", source).parts_waiting()
        except Unavailable:
            ready = False
        if not ready:
            self._retry_at = time.monotonic() + _PAUSE_SECONDS
            return
        offsets = {part: self._bookmark.offsets[part] for part in self._parts_of(self._topics)}
        options = reading_options(self._connection, offsets, self._settings.spark_batch)
        self._query = Query(self._spark, options, self._settings, self.fields, self._run_job)

    def _after_failure(self, failure: BaseException) -> None:
        if not isinstance(failure, TaskFailed):
            raise failure
        message = self._connection.properties.redact(failure)
        self._retry_at = time.monotonic() + _PAUSE_SECONDS
        if failure.kind == "RegistryUnavailable":
            self._wait_for(message)
            return
        self._failures += 1
        if self._failures >= MOST_FAILURES:
            raise StreamregError(message + hint(message)) from failure
        log.warning("%s; that micro-batch was not counted, and will be read again", message)

    def _stop_query(self) -> None:
        if self._query is not None:
            self._query.stop()
            self._query = None

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        return self._bookmark.position(offsets)

    def ends(self) -> dict[str, int]:
        return self._watch.ends

    def lag(self) -> int:
        ends, offsets = self._watch.ends, self._bookmark.offsets
        return sum(max(0, end - offsets.get(part, 0)) for part, end in ends.items())

    def progress(self) -> float | None:
        if not self._settings.until_end:
            return None
        return max(0.0, 1 - self.lag() / self._total) if self._total else 1.0

    def acknowledge(self, position: Position) -> None:
        self._watch.commit(position.offsets)

    def close(self) -> None:
        self._stop_query()
        self._watch.close()
