"""Runs a task on each partition and merges the results in a tree, in partition order."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Protocol, Self

from streamreg.spark.failures import explained

if TYPE_CHECKING:
    from pyarrow import RecordBatch
    from pyspark import RDD, Broadcast
    from pyspark.sql import DataFrame, SparkSession

FAN_IN = 16
"""The most results that one task, or the driver, merges."""


class Mergeable(Protocol):
    def merge(self, later: Self) -> Self: ...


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
    shared = spark.sparkContext.broadcast(_pickled(task))
    try:
        yield shared
    finally:
        shared.destroy()


def _pickled(value: object) -> bytes:
    """With the code of a user's steps, which the executors may have no module for."""
    from pyspark import cloudpickle

    return cloudpickle.dumps(value)  # type: ignore[no-any-return]


def _on_batches(shared: Broadcast, batches: Iterator[RecordBatch]) -> Iterator[RecordBatch]:
    import pyarrow as pa

    yield pa.record_batch({"state": _result(shared, batches)})


def _result(shared: Broadcast, part: object) -> list[bytes]:
    return [_pickled(pickle.loads(shared.value)(part))]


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
        yield [_pickled(_fold(states))]


def _fold(states: Iterable[bytes]) -> Any:
    results = map(pickle.loads, states)
    first = next(results, None)
    return reduce(lambda earlier, later: earlier.merge(later), results, first)
