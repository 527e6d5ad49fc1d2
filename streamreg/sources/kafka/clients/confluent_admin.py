"""The life of a confluent-kafka admin client, which must end before Python does.

The client hands its answers over on a thread of librdkafka's. One that comes after the interpreter
has gone, if only to say that a question has timed out, crashes the process.
"""

from __future__ import annotations

import atexit
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future, wait
from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from streamreg.sources.kafka.clients.confluent_handles import Handles
from streamreg.sources.kafka.clients.protocol import Unavailable

# The client cannot end during a call, so no call waits for longer.
_TURN = 1.0
_GLANCE = 0.1
_ENDING_SECONDS = 2.0
_living: set[Admin] = set()


class Admin:
    """Any thread may close it, while others wait in `metadata` or `wait_for`."""

    def __init__(self, handles: Handles, defaults: dict[str, object]) -> None:
        self.client = handles.open(AdminClient, defaults, {"allow.auto.create.topics": False})
        self._turn = _TURN
        self._callers: set[int] = set()
        self._closed = threading.Event()
        # The garbage collector may close it on one of its own threads, where it cannot end.
        self._ender = threading.Thread(target=self._end, name="streamreg-kafka", daemon=True)
        self._ender.start()
        _living.add(self)
        began = time.monotonic()
        try:
            handles.connect(self.client, None)
        except BaseException:
            self.close()
            raise
        # A slow link needs turns that are long enough for an answer.
        self._turn = max(_TURN, time.monotonic() - began)

    def metadata(self, topic: str, timeout: float) -> Any:
        deadline = time.monotonic() + timeout
        self._callers.add(threading.get_ident())
        try:
            while True:
                self._check_open()
                began = time.monotonic()
                try:
                    return self.client.list_topics(topic, max(0, min(self._turn, deadline - began)))
                except KafkaException:
                    if not began + self._turn - _GLANCE < time.monotonic() < deadline:
                        raise
        finally:
            self._callers.discard(threading.get_ident())

    def wait_for(self, answers: Collection[Future[Any]]) -> None:
        """A client that has ended leaves its open questions unanswered for ever."""
        while wait(answers, _GLANCE).not_done:
            self._check_open()

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise Unavailable("the client is closed")

    def close(self) -> None:
        """If a call is under way, the client ends after it, and only Python's exit waits."""
        self._closed.set()
        if not self._callers:
            self._ender.join(_ENDING_SECONDS)

    def _end(self) -> None:
        self._closed.wait()
        # It has no `close`.
        self.client.__exit__(None, None, None)
        _living.discard(self)


@atexit.register
def _end_all() -> None:
    admins = _living.copy()
    for admin in admins:
        admin._closed.set()
    deadline = time.monotonic() + _ENDING_SECONDS
    for admin in admins:
        admin._ender.join(max(0.0, deadline + admin._turn - _TURN - time.monotonic()))
