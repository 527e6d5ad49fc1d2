"""All that reaches into kafka-python's private parts, which is why its minor version is pinned."""

from __future__ import annotations

import random
import time
from contextlib import suppress
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.cluster import ClusterMetadata
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.producer.sender import Sender
from kafka.protocol.consumer import FetchRequest
from kafka.protocol.producer import ProduceRequest
from kafka.structs import OffsetAndMetadata, TopicPartition

from streamreg.sources.kafka.clients.protocol import Mark, incompatible, known_epoch

# Each method of the library that we count on, and the names that it must set, call or look up.
# Replacing a name that the library no longer uses would otherwise do nothing, in silence.
_HOOKS: list[tuple[type, str, str]] = [
    (KafkaConsumer, "__init__", "kafka_client _fetcher _subscription"),
    (KafkaProducer, "__init__", "kafka_client _sender _closed"),
    (KafkaAdminClient, "__init__", "kafka_client _manager"),
    (KafkaConsumer, "seek", "_subscription assignment seek"),
    (Sender, "force_close", ""),
    (KafkaNetClient, "__init__", "net manager"),
    (KafkaNetClient, "least_loaded_node", "least_loaded_node"),
    (KafkaConnectionManager, "send", "request_timeout_ms least_loaded_node"),
    (KafkaConnectionManager, "run", ""),
    (KafkaConnectionManager, "connection_delay", ""),
    (ClusterMetadata, "metadata_request", "allow_auto_create_topics"),
    (Fetcher, "_parse_fetched_data", "PartitionRecords"),
    (Fetcher, "_append", "take drain next_fetch_offset leader_epoch assignment position"),
    (Fetcher, "_on_partition_records_drain", "bytes_read"),
    (Fetcher.PartitionRecords, "__init__", "fetch_offset topic_partition aborted_producer_ids"),
    (Fetcher.PartitionRecords, "_consume_aborted_transactions_up_to", ""),
    (Fetcher.PartitionRecords, "_contains_abort_marker", ""),
    (Fetcher.PartitionRecords, "_is_batch_aborted", ""),
]


def check_hooks() -> None:
    for owner, method, names in _HOOKS:
        code = getattr(getattr(owner, method, None), "__code__", None)
        if code is None:
            raise incompatible("kafka-python", f"there is no {owner.__name__}.{method}")
        for name in names.split():
            if name not in (*code.co_names, *code.co_varnames, *code.co_consts):
                raise incompatible("kafka-python", f"{owner.__name__}.{method} has no {name}")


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


def seek(consumer: KafkaConsumer, partition: TopicPartition, mark: Mark) -> None:
    """The public `seek` takes no epoch, without which a truncated log goes unseen."""
    epoch = -1 if mark.epoch is None else mark.epoch
    consumer._subscription.assignment[partition].seek(OffsetAndMetadata(mark.offset, "", epoch))


def epoch_of(consumer: KafkaConsumer, partition: TopicPartition) -> int | None:
    return known_epoch(consumer._subscription.assignment[partition].position.leader_epoch)


def answers_to(admin: KafkaAdminClient, requests: dict[int, Any]) -> list[Any]:
    """Send each broker its request, all at once, and return the answers that come in time."""

    async def exchange() -> list[Any]:
        sent, answers = [], []
        for broker, request in requests.items():
            with suppress(errors.UnknownBrokerIdError):
                sent.append(admin._manager.send(request, broker))
        for answer in sent:
            with suppress(errors.RetriableError, errors.Cancelled):
                answers.append(await answer)
        return answers

    return list(admin._manager.run(exchange))


def close_at_once(producer: KafkaProducer) -> None:
    try:
        producer.close(timeout=0)
    except errors.KafkaTimeoutError:
        # It gives up closing when it cannot flush, and its thread would retry for ever.
        producer._sender.force_close()
        producer._closed = True


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Turns away from a frozen broker. The original prefers it, as the one with the least to do."""

    def __init__(self, net: Any, **options: Any) -> None:
        self._patience_ms = max(1000, options["bootstrap_timeout_ms"])
        # By address: when it last answered or, negated, when it last failed to.
        self._standing: dict[tuple[str, int], float] = {}
        super().__init__(net, **options | {"socket_connection_setup_timeout_ms": self._patience_ms})
        self.config["socket_connection_setup_timeout_max_ms"] = self._patience_ms

    def send(self, request: Any, node_id: Any = None, request_timeout_ms: Any = None) -> Any:
        if request_timeout_ms is None and not isinstance(request, FetchRequest | ProduceRequest):
            request_timeout_ms = self._patience_ms
        node_id = self.least_loaded_node() if node_id is None else node_id
        answer = super().send(request, node_id, request_timeout_ms)
        if broker := self.cluster.broker_metadata(node_id):
            answer.add_callback(partial(self._note, broker, 1))
            answer.add_errback(partial(self._note, broker, -1))
        return answer

    def _note(self, broker: Any, sign: int, _: object) -> None:
        self._standing[broker.host, broker.port] = sign * time.monotonic()

    def least_loaded_node(self) -> Any:
        """The broker that answered last; failing that, the one that has rested longest."""
        brokers = [b for b in self.cluster.brokers() if not self.connection_delay(b.node_id)]
        random.shuffle(brokers)
        best = max(brokers, key=lambda b: self._standing.get((b.host, b.port), 0), default=None)
        return None if best is None else best.node_id


class Network(KafkaNetClient):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        net = NetworkSelector(**options)
        super().__init__(net, _Connections(net, **options))


class _NetworkThatCreatesNoTopic(Network):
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
        if not batches.has_next():
            # Taking nothing would wipe the position's epoch, and so the check for truncation.
            self.drain()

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
