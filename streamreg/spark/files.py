"""Files as micro-batches: a task reads one file, exactly as a single process would."""

from __future__ import annotations

import threading
from functools import partial
from typing import TYPE_CHECKING, Any

from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import file_options
from streamreg.sources.source import FILES, Fields, Position, SourceStatus
from streamreg.spark.handover import Handover, RunJob
from streamreg.spark.tasks import Outcome, TaskInput
from streamreg.spark.tree import over_paths

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_FILES_PER_CORE = 4


class SparkFiles(SourceStatus):
    traits = FILES

    def __init__(
        self,
        spark: SparkSession,
        settings: Settings,
        fields: Fields,
        start: Position,
        run_job: RunJob,
    ) -> None:
        self.fields = fields
        self._spark = spark
        self._paths = list(settings.sources)
        self._options = file_options(settings)
        self._start = start
        self._bookmarks: dict[str, Any] = dict(start.identity.get("files", {}))
        self._files_read = 0
        self._handover = Handover()
        self._end: BaseException | None = None
        threading.Thread(target=self._run, args=[run_job], daemon=True).start()

    def _run(self, run_job: RunJob) -> None:
        try:
            while self._files_read < len(self._paths):
                cores = self._spark.sparkContext.defaultParallelism
                paths = self._paths[self._files_read :][: _FILES_PER_CORE * cores]
                self._handover.give(run_job(partial(self._job, paths)))
            self._end = EOFError()
        except BaseException as error:
            self._end = error

    def _job(self, paths: list[str], task_input: TaskInput) -> Any:
        task = partial(task_input.on_file, self._start, self._options)
        return over_paths(self._spark, paths, task)

    def outcome(self, timeout: float) -> Outcome | None:
        if self._end is not None:
            raise self._end
        return self._handover.waiting(timeout)

    def advance(self, outcome: Outcome) -> None:
        for path, mark in outcome.marks.items():
            if bookmark := mark.position.identity["files"].get(path):
                self._bookmarks[path] = bookmark
        self._files_read += len(outcome.marks)

    def go_on(self) -> None:
        self._handover.merged()

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        lines = {name: bookmark["line"] for name, bookmark in self._bookmarks.items()}
        return Position(lines, {"files": dict(self._bookmarks)})

    def progress(self) -> float | None:
        return self._files_read / len(self._paths)

    def close(self) -> None:
        self._handover.close()
