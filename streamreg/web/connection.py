"""Uvicorn's connection on httptools, with the limits that a public port needs."""

from __future__ import annotations

import asyncio
import time

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_CONNECTIONS = 256
MAX_HEADER_BYTES = 65_536
MAX_PIPELINED = 32
REQUEST_SECONDS = 30.0


class Connection(HttpToolsProtocol):
    """Uvicorn alone keeps a silent connection for ever, and any number of headers and requests."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.parser = _Parser(self)
        self._unfinished_bytes = 0
        self._answered_at = time.monotonic()
        self._give_up_if_due()
        # Checkpoints need file descriptors too.
        if len(self.connections) > MAX_CONNECTIONS:
            # The one that has waited longest makes room, so that a health check still gets in.
            ours = (other for other in self.connections if isinstance(other, Connection))
            oldest = min(ours, key=lambda other: other._answered_at)
            self.connections.discard(oldest)
            oldest.transport.abort()

    def data_received(self, data: bytes) -> None:
        self._unfinished_bytes += len(data)
        super().data_received(data)
        if self._unfinished_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over {MAX_HEADER_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._unfinished_bytes = 0
        if len(self.pipeline) >= MAX_PIPELINED:
            raise HttpParserError("too many requests were sent ahead of their answers")
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._answered_at = time.monotonic()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._give_up.cancel()
        super().connection_lost(exc)

    def _give_up_if_due(self) -> None:
        left = self._answered_at + REQUEST_SECONDS - time.monotonic()
        self._give_up = self.loop.call_later(left, self._give_up_if_due)
        if left <= 0:
            self._give_up.cancel()
            self.transport.abort()


class _Parser(HttpRequestParser):
    """Declines an offer of another protocol, which Java's client makes by default.

    httptools skips the body of such a request, so it is read again without the offer.
    """

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._connection = connection

    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        try:
            super().feed_data(data)
        except HttpParserUpgrade as offer:
            connection, method = self._connection, self.get_method()
            if method == b"CONNECT":
                raise HttpParserError("this is no proxy") from None
            lines = [b"%s %s HTTP/%s" % (method, connection.url, self.get_http_version().encode())]
            lines += [b"%s: %s" % pair for pair in connection.headers if pair[0] != b"upgrade"]
            connection.parser = _Parser(connection)
            connection.parser.feed_data(b"\r\n".join([*lines, b"", data[offer.args[0] :]]))
