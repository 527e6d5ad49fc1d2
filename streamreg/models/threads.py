"""A second thread for the length of one block, where there is a second core."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

T = TypeVar("T")

# Fewer rows than this do not repay starting a thread.
THREAD_ROWS = 4096


class SecondThread:
    """Starts with its first job. No job is still running when the `with` block has ended."""

    def __init__(self, rows: int) -> None:
        self.available = rows >= THREAD_ROWS and _cores() > 1
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def offer(self, job: Callable[[], T]) -> Callable[[], T]:
        """What gives the job's result, and does the job itself if the thread has not begun it."""
        if not self.available:
            return job
        self._pool = self._pool or ThreadPoolExecutor(1, "streamreg-keys")
        try:
            offered: Future[T] = self._pool.submit(job)
        except RuntimeError:
            # The process may have no more threads, or be shutting down.
            self.available = False
            return job
        return lambda: job() if offered.cancel() else offered.result()

    def share(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """The results, last first: the thread begins at one end, and the caller at the other."""
        results = [*map(self.offer, jobs[:-1]), jobs[-1]]
        return [result() for result in reversed(results)]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
