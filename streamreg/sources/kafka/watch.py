"""Asks the cluster about the topics on other threads, so that reading never waits on a dead one."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from streamreg.errors import StreamregError
from streamreg.sources.kafka.client import EARLIEST, LATEST, Inspector, Topic, Unavailable

log = logging.getLogger("streamreg")
T = TypeVar("T")

_PERIOD = 1.0
_RETRY_PAUSE = 0.2
_CLOSING_SECONDS = 0.7


@dataclass(frozen=True)
class Extents:
    """Each part's first offset, and the offset after its last committed record."""

    first: dict[str, int]
    end: dict[str, int]

    @classmethod
    def ask(cls, inspector: Inspector, parts: list[str]) -> Extents:
        found = cls(inspector.offsets(parts, EARLIEST), inspector.offsets(parts, LATEST))
        if silent := [part for part in parts if part not in found.first or part not in found.end]:
            raise Unavailable(f"{silent[0]} has no leader")
        return found


class Poller(Generic[T]):
    """Repeats a question on its own thread, and keeps the last answer."""

    def __init__(self, ask: Callable[[], T], answer: T) -> None:
        self.answer = answer
        self.failure: Exception | None = None
        self._ask = ask
        self._answer_asked_at = self._last_asked_at = -_PERIOD
        self._wanted_at = -_PERIOD
        self._stopped = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="streamreg-kafka", daemon=True)

    def start(self) -> None:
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
        while not self._stopped:
            with self._changed:
                self._last_asked_at = asked_at = time.monotonic()
            try:
                answer = self._ask()
            except Exception as error:  # The reading thread raises or reports it.
                self.failure = error.with_traceback(None)
            else:
                with self._changed:
                    self.answer, self._answer_asked_at, self.failure = answer, asked_at, None
                    self._changed.notify_all()
            with self._changed:
                self._changed.wait_for(self._due, _RETRY_PAUSE if self.failure else _PERIOD)

    def _due(self) -> bool:
        return self._stopped or (self.failure is None and self._wanted_at > self._last_asked_at)


class Watch:
    """The topics' ids and partitions, their extents, and the commits for lag tools.

    Topics have a thread to themselves: one broker of several may hold up the rest.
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
        names = list(topics)
        self.topics = Poller(lambda: inspector.topics(names), topics)
        self.extents = Poller(self._commit_and_measure, extents)
        self.topics.start()
        self.extents.start()

    def trouble(self) -> Exception | None:
        return self.topics.failure or self.extents.failure

    def commit(self, offsets: dict[str, int]) -> None:
        self._to_commit = offsets

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSING_SECONDS
        if self._to_commit is not self._committed and self.trouble() is None:
            self.extents.since(time.monotonic(), _CLOSING_SECONDS)
        for poller in (self.topics, self.extents):
            poller.stop()
            poller.join(max(0.0, deadline - time.monotonic()))
        self._inspector.close()

    def _commit_and_measure(self) -> Extents:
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
        parts = self._parts_of(self.topics.answer)
        if not parts:
            return Extents({}, {})
        if not self.extents.answer.end.keys() >= set(parts):
            # The client needs a moment to find a new partition's leader. That is no outage.
            with suppress(Unavailable):
                return Extents.ask(self._inspector, parts)
            time.sleep(_RETRY_PAUSE)
        return Extents.ask(self._inspector, parts)
