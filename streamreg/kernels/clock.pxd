cimport cython
from libc.math cimport exp2


@cython.final
cdef class Clock:
    cdef readonly double half_life, window
    cdef readonly bint half_life_in_time, window_in_time, needs_time, forgets
    cdef public double rows, now
    cdef double one_step, row_tick, row_key, row_horizon
    cdef tuple spans

    cdef void advance(self, double t) noexcept nogil
    cpdef double tick(self) noexcept
    cdef double key(self) noexcept nogil
    cdef double horizon(self) noexcept nogil
    cpdef double decay(self, double age) noexcept
