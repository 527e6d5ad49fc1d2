cimport cython
from libc.math cimport fabs

from streamreg.kernels.base.median cimport Median
from streamreg.kernels.base.rare_events cimport RareEvents

cdef double MEDIAN_TO_SIGMA, EVENT_TO_SIGMA, WILD_EVENT, STEP, LEAST_WEIGHT, FAR

cpdef double huber_weight(double size, double threshold) noexcept


@cython.final
cdef class Huber:
    cdef readonly double threshold
    cdef Median median
    cdef RareEvents events

    cdef double scale(self) noexcept
    cdef double weigh(self, double y, double residual) noexcept
    cdef void track(self, double y, double residual) noexcept
