cimport cython

from streamreg.kernels.base.median cimport Median

cdef double MOST_VOTES, RETURN_RATE, SIZE_RATE, MEDIAN_STEP, MOST_GROWTH, FEW_EVENTS


@cython.final
cdef class RareEvents:
    cdef double wild, usual, votes, events, returns, mean, size, waiting
    cdef Median median

    cdef void adopt(self, double y) noexcept
    cdef bint is_settled(self) noexcept
    cdef bint is_first(self, double y) noexcept
    @cython.locals(is_usual=bint)
    cdef void observe(self, double y, double error) noexcept
    cdef void measure(self, double error) noexcept
    cdef double scale(self) noexcept
    cdef double reach(self) noexcept
