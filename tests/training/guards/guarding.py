"""Columns as batches, and the verdicts of a guard on them."""

import numpy as np

from streamreg.sources.source import Batch, Fields
from streamreg.table import Labels, Table
from streamreg.training.guards import ValueGuard


def batch_of(y, keys=None, w=None, t=None, part="t/0", **features):
    """Each row's offset is its number."""
    size = len(y)
    values = np.array(list(features.values()), dtype=float).reshape(len(features), size).T
    tags = {}
    if keys is not None:
        labels, codes = np.unique(np.asarray(keys, dtype=str), return_inverse=True)
        tags["key"] = Labels(codes, labels.tolist())
    parts = Labels(np.zeros(size, dtype=np.int32), [part])
    y = np.asarray(y, dtype=float)[:, None]
    x = Table(tuple(features), values)
    return Batch(x, y, parts, np.arange(size), lambda row: b"%d" % row, w, t, tags)


def fields_of(batch, **more):
    weight = None if batch.w is None else "w"
    return Fields(("y",), batch.x.names, weight=weight, tags=tuple(batch.tags), **more)


def rejected(y, guard=None, missing_values=(), **columns):
    """The reason for each row that is rejected."""
    batch = batch_of(y, **columns)
    bad = (guard or ValueGuard()).judge(batch, fields_of(batch, missing_values=missing_values))
    return {row: reason for row, (reason, _) in bad.items()}


def read_as_file(y, **columns):
    batch, guard = batch_of(y, part="a.csv", **columns), ValueGuard(rejects=False, in_topic=False)
    assert not guard.judge(batch, fields_of(batch))
    guard.review(fields_of(batch), final=True)
