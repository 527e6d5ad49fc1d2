cimport cython
from libc.math cimport exp, fabs

cdef double PATIENCE


@cython.final
cdef class Median:
    cdef double step
    cdef public double value, run, rows

    cdef void track(self, double size) noexcept
