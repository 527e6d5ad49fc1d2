cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp

cdef Py_ssize_t _LENGTH, _EPOCH, _MAGIC, _CRC, _FLAGS, _LAST_DELTA
cdef Py_ssize_t _FIRST_TIME, _MAX_TIME, _PRODUCER, _COUNT, _HEADER_BYTES
cdef int64_t _CODEC, _LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL, _SMALLEST_RECORD, _LAST_OFFSET
cdef Py_ssize_t _PART, _OFFSET, _TIME, _KEY, _VALUE, _HEADER, _WIDTH


@cython.final
cdef class Found:
    cdef readonly Py_ssize_t count, size
    cdef bytes header
    cdef list buffers
    cdef object _table
    cdef long long[:, ::1] rows

    cdef Py_ssize_t room_for(self, bytes buffer, Py_ssize_t records) except -1


@cython.final
cdef class Batches:
    cdef readonly int64_t next_offset, epoch
    cdef int64_t _first_offset
    cdef bytes _data
    cdef object _view, _decompress, _read_legacy
    cdef list _aborted
    cdef set _aborting
    # Where the batch at hand starts in `_data`.
    cdef Py_ssize_t _at
    # The records at hand, the next byte to read of them, and where its record ends.
    cdef const unsigned char *_bytes
    cdef Py_ssize_t _next, _end

    @cython.locals(left=Py_ssize_t)
    cpdef bint has_next(self) except -1
    @cython.locals(before=Py_ssize_t)
    cpdef void read(self, Found found, int64_t part, Py_ssize_t records, Py_ssize_t size) except *
    @cython.locals(data=cython.p_const_uchar, value=uint64_t, sign=uint64_t, k=int, number=int64_t)
    cdef int64_t _field(self, Py_ssize_t place, int size) except? -1
    @cython.locals(size=int64_t, magic=int64_t, after=int64_t)
    cdef void _batch(self, Found found, int64_t part) except *
    @cython.locals(base=int64_t, last_delta=int64_t, flags=int64_t, producer=int64_t)
    cdef int64_t _current_batch(self, Found found, int64_t part, Py_ssize_t end) except? -1
    @cython.locals(first=Py_ssize_t, buffer=bytes, at=Py_ssize_t)
    cdef bint _is_abort_marker(self, Found found, Py_ssize_t end) except -1
    @cython.locals(flags=int64_t, count=int64_t, base=int64_t, last_delta=int64_t, appended=bint,
                   time=int64_t, buffer=bytes, start=Py_ssize_t, number=Py_ssize_t, _=int64_t,
                   length=int64_t, row=cython.p_longlong, time_delta=int64_t, delta=int64_t)
    cdef int _records(self, Found found, int64_t part, Py_ssize_t end, int64_t first_offset) except -1
    @cython.locals(count=int64_t, _=int64_t, name=cython.p_const_uchar, text=cython.p_const_uchar)
    cdef inline int _headers(self, long long *place, bytes wanted) except -1
    @cython.locals(size=int64_t)
    cdef inline int _slice(self, long long *place) except -1
    @cython.locals(value=uint64_t, shift=int, byte=uint64_t, number=int64_t)
    cdef inline int64_t _varint(self) except? -2
    @cython.locals(after=int64_t, offset=int64_t, time=int64_t, key=bytes, value=bytes,
                   start=Py_ssize_t, number=Py_ssize_t, row=cython.p_longlong)
    cdef int64_t _legacy_batch(self, Found found, int64_t part, Py_ssize_t end) except? -1
