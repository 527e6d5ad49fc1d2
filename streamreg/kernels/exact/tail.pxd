cimport cython
from libc.math cimport log2

cdef enum:
    BINS = 100

cdef double BINS_PER_OCTAVE, LOWEST_OCTAVE, UNIT_RATE, MOST_ROWS


@cython.final
cdef class Tail:
    cdef double unit, rows
    cdef double[100] counts

    cpdef void add(self, double size, double scale) noexcept
