cimport cython

from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.base.ring cimport Ring
from streamreg.kernels.base.vectors cimport copy, doubles

cdef Py_ssize_t TICK, WEIGHT, VALUES, MOST_SUFFIXES, RENEW_AFTER_WINDOWS
cdef double CANCELLED

cpdef void bring_up_to_date(Factor factor, Clock clock) noexcept


@cython.final
cdef class Window:
    cdef readonly Ring ring
    cdef Clock clock
    cdef Factor total, newer
    cdef list suffixes
    cdef Py_ssize_t split, gap, newer_end, removals
    cdef object peak_data
    cdef double *peaks

    cdef void push(self, const double *values, double weight) except *
    @cython.locals(sound=bint)
    cdef void expire(self) except *
    @cython.locals(lost=bint)
    cdef bint lost_digits(self) noexcept
    cdef bint remove_row(self, const double *row) noexcept
    cdef void add_row(self, Factor factor, Py_ssize_t position) noexcept
    @cython.locals(suffix=Factor)
    cdef void rebuild(self) except *
    @cython.locals(suffix=Factor)
    cdef void renew(self) except *
    cdef void reset_peaks(self) noexcept
