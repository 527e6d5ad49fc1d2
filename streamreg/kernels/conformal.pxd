cimport cython
from libc.math cimport sqrt

cdef enum:
    COUNT = 14
    REPORTED = 7
    RECENT = 1000

cdef double[14] LEVELS, STEPS
cdef double SETTLING, IDLE_MISSES, WIDE


@cython.final
cdef class Conformal:
    cdef readonly long long rows, judged, covered
    cdef double[14] quantiles, idle
    cdef int[1000] hits

    @cython.locals(hit=bint)
    cdef void update(self, double score) noexcept
