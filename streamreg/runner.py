"""`run`: puts together the store, feed, sinks, HTTP server and signals of a run."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from streamreg.engine.checkpoint.resume import Start, begin, with_saved_target
from streamreg.engine.checkpoint.rewind import checkpoint_to_resume
from streamreg.engine.checkpoint.store import StateFolder
from streamreg.engine.checks import check
from streamreg.engine.config.own_model import check_own_model, with_own_model
from streamreg.engine.config.settings import OPTIONS, Settings, gather
from streamreg.engine.config.sources import OpenSource, open_source, reads_topics
from streamreg.engine.config.values import Address
from streamreg.engine.feeds.feed import Feed
from streamreg.engine.feeds.idle import IdleFeed
from streamreg.engine.feeds.join.feed import JoinFeed
from streamreg.engine.feeds.single import SourceFeed
from streamreg.engine.loop import Engine
from streamreg.engine.output.sinks import Sinks
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.engine.scheduler import Monotonic
from streamreg.engine.standby import Show, idle_engine
from streamreg.errors import UsageError, did_you_mean

log = logging.getLogger("streamreg")


def run(
    model: Any,
    *sources: str | os.PathLike[str],
    stop: threading.Event | None = None,
    on_snapshot: Callable[[RunSnapshot], object] | None = None,
    config: str | os.PathLike[str] | None = None,
    **options: Any,
) -> RunSnapshot:
    """What `streamreg run` does, with a model of your own. Returns the final snapshot.

    `model` is one of streamreg's, a pipeline or any river regressor, and learns in place. A name
    such as "ols", or None, leaves it to the options. These are the command's, with underscores,
    as text or as Python values. Setting `stop` ends the run with a checkpoint, as Ctrl-C does.
    `on_snapshot` is called in the run's thread, while the model is at rest.
    """
    for name in options.keys() - OPTIONS.keys():
        raise UsageError(f"run has no option {name!r}. {did_you_mean(name, OPTIONS)}".rstrip())
    named = model is None or isinstance(model, str)
    typed = dict.fromkeys(OPTIONS) | options | {"model": model if named else None}
    settings = gather(
        typed | {"sources": sources or options.get("sources")}, Path(config) if config else None
    )

    def watch(engine: Engine, closing: ExitStack) -> None:
        if on_snapshot is not None:
            engine.on_snapshot.append(on_snapshot)
        if stop is not None:
            engine.stop_when = stop.is_set

    return run_settings(prepared(replace(settings, own_model=None if named else model)), watch)


def prepared(settings: Settings) -> Settings:
    """With what the user's model and that of --init imply, and checked."""
    settings = with_saved_target(with_own_model(settings))
    check(settings)
    check_own_model(settings)
    return settings


def run_settings(
    settings: Settings,
    watch: Callable[[Engine, ExitStack], None],
    open_source: OpenSource = open_source,
    default_http: Address | None = None,
) -> RunSnapshot:
    """`watch` is given the engine before it runs, and a stack that closes after it.

    A signal ends the run with a checkpoint. One that comes sooner raises KeyboardInterrupt.
    """
    with ExitStack() as closing:
        # Opening may wait for a broker, and there is nothing to save yet.
        closing.enter_context(_signals_call(_interrupt))
        show = _open_site(settings, default_http, closing)
        engine = open_engine(settings, closing, open_source, show=show)
        closing.enter_context(_signals_call(engine.stop))
        if settings.json:
            engine.on_snapshot.append(lambda snapshot: _write_json(snapshot, engine))
        watch(engine, closing)
        return engine.run()


def _open_site(settings: Settings, default: Address | None, closing: ExitStack) -> Show | None:
    address = default if settings.http is None else settings.http
    if not address:
        return None
    from streamreg.web.server import Site, listen

    listener = listen(address, settings.http_token, or_any_port=not settings.http)
    site = Site(closing.enter_context(listener), settings.http_token)
    closing.callback(site.close)
    return site.show


def open_engine(
    settings: Settings,
    closing: ExitStack,
    open_source: OpenSource = open_source,
    clock: Monotonic = time.monotonic,
    show: Show | None = None,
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
    if show and start.trainer.counts.rows:
        waiting = IdleFeed(start.fields, start.position, start.join)
        waiting.trouble = "the source is not open yet"
        show(idle_engine(start, waiting))
    feed = _open_feed(start, open_source, closing, clock)
    sinks = Sinks(start.settings, feed.traits, start.group, closing)
    engine = Engine(feed, start.trainer, store, sinks, start, clock)
    if show:
        show(engine)
    return engine


def _open_feed(start: Start, open_source: OpenSource, closing: ExitStack, clock: Monotonic) -> Feed:
    if start.settings.labels:
        return JoinFeed(start, open_source, closing, clock)
    if not start.settings.spark:
        return SourceFeed(start, open_source, closing)
    from streamreg.spark.feed import SparkFeed

    return SparkFeed(start, open_source, closing)


def _write_json(snapshot: RunSnapshot, engine: Engine) -> None:
    line = msgspec.json.encode(snapshot) + b"\n"
    try:
        # As bytes, so that it is UTF-8 in any locale. A notebook's stdout takes only text.
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(line)
        else:
            sys.stdout.write(line.decode())
        sys.stdout.flush()
    except BrokenPipeError:
        engine.stop()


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
