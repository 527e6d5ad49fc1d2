"""The listening socket, and the thread that answers on it beside the learning loop."""

from __future__ import annotations

import asyncio
import errno
import logging
import socket
import sys
import threading
from collections.abc import Awaitable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import uvicorn
import uvloop
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from streamreg.engine.config.values import Address
from streamreg.engine.loop import Engine
from streamreg.errors import StreamregError, UsageError, require_hooks
from streamreg.web.access import Guard, is_loopback
from streamreg.web.app import make_app
from streamreg.web.connection import Connection
from streamreg.web.dashboard import Dashboard
from streamreg.web.monitor import Monitor

log = logging.getLogger("streamreg")

# A request needs the interpreter several times, and by default waits 5 ms for it each time.
_SWITCH_SECONDS = 0.001


def listen(address: Address, token: str | None, or_any_port: bool = False) -> socket.socket:
    """A socket that listens at `address`; with `or_any_port`, elsewhere if that port is taken."""
    if token is None and not is_loopback(address.host):
        raise UsageError(
            f"--http {address} can be reached from other machines, so it needs a token. Set "
            f"STREAMREG_HTTP_TOKEN to a long random text, or use --http {address.port}."
        )
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        if or_any_port and error.errno == errno.EADDRINUSE:
            return listen(address._replace(port=0), token)
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise StreamregError(
            f"cannot listen on {address}: {cause}. Give --http another address or port."
        ) from None


class Site:
    """Answers requests about the engine that it was last shown, until `close`.

    It outlives engines, so no connection is lost when a standby takes over. Requests that come
    before the first engine wait for it.
    """

    monitor: Monitor

    def __init__(self, listener: socket.socket, token: str | None) -> None:
        self._listener, self._token = listener, token
        self._closing = ExitStack()
        # One worker: predictions take turns at the model anyway, and share a decoder.
        self._worker = self._closing.enter_context(ThreadPoolExecutor(1, "streamreg-predict"))
        self._app: ASGIApp | None = None
        self._dashboard = Dashboard()

    def show(self, engine: Engine) -> None:
        """Call it before `engine` runs. A request that has begun ends with the one before."""
        self.monitor, first = self._dashboard.show(engine), self._app is None
        self._app = make_app(self.monitor, self._worker, self._dashboard.routes)
        if first:
            self._closing.enter_context(_serving(Guard(self._answer, self._token), self._listener))

    def close(self, error: BaseException | None = None) -> None:
        """`error` is what ended the run, which open dashboards are told."""
        with self._closing:
            self._dashboard.finish(error)

    def _answer(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        assert self._app is not None
        return self._app(scope, receive, send)


@contextmanager
def _serving(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
    )
    server = _Server(config)
    require_hooks("uvicorn", uvicorn.Server, "shutdown")
    require_hooks("uvicorn", server.server_state, "connections", "tasks")
    require_hooks("uvicorn", HttpToolsProtocol, "on_response_complete", "send_400_response")
    # Not `server.run`, which in some versions makes uvloop the loop of the user's whole program.
    thread = threading.Thread(
        target=lambda: uvloop.run(server.serve([listener])), name="streamreg-http"
    )
    host, port = listener.getsockname()[:2]
    thread.start()
    log.info("The dashboard is at http://%s/", Address(host, port))
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, _SWITCH_SECONDS))
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
        server.should_exit = True
        thread.join()


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Gives open requests a moment, since a client that stalls must not hold up an exit."""
        for server in self.servers:
            server.close()
        if tasks := self.server_state.tasks:
            await asyncio.wait(tasks, timeout=0.5)
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await asyncio.sleep(0)
        if tasks:
            await asyncio.wait(tasks, timeout=1.0)
