"""Puts a run together: its store, feed and sinks, its HTTP server, and the process's signals."""

from __future__ import annotations

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from streamreg.engine.checkpoint.resume import Start, begin
from streamreg.engine.checkpoint.rewind import checkpoint_to_resume
from streamreg.engine.checkpoint.store import StateFolder
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import OpenSource, open_source, reads_topics
from streamreg.engine.config.values import Address
from streamreg.engine.feeds.feed import Feed
from streamreg.engine.feeds.join.feed import JoinFeed
from streamreg.engine.feeds.single import SourceFeed
from streamreg.engine.loop import Engine
from streamreg.engine.output.sinks import Sinks
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.engine.scheduler import Monotonic

log = logging.getLogger("streamreg")


def run_settings(
    settings: Settings,
    watch: Callable[[Engine, ExitStack], None],
    open_source: OpenSource = open_source,
    default_http: Address | None = None,
) -> RunSnapshot:
    """`watch` is given the engine before it runs, and a stack that closes after it.

    A signal ends the run with a checkpoint. One that comes sooner raises KeyboardInterrupt.
    """
    address = default_http if settings.http is None else settings.http
    with ExitStack() as closing:
        # Opening may wait for a broker, and there is nothing to save yet.
        closing.enter_context(_signals_call(_interrupt))
        if address:
            from streamreg.web.server import listen, serving

            listener = listen(address, settings.http_token, or_any_port=not settings.http)
            closing.enter_context(listener)
        engine = open_engine(settings, closing, open_source)
        closing.enter_context(_signals_call(engine.stop))
        if address:
            closing.enter_context(serving(engine, listener))
        watch(engine, closing)
        return engine.run()


def open_engine(
    settings: Settings,
    closing: ExitStack,
    open_source: OpenSource = open_source,
    clock: Monotonic = time.monotonic,
) -> Engine:
    """Open the state, the source and the sinks. `closing` closes them."""
    if settings.spark:
        from streamreg.spark.feed import for_spark

        settings = for_spark(settings)
    store = StateFolder(settings.state) if settings.state else None
    if store:
        closing.callback(store.close)
    elif reads_topics(settings):
        log.warning("no --state: nothing will be kept, and a restart learns from the start")
    start = begin(settings, checkpoint_to_resume(store, settings) if store else None)
    feed = _open_feed(start, open_source, closing, clock)
    sinks = Sinks(settings, feed.traits, start.group, closing)
    return Engine(feed, start.trainer, store, sinks, start, clock)


def _open_feed(start: Start, open_source: OpenSource, closing: ExitStack, clock: Monotonic) -> Feed:
    if start.settings.labels:
        return JoinFeed(start, open_source, closing, clock)
    if not start.settings.spark:
        return SourceFeed(start, open_source, closing)
    from streamreg.spark.feed import SparkFeed

    return SparkFeed(start, open_source, closing)


def _interrupt() -> None:
    raise KeyboardInterrupt


@contextmanager
def _signals_call(action: Callable[[], None]) -> Iterator[None]:
    """Only the main thread can hear signals."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, lambda *_: action()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
