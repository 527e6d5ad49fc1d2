"""Asks the cluster about the topics on other threads, so that reading never waits on a dead one."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from streamreg.errors import StreamregError, listed
from streamreg.sources.kafka.clients.protocol import (
    EARLIEST,
    LATEST,
    Inspector,
    Mark,
    Topic,
    Unavailable,
)

log = logging.getLogger("streamreg")
T = TypeVar("T")

_PERIOD = 1.0
_RETRY_PAUSE = 0.2
_CLOSING_SECONDS = 0.7
# An election or a new connection takes a moment. Only a longer silence is an outage.
OUTAGE_SECONDS = 3.0


@dataclass(frozen=True)
class Extents:
    """Of the parts whose leaders answered: the first offset, and the one after the last committed
    record, with the leader's epoch."""

    first: dict[str, int]
    end: dict[str, Mark]
    asked_at: float

    @classmethod
    def ask(cls, inspector: Inspector, parts: list[str]) -> Extents:
        asked_at = time.monotonic()
        first = _placed(inspector, parts, EARLIEST)
        end = _placed(inspector, list(first), LATEST)
        return cls({part: first[part].offset for part in end}, end, asked_at)


def _placed(inspector: Inspector, parts: list[str], side: int) -> dict[str, Mark]:
    found = inspector.offsets(parts, side) if parts else {}
    return {part: mark for part, mark in found.items() if mark.offset >= 0}


class Poller(Generic[T]):
    """Repeats a question on its own thread, and keeps the last answer."""

    def __init__(self, ask: Callable[[], T], answer: T) -> None:
        self.answer = answer
        self.failure: Exception | None = None
        self.failing_since = 0.0
        self.returns = 0
        """How many answers have come after an outage."""
        self._ask = ask
        self._answer_asked_at = self._last_asked_at = -_PERIOD
        self._wanted_at = -_PERIOD
        self._stopped = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="streamreg-kafka", daemon=True)
        self._thread.start()

    def since(self, moment: float, timeout: float) -> T | None:
        """The answer to a question that was asked after `moment`, if one comes in time."""
        with self._changed:
            if moment > self._last_asked_at:
                self._wanted_at = moment
                self._changed.notify_all()
            fresh = self._changed.wait_for(lambda: self._answer_asked_at >= moment, timeout)
            return self.answer if fresh else None

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def join(self, timeout: float) -> None:
        # The garbage collector may close a source on any thread, even this one.
        if threading.current_thread() is not self._thread:
            self._thread.join(timeout)

    def _run(self) -> None:
        answered_at = time.monotonic()
        while not self._stopped:
            with self._changed:
                self._last_asked_at = asked_at = time.monotonic()
            try:
                answer = self._ask()
            except Exception as error:  # The reading thread raises or reports it.
                if self.failure is None:
                    self.failing_since = time.monotonic()
                self.failure = error.with_traceback(None)
            else:
                before, answered_at = answered_at, time.monotonic()
                self.returns += answered_at - before > _PERIOD + OUTAGE_SECONDS
                with self._changed:
                    self.answer, self._answer_asked_at, self.failure = answer, asked_at, None
                    self._changed.notify_all()
            with self._changed:
                self._changed.wait_for(self._due, _RETRY_PAUSE if self.failure else _PERIOD)

    def _due(self) -> bool:
        return self._stopped or (self.failure is None and self._wanted_at > self._last_asked_at)


class Watch:
    """The topics' ids and partitions, their extents, and the commits for lag tools.

    Each has a thread to itself: one broker of several may hold up the rest.
    """

    def __init__(
        self,
        inspector: Inspector,
        topics: dict[str, Topic],
        extents: Extents,
        parts_of: Callable[[dict[str, Topic]], list[str]],
    ) -> None:
        self._inspector = inspector
        self._parts_of = parts_of
        self._to_commit: dict[str, int] = {}
        self._committed = self._to_commit
        self._commit_failed = False
        self.ends = {part: mark.offset for part, mark in extents.end.items()}
        """The last end that was seen of each part."""
        self._silent_since: dict[str, float] = {}
        self._alone_since: dict[str, float] = {}
        names = list(topics)
        self.topics = Poller(lambda: inspector.topics(names), topics)
        self.extents = Poller(self._measure, extents)
        self._commits = Poller(self._commit, None)
        self._pollers = self.topics, self.extents, self._commits

    def outage(self) -> Exception | None:
        """Any `trouble` that may pass. A refusal is raised."""
        error = self.trouble()
        if error is not None and not isinstance(error, Unavailable):
            raise error
        return error

    def trouble(self) -> Exception | None:
        """A refusal, or an outage of the cluster or of some parts."""
        long_ago = time.monotonic() - OUTAGE_SECONDS
        for poller in self._pollers:
            error = poller.failure
            if error and (not isinstance(error, Unavailable) or poller.failing_since < long_ago):
                return error
        if silent := [part for part, since in self._silent_since.items() if since < long_ago]:
            return Unavailable(f"no leader answers for {listed(silent, 3)}")
        return None

    def lost(self, seconds: float) -> set[str]:
        """The parts that have been silent for so long while others answered."""
        long_ago = time.monotonic() - seconds
        return {part for part, since in self._alone_since.items() if since < long_ago}

    def commit(self, offsets: dict[str, int]) -> None:
        if due := {p: offsets[p] for p in self._parts_of(self.topics.answer) if p in offsets}:
            self._to_commit = due

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSING_SECONDS
        if self._to_commit is not self._committed and self.trouble() is None:
            self._commits.since(time.monotonic(), _CLOSING_SECONDS)
        for poller in self._pollers:
            poller.stop()
        for poller in self._pollers:
            poller.join(max(0.0, deadline - time.monotonic()))
        self._inspector.close()

    def _commit(self) -> None:
        offsets = self._to_commit
        if offsets is not self._committed:
            # A failed commit is not repeated: the next checkpoint brings another.
            try:
                self._inspector.commit(offsets)
                self._commit_failed = False
            except StreamregError as error:
                if not self._commit_failed:
                    log.warning("Lag tools will be out of date, as a commit failed: %s", error)
                self._commit_failed = True
            self._committed = offsets

    def _measure(self) -> Extents:
        parts = self._parts_of(self.topics.answer)
        extents = Extents.ask(self._inspector, parts)
        self.ends = self.ends | {part: mark.offset for part, mark in extents.end.items()}
        silent, now = [part for part in parts if part not in extents.end], time.monotonic()
        self._silent_since = {part: self._silent_since.get(part, now) for part in silent}
        alone = silent if extents.end else []
        self._alone_since = {part: self._alone_since.get(part, extents.asked_at) for part in alone}
        return extents
