"""Records that carry their own number, and ways to read the numbers back from a source."""

import time

from streamreg.sources.source import Fields
from tests.kafka_cluster import PATIENCE

FIELDS = Fields(targets=("y",), features=("x",))


def rows(start, stop):
    return [{"x": i, "y": 2 * i} for i in range(start, stop)]


def numbers(batch):
    return [] if batch is None else batch.x.values[:, 0].astype(int).tolist()


def read_until(source, done):
    """The numbers that are read by the time that `done(numbers)` holds."""
    seen, deadline = [], time.monotonic() + PATIENCE
    while not done(seen):
        assert time.monotonic() < deadline, f"gave up after {len(seen)} records"
        seen += numbers(source.read(0.05))
    return seen


def read_some(source, count):
    return read_until(source, lambda seen: len(seen) >= count)


def batches_to_end(source):
    deadline = time.monotonic() + PATIENCE
    while True:
        assert time.monotonic() < deadline, "the source did not end"
        try:
            batch = source.read(0.05)
        except EOFError:
            return
        if batch is not None:
            yield batch


def read_to_end(source):
    return [number for batch in batches_to_end(source) for number in numbers(batch)]
