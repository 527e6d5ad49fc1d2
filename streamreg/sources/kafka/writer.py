"""Sends records to a topic, each once and in order within its partition."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Self

from streamreg.errors import StreamregError, UsageError
from streamreg.kernels.text.byte_slices import as_slices
from streamreg.sources.kafka.address import parse_url
from streamreg.sources.kafka.clients.choice import choose_client
from streamreg.sources.kafka.clients.protocol import MAX_SENT_BYTES, Unavailable, connection_to

PATIENCE_SECONDS = 120.0
MAX_UNDELIVERED_BYTES = 16 << 20
# The headers of a batch and its record take under 100 bytes, and compression may add a few.
_FRAMING_BYTES = 256
# Where the cluster does not tell a topic's limit: the defaults of Kafka's own producer.
_USUAL_LIMIT = 1_000_000
_USUAL_BATCH_BYTES = 16 << 10
# The longest that a call into a client may block: signals are not handled meanwhile.
_TURN = 0.1


class KafkaWriter:
    """An idempotent producer that waits for all replicas, and retries while the cluster is down.

    A record is safe only after `flush`, which leaving a `with` block calls and `close` does not.
    The topic is created if the broker does that by itself. Batches are kept within the topic's
    `max.message.bytes`, and a record fits if its key and value have at most `max_record_bytes`.
    """

    def __init__(
        self, url: str, *, client: str = "auto", config_file: str | os.PathLike[str] | None = None
    ) -> None:
        address = parse_url(url)
        if len(address.topics) > 1:
            raise UsageError(f"{url} names several topics; expected one to write to")
        self.url = url
        chosen = choose_client(client, connection_to(address, config_file))
        self.client = chosen.name
        (topic,) = address.topics
        with closing(chosen.inspector(None)) as inspector:
            limit = inspector.size_limit(topic)
            if limit is None:
                # The topic may not exist until a producer has asked for it.
                chosen.sender(topic, _USUAL_BATCH_BYTES).close()
                limit = inspector.size_limit(topic)
        self.max_record_bytes = max(1, min(limit or _USUAL_LIMIT, MAX_SENT_BYTES) - _FRAMING_BYTES)
        batch_bytes = min(self.max_record_bytes, _USUAL_LIMIT if limit else _USUAL_BATCH_BYTES)
        self._sender = chosen.sender(topic, batch_bytes)
        self._undelivered_bytes = 0
        self._failure: StreamregError | None = None
        self._closed = False

    @property
    def full(self) -> bool:
        """Whether `send` would first wait for a flush."""
        return self._undelivered_bytes >= MAX_UNDELIVERED_BYTES

    def send(
        self, values: Sequence[bytes | None], keys: Sequence[bytes | None] | None = None
    ) -> None:
        if keys is not None and len(keys) != len(values):
            raise ValueError(f"{len(keys)} keys for {len(values)} values; expected one each")
        self._check_usable()
        if self.full:
            self.flush()
        records = as_slices(values), as_slices([None] * len(values) if keys is None else keys)
        self._undelivered_bytes += sum(int(column.sizes.sum()) for column in records)
        self._undelivered_bytes += self._sender.bookkeeping_bytes * len(values)
        try:
            self._sender.send(*records)
        except StreamregError as error:
            self._failure = error
            raise

    def flush(self, timeout: float | None = None) -> bool:
        """Whether all that was sent is delivered. Raises if a record never will be.

        Without a timeout it returns only True, and raises after two minutes.
        """
        self._check_usable()
        deadline = time.monotonic() + (PATIENCE_SECONDS if timeout is None else timeout)
        while not self._sender.drain(min(_TURN, max(0.0, deadline - time.monotonic()))):
            if time.monotonic() < deadline:
                continue
            if timeout is not None:
                return False
            raise Unavailable(
                f"records were not delivered to {self.url} in {PATIENCE_SECONDS:g} s; "
                "check that the cluster is up and the topic has enough replicas in sync"
            )
        self._undelivered_bytes = 0
        return True

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._sender.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *rest: object) -> None:
        try:
            if kind is None:
                self.flush()
        finally:
            self.close()

    def _check_usable(self) -> None:
        if self._closed:
            raise ValueError("the Kafka writer is closed")
        if self._failure is not None:
            raise self._failure
