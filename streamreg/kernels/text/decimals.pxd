cimport cython
from libc.stdint cimport int64_t, uint64_t

cdef double[23] _EXACT_POWERS
cdef uint64_t[241] _POWER_BITS
cdef double[241] _POWER_SCALES
cdef uint64_t[8] _TENS
cdef double[64] _HALVINGS
cdef int _MAX_POWER
cdef uint64_t _EACH_BYTE, _ALTERNATE_BYTES, _ALTERNATE_PAIRS, _LOW_HALF


@cython.locals(low=uint64_t, cross=uint64_t, other=uint64_t)
cdef uint64_t _high_product(uint64_t a, uint64_t b) noexcept nogil

@cython.locals(shift=int, step=int, bits=uint64_t, product=uint64_t, half=uint64_t,
               rest=uint64_t, stage=int, rounded=int64_t, value=double)
cdef double _nearest(uint64_t digits, int power) noexcept nogil

cdef uint64_t word_at(const unsigned char* data, Py_ssize_t at) noexcept nogil

@cython.locals(first=uint64_t, second=uint64_t, third=uint64_t, fourth=uint64_t, word=uint64_t)
cdef uint64_t _four_at(const unsigned char* data) noexcept nogil

cdef uint64_t _value_of(uint64_t word) noexcept nogil

@cython.locals(digits=uint64_t, _=int)
cdef uint64_t _first_digits(const unsigned char* data, Py_ssize_t at, int mark) noexcept nogil

@cython.locals(digits=uint64_t, first=Py_ssize_t, count=Py_ssize_t, power=Py_ssize_t,
               point=Py_ssize_t, word=uint64_t, others=uint64_t, last=uint64_t, exponent=int,
               negative=bint, downward=bint, value=double)
cdef Py_ssize_t read_decimal(const unsigned char* data, Py_ssize_t at, Py_ssize_t end, int mark,
                             double* out) noexcept nogil
