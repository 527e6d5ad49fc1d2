"""A labelled stream as it would have been had its labels come late."""

from __future__ import annotations

import copy
import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import count, islice
from numbers import Real
from typing import Any

import numpy as np

from streamreg import frames
from streamreg.join import LabelJoin
from streamreg.join.waiting import objects
from streamreg.kernels.base.clock import Clock
from streamreg.spans import Span, as_span
from streamreg.table import Floats

Delay = Span | Callable[[Any, Any], Span | None]

JOINED_TOGETHER = 1024
# So many further rows are enough for the clock to tell a stray time from a gap.
AHEAD = 3


@dataclass(slots=True)
class Case:
    x: Any
    y: Any
    extra: dict[str, Any]
    due: float = math.inf
    predicted: Any = None
    warm: bool = False
    """Whether the model was past its warm-up when it predicted."""
    baselines: list[float] | None = None
    note: Sequence[float] = ()
    """The `Issuer`'s."""


class Delays:
    """Spans are all in rows, or all durations of the rows' `t`. The first one seen decides."""

    def __init__(self, delay: Delay, timeout: Span | None, max_pending: int) -> None:
        self._delay = delay
        self.is_prompt = delay == 0
        self._in_time: bool | None = None
        self._fixed = math.nan if callable(delay) else self._length("delay", delay)
        length = math.inf if timeout is None else self._length("label_timeout", timeout)
        self.join = LabelJoin(length, max_pending)

    def events(self, stream: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Case, bool]]:
        """`(case, False)` as its features come, and `(case, True)` if its label joins them.

        A label comes before any row that is later than it is due.
        """
        ids = count()
        coming: list[tuple[float, int]] = []
        # Short steps keep the count bound close to what it would be row by row.
        step = max(1, min(JOINED_TOGETHER, self.join.max_pending // 16))
        for cases, times in self._arrivals(iter(stream), step):
            numbers = list(islice(ids, len(cases)))
            self.join.add_rows(numbers, {"case": objects(cases)}, times)
            for case, number, time in zip(cases, numbers, times.tolist(), strict=True):
                case.due += time
                if case.due < math.inf:
                    heapq.heappush(coming, (case.due, number))
            labelled = self._labels_before(times[-1], coming)
            for case, time in zip(cases, times.tolist(), strict=True):
                while labelled and labelled[0].due < time:
                    yield labelled.popleft(), True
                yield case, False
            self.join.advance(times[-1])
        yield from ((case, True) for case in self._labels_before(math.inf, coming))
        # No more labels will come, so only a row without a time-out is still pending.
        self.join.advance(np.nextafter(math.inf, 0))

    def _arrivals(
        self, rows: Iterator[tuple[Any, ...]], step: int
    ) -> Iterator[tuple[list[Case], Floats]]:
        """`step` cases at a time, and when each comes: at its number in the stream, or at its `t`.

        A late row comes with the one before it, and so does one whose time the next rows do not
        bear out.
        """
        clock, now, first = None, -math.inf, 0
        cases: list[Case] = []
        while cases := cases + [
            self._case(*row) for row in islice(rows, step + AHEAD - len(cases))
        ]:
            size = min(step, len(cases))
            times = np.arange(first, first + size, dtype=float)
            if self._in_time:
                given = frames.read_times([case.extra.get("t") for case in cases], len(cases), True)
                assert given is not None
                if clock is None:
                    delay = min(case.due for case in cases)
                    clock, now = Clock.with_span(delay), given[: AHEAD + 1].min()
                presents = [clock.presents(given[:size]), clock.duplicate().presents(given[size:])]
                later = np.concatenate(presents)[
                    np.minimum(np.arange(size) + AHEAD, len(cases) - 1)
                ]
                borne_out = given[:size] <= later
                # The very last row can put no other out.
                borne_out[-1] |= size == len(cases)
                times = np.maximum.accumulate(np.where(borne_out, given[:size], now).clip(now))
            yield cases[:size], times
            cases, now, first = cases[size:], times[-1], first + size

    def _labels_before(self, time: float, coming: list[tuple[float, int]]) -> deque[Case]:
        due = []
        while coming and coming[0][0] < time:
            due.append(heapq.heappop(coming))
        times, ids = np.array([when for when, _ in due]), [number for _, number in due]
        return deque(self.join.add_labels(ids, {}, times).rows.get("case", ()))

    def _case(self, x: Any, y: Any, extra: dict[str, Any] | None = None) -> Case:
        wait = math.inf if y is None else self._fixed
        if callable(self._delay):
            delay = self._delay(x, y)
            wait = math.inf if delay is None or y is None else self._length("delay", delay)
        # A stream may hand out the same dict or array again.
        x = x.copy() if type(x) is dict else copy.copy(x)
        y = y if type(y) is float else copy.copy(y)
        return Case(x, y, dict(extra) if extra else {}, wait)

    def _length(self, name: str, span: Any) -> float:
        span = as_span(span, name)
        in_time = isinstance(span, timedelta)
        length = span.total_seconds() if in_time else span
        if not (isinstance(length, (int, float, Real)) and float(length) >= 0):
            raise ValueError(f"{name} is {span!r}; expected a number of rows or a timedelta")
        if self._in_time not in (None, in_time):
            raise ValueError("delays and label_timeout must all be rows, or all be timedeltas")
        self._in_time = in_time
        return float(length)
