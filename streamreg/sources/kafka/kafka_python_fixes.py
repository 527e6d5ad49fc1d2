"""All that reaches into kafka-python's private parts, which is why its minor version is pinned."""

from __future__ import annotations

from typing import Any

from kafka import KafkaConsumer, KafkaProducer, errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient


def open_consumer(**options: Any) -> Any:
    """A consumer of committed records that neither creates a topic nor moves by itself."""
    consumer = KafkaConsumer(
        enable_auto_commit=False,
        auto_offset_reset="none",
        isolation_level="read_committed",
        kafka_client=_NetworkThatCreatesNoTopic,
        metrics_enabled=False,
        **options,
    )
    consumer._fetcher.PartitionRecords = _FetchedBatches
    return consumer


def close_at_once(producer: KafkaProducer) -> None:
    try:
        producer.close(timeout=0)
    except errors.KafkaTimeoutError:
        # It gives up closing when it cannot flush, and its thread would retry for ever.
        producer._sender.force_close()
        producer._closed = True


class _NetworkThatCreatesNoTopic(KafkaNetClient):  # type: ignore[misc]
    """The consumer accepts `allow_auto_create_topics`, but never hands it to its metadata."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.cluster.config["allow_auto_create_topics"] = False


class _FetchedBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's share of a fetch, taken a whole batch at a time.

    The original fails for good on a transaction marker that compaction has emptied, and spends
    a third of a poll on copying each record into a `ConsumerRecord`.
    """

    def __init__(self, offset: int, partition: Any, batches: Any, **options: Any) -> None:
        super().__init__(offset, partition, batches, **options)
        self._batches = batches
        # A partition that had data goes to the back of the next request.
        self.bytes_read = batches.size_in_bytes()

    def take(self, n: int) -> list[Any]:
        taken: list[Any] = []
        while len(taken) < n and self._batches.has_next():
            batch = self._batches.next_batch()
            if not batch.validate_crc():
                raise errors.CorruptRecordError(f"bad CRC in {self.topic_partition}")
            if batch.magic >= 2:
                records = list(batch) if self._is_committed_data(batch) else []
                self.leader_epoch, after = batch.leader_epoch, batch.next_offset
            else:
                records = list(batch)
                after = records[-1].offset + 1
            if records and records[0].offset < self.fetch_offset:
                records = [record for record in records if record.offset >= self.fetch_offset]
            taken += records
            self.next_fetch_offset: int = max(self.next_fetch_offset, after)
        if not self._batches.has_next():
            self.drain()
        return taken

    def _is_committed_data(self, batch: Any) -> bool:
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if batch.records_count and self._contains_abort_marker(batch):
            self.aborted_producer_ids.discard(batch.producer_id)
        return not batch.is_control_batch and not self._is_batch_aborted(batch)
