cimport cython
from libc.math cimport INFINITY, sqrt

cdef enum:
    COUNT = 14
    REPORTED = 7
    RECENT = 1000

cdef double[14] LEVELS, STEPS
cdef double SETTLING, IDLE_MISSES, WIDE, STRETCH_ROWS, MOST_STRETCH, LAG_RATE, HALVING_LAG


@cython.final
cdef class Conformal:
    cdef readonly long long rows, judged, covered
    cdef double[14] quantiles, idle
    cdef unsigned char[1000] hits

    cdef double reported(self) noexcept
    @cython.locals(hit=bint)
    cdef void update(self, double score) noexcept
    cdef void count(self, bint hit) noexcept
    @cython.locals(covered=bint)
    cdef void move(self, double score, bint hit, double pace) noexcept


@cython.final
cdef class LateConformal:
    cdef readonly Conformal conformal
    cdef double stretch, lag

    cdef double reported(self) noexcept
    @cython.locals(hit=bint)
    cdef void update(self, double score, double quantile, double lag) noexcept
