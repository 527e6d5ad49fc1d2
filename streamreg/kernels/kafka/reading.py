"""Finds the committed records in what a broker sent for a partition, and leaves them in place.

The format is that of "Record Batch" in Kafka's documentation. The bytes are not trusted: every
length is checked against what holds it before anything is read by it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cython
import numpy as np
from crc32c import crc32c
from numpy.typing import NDArray

from streamreg.kernels.text.byte_slices import ByteSlices

if not cython.compiled:
    from cython.cimports.libc.string import memcmp

# Where the fields of a batch's header start. Its length counts from _EPOCH, its CRC from _FLAGS.
_LENGTH, _EPOCH, _MAGIC, _CRC, _FLAGS, _LAST_DELTA = 8, 12, 16, 17, 21, 23
_FIRST_TIME, _MAX_TIME, _PRODUCER, _COUNT, _HEADER_BYTES = 27, 35, 43, 57, 61
_CODEC, _LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL = 7, 8, 16, 32
_SMALLEST_RECORD = 7
_LAST_OFFSET = 1 << 62

# The columns of `Found`. The last three have three places each, as in `ByteSlices`.
_PART, _OFFSET, _TIME, _KEY, _VALUE, _HEADER, _WIDTH = 0, 1, 2, 3, 6, 9, 12


class CorruptBatch(Exception):
    """Bytes that are not a sound record batch."""


class Found:
    """The records that have been read since `clear`, with their header that is called `header`."""

    def __init__(self, header: bytes) -> None:
        self.header = header
        self._table = self.rows = np.empty((0, _WIDTH), dtype=np.int64)
        self.clear()

    def clear(self) -> None:
        self.buffers: list[bytes] = []
        self.count = self.size = 0

    def numbers(self, name: str) -> NDArray[np.int64]:
        """`parts`, `offsets` or `timestamps`."""
        column = {"parts": _PART, "offsets": _OFFSET, "timestamps": _TIME}[name]
        return np.array(self._table[: self.count, column])

    def slices(self, name: str) -> ByteSlices:
        """`keys`, `values` or `headers`."""
        first = {"keys": _KEY, "values": _VALUE, "headers": _HEADER}[name]
        return ByteSlices(self.buffers, self._table[: self.count, first : first + 3].copy())

    def room_for(self, buffer: bytes, records: int) -> int:
        """Make room for so many more records, and return the number of the buffer they are in."""
        if self.count + records > self.rows.shape[0]:
            larger = np.empty((2 * self.count + records, _WIDTH), dtype=np.int64)
            larger[: self.count] = self._table[: self.count]
            self._table = self.rows = larger
        if not self.buffers or self.buffers[len(self.buffers) - 1] is not buffer:
            self.buffers.append(buffer)
        return len(self.buffers) - 1


class Batches:
    """One partition's share of a fetch from `offset`. A last batch that is cut short is left out.

    `aborted` has the first offset and the producer of each aborted transaction. `decompress` takes
    a codec's number and its bytes. `read_legacy` takes a message of a format before Kafka 0.11,
    and gives the offset, timestamp, key and value of each of its records.
    """

    def __init__(
        self,
        data: bytes,
        offset: int,
        aborted: Iterable[tuple[int, int]],
        decompress: Callable[[int, bytes], bytes],
        read_legacy: Callable[[bytes], Sequence[tuple[int, int, bytes | None, bytes | None]]],
    ) -> None:
        self._data, self._view, self._at = data, memoryview(data), 0
        self._first_offset = self.next_offset = offset
        self.epoch = -1
        self._aborted = sorted(aborted, reverse=True)
        self._aborting: set[int] = set()
        self._decompress, self._read_legacy = decompress, read_legacy

    def has_next(self) -> bool:
        left = len(self._data) - self._at
        return left >= _EPOCH and self._field(_LENGTH, 4) <= left - _EPOCH

    def read(self, found: Found, part: int, records: int, size: int) -> None:
        """Add whole batches to `found`, until it has so many records or bytes. On a fault, none."""
        before = found.count
        try:
            while found.count < records and found.size < size and self.has_next():
                self._batch(found, part)
        except BaseException:
            found.count = before
            raise

    def _field(self, place: int, size: int) -> int:
        """A signed number in the header of the batch at hand, with its high byte first."""
        data, value = self._data, 0
        for k in range(size):
            value = value << 8 | data[self._at + place + k]
        sign = cython.cast(cython.ulonglong, 1) << (8 * size - 1)
        number: int = cython.cast(cython.longlong, (value ^ sign) - sign)
        return number

    def _batch(self, found: Found, part: int) -> None:
        size = _EPOCH + self._field(_LENGTH, 4)
        if size <= _MAGIC:
            raise CorruptBatch(f"a batch of {size} bytes")
        magic = self._field(_MAGIC, 1)
        if magic == 2 and size >= _HEADER_BYTES:
            after = self._current_batch(found, part, self._at + size)
        elif magic == 0 or magic == 1:
            after = self._legacy_batch(found, part, self._at + size)
        else:
            raise CorruptBatch(f"a batch of {size} bytes in format {magic}")
        self.next_offset = max(self.next_offset, after)
        self._at += size

    def _current_batch(self, found: Found, part: int, end: int) -> int:
        """Returns the offset after it, which compaction keeps even if it removes every record."""
        base, last_delta = self._field(0, 8), self._field(_LAST_DELTA, 4)
        crc = cython.cast(cython.uint, self._field(_CRC, 4))
        if crc32c(self._view[self._at + _FLAGS : end]) != crc:
            raise CorruptBatch(f"bad CRC in the batch at offset {base}")
        if not 0 <= base <= _LAST_OFFSET or last_delta < 0:
            raise CorruptBatch(f"a batch of the offsets {base} and {last_delta} more")
        flags, producer = self._field(_FLAGS, 2), self._field(_PRODUCER, 8)
        while self._aborted and self._aborted[len(self._aborted) - 1][0] <= base + last_delta:
            self._aborting.add(self._aborted.pop()[1])
        if flags & _CONTROL:
            if self._is_abort_marker(found, end):
                self._aborting.discard(producer)
        elif not (flags & _TRANSACTIONAL and producer in self._aborting):
            self._records(found, part, end, self._first_offset)
        self.epoch = self._field(_EPOCH, 4)
        return base + last_delta + 1

    def _is_abort_marker(self, found: Found, end: int) -> bool:
        """A marker's key is a version and a type of two bytes each, and type 0 aborts."""
        first = found.count
        self._records(found, 0, end, 0)
        if found.count == first:
            return False
        found.count = first
        if found.rows[first, _KEY + 2] < 4:
            raise CorruptBatch(f"a transaction marker with no type at offset {self._field(0, 8)}")
        buffer, at = found.buffers[found.rows[first, _KEY]], found.rows[first, _KEY + 1]
        return not buffer[at + 2] and not buffer[at + 3]

    def _records(self, found: Found, part: int, end: int, first_offset: int) -> None:
        flags, count = self._field(_FLAGS, 2), self._field(_COUNT, 4)
        base, last_delta = self._field(0, 8), self._field(_LAST_DELTA, 4)
        appended = flags & _LOG_APPEND_TIME
        time = self._field(_MAX_TIME if appended else _FIRST_TIME, 8)
        buffer, start = self._data, self._at + _HEADER_BYTES
        if flags & _CODEC:
            buffer = self._decompress(flags & _CODEC, buffer[start:end])
            start, end = 0, len(buffer)
        if not 0 <= count <= (end - start) // _SMALLEST_RECORD:
            raise CorruptBatch(f"{count} records in {end - start} bytes at offset {base}")
        number = found.room_for(buffer, count)
        found.size += end - start
        self._bytes, self._next = buffer, start
        for _ in range(count):
            self._end = end
            length = self._varint()
            if not 0 < length <= end - self._next:
                raise CorruptBatch(f"a record of {length} bytes in the batch at offset {base}")
            self._end = self._next + length
            self._varint()  # the record's attributes, which are unused and zero
            row = cython.address(found.rows[found.count, 0])
            time_delta, delta = self._varint(), self._varint()
            row[_PART], row[_OFFSET] = part, base + delta
            row[_TIME] = time if appended else time + time_delta
            row[_KEY] = row[_VALUE] = row[_HEADER] = number
            self._slice(row + _KEY)
            self._slice(row + _VALUE)
            self._headers(row + _HEADER, found.header)
            if self._next != self._end or not 0 <= delta <= last_delta:
                raise CorruptBatch(f"a malformed record in the batch at offset {base}")
            found.count += base + delta >= first_offset
        if self._next != end:
            raise CorruptBatch(f"bytes after the last record of the batch at offset {base}")

    def _headers(self, place: Any, wanted: bytes) -> None:
        place[1], place[2] = 0, -1
        other = cython.declare(cython.longlong[3])
        count = self._varint()
        if count < 0:
            raise CorruptBatch(f"a record with {count} headers")
        for _ in range(count):
            self._slice(other)
            if other[2] < 0:
                raise CorruptBatch("a header with no name")
            name, text = self._bytes + other[1], wanted
            if other[2] == len(wanted) and memcmp(name, text, other[2]) == 0:
                self._slice(place)
            else:
                self._slice(other)

    def _slice(self, place: Any) -> None:
        """Step over bytes that follow their length, and note their start and size."""
        size = self._varint()
        if size > self._end - self._next:
            raise CorruptBatch("a field that ends after its record")
        place[1], place[2] = self._next, max(size, -1)
        self._next += max(size, 0)

    def _varint(self) -> int:
        """Seven bits a byte from the lowest up, with the sign in the very lowest."""
        value = shift = 0
        while self._next < self._end:
            byte = self._bytes[self._next]
            self._next += 1
            if shift == 63 and byte > 1:
                break
            value |= (byte & 127) << shift
            if byte < 128:
                number: int = cython.cast(cython.longlong, (value >> 1) ^ (0 - (value & 1)))
                return number
            shift += 7
        raise CorruptBatch("a number that is too long, or ends after its record")

    def _legacy_batch(self, found: Found, part: int, end: int) -> int:
        after = 0
        for offset, time, key, value in self._read_legacy(self._data[self._at : end]):
            after = offset + 1
            if offset >= self._first_offset:
                start = len(key or b"")
                number = found.room_for((key or b"") + (value or b""), 1)
                row = cython.address(found.rows[found.count, 0])
                row[_PART], row[_OFFSET], row[_TIME] = part, offset, time
                row[_KEY] = row[_VALUE] = row[_HEADER] = number
                row[_KEY + 1], row[_KEY + 2] = 0, -1 if key is None else start
                row[_VALUE + 1], row[_VALUE + 2] = start, -1 if value is None else len(value)
                row[_HEADER + 1], row[_HEADER + 2] = 0, -1
                found.count += 1
                found.size += len(found.buffers[number])
        return after
