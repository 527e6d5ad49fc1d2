cimport cython
from libc.math cimport INFINITY, NAN, log1p, sqrt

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
    cdef void update(self, double score) noexcept
    @cython.locals(g=Py_ssize_t)
    cpdef double quantile(self, double level) noexcept
    @cython.locals(inner=Py_ssize_t)
    cdef double ordered(self, Py_ssize_t g) noexcept
    cdef void count(self, bint hit) noexcept
    cdef void move(self, double score, const double *bounds, double pace) noexcept


@cython.final
cdef class LateConformal:
    cdef readonly Conformal conformal
    cdef double stretch, lag

    cdef double reported(self) noexcept
    cdef list issue(self)
    cdef void update(self, double score, double reported, list issued, double lag) except *
