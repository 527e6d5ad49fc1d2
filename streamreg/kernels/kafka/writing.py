"""Deals records out to partitions, and encodes them for a batch, with no object for each."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from numpy.typing import NDArray

from streamreg.kernels.text.byte_slices import ByteSlices

if not cython.compiled:
    from cython.cimports.libc.string import memcpy

_MURMUR_SEED, _MURMUR_FACTOR = 0x9747B28C, 0x5BD1E995
# Of a record's attributes and its six numbers.
_MOST_FRAMING_BYTES = 1 + 6 * 10


def partitions_of(keys: ByteSlices, partitions: int) -> NDArray[np.int32]:
    """Where Kafka's Java client would send each key, or -1 for None."""
    if partitions < 1:
        raise ValueError("expected at least one partition")
    chosen = np.empty(len(keys), dtype=np.int32)
    _choose(keys.buffers, keys.places, partitions, chosen)
    return chosen


def _choose(buffers: list[bytes], places: Any, partitions: int, chosen: Any) -> None:
    for i in range(places.shape[0]):
        key, size = buffers[places[i, 0]], places[i, 2]
        chosen[i] = -1
        if size >= 0:
            chosen[i] = (_murmur2(key + places[i, 1], size) & 0x7FFFFFFF) % partitions


def _murmur2(key: Any, size: int) -> int:
    """Appleby's MurmurHash2 of 32 bits, with Kafka's seed."""
    mixed = _MURMUR_SEED ^ size
    for group in range(size >> 2):
        word = _low_first(key + 4 * group, 4) * _MURMUR_FACTOR
        mixed = (mixed * _MURMUR_FACTOR) ^ ((word ^ word >> 24) * _MURMUR_FACTOR)
    if size & 3:
        mixed = (mixed ^ _low_first(key + (size & ~3), size & 3)) * _MURMUR_FACTOR
    mixed = (mixed ^ mixed >> 13) * _MURMUR_FACTOR
    return mixed ^ mixed >> 15


def _low_first(data: Any, size: int) -> int:
    word = 0
    for k in range(size):
        word |= cython.cast(cython.uint, data[k]) << (8 * k)
    return word


def encoded(
    keys: ByteSlices, values: ByteSlices, offset_delta: int, time_delta: int, room: int
) -> tuple[bytearray, int]:
    """As many of the first records as fit in `room` bytes of a batch, and their number.

    The deltas are the first record's, from the start of the batch. All share its time.
    """
    if len(keys) != len(values):
        raise ValueError("expected a key for each value")
    key_buffers, key_places = keys.buffers, keys.places
    value_buffers, value_places = values.buffers, values.places
    needed = (keys.sizes + values.sizes + _MOST_FRAMING_BYTES).sum()
    records = bytearray(max(0, min(room, needed)))
    out, at, count = records, 0, 0
    while count < key_places.shape[0]:
        key_size, value_size = key_places[count, 2], value_places[count, 2]
        length = 2 + _varint_size(time_delta) + _varint_size(offset_delta + count)
        length += _varint_size(key_size) + _varint_size(value_size)
        length += max(key_size, 0) + max(value_size, 0)
        if at + _varint_size(length) + length > len(records):
            break
        at = _put_varint(out, at, length)
        at = _put_varint(out, at, 0)  # no attributes
        at = _put_varint(out, at, time_delta)
        at = _put_varint(out, at, offset_delta + count)
        at = _put_slice(out, at, key_buffers, cython.address(key_places[count, 0]))
        at = _put_slice(out, at, value_buffers, cython.address(value_places[count, 0]))
        at = _put_varint(out, at, 0)  # no headers
        count += 1
    del records[at:]
    return records, count


def _put_slice(out: Any, at: int, buffers: list[bytes], place: Any) -> int:
    at, size = _put_varint(out, at, place[2]), max(place[2], 0)
    data = buffers[place[0]]
    memcpy(out + at, data + place[1], size)
    return at + size


def _zigzag(number: int) -> int:
    bits: int = cython.cast(cython.ulonglong, number)
    return (bits << 1) ^ (0 - (bits >> 63))


def _varint_size(number: int) -> int:
    bits, size = _zigzag(number), 1
    while bits > 127:
        bits, size = bits >> 7, size + 1
    return size


def _put_varint(out: Any, at: int, number: int) -> int:
    bits = _zigzag(number)
    while bits > 127:
        out[at] = bits & 127 | 128
        bits, at = bits >> 7, at + 1
    out[at] = bits
    return at + 1
