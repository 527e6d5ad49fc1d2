"""Where a run's snapshots, predictions and dead letters go.

Each is written at least once, and carries an id to deduplicate by: a snapshot its run and
sequence number, the others their record's place in the source. In a topic, that place is
their key, unless a prediction has its record's own. Snapshots share a key for each job, so that
compaction keeps its latest.
"""

from __future__ import annotations

import time
from contextlib import ExitStack
from functools import partial

import msgspec
import numpy as np

from streamreg.engine.config import values
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import is_topic, open_writer
from streamreg.engine.feeds.feed import Output
from streamreg.engine.output import encoding
from streamreg.engine.output.predictions import PredictionFormat
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.engine.output.writers import FileWriter, TopicWriter, Writer
from streamreg.sources.source import Traits


class Sinks:
    def __init__(
        self, settings: Settings, traits: Traits, job: str | None, closing: ExitStack
    ) -> None:
        self._job = job
        self._format = PredictionFormat(settings, traits)

        def opened(destination: str) -> Writer:
            writer = (
                TopicWriter(open_writer(destination, settings))
                if is_topic(destination)
                else FileWriter(values.path(destination))
            )
            closing.callback(writer.close)
            return writer

        self._snapshots = [opened(destination) for destination in settings.snapshots]
        self._dead_letters = [opened(destination) for destination in settings.dead_letters]
        self._predictions = [self._begun(opened(place), place) for place in settings.predictions]
        self._of_records = [*self._dead_letters, *(writer for writer, _ in self._predictions)]

    @property
    def full(self) -> bool:
        return any(writer.full for writer in self._of_records)

    def write(self, output: Output) -> None:
        scored, rejects = output.scored, output.scored.batch.rejects
        if output.repeats:
            scored = scored.without(
                [*output.repeats], scored.batch.without(np.array(output.repeats))
            )
        if self._predictions and output.publish and len(scored.predicted):
            columns, keys = self._format.columns(scored), partial(self._format.keys, scored.batch)
            for writer, header in self._predictions:
                own = {name: columns[name] for name in header or columns}
                writer.write(encoding.lines(own, as_csv=header is not None), keys)
        for writer in self._dead_letters if rejects and not output.redriven else ():
            letters = b"".join(encoding.dead_letter(reject, output.traits) for reject in rejects)
            writer.write(letters, partial(encoding.reject_keys, rejects, output.traits))

    def write_snapshot(self, snapshot: RunSnapshot) -> None:
        key = (self._job or snapshot.run).encode()
        for writer in self._snapshots:
            # While a broker is down, the next snapshot is as good as a queue of old ones.
            if not writer.full:
                writer.write(msgspec.json.encode(snapshot) + b"\n", lambda: [key])

    def flush(self, timeout: float) -> bool:
        """Whether all predictions and dead letters became safe within `timeout` seconds.

        Snapshots hold nothing up: reading their records again would not bring them back.
        """
        self.flush_snapshots(0)
        return _flushed(self._of_records, timeout)

    def flush_snapshots(self, timeout: float) -> bool:
        return _flushed(self._snapshots, timeout)

    def _begun(self, writer: Writer, destination: str) -> tuple[Writer, list[str] | None]:
        """`writer`, and if it takes CSV the columns of its header.

        A file that was begun without the last columns, about the model, goes on without them.
        """
        if not (destination.lower().endswith(".csv") and isinstance(writer, FileWriter)):
            return writer, None
        every, needed = self._format.csv_headers()
        names = needed if writer.begins_with(encoding.csv_header(needed)) else every
        writer.begin_csv(encoding.csv_header(names))
        return writer, names


def _flushed(writers: list[Writer], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    delivered = [writer.flush(max(0, deadline - time.monotonic())) for writer in writers]
    return all(delivered)
