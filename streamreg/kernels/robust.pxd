cimport cython
from libc.math cimport exp, fabs

cdef double MEDIAN_TO_SIGMA, STEP, PATIENCE, FAR

cpdef double huber_weight(double size, double threshold) noexcept


@cython.final
cdef class Huber:
    cdef readonly double threshold
    cdef public double scale, run, rows

    cdef double weigh(self, double residual) noexcept
    cdef void track(self, double residual) noexcept
