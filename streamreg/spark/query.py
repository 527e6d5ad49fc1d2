"""A Structured Streaming query that hands each micro-batch to the engine's loop."""

from __future__ import annotations

import json
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import format_options
from streamreg.errors import StreamregError
from streamreg.sources.formats import RecordDecoder
from streamreg.sources.kafka.address import part_name
from streamreg.sources.kafka.clients.protocol import SCHEMA_HEADER
from streamreg.sources.source import Fields
from streamreg.spark.failures import explained, explanation
from streamreg.spark.handover import Handover, RunJob
from streamreg.spark.tasks import TaskInput
from streamreg.spark.tree import over_frame

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.streaming import StreamingQuery

_EXTRAS = {
    "keys": "key",
    "timestamps": "unix_millis(timestamp)",
    "schema_ids": f"try_element_at(filter(headers, h -> h.key = '{SCHEMA_HEADER}'), -1).value",
}


class Query:
    """One streaming query. It starts a micro-batch only once the loop has merged the last."""

    def __init__(
        self,
        spark: SparkSession,
        options: dict[str, str],
        settings: Settings,
        fields: Fields,
        run_job: RunJob,
    ) -> None:
        self.handover = Handover()
        self._formats = format_options(settings)
        self._run_job = run_job
        self._raised: BaseException | None = None
        self._folder = Path(tempfile.mkdtemp(prefix="streamreg-spark-"))
        needs = RecordDecoder(fields, self._formats).needs
        columns = ["topic", "partition", "offset", "value"]
        columns += [f"{_EXTRAS[name]} AS `{name}`" for name in needs]
        if "schema_ids" in needs:
            options = options | {"includeHeaders": "true"}
        with explained():
            records = spark.readStream.format("kafka").options(**options).load()
            writer = records.selectExpr(*columns).writeStream.foreachBatch(self._on_batch)
            if settings.until_end:
                writer = writer.trigger(availableNow=True)
            else:
                # Without a trigger, an idle query asks the broker for offsets every 10 ms.
                writer = writer.trigger(processingTime="200 milliseconds")
            self._query: StreamingQuery = writer.start(checkpointLocation=self._folder.as_uri())

    def _on_batch(self, records: DataFrame, _batch_id: int) -> None:
        # An exception here would have Spark print pages of traceback. It may go on instead,
        # since nothing that it reads or reports after a failure is used.
        if self._raised is not None:
            return

        def job(task_input: TaskInput) -> Any:
            return over_frame(records, partial(task_input.on_records, self._formats))

        try:
            self.handover.give(self._run_job(job))
        except BaseException as error:
            self._raised = error

    @property
    def active(self) -> bool:
        return bool(self._query.isActive) and self._raised is None

    @property
    def failure(self) -> BaseException | None:
        error = self._query.exception()
        # A query's own exception leaves out the chain of causes.
        cause = getattr(error, "_cause", None) or error
        return self._raised or (error and explanation(str(cause)))

    def reached(self) -> dict[str, int]:
        """The ends of the last completed batch: past markers, aborted and compacted records."""
        progress = self._query.lastProgress
        # Checked after asking: any progress past a failed batch comes after `_raised` is set.
        if self._raised is not None:
            return {}
        ends = progress and json.loads(progress.json)["sources"][0]["endOffset"]
        return {
            part_name(topic, int(partition)): offset
            for topic, partitions in (ends or {}).items()
            for partition, offset in partitions.items()
        }

    def stop(self) -> None:
        self.handover.close()
        with suppress(StreamregError), explained():
            self._query.stop()
        shutil.rmtree(self._folder, ignore_errors=True)
