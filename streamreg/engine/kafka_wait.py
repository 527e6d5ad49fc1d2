"""The start of a run whose brokers are down."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from streamreg.engine.checkpoint.protocol import CheckpointStore
from streamreg.engine.checkpoint.resume import Start
from streamreg.engine.feeds.idle import IdleFeed
from streamreg.engine.loop import Engine
from streamreg.engine.standby import Show, idle_engine

log = logging.getLogger("streamreg")
T = TypeVar("T")

_PAUSE_SECONDS = 0.2
_REMINDER_SECONDS = 30.0


class KafkaWait:
    """Has requests answered from `start` while its topics open, however long Kafka is down.

    A run that has no model to show, or nobody to show it to, does not wait.
    """

    engine: Engine

    def __init__(
        self,
        start: Start,
        store: CheckpointStore | None,
        show: Show | None,
        stop_when: Callable[[], bool],
        closing: ExitStack,
    ) -> None:
        self._feed = IdleFeed(start, "starting", "the source is not open yet")
        self._stop_when, self._closing, self._waits = stop_when, closing, False
        self._store, self._logged_at = store, -math.inf
        if show and start.trainer.counts.rows:
            self.engine = idle_engine(start, self._feed)
            show(self.engine)
            self._waits = not start.settings.until_end

    def opened(self, open_: Callable[[ExitStack], T]) -> T | None:
        """None if the run is stopped first. What a failed try has opened is closed at once."""
        if not self._waits:
            return open_(self._closing)
        from streamreg.sources.kafka.clients.protocol import Unavailable

        while True:
            try:
                with ExitStack() as attempt:
                    result = open_(attempt)
                    self._closing.enter_context(attempt.pop_all())
                    return result
            except Unavailable as error:
                self._report(str(error))
            if self._store:
                self._store.doubt()  # raises if another has taken over
            if self._stop_when():
                return None
            time.sleep(_PAUSE_SECONDS)

    def _report(self, trouble: str) -> None:
        self._feed.trouble = trouble
        if time.monotonic() > self._logged_at + _REMINDER_SECONDS:
            log.warning("%s. Waiting, and answering from the checkpoint meanwhile.", trouble)
            self._logged_at = time.monotonic()
