"""Questions that only the model can answer, asked so that the run hardly notices."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from typing import Any

from streamreg.engine.scheduler import Monotonic
from streamreg.training.trainer import Trainer

# An answer is given again until working it out has taken only this share of the time since.
_TIME_SHARE = 0.003
_PATIENCE = 0.5
_MOST_ANSWERS = 32


class Probe:
    def __init__(self, trainer: Trainer, clock: Monotonic) -> None:
        self._trainer, self._clock = trainer, clock
        self._answers: dict[Hashable, tuple[float, Any]] = {}

    def ask(self, question: Callable[..., Any], *about: Hashable) -> Any:
        """`question(model, *about)`. While the loop holds the model: the last answer, or None."""
        expires, answer = self._answers.get((question, about), (0.0, None))
        if self._clock() < expires or not self._trainer.lock.acquire(timeout=_PATIENCE):
            return answer
        try:
            started = time.thread_time()
            answer = question(self._trainer.model, *about)
            expires = self._clock() + (time.thread_time() - started) / _TIME_SHARE
            others = list(self._answers.items())[1 - _MOST_ANSWERS :]
            self._answers = dict([*others, ((question, about), (expires, answer))])
        finally:
            self._trainer.lock.release()
        return answer

    def forget(self) -> None:
        self._answers = {}
