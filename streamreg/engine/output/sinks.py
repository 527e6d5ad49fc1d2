"""Where a run's snapshots, predictions and dead letters go.

Each is written at least once, and carries an id to deduplicate by: a snapshot its run and
sequence number, the others their record's place in the source. In a topic, that place is
their key. Snapshots share a key for each job, so that compaction keeps its latest.
"""

from __future__ import annotations

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from streamreg.engine.config import values
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import is_topic, open_writer
from streamreg.engine.feeds.feed import Output
from streamreg.engine.output import encoding
from streamreg.engine.output.snapshot import RunSnapshot
from streamreg.engine.output.writers import FileWriter, TopicWriter, Writer
from streamreg.sources.source import Batch, Traits
from streamreg.table import Floats, Labels
from streamreg.training.trainer import Scored


class Sinks:
    def __init__(
        self, settings: Settings, traits: Traits, job: str | None, closing: ExitStack
    ) -> None:
        self._job = job
        self._targets = settings.target
        self._traits = traits
        self._forecasts = settings.model == "forecast"
        self._tags = ["key"] * bool(settings.key or settings.absorb) + ["id"] * bool(settings.id)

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
        batch, rejects = output.scored.batch, output.scored.batch.rejects
        if self._predictions and output.publish and len(output.scored.predicted):
            columns = self._columns(output.scored)
            keys = partial(encoding.row_keys, batch.parts, batch.offsets, self._traits)
            for writer, as_csv in self._predictions:
                writer.write(encoding.lines(columns, as_csv), keys)
        for writer in self._dead_letters if rejects else ():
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

    def _begun(self, writer: Writer, destination: str) -> tuple[Writer, bool]:
        """`writer`, and whether it takes CSV, in which case it has been given the header."""
        if not (destination.lower().endswith(".csv") and isinstance(writer, FileWriter)):
            return writer, False
        no_rows, y = Batch.concat([]), np.empty((0, len(self._targets)))
        no_rows = replace(no_rows, y=y, t=np.empty(0), tags={"": no_rows.parts})
        writer.begin_csv(encoding.csv_header(self._columns(Scored(no_rows, y, np.empty((0, 2))))))
        return writer, True

    def _columns(self, scored: Scored) -> encoding.Columns:
        batch, tags = scored.batch, list(scored.batch.tags.values())
        columns = encoding.origins(batch.parts, batch.offsets, self._traits)
        columns |= {role: tags[0 if role == "key" else -1] for role in self._tags}
        columns |= encoding.per_target("prediction", self._targets, scored.predicted)
        columns |= encoding.per_target("actual", self._targets, batch.y)
        if self._forecasts and scored.bounds is not None and batch.t is not None:
            columns |= _forecast_columns(batch.t, scored.bounds)
        return columns


def _forecast_columns(seconds: Floats, bounds: Floats) -> encoding.Columns:
    distinct, codes = np.unique(
        np.rint(1000 * seconds).astype("datetime64[ms]"), return_inverse=True
    )
    times = [f"{time.removesuffix('.000')}Z" for time in np.datetime_as_string(distinct).tolist()]
    return {"low": bounds[:, 0], "high": bounds[:, 1], "time": Labels(codes, times)}


def _flushed(writers: list[Writer], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    delivered = [writer.flush(max(0, deadline - time.monotonic())) for writer in writers]
    return all(delivered)
