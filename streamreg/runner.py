"""`run`: puts together the store, feed, sinks, HTTP server and signals of a run."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from streamreg.engine.checkpoint.history import DEFAULT_BYTES, rows_in
from streamreg.engine.checkpoint.lost import refuse_lost_state
from streamreg.engine.checkpoint.protocol import Document, LeaseLost, StoreFailure
from streamreg.engine.checkpoint.resume import Start, begin, with_saved_target
from streamreg.engine.checkpoint.rewind import checkpoint_to_resume
from streamreg.engine.checkpoint.store import open_checkpoints, open_store
from streamreg.engine.checks import check
from streamreg.engine.config.own_model import check_own_model, with_own_model
from streamreg.engine.config.settings import OPTIONS, Settings, gather
from streamreg.engine.config.sources import OpenSource, open_source, reads_topics
from streamreg.engine.config.values import Address, Place
from streamreg.engine.feeds.feed import Feed
from streamreg.engine.feeds.single import SourceFeed
from streamreg.engine.kafka_wait import KafkaWait
from streamreg.engine.loop import Engine
from streamreg.engine.output.sinks import Sinks
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.engine.scheduler import Monotonic
from streamreg.engine.standby import Follower, Show, Standby, take_lease_alone
from streamreg.errors import UsageError, did_you_mean
from streamreg.logs import logging_to_stderr

log = logging.getLogger("streamreg")

SERVE_ADDRESS = Address("127.0.0.1", 8765)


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

    settings = prepared(replace(settings, own_model=None if named else model))
    with logging_to_stderr(settings.log, settings.name) if settings.log else nullcontext():
        return run_settings(settings, watch, stop_when=stop.is_set if stop else bool)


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
    stop_when: Callable[[], bool] = bool,
) -> RunSnapshot:
    """`watch` is given the engine before it runs, and a stack that closes after it.

    A signal ends the run with a checkpoint. One that comes sooner raises KeyboardInterrupt.
    A standby that has led, and lost the lease or the store, stands by again.
    """
    with ExitStack() as closing:
        # Opening may wait for a broker, and there is nothing to save yet.
        closing.enter_context(_signals_call(_interrupt))
        show = _open_site(settings, default_http, closing)
        standby = Standby(settings, show, stop_when) if settings.standby else None
        while True:
            engine = None
            try:
                with ExitStack() as term:
                    engine = open_engine(
                        settings, term, open_source, show=show, standby=standby, stop_when=stop_when
                    )
                    if engine.feed.idle:
                        return engine.snapshot
                    engine.stop_when = stop_when
                    term.enter_context(_signals_call(engine.stop))
                    if settings.json:
                        engine.on_snapshot.append(partial(_write_json, engine=engine))
                    watch(engine, term)
                    return engine.run()
            except (LeaseLost, StoreFailure) as error:
                if not (standby and standby.follower) or (engine and engine.stopping):
                    raise
                standby.step_down(error)


def serve(place: Place, settings: Settings, stop_when: Callable[[], bool] = bool) -> None:
    """Answer requests from the newest model at `place`, until a signal raises KeyboardInterrupt."""
    with ExitStack() as closing:
        closing.enter_context(_signals_call(_interrupt))
        show = _open_site(settings, SERVE_ADDRESS, closing, or_any_port=False)
        if show is None:
            raise UsageError("serve only answers requests; give --http a port, or leave it out")
        follower = Follower(
            open_checkpoints(place), place, with_own_model(settings), "serving", show
        )
        log.info("Serving %s, of %s rows", place, f"{follower.engine.snapshot.rows:,}")
        follower.follow(stop_when)


def _open_site(
    settings: Settings, default: Address | None, closing: ExitStack, or_any_port: bool = True
) -> Show | None:
    address = default if settings.http is None else settings.http
    if not address:
        return None
    from streamreg.web.server import Site, listen

    listener = listen(address, settings.http_token, or_any_port and not settings.http)
    site = Site(closing.enter_context(listener), settings.http_token)
    closing.push(lambda _, error, __: site.close(error))
    return site.show


def open_engine(
    settings: Settings,
    closing: ExitStack,
    open_source: OpenSource = open_source,
    clock: Monotonic = time.monotonic,
    show: Show | None = None,
    standby: Standby | None = None,
    stop_when: Callable[[], bool] = bool,
) -> Engine:
    """Open the state, the source and the sinks. `closing` closes them.

    A run that is stopped while it waits, for the lease or for Kafka, returns an idle engine.
    """
    if settings.spark:
        from streamreg.spark.feed import for_spark

        settings = for_spark(settings)
    store, checkpoint = None, None
    if settings.state:
        room = DEFAULT_BYTES if settings.keep_checkpoints is None else settings.keep_checkpoints
        store = open_store(settings.state, room, clock)
        closing.callback(store.close)
        if standby is None:
            take_lease_alone(store, settings, show)
        elif stopped := standby.wait_for_lease(store):
            return stopped
        checkpoint = checkpoint_to_resume(store, settings)
        if checkpoint is None:
            refuse_lost_state(settings)
    elif reads_topics(settings):
        log.warning("no --state: nothing will be kept, and a restart learns from the start")
    start = _begin(settings, checkpoint, standby, store.rival if store else None)
    del checkpoint
    wait = KafkaWait(start, store, show, stop_when, closing)
    feed = wait.opened(lambda stack: _open_feed(start, open_source, stack, clock))
    sinks = feed and wait.opened(
        lambda stack: Sinks(start.settings, feed.traits, start.group, stack)
    )
    if not (feed and sinks):
        return wait.engine
    redrive = None
    if store:
        from streamreg.engine.feeds.redrive.redrive import Redrive

        redrive = Redrive(start, feed, open_source, closing)
    engine = Engine(feed, start.trainer, store, sinks, start, clock, redrive)
    if show:
        show(engine)
    return engine


def _begin(
    settings: Settings, checkpoint: Document | None, standby: Standby | None, rival: str | None
) -> Start:
    resumes = checkpoint is not None and rows_in(checkpoint) > 0
    start = begin(standby.as_new(settings) if standby and not resumes else settings, checkpoint)
    rows = f"{start.trainer.counts.rows:,} rows"
    if standby and rival:
        log.info("Taking over from %s", rival)
        start.journal.note("takeover", f"It took over from {rival} after {rows}")
    if resumes:
        log.info("Resuming from %s after %s", settings.state, rows)
    return start


def _open_feed(start: Start, open_source: OpenSource, closing: ExitStack, clock: Monotonic) -> Feed:
    if start.settings.labels:
        from streamreg.engine.feeds.join.feed import JoinFeed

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
