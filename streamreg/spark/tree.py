"""Runs a task on each partition and merges the results in a tree, in partition order."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Protocol, Self

from streamreg.errors import StreamregError, UsageError

if TYPE_CHECKING:
    from pyarrow import RecordBatch
    from pyspark import RDD, Broadcast
    from pyspark.sql import DataFrame, SparkSession

FAN_IN = 16
"""The most results that one task, or the driver, merges."""

# Spark hands back a task's exception only as the text of its traceback.
_OURS = re.compile(r"^streamreg\.[\w.]+\.(\w+): (.*)$", re.M)
_NOT_INSTALLED = re.compile(r"No module named '([\w.]+)'")
_CAUSE = re.compile(r"^(?:Caused by: )?[\w.$]+(?:Exception|Error): (.+)$", re.M)


class Mergeable(Protocol):
    def merge(self, later: Self) -> Self: ...


class TaskFailed(StreamregError):
    """Spark gave up on a job. `kind` is the class name of the task's error, if it was ours."""

    def __init__(self, message: str, kind: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind


def over_frame(frame: DataFrame, task: Callable[[Iterator[RecordBatch]], Mergeable]) -> Any:
    """The merged results of `task` on each partition's Arrow batches; None with no partition.

    A task has no effect but its result, and Spark takes one result for each partition, so retries
    and speculative copies count nothing twice.
    """
    with explained(), _broadcast(frame.sparkSession, task) as shared:
        return _merged(frame.mapInArrow(partial(_on_batches, shared), "state binary").rdd)


def over_paths(spark: SparkSession, paths: list[str], task: Callable[[str], Mergeable]) -> Any:
    """The merged results of `task` on each path."""
    with explained(), _broadcast(spark, task) as shared:
        each = spark.sparkContext.parallelize(paths, len(paths))
        return _merged(each.map(partial(_result, shared)))


@contextmanager
def _broadcast(spark: SparkSession, task: object) -> Iterator[Broadcast]:
    # As bytes: a worker keeps a broadcast value between tasks, and each needs a copy to change.
    shared = spark.sparkContext.broadcast(pickle.dumps(task))
    try:
        yield shared
    finally:
        shared.destroy()


def _on_batches(shared: Broadcast, batches: Iterator[RecordBatch]) -> Iterator[RecordBatch]:
    import pyarrow as pa

    yield pa.record_batch({"state": _result(shared, batches)})


def _result(shared: Broadcast, part: object) -> list[bytes]:
    return [pickle.dumps(pickle.loads(shared.value)(part))]


def _merged(states: RDD) -> Any:
    # Not `treeReduce`, which deals partitions out by remainder. Of two dependent columns the
    # later gets 0, so the coefficients of categories depend on the order in which they appear.
    while (count := states.getNumPartitions()) > FAN_IN:
        numbered = states.mapPartitionsWithIndex(_numbered)
        groups = numbered.partitionBy(-(-count // FAN_IN), lambda index: index // FAN_IN)
        states = groups.mapPartitions(_merge_group)
    return _fold(state for (state,) in states.collect())


def _numbered(index: int, rows: Iterable[list[bytes]]) -> Iterator[tuple[int, bytes]]:
    return ((index, state) for (state,) in rows)


def _merge_group(numbered: Iterable[tuple[int, bytes]]) -> Iterator[list[bytes]]:
    if states := [state for _, state in sorted(numbered)]:
        yield [pickle.dumps(_fold(states))]


def _fold(states: Iterable[bytes]) -> Any:
    results = map(pickle.loads, states)
    first = next(results, None)
    return reduce(lambda earlier, later: earlier.merge(later), results, first)


@contextmanager
def explained() -> Iterator[None]:
    """Turn Spark's pages of traceback into the one line that names the cause."""
    from py4j.protocol import Py4JError, Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        raise explanation(str(error)) from error
    except (Py4JError, ConnectionError) as error:
        raise StreamregError(
            "Spark's JVM has gone. If it ran out of memory, raise spark.driver.memory"
        ) from error


def explanation(trace: str) -> StreamregError:
    if ours := _OURS.findall(trace):
        kind, message = ours[-1]
        return UsageError(message) if kind == "UsageError" else TaskFailed(message, kind)
    if missing := _NOT_INSTALLED.search(trace):
        return TaskFailed(
            f"the executors' Python has no module {missing[1]!r}. Install streamreg[spark] on "
            "each of them, and name that Python in PYSPARK_PYTHON"
        )
    causes = _CAUSE.findall(trace)
    cause = causes[-1] if causes else trace.strip().partition("\n")[0]
    return TaskFailed(f"Spark failed: {cause}")
