cimport cython
from libc.math cimport INFINITY, exp2, fabs

cdef double NEVER, USUAL_STEPS, PACE_FADING, LEAP_SUPPORT, LATE_DOUBT, FULL_SUPPORT
cdef Py_ssize_t MOST_WAITING


@cython.final
cdef class Clock:
    cdef readonly double half_life, window
    cdef readonly bint half_life_in_time, window_in_time, needs_time, forgets, established
    cdef public double rows
    cdef readonly double now, latest
    cdef readonly list waiting
    cdef double one_step, row_tick, row_key, row_horizon
    cdef double span, slack, pace, support, due
    cdef Py_ssize_t run
    cdef tuple spans

    @cython.locals(within=bint)
    cdef bint expects(self, double t) noexcept nogil
    cdef void advance(self, double t) noexcept nogil
    @cython.locals(usual=bint, close=bint)
    cdef void move(self, double t) noexcept nogil
    cdef void keep_pace(self, double step) noexcept nogil
    cdef double reach(self) noexcept nogil
    @cython.locals(i=Py_ssize_t)
    cpdef Py_ssize_t advance_while_expected(self, const double[:] times) noexcept
    @cython.locals(at_present=bint)
    cpdef list hear(self, double t, object row)
    cdef bint establish(self) except -1
    @cython.locals(time=double)
    cdef bint judge_leap(self, double t) except -1
    cdef void leap_to(self, double t, double pace) noexcept
    @cython.locals(time=double, limit=double)
    cdef list release(self, double latest)
    cdef list release_after_leap(self)
    cdef list waiting_times(self, Py_ssize_t last)
    cdef void note_due(self) except *
    cdef void take(self, double t) except *
    @cython.locals(i=Py_ssize_t, presents=double[::1], result=object)
    cpdef object presents(self, const double[:] times)
    cpdef double tick(self) noexcept
    cpdef double key(self) noexcept
    cpdef double horizon(self) noexcept
    cpdef double decay(self, double age) noexcept
    cdef bint fits_record(self) noexcept
    cdef void pack(self, double *record) noexcept
    cdef void unpack(self, const double *record) noexcept
