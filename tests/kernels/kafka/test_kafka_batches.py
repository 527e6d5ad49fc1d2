"""The kernels that read and write record batches, beside kafka-python's own code."""

import random

import pytest
from kafka.record import MemoryRecordsBuilder

from fuzz.choices import Choices
from fuzz.targets.kafka_batches import (
    CONTROL,
    HEADER,
    TRANSACTIONAL,
    batch_of,
    body_of,
    check_reading,
    check_writing,
    marker,
    ours,
    theirs,
)
from streamreg.kernels.kafka.reading import CorruptBatch, Found
from streamreg.sources.kafka.clients.kafka_python_fixes import batches_in


def plain(base, *values, **header):
    records = [(delta, 0, None, value, []) for delta, value in enumerate(values)]
    return batch_of(body_of(records), len(values), base, **header)


def values_of(*arguments):
    return [value for _, _, _, value, _ in ours(*arguments)[0]]


def test_random_and_damaged_batches_are_read_as_kafka_python_reads_them():
    accepted = [check_reading(Choices(random.Random(seed).randbytes(400))) for seed in range(3000)]
    assert 500 < sum(accepted) < 2500


def test_records_are_written_and_dealt_out_as_kafka_python_does_it():
    for seed in range(300):
        check_writing(Choices(random.Random(seed).randbytes(200)))


def test_only_the_aborted_transaction_of_a_producer_is_left_out():
    first, second = ({"flags": TRANSACTIONAL, "producer": producer} for producer in (1, 2))
    log = plain(0, b"aborted", **first) + plain(1, b"a", **second) + plain(2, b"b", producer=1)
    log += marker(3, 1, commits=False) + plain(4, b"c", **first) + marker(5, 1, commits=True)
    assert values_of(log, 0, [(0, 1)]) == [b"a", b"b", b"c"]
    assert ours(log, 0, [(0, 1)])[1] == 6


def test_batches_that_compaction_has_emptied_move_the_offset_and_the_epoch():
    log = batch_of(b"", 0, 3, last_delta=4) + batch_of(b"", 0, 9, flags=CONTROL, epoch=7)
    assert ours(log) == ([], 10, 7)


def test_a_last_batch_that_is_cut_short_is_left_for_the_next_fetch():
    whole, last = plain(0, b"a"), plain(1, b"b")
    for size in range(len(last)):
        assert ours(whole + last[:size]) == ([(0, 1000, None, b"a", None)], 1, 0)


def test_a_flipped_bit_under_the_crc_is_found_and_nothing_is_handed_over():
    sound, batch = plain(0, b"a"), plain(1, b"some value")
    for bit in range(17 * 8, len(batch) * 8):
        flipped, found = bytearray(batch), Found(HEADER.encode())
        flipped[bit // 8] ^= 1 << bit % 8
        with pytest.raises(CorruptBatch, match="CRC"):
            batches_in(sound + flipped, 0, []).read(found, 0, 100, 1000)
        assert found.count == 0


def test_a_count_that_the_bytes_cannot_hold_is_refused_before_room_is_made():
    with pytest.raises(CorruptBatch, match="2147483647 records in 7 bytes"):
        ours(batch_of(bytes(7), 2**31 - 1))


@pytest.mark.parametrize(("records", "size"), [(3, 1 << 20), (100, 1500)])
def test_reading_stops_at_the_batch_that_reaches_a_limit(records, size):
    log = b"".join(plain(base, bytes(500), bytes(500), flags=4) for base in (0, 2, 4))
    batches, found = batches_in(log, 0, []), Found(b"")
    batches.read(found, 0, records, size)
    assert (found.count, batches.next_offset, batches.has_next()) == (4, 4, True)


@pytest.mark.parametrize("magic", [0, 1])
def test_messages_from_before_kafka_0_11_are_read(magic):
    builder = MemoryRecordsBuilder(magic, 0, 1 << 20, offset=5)
    for key, value in (b"k", b"early"), (None, b"v"), (b"key", None), (b"", b""):
        builder.append(77, key, value)
    builder.close()
    log = bytes(builder.buffer())
    assert ours(log, 6) == (theirs(log, 6), 9, -1)
    assert values_of(log, 6) == [b"v", None, b""]
    with pytest.raises(CorruptBatch, match="CRC"):
        ours(log.replace(b"early", b"earlY"))
