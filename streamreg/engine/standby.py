"""Answers from checkpoints, for a process that is not learning, and its wait for the lease."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack

from streamreg.engine.checkpoint import store as stores
from streamreg.engine.checkpoint.protocol import Checkpoints, CheckpointStore, StoreFailure
from streamreg.engine.checkpoint.resume import Start, begin
from streamreg.engine.checkpoint.served import start_to_serve, with_own_copy
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.values import Place
from streamreg.engine.feeds.feed import Role
from streamreg.engine.feeds.idle import IdleFeed
from streamreg.engine.loop import Engine
from streamreg.engine.output.sinks import Sinks
from streamreg.errors import StreamregError

log = logging.getLogger("streamreg")

Show = Callable[[Engine], None]
"""Has requests answered from this engine."""

# Opening a large model holds up requests, so some of its checkpoints are passed over.
_SHARE_OF_TIME = 0.2


def idle_engine(start: Start, feed: IdleFeed) -> Engine:
    """One that is only asked, and never run."""
    no_sinks = Sinks(Settings(target=start.settings.target), feed.traits, None, ExitStack())
    return Engine(feed, start.trainer, None, no_sinks, start)


class Follower:
    """Shows each new checkpoint of `place`. One that cannot be opened leaves the last in use."""

    engine: Engine

    def __init__(
        self, checkpoints: Checkpoints, place: Place, settings: Settings, role: Role, show: Show
    ) -> None:
        self._checkpoints, self._place, self._settings = checkpoints, place, settings
        self._role, self._show = role, show
        self._version: object = None
        self._due = 0.0
        self._trouble: str | None = None
        self._needs_checkpoint = role == "serving"
        self._open(checkpoints.version())

    def follow(self, stop_when: Callable[[], bool]) -> None:
        while not stop_when():
            time.sleep(stores.POLL_SECONDS)
            self.refresh()

    def refresh(self) -> None:
        if time.monotonic() < self._due:
            return
        try:
            if (version := self._checkpoints.version()) != self._version:
                self._open(version)
        except (StreamregError, OSError) as error:
            self.report(str(error))
        else:
            self.report(None)

    def report(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            log.warning("%s Waiting, with the checkpoint that is open.", trouble.rstrip(".") + ".")
        elif self._trouble and not trouble:
            log.warning("%s can be read again", self._place)
        self._trouble = self._feed.trouble = trouble

    def _open(self, version: object) -> None:
        began = time.thread_time()
        try:
            document = self._checkpoints.read()
            if document is None and self._needs_checkpoint:
                raise stores.no_checkpoint(self._place)
            start = start_to_serve(self._settings, document, self._place)
            feed = IdleFeed(start, self._role)
            engine = idle_engine(start, feed)
            self._show(engine)
        finally:
            self._due = time.monotonic() + (time.thread_time() - began) / _SHARE_OF_TIME
        self.engine, self._feed, self._version = engine, feed, version
        self._needs_checkpoint = document is not None


def become_leader(
    store: CheckpointStore, settings: Settings, show: Show | None, stop_when: Callable[[], bool]
) -> Engine | None:
    """Returns with the lease, or with a standby's engine if it was stopped before that."""
    place = settings.state
    assert place is not None
    leads = store.take_lease()
    if settings.standby:
        assert show is not None
        follower = Follower(store, place, settings, "standby", show)
        if not leads and not _stand_by(store, settings, follower, stop_when):
            return follower.engine
    elif not leads:
        meanwhile: Callable[[], object] = bool
        if show and not store.rival_is_alive:
            meanwhile = Follower(store, place, settings, "starting", show).refresh
        cure = "Stop it, give this one a different --state, or have it wait with --standby."
        stores.take_lease(store, place, cure, meanwhile)
    return None


def _stand_by(
    store: CheckpointStore, settings: Settings, follower: Follower, stop_when: Callable[[], bool]
) -> bool:
    """Whether it has taken the lease."""
    _check_settings(store, settings)
    log.info("Standing by: %s is using %s", store.rival or "another process", settings.state)
    while not stop_when():
        time.sleep(stores.POLL_SECONDS)
        try:
            if store.take_lease():
                return True
        except StoreFailure as error:
            follower.report(str(error))
        else:
            follower.refresh()
    return False


def _check_settings(store: CheckpointStore, settings: Settings) -> None:
    """Those that do not fit the checkpoint are refused now, and not when the leader has died."""
    if checkpoint := store.read():
        begin(with_own_copy(settings), checkpoint)
