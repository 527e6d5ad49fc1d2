"""Answers from checkpoints, for a process that is not learning, and its wait for the lease."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace

from streamreg.engine.checkpoint import store as stores
from streamreg.engine.checkpoint.protocol import (
    Checkpoints,
    CheckpointStore,
    Document,
    StoreFailure,
)
from streamreg.engine.checkpoint.resume import Start, begin
from streamreg.engine.checkpoint.served import start_to_serve, with_own_copy
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.values import Place
from streamreg.engine.feeds.feed import Role
from streamreg.engine.feeds.idle import IdleFeed
from streamreg.engine.loop import Engine
from streamreg.engine.output.sinks import Sinks
from streamreg.errors import StreamregError, UsageError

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
        self._has_model = False
        self._trouble: str | None = None
        self._open(checkpoints.version())

    def let_go(self) -> None:
        """Frees the open model, which a leader would otherwise hold beside its own."""
        self.engine, self._feed = self._idle(None)

    def show_anew(self) -> None:
        """After another engine was shown."""
        self._version, self._due = object(), 0.0
        self.refresh()

    def follow(self, stop_when: Callable[[], bool]) -> None:
        while not stop_when():
            time.sleep(stores.POLL_SECONDS)
            self.refresh()

    def refresh(self, other_trouble: str | None = None) -> None:
        """`other_trouble` is reported if the checkpoints give none."""
        if time.monotonic() < self._due:
            return
        try:
            if (version := self._checkpoints.version()) != self._version:
                self._open(version)
        except (StreamregError, OSError) as error:
            self._report(str(error))
        else:
            self._report(other_trouble)

    def _report(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            log.warning("%s. Waiting, with the checkpoint that is open.", trouble.rstrip("."))
        elif self._trouble and not trouble:
            log.warning("%s is in order again", self._place)
        self._trouble = self._feed.trouble = trouble

    def _open(self, version: object) -> None:
        began = time.thread_time()
        try:
            document = self._checkpoints.read()
            # A state that has been wiped does not take away the model that is open.
            if document is None and (self._role == "serving" or self._has_model):
                raise stores.no_checkpoint(self._place)
            engine, feed = self._idle(document)
            self._show(engine)
        finally:
            self._due = time.monotonic() + (time.thread_time() - began) / _SHARE_OF_TIME
        self.engine, self._feed, self._version = engine, feed, version
        self._has_model = engine.trainer.model is not None

    def _idle(self, document: Document | None) -> tuple[Engine, IdleFeed]:
        start = start_to_serve(self._settings, document, self._place)
        feed = IdleFeed(start, self._role)
        return idle_engine(start, feed), feed


def take_lease_alone(store: CheckpointStore, settings: Settings, show: Show | None) -> None:
    """For a run that is no standby. It serves while the lease of a dead predecessor lapses."""
    assert settings.state is not None
    if store.take_lease():
        return
    meanwhile: Callable[[], object] = bool
    if show and not store.rival_is_alive:
        # Serving is a bonus here. What is wrong with the state will stop the run itself.
        with suppress(UsageError):
            meanwhile = Follower(store, settings.state, settings, "starting", show).refresh
    cure = "Stop it, give this one a different --state, or have it wait with --standby."
    stores.take_lease(store, settings.state, cure, meanwhile)


class Standby:
    """A run with --standby, across its terms as leader.

    A failure of the store ends it only at its start, where the cause is most likely a setting.
    """

    def __init__(self, settings: Settings, show: Show | None, stop_when: Callable[[], bool]):
        self._settings, self._show, self._stop_when = with_own_copy(settings), show, stop_when
        self.follower: Follower | None = None
        self._has_led = False

    def wait_for_lease(self, store: CheckpointStore) -> Engine | None:
        """Returns with the lease, or with the idle engine if it was stopped before that."""
        leads, trouble = False, None
        if self.follower is None:
            leads = store.take_lease()
            self.follower = self._follow(check_settings=not leads)
            if not leads:
                rival = store.rival or "another process"
                log.info("Standing by: %s is using %s", rival, self._settings.state)
        while not leads:
            if self._stop_when():
                return self.follower.engine
            time.sleep(stores.POLL_SECONDS)
            self.follower.refresh(trouble)
            try:
                leads, trouble = store.take_lease(), None
            except StoreFailure as error:
                trouble = str(error)
        self.follower.let_go()
        return None

    def step_down(self, error: StreamregError) -> None:
        assert self.follower is not None
        log.warning("%s. Standing by again.", str(error).rstrip("."))
        self._has_led = True
        self.follower.show_anew()

    def as_new(self, settings: Settings) -> Settings:
        """For a state with no rows. The user's model may have learned some in an earlier term."""
        if not self._has_led:
            return settings
        return replace(settings, own_model=with_own_copy(self._settings).own_model)

    def _follow(self, check_settings: bool) -> Follower:
        place = self._settings.state
        assert place is not None
        checkpoints = stores.open_store(place)
        if check_settings and (checkpoint := checkpoints.read()):
            # Those that do not fit it are refused now, and not when the leader has died.
            begin(with_own_copy(self._settings), checkpoint)
        return Follower(checkpoints, place, self._settings, "standby", self._show or _nowhere)


def _nowhere(engine: Engine) -> None:
    pass
