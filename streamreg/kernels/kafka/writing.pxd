cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef uint32_t _MURMUR_SEED, _MURMUR_FACTOR


@cython.locals(i=Py_ssize_t, key=cython.p_const_uchar, size=Py_ssize_t)
cdef void _choose(list buffers, int64_t[:, ::1] places, uint32_t partitions, int[::1] chosen) except *

@cython.locals(mixed=uint32_t, word=uint32_t, group=Py_ssize_t)
cdef uint32_t _murmur2(const unsigned char *key, Py_ssize_t size) noexcept

@cython.locals(word=uint32_t, k=int)
cdef uint32_t _low_first(const unsigned char *data, int size) noexcept

@cython.locals(key_buffers=list, value_buffers=list, key_places=cython.longlong[:, ::1],
               value_places=cython.longlong[:, ::1], records=bytearray, out=cython.p_uchar, at=Py_ssize_t,
               count=Py_ssize_t, key_size=int64_t, value_size=int64_t, length=int64_t)
cpdef tuple encoded(keys, values, int64_t offset_delta, int64_t time_delta, Py_ssize_t room)

@cython.locals(size=Py_ssize_t, data=cython.p_const_uchar)
cdef Py_ssize_t _put_slice(unsigned char *out, Py_ssize_t at, list buffers, long long *place) except -1

@cython.locals(bits=uint64_t)
cdef uint64_t _zigzag(int64_t number) noexcept

@cython.locals(bits=uint64_t, size=int)
cdef int _varint_size(int64_t number) noexcept

@cython.locals(bits=uint64_t)
cdef Py_ssize_t _put_varint(unsigned char *out, Py_ssize_t at, int64_t number) noexcept
