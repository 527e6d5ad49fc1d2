"""How the loop shares its time: between timers, slices of a batch, and requests."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from streamreg.kernels.base.limits import MAX_EXACT_FEATURES

Monotonic = Callable[[], float]
"""The engine's clock, in seconds that never go back: `time.monotonic`, or a test's own."""

_EXPECTED_FOR_SECONDS = 10.0
_SLICE_SECONDS = 0.1
_SLICE_OPERATIONS = 500_000_000
# While requests come. Fewer rows than this would leave a wide model only its overheads.
_BRIEF_SECONDS, _BRIEF_ROWS = 0.004, 256


@dataclass
class _Timer:
    action: Callable[[], object]
    period: float
    due: float


class Timers:
    def __init__(self, clock: Monotonic) -> None:
        self._clock = clock
        self._timers: list[_Timer] = []

    def every(self, period: timedelta, action: Callable[[], object]) -> None:
        """Call `action` between batches, once a `period`, also while no record comes."""
        seconds = period.total_seconds()
        self._timers.append(_Timer(action, seconds, self._clock() + seconds))

    def seconds_to_next(self) -> float:
        return max(0.0, min(timer.due for timer in self._timers) - self._clock())

    def fire_due(self) -> None:
        for timer in self._timers:
            if self._clock() >= timer.due:
                timer.action()
                timer.due = self._clock() + timer.period


class Pace:
    """How many rows to take next, judged by how long the last ones took.

    A row costs anything from 100 ns to many milliseconds, and a signal, a snapshot or a request
    has to wait for the slice in hand.
    """

    def __init__(self) -> None:
        self._rows = 64
        self._brief_rows = _BRIEF_ROWS

    def rows(self, features: int, brief: bool = False) -> int:
        """`features` is what the model may have by then: new categories can come all at once."""
        rows = min(self._rows, self._brief_rows) if brief else self._rows
        return min(rows, _SLICE_OPERATIONS // min(features, MAX_EXACT_FEATURES) ** 2)

    def note(self, rows: int, seconds: float) -> None:
        self._brief_rows = max(_BRIEF_ROWS, int(rows * _BRIEF_SECONDS / max(seconds, 1e-6)))
        if seconds > _SLICE_SECONDS:
            self._rows = max(1, min(self._rows, int(rows * _SLICE_SECONDS / seconds)))
        elif seconds < _SLICE_SECONDS / 4:
            self._rows = max(self._rows, rows * 4)


class Requests:
    """Lets requests go first while the loop works through a backlog.

    Python's locks are not fair, so a busy loop would take the model, and the interpreter, again
    and again while a request waits. One thread opens and closes them, and the loop's gives way.
    """

    def __init__(self, clock: Monotonic) -> None:
        self._clock = clock
        self._open = 0
        self._latest = -math.inf
        self._any_open = threading.Lock()

    @property
    def expected(self) -> bool:
        return self._clock() < self._latest + _EXPECTED_FOR_SECONDS

    def __enter__(self) -> None:
        """Open a request."""
        if not self._open:
            self._any_open.acquire()
        self._open += 1
        self._latest = self._clock()

    def __exit__(self, *error: object) -> None:
        self._open -= 1
        if not self._open:
            self._any_open.release()

    def give_way(self, seconds: float) -> None:
        """Wait until none is open, but no longer than `seconds`, so that learning goes on."""
        if self._open and self._any_open.acquire(timeout=seconds):
            self._any_open.release()
