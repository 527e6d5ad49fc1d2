"""The page's files, and GET /dashboard.json, through all the engines of a process."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from importlib import resources

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamreg.engine.loop import Engine
from streamreg.errors import StreamregError
from streamreg.web.answers import HEADERS, json_answer
from streamreg.web.dashboard.document import DocumentBuilder, Ending, written_at
from streamreg.web.dashboard.query import PageQuery
from streamreg.web.monitor import Monitor

_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
_WAKE_SECONDS = 0.1
# Long enough for waiting requests to wake, and for a page that is between two to send the next.
_FAREWELL_SECONDS = 0.4
# A checkpoint's own history ends about this long before it was written.
_FRESH_SECONDS = 3.0


class Dashboard:
    """A page always has a request waiting, so it hears of the end of a run even in a hidden tab."""

    def __init__(self) -> None:
        self._builder: DocumentBuilder | None = None
        self._ending: Ending | None = None
        self._asked = False
        self.routes = [Route("/dashboard.json", self._answer)]
        for file in (resources.files("streamreg.web") / "static").iterdir():
            if media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
                path = "/" + file.name.removesuffix("index.html")
                self.routes.append(Route(path, _sending(file.read_bytes(), media_type)))

    def show(self, engine: Engine) -> Monitor:
        """Call it before `engine` runs."""
        earlier = self._builder.monitor if self._builder else None
        # An idle engine is looked at only once, so its bands cannot wait for a page to open.
        monitor = Monitor(engine, watched=engine.feed.idle)
        if written := written_at(engine):
            _chart_checkpoint(monitor, earlier, written)
        self._builder = DocumentBuilder(monitor)
        return monitor

    def finish(self, error: BaseException | None) -> None:
        """Give the open pages the final figures."""
        if self._builder is None or not self._asked:
            return
        failure = None
        if isinstance(error, Exception):
            failure = str(error) if isinstance(error, StreamregError) else "its log has the cause"
        feed = self._builder.monitor.engine.feed
        self._ending = Ending(time.time(), feed.ended and not feed.idle, failure)
        time.sleep(_FAREWELL_SECONDS)

    async def _answer(self, request: Request) -> Response:
        query, self._asked = PageQuery.of(request.query_params), True
        deadline = time.monotonic() + query.wait
        while self._ending is None and (left := deadline - time.monotonic()) > 0:
            await asyncio.sleep(min(left, _WAKE_SECONDS))
        builder, ending = self._builder, self._ending
        assert builder is not None
        # In a thread, as a key's fit or a forecast has to wait for its turn at the model.
        return await asyncio.to_thread(lambda: json_answer(builder.document(query, ending)))


def _chart_checkpoint(monitor: Monitor, earlier: Monitor | None, written: float) -> None:
    """A run without --http keeps no history, so whoever follows its checkpoints makes one."""
    journal = monitor.engine.journal
    if journal.timeline.end < written - _FRESH_SECONDS:
        if earlier and earlier.engine.journal.timeline.end > journal.timeline.end:
            journal.timeline = earlier.engine.journal.timeline
        monitor.add_point(monitor.view, written)


def _sending(content: bytes, media_type: str) -> Callable[[Request], Awaitable[Response]]:
    async def send(request: Request) -> Response:
        return Response(content, 200, HEADERS, media_type)

    return send
