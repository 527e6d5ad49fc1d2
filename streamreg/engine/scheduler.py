"""Lets requests go first while the loop works through a backlog.

Python's locks are not fair, so a busy loop would take the model, and the interpreter, again and
again while a request waits.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_EXPECTED_FOR_SECONDS = 10.0


class Requests:
    """One thread opens and closes them, and the loop's gives way."""

    def __init__(self) -> None:
        self._open = 0
        self._latest = -math.inf
        self._none_open = threading.Event()
        self._none_open.set()

    @property
    def expected(self) -> bool:
        return time.monotonic() < self._latest + _EXPECTED_FOR_SECONDS

    @contextmanager
    def one(self) -> Iterator[None]:
        self._open += 1
        self._latest = time.monotonic()
        self._none_open.clear()
        try:
            yield
        finally:
            self._open -= 1
            if not self._open:
                self._none_open.set()

    def give_way(self, seconds: float) -> None:
        """Wait until none is open, but no longer than `seconds`, so that learning goes on."""
        self._none_open.wait(seconds)
