"""What the engine reads from: one source, the label join, or Spark."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from streamreg.engine.config.settings import Settings
from streamreg.engine.feeds.reader import Cursor, Reader
from streamreg.join import LabelJoin
from streamreg.sources.reasons import IGNORED, reject_reasons
from streamreg.sources.source import Batch, Fields, Position, Traits
from streamreg.training.trainer import Scored

Role = Literal["leader", "starting", "standby", "serving"]
"""What a process does: it learns, is about to, waits to take over, or only ever serves."""

Take = Callable[[Reader, int], Batch]
"""Takes so many rows from a reader, or fewer if the engine needs its turn sooner."""


class Output(NamedTuple):
    """Records that the trainer has dealt with, for the sinks and the log."""

    scored: Scored
    traits: Traits
    publish: bool = True
    """False if these predictions were published before, as those of a late label were."""
    redriven: bool = False
    """Whether they came from the dead letters, so that their rejects are there already."""
    repeats: Sequence[int] = ()
    """The redriven rows that are rejected again, and whose predictions were published before."""


class Feed(ABC):
    """Brings records to the trainer, and knows where a restart would find the next ones.

    Between calls of `train`, the trainer holds exactly the records before `position`, and the
    rejects that `held_back` counts. The first of the `cursors` is that of the rows.
    """

    cursors: Sequence[Cursor]
    settings_of: Sequence[Settings] = ()
    """Those with which each of the `cursors` was opened."""
    join: LabelJoin | None = None
    commits_each_step = False
    """Whether a checkpoint and a snapshot follow each call of `train`."""
    role: Role = "leader"

    @property
    def idle(self) -> bool:
        """Whether its engine never runs, and only answers requests from a checkpoint."""
        return self.role != "leader"

    @abstractmethod
    def wait(self, timeout: float) -> bool:
        """Whether there is something to `train` on within `timeout` seconds."""

    @abstractmethod
    def train(self, take: Take) -> Iterator[Output]: ...

    def learn(self, batch: Batch, side: int) -> Iterator[Output]:
        """What `train` does with records, for some that the cursor `side` has long passed."""
        raise NotImplementedError

    @property
    def fields(self) -> Fields:
        return self.cursors[0].source.fields

    @property
    def traits(self) -> Traits:
        return self.cursors[0].source.traits

    @property
    def fields_seen(self) -> Collection[str]:
        """The fields of the first records that should have the target, if no header names them."""
        return getattr(self.cursors[-1].source, "fields_seen", ())

    @property
    def healthy(self) -> bool:
        return all(cursor.source.healthy for cursor in self.cursors)

    @property
    def problem(self) -> str | None:
        return next((cursor.problem for cursor in self.cursors if cursor.problem), None)

    @property
    def halted(self) -> bool:
        return any(cursor.halted for cursor in self.cursors)

    @property
    def ended(self) -> bool:
        return self.halted or all(cursor.ended for cursor in self.cursors)

    def reasons(self, most_columns: int) -> tuple[list[str], list[str]]:
        """Those for which a record may be rejected, and ignored."""
        # The source's fields have the id too.
        fields = self.cursors[0].source.fields if self.cursors else self.fields
        return reject_reasons(fields, most_columns), list(IGNORED)

    def lag(self) -> int | None:
        lags = [lag + c.rows_left() for c in self.cursors if (lag := c.source.lag()) is not None]
        return sum(lags) if lags else None

    def lags(self) -> dict[str, int]:
        ends, offsets = [cursor.source.ends() for cursor in self.cursors], self.offsets()
        return {
            p: max(0, end - offsets[p]) for own in ends for p, end in own.items() if p in offsets
        }

    def progress(self) -> float | None:
        known = [share for c in self.cursors if (share := c.source.progress()) is not None]
        return sum(known) / len(known) if len(known) == len(self.cursors) else None

    def offsets(self) -> dict[str, int]:
        return {part: n for c in reversed(self.cursors) for part, n in c.offsets().items()}

    def position(self) -> Position:
        return self.cursors[0].position()

    def held_back(self) -> Counter[str]:
        return self.cursors[0].held_back()

    def acknowledge(self, position: Position) -> None:
        self.cursors[0].source.acknowledge(position)
