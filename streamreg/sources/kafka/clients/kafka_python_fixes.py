"""All that reaches into kafka-python's private parts, which is why its minor version is pinned."""

from __future__ import annotations

import random
import ssl
import time
from contextlib import suppress
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, codec, errors
from kafka.cluster import ClusterMetadata
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.net.transport import KafkaTCPTransport
from kafka.producer.record_accumulator import RecordAccumulator
from kafka.producer.sender import Sender
from kafka.protocol.consumer import FetchRequest
from kafka.protocol.producer import ProduceRequest
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder
from kafka.structs import OffsetAndMetadata, TopicPartition

from streamreg.kernels.kafka.reading import Batches, CorruptBatch, Found
from streamreg.kernels.kafka.writing import encoded
from streamreg.kernels.text.byte_slices import ByteSlices
from streamreg.sources.kafka.clients.protocol import (
    MAX_BATCH_RECORDS,
    Mark,
    incompatible,
    known_epoch,
)

# Of records once they are decompressed. A poll stops at the first batch that takes it past this.
_MAX_POLLED_BYTES = 8 << 20
_RECEIVED_BYTES = 1 << 20
_CODECS = {1: codec.gzip_decode, 2: codec.snappy_decode, 3: codec.lz4_decode, 4: codec.zstd_decode}

# Each method of the library that we count on, and the names that it must set, call or look up.
# Replacing a name that the library no longer uses would otherwise do nothing, in silence.
_HOOKS: list[tuple[type, str, str]] = [
    (KafkaConsumer, "__init__", "kafka_client _fetcher _subscription"),
    (KafkaProducer, "__init__", "kafka_client _sender _closed _accumulator"),
    (KafkaAdminClient, "__init__", "kafka_client _manager"),
    (KafkaConsumer, "seek", "_subscription assignment seek"),
    (Sender, "force_close", ""),
    (Sender, "_dispatch_error", "_can_split"),
    (RecordAccumulator, "append", "_tp_lock _batches records"),
    (MemoryRecordsBuilder, "append", "_builder"),
    (DefaultRecordBatchBuilder, "write_header", "_buffer _first_timestamp _last_offset"),
    (DefaultRecordBatchBuilder, "append", "_num_records"),
    (MemoryRecords, "__init__", "_buffer"),
    (KafkaConnectionManager, "_connect", "_build_transport"),
    (KafkaTCPTransport, "_read_from_sock", "_sock _sock_recv"),
    (KafkaNetClient, "__init__", "net manager"),
    (KafkaNetClient, "least_loaded_node", "least_loaded_node"),
    (KafkaConnectionManager, "send", "request_timeout_ms least_loaded_node"),
    (KafkaConnectionManager, "run", ""),
    (KafkaConnectionManager, "connection_delay", ""),
    (ClusterMetadata, "metadata_request", "allow_auto_create_topics"),
    (Fetcher, "_parse_fetched_data", "PartitionRecords MemoryRecords"),
    (Fetcher, "_append", "take drain next_fetch_offset leader_epoch assignment position"),
    (Fetcher, "_on_partition_records_drain", "bytes_read"),
    (Fetcher.PartitionRecords, "__init__", "topic_partition aborted_transactions"),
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
    return KafkaConsumer(
        enable_auto_commit=False,
        auto_offset_reset="none",
        isolation_level="read_committed",
        kafka_client=_NetworkThatCreatesNoTopic,
        metrics_enabled=False,
        max_poll_records=MAX_BATCH_RECORDS,
        **options,
    )


def poll_into(consumer: KafkaConsumer, found: Found, codes: dict[TopicPartition, int]) -> None:
    """From now on, `poll` adds its records to `found`, each with the code of its partition."""
    consumer._fetcher.PartitionRecords = partial(_FetchedBatches, found, codes)


def open_producer(**options: Any) -> Any:
    producer = KafkaProducer(kafka_client=Network, **options)
    # The records that `add_to_open_batch` adds have no futures to follow them into another batch.
    producer._sender._can_split = lambda batch, error: False
    return producer


def add_to_open_batch(
    producer: KafkaProducer,
    partition: TopicPartition,
    keys: ByteSlices,
    values: ByteSlices,
    milliseconds: int,
    batch_bytes: int,
) -> int:
    """Add the first records to the batch of the last one sent, if it has yet to leave.

    That one has the same time. Returns how many fit.
    """
    accumulator = producer._accumulator
    with accumulator._tp_lock(partition):
        waiting = accumulator._batches[partition]
        if not waiting or waiting[-1].records.is_full():
            return 0
        batch = waiting[-1].records
        builder, room = batch._builder, batch_bytes - batch.size_in_bytes()
        time_delta = milliseconds - builder._first_timestamp
        records, count = encoded(keys, values, batch.next_offset(), time_delta, room)
        builder._buffer += records
        builder._num_records += count
        builder._last_offset += count
        batch.skip(count)
        return count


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

    async def _build_transport(self, *arguments: Any, **options: Any) -> Any:
        transport = await super()._build_transport(*arguments, **options)
        transport._sock_recv = partial(_receive, transport._sock)
        return transport

    def _note(self, broker: Any, sign: int, _: object) -> None:
        self._standing[broker.host, broker.port] = sign * time.monotonic()

    def least_loaded_node(self) -> Any:
        """The broker that answered last; failing that, the one that has rested longest."""
        brokers = [b for b in self.cluster.brokers() if not self.connection_delay(b.node_id)]
        random.shuffle(brokers)
        best = max(brokers, key=lambda b: self._standing.get((b.host, b.port), 0), default=None)
        return None if best is None else best.node_id


def _receive(connection: Any) -> tuple[bytes, Exception | None]:
    """All that has arrived. The original waits for the GIL again after every 4 KiB."""
    pieces = []
    try:
        while piece := connection.recv(_RECEIVED_BYTES):
            pieces.append(piece)
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        return b"".join(pieces), None
    except OSError as error:
        return b"", errors.KafkaConnectionError(error)
    return b"", errors.KafkaConnectionError("socket disconnected")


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
    """One partition's share of a fetch, which a kernel reads a whole batch at a time.

    The original takes microseconds for a record, and fails for good on a transaction marker that
    compaction has emptied.
    """

    def __init__(
        self,
        found: Found,
        codes: dict[TopicPartition, int],
        offset: int,
        partition: TopicPartition,
        fetched: MemoryRecords,
        **options: Any,
    ) -> None:
        super().__init__(offset, partition, fetched, **options)
        self._found, self._code = found, codes[partition]
        aborted = [(each.first_offset, each.producer_id) for each in self.aborted_transactions]
        self._batches = batches_in(bytes(fetched._buffer), offset, aborted)
        # A partition that had data goes to the back of the next request.
        self.bytes_read = fetched.size_in_bytes()
        if not self._batches.has_next():
            # Taking nothing would wipe the position's epoch, and so the check for truncation.
            self.drain()

    def take(self, n: int) -> list[None]:
        """The records go to `found`. The poll counts what this returns, and ends at `n`."""
        batches, found, before = self._batches, self._found, self._found.count
        try:
            batches.read(found, self._code, MAX_BATCH_RECORDS, _MAX_POLLED_BYTES)
        except CorruptBatch as fault:
            raise errors.CorruptRecordError(f"{self.topic_partition}: {fault}") from None
        self.next_fetch_offset, self.leader_epoch = batches.next_offset, batches.epoch
        if not batches.has_next():
            self.drain()
        is_full = found.count >= MAX_BATCH_RECORDS or found.size >= _MAX_POLLED_BYTES
        return [None] * (n if is_full else found.count > before)


def batches_in(data: bytes, offset: int, aborted: list[tuple[int, int]]) -> Batches:
    return Batches(data, offset, aborted, _decompress, _read_legacy)


def _decompress(number: int, data: bytes) -> bytes:
    if number not in _CODECS:
        raise CorruptBatch(f"the unknown compression codec {number}")
    return bytes(_CODECS[number](data))


def _read_legacy(data: bytes) -> list[tuple[int, int, bytes | None, bytes | None]]:
    message = MemoryRecords(data).next_batch()
    if not message.validate_crc():
        raise CorruptBatch("bad CRC in a message of an old format")
    return [(r.offset, -1 if r.timestamp is None else r.timestamp, r.key, r.value) for r in message]
