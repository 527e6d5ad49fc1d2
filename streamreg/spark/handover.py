"""Passes each micro-batch's outcome from the thread that waits on Spark to the engine's loop."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

from streamreg.spark.tasks import Outcome, TaskInput

RunJob = Callable[[Callable[[TaskInput], Any]], Outcome | None]
"""Runs a Spark job on the input of the next micro-batch, and gives its outcome."""


class Abandoned(Exception):
    """The loop will not merge this outcome, so its records count as unread."""


class Handover:
    """Holds one outcome at a time: the next micro-batch needs the model that it leads to."""

    def __init__(self) -> None:
        self.given_at = 0.0
        self._outcome: Outcome | None = None
        self._closed = False
        self._changed = threading.Condition()

    def give(self, outcome: Outcome | None) -> None:
        """Return once the loop has merged `outcome`, and raise `Abandoned` if it never will."""
        with self._changed:
            self._outcome, self.given_at = outcome, time.monotonic()
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._outcome is None or self._closed)
            if self._outcome is not None:
                raise Abandoned

    def waiting(self, timeout: float) -> Outcome | None:
        with self._changed:
            self._changed.wait_for(lambda: self._outcome is not None, timeout)
            return self._outcome

    def merged(self) -> None:
        with self._changed:
            self._outcome = None
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
