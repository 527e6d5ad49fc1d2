"""Kafka's record batches, sound and damaged. The kernel finds the records that kafka-python's own
decoder finds, and accepts nothing that it refuses. What the kernel writes, that decoder reads."""

import struct
from types import SimpleNamespace

from crc32c import crc32c
from kafka import TopicPartition, codec
from kafka.consumer.fetcher import Fetcher, IsolationLevel
from kafka.partitioner.default import murmur2
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from fuzz.choices import Choices
from fuzz.damage import damaged
from streamreg.kernels.kafka.reading import Found
from streamreg.kernels.kafka.writing import encoded, partitions_of
from streamreg.kernels.text.byte_slices import as_slices
from streamreg.sources.kafka.clients.kafka_python_fixes import batches_in

SEEDS = [bytes(range(first, 256, step)) * 2 for first in range(3) for step in (1, 3, 5)]
HEADER = "id"
LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 8, 16, 32
ENCODERS = bytes, codec.gzip_encode, codec.snappy_encode, codec.lz4_encode, codec.zstd_encode
# The kernel is right to take these: a header's name that is not UTF-8, a marker that compaction
# has emptied, and a marker with a longer key, which a later Kafka may write.
PASSABLE = "UnicodeDecodeError", "StopIteration", "unpack requires a buffer of 4 bytes"


def body_of(records) -> bytes:
    """Each record is an offset delta, a timestamp, a key, a value and headers."""
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30)
    for record in records:
        builder.append(*record)
    return bytes(builder.build()[61:])


def batch_of(body, count, base=0, last_delta=None, flags=0, producer=-1, epoch=0) -> bytes:
    last_delta = max(0, count - 1) if last_delta is None else last_delta
    body = ENCODERS[flags & 7](body) if flags & 7 < len(ENCODERS) else body
    checked = struct.pack(">hiqqqhii", flags, last_delta, 1000, 9000, producer, 0, 0, count) + body
    return struct.pack(">qiibI", base, 9 + len(checked), epoch, 2, crc32c(checked)) + checked


def marker(base: int, producer: int, commits: bool) -> bytes:
    body = body_of([(0, 0, struct.pack(">hh", 0, commits), bytes(6), [])])
    return batch_of(body, 1, base, flags=TRANSACTIONAL | CONTROL, producer=producer)


def ours(data: bytes, offset: int = 0, aborted=()):
    """The offset, timestamp, key, value and header of each record, the next offset and epoch."""
    found, batches = Found(HEADER.encode()), batches_in(data, offset, list(aborted))
    batches.read(found, 0, 1 << 30, 1 << 30)
    columns = [found.numbers(name).tolist() for name in ("offsets", "timestamps")]
    columns += [found.slices(name) for name in ("keys", "values", "headers")]
    return list(zip(*columns, strict=True)), batches.next_offset, batches.epoch


def theirs(data: bytes, offset: int = 0, aborted=()):
    fetched = Fetcher.PartitionRecords(
        *(offset, TopicPartition("topic", 0), MemoryRecords(data)),
        isolation_level=IsolationLevel.READ_COMMITTED,
        aborted_transactions=[SimpleNamespace(first_offset=a, producer_id=b) for a, b in aborted],
    )
    return [
        (r.offset, _wrapped(r.timestamp), r.key, r.value, dict(r.headers).get(HEADER))
        for r in fetched.record_iterator
        if r.offset >= offset
    ]


def _wrapped(timestamp: int | None) -> int:
    return -1 if timestamp is None else (timestamp + 2**63) % 2**64 - 2**63


def _field(choose: Choices) -> bytes | None:
    return None if choose.rarely() else choose.take(choose.below(6)) * choose.pick(1, 1, 1, 40)


def _batch(choose: Choices, base: int, damages: bool) -> tuple[bytes, int]:
    producer = choose.below(2)
    if choose.rarely():
        return marker(base, producer, choose.pick(False, True)), base + 1
    records, delta = [], -1
    for _ in range(choose.below(4)):
        delta += choose.pick(1, 1, 2, 200)
        headers = [(choose.pick(HEADER, "é", ""), _field(choose)) for _ in range(choose.below(3))]
        records.append((delta, choose.pick(0, 5, 2**40), _field(choose), _field(choose), headers))
    body, count = body_of(records), len(records)
    last_delta = max(0, delta) + choose.below(2)
    # A broker does not compress a batch that it has emptied.
    flags = choose.pick(0, 0, 0, 0, 1, 2, 3, 4) * bool(records)
    flags |= choose.pick(0, TRANSACTIONAL, LOG_APPEND_TIME)
    if damages:
        # Before the CRC is made, which would otherwise be the only check that is ever reached.
        body = damaged(body, choose)
        if choose.rarely():
            count = choose.pick(count, count + 1, count - 1, 2**31 - 1)
            flags = choose.pick(choose.below(CONTROL), TRANSACTIONAL | CONTROL)
    batch = batch_of(body, count, base, last_delta, flags, producer, epoch=base)
    return batch, base + last_delta + 1


def check_reading(choose: Choices) -> bool:
    """Whether the bytes were accepted."""
    damage, offset = choose.pick("none", "records", "records", "bytes"), choose.below(4)
    aborted = [(choose.below(6), choose.below(2)) for _ in range(choose.below(3))]
    data, end = b"", 0
    for _ in range(1 + choose.below(3)):
        batch, end = _batch(choose, end, damage == "records" and choose.pick(True, False))
        data += batch
    data = damaged(data, choose) if damage == "bytes" else data
    try:
        records, next_offset, _ = ours(data, offset, aborted)
    except SystemError:
        raise
    except Exception:  # Each codec's library raises errors of its own.
        assert damage != "none"
        return False
    try:
        expected = theirs(data, offset, aborted)
    except Exception as error:
        assert damage != "none"
        assert any(cause in repr(error) + repr(error.__context__) for cause in PASSABLE), data
    else:
        assert records == expected, data
    assert damage == "bytes" or next_offset == max(offset, end)
    return True


def check_writing(choose: Choices) -> None:
    pairs = [(_field(choose), _field(choose)) for _ in range(choose.below(8))]
    keys, values = (as_slices(pair[side] for pair in pairs) for side in (0, 1))
    first, late = choose.pick(0, 62, 8190), choose.pick(0, -1, 64, 2**40)
    room, partitions = choose.pick(1 << 20, 0, 30, 300), 1 + choose.below(100)
    opening = (0, 2**41, None, None, [])
    records = [(first + i, 2**41 + late, *pair, []) for i, pair in enumerate(pairs)]
    bodies = [body_of([opening, *records[:n]])[7:] for n in range(len(pairs) + 1)]
    fitting = [body for body in bodies if len(body) <= room]
    assert encoded(keys, values, first, late, room) == (fitting[-1], len(fitting) - 1)
    expected = [-1 if key is None else (murmur2(key) & 0x7FFFFFFF) % partitions for key in keys]
    assert partitions_of(keys, partitions).tolist() == expected


def check(data: bytes) -> None:
    choose = Choices(data)
    (check_writing if choose.rarely() else check_reading)(choose)
