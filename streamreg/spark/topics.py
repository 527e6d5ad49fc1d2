"""Kafka topics as the micro-batches of a Structured Streaming query.

Our checkpoint alone says what has been learned. Every query starts at its offsets, with an empty
Spark checkpoint that goes with the query, so there are never two records of progress to disagree.
"""

from __future__ import annotations

import json
import logging
import shutil
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from streamreg.engine.settings import Settings
from streamreg.engine.sources import format_options, open_source
from streamreg.errors import StreamregError
from streamreg.sources.formats import RecordDecoder
from streamreg.sources.kafka.address import parse_urls, part_name
from streamreg.sources.kafka.bookmark import Bookmark
from streamreg.sources.kafka.client import Unavailable, choose_client, connection_to, patiently
from streamreg.sources.kafka.feed import parts_of
from streamreg.sources.kafka.watch import Extents, Watch
from streamreg.sources.source import Fields, Position
from streamreg.spark.connector import hint, reading_options
from streamreg.spark.handover import Handover, Teach
from streamreg.spark.tasks import Outcome
from streamreg.spark.tree import TaskFailed, explained, explanation, over_frame

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.streaming import StreamingQuery

log = logging.getLogger("streamreg")

MOST_FAILURES = 3
"""Of queries in a row that merge nothing while the cluster is up."""
_PAUSE_SECONDS = 2.0


class SparkTopics:
    """Starts the query anew after a failure, or when the topics or their partitions change."""

    def __init__(
        self,
        spark: SparkSession,
        settings: Settings,
        fields: Fields,
        start: Position,
        teach: Teach,
        group: str | None,
    ) -> None:
        self.fields = fields
        self._spark = spark
        self._settings = settings
        self._teach = teach
        self._commits = group is not None
        self._bookmark = Bookmark(start, settings.accept_gap)
        self._query: _Query | None = None
        self._failures = 0
        self._trouble: str | None = None
        self._retry_at = 0.0

        address = parse_urls(settings.sources)
        self._connection = connection = connection_to(address, settings.kafka_config)
        self._parts_of = partial(parts_of, settings.partitions)
        inspector = choose_client(settings.client, connection).inspector(group)
        self._topics = patiently(connection, lambda: inspector.topics(address.topics))
        parts = self._parts_of(self._topics)
        extents = patiently(connection, lambda: Extents.ask(inspector, parts))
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
        for part, offset in reached.items():
            self._bookmark.offsets[part] = max(self._bookmark.offsets[part], offset)
        if not active:
            self._stop_query()
            if failure is None:
                raise EOFError
            self._after_failure(failure)
        return None

    def advance(self, outcome: Outcome) -> None:
        for mark in outcome.marks.values():
            self._bookmark.offsets.update(mark.position.offsets)
        self._failures, self._trouble = 0, None

    def go_on(self) -> None:
        assert self._query is not None
        self._query.handover.merged()

    def _follow_cluster(self) -> None:
        error = self._watch.trouble()
        if error is not None and not isinstance(error, Unavailable):
            raise error
        outage = f"Kafka at {self._connection.servers} is unavailable"
        if error is not None:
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
        except Unavailable:
            self._retry_at = time.monotonic() + _PAUSE_SECONDS
            return
        offsets = {part: self._bookmark.offsets[part] for part in self._parts_of(self._topics)}
        options = reading_options(self._connection, offsets, self._settings.spark_batch)
        self._query = _Query(self._spark, options, self._settings, self.fields, self._teach)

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

    def lag(self) -> int:
        ends, offsets = self._watch.extents.answer.end, self._bookmark.offsets
        return sum(max(0, end - offsets.get(part, 0)) for part, end in ends.items())

    def progress(self) -> float | None:
        if not self._settings.until_end:
            return None
        return max(0.0, 1 - self.lag() / self._total) if self._total else 1.0

    def acknowledge(self, position: Position) -> None:
        if self._commits:
            parts = self._parts_of(self._topics)
            self._watch.commit({p: offset for p, offset in position.offsets.items() if p in parts})

    def close(self) -> None:
        self._stop_query()
        self._watch.close()


class _Query:
    """One streaming query. It starts a micro-batch only once the loop has merged the last."""

    def __init__(
        self,
        spark: SparkSession,
        options: dict[str, str],
        settings: Settings,
        fields: Fields,
        teach: Teach,
    ) -> None:
        self.handover = Handover()
        self._formats = format_options(settings)
        self._teach = teach
        self._raised: BaseException | None = None
        self._folder = Path(tempfile.mkdtemp(prefix="streamreg-spark-"))
        decoder = RecordDecoder(fields, self._formats)
        columns = ["topic", "partition", "offset", "value"]
        columns += ["key"] if decoder.needs_keys else []
        columns += ["unix_millis(timestamp) AS timestamp"] if decoder.needs_timestamps else []
        with explained():
            records = spark.readStream.format("kafka").options(**options).load()
            writer = records.selectExpr(*columns).writeStream.foreachBatch(self._on_batch)
            if settings.until_end:
                writer = writer.trigger(availableNow=True)
            else:
                # Without a trigger, an idle query asks the broker for offsets every 10 ms.
                writer = writer.trigger(processingTime="200 milliseconds")
            self._query: StreamingQuery = writer.start(checkpointLocation=self._folder.as_uri())

    def _on_batch(self, records: DataFrame, batch_id: int) -> None:
        # An exception here would have Spark print pages of traceback. It may go on instead,
        # since nothing that it reads or reports after a failure is used.
        if self._raised is not None:
            return
        try:
            self.handover.give(
                self._teach(
                    lambda lesson: over_frame(records, partial(lesson.on_records, self._formats))
                )
            )
        except BaseException as error:
            self._raised = error

    @property
    def active(self) -> bool:
        return bool(self._query.isActive) and self._raised is None

    @property
    def failure(self) -> BaseException | None:
        error = self._query.exception()
        # A query's own exception leaves out the chain of causes.
        return self._raised or (error and explanation(str(error._cause or error)))

    def reached(self) -> dict[str, int]:
        """The ends of the last completed batch: past markers, aborted and compacted records."""
        progress = self._query.lastProgress
        # Checked after asking: any progress past a failed batch comes after `_raised` is set.
        if self._raised is not None:
            return {}
        ends = progress and json.loads(progress.json)["sources"][0]["endOffset"]
        return {
            part_name(topic, int(partition)): offset
            for topic, partitions in (ends or {}).items()
            for partition, offset in partitions.items()
        }

    def stop(self) -> None:
        self.handover.close()
        with suppress(StreamregError), explained():
            self._query.stop()
        shutil.rmtree(self._folder, ignore_errors=True)
