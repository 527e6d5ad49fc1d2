"""The ids that a run without a source of labels has met, so that it learns each of them once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from streamreg.join.settled import Settled


class LearnedIds:
    """Remembers the latest `most` ids at least, and twice as many at most."""

    def __init__(self, most: int, complete: bool) -> None:
        self.most = most
        self.complete = complete
        """Whether an id that it does not know cannot have been learned."""
        self.forgotten = False
        self._settled = Settled()
        self.was_learned = self._settled.was_joined
        """Of one id. False if it has only been met, and None if it is not known."""
        self.knows_any = self._settled.has_any

    def add(self, learned: list[Any], met: Iterable[Any]) -> None:
        """Those that were only `met` had no target, or were kept out."""
        self._settled.add([id for id in met if not self.was_learned(id)], joined=False)
        self._settled.add(learned, joined=True)
        if self._settled.age_by_count(self.most):
            self.complete, self.forgotten = False, True

    def get_state(self) -> dict[str, Any]:
        return {"settled": self._settled.get_state(), "complete": self.complete}

    def set_state(self, state: dict[str, Any]) -> None:
        self._settled.set_state(state["settled"])
        self.complete = state["complete"]
