"""Where a run's snapshots, predictions and dead letters go.

Each is written at least once, and carries an id to deduplicate by: a snapshot its run and
sequence number, the others their record's place in the source.
"""

from __future__ import annotations

import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np

from streamreg.engine import encoding
from streamreg.engine.learner import Scored
from streamreg.engine.outlets import FileOutlet, Outlet, TopicOutlet
from streamreg.engine.settings import Settings
from streamreg.engine.snapshot import RunSnapshot
from streamreg.engine.sources import is_topic, open_writer, reads_topics
from streamreg.table import Labels

# In base64 this stays under Kafka's default limit of 1 MB, or one record could stop every restart.
MAX_DEAD_LETTER_BYTES = 700_000


class Sinks:
    def __init__(self, settings: Settings, closing: ExitStack) -> None:
        self._targets = settings.target
        self._in_topic = reads_topics(settings)
        self._outlets: list[Outlet] = []

        def opened(destination: str) -> Outlet:
            outlet = (
                TopicOutlet(open_writer(destination, settings))
                if is_topic(destination)
                else FileOutlet(Path(destination).expanduser())
            )
            closing.callback(outlet.close)
            self._outlets.append(outlet)
            return outlet

        self._snapshots = [opened(destination) for destination in settings.snapshots]
        self._dead_letters = [opened(destination) for destination in settings.dead_letters]
        self._predictions: list[tuple[Outlet, bool]] = []
        for destination in settings.predictions:
            self._begin_predictions(opened(destination), destination.lower().endswith(".csv"))

    @property
    def take_predictions(self) -> bool:
        return bool(self._predictions)

    @property
    def keep_rejects(self) -> bool:
        return bool(self._dead_letters)

    @property
    def full(self) -> bool:
        return any(outlet.full for outlet in self._outlets)

    def write(self, scored: Scored) -> None:
        if self._predictions and len(scored.predicted):
            self._write_predictions(scored)
        for outlet in self._dead_letters if scored.rejects else ():
            most = MAX_DEAD_LETTER_BYTES if isinstance(outlet, TopicOutlet) else None
            letters = (encoding.dead_letter(r, self._in_topic, most) for r in scored.rejects)
            outlet.write(b"".join(letters))

    def write_snapshot(self, snapshot: RunSnapshot) -> None:
        for outlet in self._snapshots:
            # While a broker is down, the next snapshot is as good as a queue of old ones.
            if not outlet.full:
                outlet.write(msgspec.json.encode(snapshot) + b"\n")

    def flush(self, timeout: float) -> bool:
        """Whether everything written so far became safe within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        return all(outlet.flush(max(0, deadline - time.monotonic())) for outlet in self._outlets)

    def _begin_predictions(self, outlet: Outlet, named_csv: bool) -> None:
        nothing, no_rows = np.empty((0, len(self._targets))), np.empty(0, dtype=np.int64)
        columns = encoding.origins(Labels(no_rows, []), no_rows, self._in_topic)
        columns |= encoding.per_target("prediction", self._targets, nothing)
        columns |= encoding.per_target("actual", self._targets, nothing)
        # This also loads the encoder, which the first record would otherwise wait for.
        header = encoding.csv_header(columns)
        if named_csv and isinstance(outlet, FileOutlet):
            outlet.begin_csv(header)
        self._predictions.append((outlet, named_csv and isinstance(outlet, FileOutlet)))

    def _write_predictions(self, scored: Scored) -> None:
        batch = scored.batch
        refused = np.isnan(scored.predicted[:, 0])
        rows = ~refused if refused.any() else slice(None)
        columns = encoding.origins(batch.parts.take(rows), batch.offsets[rows], self._in_topic)
        columns |= encoding.per_target("prediction", self._targets, scored.predicted[rows])
        columns |= encoding.per_target("actual", self._targets, batch.y[rows])
        for outlet, as_csv in self._predictions:
            outlet.write(encoding.lines(columns, as_csv))
